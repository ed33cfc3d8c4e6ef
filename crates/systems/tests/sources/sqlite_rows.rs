use rigorrun_judge::catalog::{ColumnKind, ForeignKey};

use rigorrun_systems::source::{Filter, Source, Writable};

use serde_json::json;

use crate::fixtures::sqlite::File;
use crate::support::*;

const SHOP: &str = "CREATE TABLE Org (id INTEGER PRIMARY KEY AUTOINCREMENT,
      name VARCHAR(9) UNIQUE ON CONFLICT REPLACE CHECK (name <> ')'), -- check (nothing)
      size INT AS (length(name)));
    CREATE TABLE member (org INT REFERENCES org, ok BOOLEAN, doc JSON, raw BLOB);
    CREATE TABLE tag (name TEXT PRIMARY KEY DEFAULT 'new') WITHOUT ROWID;
    CREATE TRIGGER shout AFTER INSERT ON org
      BEGIN UPDATE org SET name = upper(name) WHERE id = NEW.id; END";

#[test]
fn the_catalog_is_read_from_loosely_written_sql() {
    let file = File::new(SHOP);
    let source = file.source();
    assert_eq!(tables(&source), ["Org", "member", "tag"]);
    let org = &source.catalog()["Org"];
    assert_eq!(org.key, ["id"]);
    assert_eq!(org.unique, [["name"]]);
    assert_eq!(org.checks, ["CHECK (name <> ')')"]);
    assert_eq!(org.columns[1].kind, ColumnKind::Text(Some(9)));
    assert!(org.columns[0].has_default && org.columns[2].generated);
    let link = ForeignKey {
        columns: names(&["org"]),
        target: "Org".into(),
        target_columns: names(&["id"]),
    };
    assert_eq!(source.catalog()["member"].foreign_keys, [link]);
}

#[tokio::test]
async fn loose_values_are_kept_apart_and_compare_as_text() {
    let file = File::new(
        "CREATE TABLE t (v); CREATE TABLE n (id INTEGER PRIMARY KEY); INSERT INTO n VALUES (7), (8);
        INSERT INTO t VALUES (7), ('7'), (1.5), (x'00ff'), (CAST(x'61ff' AS TEXT)), (9e999), (NULL)",
    );
    let mut source = file.source();
    let rows = source.select("t", &Filter::All, 9).await.unwrap();
    let values: Vec<_> = rows.iter().rev().map(|row| &row["v"]).collect();
    let expected = json!([7, "7", 1.5, "\\x00ff", "a\\xff", "inf", null]);
    assert_eq!(json!(values), expected);
    assert_eq!(
        matches(&mut source, "t", "v", json!([7, "7", null])).await,
        2
    );
    assert_eq!(
        matches(&mut source, "t", "v", json!(["\\x00ff", "1.5"])).await,
        2
    );
    assert_eq!(
        matches(&mut source, "n", "id", json!(["007", "x", 8.0])).await,
        1
    );
    let many = json!(Vec::from_iter(0..40_000));
    assert_eq!(matches(&mut source, "n", "id", many).await, 2);
    let sevens = selected(&mut source, "t", Filter::Contains("7".into())).await;
    assert_eq!(sevens, json!([{"v": "7"}]));
    file.run("UPDATE t SET v = CAST(x'61fe' AS TEXT) WHERE rowid = 5");
    assert_eq!(changed(&mut source).await[0][2]["v"], "a\\xfe");
}

#[tokio::test]
async fn writes_meet_triggers_and_never_replace_a_row() {
    let file = File::new(SHOP);
    let mut source = file.source();
    let org = source.insert("Org", &row(json!({"name": "a"}))).await;
    assert_eq!(org.unwrap(), row(json!({"id": 1, "name": "A", "size": 1})));
    let tag = source.insert("tag", &row(json!({}))).await.unwrap();
    assert_eq!(tag["name"], "new");
    let again = source.insert("Org", &row(json!({"name": "A"}))).await;
    assert!(refusal(again).contains("UNIQUE"));
    let member = row(json!({"org": 1, "ok": true, "doc": {"a": [1]}, "raw": "\\x00ff"}));
    for _ in 0..2 {
        assert_eq!(source.insert("member", &member).await.unwrap(), member);
    }
    source.rebase().await.unwrap();
    let refused = delete(&mut source, "Org", &row(json!({"id": 1}))).await;
    assert!(refused.unwrap_err().contains("other rows in `member`"));
    delete(&mut source, "member", &member).await.unwrap();
    delete(&mut source, "tag", &tag).await.unwrap();
    let expected = json!([["member", member, null], ["tag", tag, null]]);
    assert_eq!(changed(&mut source).await, expected);
}
