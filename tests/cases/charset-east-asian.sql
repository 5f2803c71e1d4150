-- Codes that MySQL converts differently from web browsers, and the Unicode sets that are not UTF-8.
CREATE TABLE texts (
  id INT PRIMARY KEY, sj VARCHAR(9) CHARACTER SET sjis, uj VARCHAR(9) CHARACTER SET ujis, b5 CHAR(9) CHARACTER SET big5,
  kr TEXT CHARACTER SET euckr, sw VARCHAR(9) CHARACTER SET swe7, dos CHAR(9) CHARACTER SET cp850,
  u2 CHAR(9) CHARACTER SET ucs2, le VARCHAR(9) CHARACTER SET utf16le, u32 CHAR(9) CHARACTER SET utf32
);
INSERT INTO texts VALUES (1, _sjis X'8160815FB1', _ujis X'A1C18FB0A18EB1', _big5 X'C6A1A145', '조수', _swe7 X'5B7D', _cp850 X'9BD5', 'Ġ ', '🌊 ', '🌊Ġ ');
-- streaming
UPDATE texts SET id = 2;
