-- A widened primary key, INSTANT columns with expression defaults, an explicit NULL in a column with a default, and partitioning.
-- servers: mysql-8.0 mysql-8.4 mysql-9 mariadb
CREATE TABLE stock (id INT NOT NULL, site INT NOT NULL, qty INT DEFAULT 50, PRIMARY KEY (id));
INSERT INTO stock VALUES (1, 1, NULL), (2, 1, 3);
CREATE TABLE readings (id INT PRIMARY KEY, v INT DEFAULT 9);
INSERT INTO readings VALUES (1, NULL), (150, 2);
-- streaming
DELETE FROM stock;
ALTER TABLE stock DROP PRIMARY KEY, ADD PRIMARY KEY (site, id);
INSERT INTO stock VALUES (1, 1, NULL), (1, 2, DEFAULT), (2, 2, 4);
ALTER TABLE readings ADD COLUMN tags JSON DEFAULT (JSON_ARRAY('a', 'b')), ADD COLUMN due DATE DEFAULT (DATE '2030-01-01' + INTERVAL 1 DAY);
ALTER TABLE readings ADD COLUMN seen INT NOT NULL DEFAULT 0 AFTER id, ALGORITHM = INSTANT;
ALTER TABLE readings PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (100), PARTITION high VALUES LESS THAN MAXVALUE);
INSERT INTO readings (id, v) VALUES (2, NULL), (250, DEFAULT);
UPDATE readings SET seen = 1;
