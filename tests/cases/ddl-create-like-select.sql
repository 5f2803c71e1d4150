-- Tables made while streaming by CREATE LIKE and CREATE AS SELECT, and a CREATE IF NOT EXISTS that must change nothing.
-- servers: mysql-8.0 mysql-8.4 mysql-9 mariadb
CREATE TABLE model (id INT PRIMARY KEY, n INT UNSIGNED, kind ENUM('ebb', 'flood'), word VARCHAR(10) CHARACTER SET latin1);
INSERT INTO model VALUES (1, 4000000000, 'flood', 'marée'), (2, 2, 'ebb', 'île');
-- streaming
CREATE TABLE twin LIKE model;
INSERT INTO twin SELECT * FROM model;
CREATE TABLE digest (PRIMARY KEY (id)) AS SELECT id, kind, n DIV 2 AS halved, UPPER(word) AS loud FROM model;
INSERT INTO digest VALUES (3, 'ebb', 6, 'CÔTE');
CREATE TABLE IF NOT EXISTS twin (other CHAR(1) PRIMARY KEY);
ALTER TABLE model ADD COLUMN extra INT FIRST;
INSERT INTO twin VALUES (3, 3000000000, 'ebb', 'été');
UPDATE model SET extra = id;
