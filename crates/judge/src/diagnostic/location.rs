//! A position in a file, and the part of its line that is safe to show.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::sensitive::is_secret_parameter;

/// Characters kept on each side of the column.
const MAX_CONTEXT: usize = 60;

/// A line must be masked whole before it is cut, which for a longer one would delay the error.
const MAX_LINE_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    pub file: String,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    pub excerpt: Option<Excerpt>,
}

/// A line split at the column, with secrets masked and long ends cut. Control characters remain.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Excerpt {
    pub before: String,
    pub after: String,
}

impl Location {
    pub fn new(file: impl Into<String>, line: usize, column: usize) -> Self {
        Self {
            file: file.into(),
            line,
            column,
            excerpt: None,
        }
    }

    /// Adds the excerpt from `text`, which is the whole file.
    pub fn quoting(self, text: &str) -> Self {
        let line = text.lines().nth(self.line.saturating_sub(1));
        let line = line.filter(|line| line.len() <= MAX_LINE_BYTES && !line.trim().is_empty());
        let excerpt = line.map(|line| Excerpt::new(line, self.column));
        Self { excerpt, ..self }
    }
}

impl Excerpt {
    fn new(line: &str, column: usize) -> Self {
        let start = String::from_iter(line.chars().take(column.saturating_sub(1)));
        let (line, start) = (masked(line), masked(&start));
        // Masking moves the column. If it was inside a secret, this stops at the mask.
        let shared = line.chars().zip(start.chars()).take_while(|(a, b)| a == b);
        let column = shared.count();
        let skipped = column.saturating_sub(MAX_CONTEXT);
        let mut rest = line.chars().skip(skipped);
        let mut before = String::from_iter(rest.by_ref().take(column - skipped));
        let mut after = String::from_iter(rest.by_ref().take(MAX_CONTEXT));
        if skipped > 0 {
            before.insert(0, '…');
        }
        after.extend(rest.next().map(|_| '…'));
        Self { before, after }
    }
}

/// Masks more than in a message, since the user has the file and loses nothing: also a URL's user,
/// its query or a key in its path, any long word with a digit, and all after a key or an option
/// that is named like a credential.
fn masked(line: &str) -> String {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r#"(://)[^\s/]+(@)|([\w/}]\?)[^\s"']+|(/)(?:[srp]k|whsec)_[^\s"']+"#,
            r"[A-Za-z0-9+=_-]{20,}|[A-Za-z0-9+/=]{32,}",
            r#"([A-Za-z][A-Za-z0-9_.-]*)["']?\s*[:=]\s*|--([A-Za-z][A-Za-z0-9_-]*)["']?[\s,]+"#,
        ]
        .map(|it| Regex::new(it).expect("a valid pattern"))
    });
    let [url_parts, long_words, names] = &*PATTERNS;
    let line = crate::sensitive::mask_credentials(line);
    let line = url_parts.replace_all(&line, "${1}${3}${4}***${2}");
    let line = long_words.replace_all(&line, |word: &Captures| {
        let has_digit = word[0].contains(|c: char| c.is_ascii_digit());
        String::from(if has_digit { "***" } else { &word[0] })
    });
    let credential =
        (names.captures_iter(&line)).find(|it| is_secret_parameter(it.extract::<1>().1[0]));
    match credential.map(|it| it.get_match().end()) {
        Some(end) if end < line.len() => format!("{}***", &line[..end]),
        _ => line.into_owned(),
    }
}
