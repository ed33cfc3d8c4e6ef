//! What every SQL database does, in SQL that they all accept.

use rigorrun_judge::catalog::{ColumnKind, ForeignKey};
use rigorrun_systems::source::Filter;
use serde_json::json;

use super::SqlFixture;
use crate::support::{changed, gaps, listed, names, refusal, row, selected, tables};

const SHOP: &str = "
    CREATE TABLE org (id integer PRIMARY KEY, name varchar(9) UNIQUE CHECK (name <> 'bad'));
    CREATE TABLE member (org integer NOT NULL, role varchar(9) DEFAULT 'guest',
        FOREIGN KEY (org) REFERENCES org (id));
    INSERT INTO org VALUES (1, 'alder')";

pub async fn the_catalog_has_keys_links_and_checks<F: SqlFixture>() {
    let (_database, source) = F::start_with(SHOP).await;
    assert_eq!(tables(&*source), ["member", "org"]);
    let (org, member) = (&source.catalog()["org"], &source.catalog()["member"]);
    assert_eq!(org.key, ["id"]);
    assert_eq!(org.unique, [["name"]]);
    assert!(matches!(&org.checks[..], [only] if only.contains("<> 'bad'")));
    assert_eq!(org.columns[1].kind, ColumnKind::Text(Some(9)));
    let link = ForeignKey {
        columns: names(&["org"]),
        target: "org".into(),
        target_columns: names(&["id"]),
    };
    assert_eq!(member.foreign_keys, [link]);
    let columns = member
        .columns
        .iter()
        .map(|it| (it.nullable, it.has_default));
    assert_eq!(Vec::from_iter(columns), [(false, false), (true, true)]);
}

pub async fn an_insert_that_breaks_a_constraint_is_refused<F: SqlFixture>() {
    let (_database, mut source) = F::start_with(SHOP).await;
    let writable = source.as_writable().unwrap();
    for (table, values, why) in [
        ("org", json!({"id": 1}), "unique"),
        ("org", json!({"id": 2, "name": "alder"}), "unique"),
        ("org", json!({"id": 2, "name": "bad"}), "check"),
        ("member", json!({"org": 9}), "foreign key"),
    ] {
        let refused = refusal(writable.insert(table, &row(values)).await);
        assert!(refused.to_lowercase().contains(why), "{refused}");
    }
    let member = writable
        .insert("member", &row(json!({"org": 1})))
        .await
        .unwrap();
    assert_eq!(member["role"], "guest");
    assert_eq!(
        changed(&mut *source).await,
        json!([["member", null, member]])
    );
}

pub async fn rows_without_a_key_are_paired_by_their_contents<F: SqlFixture>() {
    let schema = "CREATE TABLE bag (n integer); INSERT INTO bag VALUES (1), (1), (2)";
    let (database, mut source) = F::start_with(schema).await;
    let delete = format!("DELETE FROM bag {}", F::FIRST_OF_BAG);
    database.execute(&delete).await;
    database.execute("UPDATE bag SET n = 3 WHERE n = 2").await;
    let held = selected(&mut *source, "bag", Filter::All).await;
    assert_eq!(held, json!([{"n": 1}, {"n": 1}, {"n": 2}]));
    let expected =
        json!([["bag", null, {"n": 3}], ["bag", {"n": 1}, null], ["bag", {"n": 2}, null]]);
    assert_eq!(changed(&mut *source).await, expected);
}

pub async fn a_schema_change_is_a_gap<F: SqlFixture>() {
    let create = "CREATE TABLE t (id integer PRIMARY KEY)";
    let schema = format!("{create}; INSERT INTO t VALUES (1); CREATE TABLE other (id integer)");
    let (database, mut source) = F::start_with(&schema).await;
    for (sql, gap) in [
        (&*format!("DROP TABLE t; {create}"), "t"),
        ("ALTER TABLE t ADD c integer", "t"),
        ("ALTER TABLE t RENAME COLUMN c TO d", "t"),
        ("CREATE TABLE fresh AS SELECT 1 n", "fresh"),
        ("DROP TABLE fresh", "fresh"),
    ] {
        database.execute(sql).await;
        let changes = source.advance().await.unwrap();
        assert_eq!(
            (gaps(&changes), changes.rows.len()),
            (vec![gap], 0),
            "{sql}"
        );
    }
}

pub async fn too_much_change_is_a_gap_in_that_table_alone<F: SqlFixture>() {
    let big = format!("CREATE TABLE big (t {})", F::LONG_TEXT);
    let schema = format!("CREATE TABLE many (n int); {big}; CREATE TABLE small (n int)");
    let (database, mut source) = F::start_with(&schema).await;
    for (table, count, value) in [
        ("many", 10_001, "n".to_owned()),
        ("big", 17, format!("'{}'", "x".repeat(1 << 20))),
        ("small", 1, "n".to_owned()),
    ] {
        let numbers = format!("SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < {count}");
        let rows = format!("WITH RECURSIVE c(n) AS ({numbers}) SELECT {value} FROM c");
        database
            .execute(&format!("INSERT INTO {table} {rows}"))
            .await;
    }
    let changes = source.advance().await.unwrap();
    assert_eq!(gaps(&changes), ["big", "many"]);
    assert_eq!(listed(&changes), json!([["small", null, {"n": 1}]]));
}
