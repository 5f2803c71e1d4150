-- 300 columns: the column count takes more than a byte, and the null bitmap ends inside one.
SET group_concat_max_len = 100000;
CREATE TABLE digits (n INT PRIMARY KEY);
INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
SELECT CONCAT('CREATE TABLE wide (id INT PRIMARY KEY, ', GROUP_CONCAT('c', a.n, b.n, c.n, IF(c.n % 3, ' TINYINT UNSIGNED DEFAULT 200', ' TINYINT')), ')')
INTO @ddl FROM digits a, digits b, digits c WHERE a.n < 3;
PREPARE make FROM @ddl;
EXECUTE make;
INSERT INTO wide (id, c299) VALUES (1, -1);
-- streaming
INSERT INTO wide (id, c000, c257) VALUES (2, -128, NULL);
UPDATE wide SET c298 = NULL;
