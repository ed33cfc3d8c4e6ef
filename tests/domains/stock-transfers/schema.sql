-- A distributor moves stock between warehouses. A request is dispatched as one transfer.
CREATE TABLE companies (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE warehouses (id INTEGER PRIMARY KEY, company_id INTEGER NOT NULL REFERENCES companies,
  code TEXT NOT NULL UNIQUE, region TEXT NOT NULL);
CREATE TABLE staff (id INTEGER PRIMARY KEY, company_id INTEGER NOT NULL REFERENCES companies,
  badge TEXT NOT NULL UNIQUE, shift TEXT NOT NULL);
CREATE TABLE products (id INTEGER PRIMARY KEY, sku TEXT NOT NULL UNIQUE, unit TEXT NOT NULL,
  unit_cost INTEGER NOT NULL, hazardous INTEGER NOT NULL DEFAULT 0);
CREATE TABLE stock_levels (warehouse_id INTEGER NOT NULL REFERENCES warehouses,
  product_id INTEGER NOT NULL REFERENCES products, on_hand INTEGER NOT NULL,
  PRIMARY KEY (warehouse_id, product_id));
CREATE TABLE transfer_requests (id INTEGER PRIMARY KEY, ref TEXT NOT NULL UNIQUE,
  product_id INTEGER NOT NULL REFERENCES products,
  from_warehouse_id INTEGER NOT NULL REFERENCES warehouses,
  to_warehouse_id INTEGER NOT NULL REFERENCES warehouses, quantity_wanted INTEGER NOT NULL,
  priority TEXT NOT NULL, status TEXT NOT NULL, remark TEXT, created_at TEXT NOT NULL);
CREATE TABLE transfers (id INTEGER PRIMARY KEY,
  request_id INTEGER NOT NULL REFERENCES transfer_requests, quantity INTEGER NOT NULL,
  dispatched_by INTEGER NOT NULL REFERENCES staff, approved_by INTEGER REFERENCES staff,
  dispatched_at TEXT NOT NULL);
CREATE TABLE request_events (id INTEGER PRIMARY KEY,
  request_id INTEGER NOT NULL REFERENCES transfer_requests, kind TEXT NOT NULL,
  staff_id INTEGER REFERENCES staff, at TEXT NOT NULL);

CREATE TEMP TABLE n AS
WITH RECURSIVE r(i, a, b, c) AS (
  SELECT 1, 48271, 16807, 69621
  UNION ALL SELECT i + 1, a * 48271 % 2147483647, b * 16807 % 2147483647, c * 69621 % 2147483647
  FROM r WHERE i < 600) SELECT * FROM r;

INSERT INTO companies SELECT i, 'Distributor ' || i FROM n WHERE i <= 3;
INSERT INTO warehouses SELECT i, (i - 1) / 4 + 1, printf('WH-%02d', i),
  CASE a % 3 WHEN 0 THEN 'north' WHEN 1 THEN 'south' ELSE 'coast' END FROM n WHERE i <= 12;
INSERT INTO staff SELECT i, (i - 1) / 8 + 1, printf('B-%03d', 100 + i),
  CASE b % 3 WHEN 0 THEN 'night' ELSE 'day' END FROM n WHERE i <= 24;
INSERT INTO products SELECT i, printf('SKU-%04d', 7000 + i * 3),
  CASE a % 3 WHEN 0 THEN 'box' WHEN 1 THEN 'drum' ELSE 'each' END, 150 + b % 9000, i % 6 = 0
  FROM n WHERE i <= 36;
INSERT INTO stock_levels SELECT w.id, p.id, 900 + (w.id * 7919 + p.id * 1049) % 3000
  FROM warehouses w, products p;
INSERT INTO transfer_requests SELECT i, printf('TR-%05d', 20000 + i), a % 36 + 1,
  b % 3 * 4 + c % 4 + 1, b % 3 * 4 + (c % 4 + 1 + a / 36 % 3) % 4 + 1, 10 + b / 7 % 79 * 5,
  CASE c / 5 % 5 WHEN 0 THEN 'urgent' WHEN 1 THEN 'low' ELSE 'normal' END,
  CASE WHEN a / 11 % 12 = 0 THEN 'cancelled' WHEN a / 11 % 12 = 1 THEN 'draft'
    WHEN i > 540 OR a / 11 % 12 = 2 THEN 'open' ELSE 'dispatched' END,
  CASE c / 13 % 6 WHEN 0 THEN 'Shelves nearly empty' WHEN 1 THEN 'For the spring promotion' END,
  datetime('2025-01-06 07:00', '+' || (i * 700 + c % 500) || ' minutes') FROM n;
INSERT INTO transfer_requests VALUES
  (601, 'TR-20601', 5, 2, 3, 320, 'normal', 'open', NULL, '2025-10-26 09:12:00');
INSERT INTO transfers (request_id, quantity, dispatched_by, approved_by, dispatched_at)
SELECT id, q, base + c / 17 % 8,
  CASE WHEN q > 200 OR hazardous OR b / 19 % 10 = 0 THEN base + (c / 17 % 8 + 1 + a / 23 % 7) % 8 END,
  datetime(created_at, '+' || (30 + a % 2000) || ' minutes')
FROM (SELECT r.id, r.created_at, a, b, c, hazardous, b % 3 * 8 + 1 AS base,
    CASE WHEN c / 29 % 3 = 0 THEN quantity_wanted * (40 + a / 31 % 55) / 100
      ELSE quantity_wanted END AS q
  FROM transfer_requests r JOIN n ON i = r.id JOIN products p ON p.id = r.product_id
  WHERE status = 'dispatched');
INSERT INTO request_events (request_id, kind, staff_id, at) SELECT * FROM (
  SELECT id, 'opened', NULL, created_at AS at FROM transfer_requests WHERE status <> 'draft'
  UNION ALL SELECT id, 'cancelled', NULL, datetime(created_at, '+1 day') FROM transfer_requests
    WHERE status = 'cancelled'
  UNION ALL SELECT request_id, 'dispatched', dispatched_by, dispatched_at FROM transfers)
ORDER BY at;
DROP TABLE n;
