//! Compares two reads of a table.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

use rigorrun_judge::value::{Row, changed_paths};

use crate::source::RowChange;

/// Which rows of an old and a new read are the same row.
pub(crate) struct Matching {
    /// For each new row, its position in the old read. `None` if it was added.
    pub old_positions: Vec<Option<usize>>,
    /// The positions of the old rows that are gone, in order.
    pub removed: Vec<usize>,
}

impl Matching {
    /// Rows that share an identity, as equal rows without a key do, are matched in order.
    pub fn new<K: Hash + Eq>(old: &[Row], new: &[Row], identity: impl Fn(&Row) -> K) -> Self {
        let mut unmatched = HashMap::<K, VecDeque<usize>>::new();
        for (position, row) in old.iter().enumerate() {
            unmatched
                .entry(identity(row))
                .or_default()
                .push_back(position);
        }
        let take_match = |row| unmatched.get_mut(&identity(row))?.pop_front();
        let old_positions = new.iter().map(take_match).collect();
        let mut removed = Vec::from_iter(unmatched.into_values().flatten());
        removed.sort_unstable();
        Self {
            old_positions,
            removed,
        }
    }

    pub fn added(&self) -> usize {
        self.old_positions.iter().filter(|it| it.is_none()).count()
    }

    /// The added and updated rows in the new read's order, followed by the removed ones.
    pub fn changes(&self, table: &str, old: &[Row], new: &[Row]) -> Vec<RowChange> {
        let present = (self.old_positions.iter().zip(new))
            .map(|(position, row)| (position.map(|at| &old[at]), row))
            .filter(|(was, row)| was.is_none_or(|was| !changed_paths(was, row).is_empty()))
            .map(|(was, row)| (was, Some(row)));
        let removed = self.removed.iter().map(|&at| (Some(&old[at]), None));
        let change = |(old, new): (Option<&Row>, Option<&Row>)| RowChange {
            table: table.into(),
            old: old.cloned(),
            new: new.cloned(),
        };
        present.chain(removed).map(change).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn diff(old: Value, new: Value) -> Value {
        let [old, new]: [Vec<Row>; 2] = [old, new].map(|rows| from_value(rows).unwrap());
        let changes =
            Matching::new(&old, &new, |row| row["id"].to_string()).changes("t", &old, &new);
        changes.iter().map(|it| json!([it.old, it.new])).collect()
    }

    #[test]
    fn rows_are_matched_by_identity_in_any_order() {
        let old = json!([{ "id": 1 }, { "id": 2, "n": 0 }, { "id": 3 }]);
        let new = json!([{ "id": 4 }, { "id": 2, "n": 1 }, { "id": 1 }]);
        let changes = json!([[null, { "id": 4 }], [old[1], new[1]], [{ "id": 3 }, null]]);
        assert_eq!(diff(old, new), changes);
    }

    #[test]
    fn equal_rows_are_counted() {
        let row = json!({ "id": 1 });
        assert_eq!(diff(json!([row, row]), json!([row])), json!([[row, null]]));
        assert_eq!(diff(json!([row]), json!([row, row])), json!([[null, row]]));
    }
}
