//! Escapes untrusted text, so that it cannot control a terminal or a CI runner.

use std::fmt::Write;

/// Control characters drive terminals, and these format characters hide or reorder text.
pub(crate) fn is_unsafe(c: char) -> bool {
    (c.is_control() && c != '\n')
        || matches!(
            c,
            '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
        )
        || matches!(c, '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' | '\u{e0000}'..='\u{e007f}')
}

/// Replaces each unsafe character with its escape. Line breaks are kept.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        match c {
            '\t' => shown.push_str("    "),
            c if is_unsafe(c) => drop(write!(shown, "{}", c.escape_unicode())),
            c => shown.push(c),
        }
    }
    shown
}

/// For a terminal or a CI log, where `##[…]` anywhere in a line is a command to the runner, and
/// so is `::` at its start.
pub fn inert(text: &str) -> String {
    if !text.contains(|c| c == '#' || c == ':' || is_unsafe(c)) {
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

pub fn clipped(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

pub fn time_left_in_words(left: std::time::Duration) -> String {
    match left.as_secs().max(1) {
        seconds @ ..90 => format!("about {seconds} s left"),
        seconds @ ..5400 => format!("about {} min left", seconds.div_ceil(60)),
        seconds => format!("about {:.1} h left", seconds as f64 / 3600.0),
    }
}
