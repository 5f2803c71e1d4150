-- Without a primary key, the first unique key of NOT NULL columns is the key; one that allows NULL is none.
CREATE TABLE promoted (maybe INT UNIQUE, site INT NOT NULL, code CHAR(3) NOT NULL, n INT, UNIQUE KEY (code, site));
CREATE TABLE unkeyed (maybe INT UNIQUE, n INT);
CREATE TABLE rekeyed (id INT PRIMARY KEY, code INT NOT NULL UNIQUE);
INSERT INTO promoted VALUES (NULL, 1, 'a', 0), (NULL, 2, 'a', 0);
INSERT INTO unkeyed VALUES (NULL, 0), (NULL, 0);
-- streaming
UPDATE promoted SET site = 3 WHERE site = 1;
UPDATE unkeyed SET maybe = 1 LIMIT 1;
ALTER TABLE rekeyed DROP PRIMARY KEY;
INSERT INTO rekeyed VALUES (1, 10), (1, 11);
