CREATE TABLE shops (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE staff (id INTEGER PRIMARY KEY, shop_id INTEGER NOT NULL REFERENCES shops,
  email TEXT NOT NULL UNIQUE, password_hash TEXT NOT NULL);
CREATE TABLE customers (id INTEGER PRIMARY KEY, shop_id INTEGER NOT NULL REFERENCES shops,
  name TEXT NOT NULL, email TEXT NOT NULL, tier TEXT NOT NULL);
CREATE TABLE orders (id INTEGER PRIMARY KEY, shop_id INTEGER NOT NULL REFERENCES shops,
  customer_id INTEGER NOT NULL REFERENCES customers, sold_by INTEGER NOT NULL REFERENCES staff,
  ref TEXT NOT NULL UNIQUE, total INTEGER NOT NULL, currency TEXT NOT NULL, status TEXT NOT NULL,
  note TEXT, updated_at TEXT NOT NULL);
CREATE TABLE refunds (id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL REFERENCES orders,
  amount INTEGER NOT NULL, currency TEXT NOT NULL, approver_id INTEGER REFERENCES staff,
  reason TEXT, created_at TEXT NOT NULL);
CREATE TABLE audit_log (id INTEGER PRIMARY KEY, action TEXT NOT NULL, entity TEXT NOT NULL,
  entity_id INTEGER NOT NULL, at TEXT NOT NULL);

CREATE TEMP TABLE n AS
  WITH RECURSIVE draws(i, x) AS (SELECT 1, 20240607 UNION ALL SELECT i + 1, x * 48271 % 2147483647 FROM draws WHERE i < 900)
  SELECT i, x / 7 % 9973 AS a, x / 1009 % 9973 AS b, x / 100003 % 9973 AS c FROM draws;
INSERT INTO shops VALUES (1, 'Alder Goods'), (2, 'Birch Goods'), (3, 'Cedar Goods');
INSERT INTO staff SELECT i, (i - 1) / 6 + 1, 'clerk' || i || '@staff.example', 'hash-hunter2-' || i FROM n WHERE i <= 18;
INSERT INTO customers SELECT i, (i - 1) / 40 + 1, 'Buyer Number' || i, 'buyer' || i || '@mail.example',
  CASE a % 3 WHEN 0 THEN 'gold' ELSE 'basic' END FROM n WHERE i <= 120;
INSERT INTO orders SELECT i, a % 120 / 40 + 1, a % 120 + 1, a % 120 / 40 * 6 + b % 6 + 1, 'A-' || (1000 + i),
  1000 + c * 3, CASE b % 5 WHEN 0 THEN 'eur' ELSE 'usd' END,
  CASE WHEN i > 600 THEN CASE a % 3 WHEN 0 THEN 'pending' WHEN 1 THEN 'cancelled' ELSE 'paid' END
       WHEN i > 300 THEN 'paid' ELSE 'refunded' END,
  'Leave it with neighbour ' || i, '2024-03-01 10:00:00' FROM n;
INSERT INTO refunds SELECT i, i, total * (40 + a % 61) / 100, currency, NULL, 'Came back, parcel ' || i, '2024-04-01 10:00:00'
  FROM n JOIN orders ON orders.id = i WHERE i <= 300;
UPDATE refunds SET approver_id = (SELECT (shop_id - 1) * 6 + (sold_by + orders.id % 5) % 6 + 1 FROM orders WHERE orders.id = order_id)
  WHERE amount > 10000 AND id != 4;
INSERT INTO audit_log (action, entity, entity_id, at) SELECT 'refund', 'refund', id, created_at FROM refunds;
INSERT INTO audit_log (action, entity, entity_id, at) SELECT 'cancel', 'order', id, updated_at FROM orders WHERE status = 'cancelled';
INSERT INTO orders VALUES (901, 1, 7, 2, 'A-2004', 16000, 'usd', 'paid', 'Ring twice', '2024-03-01 10:00:00');
