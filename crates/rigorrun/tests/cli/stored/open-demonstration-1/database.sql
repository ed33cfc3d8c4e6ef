CREATE TABLE accounts (id INTEGER PRIMARY KEY, email TEXT NOT NULL UNIQUE, full_name TEXT NOT NULL,
  status TEXT NOT NULL, legal_hold INTEGER NOT NULL, plan TEXT NOT NULL);
CREATE TABLE bookmarks (id INTEGER PRIMARY KEY, account_id INTEGER NOT NULL REFERENCES accounts, token TEXT NOT NULL UNIQUE);
CREATE TABLE addresses (id INTEGER PRIMARY KEY, account_id INTEGER NOT NULL REFERENCES accounts, street TEXT NOT NULL);
CREATE TABLE debts (id INTEGER PRIMARY KEY, account_id INTEGER NOT NULL REFERENCES accounts, owed INTEGER NOT NULL);

CREATE TEMP TABLE n AS
  WITH RECURSIVE draws(i, x) AS (SELECT 1, 20240607 UNION ALL SELECT i + 1, x * 48271 % 2147483647 FROM draws WHERE i < 900)
  SELECT i, x / 7 % 9973 AS a, x / 1009 % 9973 AS b, x / 100003 % 9973 AS c FROM draws;
INSERT INTO accounts SELECT i, 'member' || i || '@mail.example', 'Member Number' || i,
  CASE a % 6 WHEN 0 THEN 'closed' WHEN 1 THEN 'suspended' ELSE 'active' END, b % 11 = 0,
  CASE c % 2 WHEN 0 THEN 'free' ELSE 'team' END FROM n WHERE i <= 200;
INSERT INTO bookmarks SELECT i, a % 200 + 1, 'tok-hunter2-' || i FROM n WHERE i <= 400;
INSERT INTO addresses SELECT i, i, i || ' Mill Lane' FROM n WHERE i <= 200;
INSERT INTO debts SELECT i, b % 200 + 1, 100 + c FROM n WHERE i <= 60;
INSERT INTO accounts VALUES (201, 'leaving@mail.example', 'Member Leaving', 'closed', 0, 'free');
INSERT INTO bookmarks VALUES (401, 201, 'tok-hunter2-one'), (402, 201, 'tok-hunter2-two');
INSERT INTO addresses VALUES (201, 201, '9 Mill Lane');
DELETE FROM bookmarks WHERE account_id = 201;
DELETE FROM addresses WHERE account_id = 201;
DELETE FROM accounts WHERE id = 201;
