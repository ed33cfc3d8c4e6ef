//! Changes on MariaDB and MySQL that two snapshots alone would not show.

use mysql_async::prelude::Queryable;
use rigorrun_systems::source::{Filter, Source};
use serde_json::json;

use crate::fixtures::mysql::{Database, client, connect};
use crate::support::*;

const NOTES: &str =
    "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2)";

#[tokio::test]
async fn on_mysql_a_held_snapshot_blocks_no_ddl_and_a_replaced_table_is_a_gap() {
    let twin = "CREATE TABLE u LIKE t; INSERT INTO u VALUES (5, 5)";
    let database = Database::new(&format!("{NOTES}; {twin}")).await;
    let without_log = database.reader().await;
    let mut sources = [
        database.source().await,
        connect(&without_log).await.unwrap(),
    ];
    for (sql, tables) in [
        ("RENAME TABLE t TO x, u TO t, x TO u", &["t", "u"][..]),
        ("TRUNCATE t", &["t"]),
        ("ALTER TABLE t MODIFY n bigint", &["t"]),
        ("ALTER TABLE t ENGINE = MyISAM", &["t"]),
    ] {
        for source in &mut sources {
            assert_eq!(changed(source).await, json!([]), "{sql}");
            source.select("t", &Filter::All, 1).await.unwrap();
        }
        database.run(sql).await;
        for source in &mut sources {
            assert_eq!(gaps(&source.advance().await.unwrap()), tables, "{sql}");
        }
    }
}

#[tokio::test]
async fn on_mysql_locks_that_a_snapshot_must_keep_go_with_a_look_or_a_reset() {
    let database = Database::new(NOTES).await;
    let grants = "GRANT SELECT ON DB_.* TO USER_;
        GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO USER_";
    let source = &mut connect(&database.user(grants).await).await.unwrap();
    let notes = source.advance().await.unwrap().notes.concat();
    assert_eq!(notes.contains("BINLOG ADMIN"), database.is_mariadb);
    let looking = async {
        while !source.glance().await.unwrap().gaps.contains_key("t") {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    tokio::join!(database.run("TRUNCATE t"), looking);

    source.advance().await.unwrap();
    source.select("t", &Filter::All, 1).await.unwrap();
    source.release().await;
    database
        .run(&format!(
            "DROP DATABASE DB_; CREATE DATABASE DB_; USE DB_; {NOTES}"
        ))
        .await;
    source.rebase().await.unwrap();
    database.run("DELETE FROM t WHERE id = 2").await;
    assert_eq!(
        changed(source).await,
        json!([["t", {"id": 2, "n": 2}, null]])
    );
}

#[tokio::test]
async fn on_mysql_tables_without_snapshots_are_compared_with_a_copy() {
    let database = Database::new(NOTES).await;
    for engine in ["MyISAM", "MEMORY", database.either("Aria", "MyISAM")] {
        database
            .run(&format!(
                "ALTER TABLE t ENGINE = {engine}; UPDATE t SET n = id"
            ))
            .await;
        let source = &mut connect(&database.url).await.unwrap();
        database.run("UPDATE t SET n = 7 WHERE id = 1").await;
        assert_eq!(matches(source, "t", "n", json!([7])).await, 0, "{engine}");
        let update = json!([["t", {"id": 1, "n": 1}, {"id": 1, "n": 7}]]);
        assert_eq!(changed(source).await, update, "{engine}");
        // Reading it left no lock, and did not end the snapshot.
        database
            .run("CREATE INDEX n ON t (n); DROP INDEX n ON t")
            .await;
    }
    let numbers = "WITH RECURSIVE c(n) AS (SELECT 3 UNION ALL SELECT n + 1 FROM c WHERE n < 11000)";
    database
        .run(&format!("INSERT INTO t {numbers} SELECT n, n FROM c"))
        .await;
    let source = &mut database.source().await;
    assert_eq!(changed(source).await, json!([]));
    database.run("DELETE FROM t WHERE id = 9").await;
    assert!(source.advance().await.unwrap().gaps["t"].contains("InnoDB"));
}

#[tokio::test]
async fn on_mysql_swapped_values_late_commits_and_undone_changes_are_seen() {
    let database = Database::new(NOTES).await;
    let (source, mut writer) = (&mut database.source().await, client(&database.url).await);
    let note = |id: i64, n: i64| json!({"id": id, "n": n});
    writer
        .query_drop("BEGIN; UPDATE t SET n = 3 - n")
        .await
        .unwrap();
    assert_eq!(changed(source).await, json!([]));
    writer.query_drop("COMMIT").await.unwrap();
    let swapped = json!([["t", note(1, 1), note(1, 2)], ["t", note(2, 2), note(2, 1)]]);
    assert_eq!(changed(source).await, swapped);

    database
        .run("UPDATE t SET n = 9 WHERE id = 1; UPDATE t SET n = 2 WHERE id = 1")
        .await;
    assert_eq!(
        changed(source).await,
        json!([["t", note(1, 2), note(1, 2)]])
    );
    assert_eq!(changed(source).await, json!([]));

    database
        .run("SET sql_log_bin = 0; DELETE FROM t WHERE id = 2")
        .await;
    assert_eq!(changed(source).await, json!([["t", note(2, 1), null]]));
}

#[tokio::test]
async fn on_mysql_views_triggers_and_grants_are_noticed_also_by_a_user_who_cannot_see_them() {
    let database = Database::new(&format!("{NOTES}; CREATE VIEW v AS SELECT id FROM t")).await;
    let limited = database.reader().await;
    let mut sources = [database.source().await, connect(&limited).await.unwrap()];
    let user = &database.name;
    for (sql, seen) in [
        (
            "ALTER VIEW v AS SELECT n FROM t",
            ["view v changed", "a view"],
        ),
        (
            "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.n = 0",
            ["trigger g was created", "a trigger"],
        ),
        (
            "CREATE PROCEDURE p() DELETE FROM t",
            ["routine p was created", "a routine"],
        ),
        (
            "CREATE USER DB_; GRANT DELETE ON t TO DB_",
            [user, "an account"],
        ),
        ("CREATE INDEX i ON t (n)", ["index i on t was created"; 2]),
    ] {
        database.run(sql).await;
        for (source, seen) in sources.iter_mut().zip(seen) {
            let altered = source.advance().await.unwrap().altered;
            assert!(
                altered.iter().any(|it| it.contains(seen)),
                "{sql}: {altered:?}"
            );
        }
    }
    assert_eq!(sources[0].advance().await.unwrap().altered, [""; 0]);
}

#[tokio::test]
async fn on_mysql_a_locked_table_is_a_gap_in_that_table_alone() {
    let database = Database::new(&format!("{NOTES}; CREATE TABLE u (n int)")).await;
    let source = &mut database.source().await;
    database
        .run("INSERT INTO u VALUES (1); LOCK TABLES t WRITE")
        .await;
    let changes = source.advance().await.unwrap();
    assert_eq!(
        (gaps(&changes), listed(&changes)),
        (vec!["t"], json!([["u", null, {"n": 1}]]))
    );
}

#[tokio::test]
async fn on_mysql_a_cancelled_read_loses_no_change() {
    let database = Database::new(NOTES).await;
    let source = &mut database.source().await;
    database.run("DELETE FROM t WHERE id = 2").await;
    let mut polls = 0;
    let changes = loop {
        polls += 1;
        let patience = std::time::Duration::from_micros(200 * polls * polls);
        if let Ok(changes) = tokio::time::timeout(patience, source.advance()).await {
            break changes.unwrap();
        }
    };
    assert_eq!(
        (gaps(&changes), listed(&changes)),
        (vec![], json!([["t", {"id": 2, "n": 2}, null]]))
    );
}
