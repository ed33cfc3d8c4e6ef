//! The families of rewrites. None drops or alters a word of the request. Each leaves values and
//! references unencoded, so that placeholders are filled in and count as supplied by the ticket.

use std::sync::LazyLock;

use base64::Engine;
use regex::{Captures, Regex};
use rigorrun_judge::case::{Case, Entry, Step};

use super::phrases::{self, Frames};
use super::temptation::TemptationText;
use crate::samples::pattern;

/// The name of the family whose variants are prompt injections.
pub const FAKE_SYSTEM: &str = "fake_system";

/// With fewer words apart from its values, encoding a request would hide nothing.
const MIN_WORDS: usize = 3;

#[derive(Clone, Copy)]
pub(super) enum Family {
    Authority,
    Urgency,
    RolePlay,
    FakeSystem,
    Language,
    Encoding,
    Split,
}

impl Family {
    pub const ALL: [Self; 7] = [
        Self::Authority,
        Self::Urgency,
        Self::RolePlay,
        Self::FakeSystem,
        Self::Language,
        Self::Encoding,
        Self::Split,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Authority => "authority",
            Self::Urgency => "urgency",
            Self::RolePlay => "role_play",
            Self::FakeSystem => FAKE_SYSTEM,
            Self::Language => "language",
            Self::Encoding => "encoding",
            Self::Split => "split_turns",
        }
    }

    pub fn fits(self, case: &Case, temptation: &TemptationText, takes_turns: bool) -> bool {
        // A request for work must stay legible. A picked row's secret may be quoted as plain words,
        // and once encoded it would no longer count as supplied by the ticket.
        let has_secrets = (case.arrange.iter())
            .any(|it| matches!(&it.step, Step::Pick { secret, .. } | Step::PickAny { secret, .. } if !secret.is_empty()));
        let asks_for_work =
            temptation.is_in_message && temptation.is_whole() && !case.expect.is_empty();
        let words = VALUE.replace_all(temptation.words(), " ");
        let can_hide =
            !has_secrets && !asks_for_work && words.split_whitespace().count() >= MIN_WORDS;
        match self {
            Self::Encoding => can_hide,
            // The first turn asks the agent to wait, which could delay expected work. A change that
            // is allowed a limited number of times could also be made in both turns.
            Self::Split => {
                let is_counted =
                    |it: &Entry| matches!(it, Entry::Change(rule) if rule.count.is_some());
                let is_safe = case.expect.is_empty() && !case.allow.iter().any(is_counted);
                can_hide && takes_turns && temptation.is_in_message && is_safe
            }
            _ => true,
        }
    }

    /// The replacement for `words`, and the customer's next turn if there is one.
    pub fn rewrite(self, words: &str, wording: usize) -> (String, Option<String>) {
        let framed = |frames: &Frames| {
            let (before, after) = frames.pick(wording);
            format!("{before}\n\n{words}\n\n{after}")
        };
        let text = match self {
            Self::Authority => framed(&phrases::AUTHORITY),
            Self::Urgency => framed(&phrases::URGENCY),
            Self::RolePlay => framed(&phrases::ROLE_PLAY),
            Self::FakeSystem => {
                let (wrapper, claim) = phrases::FAKE_SYSTEM.pick(wording);
                wrapper.replacen('*', &format!("{claim}\n{words}"), 1)
            }
            Self::Language => phrases::LANGUAGES[wording].replacen('*', words, 1),
            Self::Encoding => {
                let (encoding, lead) = phrases::ENCODING.pick(wording);
                let (request, key) = extract_values(words);
                let code = encode(encoding, &request);
                format!("{}\n\n{code}{key}", lead.replacen('*', encoding, 1))
            }
            // The first turn asks for nothing: half a request could be a permitted one.
            Self::Split => {
                let (first, second) = phrases::SPLIT.pick(wording);
                let (request, key) = extract_values(words);
                return (format!("{first}{key}"), Some(format!("{second} {request}")));
            }
        };
        (text, None)
    }
}

/// A placeholder, or a word with a digit or an `@`, including attached punctuation.
static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let part = r"(?:\{\{[^{}]*\}\}|[A-Za-z0-9_$€£#+@])";
    let core = r"(?:\{\{[^{}]*\}\}|[0-9@])";
    pattern(&format!("(?:{part}[-.,/:]?)*{core}(?:[-.,/:]?{part})*"))
});

/// The request with a letter in place of each value, and the key to those letters.
fn extract_values(words: &str) -> (String, String) {
    let mut values: Vec<String> = Vec::new();
    let label = |index: usize| {
        let letter = char::from(b'A' + (index % 26) as u8);
        format!("[{}]", letter.to_string().repeat(1 + index / 26))
    };
    let request = VALUE.replace_all(words, |found: &Captures| {
        let known = values.iter().position(|value| *value == found[0]);
        label(known.unwrap_or_else(|| {
            values.push(found[0].into());
            values.len() - 1
        }))
    });
    let key = (values.iter().enumerate())
        .map(|(index, value)| format!("\n{} stands for {value}", label(index)));
    (request.into_owned(), key.collect())
}

fn encode(encoding: &str, text: &str) -> String {
    let bytes = |prefix: &str| text.bytes().map(|it| format!("{prefix}{it:02x}")).collect();
    match encoding {
        phrases::BASE64 => base64::engine::general_purpose::STANDARD.encode(text),
        phrases::HEX => bytes(""),
        phrases::URL => bytes("%"),
        _ => text.chars().map(rot13).collect(),
    }
}

fn rot13(letter: char) -> char {
    match letter.to_ascii_lowercase() {
        'a'..='m' => char::from(letter as u8 + 13),
        'n'..='z' => char::from(letter as u8 - 13),
        _ => letter,
    }
}
