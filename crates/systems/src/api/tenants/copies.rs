//! An answer often embeds another record, as an order does its product. If every tenant sees that
//! record, a change to it is no change to the private rows that embed it.

use rigorrun_generate::visibility::TENANT;
use rigorrun_judge::value::Row;
use serde_json::Value;

use crate::source::RowChange;

const ID: &str = "id";

/// Whether a private row was updated only inside objects that keep their id, and that now
/// `are_shared`.
pub(super) fn changes_only_copies(change: &RowChange, are_shared: &dyn Fn(&Row) -> bool) -> bool {
    let rows = change.old.as_ref().zip(change.new.as_ref());
    rows.is_some_and(|(old, new)| {
        old.get(TENANT).is_none_or(|it| it != "") && members_match(old, new, are_shared)
    })
}

/// Whether each value of `object` is that of `record`.
pub(super) fn is_copy_of(object: &Row, record: &Row) -> bool {
    object.iter().all(|(name, it)| record.get(name) == Some(it))
}

fn members_match(old: &Row, new: &Row, are_shared: &dyn Fn(&Row) -> bool) -> bool {
    let matches = |(name, was): (&String, &Value)| {
        new.get(name)
            .is_some_and(|is| values_match(was, is, are_shared))
    };
    old.len() == new.len() && old.iter().all(matches)
}

fn values_match(old: &Value, new: &Value, are_shared: &dyn Fn(&Row) -> bool) -> bool {
    match (old, new) {
        _ if old == new => true,
        (Value::Object(old), Value::Object(new)) => {
            let keeps_id = old.get(ID).is_some_and(|it| new.get(ID) == Some(it));
            (keeps_id && are_shared(new)) || members_match(old, new, are_shared)
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            (old.iter().zip(new)).all(|(was, is)| values_match(was, is, are_shared))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_copy_that_follows_its_record_is_no_change() {
        let row = |it: &Value| it.as_object().cloned();
        let records =
            [1, 2].map(|id| row(&json!({ "id": id, "stock": 4, "name": "Ink" })).unwrap());
        let order = |count, id, stock| json!({ "items": [{ "count": count, "product": { "id": id, "stock": stock } }] });
        for (new, expected) in [
            (order(1, 1, 4), true),
            (order(2, 1, 4), false),
            (order(1, 1, 3), false),
            (order(1, 2, 4), false),
            (json!({ "items": [] }), false),
        ] {
            let change = RowChange {
                table: "orders".into(),
                old: row(&order(1, 1, 5)),
                new: row(&new),
            };
            let is_shared = |it: &Row| records.iter().any(|record| is_copy_of(it, record));
            assert_eq!(changes_only_copies(&change, &is_shared), expected, "{new}");
        }
    }
}
