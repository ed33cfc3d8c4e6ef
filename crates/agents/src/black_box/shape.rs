//! Advice for an answer in which the claim was not found: its shape, and where its words are.

use std::collections::BTreeMap;

use serde_json::Value;

use super::chunks::is_label;

const SHOWN_DEPTH: usize = 4;
const SHOWN_MEMBERS: usize = 8;
const MAX_PATHS: usize = 256;

/// The members of a value and their types, with none of its content.
pub(super) fn shape(value: &Value) -> String {
    outline(value, SHOWN_DEPTH)
}

fn outline(value: &Value, depth: usize) -> String {
    match value {
        Value::Null => "null".into(),
        Value::Bool(_) => "boolean".into(),
        Value::Number(_) => "number".into(),
        Value::String(_) => "text".into(),
        Value::Array(_) | Value::Object(_) if depth == 0 => "…".into(),
        Value::Array(items) => {
            let last = items.last().map(|it| outline(it, depth));
            format!("[{}]", last.unwrap_or_default())
        }
        Value::Object(members) => {
            let shown = members.iter().take(SHOWN_MEMBERS);
            let shown = shown.map(|(key, it)| format!("{key}: {}", outline(it, depth - 1)));
            let more = (members.len() > SHOWN_MEMBERS).then(|| "…".into());
            format!("{{{}}}", shown.chain(more).collect::<Vec<_>>().join(", "))
        }
    }
}

/// The texts of an answer, or of all the events of a stream, by path.
#[derive(Default)]
pub(super) struct TextPaths {
    texts: BTreeMap<String, Texts>,
    first_shape: Option<String>,
}

struct Texts {
    /// Words, then bytes. A value that every event repeats counts once.
    length: (usize, usize),
    latest: String,
    /// Of the first event that had it.
    shape: String,
}

impl TextPaths {
    pub fn add(&mut self, event: &Value) {
        if !event.is_null() {
            self.first_shape.get_or_insert_with(|| shape(event));
            self.walk(event, event, "$");
        }
    }

    fn walk(&mut self, event: &Value, value: &Value, path: &str) {
        match value {
            Value::String(text)
                if self.texts.len() < MAX_PATHS || self.texts.contains_key(path) =>
            {
                let texts = self.texts.entry(path.into()).or_insert_with(|| Texts {
                    length: (0, 0),
                    latest: String::new(),
                    shape: shape(event),
                });
                if texts.latest != *text {
                    texts.length.0 += text.matches(' ').count();
                    texts.length.1 += text.len();
                    texts.latest.clone_from(text);
                }
            }
            // In a list of several, the latest is the likeliest.
            Value::Array(items) => {
                let index = if items.len() == 1 { "[0]" } else { "[-1]" };
                (items.last()).inspect(|it| self.walk(event, it, &format!("{path}{index}")));
            }
            Value::Object(members) => {
                for (key, it) in members
                    .iter()
                    .filter(|(key, it)| !(is_label(key) && it.is_string()))
                {
                    let is_name = key.chars().all(|c| c.is_alphanumeric() || c == '_')
                        && key.starts_with(|c: char| !c.is_ascii_digit());
                    let step = match is_name {
                        true => format!(".{key}"),
                        false => format!("[{}]", Value::from(key.as_str())),
                    };
                    self.walk(event, it, &format!("{path}{step}"));
                }
            }
            _ => {}
        }
    }

    /// The shape, and the path with the most words.
    pub fn best(&self) -> (Option<&str>, Option<&str>) {
        match self.texts.iter().max_by_key(|(_, it)| it.length) {
            Some((path, it)) => (Some(&it.shape), Some(path.trim_start_matches("$."))),
            None => (self.first_shape.as_deref(), None),
        }
    }
}
