//! The plain forms in which texts are searched.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use unicode_normalization::UnicodeNormalization;

/// A text as a person would read it: without escapes or full-width forms. The spaces and the
/// apostrophe that group digits all become `'`.
pub(crate) fn as_read(text: &str) -> String {
    let mut text = text.to_owned();
    // A tool's JSON may be a string inside the agent's own.
    for _ in 0..2 {
        text = unescape(&text).unwrap_or(text);
    }
    if text.is_ascii() {
        return text;
    }
    let chars = Vec::from_iter(text.chars());
    let is_digit = |at: usize| chars.get(at).is_some_and(char::is_ascii_digit);
    let plain = chars.iter().enumerate().map(|(at, &it)| match it {
        '\u{a0}' | '\u{2009}' | '\u{202f}' | '’'
            if is_digit(at.wrapping_sub(1)) && (1..=3).all(|next| is_digit(at + next)) =>
        {
            '\''
        }
        '\u{2010}' | '\u{2011}' => '-',
        other => other,
    });
    plain.nfkc().collect()
}

/// Backslash escapes, HTML entities and tags.
pub(crate) fn unescape(text: &str) -> Option<String> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|([\\/])|[nrtbf])|</?[a-z]{1,6} ?/?>";
        Regex::new(pattern).expect("a valid pattern")
    });
    if !text.contains(['\\', '&', '<']) {
        return None;
    }
    let unescaped = ESCAPE.replace_all(text, |found: &Captures| {
        let code = (found.get(1).or(found.get(2)))
            .and_then(|digits| u32::from_str_radix(digits.as_str(), 16).ok())
            .and_then(char::from_u32);
        let quoted = found.get(3).and_then(|c| c.as_str().chars().next());
        String::from(code.or(quoted).unwrap_or(' '))
    });
    Some(html_escape::decode_html_entities(&unescaped).into_owned())
}

/// Keeps only letters and digits, in lower case, without accents or full-width forms.
pub fn fold(text: &str) -> Vec<u8> {
    let keep = |c: char| {
        c.is_ascii_alphanumeric()
            .then(|| c.to_ascii_lowercase() as u8)
    };
    if text.is_ascii() {
        text.chars().filter_map(keep).collect()
    } else {
        text.nfkd().filter_map(keep).collect()
    }
}
