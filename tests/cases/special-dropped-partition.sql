-- A dropped partition and an exchanged one log no rows: each table is warned of, no event is invented, and the stream goes on.
-- unlogged: dropped
-- unlogged: exchanged
-- warned: dropped
-- warned: exchanged
CREATE TABLE dropped (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (10), PARTITION high VALUES LESS THAN MAXVALUE);
CREATE TABLE exchanged (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (10), PARTITION high VALUES LESS THAN MAXVALUE);
INSERT INTO dropped VALUES (1), (11);
INSERT INTO exchanged VALUES (1), (11);
-- streaming
ALTER TABLE dropped DROP PARTITION low;
CREATE TABLE archive (id INT PRIMARY KEY);
ALTER TABLE exchanged EXCHANGE PARTITION low WITH TABLE archive;
DROP TABLE archive;
INSERT INTO dropped VALUES (12);
UPDATE exchanged SET id = 12;
