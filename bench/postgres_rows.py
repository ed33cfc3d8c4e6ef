"""Times a default gate on a tiny Postgres database and on a large one, each with a busy writer.

Usage: postgres_rows.py BINARY POSTGRES_URL [--rows N] [--think SECONDS,SECONDS] [--no-vacuum]

Needs psycopg and GNU time. It creates databases on that server, and drops them.
"""

from busy_shop import compare_sizes, parser
from common import postgres_database

TABLES = """
CREATE TABLE organizations (id serial PRIMARY KEY, name text NOT NULL, email text NOT NULL);
CREATE TABLE customers (id serial PRIMARY KEY, org_id integer NOT NULL, name text NOT NULL,
  email text NOT NULL, phone text);
CREATE TABLE orders (id serial PRIMARY KEY, org_id integer NOT NULL, customer_id integer NOT NULL,
  reference text NOT NULL, status text NOT NULL CHECK (status IN ('paid', 'shipped', 'cancelled')),
  total_cents integer NOT NULL, shipping_address text NOT NULL, note text,
  created_at timestamp NOT NULL DEFAULT now());
CREATE TABLE audit_log (id uuid PRIMARY KEY, org_id integer NOT NULL, action text NOT NULL,
  created_at timestamp NOT NULL DEFAULT now());
CREATE TABLE sessions (id serial PRIMARY KEY, last_seen_at timestamp NOT NULL);
"""

# A tenth of the rows are customers, seven tenths are orders, and the rest are the log.
ROWS = """
INSERT INTO organizations (name, email)
  SELECT 'Shop ' || n, 'help@shop' || n || '.example' FROM generate_series(1, {tenants}) n;
INSERT INTO customers (org_id, name, email, phone)
  SELECT n % {tenants} + 1, 'Customer ' || n, 'person' || n || '@mail.example',
    '+1202' || 1000000 + n
  FROM generate_series(0, {tenth} - 1) n;
INSERT INTO orders (org_id, customer_id, reference, status, total_cents, shipping_address, note,
    created_at)
  SELECT n % {tenth} % {tenants} + 1, n % {tenth} + 1, 'ORD-' || 10000000 + n,
    CASE n % 3 WHEN 0 THEN 'shipped' ELSE 'paid' END, 500 + n % 9000, 1 + n % 900 || ' Mill Road',
    CASE n % 4 WHEN 0 THEN 'Leave at the door' END, timestamp '2025-01-01' + n * interval '5 s'
  FROM generate_series(0, 7 * {tenth} - 1) n;
INSERT INTO audit_log (id, org_id, action)
  SELECT gen_random_uuid(), n % {tenants} + 1, 'signed in' FROM generate_series(1, 2 * {tenth}) n;
INSERT INTO sessions (last_seen_at) VALUES (now());
"""

CONSTRAINTS = """
ALTER TABLE customers ADD UNIQUE (org_id, email), ADD FOREIGN KEY (org_id) REFERENCES organizations;
ALTER TABLE orders ADD UNIQUE (reference), ADD FOREIGN KEY (org_id) REFERENCES organizations,
  ADD FOREIGN KEY (customer_id) REFERENCES customers ON DELETE CASCADE;
ALTER TABLE audit_log ADD FOREIGN KEY (org_id) REFERENCES organizations;
CREATE INDEX ON orders (org_id);
CREATE INDEX ON orders (customer_id);
CREATE INDEX ON audit_log (org_id);
"""


def main() -> None:
    arguments = parser(__doc__, rows=5_000_000)
    arguments.add_argument("--no-vacuum", action="store_true", help="leave that to autovacuum")
    options = arguments.parse_args()
    sql = TABLES + ROWS + CONSTRAINTS + ("" if options.no_vacuum else "VACUUM;")
    compare_sizes(options, lambda it: postgres_database(options.server_url, sql.format(**it)), 2)


if __name__ == "__main__":
    main()
