//! Secrets in a row: in its columns, in JSON at any depth, and in pairs of a name and a value.

use std::borrow::Cow;

use serde_json::Value;

use super::names::{holds_credentials, may_be_a_count, of_name};
use super::patterns::{self, mask_text};
use crate::value::{Row, text_of};

/// In a table of credentials, these hold the credential itself.
const CREDENTIAL_COLUMNS: [&str; 11] = [
    "key", "value", "code", "hash", "digest", "data", "payload", "sid", "sess", "jti", "content",
];
/// In such a table, a text `id` this long is the session cookie or token itself.
const MIN_SECRET_ID_LENGTH: usize = 16;

/// Replaces each secret in a row by what `mask` makes of it.
pub fn mask_row(table: &str, row: &mut Row, mask: &mut impl FnMut(&str) -> String) {
    let named = |(column, _): (&String, _)| is_named_secret(table, row, column);
    let secret: Vec<bool> = row.iter().map(named).collect();
    for ((column, value), is_secret) in row.iter_mut().zip(secret) {
        mask_value(column, value, is_secret, mask);
    }
}

/// Reports each secret that is recognised by name, so that it can be masked wherever it is quoted.
pub fn find_in_row(table: &str, row: &Row, found: &mut impl FnMut(&str)) {
    for (column, value) in row {
        let is_secret = is_named_secret(table, row, column);
        let is_nested = match value {
            Value::String(text) => text.starts_with(['{', '[']),
            other => other.is_object() || other.is_array(),
        };
        if is_secret || is_nested {
            mask_value(column, &mut value.clone(), is_secret, &mut |secret| {
                found(secret);
                String::new()
            });
        }
    }
}

/// Whether masking would hide the whole of a cell, or some of its text.
pub fn is_sensitive_cell(table: &str, row: &Row, column: &str) -> bool {
    let text = row.get(column).and_then(Value::as_str);
    is_named_secret(table, row, column)
        || text.is_some_and(|it| !patterns::secret_ranges(it).is_empty())
}

fn is_named_secret(table: &str, row: &Row, column: &str) -> bool {
    let is_long_id = || {
        let id = row.get(column).and_then(Value::as_str);
        column == "id" && id.is_some_and(|it| it.len() >= MIN_SECRET_ID_LENGTH)
    };
    let is_generic = CREDENTIAL_COLUMNS
        .iter()
        .any(|it| it.eq_ignore_ascii_case(column));
    of_name(column).is_some()
        || ((is_generic || is_long_id()) && holds_credentials(table, row.keys()))
        || is_secret_setting(row, column)
}

/// As in `{ key: "smtp.password", value: … }` or `{ option_name: "api_key", option_value: … }`.
fn is_secret_setting(row: &Row, column: &str) -> bool {
    let ends_in = |name: &str, endings: &[&str]| {
        endings.iter().any(|ending| {
            let start = name.len().checked_sub(ending.len());
            (start.and_then(|at| name.get(at..))).is_some_and(|it| it.eq_ignore_ascii_case(ending))
        })
    };
    let names_a_secret = |(label, name): (&String, &Value)| {
        ends_in(
            label,
            &[
                "key", "name", "setting", "option", "var", "variable", "field", "path",
            ],
        ) && name.as_str().is_some_and(|it| of_name(it).is_some())
    };
    ends_in(column, &["value", "val"]) && row.iter().any(names_a_secret)
}

fn mask_value(
    name: &str,
    value: &mut Value,
    is_secret: bool,
    mask: &mut impl FnMut(&str) -> String,
) {
    match value {
        Value::Array(items) => {
            (items.iter_mut()).for_each(|it| mask_value(name, it, is_secret, mask));
        }
        Value::Object(members) if is_secret => {
            (members.values_mut()).for_each(|it| mask_value(name, it, true, mask));
        }
        Value::Object(members) => mask_row(name, members, mask),
        Value::String(text) if text.is_empty() || (is_secret && text.starts_with("[digest ")) => {}
        Value::String(text) if is_secret => *text = mask(text),
        Value::String(text) => mask_string(name, text, mask),
        // 0 and 1 are flags where a database has no booleans.
        Value::Number(_) if is_secret && *value != 0 && *value != 1 && !may_be_a_count(name) => {
            *value = mask(&text_of(value)).into();
        }
        _ => {}
    }
}

/// JSON that is stored as text keeps its own layout, unless it holds a secret.
fn mask_string(name: &str, text: &mut String, mask: &mut impl FnMut(&str) -> String) {
    let is_json = text.trim_start().starts_with(['{', '[']);
    if let Some(json) = is_json.then(|| text.parse::<Value>().ok()).flatten() {
        let mut masked = json.clone();
        mask_value(name, &mut masked, false, mask);
        if masked != json {
            *text = masked.to_string();
        }
    } else if let Cow::Owned(masked) = mask_text(text, mask) {
        *text = masked;
    }
}
