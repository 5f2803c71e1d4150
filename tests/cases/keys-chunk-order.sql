-- Chunks of two rows, cut by keys that only the server can order: collations, unsigned, ENUM, binary, float, time and prefix keys.
-- set: incremental.snapshot.chunk.size=2
CREATE TABLE words (k VARCHAR(9) CHARACTER SET latin1 COLLATE latin1_swedish_ci PRIMARY KEY);
INSERT INTO words VALUES (''), ('a'), ('B'), ('Å'), ('c'), ('é'), ('z'), ('Ö'), ('it''s'), ('_'), ('\\');
CREATE TABLE numbers (k BIGINT UNSIGNED PRIMARY KEY);
INSERT INTO numbers VALUES (0), (1), (9007199254740992), (9007199254740993), (9223372036854775808), (18446744073709551613), (18446744073709551614), (18446744073709551615);
CREATE TABLE labels (e ENUM('z', 'm', 'a'), s SET('y', 'b'), PRIMARY KEY (e, s));
INSERT INTO labels VALUES (1, 0), (1, 1), (1, 2), (2, 1), (2, 3), (3, 0), (3, 2);
CREATE TABLE bytes (k VARBINARY(4), b BIT(9), PRIMARY KEY (k, b DESC));
INSERT INTO bytes VALUES ('', 1), (0x00, 1), (0x00, 256), (0x00, 49), (0x0000, 1), (0x20, 1), (0x80, 1), (0xFF, 1);
CREATE TABLE fractions (f FLOAT, d DECIMAL(30,10), PRIMARY KEY (f, d));
INSERT INTO fractions VALUES (0.1, 1), (0.1, 10000000000000000000.0000000001), (0.1, 10000000000000000000.0000000002), (0.2, 0), (1.2345678, 0), (1.2345679, 0), (-1, 0);
CREATE TABLE moments (t TIME(3), at TIMESTAMP(3) DEFAULT '2001-01-01 00:00:00', PRIMARY KEY (t, at));
INSERT INTO moments VALUES ('-100:00:00', DEFAULT), ('-00:00:00.5', DEFAULT), ('-00:00:00.5', '2001-01-01 00:00:00.001'), ('9:00:00', DEFAULT), ('100:00:00', DEFAULT);
CREATE TABLE prefixes (k TEXT, PRIMARY KEY (k(2)));
INSERT INTO prefixes VALUES ('aaz'), ('aba'), ('b'), ('BBB'), ('cc');
-- streaming
DELETE FROM words WHERE k = 'Ö';
DELETE FROM moments WHERE t < '00:00:00';
UPDATE fractions SET d = d + 5 WHERE d = 0;
