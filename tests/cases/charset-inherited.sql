-- A character set passes from database to table to column at the moment each is defined.
ALTER DATABASE app CHARACTER SET latin1;
CREATE TABLE early (id INT PRIMARY KEY, word VARCHAR(10));
INSERT INTO early VALUES (1, 'été');
-- streaming
CREATE TABLE middle (id INT PRIMARY KEY, word VARCHAR(10), greek VARCHAR(10) COLLATE greek_general_ci);
ALTER DATABASE app COLLATE cp1251_bin;
INSERT INTO middle VALUES (1, 'île', 'κύμα');
-- restart
CREATE TABLE late (id INT PRIMARY KEY, word VARCHAR(10));
INSERT INTO late VALUES (1, 'волна');
ALTER TABLE early ADD other VARCHAR(10);
UPDATE early SET other = 'ça';
ALTER TABLE middle MODIFY greek VARCHAR(10), DEFAULT CHARSET utf16;
UPDATE middle SET id = 2;
