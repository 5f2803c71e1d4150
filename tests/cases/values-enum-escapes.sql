-- Labels with escapes and trailing spaces, in other character sets, renumbered by an ALTER, and a SET of all 64 members.
CREATE TABLE met (id INT PRIMARY KEY, e ENUM('back\\slash', 'line\nbreak', 'spaced  ', '', '7') CHARACTER SET latin1, u ENUM('潮', 'ü') CHARACTER SET gbk);
INSERT INTO met VALUES (1, 1, 1), (2, 2, 2), (3, 3, NULL), (4, 4, 1), (5, 5, 2);
-- streaming
CREATE TABLE streamed (id INT PRIMARY KEY, e ENUM("back\\slash", 'line\nbreak', 'spaced  ', '', 0x37) CHARACTER SET latin1, u ENUM('潮', 'ü') CHARACTER SET gbk);
INSERT INTO streamed SELECT * FROM met;
ALTER TABLE met MODIFY u ENUM('new', 'ü', '潮');
UPDATE met SET id = id + 100;
CREATE TABLE flags (id INT PRIMARY KEY, s SET('m0', 'm1', 'm2', 'm3', 'm4', 'm5', 'm6', 'm7', 'm8', 'm9', 'm10', 'm11', 'm12', 'm13', 'm14', 'm15', 'm16', 'm17', 'm18', 'm19', 'm20', 'm21', 'm22', 'm23', 'm24', 'm25', 'm26', 'm27', 'm28', 'm29', 'm30', 'm31', 'm32', 'm33', 'm34', 'm35', 'm36', 'm37', 'm38', 'm39', 'm40', 'm41', 'm42', 'm43', 'm44', 'm45', 'm46', 'm47', 'm48', 'm49', 'm50', 'm51', 'm52', 'm53', 'm54', 'm55', 'm56', 'm57', 'm58', 'm59', 'm60', 'm61', 'm62', 'm63'));
INSERT INTO flags VALUES (1, 'm63'), (2, 'm0,m31,m32,m63'), (3, '');
