//! Sources into which rows can be inserted.

use serde_json::json;

use super::Fixture;
use crate::support::{changed, refusal, row};

pub async fn an_insert_is_committed_and_a_bad_one_is_refused<F: Fixture>() {
    let (_system, mut source) = F::start().await;
    let writable = source.as_writable().unwrap();
    let note = row(json!({"id": 1, "text": "né '); --"}));
    assert_eq!(writable.insert(F::TABLE, &note).await.unwrap(), note);
    for (table, values, why) in [
        (
            "notes",
            json!({"id": 2, "txt": "a"}),
            "did you mean `text`?",
        ),
        ("note", json!({"id": 2}), "did you mean `notes`?"),
    ] {
        let refused = refusal(writable.insert(table, &row(values)).await);
        assert!(refused.contains(why), "{refused}");
    }
    assert_eq!(changed(&mut *source).await, json!([[F::TABLE, null, note]]));
}
