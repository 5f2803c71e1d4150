-- REPLACE, ON DUPLICATE KEY, a multi-table update, and updates of the key, including one that changes only its letter case.
CREATE TABLE tags (name VARCHAR(20) COLLATE utf8mb4_unicode_ci PRIMARY KEY, slot INT NOT NULL, uses INT, UNIQUE KEY (slot));
CREATE TABLE slots (id INT PRIMARY KEY, uses INT);
INSERT INTO tags VALUES ('alpha', 1, 0), ('beta', 2, 0), ('gamma', 3, 0), ('delta', 4, 0);
INSERT INTO slots VALUES (1, 0), (2, 0), (3, 0);
-- streaming
UPDATE tags SET name = 'ALPHA' WHERE name = 'alpha';
REPLACE INTO tags VALUES ('omega', 2, 1);
INSERT INTO tags VALUES ('Gamma', 9, 1), ('zeta', 5, 1) ON DUPLICATE KEY UPDATE uses = tags.uses + VALUES(uses);
UPDATE tags JOIN slots ON slots.id = tags.slot SET tags.uses = tags.uses + 10, slots.uses = slots.uses + 1;
UPDATE slots SET id = id + 1 ORDER BY id DESC;
