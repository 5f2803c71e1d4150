-- Columns of one type are added with FIRST and AFTER, moved, changed, dropped and swapped by name, with writes between the steps.
-- servers: mysql-8.0 mysql-8.4 mysql-9 mariadb
CREATE TABLE grid (id INT PRIMARY KEY, a INT, b INT, c INT);
INSERT INTO grid VALUES (1, 11, 12, 13), (2, 21, 22, 23);
-- streaming
INSERT INTO grid VALUES (3, 31, 32, 33);
ALTER TABLE grid ADD COLUMN lead_in INT DEFAULT 7 FIRST, ADD COLUMN mid INT DEFAULT 8 AFTER a;
INSERT INTO grid VALUES (40, 4, 41, 42, 43, 44);
ALTER TABLE grid CHANGE c tail INT UNSIGNED AFTER id;
UPDATE grid SET tail = 4000000000 WHERE id = 2;
ALTER TABLE grid RENAME COLUMN a TO b, RENAME COLUMN b TO a;
DELETE FROM grid WHERE id = 3;
ALTER TABLE grid DROP COLUMN mid;
UPDATE grid SET a = a + 1000;
