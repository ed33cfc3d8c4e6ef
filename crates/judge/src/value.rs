//! Comparing and walking JSON values.

use serde_json::{Map, Number, Value};
use unicode_normalization::UnicodeNormalization;

pub type Row = Map<String, Value>;

/// How deep a user's file or an agent's answer may nest.
pub const MAX_DEPTH: usize = 64;

/// A string as it is, and anything else as JSON.
pub fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A key as text, so that `7`, `7.0` and `"7"` name one row.
pub(crate) fn key_text(key: &Value) -> String {
    key.as_number().map_or_else(|| text_of(key), decimal)
}

/// The value at a column or a dotted path; a number steps into a list.
pub fn lookup<'a>(row: &'a Row, path: &str) -> Option<&'a Value> {
    row.get(path).or_else(|| {
        let (column, rest) = path.split_once('.')?;
        descend(row.get(column)?, rest)
    })
}

pub fn descend<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(value, |value, step| match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        other => other.get(step),
    })
}

/// Equality with numbers compared by value, and a missing member the same as a null one.
pub(crate) fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => decimal(a) == decimal(b),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => members(a, b).all(|(_, old, new)| same(old, new)),
        _ => a == b,
    }
}

/// Whether a row has all the values that a case names.
pub fn holds(row: &Row, wanted: &Row) -> bool {
    (wanted.iter())
        .all(|(path, value)| is_named_by(lookup(row, path).unwrap_or(&Value::Null), value))
}

/// Copies `wanted`, taking the row's spelling of any text that differs only in spacing, letter
/// case, quotes or number separators.
pub(crate) fn respelled(wanted: &Row, row: &Row) -> Row {
    let plain = |value: &Value| {
        let letters = text_of(value).to_lowercase();
        let is_kept = |it: &char| !it.is_whitespace() && !"\"'“”„‘’«»".contains(*it);
        String::from_iter(letters.nfc().filter(is_kept))
    };
    let is_alike = |stored: &Value, typed: &Value| {
        let (stored, typed) = (plain(stored), plain(typed));
        stored == typed || is_same_amount(&stored, &typed)
    };
    let respell = |(path, value): (&String, &Value)| {
        let stored = lookup(row, path).filter(|it| value.is_string() && is_alike(it, value));
        (path.clone(), stored.unwrap_or(value).clone())
    };
    wanted.iter().map(respell).collect()
}

/// Whether `typed` is the number `stored` with a currency sign, or with separators in either
/// convention: `4,550.00` or `4.550,00`.
fn is_same_amount(stored: &str, typed: &str) -> bool {
    let number = |text: &str| {
        let is_plain = text.chars().all(|c| c.is_ascii_digit() || "-.".contains(c));
        // Beyond 15 digits, different numbers can parse to the same float.
        text.parse::<f64>()
            .ok()
            .filter(|_| is_plain && text.len() <= 16)
    };
    let amount = typed.trim_matches(['$', '€', '£', '¥']);
    let is_formatted = amount != typed || typed.contains([',', '.']);
    let readings = [
        amount.replace(',', ""),
        amount.replace('.', "").replace(',', "."),
    ];
    let readings = &readings[..if amount.contains(',') { 2 } else { 1 }];
    is_formatted
        && number(stored).is_some_and(|it| readings.iter().any(|text| number(text) == Some(it)))
}

/// Whether a stored value equals the one that a case names. `"4500"` equals `4500`, and both
/// encodings of `é` are equal, so that how a file was typed never fails an agent.
pub fn is_named_by(stored: &Value, wanted: &Value) -> bool {
    match (stored, wanted) {
        (Value::Number(number), Value::String(text))
        | (Value::String(text), Value::Number(number)) => {
            let number = decimal(number);
            let padding = text
                .strip_prefix(&number)
                .and_then(|rest| match number.contains('.') {
                    false if !rest.is_empty() => rest.strip_prefix('.'),
                    _ => Some(rest),
                });
            padding.is_some_and(|zeros| zeros.bytes().all(|digit| digit == b'0'))
        }
        (Value::String(stored), Value::String(wanted)) => {
            stored == wanted || !wanted.is_ascii() && stored.nfc().eq(wanted.nfc())
        }
        _ => same(stored, wanted),
    }
}

/// Whole floats print without a fraction, and integers never pass through a float.
fn decimal(number: &Number) -> String {
    match number.as_f64() {
        Some(float) if number.is_f64() => (float + 0.0).to_string(),
        _ => number.to_string(),
    }
}

/// Each name in either row, with its value in both.
fn members<'a>(a: &'a Row, b: &'a Row) -> impl Iterator<Item = (&'a str, &'a Value, &'a Value)> {
    let get = |row: &'a Row, name: &str| row.get(name).unwrap_or(&Value::Null);
    let only_in_b = b.keys().filter(|name| !a.contains_key(*name));
    (a.keys().chain(only_in_b)).map(move |name| (name.as_str(), get(a, name), get(b, name)))
}

/// The dotted paths at which two rows differ.
pub fn changed_paths(old: &Row, new: &Row) -> Vec<String> {
    let empty = Row::new();
    let mut paths = Vec::new();
    for (name, old, new) in members(old, new).filter(|(_, old, new)| !same(old, new)) {
        let inner = match (old, new) {
            (Value::Object(old), Value::Object(new)) => changed_paths(old, new),
            (Value::Null, Value::Object(only)) | (Value::Object(only), Value::Null) => {
                changed_paths(&empty, only)
            }
            (Value::Array(old), Value::Array(new)) => {
                changed_paths(&by_position(old), &by_position(new))
            }
            _ => Vec::new(),
        };
        if inner.is_empty() {
            paths.push(name.to_owned());
        }
        paths.extend(inner.iter().map(|path| format!("{name}.{path}")));
    }
    paths
}

fn by_position(items: &[Value]) -> Row {
    let positions = (0..items.len()).map(|position| position.to_string());
    positions.zip(items.iter().cloned()).collect()
}

/// Whether `path` is `parent`, or lies inside it.
pub(crate) fn is_under(path: &str, parent: &str) -> bool {
    let rest = path.strip_prefix(parent);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Rewrites every string in a value, in place.
pub fn each_string(value: &mut Value, rewrite: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => rewrite(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_string(item, rewrite)),
        Value::Object(row) => row.values_mut().for_each(|item| each_string(item, rewrite)),
        _ => {}
    }
}

/// A row's values as one text, for searching.
pub fn row_text<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    let texts: Vec<String> = values.into_iter().map(text_of).collect();
    texts.join("\n")
}

/// An estimate of a value's size in bytes. Limits depend on it, so it is the same on every machine.
pub(crate) fn size_in_memory(value: &Value) -> usize {
    const EACH: usize = 72;
    EACH + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size_in_memory).sum(),
        Value::Object(row) => (row.iter())
            .map(|(name, value)| EACH + name.len() + size_in_memory(value))
            .sum(),
        _ => 0,
    }
}
