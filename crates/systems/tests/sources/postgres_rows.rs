use rigorrun_judge::catalog::{ColumnKind, ForeignKey};
use rigorrun_systems::source::{Filter, Source, Writable};
use serde_json::json;

use crate::fixtures::postgres::*;
use crate::support::*;

const UUID: &str = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";

#[tokio::test]
async fn every_type_goes_in_and_comes_out_exactly() {
    let db = Database::new(
        "CREATE TYPE mood AS ENUM ('ok', 'sad'); CREATE DOMAIN short AS varchar(5) NOT NULL;
        CREATE DOMAIN code AS short DEFAULT 'abc';
        CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY, u uuid, price numeric, huge numeric,
          f float8, doc jsonb, tags text[], m mood, c code, raw bytea, at timestamptz, day date,
          spot point, ok bool, nothing json, twice numeric GENERATED ALWAYS AS (price * 2) STORED)",
    )
    .await;
    let zone = format!("ALTER DATABASE {} SET timezone = 'Asia/Tokyo'", db.name);
    db.run(&zone).await;
    let mut source = db.source().await;
    let mut given = row(json!({
        "u": UUID, "price": 19.99, "huge": "0.12345678901234567890123", "f": 0.30000000000000004,
        "doc": {"a": [1, "'; --"]}, "tags": ["a,b", null], "m": "sad", "raw": "\\x00ff",
        "at": "2024-01-02T03:04:05.5+00:00", "day": "2024-01-02", "spot": "(1,2)", "ok": true,
    }));
    let stored = source.insert("t", &given).await.unwrap();
    given.extend(row(
        json!({"id": 1, "c": "abc", "nothing": null, "twice": 39.98}),
    ));
    assert_eq!(stored, given);
    assert_eq!(changed(&mut source).await, json!([["t", null, given]]));

    let columns = &source.catalog()["t"].columns;
    assert_eq!(columns[7].kind, ColumnKind::Enum(names(&["ok", "sad"])));
    assert_eq!(columns[8].kind, ColumnKind::Text(Some(5)));
    assert!(!columns[8].nullable && columns[8].has_default);
    assert!(columns[0].generated && columns[15].generated && !columns[1].generated);
    delete(&mut source, "t", &stored).await.unwrap();
    assert_eq!(changed(&mut source).await, json!([["t", given, null]]));
}

#[tokio::test]
async fn numbers_that_would_round_stay_text_and_odd_json_is_kept() {
    let db = Database::new(
        r#"CREATE TABLE t (doc jsonb, odd json, deep jsonb, n numeric); INSERT INTO t VALUES (
          '[18446744073709551615, 18446744073709551617, 1.10, 0.10000000000000000001, -0.5]',
          '["\ud800", 1e999, 1e-999]', (repeat('[', 200) || repeat(']', 200))::jsonb, 'NaN')"#,
    )
    .await;
    let found = &selected(&mut db.source().await, "t", Filter::All).await[0];
    let exact = json!([
        u64::MAX,
        "18446744073709551617",
        1.1,
        "0.10000000000000000001",
        -0.5
    ]);
    assert_eq!(found["doc"], exact);
    assert_eq!(found["odd"], json!([r#""\ud800""#, "1e999", "1e-999"]));
    assert_eq!(found["deep"].to_string().matches('[').count(), 200);
    assert_eq!(found["n"], "NaN");
}

#[tokio::test]
async fn the_catalog_follows_partitions_dropped_columns_and_odd_indexes() {
    let db = Database::new(
        "CREATE SCHEMA s; CREATE TABLE s.org (a int, b int, PRIMARY KEY (b, a)) PARTITION BY HASH (a);
        CREATE TABLE s.part PARTITION OF s.org FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        CREATE TABLE t (gone int, x int CHECK (x > 0), y int, mail text, UNIQUE (mail) INCLUDE (x),
          FOREIGN KEY (y, x) REFERENCES s.org);
        ALTER TABLE t DROP gone; CREATE UNIQUE INDEX ON t (lower(mail))",
    )
    .await;
    let source = db.source().await;
    assert_eq!(source.catalog()["s.org"].key, ["b", "a"]);
    let info = &source.catalog()["t"];
    let link = ForeignKey {
        columns: names(&["y", "x"]),
        target: "s.org".into(),
        target_columns: names(&["b", "a"]),
    };
    assert_eq!(info.foreign_keys, [link]);
    assert_eq!(info.unique, [["mail"]]);
    assert_eq!(info.checks, ["CHECK ((x > 0))"]);
}

#[tokio::test]
async fn filters_compare_as_text() {
    let db = Database::new(&format!(
        "CREATE TABLE t (id serial PRIMARY KEY, u uuid, code varchar(3), day date, n numeric);
        INSERT INTO t VALUES (7, '{UUID}', 'a%c', '2024-01-02', 1.50), (8, NULL, 'abc', NULL, NULL);
        CREATE TABLE bag (n int); INSERT INTO bag VALUES (1), (2)"
    ))
    .await;
    let mut source = db.source().await;
    for (column, values, count) in [
        ("id", json!([7, "7", 8.0, "x", 99999999999_i64, null]), 2),
        ("id", json!(["007", 7.4]), 0),
        ("id", json!([]), 0),
        ("u", json!(["z".repeat(36), UUID, 7]), 1),
        ("code", json!(["abcd", "a\0", "') OR true --"]), 0),
        ("day", json!(["soon", "2024-13-01", "2024-01-02"]), 1),
        ("n", json!([1.5, "much"]), 1),
    ] {
        let found = matches(&mut source, "t", column, values.clone()).await;
        assert_eq!(found, count, "{values}");
    }
    let newest = source.select("bag", &Filter::All, 1).await.unwrap();
    assert_eq!(newest[0]["n"], 2);
    let unknown = Filter::In(names(&["cod"]), Vec::new());
    assert!(refusal(source.select("t", &unknown, 1).await).contains("did you mean `code`?"));
}

#[tokio::test]
async fn writes_meet_triggers_lengths_and_deferred_constraints() {
    let db = Database::new(
        "CREATE TABLE org (id serial PRIMARY KEY, name varchar(3));
        CREATE TABLE member (org int REFERENCES org DEFERRABLE INITIALLY DEFERRED, note text);
        CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS
          'BEGIN UPDATE org SET name = upper(name) WHERE id = NEW.id; RETURN NULL; END';
        CREATE TRIGGER shout AFTER INSERT ON org FOR EACH ROW EXECUTE FUNCTION shout()",
    )
    .await;
    let mut source = db.source().await;
    let org = source.insert("org", &row(json!({"name": "a"}))).await;
    assert_eq!(org.unwrap(), row(json!({"id": 1, "name": "A"})));
    assert_eq!(
        source.insert("org", &row(json!({}))).await.unwrap()["id"],
        2
    );
    for (table, values, why) in [
        ("org", json!({"id": 1}), "already exists"),
        ("org", json!({"name": "long"}), "too long"),
        ("member", json!({"org": 9}), "foreign key"),
    ] {
        assert!(refusal(source.insert(table, &row(values)).await).contains(why));
    }
    source
        .insert("member", &row(json!({"org": 1})))
        .await
        .unwrap();
    let refused = delete(&mut source, "org", &row(json!({"id": 1}))).await;
    assert!(refused.unwrap_err().contains("foreign key"));
}
