-- In-place updates leave gaps in binary JSON, and partial updates insert, replace and remove at any depth or leave a column alone.
-- servers: mysql-8.0 mysql-8.4 mysql-9
CREATE TABLE docs (id INT PRIMARY KEY, a JSON, b JSON);
INSERT INTO docs VALUES
  (1, '{"long": "a long enough string", "list": [1, "two", [3, 4], 5.0], "a.b": {"q\\"": 1e20}, "zz": 1e-7}', JSON_OBJECT('pad', REPEAT('x', 200))),
  (2, JSON_OBJECT('pad', REPEAT('p', 70000), 'list', JSON_ARRAY(1, 2, 3), 'long', 'some text'), JSON_ARRAY(TIME '-01:02:03.5', 0x00FF, -0.0, 1.50));
UPDATE docs SET a = JSON_SET(a, '$.long', 'shorter');
-- streaming
UPDATE docs SET a = JSON_SET(a, '$.long', 'short');
SET binlog_row_value_options = 'PARTIAL_JSON';
UPDATE docs SET a = JSON_REMOVE(JSON_REPLACE(a, '$.list[0]', 9, '$."a.b"."q\\""', NULL), '$.list[1]');
UPDATE docs SET a = JSON_SET(a, '$.list[9]', 'end', '$.new', JSON_OBJECT('k', 1.10));
UPDATE docs SET id = id + 10;
