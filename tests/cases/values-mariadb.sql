-- MariaDB's own types, its JSON that is text, compressed columns, and the hidden column behind a long unique key.
-- servers: mariadb
CREATE TABLE met (id UUID PRIMARY KEY, v4 INET4, v6 INET6, j JSON, packed TEXT COMPRESSED, url TEXT, secret INT INVISIBLE, UNIQUE (url));
INSERT INTO met (id, v4, v6, j, packed, url, secret) VALUES
  ('123e4567-e89b-12d3-a456-426655440000', '192.0.2.0', '2001:db8::', '{"b":1,  "a":2}', REPEAT('tide ', 100), 'a', 1),
  ('018f4567-e89b-72d3-a456-426655440001', '0.0.0.0', '::ffff:192.0.2.1', NULL, 'short', 'b', NULL);
-- streaming
CREATE OR REPLACE TABLE streamed (id UUID PRIMARY KEY, v4 INET4, v6 INET6, j JSON, packed VARCHAR(600) COMPRESSED, url TEXT UNIQUE);
INSERT INTO streamed SELECT * FROM met;
ALTER TABLE met ADD COLUMN IF NOT EXISTS v4 INT, ADD COLUMN IF NOT EXISTS n INT UNSIGNED, DROP COLUMN IF EXISTS absent;
UPDATE met SET n = 4000000000;
CREATE SEQUENCE tickets;
/*M!100100 ALTER TABLE streamed ADD ticket BIGINT FIRST */;
UPDATE streamed SET ticket = NEXT VALUE FOR tickets;
