//! `{{a.b}}` placeholders, filled once: a filled value is never searched again.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::value::{Row, lookup, text_of};

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\{\{ *([\p{L}_][\p{L}0-9_-]*(?:\.[\p{L}0-9_-]+)*) *\}\}").expect("a valid pattern")
});

/// Every name between double braces in a value's strings, dotted or not.
pub fn names(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) if text.contains("{{") => (PLACEHOLDER.captures_iter(text))
            .map(|found| found[1].to_owned())
            .collect(),
        Value::Array(items) => items.iter().flat_map(names).collect(),
        Value::Object(members) => members.values().flat_map(names).collect(),
        _ => Vec::new(),
    }
}

/// Fills a value's strings from `scope`. A placeholder that is the whole string keeps its type.
/// An unknown name without a dot stays as text; one with a dot is returned as the error.
pub fn fill(value: &mut Value, scope: &Row) -> Result<(), String> {
    match value {
        Value::String(text) if text.contains("{{") => {
            let whole = PLACEHOLDER.captures(text).filter(|found| found[0] == *text);
            match whole.and_then(|found| resolve(scope, &found[1])) {
                Some(typed) => *value = typed.clone(),
                None => fill_text(text, scope)?,
            }
            Ok(())
        }
        Value::Array(items) => items.iter_mut().try_for_each(|item| fill(item, scope)),
        Value::Object(row) => row.values_mut().try_for_each(|item| fill(item, scope)),
        _ => Ok(()),
    }
}

pub fn fill_text(text: &mut String, scope: &Row) -> Result<(), String> {
    if !text.contains("{{") {
        return Ok(());
    }
    let mut unknown = None;
    let filled =
        PLACEHOLDER.replace_all(text, |found: &Captures| match resolve(scope, &found[1]) {
            Some(Value::Null) => String::new(),
            Some(value) => text_of(value),
            None => {
                if found[1].contains('.') {
                    unknown.get_or_insert_with(|| found[1].to_owned());
                }
                found[0].to_owned()
            }
        });
    *text = filled.into_owned();
    unknown.map_or(Ok(()), Err)
}

/// `{{order}}` names no value, though `{{order.id}}` does.
fn resolve<'a>(scope: &'a Row, name: &str) -> Option<&'a Value> {
    lookup(scope, name).filter(|value| name.contains('.') || !value.is_object())
}
