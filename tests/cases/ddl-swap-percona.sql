-- An online schema change in the manner of pt-online-schema-change: triggers keep a copy current until the swap.
-- set: table.include.list=app.orders
CREATE TABLE orders (id INT PRIMARY KEY, qty INT);
INSERT INTO orders VALUES (1, 5), (2, 6);
-- streaming
CREATE TABLE `app`.`_orders_new` (`id` int NOT NULL, `qty` int DEFAULT NULL, PRIMARY KEY (`id`)) ENGINE=InnoDB;
ALTER TABLE `app`.`_orders_new` ADD COLUMN state ENUM('open', 'held') NOT NULL DEFAULT 'open' AFTER id;
CREATE TRIGGER `pt_osc_ins` AFTER INSERT ON `app`.`orders` FOR EACH ROW REPLACE INTO `app`.`_orders_new` (`id`, `qty`) VALUES (NEW.`id`, NEW.`qty`);
INSERT LOW_PRIORITY IGNORE INTO `_orders_new` (`id`, `qty`) SELECT `id`, `qty` FROM `orders` LOCK IN SHARE MODE;
INSERT INTO orders VALUES (3, 7);
RENAME TABLE `app`.`orders` TO `app`.`_orders_old`, `app`.`_orders_new` TO `app`.`orders`;
DROP TABLE IF EXISTS `app`.`_orders_old`;
UPDATE orders SET state = 'held';
