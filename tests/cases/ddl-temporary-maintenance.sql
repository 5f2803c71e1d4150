-- A temporary table that shadows a real one, and maintenance statements, change no definition.
CREATE TABLE items (id INT PRIMARY KEY, n INT UNSIGNED);
INSERT INTO items VALUES (1, 1);
-- streaming
CREATE TEMPORARY TABLE items (other VARCHAR(5));
ALTER TABLE items ADD more INT;
INSERT INTO items VALUES ('temp', 1);
DROP TEMPORARY TABLE items;
ANALYZE TABLE items;
OPTIMIZE TABLE items;
FLUSH TABLES items;
ALTER TABLE items FORCE, COMMENT 'DROP COLUMN n';
/*!40000 ALTER TABLE items DISABLE KEYS */;
CREATE INDEX by_n USING BTREE ON items (n DESC);
INSERT INTO items VALUES (2, 4000000000);
