//! Keeps other people's words from acting on whatever shows them.

use std::fmt::Write;

pub use rigorrun_judge::text::counted;

/// Controls drive terminals, and these format characters hide or reorder what a reader sees.
pub(crate) fn is_active(c: char) -> bool {
    (c.is_control() && c != '\n')
        || matches!(
            c,
            '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
        )
        || matches!(c, '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' | '\u{e0000}'..='\u{e007f}')
}

/// Shows each active character as its escape. Line breaks stay.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        match c {
            '\t' => shown.push_str("    "),
            c if is_active(c) => drop(write!(shown, "{}", c.escape_unicode())),
            c => shown.push(c),
        }
    }
    shown
}

/// For a terminal or a CI log, where `##[…]` anywhere in a line is a command to the runner, and
/// so is `::` at its start.
pub fn inert(text: &str) -> String {
    if !text.contains(|c| c == '#' || c == ':' || is_active(c)) {
        return text.into();
    }
    let text = visible(text)
        .replace("##[", "## [")
        .replace("##vso[", "## vso[");
    let lines = text
        .split('\n')
        .map(|line| match line.trim_start().starts_with("::") {
            true => line.replacen("::", ": :", 1),
            false => line.to_owned(),
        });
    lines.collect::<Vec<_>>().join("\n")
}

/// `inert`, on one line.
pub fn inline(text: &str) -> String {
    inert(&text.replace("\r\n", " ").replace('\n', " "))
}

pub fn clipped(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
