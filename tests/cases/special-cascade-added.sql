-- A cascading key that is added while streaming is warned of too.
-- servers: mysql-5.7 mysql-8.0 mysql-8.4 mariadb
-- unlogged: child
-- warned: child
CREATE TABLE parent (id INT PRIMARY KEY);
CREATE TABLE child (id INT PRIMARY KEY, parent_id INT);
INSERT INTO parent VALUES (1);
INSERT INTO child VALUES (10, 1);
-- streaming
ALTER TABLE child ADD CONSTRAINT orphan FOREIGN KEY (parent_id) REFERENCES parent (id) ON DELETE SET NULL;
DELETE FROM parent;
