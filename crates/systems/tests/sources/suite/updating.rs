//! Sources whose rows can be updated and deleted.

use serde_json::json;

use super::UpdatableFixture;
use crate::support::changed;

pub async fn updates_and_deletions_are_paired_by_key<F: UpdatableFixture>() {
    let (system, mut source) = F::start().await;
    for (id, text) in (1..).zip(["a", "b", "c"]) {
        system.add(id, text).await;
    }
    source.advance().await.unwrap();
    system.remove(1).await;
    system.update(2, "passing").await;
    system.update(2, "B").await;
    system.add(4, "d").await;
    let note = |id: i64, text: &str| json!({"id": id, F::TEXT: text});
    let expected = json!([
        [F::TABLE, null, note(4, "d")],
        [F::TABLE, note(1, "a"), null],
        [F::TABLE, note(2, "b"), note(2, "B")],
    ]);
    assert_eq!(changed(&mut *source).await, expected);
}
