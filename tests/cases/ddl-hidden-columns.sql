-- Generated and invisible columns, a functional index, and a generated invisible primary key.
-- servers: mysql-8.0 mysql-8.4 mysql-9
CREATE TABLE boxes (
  id INT PRIMARY KEY, w INT, area INT AS (w * w) VIRTUAL, secret VARCHAR(10) INVISIBLE,
  label VARCHAR(20), edge INT AS (w * 4) STORED, KEY by_label ((LOWER(label)))
);
INSERT INTO boxes (id, w, secret, label) VALUES (1, 3, 's1', 'Small'), (2, 9, 's2', 'Large');
-- streaming
INSERT INTO boxes (id, w, secret, label) VALUES (3, 5, 's3', 'Medium');
UPDATE boxes SET w = 4 WHERE id = 2;
SET sql_generate_invisible_primary_key = ON;
CREATE TABLE visits (page VARCHAR(10), hits INT);
INSERT INTO visits VALUES ('home', 1), ('home', 1), ('help', 2);
UPDATE visits SET hits = 5 WHERE my_row_id = 2;
DELETE FROM visits WHERE page = 'help';
