-- Strings and blobs on each side of every change in the size of their length prefix, and BIT at odd widths.
CREATE TABLE lengths (
  id INT PRIMARY KEY, v63 VARCHAR(63), v64 VARCHAR(64), c64 CHAR(64), b255 VARBINARY(255), b256 VARBINARY(256), none CHAR(0),
  tb TINYBLOB, b BLOB, mb MEDIUMBLOB, lb LONGBLOB, b7 BIT(7), b8 BIT(8), b17 BIT(17)
) DEFAULT CHARSET = utf8mb4;
INSERT INTO lengths VALUES
  (1, REPEAT('🌊', 63), REPEAT('🌊', 64), REPEAT('🌊', 64), REPEAT(0xFF, 255), REPEAT(0x00, 256), '', REPEAT(0x80, 255), REPEAT(0x81, 65535), REPEAT(0x82, 65536), 0x00, 127, 128, 65793),
  (2, '', '', '', '', '', NULL, '', '', '', '', 0, 0, 0),
  (3, CONCAT('"\\/', CHAR(0, 8, 31, 127)), _utf8mb4 0xE280A8, '\t', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
-- streaming
UPDATE lengths SET id = -id;
