CREATE TABLE depots (id INTEGER PRIMARY KEY, name text NOT NULL, slug text NOT NULL UNIQUE);
CREATE TABLE members (
    id INTEGER PRIMARY KEY, depot_id integer NOT NULL REFERENCES depots,
    name text NOT NULL, email text NOT NULL UNIQUE, phone text);
CREATE TABLE mechanics (
    id INTEGER PRIMARY KEY, depot_id integer NOT NULL REFERENCES depots, name text NOT NULL);
CREATE TABLE bikes (
    id INTEGER PRIMARY KEY, depot_id integer NOT NULL REFERENCES depots,
    member_id integer NOT NULL REFERENCES members, nickname text NOT NULL, notes text,
    archived_at text);
CREATE TABLE repairs (
    id INTEGER PRIMARY KEY, bike_id integer NOT NULL REFERENCES bikes,
    mechanic_id integer REFERENCES mechanics, status text NOT NULL, due_on text NOT NULL,
    description text NOT NULL);
CREATE TABLE invoices (
    id INTEGER PRIMARY KEY, depot_id integer NOT NULL REFERENCES depots,
    member_id integer NOT NULL REFERENCES members, number text NOT NULL UNIQUE,
    status text NOT NULL, total_cents integer NOT NULL, memo text NOT NULL);
CREATE TABLE refunds (
    id INTEGER PRIMARY KEY, invoice_id integer NOT NULL REFERENCES invoices,
    amount_cents integer NOT NULL, reason text);
CREATE TABLE bike_photos (
    id INTEGER PRIMARY KEY, bike_id integer NOT NULL REFERENCES bikes, caption text NOT NULL);
CREATE TABLE reminders (
    id INTEGER PRIMARY KEY, depot_id integer NOT NULL REFERENCES depots, body text NOT NULL);
CREATE TABLE articles (
    id INTEGER PRIMARY KEY, depot_id integer NOT NULL REFERENCES depots,
    title text NOT NULL, body text NOT NULL);

INSERT INTO depots VALUES (1, 'Quayside Cycles', 'quayside'), (2, 'Hilltop Wheels', 'hilltop');
INSERT INTO members VALUES
    (1, 1, 'Ama Owusu', 'ama@quay.example', '+44 7700 900101'),
    (2, 1, 'Bram Visser', 'bram@quay.example', '+44 7700 900102'),
    (3, 2, 'Cleo Marsh', 'cleo@hill.example', '+44 7700 900103'),
    (4, 2, 'Dev Rao', 'dev@hill.example', '+44 7700 900104');
INSERT INTO mechanics VALUES (1, 1, 'Edda Lund'), (2, 1, 'Finn Roe'), (3, 2, 'Gus Tan'), (4, 2, 'Hana Ito');
INSERT INTO bikes VALUES
    (1, 1, 1, 'Bluebell', 'Rear mudguard rattles over cobbles', NULL),
    (2, 1, 2, 'Tortoise', 'Saddle was swapped for a leather one', NULL),
    (3, 1, 2, 'Old Faithful', 'Frame cracked near the bottom bracket', '2025-02-01 09:00:00'),
    (4, 2, 3, 'Comet', 'Dynamo lamp flickers when it rains', NULL),
    (5, 2, 4, 'Mule', 'Carries two panniers and a trailer', NULL),
    (6, 2, 4, 'Rusty', 'Kept in the shed behind the bakery', '2025-03-01 09:00:00');
INSERT INTO repairs VALUES
    (1, 1, 1, 'booked', '2025-06-02', 'True the front wheel after a pothole'),
    (2, 1, 2, 'done', '2025-04-11', 'Bleed both hydraulic brakes'),
    (3, 2, 1, 'cancelled', '2025-05-20', 'Replace the stretched chain'),
    (4, 2, 2, 'ready', '2025-05-27', 'Index the rear derailleur'),
    (5, 4, 3, 'booked', '2025-06-04', 'Repack the headset bearings'),
    (6, 4, 4, 'done', '2025-04-15', 'Fit puncture-proof tyres'),
    (7, 5, 3, 'cancelled', '2025-05-22', 'Straighten the bent hanger'),
    (8, 5, 4, 'ready', '2025-05-29', 'Rebuild the freehub');
INSERT INTO invoices VALUES
    (1, 1, 1, 'INV-20417', 'open', 4500, 'Wheel truing and two spokes'),
    (2, 1, 1, 'INV-31882', 'paid', 8200, 'Brake bleed with mineral oil'),
    (3, 1, 2, 'INV-47015', 'open', 2600, 'Chain and quick link'),
    (4, 2, 3, 'INV-52390', 'open', 3900, 'Headset service and grease'),
    (5, 2, 3, 'INV-68144', 'paid', 9100, 'Pair of touring tyres'),
    (6, 2, 4, 'INV-79526', 'open', 5400, 'Freehub pawls and springs');
INSERT INTO bike_photos VALUES (1, 1, 'Scratch on the top tube'), (2, 4, 'Dented chainguard');
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 150)
INSERT INTO reminders SELECT i, 1 + i % 2, 'Pump up hire tyres, rack ' || i FROM n;
INSERT INTO articles VALUES
    (1, 1, 'Quayside winter hours', 'The workshop shutters come down at four in January'),
    (2, 1, 'Loan bikes', 'Courtesy bikes hang beside the harbour door'),
    (3, 2, 'Hilltop gate code', 'Deliveries use the orchard lane entrance'),
    (4, 2, 'Club rides', 'Sunday riders gather under the clock tower');
