use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rigorrun_systems::source::{Filter, Source, Writable};
use serde_json::{Value, json};

use crate::fixtures::postgres::*;
use crate::support::*;

#[tokio::test]
async fn names_are_quoted_and_a_row_that_is_written_back_is_reported() {
    let db = Database::new(
        r#"CREATE SCHEMA "My S"; CREATE TABLE "My S"."Or der" (t int, r int, "a""b" text, PRIMARY KEY (t, r));
        INSERT INTO "My S"."Or der" VALUES (1, 1, 'x'), (1, 2, 'y')"#,
    )
    .await;
    let mut source = db.source().await;
    db.run(
        r#"UPDATE "My S"."Or der" SET "a""b" = 'z'; UPDATE "My S"."Or der" SET "a""b" = 'y' WHERE r = 2"#,
    )
    .await;
    let order = |r, text| json!({"t": 1, "r": r, "a\"b": text});
    let expected = json!([
        ["My S.Or der", order(1, "x"), order(1, "z")],
        ["My S.Or der", order(2, "y"), order(2, "y")],
    ]);
    assert_eq!(changed(&mut source).await, expected);
    assert_eq!(changed(&mut source).await, json!([]));
}

#[tokio::test]
async fn columns_may_share_names_with_our_queries() {
    let ours = ["t", "r", "v", "part", "total", "recent", "given", "listed"];
    let columns = ours.map(|name| format!("{name} int")).join(", ");
    let db = Database::new(&format!("CREATE TABLE r ({columns}, PRIMARY KEY (v))")).await;
    let mut source = db.source().await;
    let given = row(ours.into_iter().map(|name| (name, 7)).collect());
    assert_eq!(source.insert("r", &given).await.unwrap(), given);
    assert_eq!(changed(&mut source).await, json!([["r", null, given]]));
    assert_eq!(matches(&mut source, "r", "v", json!([7, 8])).await, 1);
    delete(&mut source, "r", &given).await.unwrap();
    assert_eq!(changed(&mut source).await, json!([["r", given, null]]));
}

#[tokio::test]
async fn partitions_are_one_table_and_heirs_are_their_own() {
    let db = Database::new(
        "CREATE TABLE p (k int) PARTITION BY LIST (k); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
        CREATE TABLE p2 PARTITION OF p DEFAULT PARTITION BY LIST (k);
        CREATE TABLE p3 PARTITION OF p2 DEFAULT; INSERT INTO p VALUES (1), (2);
        CREATE TABLE bare (k int) PARTITION BY LIST (k);
        CREATE TABLE base (n int); CREATE TABLE heir (m int) INHERITS (base);
        CREATE TABLE metrics (n int); CREATE SCHEMA _timescaledb_internal;
        CREATE TABLE _timescaledb_internal.chunk () INHERITS (metrics)",
    )
    .await;
    let mut source = db.source().await;
    assert_eq!(tables(&source), ["bare", "base", "heir", "metrics", "p"]);
    db.run(
        "UPDATE p SET k = 3 WHERE k = 1; INSERT INTO heir VALUES (1, 2);
        INSERT INTO _timescaledb_internal.chunk VALUES (5)",
    )
    .await;
    let expected = json!([
        ["heir", null, {"n": 1, "m": 2}],
        ["metrics", null, {"n": 5}],
        ["p", null, {"k": 3}],
        ["p", {"k": 1}, null],
    ]);
    assert_eq!(changed(&mut source).await, expected);
    db.run("TRUNCATE p3").await;
    assert_eq!(gaps(&source.advance().await.unwrap()), ["p"]);
}

#[tokio::test]
async fn a_rewrite_or_any_change_of_definition_is_a_gap() {
    let db = Database::new(
        "CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (id int PRIMARY KEY, m mood[]);
        CREATE TABLE other (id int)",
    )
    .await;
    let mut source = db.source().await;
    for (sql, gap) in [
        ("TRUNCATE t", "t"),
        ("VACUUM FULL t", "t"),
        ("ALTER TABLE t ALTER id TYPE bigint", "t"),
        ("ALTER TABLE t ADD c int", "t"),
        ("ALTER TABLE t DROP c, ADD c int", "t"),
        ("ALTER TABLE t RENAME c TO d", "t"),
        ("ALTER TABLE t ALTER d SET DEFAULT 1", "t"),
        ("ALTER TABLE t ADD CHECK (d > 0)", "t"),
        ("ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'", "t"),
        ("DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY)", "t"),
    ] {
        db.run("INSERT INTO t (id) SELECT count(*) FROM t").await;
        assert_eq!(changed(&mut source).await.as_array().unwrap().len(), 1);
        db.run(sql).await;
        let changes = source.advance().await.unwrap();
        assert_eq!(
            (gaps(&changes), changes.rows.len()),
            (vec![gap], 0),
            "{sql}"
        );
    }
    db.run("TRUNCATE t; ALTER TABLE other ADD n int").await;
    source.rebase().await.unwrap();
    assert_eq!(source.catalog()["other"].columns.len(), 2);
    db.run("CREATE INDEX ON t (id); ANALYZE; SELECT FROM other FOR UPDATE")
        .await;
    assert_eq!(changed(&mut source).await, json!([]));
}

const RANDOM: &str =
    "CREATE TABLE keyed (id int PRIMARY KEY, n int, pad char(400)) WITH (fillfactor = 80);
    CREATE TABLE bag (id int, n int, pad char(400));
    CREATE TABLE parted (LIKE keyed INCLUDING ALL) PARTITION BY HASH (id);
    CREATE TABLE p0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE p1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    INSERT INTO keyed SELECT generate_series(0, 1499), 0, '';
    INSERT INTO parted TABLE keyed; INSERT INTO bag SELECT id / 2, n, pad FROM keyed";

/// Each writer keeps to its own ids, so that none waits for another.
async fn write_at_random(url: String, writer: u64, seed: u64) {
    let (client, mut random) = (client(&url).await, StdRng::seed_from_u64(seed + writer));
    let mut open = false;
    for _ in 0..700 {
        let table = ["keyed", "bag", "parted"][random.random_range(0..3)];
        let [id, other] = [(); 2].map(|()| random.random_range(0..600) * 3 + writer);
        let sql = match (random.random_range(0..14), open) {
            (0 | 1, false) => "BEGIN; SAVEPOINT s".into(),
            (2, false) => format!("VACUUM (FREEZE, SKIP_LOCKED, TRUNCATE false) {table}"),
            (0, true) => ["COMMIT", "COMMIT", "ROLLBACK"][random.random_range(0..3)].into(),
            (1, true) => "SAVEPOINT s".into(),
            (2, true) => "ROLLBACK TO s".into(),
            (3..=5, _) => {
                format!("INSERT INTO {table} VALUES ({id}, 0, '') ON CONFLICT DO NOTHING")
            }
            (6 | 7, _) => format!("DELETE FROM {table} WHERE id = {id}"),
            (8, _) => format!("SELECT FROM {table} WHERE id = {id} FOR UPDATE"),
            (9, _) => format!(
                "UPDATE {table} SET id = {other} WHERE id = {id}
                 AND NOT EXISTS (SELECT FROM {table} WHERE id = {other})"
            ),
            _ => format!("UPDATE {table} SET n = {} WHERE id = {id}", other % 4),
        };
        client.batch_execute(&sql).await.unwrap();
        open = sql.starts_with("BEGIN") || (open && sql != "COMMIT" && sql != "ROLLBACK");
        tokio::time::sleep(std::time::Duration::from_millis(4)).await;
    }
}

/// How many times each row is there.
type RowCounts = BTreeMap<(String, String), i32>;

fn tally(row_counts: &mut RowCounts, table: &str, row: &rigorrun_judge::value::Row, by: i32) {
    let key = (table.into(), format!("{} {}", row["id"], row["n"]));
    *row_counts.entry(key).or_default() += by;
}

async fn row_counts(source: &mut dyn Source) -> RowCounts {
    let mut row_counts = RowCounts::new();
    for table in ["keyed", "bag", "parted"] {
        for row in source.select(table, &Filter::All, 99_999).await.unwrap() {
            tally(&mut row_counts, table, &row, 1);
        }
    }
    row_counts
}

#[tokio::test]
async fn advance_equals_a_full_diff_under_random_concurrent_writes() {
    for seed in [10, 20, 30] {
        let db = Database::new(RANDOM).await;
        let mut source = db.source().await;
        let (mut followed, mut seen) = (row_counts(&mut source).await, 0);
        let writers = [0, 1, 2].map(|n| tokio::spawn(write_at_random(db.url.clone(), n, seed)));
        let mut last = false;
        while !last {
            last = writers.iter().all(|writer| writer.is_finished());
            let changes = source.advance().await.unwrap();
            assert!(changes.gaps.is_empty(), "seed {seed}: {:?}", changes.gaps);
            for change in &changes.rows {
                let ids = [&change.old, &change.new].map(|row| row.as_ref().map(|r| &r["id"]));
                let ids: Vec<&Value> = ids.into_iter().flatten().collect();
                assert_eq!(ids.first(), ids.last());
                for (row, by) in [(&change.old, -1), (&change.new, 1)] {
                    (row.iter()).for_each(|row| tally(&mut followed, &change.table, row, by));
                }
            }
            seen += changes.rows.len();
            followed.retain(|_, count| *count != 0);
            assert!(followed == row_counts(&mut source).await, "seed {seed}");
        }
        for writer in writers {
            writer.await.unwrap();
        }
        assert!(followed == row_counts(&mut db.source().await).await && seen > 300);
    }
}
