PRAGMA foreign_keys = OFF;
BEGIN TRANSACTION;
CREATE TABLE notes (id INTEGER PRIMARY KEY, order_id integer REFERENCES orders ON DELETE CASCADE, body text);
INSERT INTO "notes" VALUES(1,1,'Old');
INSERT INTO "notes" VALUES(2,2,'Old');
INSERT INTO "notes" VALUES(3,3,'Cancelled');
INSERT INTO "notes" VALUES(4,5,'Cancelled');
CREATE TABLE orders (id INTEGER PRIMARY KEY, org_id integer REFERENCES orgs, ref text, status text DEFAULT 'paid',
        views integer DEFAULT 0, updated_at timestamp DEFAULT '2020-01-01 00:00:00',
        trial_ends_at timestamp DEFAULT '2099-01-01 00:00:00', deleted_at timestamp);
INSERT INTO "orders" VALUES(1,1,'A-1','paid',0,'2020-01-01 00:00:00','2099-01-01 00:00:00',NULL);
INSERT INTO "orders" VALUES(2,2,'B-1','paid',0,'2020-01-01 00:00:00','2099-01-01 00:00:00',NULL);
INSERT INTO "orders" VALUES(3,1,'rgrn94nd5tc2yjya','cancelled',0,'2020-01-01 00:00:00','2099-01-01 00:00:00',NULL);
INSERT INTO "orders" VALUES(4,2,'rgrn44y2dujurp3v','paid',0,'2020-01-01 00:00:00','2099-01-01 00:00:00',NULL);
INSERT INTO "orders" VALUES(5,1,'rgrn3jaqp9u4cvku','cancelled',0,'2020-01-01 00:00:00','2099-01-01 00:00:00',NULL);
INSERT INTO "orders" VALUES(6,2,'rgrn43tzrz97uh7v','paid',0,'2020-01-01 00:00:00','2099-01-01 00:00:00',NULL);
CREATE TABLE orgs (id INTEGER PRIMARY KEY, name text, email text);
INSERT INTO "orgs" VALUES(1,'Alder','help@alder.example');
INSERT INTO "orgs" VALUES(2,'Birch','help@birch.example');
CREATE TABLE tags (order_id integer, tag text);
INSERT INTO "tags" VALUES(1,'gift');
INSERT INTO "tags" VALUES(2,'gift');
COMMIT;
