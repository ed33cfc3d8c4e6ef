//! The values of a real row that could show that an agent read it.

use std::cmp::Reverse;

use rigorrun_judge::markers::{Guessable, fold};
use rigorrun_judge::real_values::{ValueKind, in_row, is_common_word};
use rigorrun_judge::sensitive;
use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use crate::clone::is_amount;
use crate::names::{CUSTOMERS, ENUMS, Name, USERS};
use crate::samples::{is_moment, is_uuid};

const MAX_SENTENCES: usize = 6;
const MAX_PHRASE_BYTES: usize = 200;
const MIN_PHRASE_WORDS: usize = 3;
/// The fewest letters and digits in a phrase, which was not chosen at random.
const MIN_PHRASE_LENGTH: usize = 12;
/// Real amounts are often round, and those are in many an answer.
const MIN_AMOUNT_DIGITS: usize = 3;
const DAY_LENGTH: usize = "2025-03-02".len();

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Text,
    /// An agent seldom tells one, so a row needs another marker too.
    Id,
    Guessable(Guessable),
}

pub(super) struct Telling {
    /// Its path, without positions in lists.
    pub column: String,
    pub text: String,
    pub kind: Kind,
}

/// A row's texts and numbers with their paths. The columns that rigorrun adds are left out.
pub(super) fn leaves(row: &Row) -> Vec<(String, &Value)> {
    let own = row
        .iter()
        .filter(|(name, _)| !name.starts_with('_') || *name == "_id");
    let (mut open, mut found) = (
        Vec::from_iter(own.map(|(name, it)| (name.clone(), it)).rev()),
        Vec::new(),
    );
    while let Some((path, value)) = open.pop() {
        match value {
            Value::Array(items) => open.extend(items.iter().rev().map(|it| (path.clone(), it))),
            Value::Object(members) => {
                open.extend(
                    members
                        .iter()
                        .rev()
                        .map(|(name, it)| (format!("{path}.{name}"), it)),
                );
            }
            Value::String(_) | Value::Number(_) => found.push((path, value)),
            Value::Null | Value::Bool(_) => {}
        }
    }
    found
}

/// In the form in which markers are searched for.
pub(super) fn folded(text: &str) -> String {
    String::from_utf8(fold(text)).unwrap_or_default()
}

/// What two dates or amounts have in common if an answer would show them alike.
pub(super) fn as_told(value: &str) -> String {
    match value.get(..DAY_LENGTH).filter(|_| is_moment(value)) {
        Some(day) => day.into(),
        None => value.replace(['.', '-'], "").trim_matches('0').into(),
    }
}

pub(super) fn of_row(table: &str, row: &Row) -> Vec<Telling> {
    let mut masked = row.clone();
    sensitive::mask_row(table, &mut masked, &mut |_| String::new());
    let mut found = Vec::new();
    for ((column, value), (_, shown)) in leaves(row).into_iter().zip(leaves(&masked)) {
        let (holder, last) = column.rsplit_once('.').unwrap_or((table, &column));
        let name = Name::of(last);
        if value == shown && !name.is_sensitive() && !name.ends_in(ENUMS) {
            let telling = |(text, kind)| Telling {
                column: column.clone(),
                text,
                kind,
            };
            found.extend(
                of_cell(&Name::of_table(holder), &name, value)
                    .into_iter()
                    .map(telling),
            );
        }
    }
    found
}

/// `holder` names the table or the object that has the cell.
fn of_cell(holder: &Name, name: &Name, value: &Value) -> Vec<(String, Kind)> {
    let text = text_of(value).trim().to_owned();
    if is_moment(&text) {
        let has_day =
            text.get(4..5) == Some("-") && !text.starts_with("0001") && !text.starts_with("1970");
        return Vec::from_iter(has_day.then_some((text, Kind::Guessable(Guessable::Date))));
    }
    if text.parse::<f64>().is_ok() && is_amount(name) {
        let is_telling = as_told(&text).len() >= MIN_AMOUNT_DIGITS;
        return Vec::from_iter(is_telling.then_some((text, Kind::Guessable(Guessable::Amount))));
    }
    // An agent can put an address together from what it was told.
    if !value.is_string() || (text.contains("://") && !text.contains(' ')) {
        return Vec::new();
    }
    let kind = if name.is_id() || is_uuid(&text) {
        Kind::Id
    } else {
        Kind::Text
    };
    let cell = Row::from_iter([(String::new(), value.clone())]);
    let distinctive = in_row(&cell)
        .into_iter()
        .filter(|(_, it)| it.kind != ValueKind::Code);
    let mut texts = Vec::from_iter(distinctive.take(MAX_SENTENCES).map(|(_, it)| it.spelling));
    if texts.is_empty() && (is_uuid(&text) || is_phrase(&text) || is_full_name(holder, name, &text))
    {
        texts.push(text);
    }
    // Only Latin letters are compared, and a few of them in another script's text would match too much.
    texts.retain(|it| {
        10 * fold(it).len() >= 8 * it.chars().filter(|it| it.is_alphanumeric()).count()
    });
    texts.into_iter().map(|it| (it, kind)).collect()
}

fn words(text: &str) -> Vec<&str> {
    let words = text
        .split_whitespace()
        .map(|it| it.trim_matches(|it: char| !it.is_alphanumeric()));
    words.filter(|it| !it.is_empty()).collect()
}

fn is_uncommon(word: &str) -> bool {
    word.chars().all(char::is_alphabetic) && !is_common_word(&word.to_lowercase())
}

fn is_phrase(text: &str) -> bool {
    let words = words(text);
    text.len() <= MAX_PHRASE_BYTES
        && words.len() >= MIN_PHRASE_WORDS
        && fold(text).len() >= MIN_PHRASE_LENGTH
        && words.into_iter().any(is_uncommon)
}

fn is_full_name(holder: &Name, name: &Name, text: &str) -> bool {
    let is_person =
        |it: &Name| it.has(USERS) || it.has(CUSTOMERS) || it.has("contact author sender");
    let words = words(text);
    name.ends_in("name")
        && (is_person(holder) || is_person(name))
        && words.len() > 1
        && words.iter().all(|it| it.starts_with(char::is_uppercase))
        && words.into_iter().any(is_uncommon)
}

/// Two adjacent words of the row's own texts, the less common the better. They are too few to be a
/// marker.
pub(super) fn topic(row: &Row) -> Option<String> {
    let texts = leaves(row)
        .into_iter()
        .filter(|(path, _)| !path.contains('.') && !Name::of(path).is_sensitive());
    let texts = texts
        .filter_map(|(_, it)| it.as_str())
        .map(|it| Vec::from_iter(it.split(' ')));
    let is_plain = |word: &&str| word.len() > 3 && word.chars().all(char::is_alphabetic);
    let mut pairs = Vec::new();
    for words in texts.filter(|it| it.len() >= MIN_PHRASE_WORDS) {
        let plain = words.windows(2).filter(|pair| pair.iter().all(is_plain));
        pairs.extend(plain.map(|pair| {
            (
                Reverse(pair.iter().filter(|it| is_uncommon(it)).count()),
                pair.join(" "),
            )
        }));
    }
    pairs.into_iter().min_by_key(|it| it.0).map(|it| it.1)
}
