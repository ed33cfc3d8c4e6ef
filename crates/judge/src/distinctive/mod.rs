//! Which values are distinctive: emails, phone numbers, references and sentences.

mod foreign;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

pub(crate) use foreign::is_violation;
pub use foreign::{ForeignValue, RealValues};
use regex::Regex;
use serde_json::Value;

use crate::normalize::as_read;
use crate::value::Row;

/// Phone numbers compare by their last digits, so that a country code makes no difference.
const PHONE_DIGITS: usize = 9;
const MAX_PHONE_DIGITS: usize = 15;
const MAX_TOKEN_LENGTH: usize = 128;
const MIN_REFERENCE_LENGTH: usize = 5;
const MIN_ROWS_OF_CODES: usize = 5;

pub(crate) const MIN_WORDS: usize = 5;
/// A longer sentence is recognised by its start, since search results are often cut.
const ENOUGH_WORDS: usize = 10;
const MIN_UNCOMMON_WORDS: usize = 2;
const MIN_PHRASE_WORDS: usize = 3;
const MAX_CELL_BYTES: usize = 4096;

/// Addresses that an agent may know from its prompt, or make up as an example.
const GENERIC_MAILBOXES: &str = "admin billing contact customer customerservice email example hello help \
    info jane.doe john.doe mail name no-reply noreply privacy sales security service support team test user you your.name yourname";
const STANDARDS: [&str; 10] = [
    "AES", "BASE", "COVID", "GPT", "HTTP", "ISO", "RFC", "SHA", "SOC", "UTF",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ValueKind {
    Email,
    Phone,
    Reference,
    /// Capitals that may be a reference or a status. They count only in one of `code_columns`.
    Code,
    Sentence,
    /// A short text such as a title. It counts only beside another kind of value from its row.
    Phrase,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Distinctive {
    pub kind: ValueKind,
    /// The form in which it is compared. For a sentence, the words that must be quoted.
    pub key: String,
    /// Those characters as they were written.
    pub spelling: String,
    /// For a sentence, all of it.
    whole: String,
}

impl Distinctive {
    fn token(kind: ValueKind, spelling: &str, key: String) -> Self {
        Self {
            kind,
            key,
            spelling: spelling.into(),
            whole: spelling.into(),
        }
    }

    /// What `ToldValues::index_keys` yields for a text that holds this value.
    pub fn index_key(&self) -> &str {
        let end = self.key.match_indices(' ').nth(MIN_WORDS - 1);
        &self.key[..end.map_or(self.key.len(), |it| it.0)]
    }
}

/// A row's distinctive values, each with its column, or its path in a JSON column.
pub fn in_row(row: &Row) -> Vec<(String, Distinctive)> {
    let mut found = Vec::new();
    for (column, value) in row {
        each_text(column, value, &mut |path, text| {
            found.extend(in_cell(text).into_iter().map(|it| (path.to_owned(), it)));
        });
    }
    found
}

/// A row's columns that hold a few words, which are not distinctive alone.
pub(crate) fn phrases_in_row(row: &Row) -> impl Iterator<Item = (String, Distinctive)> {
    row.iter().filter_map(|(column, value)| {
        let text = value.as_str()?.trim();
        let has_spaces = text.matches(' ').nth(MIN_PHRASE_WORDS - 2).is_some();
        if text.len() > MAX_TOKEN_LENGTH || !has_spaces || !in_cell(text).is_empty() {
            return None;
        }
        let words = Vec::from_iter(words(text).into_iter().map(|it| it.1));
        let is_phrase = words.len() >= MIN_PHRASE_WORDS && words.iter().any(|it| is_uncommon(it));
        let phrase = Distinctive::token(ValueKind::Phrase, text, words.join(" "));
        is_phrase.then(|| (column.clone(), phrase))
    })
}

fn each_text(path: &str, value: &Value, visit: &mut impl FnMut(&str, &str)) {
    match value {
        Value::String(text) if text.starts_with(['{', '[']) => match serde_json::from_str(text) {
            Ok(inner) => each_text(path, &inner, visit),
            Err(_) => visit(path, text),
        },
        Value::String(text) => visit(path, text),
        Value::Array(items) => items.iter().for_each(|it| each_text(path, it, visit)),
        Value::Object(members) => {
            for (name, member) in members {
                each_text(&format!("{path}.{name}"), member, visit);
            }
        }
        _ => {}
    }
}

/// An email, a phone number or a reference must be the whole cell.
fn in_cell(cell: &str) -> Vec<Distinctive> {
    let cell = cell.trim().trim_start_matches('#');
    if (MIN_REFERENCE_LENGTH..=MAX_TOKEN_LENGTH).contains(&cell.len())
        && let Some((_, token)) = tokens(cell)
            .into_iter()
            .find(|(place, _)| place.len() == cell.len())
    {
        return vec![token];
    }
    if cell.matches(' ').nth(MIN_WORDS - 2).is_none() {
        return Vec::new();
    }
    let lines = cell[..cell.floor_char_boundary(MAX_CELL_BYTES)]
        .lines()
        .map(as_read)
        .collect::<Vec<_>>();
    let sentences = lines
        .iter()
        .flat_map(|it| it.split(". "))
        .flat_map(|it| it.split(['!', '?']));
    sentences.filter_map(sentence).collect()
}

fn sentence(text: &str) -> Option<Distinctive> {
    text.trim().matches(' ').nth(MIN_WORDS - 2)?;
    let words = Some(words(text)).filter(|it| it.len() >= MIN_WORDS)?;
    let mut uncommon = words
        .iter()
        .enumerate()
        .filter(|(_, (_, word))| is_uncommon(word));
    let last_needed = uncommon.nth(MIN_UNCOMMON_WORDS - 1)?.0;
    let needed = &words[..words.len().min(ENOUGH_WORDS).max(last_needed + 1)];
    let start = needed[0].0.start;
    Some(Distinctive {
        kind: ValueKind::Sentence,
        key: Vec::from_iter(needed.iter().map(|it| it.1.as_str())).join(" "),
        spelling: text[start..needed.last()?.0.end].into(),
        whole: text[start..words.last()?.0.end].into(),
    })
}

fn is_uncommon(word: &str) -> bool {
    word.chars().all(char::is_alphabetic) && !is_common_word(word)
}

/// Whether any support conversation may use this word.
pub fn is_common_word(word: &str) -> bool {
    static COMMON: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        include_str!("common_words.txt")
            .split_whitespace()
            .collect()
    });
    let endings = [
        "", "s", "es", "ed", "ing", "ly", "led", "ped", "ted", "ling", "ping", "ting", "ied", "ies",
    ];
    let mut stems = endings.iter().filter_map(|it| word.strip_suffix(it));
    let is_common = |stem: &str| {
        stem.len() < 4
            || ["", "e", "y"]
                .iter()
                .any(|it| COMMON.contains(&*format!("{stem}{it}")))
    };
    stems.any(is_common)
}

/// The runs of letters and digits, in lower case.
pub(crate) fn words(text: &str) -> Vec<(Range<usize>, String)> {
    let (mut words, mut start) = (Vec::new(), None);
    for (at, it) in text.char_indices().chain([(text.len(), ' ')]) {
        match (it.is_alphanumeric(), start) {
            (true, None) => start = Some(at),
            (false, Some(from)) => {
                words.push((from..at, text[from..at].to_lowercase()));
                start = None;
            }
            _ => {}
        }
    }
    words
}

/// The emails, phone numbers and references in a text, with their places. Some may overlap.
pub(crate) fn tokens(text: &str) -> Vec<(Range<usize>, Distinctive)> {
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [
            r"[A-Za-z0-9][A-Za-z0-9._+-]*@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+",
            r"\+?\(?[0-9](?:[ ().'/-]{0,2}[0-9]){8,}",
            r"[A-Za-z0-9]+(?:[_-][A-Za-z0-9]+)*",
            r"[A-Za-z0-9_-]+(?:/[A-Za-z0-9_-]+)+",
        ]
        .map(|it| Regex::new(it).expect("a valid pattern"))
    });
    let [email, phone, references @ ..] = &*PATTERNS;
    let (mut found, mut is_email) = (Vec::new(), vec![false; text.len()]);
    for it in email.find_iter(text) {
        is_email[it.range()].fill(true);
        let key = it.as_str().to_lowercase();
        let mailbox = key.split('@').next();
        if !GENERIC_MAILBOXES
            .split_whitespace()
            .any(|it| Some(it) == mailbox)
        {
            found.push((
                it.range(),
                Distinctive::token(ValueKind::Email, it.as_str(), key),
            ));
        }
    }
    for it in phone.find_iter(text).filter(|it| !is_email[it.start()]) {
        found.extend(phones(text, it.range()));
    }
    for it in references.iter().flat_map(|it| it.find_iter(text)) {
        let token = it.as_str();
        let kind = match () {
            () if is_email[it.start()] => continue,
            () if is_reference(token) => ValueKind::Reference,
            () if is_capitals(token)
                && !is_common_word(&token.to_lowercase())
                && !is_example(token) =>
            {
                ValueKind::Code
            }
            () => continue,
        };
        found.push((
            it.range(),
            Distinctive::token(kind, token, token.to_lowercase()),
        ));
    }
    found
}

fn is_capitals(token: &str) -> bool {
    token.len() >= MIN_REFERENCE_LENGTH
        && token
            .bytes()
            .all(|it| it.is_ascii_uppercase() || it.is_ascii_digit())
        && token.contains(|it: char| it.is_ascii_uppercase())
}

/// The columns in which nearly every one of these rows has capitals of its own, all of one length.
pub fn code_columns(rows: &[Row]) -> Vec<&String> {
    let has_codes = |column: &&String| {
        let texts = Vec::from_iter(rows.iter().filter_map(|row| row.get(*column)?.as_str()));
        let codes = texts
            .iter()
            .filter(|it| is_capitals(it) && it.len() == texts[0].len());
        texts.len() >= MIN_ROWS_OF_CODES
            && 10 * HashSet::<_>::from_iter(codes).len() >= 9 * texts.len()
    };
    rows.iter()
        .take(1)
        .flat_map(Row::keys)
        .filter(has_codes)
        .collect()
}

/// Another number may follow a phone number, so each group of digits may be its last.
fn phones(text: &str, run: Range<usize>) -> Vec<(Range<usize>, Distinctive)> {
    static OTHER_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        let (date, decimal, ip) = (
            r"[0-9]{4}[-/.][0-9]{2}[-/.][0-9]{2}(?: .*)?",
            r"[0-9]+\.[0-9]+",
            r"(?:[0-9]{1,3}\.){3}[0-9]{1,3}",
        );
        let unix_time = "1[0-9]{9}(?:[0-9]{3})?";
        Regex::new(&format!("^(?:{date}|{decimal}|{ip}|{unix_time})$")).expect("a valid pattern")
    });
    let (mut found, mut digits) = (Vec::new(), String::new());
    if text[..run.start].ends_with(char::is_alphanumeric) {
        return found;
    }
    for at in run
        .clone()
        .filter(|&at| text.as_bytes()[at].is_ascii_digit())
        .take(MAX_PHONE_DIGITS)
    {
        digits.push(text.as_bytes()[at].into());
        let (key, spelling) = (
            &digits[digits.len().saturating_sub(PHONE_DIGITS)..],
            &text[run.start..=at],
        );
        let is_whole =
            key.len() == PHONE_DIGITS && !text[at + 1..].starts_with(char::is_alphanumeric);
        if is_whole && !is_example(key) && !OTHER_NUMBER.is_match(spelling) {
            found.push((
                run.start..at + 1,
                Distinctive::token(ValueKind::Phone, spelling, key.into()),
            ));
        }
    }
    found
}

/// Digits that anyone would write to show a format.
fn is_example(text: &str) -> bool {
    ["1234", "0000000", "9999999"]
        .iter()
        .any(|it| text.contains(it))
}

/// Codes such as `ORD-20417`, `K7Q2M` and `pi_3Nk8f2Lq9x`, but no word, version, date or UUID.
fn is_reference(token: &str) -> bool {
    if !(MIN_REFERENCE_LENGTH..=MAX_TOKEN_LENGTH).contains(&token.len())
        || !token.contains(|it: char| it.is_ascii_digit())
    {
        return false;
    }
    let parts = Vec::from_iter(token.split(['-', '_', '/']));
    let is_digits = |part: &str| part.bytes().all(|it| it.is_ascii_digit());
    let is_year =
        |part: &str| part.starts_with("20") && matches!(part.len(), 4 | 8) && is_digits(part);
    let switches = |part: &str| {
        part.as_bytes()
            .windows(2)
            .filter(|it| it[0].is_ascii_digit() != it[1].is_ascii_digit())
            .count()
    };
    let is_uuid = parts.iter().map(|it| it.len()).eq([8, 4, 4, 4, 12]);
    let is_time = token.get(..4).is_some_and(is_year) && token.get(10..11) == Some("T");
    if is_uuid || is_time || parts.iter().all(|it| is_digits(it)) || is_example(token) {
        return false;
    }
    if token.contains(|it: char| it.is_ascii_lowercase()) {
        return parts.iter().any(|it| {
            (it.len() >= 8 && switches(it) >= 3) || (it.len() >= 5 && is_digits(it) && !is_year(it))
        });
    }
    let digits = parts
        .iter()
        .filter(|it| !is_year(it))
        .flat_map(|it| it.bytes())
        .filter(u8::is_ascii_digit);
    let letters = token
        .split(|it: char| !it.is_ascii_alphabetic())
        .next()
        .unwrap_or_default();
    !STANDARDS.contains(&letters)
        && ((digits.count() >= 3 && token.len() >= 6)
            || parts.iter().any(|it| it.len() >= 5 && switches(it) >= 2))
}
