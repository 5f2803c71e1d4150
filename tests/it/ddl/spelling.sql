/* first */ create /* ; */ table -- a comment ' with a quote
  `odd``name` (# another "
  123e int, 0x1g int, $x int, 1e_ int, ünï int, `a b` int, `select` int, first int, after int, comment int, engine int, date date, text text, serial int,
  日本 int, x int, b int, n int, _utf8x int) --;
ALTER TABLE d . `odd``name` CHANGE ÜNÏ Ünï INT AFTER after, MODIFY first INT FIRST, DROP COMMENT, ADD charset INT;
CREATE TABLE d.1t (a INT/*!50100 UNSIGNED*/ /*!NOT NULL*/, /*!99999 b INT, */ c INT /*!50100 COMMENT 'a */ b' /* inner */ */ /*M! , m INT */ /*M!999999 , o INT */,
  d INT /*!80000 INVISIBLE */, e INT/**/DEFAULT/***/1 COMMENT '/*! x')/*!50100ENGINE=MyISAM*//*!40101 CHARSET latin1 */;
/*!40000 ALTER TABLE 1t ADD f INT */;
[57 maria] CREATE TABLE qualified (qualified.a INT, d.qualified.b INT, KEY k TYPE BTREE (a));
CREATE TABLE tight(a INT(5)UNSIGNED DEFAULT'1'COMMENT'x',b ENUM("a")DEFAULT"a",c DECIMAL(3,1)DEFAULT-1.5,KEY`k`(a))ENGINE=INNODB;
SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,REAL_AS_FLOAT';
CREATE TABLE "quo""ted" ("a\" REAL, `b"` VARCHAR(9) DEFAULT 'x\' COMMENT '\n', c ENUM('\', '''')) ;
ALTER TABLE "quo""ted" CHANGE "a\" "primary" REAL(5,2);
[57 maria] SET sql_mode = 'MAXDB';
[57 maria] CREATE TABLE maxdb (a TIMESTAMP(3));
[maria] SET sql_mode = 'ORACLE';
[maria] CREATE TABLE oracle (a DATE, b BLOB, c CLOB, d NUMBER, e NUMBER(5,2), f VARCHAR2(9), g RAW(4), h mariadb_schema.DATE, i BLOB(10));
[maria] SET sql_mode = 'MSSQL,EMPTY_STRING_IS_NULL,TIME_ROUND_FRACTIONAL';
[maria] CREATE TABLE [square d] ([a b] VARCHAR(3) DEFAULT '', b TIME DEFAULT '1:2:3.7', c oracle_schema.DATE, d ENUM('', 'a') COMMENT '');
[8] SET sql_mode = 'TIME_TRUNCATE_FRACTIONAL';
[8] CREATE TABLE truncated (a TIME(1) DEFAULT '1:2:3.77', b DATETIME DEFAULT '2020-01-01 00:00:00.9');
SET sql_mode = DEFAULT;
CREATE VIEW v AS SELECT 1 AS a;
ALTER VIEW v AS SELECT 2 AS a;
CREATE PROCEDURE work() BEGIN DROP TABLE tight; CREATE TABLE never (a INT); ALTER TABLE 1t DROP a; END;
CREATE DEFINER = CURRENT_USER TRIGGER watch BEFORE UPDATE ON tight FOR EACH ROW SET NEW.a = 1;
CREATE EVENT later ON SCHEDULE AT '2037-01-01' DO DROP TABLE tight;
ALTER EVENT later RENAME TO never;
CREATE USER 'table'@'%' IDENTIFIED BY 'DROP TABLE tight';
RENAME USER 'table'@'%' TO tight;
GRANT ALTER, DROP ON d.tight TO tight;
ANALYZE TABLE tight;
OPTIMIZE TABLE tight;
REPAIR TABLE 1t;
FLUSH TABLES;
DROP TRIGGER watch;
DROP VIEW v;
DROP USER tight;
ALTER TABLE tight ADD still_here INT;
