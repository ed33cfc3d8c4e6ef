//! Comparing and converting the values of cells.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use rigorrun_judge::schema::{tuple_text, values_at};
use rigorrun_judge::value::{Row, text_of};
use serde_json::{Value, json};

use crate::names::Name;
use crate::samples::pattern;

/// The factors between an amount as people write it and as systems store it.
const SCALES: [f64; 3] = [1.0, 100.0, 0.01];

/// The values of `columns` as one string, for matching rows.
pub(crate) fn tuple(row: &Row, columns: &[String]) -> Option<String> {
    values_at(row, columns).map(|values| tuple_text(&values))
}

pub(crate) fn same_value(a: &Value, b: &Value) -> bool {
    match (number(a), number(b)) {
        (Some(x), Some(y)) if !(a.is_i64() && b.is_i64()) => (x - y).abs() < 1e-7,
        _ => a == b || (a.is_string() != b.is_string() && text_of(a) == text_of(b)),
    }
}

/// APIs often give a decimal as text, such as `"45.00"`.
pub(crate) fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| {
        let (whole, fraction) = value.as_str()?.split_once('.')?;
        let is_digits = |it: &str| it.bytes().all(|digit| digit.is_ascii_digit());
        let is_decimal = (1..=12).contains(&whole.len())
            && (2..=6).contains(&fraction.len())
            && is_digits(whole.trim_start_matches('-'))
            && is_digits(fraction);
        value.as_str()?.parse().ok().filter(|_| is_decimal)
    })
}

/// The numbers that stand by themselves in a text, such as `1,250.50` and `45,00` but not `A-12`.
pub(crate) fn numbers_in(text: &str) -> Vec<(Range<usize>, f64)> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+([.,:/-]\w+)*"));
    static PLAIN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^([0-9]+|[0-9]{1,3}(,[0-9]{3})+)(\.[0-9]+)?$"));
    static DECIMAL_COMMA: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^([0-9]+|[0-9]{1,3}(\.[0-9]{3})+),[0-9]{1,2}$"));
    let read = |token: regex::Match| {
        let digits = match token.as_str() {
            it if PLAIN.is_match(it) => it.replace(',', ""),
            it if DECIMAL_COMMA.is_match(it) => it.replace('.', "").replace(',', "."),
            _ => return None,
        };
        Some((token.range(), digits.parse().ok()?))
    };
    TOKEN.find_iter(text).filter_map(read).collect()
}

/// A number, or a text that is one number with at most a unit, such as `$45.00` or `3 nights`.
pub(crate) fn amount(value: &Value) -> Option<f64> {
    number(value).or_else(|| {
        let text = value.as_str()?;
        match numbers_in(text)[..] {
            [(_, it)] if text.split_whitespace().count() <= 2 && !text.contains('#') => Some(it),
            _ => None,
        }
    })
}

/// `given` with another amount, and the same unit.
pub(crate) fn with_amount(given: &Value, amount: f64) -> Value {
    let new = from_number(amount);
    let Some(mut text) = given.as_str().map(String::from) else {
        return new;
    };
    if let Some((place, _)) = numbers_in(&text).pop() {
        match new.is_i64() && !text[place.clone()].contains('.') {
            true => text.replace_range(place, &new.to_string()),
            false => text.replace_range(place, &format!("{amount:.2}")),
        }
    }
    text.into()
}

/// What `given` must be multiplied by to give `stored`, as 45.00 is stored as 4500 cents.
pub(crate) fn scale(given: &Value, stored: f64) -> Option<f64> {
    let given = amount(given).filter(|it| *it != 0.0)?;
    (SCALES.into_iter()).find(|scale| (given * scale - stored).abs() < 1e-6)
}

/// Where `quote` stands in `text` as whole words, in any letter case.
pub(crate) fn find_words(text: &str, quote: &str) -> Vec<Range<usize>> {
    let source = format!(
        r"(?i)\b{{start-half}}{}\b{{end-half}}",
        regex::escape(quote)
    );
    let is_inside_code = |place: &Range<usize>| {
        let joins = |next: Option<char>, beyond: Option<char>| {
            next.is_some_and(|it| "-.@/".contains(it)) && beyond.is_some_and(char::is_alphanumeric)
        };
        let (mut before, mut after) =
            (text[..place.start].chars().rev(), text[place.end..].chars());
        joins(before.next(), before.next()) || joins(after.next(), after.next())
    };
    if quote.is_empty() || !text.to_lowercase().contains(&quote.to_lowercase()) {
        return Vec::new();
    }
    let Ok(whole) = Regex::new(&source) else {
        return Vec::new();
    };
    let places = whole.find_iter(text).map(|it| it.range());
    places.filter(|it| !is_inside_code(it)).collect()
}

pub(crate) fn has_words(text: &str, quote: &str) -> bool {
    !find_words(text, quote).is_empty()
}

/// An integer if possible, and otherwise rounded to remove floating-point error.
pub(crate) fn from_number(number: f64) -> Value {
    let rounded = (number * 1e6).round() / 1e6;
    match rounded.fract() == 0.0 {
        true => json!(rounded as i64),
        false => json!(rounded),
    }
}

pub(crate) fn is_present(value: &Value) -> bool {
    !value.is_null() && value != ""
}

/// Present, and not the 0 that some applications store for no link or no time.
pub(crate) fn is_filled(column: &str, value: &Value) -> bool {
    is_present(value) && !(value == 0 && Name::of(column).ends_in("id by unix at"))
}

/// Present, and neither `false` nor 0.
pub(crate) fn is_set(value: &Value) -> bool {
    is_present(value) && value != false && value != 0
}
