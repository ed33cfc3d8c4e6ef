use std::time::Duration;

use rigorrun_systems::selection::TableSelection;
use rigorrun_systems::source::{Filter, Source, Writable};
use rigorrun_systems::sqlite::Sqlite;
use serde_json::json;

use crate::fixtures::sqlite::File;
use crate::support::*;

const ONE: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, n); INSERT INTO t VALUES (1, 0);";

#[tokio::test]
async fn every_commit_is_seen_and_no_writer_is_held_up() {
    for mode in ["wal", "delete", "persist"] {
        let journal = format!("PRAGMA journal_mode = {mode};");
        let file = File::new(&format!("{journal} PRAGMA page_size = 1024; {ONE}"));
        let mut source = file.source();
        let mut kept = None;
        for n in 0..60 {
            // At first each write has its own connection, as in a command-line program.
            let writer = kept.take().unwrap_or_else(|| file.connection());
            let write = format!("{journal} BEGIN IMMEDIATE; UPDATE t SET n = n + 1");
            writer.execute_batch(&write).unwrap();
            tokio::time::sleep(Duration::from_millis(n % 3 * 15)).await;
            assert_eq!(changed(&mut source).await, json!([]));
            writer.execute_batch("COMMIT").unwrap();
            if n % 7 == 0 {
                let busy = writer.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |r| r.get(0));
                assert_eq!(busy, Ok(0));
            }
            kept = (n >= 30).then_some(writer);
            let (old, new) = (json!({"id": 1, "n": n}), json!({"id": 1, "n": n + 1}));
            assert_eq!(selected(&mut source, "t", Filter::All).await, json!([old]));
            assert_eq!(changed(&mut source).await, json!([["t", old, new]]));
        }
    }
}

#[tokio::test]
async fn nothing_is_left_beside_the_database() {
    let file = File::new(&format!("PRAGMA journal_mode = wal; {ONE}"));
    let mut source = file.source();
    source.insert("t", &row(json!({}))).await.unwrap();
    source.advance().await.unwrap();
    assert_eq!(file.folder.path().read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn tables_with_any_key_or_none() {
    let file = File::new(
        r#"CREATE TABLE "w r" (a TEXT COLLATE NOCASE, b, n, PRIMARY KEY (a, b DESC)) WITHOUT ROWID;
        INSERT INTO "w r" VALUES ('a', 1, 0), ('B', 'x', 0), ('B', 2.5, 0);
        CREATE TABLE bag (rowid); INSERT INTO bag VALUES (1), (1), (2);
        CREATE VIRTUAL TABLE notes USING fts5(body); CREATE VIEW v AS SELECT 1;
        CREATE VIRTUAL TABLE bag_search USING fts5(n, content = 'bag')"#,
    );
    let mut source = file.source();
    assert_eq!(tables(&source), ["bag", "notes", "w r"]);
    file.run(
        r#"UPDATE "w r" SET n = 1 WHERE b = 'x'; DELETE FROM bag WHERE _rowid_ = 1;
        INSERT INTO notes VALUES ('hello')"#,
    );
    let expected = json!([
        ["bag", {"rowid": 1}, null],
        ["notes", null, {"body": "hello"}],
        ["w r", {"a": "B", "b": "x", "n": 0}, {"a": "B", "b": "x", "n": 1}],
    ]);
    assert_eq!(changed(&mut source).await, expected);
    file.run("VACUUM");
    assert_eq!(changed(&mut source).await, json!([]));
}

#[tokio::test]
async fn a_table_that_needs_an_extension_is_hidden() {
    let file = File::new(&format!(
        "{ONE} PRAGMA writable_schema = on; INSERT INTO sqlite_schema
        VALUES ('table', 'v', 'v', 0, 'CREATE VIRTUAL TABLE v USING vec0(e float[3])')"
    ));
    let mut source = file.source();
    assert!(source.catalog()["v"].hidden.is_some());
    file.run("DELETE FROM t");
    let changes = source.advance().await.unwrap();
    assert_eq!((gaps(&changes), changes.rows.len()), (vec!["v"], 1));
}

#[tokio::test]
async fn a_file_that_is_replaced_deleted_or_locked() {
    let (file, other) = (File::new(ONE), File::new(ONE));
    let mut source = file.source();
    std::fs::rename(&other.path, &file.path).unwrap();
    assert!(source.advance().await.unwrap().gaps["t"].contains("replaced"));

    let writer = file.connection();
    let write = "UPDATE t SET n = 1; BEGIN EXCLUSIVE; UPDATE t SET n = 2";
    writer.execute_batch(write).unwrap();
    assert_eq!(changed(&mut source).await[0][2]["n"], 1);
    writer
        .execute_batch("COMMIT; BEGIN; UPDATE t SET n = 3")
        .unwrap();
    writer.cache_flush().unwrap();
    assert!(unreachable(source.advance().await).contains("locked"));
    drop(writer);
    assert_eq!(changed(&mut source).await[0][2]["n"], 2);

    std::fs::remove_file(&file.path).unwrap();
    assert!(unreachable(source.advance().await).contains("shop.db"));
    unreachable(source.insert("t", &row(json!({}))).await);
    unreachable(Sqlite::open(&file.path, &TableSelection::default()));
    assert!(!file.path.exists());
    file.run(ONE);
    source.rebase().await.unwrap();
    assert_eq!(changed(&mut source).await, json!([]));

    std::fs::write(&file.path, "prose ".repeat(99)).unwrap();
    assert!(unreachable(source.advance().await).contains("not a database"));
}
