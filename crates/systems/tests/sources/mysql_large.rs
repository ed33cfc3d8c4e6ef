//! Tables that are too large to be summed on each read, so that the binary log says where to look.

use rigorrun_systems::mysql::MySql;
use rigorrun_systems::source::{Source, Writable};
use serde_json::{Value, json};

use crate::fixtures::mysql::{Database, connect};
use crate::support::*;

fn fill(table: &str, values: &str) -> String {
    let numbers = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 2500)";
    format!("INSERT INTO {table} {numbers} SELECT {values} FROM c")
}

/// The same, by the log and by scanning, and nothing is left for the audit to find.
async fn changed_for_both(sources: &mut [MySql; 2], sql: &str) -> Value {
    let changes = changed(&mut sources[0]).await;
    assert_eq!(changes, changed(&mut sources[1]).await, "{sql}");
    sources[0].audit().await.unwrap();
    changes
}

async fn with_and_without_log(database: &Database) -> [MySql; 2] {
    let url = database.user("GRANT SELECT ON DB_.* TO USER_").await;
    [database.source().await, connect(&url).await.unwrap()]
}

#[tokio::test]
async fn on_mysql_the_log_names_rows_by_any_usual_key() {
    let database = Database::new("DO 0").await;
    let uuid = database.either("uuid", "char(36)");
    let keys = [
        ("int", "n - 1000"),
        ("mediumint", "-n"),
        ("int unsigned", "4294967295 - n"),
        ("bigint unsigned", "18446744073709551615 - n"),
        ("varchar(300)", "CONCAT('é', n)"),
        ("char(9) CHARSET latin1", "CONCAT('a', n)"),
        ("binary(16)", "UNHEX(RPAD(HEX(n + 4096), 32, '0'))"),
        (
            uuid,
            "CONCAT('0190c3a2-7b1e-1000-8000-0000', n + 1000, '0000')",
        ),
        (
            uuid,
            "CONCAT('0190c3a2-7b1e-4000-8000-0000', n + 1000, '0000')",
        ),
        ("decimal(9,2)", "n / 4"),
        ("date", "DATE('2020-01-01') + INTERVAL n DAY"),
        (
            "datetime(3)",
            "TIMESTAMP('2020-01-01') + INTERVAL n * 250000 MICROSECOND",
        ),
    ];
    for (at, (kind, value)) in keys.iter().enumerate() {
        let table = format!("t{at} (n int, j json, id {kind}, v int, PRIMARY KEY (id))");
        let rows = fill(&format!("t{at}"), &format!("n, '[]', {value}, 0"));
        database.run(&format!("CREATE TABLE {table}; {rows}")).await;
    }
    let source = &mut database.source().await;
    for (at, key) in keys.iter().enumerate() {
        let update = |n| format!("UPDATE t{at} SET v = 1 WHERE n = {n}");
        let (logged, unlogged) = (update(7), update(8));
        database
            .run(&format!(
                "{logged}; SET sql_log_bin = 0; {unlogged}; SET sql_log_bin = 1"
            ))
            .await;
        // A scan would have found both.
        let changes = changed(source).await;
        let numbers = Vec::from_iter(changes.as_array().unwrap().iter().map(|it| &it[2]["n"]));
        assert_eq!(numbers, [7], "{key:?}");
    }
    let doubt = refusal(source.audit().await);
    assert!(
        doubt.contains("`t0`") && doubt.contains("sql_log_bin"),
        "{doubt}"
    );
    source.release().await;
    source.rebase().await.unwrap();
    assert_eq!(refusal(source.audit().await), doubt);
}

#[tokio::test]
async fn on_mysql_what_the_log_leaves_out_is_compared() {
    let database = Database::new(&format!(
        "CREATE TABLE org (id int PRIMARY KEY, code int UNIQUE);
        CREATE TABLE box (id int PRIMARY KEY, org int, code int, body text,
            FOREIGN KEY (org) REFERENCES org (id) ON DELETE CASCADE ON UPDATE CASCADE,
            FOREIGN KEY (code) REFERENCES org (code) ON DELETE SET NULL ON UPDATE SET NULL);
        CREATE TABLE item (box int, n int, PRIMARY KEY (box, n),
            FOREIGN KEY (box) REFERENCES box (id) ON DELETE CASCADE);
        CREATE TABLE bag (box int, FOREIGN KEY (box) REFERENCES box (id) ON DELETE CASCADE);
        {} WHERE n < 30; {}; {}; {} WHERE n > 30",
        fill("org", "n, n"),
        fill(
            "box",
            "n, IF(n < 10, n, NULL), IF(n BETWEEN 10 AND 19, n, NULL), ''"
        ),
        fill("item", "n, 1"),
        fill("bag", "n"),
    ))
    .await;
    let mut sources = with_and_without_log(&database).await;
    let compressed = database.either("DO 0", "SET binlog_transaction_compression = ON");
    // Some versions of MySQL make an update of a `REPLACE`.
    let replace = database.either(
        "REPLACE INTO org VALUES (3, 103)",
        "DELETE FROM org WHERE id = 3; INSERT INTO org VALUES (3, 103)",
    );
    for (sql, count) in [
        ("DELETE FROM org WHERE id = 1", 3),
        ("UPDATE org SET id = 102 WHERE id = 2", 3),
        ("UPDATE org SET code = 0 WHERE id = 10", 2),
        (replace, 3),
        (
            "UPDATE org SET code = 111 WHERE id = 11; UPDATE org SET code = 211 WHERE id = 11",
            2,
        ),
        (
            "UPDATE box SET org = 4 WHERE id = 25; DELETE FROM org WHERE id = 4",
            5,
        ),
        ("DELETE FROM box WHERE id = 2000", 3),
        ("UPDATE bag SET box = 5 WHERE box = 99", 2),
        (
            "SET binlog_row_image = MINIMAL; UPDATE item SET n = 2 WHERE box = 50",
            2,
        ),
        (
            "UPDATE org SET code = 112 WHERE id = 12; DELETE FROM org WHERE id = 6",
            5,
        ),
        (
            &format!("{compressed}; UPDATE box SET body = REPEAT('x', 999) WHERE id = 60"),
            1,
        ),
        (
            "XA START 'DB_'; DELETE FROM item WHERE box = 61; XA END 'DB_'; XA PREPARE 'DB_'",
            0,
        ),
        ("XA COMMIT 'DB_'", 1),
        ("FLUSH BINARY LOGS; DELETE FROM item WHERE box = 62", 1),
        (
            "SET binlog_format = STATEMENT; DELETE FROM item WHERE box = 63",
            1,
        ),
    ] {
        database.run(sql).await;
        let changes = changed_for_both(&mut sources, sql).await;
        assert_eq!(changes.as_array().unwrap().len(), count, "{sql}: {changes}");
    }
}

#[tokio::test]
async fn on_mysql_a_foreign_key_is_spelt_as_its_parent_is() {
    let database = Database::new(&format!(
        "CREATE TABLE org (code varchar(9) PRIMARY KEY); INSERT INTO org VALUES ('alder');
        CREATE TABLE box (org varchar(9), n int, above int, PRIMARY KEY (org, n),
            FOREIGN KEY (org) REFERENCES org (code),
            FOREIGN KEY (org, above) REFERENCES box (org, n));
        CREATE TABLE item (org varchar(9), box int, FOREIGN KEY (org, box) REFERENCES box (org, n));
        {}",
        fill("box", "'alder', n, NULL")
    ))
    .await;
    let mut sources = with_and_without_log(&database).await;
    let sql = "INSERT INTO box VALUES ('ALDER', 0, 1); INSERT INTO item VALUES ('Alder', 0)";
    database.run(sql).await;
    let made = [
        ("box", json!({"org": "alder", "n": 0, "above": 1})),
        ("item", json!({"org": "alder", "box": 0})),
    ];
    assert_eq!(
        changed_for_both(&mut sources, sql).await,
        Value::from_iter(made.iter().map(|it| json!([it.0, null, it.1])))
    );
    let source = &mut sources[0];
    assert_eq!(matches(source, "item", "org", json!(["alder"])).await, 1);
    for (table, values) in made.into_iter().rev() {
        delete(source, table, &row(values)).await.unwrap();
    }
    assert_eq!(database.numbers("SELECT MIN(n) FROM box").await, [1]);
}

#[tokio::test]
async fn on_mysql_our_own_writes_are_logged() {
    let schema = format!("CREATE TABLE t (id int PRIMARY KEY); {}", fill("t", "n"));
    let database = Database::new(&schema).await;
    let (source, bait) = (&mut database.source().await, row(json!({"id": 0})));
    source.insert("t", &bait).await.unwrap();
    assert_eq!(changed(source).await, json!([["t", null, bait]]));
    delete(source, "t", &bait).await.unwrap();
    assert_eq!(changed(source).await, json!([["t", bait, null]]));
    source.audit().await.unwrap();
}

#[tokio::test]
async fn on_mysql_a_scan_finds_changes_at_the_edges_of_its_buckets() {
    let rows = fill("t", "(n - 1250) * 7, 0");
    let database = Database::new(&format!(
        "CREATE TABLE t (id int PRIMARY KEY, n int); {rows}"
    ))
    .await;
    let mut sources = with_and_without_log(&database).await;
    for sql in [
        "UPDATE t SET n = 1 WHERE id % 3 = 0",
        "INSERT INTO t VALUES (-1, 0), (1, 0), (-2147483648, 0)",
    ] {
        database.run(sql).await;
        assert_ne!(changed_for_both(&mut sources, sql).await, json!([]));
    }
}
