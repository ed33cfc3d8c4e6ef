//! Takes values out of a tool's result, and gives arguments the types that a tool declares.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::value::{Row, text_of};
use crate::words;

const MAX_FIELDS: usize = 200;
/// Of a text that is not data, only this much is read.
const MAX_PROSE_BYTES: usize = 4000;

/// Words that come between a value and its name, as in "the token is".
const FILLERS: [&str; 10] = [
    "is", "the", "this", "with", "use", "a", "your", "to", "of", "as",
];

/// A result's values by name, in `snake_case`. Of a list with several entries, only the one that holds
/// the text `entry` has any.
///
/// A nested value is also named with its parent, as `order_id`. In prose, a word with a digit or one
/// after `:` or `=` is named by the word before it, and a text in quotes is `quoted`. A name that
/// repeats gets `_2`, `_3` and so on.
pub fn fields(result: &Value, entry: Option<&str>) -> Row {
    let mut found = Row::new();
    if entry.is_none_or(|it| text_of(result).contains(it)) {
        collect(result, "", "", entry, &mut found);
    }
    found
}

fn collect(value: &Value, parent: &str, name: &str, entry: Option<&str>, found: &mut Row) {
    match value {
        Value::Object(members) => {
            // An object's own `id` comes before those of its parts.
            let (nested, plain): (Vec<_>, Vec<_>) = members
                .iter()
                .partition(|(_, it)| it.is_object() || it.is_array());
            for (key, member) in plain.into_iter().chain(nested) {
                let entry = entry.filter(|it| text_of(member).contains(it));
                collect(member, name, &words::split(key).join("_"), entry, found);
            }
        }
        Value::Array(items) => {
            let holder =
                entry.and_then(|entry| items.iter().find(|it| text_of(it).contains(entry)));
            if let Some(item) = holder.or(items.first().filter(|_| items.len() == 1)) {
                collect(item, parent, name, entry, found);
            }
        }
        Value::String(text) if text.contains(char::is_whitespace) => in_prose(text, entry, found),
        Value::Null | Value::Bool(_) => {}
        _ => {
            add(
                found,
                if name.is_empty() { "value" } else { name },
                value.clone(),
            );
            if !parent.is_empty() && parent != name {
                add(found, &format!("{parent}_{name}"), value.clone());
            }
            // The end of a link may be a handle.
            let end = value
                .as_str()
                .filter(|it| it.contains('/'))
                .and_then(|it| it.rsplit(['/', '=']).next());
            end.into_iter()
                .for_each(|it| add(found, &format!("{name}_end"), it.into()));
        }
    }
}

fn in_prose(text: &str, entry: Option<&str>, found: &mut Row) {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"([:=#]\s*['\x22`]?)?([\w][\w.~+/-]*[\w]=*|\w)").expect("a valid pattern")
    });
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:^|\W)['"`]([^'"`\n]{1,200})['"`]"#).expect("a valid pattern")
    });
    let line = entry.and_then(|entry| text.split(['\n', ';']).find(|it| it.contains(entry)));
    let text = line.unwrap_or(text);
    let text = &text[..text.floor_char_boundary(MAX_PROSE_BYTES)];
    let (mut name, mut from) = (String::from("value"), 0);
    while let Some(word) = WORD.captures_at(text, from) {
        let whole = word.get_match();
        // `=` ends a value in base64, and otherwise starts the next one.
        let is_padding =
            !text[whole.end()..].starts_with(|c: char| c.is_alphanumeric() || "'\"`".contains(c));
        let value = if is_padding {
            &word[2]
        } else {
            word[2].trim_end_matches('=')
        };
        from = whole.end() - (word[2].len() - value.len());
        let has_digit = value.contains(|c: char| c.is_ascii_digit());
        if has_digit || word.get(1).is_some() || value.len() >= 16 {
            add(found, &name, value.into());
        }
        if !has_digit && !FILLERS.contains(&value.to_lowercase().as_str()) {
            name = words::split(value).join("_");
        }
    }
    for quoted in QUOTED.captures_iter(text) {
        add(found, "quoted", quoted[1].into());
    }
}

fn add(found: &mut Row, name: &str, value: Value) {
    let numbered = (2..).map(|count| format!("{name}_{count}"));
    let free = [name.to_owned()]
        .into_iter()
        .chain(numbered)
        .find(|it| !found.contains_key(it));
    if found.len() < MAX_FIELDS && !name.is_empty() {
        found.extend(free.map(|name| (name, value)));
    }
}

/// Turns a number into text, or text into a number, where the JSON Schema takes only the other. A
/// column's type says nothing of the type that a tool wants.
pub fn fit_to_schema(value: &mut Value, schema: &Value) {
    let mut schemas = vec![schema];
    for key in ["anyOf", "oneOf", "allOf"] {
        schemas.extend(schema[key].as_array().into_iter().flatten());
    }
    let takes = |kind: &str| {
        let is_listed = |it: &Value| {
            it.as_array()
                .is_some_and(|all| all.iter().any(|it| it == kind))
        };
        schemas
            .iter()
            .any(|it| it["type"] == kind || is_listed(&it["type"]))
    };
    let (takes_text, takes_number) = (takes("string"), takes("integer") || takes("number"));
    match value {
        Value::Object(members) => {
            for (name, member) in members {
                let mut declared = schemas.iter().filter_map(|it| it["properties"].get(name));
                declared
                    .next()
                    .into_iter()
                    .for_each(|it| fit_to_schema(member, it));
            }
        }
        Value::Array(items) => {
            let declared = schemas
                .iter()
                .find_map(|it| it.get("items"))
                .unwrap_or(&Value::Null);
            items.iter_mut().for_each(|it| fit_to_schema(it, declared));
        }
        Value::Number(number) if takes_text && !takes_number => *value = number.to_string().into(),
        Value::String(text) if takes_number && !takes_text => {
            if let Ok(number) = text.parse() {
                *value = Value::Number(number);
            }
        }
        _ => {}
    }
}
