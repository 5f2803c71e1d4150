-- ENUM and SET labels with commas, quotes and non-ASCII letters, the invalid empty ENUM value, and an ENUM of 300 members.
SET sql_mode = '', group_concat_max_len = 100000;
CREATE TABLE labels (
  id INT PRIMARY KEY,
  e ENUM('plain', 'red, dark', 'it''s', 'say "hi"', 'größer', 'x)y'),
  s SET('read', 'won''t', 'écrit', 'two words')
);
INSERT INTO labels VALUES (1, 2, 15), (2, 3, 2), (3, 4, ''), (4, 5, 12), (5, 6, 5), (6, 'not a member', NULL);
CREATE TABLE digits (n INT PRIMARY KEY);
INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
SELECT CONCAT('CREATE TABLE many (id INT PRIMARY KEY, e ENUM(', GROUP_CONCAT(QUOTE(CONV(i + 400, 10, 36)) ORDER BY i), '))')
INTO @ddl FROM (SELECT a.n * 100 + b.n * 10 + c.n AS i FROM digits a, digits b, digits c WHERE a.n < 3) AS numbers;
PREPARE make FROM @ddl;
EXECUTE make;
INSERT INTO many VALUES (1, 1), (2, 255), (3, 256), (4, 300);
-- streaming
SET sql_mode = '';
INSERT INTO labels SELECT id + 100, e + 0, s FROM labels;
INSERT INTO many SELECT id + 100, e + 0 FROM many;
