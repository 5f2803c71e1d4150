SET NAMES utf8mb4;
CREATE TABLE customers (
  id INT PRIMARY KEY AUTO_INCREMENT,
  name VARCHAR(40) NOT NULL,
  city VARCHAR(40)
);
CREATE TABLE orders (
  id INT PRIMARY KEY AUTO_INCREMENT,
  customer_id INT NOT NULL,
  total DECIMAL(8,2) NOT NULL,
  status ENUM('new', 'paid', 'shipped') NOT NULL DEFAULT 'new'
);
INSERT INTO customers (name, city) VALUES ('Harbour Café', 'Lisbon'), ('North Pier Books', 'Bergen'), ('Low Tide Surf', 'Busan');
INSERT INTO orders (customer_id, total, status) VALUES (1, 18.50, 'shipped'), (3, 240.00, 'paid');
