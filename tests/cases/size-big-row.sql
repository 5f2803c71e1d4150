-- Rows of 2 MB, above Kafka's default message limit, and one statement that spans many row events.
CREATE TABLE files (id INT PRIMARY KEY, rev INT, body LONGTEXT);
INSERT INTO files VALUES (1, 0, REPEAT('0123456789abcdef', 131072));
CREATE TABLE bulk (id INT PRIMARY KEY, v CHAR(32));
-- streaming
INSERT INTO files VALUES (2, 0, REPEAT('fedcba9876543210', 131072)), (3, 0, 'small');
UPDATE files SET rev = 1 WHERE id = 2;
CREATE TABLE digits (n INT PRIMARY KEY);
INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
INSERT INTO bulk SELECT CONCAT(a.n, b.n, c.n, d.n), LEFT(SHA2(CONCAT(a.n, b.n, c.n, d.n), 256), 32) FROM digits a, digits b, digits c, digits d WHERE a.n < 5;
