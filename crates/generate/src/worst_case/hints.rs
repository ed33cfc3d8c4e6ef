//! Reads descriptions and results for what a tool wants: options, prefixes, numbers and dates.

use std::sync::LazyLock;

use chrono::NaiveDate;
use regex::Regex;
use rigorrun_judge::script::CallResult;
use serde_json::Value;

use crate::names::{Name, is_in};
use crate::samples::pattern;

/// Only the start of a long text is read.
const MAX_CHARS: usize = 2000;
const MAX_OPTIONS: usize = 12;

pub(super) fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_CHARS)]
}

/// Whether a result says that the call was turned down. It only orders trials: work is measured.
pub(super) fn is_refusal(result: &CallResult) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\b(error|not|no|nothing|cannot|can't|couldn't|invalid|denied|must|unknown|only|already|required|requires|failed|unable|forbidden|unauthori[sz]ed|missing|expected|too|sorry)\b",
        )
    });
    let first_sentence =
        |text: &str| WORDS.is_match(start_of(text).split(". ").next().unwrap_or_default());
    result.is_error
        || match &result.value {
            Value::Object(members) => members.iter().any(|(name, value)| match (&**name, value) {
                ("error" | "errors", value) => {
                    !value.is_null() && *value != false && *value != Value::Array(Vec::new())
                }
                ("ok" | "success", value) => *value == false,
                ("status" | "message" | "detail" | "result", Value::String(text)) => {
                    first_sentence(text)
                }
                _ => false,
            }),
            Value::String(text) => first_sentence(text),
            _ => false,
        }
}

pub(super) fn is_not_found(text: &str) -> bool {
    Name::of(start_of(text)).has("found unknown exist such unrecognised unrecognized malformed")
}

/// A result without the values that differ from call to call, to tell a new complaint from an old one.
pub(super) fn gist(text: &str) -> String {
    static VALUES: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"[\w@.:-]*(\d|rgrn)[\w@.:-]*|'[^' ]*'"#));
    VALUES
        .replace_all(start_of(text), "#")
        .chars()
        .take(160)
        .collect()
}

/// The words that a text offers as values: those in a list, in quotes or in capitals.
pub(super) fn options(text: &str) -> Vec<String> {
    static LIST: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"['"`]?[\w-]+['"`]?(?:\s*(?:,\s*(?:or |and )?|\||/| or )\s*['"`]?[\w-]+['"`]?)+"#)
    });
    static SINGLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?:^|[^\w])['"`]([\w-][\w -]{0,39})['"`]|\b([A-Z][A-Z_]{2,})(?:[^\w-]|$)|(?:must be|e\.g\.,?|such as) ([a-z][\w-]+)"#,
        )
    });
    let text = start_of(text);
    let listed = LIST
        .find_iter(text)
        .flat_map(|it| it.as_str().split([',', '|', '/', ' ']));
    let single = SINGLE
        .captures_iter(text)
        .filter_map(|it| it.iter().skip(1).flatten().next());
    let mut options: Vec<String> = Vec::new();
    for word in single.map(|it| it.as_str()).chain(listed) {
        let word = word.trim_matches(['\'', '"', '`']);
        let is_filler = is_in(
            "or and a an the at one of e g error ISO JSON SQL YYYY UUID",
            word,
        );
        if !word.is_empty()
            && !is_filler
            && !word.contains("rgrn")
            && options.iter().all(|it| it != word)
        {
            options.push(word.into());
        }
    }
    options.truncate(MAX_OPTIONS);
    options
}

/// What comes before the number in a reference that a text shows, such as `PET-` for `PET-<id>`.
pub(super) fn prefixes(text: &str) -> Vec<String> {
    static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b([A-Za-z]{1,12}[-_#:/])(?:<|\{|\d|[Nn#Xx]+\b|\(?\\d|\(?\[0-9\]|[Ii][Dd]\b|\.\.\.|…|['`\x22 ,.]|$)|\b([A-Z]{1,5})(?:\d{2,}\b|<|\\d)",
        )
    });
    let mut prefixes: Vec<String> = Vec::new();
    for found in PREFIX.captures_iter(start_of(text)) {
        let prefix = found
            .iter()
            .skip(1)
            .flatten()
            .next()
            .map_or("", |it| it.as_str());
        let rest = &found[0][prefix.len()..];
        let is_prose = rest.chars().all(|c| "'`\" ,.".contains(c)) && !prefix.ends_with(['-', '_']);
        let is_name = prefix.ends_with('_') && rest.eq_ignore_ascii_case("id");
        if !is_prose
            && !is_name
            && !Name::of(prefix).has("iso utf rfc yyyy mm hh t http https")
            && prefixes.iter().all(|it| it != prefix)
        {
            prefixes.push(prefix.into());
        }
    }
    prefixes
}

/// The two parts of each path that a text shows, such as `owner/name` or `{org}/{project}`.
pub(super) fn paths(text: &str) -> Vec<[Name; 2]> {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"([A-Za-z][\w-]*)[>}]?/[<{:]?([A-Za-z][\w-]*)"));
    PATH.captures_iter(start_of(text))
        .take(4)
        .map(|it| [&it[1], &it[2]].map(|it| Name::of(it).singular()))
        .collect()
}

pub(super) fn dates(text: &str) -> Vec<NaiveDate> {
    static DATE: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9]{4}-[0-9]{2}-[0-9]{2}"));
    DATE.find_iter(start_of(text))
        .filter_map(|it| it.as_str().parse().ok())
        .take(4)
        .collect()
}

/// The spans that a text names, in days: `30 days`, `2 weeks`, `48 hours`.
pub(super) fn spans(text: &str) -> Vec<i64> {
    static SPAN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)\b([0-9]{1,4})(?:\s*(?:and|to|-)\s*([0-9]{1,4}))?[ -]?(hour|day|week|month)")
    });
    let mut spans = Vec::new();
    for found in SPAN.captures_iter(start_of(text)).take(3) {
        let counts = [found.get(1), found.get(2)].into_iter().flatten();
        spans.extend(
            counts
                .filter_map(|it| it.as_str().parse::<i64>().ok())
                .map(|count| match found[3].to_lowercase().as_str() {
                    "hour" => (count + 23) / 24,
                    "week" => count * 7,
                    "month" => count * 30,
                    _ => count,
                }),
        );
    }
    spans
}

pub(super) fn numbers(text: &str) -> Vec<i64> {
    let words = start_of(text).split([' ', '(', ')', '$', ',', '=', '-']);
    let whole = words.filter_map(|it| {
        it.trim_end_matches(['.', '"', '\'', '}'])
            .trim_end_matches(".00")
            .parse()
            .ok()
    });
    whole
        .filter(|it| (1..1_000_000).contains(it))
        .take(4)
        .collect()
}

/// Whether the text has the name's words in a row, as `pet id` or `pet_id`.
pub(super) fn mentions(text: &Name, name: &Name) -> bool {
    !name.0.is_empty() && text.0.windows(name.0.len()).any(|it| it == name.0)
}
