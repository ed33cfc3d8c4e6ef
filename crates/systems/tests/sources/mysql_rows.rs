//! Values and inserts on MariaDB and MySQL.

use rigorrun_generate::clone::PlannedRow;
use rigorrun_judge::catalog::ColumnKind;
use rigorrun_systems::source::{Cleanable, Source, Transactional, Writable};
use serde_json::{Value, json};

use crate::fixtures::mysql::Database;
use crate::support::*;

const UUID: &str = "0190c3a2-7b1e-7000-8000-00000000ff00";

/// A type, a value in SQL, and that value as it is read.
fn typed_values() -> Vec<(&'static str, &'static str, Value)> {
    vec![
        ("bigint unsigned", "18446744073709551615", json!(u64::MAX)),
        ("int(5) zerofill", "7", json!(7)),
        ("decimal(6,2)", "12.50", json!(12.5)),
        (
            "decimal(30,2)",
            "1234567890123456789012.25",
            json!("1234567890123456789012.25"),
        ),
        ("float", "1234.5677", json!(1234.5677)),
        ("double", "0.1", json!(0.1)),
        ("tinyint(1)", "1", json!(true)),
        ("tinyint(1)", "3", json!(3)),
        ("bit(1)", "0", json!(false)),
        ("bit(12)", "2049", json!(2049)),
        ("year", "2024", json!(2024)),
        ("enum('a', 'it''s', '1')", "'it''s'", json!("it's")),
        ("set('a', 'b', 'c')", "'c,a'", json!("a,c")),
        ("json", r#"'{"n": [1, "é"]}'"#, json!({"n": [1, "é"]})),
        ("varchar(9) CHARSET latin1", "'né'", json!("né")),
        ("varchar(9) CHARSET utf16", "'né'", json!("né")),
        ("text", r"'🙂 \\ '''", json!("🙂 \\ '")),
        (
            "binary(16)",
            "X'0190c3a27b1e7000800000000000ff00'",
            json!(UUID),
        ),
        ("blob", "X'00ff'", json!("\\x00ff")),
        (
            "point",
            "POINT(0, 0)",
            json!(format!("\\x0000000001010000{}", "00".repeat(17))),
        ),
        ("date", "'0000-00-00'", json!("0000-00-00")),
        ("datetime", "'0000-00-00'", json!("0000-00-00T00:00:00")),
        (
            "datetime(3)",
            "'2024-02-29 10:00:00.50'",
            json!("2024-02-29T10:00:00.5"),
        ),
        (
            "timestamp NULL",
            "'2024-02-29 12:00:00'",
            json!("2024-02-29T10:00:00+00:00"),
        ),
        ("time", "'-30:00:01'", json!("-30:00:01")),
        ("int INVISIBLE", "5", json!(5)),
    ]
}

#[tokio::test]
async fn on_mysql_each_type_is_read_found_written_and_deleted_exactly() {
    let values = typed_values();
    let each = |part: fn(usize, &(&str, &str, Value)) -> String| {
        Vec::from_iter(values.iter().enumerate().map(|(at, it)| part(at, it))).join(", ")
    };
    let columns = each(|at, it| format!("c{at} {}", it.0));
    let database = Database::new(&format!("CREATE TABLE t ({columns})")).await;
    let source = &mut database.source().await;
    let (names, literals) = (each(|at, _| format!("c{at}")), each(|_, it| it.1.into()));
    let insert = format!("INSERT INTO t ({names}) VALUES ({literals})");
    database
        .run(&format!(
            "SET sql_mode = '', time_zone = '+02:00'; {insert}"
        ))
        .await;

    let stored = values
        .iter()
        .enumerate()
        .map(|(at, it)| (format!("c{at}"), it.2.clone()));
    let stored = row(stored.collect());
    assert_eq!(changed(source).await, json!([["t", null, stored]]));
    for (column, value) in &stored {
        assert_eq!(
            matches(source, "t", column, json!([value, "x", null])).await,
            1,
            "{column}"
        );
        assert_eq!(
            matches(source, "t", column, json!(["x", "🙂", 99])).await,
            0,
            "{column}"
        );
    }
    assert_eq!(source.insert("t", &stored).await.unwrap(), stored);
    assert_eq!(changed(source).await, json!([["t", null, stored]]));
    delete(source, "t", &stored).await.unwrap();
    assert_eq!(changed(source).await, json!([["t", stored, null]]));

    let kind = |at: usize| source.catalog()["t"].columns[at].kind.clone();
    assert_eq!(kind(1), ColumnKind::Integer(u32::MAX.into()));
    assert_eq!(
        kind(11),
        ColumnKind::Enum(crate::support::names(&["a", "it's", "1"]))
    );
    assert_eq!(
        [6, 13, 17].map(kind),
        [ColumnKind::Bool, ColumnKind::Json, ColumnKind::Uuid]
    );
    assert!(source.catalog()["t"].checks.is_empty());
}

#[tokio::test]
async fn on_mysql_a_collation_hides_no_change_and_widens_no_deletion() {
    let database = Database::new(
        "CREATE TABLE t (name varchar(9) COLLATE utf8mb4_general_ci, f float);
        INSERT INTO t VALUES ('ana', 1), ('Ana', 1), ('ana ', 1), ('aná', 1)",
    )
    .await;
    let source = &mut database.source().await;
    assert_eq!(matches(source, "t", "name", json!(["Ana"])).await, 1);
    let named = |name: &str| json!({"name": name, "f": 1});
    delete(source, "t", &row(named("aná"))).await.unwrap();
    assert_eq!(changed(source).await, json!([["t", named("aná"), null]]));
    database
        .run("UPDATE t SET name = 'ANA' WHERE name = CAST('Ana' AS BINARY)")
        .await;
    assert_eq!(
        changed(source).await,
        json!([["t", null, named("ANA")], ["t", named("Ana"), null]])
    );
    database.run("UPDATE t SET f = 1.0000001 LIMIT 1").await;
    assert_eq!(changed(source).await[0][2]["f"], 1.0000001);
}

#[tokio::test]
async fn on_mysql_an_insert_returns_its_own_row_whatever_made_the_key() {
    let database = Database::new(
        "CREATE TABLE counted (id int AUTO_INCREMENT PRIMARY KEY, n int, twice int AS (2 * n));
        CREATE TABLE drawn (id varchar(36) PRIMARY KEY DEFAULT (uuid()), n int);
        CREATE TABLE rewritten (id int PRIMARY KEY, n int);
        INSERT INTO counted (n) VALUES (1); INSERT INTO drawn VALUES ('real', 1);
        INSERT INTO rewritten VALUES (1, 1);
        CREATE TRIGGER moves BEFORE INSERT ON rewritten FOR EACH ROW SET NEW.id = NEW.id + 100",
    )
    .await;
    let source = &mut database.source().await;
    assert!(source.catalog()["counted"].columns[2].generated);
    let one = row(json!({"n": 1}));
    let counted = source.insert("counted", &one).await.unwrap();
    assert_eq!(json!(counted), json!({"id": 2, "n": 1, "twice": 2}));
    assert_eq!(
        json!(source.sequences().await.unwrap()),
        json!({"counted.id": 2})
    );
    let drawn = source.insert("drawn", &one).await.unwrap();
    let moved = source
        .insert("rewritten", &row(json!({"id": 1, "n": 1})))
        .await
        .unwrap();
    assert_eq!(moved["id"], 101);
    let made = json!([
        ["counted", null, counted],
        ["drawn", null, drawn],
        ["rewritten", null, moved]
    ]);
    assert_eq!(changed(source).await, made);
}

#[tokio::test]
async fn on_mysql_a_refusal_quotes_no_value_and_a_check_reads_as_standard_sql() {
    let database = Database::new(
        "CREATE TABLE t (token varchar(20) UNIQUE, s varchar(9) CHECK (s IN ('a', 'it''s')));
        INSERT INTO t VALUES ('hunter2', 'a')",
    )
    .await;
    let source = &mut database.source().await;
    assert!(
        source.catalog()["t"].checks[0].contains("in ('a','it''s')"),
        "{:?}",
        source.catalog()
    );
    let refused = refusal(source.insert("t", &row(json!({"token": "hunter2"}))).await);
    assert!(
        refused.contains("token`") && !refused.contains("hunter2"),
        "{refused}"
    );
}

#[tokio::test]
async fn on_mysql_a_clone_is_refused_where_it_could_not_be_rolled_back() {
    let database = Database::new("CREATE TABLE t (n int) ENGINE = MyISAM").await;
    let source = &mut database.source().await;
    let planned = PlannedRow {
        table: "t".into(),
        values: row(json!({"n": 1})),
        ..PlannedRow::default()
    };
    let tried = source
        .insert_all(vec![planned.clone()], Box::new(|_| Ok(false)))
        .await;
    assert!(refusal(tried).contains("MyISAM"));
    assert_eq!(changed(source).await, json!([]));
    source.insert("t", &planned.values).await.unwrap();
    delete(source, "t", &planned.values).await.unwrap();
    assert_eq!(database.numbers("SELECT n FROM t").await, [0; 0]);
}
