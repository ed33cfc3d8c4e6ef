-- A records office destroys documents, with their pages and links, and keeps a certificate.
CREATE TABLE departments (id TEXT PRIMARY KEY, title TEXT NOT NULL);
CREATE TABLE clerks (id INTEGER PRIMARY KEY, department_id TEXT NOT NULL REFERENCES departments,
  login TEXT NOT NULL UNIQUE, grade INTEGER NOT NULL);
CREATE TABLE matters (id INTEGER PRIMARY KEY, department_id TEXT NOT NULL REFERENCES departments,
  number TEXT NOT NULL UNIQUE, state TEXT NOT NULL, legal_hold BOOLEAN NOT NULL DEFAULT 0,
  confidential BOOLEAN NOT NULL DEFAULT 0, opened_on DATE NOT NULL);
CREATE TABLE documents (id INTEGER PRIMARY KEY AUTOINCREMENT,
  matter_id INTEGER NOT NULL REFERENCES matters, barcode TEXT NOT NULL UNIQUE, kind TEXT NOT NULL,
  title TEXT NOT NULL, filed_on DATE NOT NULL);
CREATE TABLE pages (document_id INTEGER NOT NULL REFERENCES documents, page_no INTEGER NOT NULL,
  scan_bytes INTEGER NOT NULL, PRIMARY KEY (document_id, page_no));
CREATE TABLE document_tags (id INTEGER PRIMARY KEY,
  document_id INTEGER NOT NULL REFERENCES documents, tag TEXT NOT NULL);
CREATE TABLE certificates (id INTEGER PRIMARY KEY, matter_id INTEGER NOT NULL REFERENCES matters,
  barcode TEXT NOT NULL, clerk_id INTEGER NOT NULL REFERENCES clerks,
  witness_id INTEGER REFERENCES clerks, reason TEXT, issued_at TEXT NOT NULL);

CREATE TEMP TABLE n AS
WITH RECURSIVE r(i, a, b, c) AS (
  SELECT 1, 39373, 742938285, 950706376
  UNION ALL SELECT i + 1, a * 48271 % 2147483647, b * 16807 % 2147483647, c * 69621 % 2147483647
  FROM r WHERE i < 900) SELECT * FROM r;

INSERT INTO departments VALUES ('D0', 'Planning'), ('D1', 'Housing'), ('D2', 'Licensing'),
  ('D3', 'Highways');
INSERT INTO clerks SELECT i, 'D' || ((i - 1) / 5), printf('clerk%02d', i), 1 + a % 4
  FROM n WHERE i <= 20;
INSERT INTO matters SELECT i, 'D' || (a % 4), printf('M/%d/%03d', 2012 + i / 30, i),
  CASE b % 10 WHEN 0 THEN 'open' WHEN 1 THEN 'open' WHEN 2 THEN 'open' WHEN 3 THEN 'appeal'
    ELSE 'closed' END, c % 6 = 0, a / 7 % 4 = 0,
  date((2012 + i / 30) || '-01-01', '+' || (b / 11 % 360) || ' days') FROM n WHERE i <= 180;
INSERT INTO matters VALUES (181, 'D1', 'M/2018/181', 'closed', 0, 1, '2018-03-14');
INSERT INTO documents SELECT i, m.id, printf('DOC%06d', 400000 + i * 7),
  CASE b % 4 WHEN 0 THEN 'letter' WHEN 1 THEN 'form' WHEN 2 THEN 'drawing' ELSE 'report' END,
  CASE c % 3 WHEN 0 THEN 'Site visit ' WHEN 1 THEN 'Application ' ELSE 'Notice ' END || (a % 900),
  date(opened_on, '+' || (c / 5 % 300) || ' days') FROM n JOIN matters m ON m.id = a / 13 % 181 + 1;
INSERT INTO certificates (matter_id, barcode, clerk_id, witness_id, reason, issued_at)
SELECT m.id, barcode, substr(department_id, 2) * 5 + 1 + c / 7 % 5,
  CASE WHEN confidential OR b / 17 % 8 = 0
    THEN substr(department_id, 2) * 5 + 1 + (c / 7 % 5 + 1 + b / 3 % 4) % 5 END,
  CASE a / 19 % 4 WHEN 0 THEN 'Duplicate of a filed copy' WHEN 1 THEN 'Annual review, box ' || (c % 80)
    WHEN 2 THEN 'Superseded by revision ' || (b % 9 + 2) ELSE 'Retention period ended' END,
  datetime('2024-02-01 09:00', '+' || (i * 900 + a % 400) || ' minutes')
FROM documents d JOIN n ON i = d.id JOIN matters m ON m.id = d.matter_id
WHERE state = 'closed' AND NOT legal_hold AND b / 23 % 5 < 3 ORDER BY d.id;
DELETE FROM documents WHERE barcode IN (SELECT barcode FROM certificates);
INSERT INTO documents VALUES (901, 181, 'DOC406307', 'report', 'Site visit 77', '2018-05-02');
INSERT INTO pages SELECT d.id, p.i, 20000 + (d.id * 7919 + p.i * 104729) % 400000
  FROM documents d JOIN n p ON p.i <= 1 + d.id * 13 % 4;
INSERT INTO document_tags (document_id, tag) SELECT id,
  CASE id / 3 % 3 WHEN 0 THEN 'scanned' WHEN 1 THEN 'original' ELSE 'oversize' END
  FROM documents WHERE id % 3 = 1;
DROP TABLE n;
