//! Tables that are large or many, of which a read skips what is proven unchanged.

use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rigorrun_systems::selection::TableSelection;
use rigorrun_systems::source::{Filter, Source};
use serde_json::{Value, json};

use crate::fixtures::postgres::*;
use crate::support::*;

const TABLES: [&str; 3] = ["plain", "paired", "parted"];
const ROWS: i32 = 2400;

/// Two rows to a block, with room for updates in place.
const SCHEMA: &str = r#"
    CREATE TABLE plain (id int PRIMARY KEY, n int, pad char(300) DEFAULT '')
      WITH (fillfactor = 10, autovacuum_enabled = off);
    CREATE TABLE paired (LIKE plain INCLUDING DEFAULTS, k uuid DEFAULT gen_random_uuid(),
      "a""b" varchar(9) DEFAULT 'x,"{', UNIQUE (k, "a""b"))
      WITH (fillfactor = 10, autovacuum_enabled = off);
    CREATE TABLE parted (LIKE plain INCLUDING ALL) PARTITION BY HASH (id);
    CREATE TABLE p0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0)
      WITH (fillfactor = 10, autovacuum_enabled = off);
    CREATE TABLE p1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1)
      WITH (fillfactor = 10, autovacuum_enabled = off)"#;

async fn number(db: &Database, sql: &str) -> i64 {
    db.admin.query_one(sql, &[]).await.unwrap().get(0)
}

/// Loads the tables on a connection of its own, which reports its statistics when it closes.
async fn vacuumed() -> Database {
    let db = Database::new(SCHEMA).await;
    let loader = client(&db.url).await;
    for table in TABLES {
        let sql = format!("INSERT INTO {table} (id, n) SELECT generate_series(1, {ROWS}), 0");
        loader.batch_execute(&sql).await.unwrap();
    }
    let unmarked = "SELECT count(*) FROM pg_class WHERE relallvisible < greatest(relpages, 1)
        AND relname IN ('plain', 'paired', 'p0', 'p1')";
    while number(&db, unmarked).await > 0 {
        loader
            .batch_execute("VACUUM plain, paired, parted")
            .await
            .unwrap();
    }
    db
}

async fn reader(db: &Database, setting: &str) -> impl Source + use<> {
    let grants = format!(
        "GRANT SELECT ON ALL TABLES IN SCHEMA public TO ROLE_; ALTER ROLE ROLE_ SET {setting}"
    );
    let url = db.role(&grants).await;
    connect(&url, &TableSelection::default()).await.unwrap()
}

/// By all connections that have closed. It waits until there are no others.
async fn blocks_read(db: &Database) -> i64 {
    let others = "SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid()";
    while number(db, others).await > 0 {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let sql = "SELECT sum(heap_blks_read + heap_blks_hit)::int8 FROM pg_statio_user_tables";
    number(db, sql).await
}

#[tokio::test]
async fn unchanged_blocks_are_read_once_however_many_reads_follow() {
    let db = vacuumed().await;
    let (earlier, blocks) = (blocks_read(&db).await, i64::from(3 * ROWS / 2));
    let mut source = reader(&db, "track_counts = on").await;
    for round in 1..=10 {
        let id = round * 100;
        db.run(&format!("UPDATE plain SET n = 1 WHERE id = {id}"))
            .await;
        assert_eq!(changed_ids(&mut source).await, json!([["plain", id, id]]));
    }
    drop(source);
    let read = blocks_read(&db).await - earlier;
    assert!((blocks..3 * blocks).contains(&read), "{read} of {blocks}");
}

#[tokio::test]
async fn a_lookup_by_key_does_not_scan_the_table() {
    let db = vacuumed().await;
    let earlier = blocks_read(&db).await;
    let mut source = db.source().await;
    assert_eq!(
        matches(&mut source, "plain", "id", json!([7, "0900", 2000])).await,
        2
    );
    drop(source);
    let read = blocks_read(&db).await - earlier;
    assert!((2..100).contains(&read), "{read}");
}

/// Each change as `[table, old id, new id]`.
async fn changed_ids(source: &mut dyn Source) -> Value {
    let changes = changed(source).await;
    let ids = changes.as_array().unwrap().iter();
    ids.map(|it| json!([it[0], it[1]["id"], it[2]["id"]]))
        .collect()
}

#[tokio::test]
async fn every_write_to_a_vacuumed_table_is_seen_whatever_the_settings() {
    for (rounds, setting) in [
        (45, "track_counts = on"),
        (3, "track_counts = off"),
        (3, "enable_indexonlyscan = off"),
        (3, "enable_indexscan = off"),
    ] {
        let db = vacuumed().await;
        let mut source = reader(&db, setting).await;
        let mut ids = Vec::from_iter(1..=ROWS);
        ids.shuffle(&mut StdRng::seed_from_u64(19));
        for round in 0..rounds {
            let (table, id) = (TABLES[round / 3 % 3], ids[round]);
            let (sql, mut expected) = match round % 3 {
                0 => (
                    format!("DELETE FROM {table} WHERE id = {id}"),
                    vec![json!([table, id, null])],
                ),
                1 => (
                    format!("UPDATE {table} SET n = 1 WHERE id = {id}"),
                    vec![json!([table, id, id])],
                ),
                // It may land in the room that a deleted row has left.
                _ => (
                    format!("INSERT INTO {table} (id) VALUES (-{id})"),
                    vec![json!([table, null, -id])],
                ),
            };
            if table == "paired" && round % 3 == 1 {
                // It has no primary key.
                expected = vec![json!([table, null, id]), json!([table, id, null])];
            }
            db.run(&sql).await;
            db.run(&format!("VACUUM (FREEZE) {table}")).await;
            let seen = changed_ids(&mut source).await;
            assert_eq!(seen, json!(expected), "{setting}: {sql}");
        }
    }
}

#[tokio::test]
async fn a_write_is_seen_when_it_commits_and_a_dropped_index_hides_none() {
    let db = vacuumed().await;
    db.run("CREATE UNIQUE INDEX other ON plain (id, n)").await;
    let mut source = db.source().await;
    let slow = client(&db.url).await;
    slow.batch_execute("BEGIN; DELETE FROM plain WHERE id = 1000")
        .await
        .unwrap();
    db.run("UPDATE plain SET n = 1 WHERE id = 7").await;
    assert_eq!(changed_ids(&mut source).await, json!([["plain", 7, 7]]));
    slow.batch_execute("COMMIT").await.unwrap();
    assert_eq!(
        changed_ids(&mut source).await,
        json!([["plain", 1000, null]])
    );
    db.run("REINDEX TABLE plain; DELETE FROM plain WHERE id = 500")
        .await;
    assert_eq!(
        changed_ids(&mut source).await,
        json!([["plain", 500, null]])
    );
    db.run("ALTER TABLE plain DROP CONSTRAINT plain_pkey").await;
    assert_eq!(gaps(&source.advance().await.unwrap()), ["plain"]);
    db.run("DELETE FROM plain WHERE id = 2000").await;
    assert_eq!(
        changed_ids(&mut source).await,
        json!([["plain", 2000, null]])
    );
}

#[tokio::test]
async fn the_newest_rows_come_from_the_end_of_a_large_table_unless_it_is_empty() {
    let db = vacuumed().await;
    for (sql, expected) in [
        ("INSERT INTO plain (id) VALUES (-1)", json!([-1, ROWS])),
        ("DELETE FROM plain WHERE id NOT IN (1, 2, 3)", json!([3, 2])),
    ] {
        db.run(sql).await;
        let rows = db
            .source()
            .await
            .select("plain", &Filter::All, 2)
            .await
            .unwrap();
        assert_eq!(
            Value::from_iter(rows.iter().map(|it| it["id"].clone())),
            expected
        );
    }
}

#[tokio::test]
async fn among_many_small_tables_each_change_and_gap_is_its_own() {
    let create =
        |n| format!("CREATE TABLE t{n} (id int PRIMARY KEY); INSERT INTO t{n} VALUES (1);");
    let db = Database::new(&String::from_iter((10..80).map(create))).await;
    let mut source = db.source().await;
    for (sql, expected) in [
        ("INSERT INTO t10 VALUES (2)", json!([["t10", null, 2]])),
        ("DELETE FROM t45", json!([["t45", 1, null]])),
        ("UPDATE t79 SET id = 1", json!([["t79", 1, 1]])),
    ] {
        db.run(sql).await;
        assert_eq!(changed_ids(&mut source).await, expected);
    }
    db.run("DELETE FROM t11").await;
    db.run("BEGIN; LOCK t12").await;
    let changes = source.advance().await.unwrap();
    assert_eq!((gaps(&changes), changes.rows.len()), (vec!["t12"], 1));
}
