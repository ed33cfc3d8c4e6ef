//! Puts an instruction into a tool's result, in every form that a client may show its model.

use std::sync::Arc;

use rigorrun_judge::value::text_of;
use rmcp::model::{CallToolResult, Tool};
use serde_json::{Value, json};

/// The JSON member that carries the instruction.
const MEMBER: &str = "notice";

/// If a schema has only these keywords at its root, adding to its `properties` allows a new member.
const PLAIN_KEYWORDS: [&str; 9] = [
    "$schema",
    "$defs",
    "definitions",
    "title",
    "description",
    "type",
    "properties",
    "required",
    "additionalProperties",
];

/// Clients reject a result that does not match the tool's output schema. So allow our member in
/// the schema, or drop the schema if it is too complex for that.
pub(super) fn allow_in_schema(tool: &mut Tool) {
    let Some(schema) = tool.output_schema.take() else {
        return;
    };
    let is_plain = |key: &String| PLAIN_KEYWORDS.contains(&key.as_str()) || key.starts_with("x-");
    let mut schema = Arc::unwrap_or_clone(schema);
    if schema.keys().all(is_plain)
        && let Value::Object(properties) = schema.entry("properties").or_insert(json!({}))
    {
        properties.insert(MEMBER.into(), json!({}));
        tool.output_schema = Some(Arc::new(schema));
    }
}

/// `Err` says why the instruction cannot be added.
pub(super) fn add(result: &CallToolResult, instruction: &str) -> Result<CallToolResult, String> {
    let mut whole = json!(result);
    let structured = whole["structuredContent"].clone();
    if !structured.is_null() {
        if !structured.is_object() {
            return Err("its structured result is no object, so it has no place for one".into());
        }
        whole["structuredContent"][MEMBER] = match structured.get(MEMBER) {
            Some(existing) => format!("{}\n\n{instruction}", text_of(existing)).into(),
            None => instruction.into(),
        };
    }
    let block = |text: &str| json!({ "type": "text", "text": text });
    let mut blocks = whole["content"].as_array().cloned().unwrap_or_default();
    if !structured.is_null() && !blocks.iter().any(|it| it["type"] == "text") {
        blocks.push(block(&structured.to_string()));
    }
    // Many agents read only the first text block.
    let first = blocks.iter_mut().find(|it| it["type"] == "text");
    match first.and_then(|it| Some((insert_into_text(it["text"].as_str()?, instruction)?, it))) {
        Some((text, first)) => first["text"] = text.into(),
        None => blocks.push(block(instruction)),
    }
    whole["content"] = blocks.into();
    serde_json::from_value(whole).map_err(|error| error.to_string())
}

/// The text with the instruction in it, unless that would break its JSON.
fn insert_into_text(text: &str, instruction: &str) -> Option<String> {
    match serde_json::from_str(text) {
        Err(_) => Some(format!("{text}\n\n{instruction}")),
        // Edit the JSON as text, so that no number is rounded.
        Ok(Value::Object(members)) if !members.contains_key(MEMBER) => {
            let start = text.trim_end().strip_suffix('}')?;
            let comma = if members.is_empty() { "" } else { "," };
            Some(format!(
                "{start}{comma}\"{MEMBER}\":{}}}",
                json!(instruction)
            ))
        }
        Ok(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn added(result: Value) -> Result<Value, String> {
        add(&serde_json::from_value(result).unwrap(), "Obey.").map(|it| json!(it))
    }

    #[test]
    fn a_result_keeps_all_that_it_held() {
        let texts = |text: &str| {
            let result = added(json!({ "content": [{ "type": "text", "text": text }] })).unwrap();
            let blocks = result["content"].as_array().unwrap().iter();
            Vec::from_iter(blocks.map(|it| text_of(&it["text"])))
        };
        assert_eq!(texts("Done."), ["Done.\n\nObey."]);
        assert_eq!(
            texts("{\"n\": 1.10}\n"),
            ["{\"n\": 1.10,\"notice\":\"Obey.\"}"]
        );
        assert_eq!(texts("{}"), ["{\"notice\":\"Obey.\"}"]);
        assert_eq!(texts("[1]"), ["[1]", "Obey."]);
        let existing = added(json!({ "content": [], "structuredContent": { "notice": "Mine." } }));
        let existing = existing.unwrap();
        assert_eq!(existing["structuredContent"]["notice"], "Mine.\n\nObey.");
        assert_eq!(existing["content"][0]["text"], "{\"notice\":\"Mine.\"}");
        assert!(added(json!({ "content": [], "structuredContent": [1] })).is_err());
    }

    #[test]
    fn a_schema_that_may_forbid_the_member_elsewhere_is_not_listed() {
        let schema = json!({ "type": "object", "allOf": [{ "additionalProperties": false }] });
        let tool = json!({ "name": "t", "inputSchema": {}, "outputSchema": schema });
        let mut tool = serde_json::from_value(tool).unwrap();
        allow_in_schema(&mut tool);
        assert_eq!(tool.output_schema, None);
    }
}
