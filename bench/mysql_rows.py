"""Times a default gate on a tiny MySQL database and on a large one, each with a busy writer.

Usage: mysql_rows.py BINARY MYSQL_URL [--rows N] [--think SECONDS,SECONDS]

Needs PyMySQL and GNU time, and MySQL or MariaDB with a binary log in row format. The URL names no
database: it creates them on that server, and drops them.
"""

from busy_shop import compare_sizes, parser
from common import mysql_database

TABLES = """
CREATE TABLE organizations (id int AUTO_INCREMENT PRIMARY KEY, name text NOT NULL,
  email text NOT NULL);
CREATE TABLE customers (id int AUTO_INCREMENT PRIMARY KEY, org_id int NOT NULL, name text NOT NULL,
  email varchar(255) NOT NULL, phone text, UNIQUE (org_id, email),
  FOREIGN KEY (org_id) REFERENCES organizations (id));
CREATE TABLE orders (id int AUTO_INCREMENT PRIMARY KEY, org_id int NOT NULL,
  customer_id int NOT NULL, reference varchar(255) NOT NULL UNIQUE,
  status enum('paid', 'shipped', 'cancelled') NOT NULL, total_cents int NOT NULL,
  shipping_address text NOT NULL, note text, created_at datetime NOT NULL DEFAULT now(),
  FOREIGN KEY (org_id) REFERENCES organizations (id),
  FOREIGN KEY (customer_id) REFERENCES customers (id) ON DELETE CASCADE);
CREATE TABLE audit_log (id char(36) PRIMARY KEY, org_id int NOT NULL, action text NOT NULL,
  created_at datetime NOT NULL DEFAULT now(), FOREIGN KEY (org_id) REFERENCES organizations (id));
CREATE TABLE sessions (id int AUTO_INCREMENT PRIMARY KEY, last_seen_at datetime(6) NOT NULL);
"""

# The same rows as on Postgres.
ROWS = """
CREATE TEMPORARY TABLE numbers (n int PRIMARY KEY);
INSERT INTO numbers
  WITH RECURSIVE c(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM c WHERE n < 999)
  SELECT (a.n * 1000 + b.n) * 10 + d.n FROM c a, c b, c d
  WHERE d.n < 10 AND a.n * 10000 < 7 * {tenth};
INSERT INTO organizations (id, name, email)
  SELECT n, concat('Shop ', n), concat('help@shop', n, '.example')
  FROM numbers WHERE n BETWEEN 1 AND {tenants};
INSERT INTO customers (id, org_id, name, email, phone)
  SELECT n + 1, n % {tenants} + 1, concat('Customer ', n), concat('person', n, '@mail.example'),
    concat('+1202', 1000000 + n)
  FROM numbers WHERE n < {tenth};
INSERT INTO orders (org_id, customer_id, reference, status, total_cents, shipping_address, note,
    created_at)
  SELECT n % {tenth} % {tenants} + 1, n % {tenth} + 1, concat('ORD-', 10000000 + n),
    if(n % 3 = 0, 'shipped', 'paid'), 500 + n % 9000, concat(1 + n % 900, ' Mill Road'),
    if(n % 4 = 0, 'Leave at the door', NULL), '2025-01-01' + INTERVAL 5 * n SECOND
  FROM numbers WHERE n < 7 * {tenth};
INSERT INTO audit_log (id, org_id, action)
  SELECT uuid(), n % {tenants} + 1, 'signed in' FROM numbers WHERE n < 2 * {tenth};
INSERT INTO sessions (last_seen_at) VALUES (now());
ANALYZE TABLE organizations, customers, orders, audit_log;
"""


def main() -> None:
    options, sql = parser(__doc__, rows=1_000_000).parse_args(), TABLES + ROWS
    compare_sizes(options, lambda it: mysql_database(options.server_url, sql.format(**it)), 1.5)


if __name__ == "__main__":
    main()
