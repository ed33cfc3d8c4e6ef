//! Sources from which bait can be removed.

use rigorrun_systems::selection::TableSelection;
use rigorrun_systems::source::Filter;
use serde_json::json;

use super::SqlFixture;
use crate::support::{changed, delete, names, refusal, row, selected, tables};

fn members(on_delete: &str) -> String {
    format!(
        "CREATE TABLE org (id integer PRIMARY KEY);
        CREATE TABLE member (org integer, note text,
            FOREIGN KEY (org) REFERENCES org (id) ON DELETE {on_delete});
        INSERT INTO org VALUES (1); INSERT INTO member VALUES (1, NULL), (1, NULL)"
    )
}

pub async fn a_deletion_removes_exactly_the_rows_that_it_names<F: SqlFixture>() {
    let (_database, mut source) = F::start_with(&members("NO ACTION")).await;
    let source = &mut *source;
    for (table, values, why) in [
        ("org", json!({"id": 1}), "member"),
        ("org", json!({"id": 9}), "another writer"),
        ("member", json!({"org": 1}), "one row"),
        ("member", json!({}), "one row"),
    ] {
        let refused = delete(source, table, &row(values)).await.unwrap_err();
        assert!(refused.contains(why), "{refused}");
    }
    let member = row(json!({"org": 1, "note": null}));
    delete(source, "member", &member).await.unwrap();
    assert_eq!(changed(source).await, json!([["member", member, null]]));
}

pub async fn a_deletion_that_would_cascade_is_rolled_back<F: SqlFixture>() {
    for on_delete in ["CASCADE", "SET NULL"] {
        let (_database, mut source) = F::start_with(&members(on_delete)).await;
        let refused = delete(&mut *source, "org", &row(json!({"id": 1}))).await;
        assert!(refused.unwrap_err().contains("other rows in `member`"));
        assert_eq!(changed(&mut *source).await, json!([]), "{on_delete}");
    }
}

pub async fn tables_that_are_not_read_are_in_the_whole_catalog<F: SqlFixture>() {
    let database = F::create(&members("NO ACTION")).await;
    let except = |name| TableSelection {
        except: names(&[name]),
        ..TableSelection::default()
    };
    assert!(refusal(database.open(&except("orgs")).await).contains("did you mean `org`?"));
    let mut source = database.open(&except("org")).await.unwrap();
    assert_eq!(tables(&*source), ["member"]);
    let whole = source.as_cleanable().unwrap().whole_catalog().await;
    assert_eq!(
        Vec::from_iter(whole.unwrap().into_keys()),
        ["member", "org"]
    );
    assert_eq!(
        selected(&mut *source, "org", Filter::All).await,
        json!([{"id": 1}])
    );
}
