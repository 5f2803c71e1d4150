-- Type aliases, ZEROFILL and BOOLEAN, in a table that the snapshot meets and in one whose DDL is streamed.
CREATE TABLE met (
  id SERIAL, flag BOOL, tiny INT1 UNSIGNED, medium INT3 ZEROFILL, big INT8 UNSIGNED, money FIXED(6,2) ZEROFILL, whole NUMERIC,
  r REAL, f FLOAT(7,3), wide FLOAT(30), d DOUBLE PRECISION(9,2), n NATIONAL VARCHAR(5), l LONG, lb LONG VARBINARY, cb CHAR(3) BYTE
);
INSERT INTO met VALUES (18446744073709551615, 7, 255, 16777215, 9223372036854775808, 1.5, -9999999999, 0.1, 1.1, 0.1, 2.675, 'é', 'long', 0xFF00, 0x01),
  (1, -128, 0, 5, 0, 0, 0, -1e300, -9999.999, 1e-300, 0, '', '', '', '');
-- streaming
CREATE TABLE streamed (
  id SERIAL, flag BOOL, tiny INT1 UNSIGNED, medium INT3 ZEROFILL, big INT8 UNSIGNED, money FIXED(6,2) ZEROFILL, whole NUMERIC,
  r REAL, f FLOAT(7,3), wide FLOAT(30), d DOUBLE PRECISION(9,2), n NATIONAL VARCHAR(5), l LONG, lb LONG VARBINARY, cb CHAR(3) BYTE
);
INSERT INTO streamed SELECT * FROM met;
UPDATE met SET flag = 2;
