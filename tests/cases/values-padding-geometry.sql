-- Bytes that the binlog stores in another form than SELECT shows: padded BINARY keys, padded and long utf8mb4 CHAR, and geometry with an SRID.
CREATE TABLE padded (id BINARY(6) PRIMARY KEY, vb VARBINARY(6), c CHAR(5), vc VARCHAR(5), long_c CHAR(255) CHARACTER SET utf8mb4);
INSERT INTO padded VALUES
  (0x01, 0x0100, 'a  ', 'a  ', REPEAT('🌊', 255)),
  (0x02FF00000000, 0x00, '  b', '  b', 'short'),
  (0x030000002020, 0x2020, '', ' ', '');
CREATE TABLE places (id INT PRIMARY KEY, p POINT /*!80000 SRID 4326 */, g GEOMETRY);
INSERT INTO places VALUES
  (1, ST_GeomFromText('POINT(48.5 -123.25)', 4326), ST_GeomFromText('LINESTRING(0 0, 3 4, -7.5 2)')),
  (2, NULL, ST_GeomFromText('POLYGON((0 0, 9 0, 9 9, 0 0))', 3857));
-- streaming
INSERT INTO padded VALUES (0x00, '', 'z ', 'z ', REPEAT('🌊', 255)), (0x04000500, 0x0400050000, ' ', '  ', REPEAT('é', 130));
UPDATE padded SET c = 'new  ' WHERE id = 0x010000000000;
DELETE FROM padded WHERE id = 0x02FF00000000;
INSERT INTO places SELECT id + 100, p, g FROM places;
