//! Writes YAML for people to read and edit. It always reads back as the value that was written.

use serde::Serialize;
use serde_json::{Value, json};
use serde_saphyr::{DoubleQuoted, SingleQuoted};

/// A map or a list of maps that would make its line longer gets a line for each entry.
const MAX_WIDTH: usize = 100;

/// A whole file, with `comment` at the top.
pub fn document(comment: &str, value: &impl Serialize) -> String {
    let is_forbidden = |c: char| c.is_control() || ['\u{fffe}', '\u{ffff}'].contains(&c);
    let lines = comment.split(is_forbidden).filter(|it| !it.is_empty());
    let mut text = String::from_iter(lines.map(|line| format!("# {line}\n")));
    for line in block(&json!(value), 0) {
        text += &line;
        text.push('\n');
    }
    text
}

/// A value on one line.
pub fn flow(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(flow)).join(", ")),
        Value::Object(members) if !members.is_empty() => {
            let members = members
                .iter()
                .map(|(key, it)| format!("{}: {}", string(key), flow(it)));
            format!("{{ {} }}", Vec::from_iter(members).join(", "))
        }
        Value::String(text) => string(text),
        other => other.to_string(),
    }
}

/// The lines of a map or a list in block style. The caller will indent them by `indent`.
fn block(value: &Value, indent: usize) -> Vec<String> {
    let entries: Vec<(String, &Value)> = match value {
        Value::Array(items) => items.iter().map(|it| ("-".into(), it)).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(key, it)| (string(key) + ":", it))
            .collect(),
        _ => Vec::new(),
    };
    let mut lines = Vec::new();
    for (label, entry) in entries {
        let line = format!("{label} {}", flow(entry));
        let fits = indent + line.chars().count() <= MAX_WIDTH;
        // Lists at the top level are the ones that users add entries to.
        if !can_break(entry) || (fits && !(indent == 0 && entry.is_array())) {
            lines.push(line);
            continue;
        }
        let mut nested = block(entry, indent + 2).into_iter();
        lines.push(match value.is_array() {
            true => format!("- {}", nested.next().unwrap_or_default()),
            false => label,
        });
        lines.extend(nested.map(|line| format!("  {line}")));
    }
    lines
}

fn can_break(value: &Value) -> bool {
    match value {
        Value::Object(members) => !members.is_empty(),
        Value::Array(items) => items.iter().any(|it| it.is_object() || it.is_array()),
        _ => false,
    }
}

/// Only a single word may go without quotes, and the library still quotes words such as `no`.
fn string(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
    let options = || serde_saphyr::ser_options! { prefer_block_scalars: false };
    let double_quoted = || serde_saphyr::to_string_with_options(&DoubleQuoted(text), options());
    let written = if is_word {
        serde_saphyr::to_string_with_options(&text, options())
    } else if text.contains('"') && !text.contains('\'') {
        // Single quotes save escaping, but the library refuses them around a control character.
        serde_saphyr::to_string_with_options(&SingleQuoted(text), options())
            .or_else(|_| double_quoted())
    } else {
        double_quoted()
    };
    written
        .expect("any text can be written in double quotes")
        .trim_end()
        .into()
}

#[cfg(test)]
mod tests;
