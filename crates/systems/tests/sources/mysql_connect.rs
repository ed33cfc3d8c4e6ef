//! Reaching MariaDB and MySQL, and losing them.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rigorrun_systems::source::Source;
use serde_json::json;

use crate::fixtures::mysql::{Database, connect};
use crate::support::*;

const NOTES: &str = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)";

#[tokio::test]
async fn on_mysql_the_urls_of_other_drivers_work_and_tls_is_as_strict_as_they_ask() {
    let database = Database::new(NOTES).await;
    let url = database
        .user("ALTER USER USER_ REQUIRE SSL; GRANT SELECT ON DB_.* TO USER_")
        .await;
    let (login, place) = url["mysql://".len()..].rsplit_once('@').unwrap();
    let (user, password) = login.split_once(':').unwrap();
    let (ca, named) = (
        std::env::var("RIGORRUN_TEST_MYSQL_CA").unwrap(),
        url.replace("127.0.0.1", "localhost"),
    );
    for url in [
        url.clone(),
        format!("mariadb://{login}@{place}?ssl=true"),
        format!("mysql+pymysql://{login}@{place}?charset=utf8mb4&ssl_ca={ca}"),
        format!(
            "jdbc:mysql://{place}?user={user}&password={password}&useSSL=true&serverTimezone=UTC"
        ),
        format!("{url}?ssl-mode=VERIFY_CA&ssl-ca={ca}"),
        format!("{named}?sslMode=VERIFY_IDENTITY&ssl-ca={ca}"),
        format!("{named}?sslaccept=strict&sslcert={ca}&connection_limit=5"),
    ] {
        let source = connect(&url)
            .await
            .unwrap_or_else(|error| panic!("{url}: {error}"));
        assert_eq!(tables(&source), ["t"]);
    }
    let stranger = tempfile::NamedTempFile::new().unwrap();
    let certified = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    std::fs::write(&stranger, certified.cert.pem()).unwrap();
    for (url, why) in [
        (format!("{url}?ssl-mode=DISABLED"), "refused us"),
        (
            format!("{url}?ssl-mode=VERIFY_IDENTITY&ssl-ca={ca}"),
            "not valid for name",
        ),
        (
            format!(
                "{named}?ssl-mode=VERIFY_CA&ssl-ca={}",
                stranger.path().display()
            ),
            "certificate",
        ),
        (format!("{named}?sslaccept=strict"), "certificate"),
        (format!("{url}?ssl-mode=sometimes"), "VERIFY_CA"),
        (format!("{url}?ssl-ca=/no/such.pem"), "/no/such.pem"),
        (
            format!("mysql://{user}:p@ss/w?rd@{place}"),
            "percent-encode",
        ),
        (url.rsplit_once('/').unwrap().0.into(), "/DATABASE"),
    ] {
        let error = connect(&url)
            .await
            .err()
            .unwrap_or_else(|| panic!("{url}"))
            .to_string();
        assert!(
            error.contains(why) && !error.contains("ss/w"),
            "{url}: {error}"
        );
    }
}

#[tokio::test]
async fn on_mysql_a_wrong_password_and_a_missing_grant_are_refused() {
    let database = Database::new(&format!("{NOTES}; CREATE TABLE hidden (n int)")).await;
    let url = database.user("GRANT SELECT ON DB_.t TO USER_").await;
    assert!(refusal(connect(&url).await).contains("GRANT SELECT ON"));
    assert!(refusal(connect(&url.replace("p%40ss", "x")).await).contains("password"));
    assert!(refusal(connect(&database.user("DO 0").await).await).contains("SELECT"));
}

#[tokio::test]
async fn on_mysql_a_lost_connection_is_a_gap_and_the_next_read_is_whole() {
    let database = Database::new(NOTES).await;
    let source = &mut database.source().await;
    let ours =
        "SELECT id FROM information_schema.processlist WHERE db = 'DB_' AND id <> CONNECTION_ID()";
    for id in database.numbers(ours).await {
        database.run(&format!("KILL {id}")).await;
    }
    database.run("DELETE FROM t WHERE id = 1").await;
    assert!(source.advance().await.unwrap().gaps["t"].contains("was lost"));
    database.run("DELETE FROM t WHERE id = 2").await;
    assert_eq!(changed(source).await, json!([["t", {"id": 2}, null]]));
}

#[tokio::test]
async fn on_mysql_a_purged_log_is_a_gap_and_one_in_another_form_is_not_trusted() {
    // These are settings of a whole server.
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/with-mysql");
    let mut server = Command::new(script)
        .args(["sh", "-c", "echo $RIGORRUN_TEST_MYSQL; cat"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let url = BufReader::new(server.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let numbers = "WITH RECURSIVE c(n) AS (SELECT 4 UNION ALL SELECT n + 1 FROM c WHERE n < 51000)";
    let database = Database::on(
        &url,
        &format!("{NOTES}; INSERT INTO t {numbers} SELECT n FROM c"),
    )
    .await;
    let deleted = |id: i64| json!([["t", {"id": id}, null]]);
    let source = &mut database.source().await;

    let reset = database.either("RESET MASTER", "RESET BINARY LOGS AND GTIDS");
    database
        .run(&format!("DELETE FROM t WHERE id = 1; {reset}"))
        .await;
    let changes = source.advance().await.unwrap();
    assert!(changes.gaps["t"].contains("binary log could not be read: it was purged"));
    assert_eq!(listed(&changes), deleted(1));

    let compress = "SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10";
    database.run(database.either(compress, "DO 0")).await;
    database
        .run("DELETE FROM t WHERE id BETWEEN 10 AND 99")
        .await;
    assert_eq!(changed(source).await.as_array().unwrap().len(), 90);
    source.audit().await.unwrap();

    database.run("SET GLOBAL binlog_format = STATEMENT").await;
    let source = &mut database.source().await;
    database
        .run("SET sql_log_bin = 0; DELETE FROM t WHERE id = 2")
        .await;
    let changes = source.advance().await.unwrap();
    assert_eq!(listed(&changes), deleted(2));
    assert!(changes.notes[0].contains("set binlog_format to ROW"));
    delete(source, "t", &row(json!({"id": 3}))).await.unwrap();

    database.run("SET GLOBAL read_only = ON").await;
    assert!(refusal(connect(&database.url).await).contains("replica"));
    drop(server.stdin.take());
    server.wait().unwrap();
}
