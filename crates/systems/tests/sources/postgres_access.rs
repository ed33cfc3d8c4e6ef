//! Locks, grants and lost connections.

use rigorrun_systems::selection::TableSelection;
use rigorrun_systems::source::{Filter, Source, Writable};
use serde_json::json;

use crate::fixtures::postgres::*;
use crate::support::*;

const TWO: &str = "CREATE TABLE a (id int PRIMARY KEY CHECK (id > 0)); CREATE TABLE b (id int);
    INSERT INTO a VALUES (1)";

#[tokio::test]
async fn no_lock_is_held_between_calls() {
    let db = Database::new(TWO).await;
    let mut source = db.source().await;
    source.insert("a", &row(json!({"id": 2}))).await.unwrap();
    refusal(source.insert("a", &row(json!({"id": 2}))).await);
    source.advance().await.unwrap();
    assert_eq!(matches(&mut source, "a", "id", json!([2])).await, 1);
    db.run("BEGIN; LOCK a, b NOWAIT; TRUNCATE a; ALTER TABLE b ADD c int; COMMIT")
        .await;
    let why = unreachable(source.select("a", &Filter::All, 9).await);
    assert!(why.contains("truncated"), "{why}");
    db.run("BEGIN; LOCK a, b NOWAIT; COMMIT").await;
}

#[tokio::test]
async fn anothers_lock_is_a_gap_on_that_table_alone() {
    let db = Database::new(TWO).await;
    let mut source = db.source().await;
    db.run("INSERT INTO b VALUES (1)").await;
    db.run("BEGIN; LOCK a").await;
    let changes = source.advance().await.unwrap();
    assert!(changes.gaps["a"].contains("lock"));
    assert_eq!(listed(&changes), json!([["b", null, {"id": 1}]]));
    assert!(unreachable(source.select("a", &Filter::All, 9).await).contains("lock"));
    db.run("DELETE FROM a; COMMIT").await;
    assert_eq!(changed(&mut source).await, json!([["a", {"id": 1}, null]]));
}

#[tokio::test]
async fn a_cancelled_advance_loses_nothing() {
    let db = Database::new(TWO).await;
    let mut source = db.source().await;
    db.run("DELETE FROM a").await;
    db.run("BEGIN; LOCK a").await;
    let waiting = async {
        let sql = "SELECT FROM pg_locks WHERE relation = 'a'::regclass AND NOT granted
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        while db.admin.query(sql, &[]).await.unwrap().is_empty() {}
    };
    tokio::select! {
        _ = source.advance() => panic!("it read a locked table"),
        () = waiting => db.run("COMMIT").await,
    }
    assert_eq!(changed(&mut source).await, json!([["a", {"id": 1}, null]]));
}

#[tokio::test]
async fn a_lost_connection_is_a_gap_and_rebase_recovers() {
    let db = Database::new(TWO).await;
    let mut source = db.source().await;
    let cut = "SELECT pg_terminate_backend(pid, 20000) FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'rigorrun'";
    source.advance().await.unwrap();
    db.run(&format!("{cut}; DELETE FROM a")).await;
    unreachable(source.select("a", &Filter::All, 9).await);
    assert_eq!(gaps(&source.advance().await.unwrap()), ["a", "b"]);

    let server = client(&variable("RIGORRUN_TEST_POSTGRES")).await;
    let drop = format!("DROP DATABASE {} (FORCE)", db.name);
    server.batch_execute(&drop).await.unwrap();
    assert!(source.advance().await.is_err());
    let create = format!("CREATE DATABASE {}", db.name);
    server.batch_execute(&create).await.unwrap();
    let admin = client(&db.url).await;
    admin.batch_execute(TWO).await.unwrap();
    source.rebase().await.unwrap();
    admin.batch_execute("DELETE FROM a").await.unwrap();
    assert_eq!(changed(&mut source).await, json!([["a", {"id": 1}, null]]));
}

#[tokio::test]
async fn what_our_role_cannot_see_is_hidden_and_never_silent() {
    let db = Database::new(
        "CREATE TABLE open (id int PRIMARY KEY, tenant int) PARTITION BY RANGE (id);
        CREATE TABLE open_all PARTITION OF open DEFAULT; INSERT INTO open VALUES (1, 1), (2, 2);
        CREATE TABLE denied AS TABLE open; CREATE TABLE by_column AS TABLE open;
        CREATE TABLE secured AS TABLE open; CREATE TABLE failing AS TABLE open;
        CREATE SCHEMA closed; CREATE TABLE closed.t AS TABLE open;
        ALTER TABLE secured ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON secured USING (tenant = 1);
        ALTER TABLE failing ENABLE ROW LEVEL SECURITY;
        CREATE POLICY p ON failing USING (tenant = current_setting('app.tenant')::int)",
    )
    .await;
    let grants = "GRANT SELECT ON open, secured, failing, closed.t TO ROLE_;
        GRANT SELECT (id) ON by_column TO ROLE_";
    let url = db.role(grants).await;
    let mut source = connect(&url, &TableSelection::default()).await.unwrap();
    let partial = ["by_column", "closed.t", "denied", "failing", "secured"];
    for (table, info) in source.catalog() {
        assert_eq!(info.hidden.is_some(), partial.contains(&table.as_str()));
    }
    for (table, rows) in [
        ("by_column", json!([{"id": 1}, {"id": 2}])),
        ("secured", json!([{"id": 1, "tenant": 1}])),
        ("denied", json!([])),
        ("closed.t", json!([])),
        ("failing", json!([])),
    ] {
        assert_eq!(selected(&mut source, table, Filter::All).await, rows);
    }
    db.run("UPDATE secured SET tenant = 2; DELETE FROM open WHERE id = 1")
        .await;
    let changes = source.advance().await.unwrap();
    assert_eq!(gaps(&changes), partial);
    let deleted = json!([["open", {"id": 1, "tenant": 1}, null]]);
    assert_eq!(listed(&changes), deleted);
    let why = refusal(source.insert("open", &row(json!({"id": 3}))).await);
    assert!(why.contains("permission denied"), "{why}");
    let owner = db.source().await;
    assert!(owner.catalog().values().all(|info| info.hidden.is_none()));
}

#[tokio::test]
async fn a_role_without_bypassrls_reads_every_row_in_the_documented_ways() {
    let (owner, service) = (fresh_name(), fresh_name());
    let db = Database::new(&format!(
        "CREATE ROLE {owner}; CREATE ROLE {service} BYPASSRLS;
        CREATE TABLE plain (id int PRIMARY KEY); CREATE TABLE forced (id int PRIMARY KEY);
        ALTER TABLE plain OWNER TO {owner}, ENABLE ROW LEVEL SECURITY;
        ALTER TABLE forced OWNER TO {owner}, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        GRANT SELECT ON plain, forced TO {service}"
    ))
    .await;
    let ways = [
        (format!("GRANT {owner} TO ROLE_"), &["forced"][..]),
        (
            format!("GRANT {service} TO ROLE_; ALTER ROLE ROLE_ SET role = {service}"),
            &[],
        ),
    ];
    for (id, (grants, partial)) in ways.into_iter().enumerate() {
        let url = db.role(&grants).await;
        let mut source = connect(&url, &TableSelection::default()).await.unwrap();
        db.run(&format!("INSERT INTO plain VALUES ({id})")).await;
        let changes = source.advance().await.unwrap();
        for (table, info) in source.catalog() {
            assert_eq!(info.hidden.is_some(), partial.contains(&table.as_str()));
        }
        assert_eq!(listed(&changes), json!([["plain", null, {"id": id}]]));
    }
}
