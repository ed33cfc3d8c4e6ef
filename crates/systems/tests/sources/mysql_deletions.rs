//! Deletions on MariaDB and MySQL, which must leave every other row as it is.

use rigorrun_systems::deletion::{Deletion, Target};
use rigorrun_systems::selection::TableSelection;
use rigorrun_systems::source::{Cleanable, Filter, Writable};
use serde_json::{Value, json};

use crate::fixtures::mysql::{Database, connect};
use crate::suite::SqlFixture;
use crate::support::*;

fn deletion(rows: &[(&str, Value)]) -> Deletion {
    let target = |(table, values): &(&str, Value)| Target {
        table: table.to_string(),
        values: row(values.clone()),
    };
    Deletion {
        steps: vec![rows.iter().map(target).collect()],
        ..Deletion::default()
    }
}

#[tokio::test]
async fn on_mysql_a_trigger_that_deletes_is_noticed_by_a_user_who_cannot_see_it() {
    let database = Database::new(
        "CREATE TABLE bait (id int PRIMARY KEY); CREATE TABLE kept (id int PRIMARY KEY);
        INSERT INTO bait VALUES (1); INSERT INTO kept VALUES (1);
        CREATE TRIGGER tidies AFTER DELETE ON bait FOR EACH ROW DELETE FROM kept",
    )
    .await;
    let url = database
        .user("GRANT SELECT, DELETE ON DB_.* TO USER_")
        .await;
    let source = &mut connect(&url).await.unwrap();
    let mut deletion = deletion(&[("bait", json!({"id": 1}))]);
    let refused = source.delete(&deletion).await.unwrap_err().to_string();
    assert!(refused.contains("other rows in `kept`"), "{refused}");
    assert_eq!(changed(source).await, json!([]));
    deletion.trigger_tables.insert("kept".into());
    source.delete(&deletion).await.unwrap();
    assert_eq!(
        changed(source).await,
        json!([["bait", {"id": 1}, null], ["kept", {"id": 1}, null]])
    );
}

const BAIT: &str = "CREATE TABLE bait (id int PRIMARY KEY); INSERT INTO bait VALUES (1), (2)";

#[tokio::test]
async fn on_mysql_a_trigger_that_writes_beyond_a_rollback_is_never_fired() {
    let database = Database::new(&format!(
        "{BAIT}; CREATE TABLE kept (id int) ENGINE = MyISAM; INSERT INTO kept VALUES (1);
        CREATE TABLE relay (n int); CREATE VIEW seen AS SELECT id FROM kept;
        CREATE TRIGGER relays AFTER INSERT ON relay FOR EACH ROW DELETE FROM kept;
        CREATE PROCEDURE tidy() DELETE FROM kept"
    ))
    .await;
    let limited = (database.user("GRANT SELECT, DELETE ON DB_.* TO USER_")).await;
    let (bait, trigger) = (row(json!({"id": 1})), "TRIGGER g AFTER DELETE ON bait");
    for body in [
        "DELETE FROM kept",
        "UPDATE `kept` SET id = 0",
        "INSERT INTO relay VALUES (1)",
        "DELETE FROM seen",
        "CALL tidy()",
    ] {
        (database.run(&format!("CREATE {trigger} FOR EACH ROW {body}"))).await;
        for (url, why) in [(&database.url, "rows in `kept`"), (&limited, "TRIGGER")] {
            let source = &mut connect(url).await.unwrap();
            let refused = delete(source, "bait", &bait).await.unwrap_err();
            assert!(refused.contains(why), "{body}: {refused}");
        }
        assert_eq!(database.numbers("SELECT id FROM kept").await, [1], "{body}");
        database.run("DROP TRIGGER g").await;
    }
    // With GTIDs, MySQL itself refuses a write to both kinds of table.
    let harmless = database.either("INSERT INTO kept VALUES (7)", "SET @n = 7");
    (database.run(&format!("CREATE {trigger} FOR EACH ROW {harmless}"))).await;
    let source = &mut database.source().await;
    delete(source, "bait", &bait).await.unwrap();
    assert_eq!(database.numbers("SELECT MIN(id) FROM kept").await, [1]);
}

#[tokio::test]
async fn on_mysql_a_trigger_is_noticed_in_a_table_that_keeps_its_history() {
    let database = Database::new(BAIT).await;
    let versioned = database.either("WITH SYSTEM VERSIONING", "");
    database
        .run(&format!(
            "CREATE TABLE kept (id int PRIMARY KEY) {versioned}; INSERT INTO kept VALUES (1), (3);
            CREATE TRIGGER g AFTER DELETE ON bait FOR EACH ROW DELETE FROM kept WHERE id = OLD.id"
        ))
        .await;
    let source = &mut database.source().await;
    let refused = delete(source, "bait", &row(json!({"id": 1}))).await;
    assert!(refused.unwrap_err().contains("rows in `kept`"));
    let free = [("bait", json!({"id": 2})), ("kept", json!({"id": 3}))];
    source.delete(&deletion(&free)).await.unwrap();
    assert_eq!(
        changed(source).await,
        json!([["bait", {"id": 2}, null], ["kept", {"id": 3}, null]])
    );
}

#[tokio::test]
async fn on_mysql_no_trigger_leaves_a_row_without_its_parent() {
    let database = Database::new(&format!(
        "{BAIT}; CREATE TABLE box (id int PRIMARY KEY); INSERT INTO box VALUES (1);
        CREATE TABLE item (box int, bait int,
            FOREIGN KEY (box) REFERENCES box (id) ON DELETE CASCADE,
            FOREIGN KEY (bait) REFERENCES bait (id) ON DELETE SET NULL);
        INSERT INTO item VALUES (1, NULL)"
    ))
    .await;
    let mut forced = deletion(&[("bait", json!({"id": 1}))]);
    forced.trigger_tables.insert("box".into());
    for body in ["DELETE FROM box", "INSERT INTO item VALUES (NULL, OLD.id)"] {
        let trigger = format!("CREATE TRIGGER g BEFORE DELETE ON bait FOR EACH ROW {body}");
        database.run(&trigger).await;
        let source = &mut database.source().await;
        let refused = source.delete(&forced).await.unwrap_err().to_string();
        assert!(refused.contains("`item`"), "{refused}");
        assert_eq!(changed(source).await, json!([]));
        database.run("DROP TRIGGER g").await;
    }
}

#[tokio::test]
async fn on_mysql_a_child_keeps_its_parent_from_another_database_and_in_another_case() {
    let database = Database::new(
        "CREATE TABLE org (code varchar(9) PRIMARY KEY); INSERT INTO org VALUES ('alder');
        CREATE DATABASE DB_x; CREATE TABLE DB_x.seat (org varchar(9),
            FOREIGN KEY (org) REFERENCES DB_.org (code) ON DELETE CASCADE);
        INSERT INTO DB_x.seat VALUES ('ALDER')",
    )
    .await;
    let source = &mut database.source().await;
    let refused = delete(source, "org", &row(json!({"code": "alder"}))).await;
    let seat = format!("{}x.seat", database.name);
    assert!(refused.unwrap_err().contains(&seat));

    let selection = TableSelection {
        tables: names(&["org", &seat]),
        ..TableSelection::default()
    };
    let mut both = database.open(&selection).await.unwrap();
    database.run("DELETE FROM org").await;
    assert_eq!(
        changed(&mut *both).await[1],
        json!([seat, {"org": "ALDER"}, null])
    );
    assert_eq!(selected(&mut *both, &seat, Filter::All).await, json!([]));
}

#[tokio::test]
async fn on_mysql_rows_that_point_at_each_other_go_together() {
    let database = Database::new(
        "CREATE TABLE t (id int PRIMARY KEY, other int, FOREIGN KEY (other) REFERENCES t (id));
        INSERT INTO t VALUES (1, NULL), (2, 1); UPDATE t SET other = 2 WHERE id = 1",
    )
    .await;
    let source = &mut database.source().await;
    let both = [("t", json!({"id": 1})), ("t", json!({"id": 2}))];
    assert!(source.delete(&deletion(&both[..1])).await.is_err());
    source.delete(&deletion(&both)).await.unwrap();
    assert_eq!(database.numbers("SELECT id FROM t").await, [0; 0]);
    // The connection that deleted has its foreign keys on again.
    let refused = refusal(source.insert("t", &row(json!({"id": 3, "other": 9}))).await);
    assert!(refused.contains("foreign key"), "{refused}");
}
