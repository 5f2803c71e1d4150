-- MyISAM writes that end without an XID event, rows query log events, and log rotations between and after the writes.
CREATE TABLE plain (id INT PRIMARY KEY, v VARCHAR(40)) ENGINE = MyISAM;
CREATE TABLE safe (id INT PRIMARY KEY, v VARCHAR(40)) ENGINE = InnoDB;
INSERT INTO plain VALUES (1, 'a'), (2, 'b');
-- streaming
SET autocommit = 1 /*!50700 , binlog_rows_query_log_events = ON */;
INSERT INTO safe VALUES (1, 'DROP TABLE safe');
INSERT INTO plain VALUES (3, 'c');
FLUSH BINARY LOGS;
FLUSH BINARY LOGS;
UPDATE safe SET v = 'after rotation';
DELETE FROM plain WHERE id = 1;
UPDATE plain SET v = 'last write' WHERE id = 2;
FLUSH BINARY LOGS;
