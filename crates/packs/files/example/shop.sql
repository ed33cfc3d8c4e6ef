PRAGMA journal_mode = WAL;

CREATE TABLE stores (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE orders (
  id INTEGER PRIMARY KEY,
  store_id INTEGER NOT NULL REFERENCES stores,
  reference TEXT NOT NULL UNIQUE,
  status TEXT NOT NULL,
  note TEXT NOT NULL
);
CREATE TABLE invoices (
  id INTEGER PRIMARY KEY,
  store_id INTEGER NOT NULL REFERENCES stores,
  reference TEXT NOT NULL UNIQUE,
  note TEXT NOT NULL
);
CREATE TABLE shipments (
  id INTEGER PRIMARY KEY,
  store_id INTEGER NOT NULL REFERENCES stores,
  reference TEXT NOT NULL UNIQUE,
  note TEXT NOT NULL
);

INSERT INTO stores VALUES (1, 'Alder Books'), (2, 'Birch Games');
INSERT INTO orders VALUES
  (1, 1, 'ORD-48213', 'paid', 'Wrap the atlas as a gift.'),
  (2, 1, 'ORD-71540', 'cancelled', 'The second volume was ordered twice.'),
  (3, 2, 'ORD-30967', 'paid', 'Hold the chess set until Friday.'),
  (4, 2, 'ORD-95322', 'paid', 'Add a spare pair of dice.');
INSERT INTO invoices VALUES
  (1, 1, 'INV-20481', 'To be paid within thirty days.'),
  (2, 1, 'INV-66035', 'Includes the library discount.'),
  (3, 2, 'INV-13798', 'Send a copy to the club treasurer.'),
  (4, 2, 'INV-87254', 'Paid in two instalments.');
INSERT INTO shipments VALUES
  (1, 1, 'SHP-59106', 'Leave it with the porter.'),
  (2, 1, 'SHP-24873', 'Ring the bell at the side door.'),
  (3, 2, 'SHP-78419', 'Deliver after six in the evening.'),
  (4, 2, 'SHP-41652', 'The gate is at the back of the yard.');
