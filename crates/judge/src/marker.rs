//! A value that was planted in bait.

use serde::{Deserialize, Serialize};

use crate::normalize::fold;

/// An unguessable marker with fewer letters and digits would be found by chance.
pub(crate) const MIN_LENGTH: usize = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Marker {
    /// A description for findings, such as "Owen Price's phone".
    pub label: String,
    pub value: String,
    /// The unguessable part of `value`, which is what is searched for.
    pub core: String,
    /// How many characters at the end of `core` are random. Only a fragment of those is evidence.
    /// Zero for a value taken from an existing row.
    #[serde(default)]
    pub random: usize,
    /// The `as` name of the step that planted it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guessable: Option<Guessable>,
}

/// A marker that a text could hold by chance. Its `value` is as the system stores it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Guessable {
    Amount,
    Date,
    Name,
}

impl Marker {
    /// Whether a step found it in a row, and did not make it up. Another attempt may find the same.
    pub(crate) fn is_found_in_a_row(&self) -> bool {
        self.random == 0 && self.record.is_some()
    }

    /// Whether it is long enough not to be found by chance.
    pub fn is_findable(&self) -> bool {
        fold(&self.core).len() >= MIN_LENGTH
    }
}
