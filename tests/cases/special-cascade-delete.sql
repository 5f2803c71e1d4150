-- MySQL up to 8.4 does not log cascaded deletes, so the right outcome is a warning that names table child, an exact parent topic, and a child topic that still holds rows 10 and 11.
-- servers: mysql-5.7 mysql-8.0 mysql-8.4 mariadb
-- warned: child
-- unlogged: child
CREATE TABLE parent (id INT PRIMARY KEY);
CREATE TABLE child (id INT PRIMARY KEY, parent_id INT, FOREIGN KEY (parent_id) REFERENCES parent (id) ON DELETE CASCADE);
INSERT INTO parent VALUES (1), (2);
INSERT INTO child VALUES (10, 1), (11, 1), (20, 2);
-- streaming
DELETE FROM parent WHERE id = 1;
INSERT INTO child VALUES (21, 2);
