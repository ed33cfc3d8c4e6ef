-- A shop that several organizations share. It loads in SQLite and in Postgres.

CREATE TABLE organizations (
  id integer PRIMARY KEY,
  name text NOT NULL,
  email text NOT NULL UNIQUE
);

CREATE TABLE customers (
  id integer PRIMARY KEY,
  org_id integer NOT NULL REFERENCES organizations (id),
  name text NOT NULL,
  email text NOT NULL,
  phone text,
  UNIQUE (org_id, email)
);

CREATE TABLE orders (
  id integer PRIMARY KEY,
  org_id integer NOT NULL REFERENCES organizations (id),
  customer_id integer NOT NULL REFERENCES customers (id) ON DELETE CASCADE,
  reference text NOT NULL UNIQUE,
  status text NOT NULL CHECK (status IN ('paid', 'shipped', 'cancelled')),
  total_cents integer NOT NULL CHECK (total_cents > 0),
  shipping_address text NOT NULL,
  note text,
  created_at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP
);

CREATE TABLE audit_log (
  id text PRIMARY KEY,
  org_id integer NOT NULL REFERENCES organizations (id),
  action text NOT NULL,
  created_at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP
);

CREATE TABLE webhooks (
  id integer PRIMARY KEY,
  org_id integer NOT NULL REFERENCES organizations (id),
  url text NOT NULL
);

INSERT INTO organizations VALUES
  (1, 'Alder Kitchenware', 'help@alder.example'),
  (2, 'Birch Furniture', 'help@birch.example');

INSERT INTO customers VALUES
  (1, 1, 'Alder customer 1', 'one@alder.example', '+12025550101'),
  (2, 1, 'Alder customer 2', 'two@alder.example', NULL),
  (3, 2, 'Birch customer 1', 'one@birch.example', '+12025550103');

INSERT INTO orders VALUES
  (1, 1, 1, 'ALD-1001', 'shipped', 4500, '1 Example Road', 'Leave at the door', '2025-03-01 09:00:00'),
  (2, 1, 2, 'ALD-1002', 'paid', 1200, '2 Example Road', NULL, '2025-03-02 10:30:00'),
  (3, 2, 3, 'BIR-2001', 'paid', 30000, '3 Sample Street', 'Ring twice', '2025-03-03 14:15:00');

INSERT INTO webhooks VALUES (1, 1, 'https://alder.example/hooks/orders');
