-- DDL written with ANSI_QUOTES, versioned comments that do and do not apply, and reserved words or spaces as names.
CREATE TABLE `order` (`key` INT PRIMARY KEY, `unit price` INT, `back``tick` VARCHAR(10));
INSERT INTO `order` VALUES (1, 10, 'a');
-- streaming
SET sql_mode = 'ANSI_QUOTES';
CREATE TABLE "line-item" ("id" INT PRIMARY KEY, "select" VARCHAR(20) DEFAULT 'a,b);' COMMENT 'drop column "id"; /* no */');
INSERT INTO "line-item" ("id") VALUES (1);
ALTER TABLE "order" ADD COLUMN "größe" INT AFTER "key";
SET sql_mode = DEFAULT;
ALTER TABLE `order` /*!50600 ADD COLUMN applied INT UNSIGNED FIRST, */ /*!99999 ADD COLUMN skipped INT FIRST, */ ADD COLUMN last_one CHAR(3) DEFAULT "end";
/*!40101 ALTER TABLE `line-item` ADD COLUMN `from` INT FIRST */;
UPDATE `order` SET applied = 3000000000, `größe` = 2;
UPDATE `line-item` SET `from` = 9;
