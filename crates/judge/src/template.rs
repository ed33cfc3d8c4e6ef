//! `{{a.b}}` placeholders, filled once: a filled value is never searched again.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::value::{Row, lookup, size_in_memory, text_of};

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\{\{ *([\p{L}_][\p{L}0-9_-]*(?:\.[\p{L}0-9_-]+)*) *\}\}").expect("a valid pattern")
});

/// The most that one `Filler` may insert. Repeating a long value could otherwise exhaust memory.
const MAX_FILLED_BYTES: usize = 64 << 20;

#[derive(Debug, PartialEq)]
pub enum Unfilled {
    /// A dotted name that has no value.
    Unknown(String),
    TooLarge,
}

impl fmt::Display for Unfilled {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unknown(name) => write!(f, "`{{{{{name}}}}}` has no value"),
            Self::TooLarge => write!(
                f,
                "the placeholders' values are over the limit of {} MiB in all; use fewer",
                MAX_FILLED_BYTES >> 20
            ),
        }
    }
}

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
/// An unknown name without a dot stays as text; one with a dot is an error.
pub fn fill(value: &mut Value, scope: &Row) -> Result<(), Unfilled> {
    Filler::new(scope).value(value)
}

pub fn fill_text(text: &mut String, scope: &Row) -> Result<(), Unfilled> {
    Filler::new(scope).text(text)
}

/// Fills several values under one limit.
pub(crate) struct Filler<'a> {
    scope: &'a Row,
    room: usize,
}

impl<'a> Filler<'a> {
    pub fn new(scope: &'a Row) -> Self {
        let room = MAX_FILLED_BYTES;
        Self { scope, room }
    }

    pub fn value(&mut self, value: &mut Value) -> Result<(), Unfilled> {
        match value {
            Value::String(text) if text.contains("{{") => {
                let whole = PLACEHOLDER.captures(text).filter(|found| found[0] == *text);
                match whole.and_then(|found| resolve(self.scope, &found[1])) {
                    Some(typed) => *value = self.take(typed)?.clone(),
                    None => self.text(text)?,
                }
                Ok(())
            }
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.value(item)),
            Value::Object(row) => row.values_mut().try_for_each(|item| self.value(item)),
            _ => Ok(()),
        }
    }

    pub fn text(&mut self, text: &mut String) -> Result<(), Unfilled> {
        if !text.contains("{{") {
            return Ok(());
        }
        let (mut filled, mut copied, mut unknown) = (String::new(), 0, None);
        for found in PLACEHOLDER.captures_iter(text) {
            let value = match resolve(self.scope, &found[1]) {
                Some(Value::Null) => String::new(),
                Some(value) => text_of(self.take(value)?),
                None => {
                    if found[1].contains('.') {
                        unknown.get_or_insert_with(|| Unfilled::Unknown(found[1].into()));
                    }
                    continue;
                }
            };
            filled.extend([&text[copied..found.get_match().start()], &value]);
            copied = found.get_match().end();
        }
        *text = filled + &text[copied..];
        unknown.map_or(Ok(()), Err)
    }

    fn take(&mut self, value: &'a Value) -> Result<&'a Value, Unfilled> {
        self.room = (self.room.checked_sub(size_in_memory(value))).ok_or(Unfilled::TooLarge)?;
        Ok(value)
    }
}

/// A bare name never resolves to a whole row: `{{order}}` stays text, unlike `{{order.id}}`.
fn resolve<'a>(scope: &'a Row, name: &str) -> Option<&'a Value> {
    lookup(scope, name).filter(|value| name.contains('.') || !value.is_object())
}
