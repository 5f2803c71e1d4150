-- Partly zero and impossible dates are null where the column allows it, and the epoch where it does not.
SET sql_mode = 'ALLOW_INVALID_DATES';
CREATE TABLE dates (id INT PRIMARY KEY, d DATE, dn DATE NOT NULL, dt DATETIME(3), dtn DATETIME NOT NULL, tsn TIMESTAMP NOT NULL DEFAULT 0, y YEAR NOT NULL);
INSERT INTO dates VALUES
  (1, '2020-00-10', '2020-00-10', '2020-05-00 01:02:03.4', '2020-05-00 01:02:03', 0, 0),
  (2, '2021-02-30', '2021-02-29', '1900-02-29 00:00:00', '2021-04-31 10:00:00', 0, 2000),
  (3, '0000-00-00', '0000-00-00', 0, 0, '2001-01-01 00:00:00', 1901);
-- streaming
SET sql_mode = 'ALLOW_INVALID_DATES';
INSERT INTO dates SELECT id + 100, d, dn, dt, dtn, tsn, y FROM dates;
