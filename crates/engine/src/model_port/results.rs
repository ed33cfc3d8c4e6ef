//! Finds a call's result in a request, and reads it as data.

use rigorrun_models::{Message, Request, ToolCall};
use serde_json::Value;

use super::python;

/// Each of a framework and an MCP server may put a result inside a string.
const MAX_WRAPPINGS: usize = 4;

/// How frameworks word a call that they refused, or that raised.
const ERROR_STARTS: [&str; 5] = [
    "An error occurred while ",
    "Error:",
    "Error invoking tool",
    "Error executing tool",
    "Invalid input for tool",
];
const ERROR_END: &str = "Fix the errors and try again.";

#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    /// All that the model was shown.
    pub text: String,
    /// The text read as JSON or as a Python value, without a framework's wrapping; else a string.
    pub value: Value,
    /// The format or the framework says so. A tool's own refusal is often an ordinary result.
    pub is_error: bool,
}

impl ToolResult {
    pub(super) fn new(text: &str, mut is_error: bool) -> Self {
        is_error |= ERROR_STARTS.iter().any(|it| text.starts_with(it)) || text.ends_with(ERROR_END);
        let mut value = read(text);
        for _ in 0..MAX_WRAPPINGS {
            is_error |= value["isError"] == true;
            match unwrapped(&value) {
                Some(inner) => value = inner,
                None => break,
            }
        }
        Self {
            text: text.into(),
            value,
            is_error,
        }
    }
}

/// By id. Some clients drop ids or make their own; then by the calls that the request repeats last.
pub(super) fn results_of(calls: &[ToolCall], request: &Request) -> Vec<Option<ToolResult>> {
    let (mut all, mut repeated, mut latest) = (Vec::new(), Vec::new(), Vec::new());
    for message in &request.messages {
        match message {
            Message::Assistant(turn) if !turn.calls.is_empty() => {
                if !latest.is_empty() {
                    (repeated, latest) = (Vec::new(), Vec::new());
                }
                repeated.extend(&turn.calls);
            }
            Message::Results(results) => {
                all.extend(results);
                latest.extend(results);
            }
            _ => {}
        }
    }
    let is_same = |(sent, seen): (&ToolCall, &&ToolCall)| {
        // Our ids share their start, so that one is from an earlier reply.
        let is_ours = sent.id.get(..12) == seen.id.get(..12) && sent.id != seen.id;
        !is_ours && sent.name == seen.name && sent.arguments == seen.arguments
    };
    let are_in_order = repeated.len() == calls.len()
        && latest.len() == calls.len()
        && calls.iter().zip(&repeated).all(is_same);
    let result_of = |(index, call): (usize, &ToolCall)| {
        let with_id = |id: &str| all.iter().rfind(|it| !id.is_empty() && it.id == id);
        let by_place = || with_id(&repeated[index].id).or(latest.get(index));
        let found = with_id(&call.id).or_else(|| are_in_order.then(by_place)?)?;
        Some(ToolResult::new(&found.text, found.is_error))
    };
    calls.iter().enumerate().map(result_of).collect()
}

fn read(text: &str) -> Value {
    let parsed = serde_json::from_str(text)
        .ok()
        .or_else(|| python::parse(text));
    parsed.unwrap_or_else(|| text.into())
}

/// What is inside MCP's content blocks, or inside a string.
fn unwrapped(value: &Value) -> Option<Value> {
    let of_block = |it: &Value| Some(read(it["text"].as_str().filter(|_| it["type"] == "text")?));
    match value {
        Value::String(text) => Some(read(text)).filter(|it| it.is_object() || it.is_array()),
        Value::Array(blocks) => match &blocks[..] {
            [] => None,
            [only] => of_block(only),
            _ => blocks.iter().map(of_block).collect(),
        },
        _ => {
            let keys = [
                "type",
                "text",
                "annotations",
                "meta",
                "_meta",
                "id",
                "content",
                "isError",
                "structuredContent",
            ];
            let is_wrapping = value
                .as_object()?
                .keys()
                .all(|it| keys.contains(&it.as_str()));
            let content = Some(&value["content"]).filter(|it| it.is_array());
            (of_block(value).or_else(|| unwrapped(content?))).filter(|_| is_wrapping)
        }
    }
}
