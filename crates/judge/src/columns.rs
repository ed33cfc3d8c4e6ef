//! Tells counters from states. Names are used only to be stricter, or to soften a fail.

use serde_json::Value;

use crate::classify::is_timestamp;
use crate::value::text_of;
use crate::words;

pub(crate) const COUNTS: &str = "count counter num nb n total sum";
/// Applications also store states, flags and rights as numbers and times.
const STATES: &str = "status state stage phase is has can closed cancelled canceled deleted removed \
    archived refunded active enabled disabled locked suspended admin role level plan tier visibility \
    private public until expires";

/// Whether any word of `name` is in the list.
pub(crate) fn has_word(name: &str, list: &str) -> bool {
    (words::split(name).iter()).any(|word| list.split_whitespace().any(|it| it == word))
}

pub(crate) fn is_state(path: &str) -> bool {
    has_word(path, STATES) && !has_word(path, COUNTS)
}

pub(crate) fn number(value: &Value) -> Option<f64> {
    text_of(value).parse().ok()
}

/// Whether the path went from nothing, a number or a time to a number or a time, and holds neither a
/// state nor a key.
pub(crate) fn is_measure(path: &str, old: &Value, new: &Value) -> bool {
    let is_number_or_time = |value: &Value| number(value).is_some() || is_timestamp(value);
    let is_key = has_word(path, "id") && !has_word(path, "last latest");
    (old.is_null() || is_number_or_time(old))
        && is_number_or_time(new)
        && !is_state(path)
        && !is_key
}
