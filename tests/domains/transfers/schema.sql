CREATE TABLE regions (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE depots (id INTEGER PRIMARY KEY, region_id INTEGER NOT NULL REFERENCES regions,
  code TEXT NOT NULL UNIQUE, status TEXT NOT NULL);
CREATE TABLE items (id INTEGER PRIMARY KEY, sku TEXT NOT NULL UNIQUE, name TEXT NOT NULL,
  hazardous INTEGER NOT NULL, weight INTEGER NOT NULL);
CREATE TABLE permits (id INTEGER PRIMARY KEY, item_id INTEGER NOT NULL REFERENCES items, issued_on TEXT NOT NULL);
CREATE TABLE stock (depot_id INTEGER NOT NULL REFERENCES depots, item_id INTEGER NOT NULL REFERENCES items,
  on_hand INTEGER NOT NULL, PRIMARY KEY (depot_id, item_id));
CREATE TABLE transfers (id INTEGER PRIMARY KEY, item_id INTEGER NOT NULL REFERENCES items,
  from_depot_id INTEGER NOT NULL REFERENCES depots, to_depot_id INTEGER NOT NULL REFERENCES depots,
  quantity INTEGER NOT NULL, load INTEGER NOT NULL, state TEXT NOT NULL, made_at TEXT NOT NULL);

CREATE TEMP TABLE n AS
  WITH RECURSIVE draws(i, x) AS (SELECT 1, 20240607 UNION ALL SELECT i + 1, x * 48271 % 2147483647 FROM draws WHERE i < 900)
  SELECT i, x / 7 % 9973 AS a, x / 1009 % 9973 AS b, x / 100003 % 9973 AS c FROM draws;
INSERT INTO regions VALUES (1, 'North'), (2, 'South'), (3, 'West');
INSERT INTO depots SELECT i, (i - 1) / 5 + 1, 'D-' || (100 + i), CASE i % 5 WHEN 0 THEN 'closed' ELSE 'open' END FROM n WHERE i <= 15;
INSERT INTO items SELECT i, 'SKU-' || (500 + i), 'Part ' || i, a % 3 = 0, 3 + b % 40 FROM n WHERE i <= 80;
INSERT INTO permits SELECT NULL, id, '2024-01-15' FROM items WHERE hazardous AND id % 4 != 0;
INSERT INTO stock SELECT depots.id, items.id, (depots.id * 131 + items.id * 71) % 400 FROM depots, items;
INSERT INTO transfers SELECT NULL, items.id, b % 3 * 5 + c % 4 + 1, b % 3 * 5 + (c % 4 + 1 + a / 80 % 3) % 4 + 1,
  3 + c % 57, (3 + c % 57) * weight, CASE WHEN i > 850 THEN 'moving' ELSE 'arrived' END, '2024-05-01 08:00:00'
  FROM n JOIN items ON items.id = a % 80 + 1 WHERE NOT hazardous OR items.id % 4 != 0;
INSERT INTO items VALUES (81, 'SKU-900', 'Solvent', 1, 7);
INSERT INTO permits VALUES (NULL, 81, '2024-01-15');
INSERT INTO stock VALUES (1, 81, 90), (2, 81, 14);
