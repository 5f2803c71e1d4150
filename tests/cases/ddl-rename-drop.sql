-- Renames apply left to right and across databases, and a dropped name comes back with other columns.
CREATE DATABASE app_staging CHARACTER SET latin1;
CREATE TABLE app_staging.incoming (id INT PRIMARY KEY, word VARCHAR(10), n TINYINT UNSIGNED);
CREATE TABLE ebb (id INT PRIMARY KEY, n INT);
CREATE TABLE flood (id INT PRIMARY KEY, n INT UNSIGNED);
-- streaming
RENAME TABLE ebb TO spare, flood TO ebb, spare TO flood;
INSERT INTO ebb VALUES (1, 4000000000);
INSERT INTO flood VALUES (1, -1);
ALTER TABLE app_staging.incoming ADD extra INT FIRST;
-- restart
ALTER TABLE app_staging.incoming DROP extra, RENAME TO app.arrived;
DROP DATABASE app_staging;
INSERT INTO arrived VALUES (1, 'marée', 200);
DELETE FROM ebb;
DROP TABLE IF EXISTS absent, ebb;
CREATE TABLE ebb (word CHAR(4), id INT PRIMARY KEY);
INSERT INTO ebb VALUES ('back', 2);
