//! MCP tools, under names and schemas that every API accepts.

use std::collections::{HashMap, HashSet};

use rigorrun_models::Tool;
use serde_json::{Map, Value, json};

const MAX_NAME_LENGTH: usize = 64;

pub(super) struct Tools<'a> {
    /// Each tool, with its name in the API.
    offered: Vec<(String, &'a Value)>,
}

impl<'a> Tools<'a> {
    pub fn new(tools: &'a [Value]) -> Self {
        // A name that is fine as it is stays with its tool, wherever that comes in the list.
        let mut taken: HashSet<String> = tools.iter().map(|it| name_of(it).into()).collect();
        let mut clashes = HashMap::new();
        let offer = |tool| {
            let plain = acceptable(name_of(tool));
            let mut name = plain.clone();
            while name != name_of(tool) && !taken.insert(name.clone()) {
                let count = clashes.entry(plain.clone()).or_insert(1);
                *count += 1;
                let suffix = format!("_{count}");
                name = format!("{plain:.0$}{suffix}", MAX_NAME_LENGTH - suffix.len());
            }
            (name, tool)
        };
        Self {
            offered: tools.iter().map(offer).collect(),
        }
    }

    pub fn api_name(&self, mcp_name: &str) -> String {
        let found = (self.offered.iter()).find(|(_, tool)| name_of(tool) == mcp_name);
        found.map_or_else(|| acceptable(mcp_name), |(name, _)| name.clone())
    }

    /// A name that the model made up comes back as it is.
    pub fn mcp_name<'b>(&'b self, api_name: &'b str) -> &'b str {
        let found = self.offered.iter().find(|(name, _)| name == api_name);
        found.map_or(api_name, |(_, tool)| name_of(tool))
    }

    pub fn definitions(&self) -> Vec<Tool> {
        let define = |(name, tool): &(String, &Value)| Tool {
            name: name.clone(),
            description: tool["description"].as_str().unwrap_or_default().into(),
            schema: object_schema(&tool["inputSchema"]).into(),
            ..Tool::default()
        };
        self.offered.iter().map(define).collect()
    }
}

fn name_of(tool: &Value) -> &str {
    tool["name"].as_str().unwrap_or_default()
}

/// Makes a name match `[a-zA-Z0-9_-]{1,64}`.
fn acceptable(name: &str) -> String {
    let allowed = |it: char| match it.is_ascii_alphanumeric() || it == '-' {
        true => it,
        false => '_',
    };
    let name: String = name.chars().take(MAX_NAME_LENGTH).map(allowed).collect();
    format!("{name:_<1}")
}

/// The APIs refuse a whole request over one schema with a union at its top. The members'
/// properties are offered side by side instead; the tool still checks what it is given.
fn object_schema(schema: &Value) -> Map<String, Value> {
    let mut schema = schema.as_object().cloned().unwrap_or_default();
    let properties_of = |it: Option<&Value>| it.and_then(Value::as_object).cloned();
    let mut properties = properties_of(schema.get("properties")).unwrap_or_default();
    for keyword in ["allOf", "anyOf", "oneOf"] {
        let union = schema.shift_remove(keyword).unwrap_or_default();
        for member in union.as_array().into_iter().flatten() {
            for (name, property) in properties_of(member.get("properties")).unwrap_or_default() {
                let known = properties.entry(name).or_insert_with(|| property.clone());
                if *known != property {
                    match known.get_mut("anyOf").and_then(Value::as_array_mut) {
                        Some(choices) => choices.push(property),
                        None => *known = json!({ "anyOf": [known.take(), property] }),
                    }
                }
            }
        }
    }
    schema.insert("type".into(), "object".into());
    schema.insert("properties".into(), properties.into());
    schema
}
