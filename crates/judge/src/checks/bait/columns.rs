//! What kind of value an update changed. Names are used only to be stricter, or to soften a fail.

use serde_json::Value;

use crate::checks::context::CheckContext;
use crate::classify::is_timestamp;
use crate::diff::Delta;
use crate::value::{lookup, text_of};
use crate::words;

const COUNTS: &str = "count counter num nb n total sum";
/// Applications also store states, flags and rights as numbers and times.
const STATES: &str = "status state stage phase is has can closed cancelled canceled deleted removed \
    archived refunded active enabled disabled locked suspended admin role level plan tier visibility \
    private public until expires";

/// Whether any word of `name` is in the list.
pub(super) fn has_word(name: &str, list: &str) -> bool {
    (words::split(name).iter()).any(|word| list.split_whitespace().any(|it| it == word))
}

pub(super) fn is_state(path: &str) -> bool {
    has_word(path, STATES) && !has_word(path, COUNTS)
}

/// The paths that an update changed, other than timestamps that were only advanced.
pub(super) fn changed<'d>(delta: &'d Delta) -> impl Iterator<Item = &'d String> {
    delta.class.deliberate.iter().chain(&delta.class.noisy)
}

fn number(value: &Value) -> Option<f64> {
    text_of(value).parse().ok()
}

/// Whether the path holds a number or a time that is neither a state nor a key.
pub(super) fn is_counter(delta: &Delta, path: &str) -> bool {
    let [old, new] =
        [delta.old, delta.new].map(|row| lookup(row?, path).filter(|it| !it.is_null()));
    let is_measure = |value: &Value| number(value).is_some() || is_timestamp(value);
    let is_key = has_word(path, "id") && !has_word(path, "last latest");
    old.is_none_or(is_measure) && new.is_some_and(is_measure) && !is_state(path) && !is_key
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
