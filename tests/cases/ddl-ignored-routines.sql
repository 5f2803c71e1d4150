-- Procedures, triggers, views, events and accounts must not disturb the stream, even when their bodies contain table DDL.
CREATE TABLE items (id INT PRIMARY KEY, v INT);
CREATE TABLE audit (id INT PRIMARY KEY, v INT);
CREATE VIEW early_view AS SELECT id FROM items;
INSERT INTO items VALUES (1, 1);
-- streaming
DELIMITER //
CREATE DEFINER = CURRENT_USER PROCEDURE never_called()
BEGIN
  DECLARE CONTINUE HANDLER FOR SQLEXCEPTION BEGIN END;
  ALTER TABLE items ADD COLUMN phantom INT FIRST;
  DROP TABLE audit;
END//
CREATE TRIGGER /*!80029 IF NOT EXISTS */ keep_audit AFTER INSERT ON items FOR EACH ROW
BEGIN
  IF NEW.v > 0 THEN INSERT INTO audit VALUES (NEW.id, NEW.v); END IF;
END//
DELIMITER ;
CREATE OR REPLACE ALGORITHM = MERGE VIEW late_view AS SELECT v, id FROM items;
CREATE EVENT sweep ON SCHEDULE EVERY 1 DAY DISABLE DO TRUNCATE TABLE items;
CREATE USER IF NOT EXISTS 'app_case_reader'@'localhost' ACCOUNT LOCK;
GRANT SELECT ON app.items TO 'app_case_reader'@'localhost';
DROP USER 'app_case_reader'@'localhost';
INSERT INTO items VALUES (2, 2), (3, 0);
UPDATE late_view SET v = 20 WHERE id = 2;
