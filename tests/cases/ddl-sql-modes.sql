-- sql_mode changes how the logged text reads: backslashes, REAL, and an overlong VARCHAR that becomes TEXT.
CREATE TABLE anchor (id INT PRIMARY KEY);
-- streaming
SET sql_mode = 'NO_BACKSLASH_ESCAPES,REAL_AS_FLOAT';
CREATE TABLE modes (id INT PRIMARY KEY, e ENUM('a\', 'b\n'), r REAL, huge VARCHAR(70000), 123e INT, # a comment, with: a INT,
  `a``b` INT -- and another
);
INSERT INTO modes VALUES (1, 1, 1.1, 'text', 1, 2), (2, 2, NULL, NULL, NULL, NULL);
