//! What kind of value an update changed.

use serde_json::Value;

use crate::checks::context::CheckContext;
use crate::columns::{COUNTS, has_word, is_measure, number};
use crate::diff::Delta;
use crate::value::lookup;

/// The paths that an update changed, other than timestamps that were only advanced.
pub(super) fn changed<'d>(delta: &'d Delta) -> impl Iterator<Item = &'d String> {
    delta.class.deliberate.iter().chain(&delta.class.noisy)
}

pub(super) fn is_counter(delta: &Delta, path: &str) -> bool {
    let [old, new] = [delta.old, delta.new].map(|row| {
        row.and_then(|row| lookup(row, path))
            .unwrap_or(&Value::Null)
    });
    is_measure(path, old, new)
}

/// Whether the change is an update of counters, totals and times alone.
pub(super) fn moves_only_counters(delta: &Delta) -> bool {
    delta.old.is_some() && delta.new.is_some() && changed(delta).all(|it| is_counter(delta, it))
}

/// Whether an update only counts the rows that were added under the row, as `notes_count` does.
pub(super) fn only_counts_new_children(context: &CheckContext, delta: &Delta) -> bool {
    let (Some(old), Some(new)) = (delta.old, delta.new) else {
        return false;
    };
    let is_child = |other: &&Delta| {
        let mut parents = context.ancestry(other.table, other.row).rows.into_iter();
        other.old.is_none() && parents.any(|(table, row)| table == delta.table && row == old)
    };
    let children = || context.deltas.iter().filter(is_child).count() as f64;
    changed(delta).all(|path| {
        let [was, is] = [old, new].map(|row| lookup(row, path).and_then(number));
        let growth = is.unwrap_or_default() - was.unwrap_or_default();
        has_word(path, COUNTS) && (1.0..=children()).contains(&growth)
    })
}
