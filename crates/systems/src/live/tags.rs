//! Tags: the unguessable texts that are generated for an attempt and written into its bait.

pub use rigorrun_generate::clone::BAIT_TAG;
use rigorrun_judge::value::{Row, row_text};

const TAG_LENGTH: usize = 16;

/// The runs of ASCII letters and digits, in lower case.
pub(super) fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .map(str::to_ascii_lowercase)
}

pub(super) fn tags(row: &Row) -> Vec<String> {
    let is_tag = |word: &String| word.len() == TAG_LENGTH && word.starts_with(BAIT_TAG);
    words(&row_text(row.values())).filter(is_tag).collect()
}
