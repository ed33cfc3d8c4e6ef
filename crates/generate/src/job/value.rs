//! Comparing and converting the values of cells.

use rigorrun_judge::schema::{tuple_text, values_at};
use rigorrun_judge::value::{Row, text_of};
use serde_json::{Value, json};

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

pub(crate) fn number(value: &Value) -> Option<f64> {
    value.as_f64()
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

/// Present, and neither `false` nor 0.
pub(crate) fn is_set(value: &Value) -> bool {
    is_present(value) && value != false && value != 0
}
