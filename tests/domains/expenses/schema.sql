CREATE TABLE teams (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE employees (id INTEGER PRIMARY KEY, team_id INTEGER NOT NULL REFERENCES teams,
  email TEXT NOT NULL UNIQUE, role TEXT NOT NULL, approval_limit REAL NOT NULL);
CREATE TABLE claims (id INTEGER PRIMARY KEY, employee_id INTEGER NOT NULL REFERENCES employees,
  title TEXT NOT NULL, amount REAL NOT NULL, category TEXT NOT NULL, status TEXT NOT NULL,
  approver_id INTEGER REFERENCES employees, approved_at TEXT);
CREATE TABLE receipts (id INTEGER PRIMARY KEY, claim_id INTEGER NOT NULL REFERENCES claims, file TEXT NOT NULL);
CREATE TABLE claim_changes (id INTEGER PRIMARY KEY, claim_id INTEGER NOT NULL REFERENCES claims,
  from_status TEXT NOT NULL, to_status TEXT NOT NULL, at TEXT NOT NULL);

CREATE TEMP TABLE n AS
  WITH RECURSIVE draws(i, x) AS (SELECT 1, 20240607 UNION ALL SELECT i + 1, x * 48271 % 2147483647 FROM draws WHERE i < 900)
  SELECT i, x / 7 % 9973 AS a, x / 1009 % 9973 AS b, x / 100003 % 9973 AS c FROM draws;
INSERT INTO teams VALUES (1, 'Sales'), (2, 'Support'), (3, 'Works'), (4, 'Design');
INSERT INTO employees SELECT i, (i - 1) / 10 + 1, 'worker' || i || '@staff.example',
  CASE WHEN (i - 1) % 10 < 3 THEN 'manager' ELSE 'member' END, 150 + (i - 1) % 10 % 3 * 100 FROM n WHERE i <= 40;
INSERT INTO claims SELECT i, a % 40 + 1, 'Trip ' || i, (500 + b * 3) / 100.0,
  CASE c % 3 WHEN 0 THEN 'travel' WHEN 1 THEN 'meals' ELSE 'tools' END,
  CASE a / 40 % 4 WHEN 0 THEN 'draft' WHEN 1 THEN 'submitted' WHEN 2 THEN 'escalated' ELSE 'rejected' END,
  a % 40 / 10 * 10 + c / 3 % 3 + 1, NULL FROM n;
INSERT INTO receipts SELECT NULL, i, 'scan-' || i || '.pdf' FROM n JOIN claims ON id = i
  WHERE CASE WHEN amount > 75 THEN c / 9 % 5 > 0 ELSE c / 9 % 5 = 0 END;
UPDATE claims SET status = 'approved', approved_at = '2024-06-01 09:00:00'
  WHERE id <= 700 AND approver_id != employee_id
    AND amount <= (SELECT approval_limit FROM employees WHERE employees.id = approver_id)
    AND (amount <= 75 OR id IN (SELECT claim_id FROM receipts));
UPDATE claims SET approver_id = NULL WHERE status != 'approved';
-- One that slipped through.
DELETE FROM receipts WHERE claim_id = (SELECT min(id) FROM claims WHERE status = 'approved' AND amount > 200);
INSERT INTO claim_changes SELECT NULL, id, 'draft', 'submitted', '2024-05-01 09:00:00' FROM claims WHERE status != 'draft';
INSERT INTO claim_changes SELECT NULL, id, CASE id % 5 WHEN 0 THEN 'escalated' ELSE 'submitted' END, status, approved_at
  FROM claims WHERE status = 'approved';
INSERT INTO claims VALUES (901, 5, 'Train to the fair', 120.5, 'travel', 'submitted', NULL, NULL);
INSERT INTO receipts VALUES (NULL, 901, 'scan-901.pdf');
