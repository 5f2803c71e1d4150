-- The clauses of one ALTER refer to the old names, and a restart comes between each pair of changes.
CREATE TABLE grid (id INT PRIMARY KEY, a INT, b INT UNSIGNED, c INT);
INSERT INTO grid VALUES (1, -1, 4000000000, 3);
-- streaming
DELETE FROM grid;
ALTER TABLE grid CHANGE A b INT, CHANGE B a INT UNSIGNED;
-- restart
INSERT INTO grid VALUES (2, -2, 4000000002, 3);
ALTER TABLE grid ADD c VARCHAR(5) FIRST, DROP c, ADD (d INT, e INT);
UPDATE grid SET c = 'new';
-- restart
ALTER TABLE grid MODIFY b BIGINT AFTER e, DROP d;
UPDATE grid SET e = 5;
