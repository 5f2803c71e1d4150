-- One session turns on transaction compression and then partial JSON updates, whatever the global settings say.
-- servers: mysql-8.0 mysql-8.4 mysql-9
CREATE TABLE profiles (id INT PRIMARY KEY, n INT, j JSON);
INSERT INTO profiles VALUES (1, 0, JSON_OBJECT('state', 'waiting', 'drop', 1, 'pad', REPEAT('x', 300)));
-- streaming
SET binlog_transaction_compression = ON;
BEGIN;
INSERT INTO profiles SELECT 2, n, j FROM profiles WHERE id = 1;
INSERT INTO profiles SELECT 3, n, j FROM profiles WHERE id = 1;
UPDATE profiles SET n = 1;
COMMIT;
SET binlog_transaction_compression = OFF;
SET binlog_row_value_options = 'PARTIAL_JSON';
UPDATE profiles SET j = JSON_SET(j, '$.state', 'done'), n = 2 WHERE id = 1;
UPDATE profiles SET j = JSON_REMOVE(j, '$.drop') WHERE id = 2;
