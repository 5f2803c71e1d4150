-- VECTOR, followed by text columns whose character sets the table map lists after it.
-- servers: mysql-9
CREATE TABLE embeddings (id INT PRIMARY KEY, v VECTOR(3), word VARCHAR(10) CHARACTER SET latin1, note TEXT);
INSERT INTO embeddings VALUES (1, STRING_TO_VECTOR('[1.5, -0.1, 3e38]'), 'île', '🌊'), (2, NULL, NULL, NULL);
-- streaming
INSERT INTO embeddings VALUES (3, STRING_TO_VECTOR('[1.2345678]'), 'été', '');
ALTER TABLE embeddings ADD w VECTOR FIRST;
UPDATE embeddings SET w = STRING_TO_VECTOR('[0, 1]');
