-- TIME, DATETIME and TIMESTAMP are packed differently at each precision, and negative times differently again.
CREATE TABLE times (id INT PRIMARY KEY, t0 TIME(0), t1 TIME(1), t2 TIME(2), t3 TIME(3), t4 TIME(4), t5 TIME(5), t6 TIME(6));
CREATE TABLE moments (id INT PRIMARY KEY, d0 DATETIME(0), s0 TIMESTAMP(0) NULL, d1 DATETIME(1), s1 TIMESTAMP(1) NULL, d2 DATETIME(2), s2 TIMESTAMP(2) NULL, d3 DATETIME(3), s3 TIMESTAMP(3) NULL, d4 DATETIME(4), s4 TIMESTAMP(4) NULL, d5 DATETIME(5), s5 TIMESTAMP(5) NULL, d6 DATETIME(6), s6 TIMESTAMP(6) NULL);
CREATE TABLE samples (id INT PRIMARY KEY, t TIME(6), d DATETIME(6));
INSERT INTO samples VALUES (1, '-00:00:01.5', '1970-01-01 00:00:01.1'), (2, '-00:00:00.111111', '2038-01-19 03:14:06.111111'),
  (3, '-837:59:59.999999', '2000-02-29 23:59:59.999999'), (4, '256:00:00.040404', '1999-12-31 00:00:00');
INSERT INTO times SELECT id, t, t, t, t, t, t, t FROM samples;
INSERT INTO moments SELECT id, d, d, d, d, d, d, d, d, d, d, d, d, d, d FROM samples;
-- streaming
UPDATE times SET id = -id;
UPDATE moments SET id = -id;
