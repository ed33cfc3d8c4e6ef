-- Ids and numbers overlap, and the two depots' rows differ in more than their owner.
CREATE TABLE hires (
    id INTEGER PRIMARY KEY, depot_id integer NOT NULL REFERENCES depots, number integer NOT NULL,
    status text NOT NULL, channel text NOT NULL, speed text NOT NULL, note text NOT NULL,
    UNIQUE (depot_id, number));
CREATE TABLE riders (
    id INTEGER PRIMARY KEY, depot_id integer NOT NULL REFERENCES depots, name text NOT NULL);
CREATE TABLE steps (
    id INTEGER PRIMARY KEY, depot_id integer NOT NULL REFERENCES depots, content text NOT NULL);

WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 119)
INSERT INTO hires SELECT i + 1, 1 + (i >= 60), 1 + i % 60, iif(i % 10, 'open', 'archived'),
    iif(i >= 60, 'till', 'web'), iif(i >= 60, 'rush', 'normal'), 'Collect from stand ' || i FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30)
INSERT INTO riders SELECT i, 1 + (i > 2), 'Rider ' || char(64 + i % 26 + 1) || i FROM n;
