//! Values as YAML on one line. Text is always quoted, so it stays text.

use serde_json::Value;

use crate::names::{is_identifier, is_in};

pub(crate) fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(text),
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(flow).collect::<Vec<_>>().join(", ")
        ),
        Value::Object(members) if !members.is_empty() => {
            let member = |(key, value): (&String, _)| format!("{}: {}", name(key), flow(value));
            format!(
                "{{ {} }}",
                members.iter().map(member).collect::<Vec<_>>().join(", ")
            )
        }
        other => other.to_string(),
    }
}

/// Without quotes where YAML reads it as the same text.
pub(crate) fn name(text: &str) -> String {
    let is_special = is_in(
        "y n yes no on off true false null nan inf infinity",
        &text.to_lowercase(),
    );
    match is_identifier(text) && !is_special {
        true => text.into(),
        false => quoted(text),
    }
}

/// JSON's quoting would leave characters that YAML refuses, or reads as the end of a line.
pub fn quoted(text: &str) -> String {
    let needs_escape =
        |c: char| c.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(c);
    if text.contains('"') && !text.contains('\'') && !text.contains(needs_escape) {
        return format!("'{text}'");
    }
    let mut quoted = String::new();
    for c in Value::from(text).to_string().chars() {
        match needs_escape(c) {
            true => quoted.push_str(&format!("\\u{:04x}", u32::from(c))),
            false => quoted.push(c),
        }
    }
    quoted
}
