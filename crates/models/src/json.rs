//! Lenient readers for the JSON that the formats share.

use serde_json::Value;

/// Nothing, if it is not a list.
pub fn items(list: &Value) -> impl DoubleEndedIterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

/// Empty, if it is not a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The text of a string or of a list of content blocks, without the model's reasoning.
pub fn text_content(content: &Value) -> String {
    fn of_block(block: &Value) -> &str {
        let is_thought = block["thought"] == true || text(&block["type"]).contains("reasoning");
        let words = [block, &block["text"], &block["refusal"]];
        let words = words.into_iter().find_map(Value::as_str);
        words.filter(|_| !is_thought).unwrap_or_default()
    }
    match content {
        Value::Array(blocks) => blocks.iter().map(of_block).collect(),
        other => text(other).into(),
    }
}

/// A prompt or a tool's result, a block to a line. A block that is not text stays as its JSON, so
/// that nothing is lost.
pub(crate) fn whole_content(content: &Value) -> String {
    let of_block = |block: &Value| match block.as_str().or(block["text"].as_str()) {
        Some(words) => words.to_owned(),
        None => block.to_string(),
    };
    match content {
        Value::Null => String::new(),
        Value::Array(blocks) => Vec::from_iter(blocks.iter().map(of_block)).join("\n"),
        Value::String(words) => words.clone(),
        other => other.to_string(),
    }
}

pub(crate) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// Google's APIs take each member in camel case or in snake case.
pub(crate) fn either_case<'a>(object: &'a Value, camel_case: &str) -> &'a Value {
    let snake_case = camel_case.chars().flat_map(|it| {
        let separator = it.is_ascii_uppercase().then_some('_');
        separator.into_iter().chain([it.to_ascii_lowercase()])
    });
    let found = object.get(camel_case).filter(|it| !it.is_null());
    found.unwrap_or_else(|| &object[String::from_iter(snake_case)])
}
