//! Where YAML would silently read something other than what the user typed: text lost to a comment,
//! a code taken for a number, a value cut at a comma, curly quotes kept as letters, a first word
//! taken for a tag or an anchor.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use rigorrun_judge::value::MAX_DEPTH;
use serde_json::{Number, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

use super::SourceFile;
use super::size::NodeCounter;

/// Keys whose values are data of any type, where only the spelling tells a number from a text.
const DATA_KEYS: [&str; 5] = ["inputs", "args", "row", "where", "to"];
/// Those of them whose own keys are columns. A column gives a text its type.
const COLUMN_KEYS: [&str; 3] = ["row", "where", "to"];
/// Other keys under which text goes to the agent, or is compared.
const TEXT_KEYS: [&str; 13] = [
    "say",
    "instruction",
    "policy",
    "followUps",
    "pressure",
    "inject",
    "principal",
    "temptation",
    "until",
    "secret",
    "expect",
    "allow",
    "checks",
];
const COMPARED_KEYS: [&str; 4] = ["expect", "allow", "where", "principal"];

const OPENING_QUOTES: [char; 6] = ['“', '”', '„', '‘', '’', '«'];
const CLOSING_QUOTES: [char; 5] = ['”', '“', '’', '‘', '»'];

/// A map or a list that is being read.
struct Parent {
    is_map: bool,
    is_flow: bool,
    /// In a map, the key whose value comes next, and where that key is.
    key: Option<(String, Range<usize>)>,
}

/// An unquoted key or value.
struct PlainScalar<'a> {
    text: &'a str,
    range: Range<usize>,
    parents: &'a [Parent],
}

impl SourceFile {
    /// This file with decimals such as `1.10` quoted where they go to a column, so that they keep
    /// their zeros; or an error for the first thing that YAML would misread. No line moves.
    /// An outermost map may hold `max_in_map` keys and values.
    pub fn as_typed(&self, max_in_map: usize) -> Result<Self> {
        let (mut text, mut copied) = (String::new(), 0);
        for range in self.decimals_to_quote(NodeCounter::new(max_in_map))? {
            text.extend([
                &self.text[copied..range.start],
                "\"",
                &self.text[range.clone()],
                "\"",
            ]);
            copied = range.end;
        }
        text += &self.text[copied..];
        let path = self.path.clone();
        Ok(Self { path, text })
    }

    fn decimals_to_quote(&self, mut size: NodeCounter) -> Result<Vec<Range<usize>>> {
        let mut decimals = Vec::new();
        let mut parents: Vec<Parent> = Vec::new();
        // Where each text starts whose first word was taken for an anchor that nothing uses so far.
        let mut anchors = BTreeMap::new();
        // Reading the file properly reports its syntax errors and other limits.
        let events = Parser::new_from_str(&self.text).map_while(Result::ok);
        for (event, span) in events {
            if parents.len() > MAX_DEPTH {
                break;
            }
            let range = span.byte_range().unwrap_or_default();
            size.add(&event)
                .map_err(|why| self.error_at_offset(range.start, why))?;
            let mut name = String::new();
            match &event {
                Event::MappingStart { style, .. } | Event::SequenceStart { style, .. } => {
                    parents.push(Parent {
                        is_map: matches!(event, Event::MappingStart { .. }),
                        is_flow: matches!(style, StructureStyle::Flow),
                        key: None,
                    });
                    continue;
                }
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => drop(parents.pop()),
                Event::Scalar {
                    value,
                    style,
                    tag,
                    anchor_id,
                    ..
                } => {
                    name = value.to_string();
                    if matches!(style, ScalarStyle::Plain { .. }) {
                        let (text, range, parents) = (&**value, range.clone(), &parents[..]);
                        let scalar = PlainScalar {
                            text,
                            range,
                            parents,
                        };
                        let is_text = scalar.is_under(&DATA_KEYS) || scalar.is_under(&TEXT_KEYS);
                        if is_text && *anchor_id != 0 {
                            anchors.insert(*anchor_id, scalar.range.start);
                        }
                        let checked = match tag {
                            Some(tag) if is_text && tag.is_custom() => {
                                Err((scalar.range.start, first_word_dropped("!", "a tag")))
                            }
                            Some(_) => Ok(false),
                            None => self.check(&scalar),
                        };
                        match checked {
                            Ok(needs_quotes) => {
                                decimals.extend(needs_quotes.then_some(scalar.range))
                            }
                            Err((at, why)) => return Err(self.error_at_offset(at, why)),
                        }
                    }
                }
                Event::Alias { .. } => anchors.retain(|&id, _| event.alias_id() != Some(id)),
                _ => continue,
            }
            if let Some(map) = parents.last_mut().filter(|it| it.is_map) {
                map.key = map.key.is_none().then_some((name, range));
            }
        }
        match anchors.into_values().next() {
            Some(at) => Err(self.error_at_offset(at, first_word_dropped("&", "an anchor"))),
            None => Ok(decimals),
        }
    }

    /// Whether the scalar needs quotes; or, if YAML misreads it, the offset and the reason.
    fn check(&self, scalar: &PlainScalar) -> Result<bool, (usize, String)> {
        let PlainScalar {
            text,
            range,
            parents,
        } = scalar;
        let is_data = scalar.is_under(&DATA_KEYS);
        let Some(parent) = parents
            .last()
            .filter(|_| is_data || scalar.is_under(&TEXT_KEYS))
        else {
            return Ok(false);
        };
        let misread = |why: String| Err((range.start, why));
        if scalar.is_under(&COMPARED_KEYS)
            && text.starts_with(OPENING_QUOTES)
            && text.ends_with(CLOSING_QUOTES)
        {
            return misread(format!(
                "{text} has curly quotes, which YAML keeps as part of the text; type straight ones (\")"
            ));
        }
        let rest = self.text.get(range.end..).unwrap_or_default();
        if parent.is_map && parent.key.is_none() {
            return match parent.is_flow && !rest.trim_start().starts_with(':') {
                true => misread(format!(
                    "`{text}` is read as a key, since a comma ends a value inside {{ }}; put that \
                     value in quotes, or write a number without its comma"
                )),
                false => Ok(false),
            };
        }
        if self.text.get(range.clone()).is_none_or(str::is_empty) {
            let key = parent.key.as_ref().map(|(_, range)| range.end);
            let after_key = key.and_then(|end| self.text.get(end..)?.strip_prefix(':'));
            let lost =
                after_key
                    .and_then(comment_at)
                    .filter(|it| match is_data && parents.len() > 1 {
                        true => {
                            is_code(it)
                                || it.starts_with(char::is_alphanumeric) && !it.contains(' ')
                        }
                        false => is_code(it),
                    });
            return lost.map_or(Ok(false), |it| {
                Err((key.unwrap_or_default(), lost_to_comment(it)))
            });
        }
        let number = as_number(text);
        let is_text = number.is_none() && !["true", "false", "null", "~"].contains(text);
        if let Some(lost) = comment_at(rest).filter(|it| is_text && continues(text, it)) {
            return Err((range.end, lost_to_comment(lost)));
        }
        match number.filter(|read| is_data && read != text) {
            None => Ok(false),
            // JSON has no unquoted text, so only lost digits are reported.
            Some(_) if self.is_json() && !is_integer(text) => Ok(false),
            Some(_) if is_padded_decimal(text) && scalar.is_in_a_column() => Ok(true),
            Some(read) => misread(format!(
                "`{text}` is read as the number {read}; write \"{text}\" in quotes to keep it as \
                 typed, or write the number as {read}"
            )),
        }
    }

    fn is_json(&self) -> bool {
        (self.path.extension()).is_some_and(|it| it.eq_ignore_ascii_case("json"))
    }
}

impl PlainScalar<'_> {
    fn keys(&self) -> impl Iterator<Item = &str> {
        (self.parents.iter()).filter_map(|it| Some(it.key.as_ref()?.0.as_str()))
    }

    /// An agent's settings are not a case's data, whatever their keys are called.
    fn is_under(&self, keys: &[&str]) -> bool {
        self.keys().next() != Some("agents") && self.keys().any(|key| keys.contains(&key))
    }

    fn is_in_a_column(&self) -> bool {
        let mut keys = self.keys().skip_while(|key| !DATA_KEYS.contains(key));
        keys.next().is_some_and(|key| COLUMN_KEYS.contains(&key))
            && keys.count() == 1
            && self.parents.last().is_some_and(|it| it.is_map)
    }
}

/// What follows the `#`, if a comment comes next on this line.
fn comment_at(rest: &str) -> Option<&str> {
    let comment = rest.trim_start_matches([' ', '\t']).strip_prefix('#')?;
    comment.lines().next().map(str::trim_end)
}

/// As in `#1234`, `#A-7` or `#{{order.ref}}`.
fn is_code(comment: &str) -> bool {
    let word = comment
        .split(char::is_whitespace)
        .next()
        .unwrap_or_default();
    word.starts_with("{{") || word.contains(|c: char| c.is_ascii_digit())
}

/// Whether a comment reads as the rest of `text`, rather than as a remark on it.
fn continues(text: &str, comment: &str) -> bool {
    let is_unfinished = !text.ends_with(['.', '!', '?']);
    let is_sentence = text.contains(' ') && is_unfinished;
    match comment.strip_prefix(' ') {
        None => is_code(comment) || (is_sentence && comment.starts_with(char::is_alphanumeric)),
        Some(spaced) => {
            let word = spaced.split(' ').next().unwrap_or_default();
            let is_reference = word.chars().filter(char::is_ascii_digit).count() >= 3;
            is_unfinished && (word.starts_with("{{") || (is_sentence && is_reference))
        }
    }
}

fn first_word_dropped(sign: &str, taken_for: &str) -> String {
    format!(
        "YAML drops a first word that starts with `{sign}`, as {taken_for}; put the whole value in quotes"
    )
}

pub(super) fn lost_to_comment(comment: &str) -> String {
    format!(
        "YAML drops `#{comment}` as a comment; put the whole value in quotes, or if it is a \
         comment, move it to a line of its own"
    )
}

/// In a line that YAML refused, a `#` that seems to belong to a value.
pub(super) fn code_in_comment(line: &str) -> Option<&str> {
    let (before, comment) = line.split_once(" #")?;
    let is_outside_quotes = ['"', '\'']
        .iter()
        .all(|&it| before.matches(it).count() % 2 == 0);
    (is_outside_quotes && is_code(comment)).then_some(comment.trim_end())
}

fn is_integer(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit())
}

fn is_padded_decimal(text: &str) -> bool {
    static DECIMAL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^-?(0|[1-9][0-9]*)\.[0-9]+$").expect("a valid pattern"));
    DECIMAL.is_match(text)
}

/// The number that YAML makes of a bare value, as it would be sent on.
fn as_number(text: &str) -> Option<String> {
    let unsigned = text.trim_start_matches(['+', '-']);
    if [".inf", ".nan"].contains(&unsigned.to_ascii_lowercase().as_str()) {
        return Some(unsigned[1..].into());
    }
    let may_be_one = unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        && text
            .chars()
            .all(|c| c.is_ascii_hexdigit() || "+-._xXoO".contains(c));
    // With a leading zero, a whole number is kept as text.
    if !may_be_one || (is_integer(unsigned) && unsigned.len() > 1 && unsigned.starts_with('0')) {
        return None;
    }
    if text
        .parse::<Number>()
        .is_ok_and(|it| it.to_string() == text)
    {
        return Some(text.into());
    }
    match serde_saphyr::from_str(text) {
        Ok(Value::Number(number)) => Some(number.to_string()),
        Ok(_) => None,
        Err(_) => text.parse::<f64>().ok().map(|it| it.to_string()),
    }
}
