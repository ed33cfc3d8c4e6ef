//! Reading only the changed pages gives what a comparison of all rows gives.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rigorrun_systems::source::{Filter, Source, Transactional, Writable};
use rigorrun_systems::sqlite::Sqlite;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::fixtures::sqlite::File;
use crate::support::*;

const SCHEMA: &str = "
    CREATE TABLE serial (k INTEGER PRIMARY KEY, n INT, body TEXT);
    CREATE INDEX by_body ON serial (body);
    CREATE TABLE bag (k INT, n INT, body TEXT);
    CREATE TABLE keyed (body TEXT, n INT, k INT, PRIMARY KEY (k DESC, n)) WITHOUT ROWID;
    CREATE TABLE long_key (k INT, n INT, body TEXT COLLATE NOCASE,
      PRIMARY KEY (body COLLATE BINARY, k)) WITHOUT ROWID;
    CREATE VIRTUAL TABLE words USING fts5(k UNINDEXED, n UNINDEXED, body UNINDEXED);";
const TABLES: [&str; 5] = ["serial", "bag", "keyed", "long_key", "words"];

/// How often each table has each row.
type Rows = BTreeMap<(String, i64, i64, String), i64>;

fn all_rows(db: &Connection) -> Rows {
    let mut rows = Rows::new();
    for table in TABLES {
        let mut statement = db
            .prepare(&format!("SELECT k, n, body FROM {table}"))
            .unwrap();
        let read = |it: &rusqlite::Row| Ok((table.into(), it.get(0)?, it.get(1)?, it.get(2)?));
        for row in statement.query_map([], read).unwrap() {
            *rows.entry(row.unwrap()).or_default() += 1;
        }
    }
    rows
}

/// Applies a read's changes to `rows`. Returns false if it had a gap.
async fn follow(source: &mut Sqlite, rows: &mut Rows) -> bool {
    let changes = source.advance().await.unwrap();
    for change in &changes.rows {
        assert_ne!(change.old, change.new);
        for (row, step) in [(&change.old, -1), (&change.new, 1)] {
            let Some(row) = row else { continue };
            let [k, n] = ["k", "n"].map(|it| row[it].as_i64().unwrap());
            let body = row["body"].as_str().unwrap().into();
            *rows.entry((change.table.clone(), k, n, body)).or_default() += step;
        }
    }
    rows.retain(|_, count| *count != 0);
    changes.gaps.is_empty()
}

fn random_write(random: &mut StdRng) -> String {
    let table = TABLES.choose(random).unwrap();
    let first = random.random_range(-300..300_i64) << [0, 0, 0, 20, 50].choose(random).unwrap();
    let last = first + [0, 0, 3, 40, 150].choose(random).unwrap();
    let length = [0, 5, 90, 470, 1300].choose(random).unwrap() + random.random_range(0..30);
    let (letter, rows) = (
        random.random_range(65..123),
        format!("k BETWEEN {first} AND {last}"),
    );
    match random.random_range(0..20) {
        0..=7 => format!(
            "WITH RECURSIVE c(k) AS (SELECT {first} UNION ALL SELECT k + 1 FROM c WHERE k < {last})
             INSERT OR REPLACE INTO {table} (k, n, body)
             SELECT k, 0, printf('%.{length}c', char({letter})) FROM c"
        ),
        // With its length kept, a record is overwritten in place: only an overflow page changes.
        8..=10 => format!(
            "UPDATE OR IGNORE {table} SET body = substr(body, 1, length(body) - 1) || char({letter}) WHERE {rows}"
        ),
        11 => format!("UPDATE OR IGNORE {table} SET body = lower(body) WHERE {rows}"),
        12 | 13 => format!("UPDATE OR IGNORE {table} SET n = n + 1 WHERE {rows}"),
        14..=16 => format!("DELETE FROM {table} WHERE {rows}"),
        17 => format!("DELETE FROM {table}"),
        18 => format!("PRAGMA cache_size = 1; BEGIN; DELETE FROM {table} WHERE n >= 0; ROLLBACK"),
        _ => "PRAGMA incremental_vacuum(30)".into(),
    }
}

fn run(db: &Connection, sql: &str) {
    for statement in sql.split(';') {
        let mut statement = db.prepare(statement).unwrap();
        statement
            .query_map([], |_| Ok(()))
            .unwrap()
            .for_each(Result::unwrap);
    }
}

async fn random_history(seed: u64, steps: usize) {
    let mut random = StdRng::seed_from_u64(seed);
    let mode = ["delete", "wal", "wal", "persist", "wal", "memory"][seed as usize % 6];
    let settings = format!(
        "PRAGMA page_size = {}; PRAGMA auto_vacuum = {}; PRAGMA encoding = '{}'",
        [512, 512, 1024, 65536].choose(&mut random).unwrap(),
        random.random_range(0..3),
        ["UTF-8", "UTF-8", "UTF-8", "UTF-16le"]
            .choose(&mut random)
            .unwrap(),
    );
    let file = File::new(&format!(
        "{settings}; PRAGMA journal_mode = {mode}; {SCHEMA}"
    ));
    let connect = || {
        let db = file.connection();
        let tuning = "PRAGMA synchronous = off; PRAGMA wal_autocheckpoint = 200";
        run(&db, &format!("PRAGMA journal_mode = {mode}; {tuning}"));
        db
    };
    let (mut source, mut rows, mut kept) = (file.source(), Rows::new(), None);
    for step in 0..steps {
        let db = kept.take().unwrap_or_else(connect);
        for _ in 0..random.random_range(1..4) {
            run(&db, &random_write(&mut random));
        }
        let chore = match random.random_range(0..24) {
            0 => "PRAGMA wal_checkpoint(PASSIVE)",
            1 => "PRAGMA wal_checkpoint(RESTART)",
            2 => "PRAGMA wal_checkpoint(TRUNCATE)",
            _ => "SELECT 1",
        };
        run(&db, chore);
        let expected = all_rows(&db);
        kept = (seed % 6 != 1 && random.random_bool(0.9)).then_some(db);
        assert!(
            follow(&mut source, &mut rows).await,
            "seed {seed}, step {step}"
        );
        assert!(rows == expected, "seed {seed}, step {step}");

        match random.random_range(0..12) {
            0 => run(&connect(), "PRAGMA page_size = 2048; VACUUM"),
            1 => run(&connect(), &format!("CREATE INDEX by_n_{step} ON bag (n)")),
            2..=5 => {
                let body = "x".repeat(random.random_range(0..9000));
                let values = row(json!({"k": 1000 + step, "n": 0, "body": body}));
                let table = TABLES[..4].choose(&mut random).unwrap();
                source.insert(table, &values).await.unwrap();
                if random.random_bool(0.3) {
                    delete(&mut source, table, &values).await.unwrap();
                }
            }
            _ => continue,
        }
        assert!(
            follow(&mut source, &mut rows).await,
            "seed {seed}, after step {step}"
        );
        assert!(
            rows == all_rows(&connect()),
            "seed {seed}, after step {step}"
        );
    }
}

#[tokio::test]
async fn random_writes_are_read_exactly() {
    for seed in 0..6 {
        random_history(seed, 30).await;
    }
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn many_random_writes_are_read_exactly() {
    for seed in 6..66 {
        random_history(seed, 60).await;
    }
}

/// The writer is another process, since only then do its locks show.
#[tokio::test]
async fn a_busy_writer_is_never_seen_halfway() {
    const WRITER: &str = "
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=60)
db.executescript(f'PRAGMA journal_mode = {sys.argv[2]}; PRAGMA synchronous = off; PRAGMA cache_size = 1;'
    'PRAGMA wal_autocheckpoint = 100')
for _ in range(150):
    db.executescript('BEGIN; UPDATE t SET n = -1; ROLLBACK; UPDATE t SET n = n + 1')
";
    for mode in ["delete", "memory", "wal"] {
        let file = File::new(&format!(
            "PRAGMA journal_mode = {mode}; CREATE TABLE t (id INTEGER PRIMARY KEY, n, filling);
             WITH RECURSIVE c(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM c WHERE id < 40)
             INSERT INTO t SELECT id, 0, printf('%.3000c', 'x') FROM c"
        ));
        let mut source = file.source();
        let mut writer = std::process::Command::new("python3");
        let mut writer = writer
            .args(["-c", WRITER])
            .arg(&file.path)
            .arg(mode)
            .spawn()
            .unwrap();
        let (mut seen, mut is_done) = (0, false);
        while !is_done {
            is_done = writer.try_wait().unwrap().is_some();
            let changes = match is_done {
                false => source.glance().await.unwrap(),
                true => source.advance().await.unwrap(),
            };
            assert!(changes.gaps.is_empty(), "{mode}: {:?}", changes.gaps);
            let counts = changes
                .rows
                .iter()
                .map(|it| it.new.as_ref().unwrap()["n"].as_i64().unwrap());
            let counts = Vec::from_iter(counts);
            if let Some(&count) = counts.first() {
                assert!(
                    counts == [count; 40] && count > seen,
                    "{mode}: {counts:?} after {seen}"
                );
                seen = count;
            }
        }
        assert!(
            writer.wait().unwrap().success() && seen == 150,
            "{mode}: {seen}"
        );
    }
}

#[tokio::test]
async fn what_is_remembered_of_a_large_table_follows_its_changes() {
    let file = File::new(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, parent INT);
         WITH RECURSIVE c(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM c WHERE id < 6000)
         INSERT INTO t SELECT id, id FROM c",
    );
    let mut source = file.source();
    for (write, found, range) in [
        ("SELECT 1", 0, (1, 6000)),
        ("UPDATE t SET parent = 7000 WHERE id = 9", 1, (1, 7000)),
        ("DELETE FROM t WHERE id IN (1, 9)", 0, (2, 6000)),
        (
            "ALTER TABLE t ADD c; UPDATE t SET parent = 7000 WHERE id = 2",
            1,
            (3, 7000),
        ),
    ] {
        run(&file.connection(), write);
        source.advance().await.unwrap();
        for absent in 8000..8003 {
            assert_eq!(
                matches(&mut source, "t", "parent", json!([absent])).await,
                0
            );
        }
        assert_eq!(
            matches(&mut source, "t", "parent", json!(["7000"])).await,
            found
        );
        let filter = Filter::In(names(&["parent"]), vec![vec![Value::from(50.0)]]);
        assert_eq!(selected(&mut source, "t", filter).await[0]["id"], 50);
        assert_eq!(
            source.range("t", "parent", &row(json!({}))).await.unwrap(),
            Some(range)
        );
    }
}
