//! Turns a document's schemas into self-contained JSON Schema 2020-12, for what a request may hold.

use regex::Regex;
use serde_json::{Map, Value, json};

use crate::api::document::{Document, Node};

/// How deep a schema is written out. Below that, and in a cycle, only its type is kept.
const MAX_DEPTH: usize = 8;
/// A schema with more parts than this is written out less deeply.
const MAX_PARTS: usize = 1_000;

const TYPES: [&str; 7] = [
    "string", "number", "integer", "boolean", "array", "object", "null",
];

pub(super) type Schema = Map<String, Value>;

/// Keywords that 2020-12 lacks, or whose values it would refuse, are left out. So are `readOnly`
/// properties, which a request must not have.
pub(super) fn for_request(document: &mut Document, node: &Node) -> Schema {
    let mut depth = MAX_DEPTH;
    loop {
        let mut converter = Converter {
            document,
            enclosing: Vec::new(),
            parts: 0,
        };
        let mut schema = converter.convert(node, depth);
        if converter.parts <= MAX_PARTS || depth == 1 {
            drop_read_only(&mut schema);
            return schema;
        }
        depth -= 1;
    }
}

struct Converter<'a> {
    document: &'a mut Document,
    /// The places of the schemas that are being converted.
    enclosing: Vec<String>,
    parts: usize,
}

impl Converter<'_> {
    fn convert(&mut self, written: &Node, depth: usize) -> Schema {
        let Ok(node) = self.document.resolve(written.clone()) else {
            return Schema::new();
        };
        let (place, source) = (node.place(), node.value());
        let mut schema = Schema::new();
        // A keyword beside a `$ref` beats its target's.
        for source in [source, written.value()] {
            let members = source.as_object().into_iter().flatten();
            schema.extend(members.filter_map(|(key, value)| keyword(key, value, source)));
        }
        self.parts += 1;
        let has_room = self.parts <= MAX_PARTS && self.enclosing.len() < 4 * MAX_DEPTH;
        if depth > 0 && has_room && !self.enclosing.contains(&place) {
            self.enclosing.push(place);
            self.add_subschemas(&node, depth, &mut schema);
            self.enclosing.pop();
        } else {
            schema.shift_remove("required");
        }
        // OpenAI refuses an array without `items`.
        if has_type(&schema, "array") {
            schema.entry("items").or_insert(json!({}));
        }
        let is_nullable = |it: &Value| it["nullable"] == true || it["x-nullable"] == true;
        if is_nullable(source) || is_nullable(written.value()) {
            allow_null(&mut schema);
        }
        schema
    }

    fn add_subschemas(&mut self, node: &Node, depth: usize, schema: &mut Schema) {
        let source = node.value();
        if source["properties"].is_object() {
            let properties = node.get("properties").children().into_iter();
            let properties = properties.map(|(name, it)| (name, self.convert(&it, depth - 1)));
            schema.insert("properties".into(), properties.collect());
        }
        for key in ["items", "additionalProperties"] {
            if source[key].is_object() {
                schema.insert(key.into(), self.convert(&node.get(key), depth - 1).into());
            }
        }
        if source.get("patternProperties").is_some() {
            schema.shift_remove("additionalProperties");
        }
        let mut parts = |key: &str| -> Vec<Schema> {
            let parts = source[key].as_array().map(|_| node.get(key).children());
            let parts = parts.into_iter().flatten();
            parts.map(|(_, it)| self.convert(&it, depth)).collect()
        };
        // Always `anyOf`, since branches that were cut short may overlap.
        let branches = [parts("oneOf"), parts("anyOf")].concat();
        if !branches.is_empty() {
            schema.insert("anyOf".into(), branches.into());
        }
        for part in parts("allOf") {
            merge(schema, part);
        }
    }
}

/// A keyword that holds no schema, as 2020-12 spells it.
fn keyword(key: &str, value: &Value, source: &Value) -> Option<(String, Value)> {
    let is_valid = match key {
        "type" => return Some((key.into(), types(value)?)),
        "example" => return Some(("examples".into(), json!([value]))),
        "required" => {
            let names = value.as_array()?.iter().filter(|it| it.is_string());
            return Some((key.into(), distinct(names.cloned())));
        }
        "minimum" if source["exclusiveMinimum"] == true => {
            return keyword("exclusiveMinimum", value, source);
        }
        "maximum" if source["exclusiveMaximum"] == true => {
            return keyword("exclusiveMaximum", value, source);
        }
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        "multipleOf" => value.as_f64() > Some(0.0),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => {
            value.is_u64()
        }
        "title" | "description" | "format" => value.is_string(),
        "pattern" => value.as_str().is_some_and(is_portable),
        "uniqueItems" | "deprecated" | "readOnly" | "additionalProperties" => value.is_boolean(),
        "enum" | "examples" => value.as_array().is_some_and(|it| !it.is_empty()),
        "const" | "default" => true,
        _ => false,
    };
    is_valid.then(|| (key.into(), value.clone()))
}

fn types(written: &Value) -> Option<Value> {
    match written {
        Value::String(name) if name == "file" => Some("string".into()),
        Value::String(name) => TYPES.contains(&name.as_str()).then(|| written.clone()),
        Value::Array(names) if !names.is_empty() => {
            let names = names.iter().map(|it| types(it).filter(Value::is_string));
            Some(distinct(names.collect::<Option<Vec<_>>>()?))
        }
        _ => None,
    }
}

/// Whether any validator can compile this pattern. Documents often hold their server's own dialect.
fn is_portable(pattern: &str) -> bool {
    let dialect = [r"\p", r"\P", r"\A", r"\z", r"\x{", r"\u{", "[[:", "(?"];
    let plain = pattern.replace("(?:", "(");
    !dialect.iter().any(|it| plain.contains(it)) && Regex::new(pattern).is_ok()
}

fn distinct(values: impl IntoIterator<Item = Value>) -> Value {
    let mut seen = std::collections::HashSet::new();
    let values = values.into_iter();
    values.filter(|it| seen.insert(it.clone())).collect()
}

pub(super) fn has_type(schema: &Schema, name: &str) -> bool {
    let types = schema.get("type");
    types.is_some_and(|it| it == name || list(schema, "type").iter().any(|it| it == name))
}

pub(super) fn list<'a>(schema: &'a Schema, key: &str) -> &'a [Value] {
    let items = schema.get(key).and_then(Value::as_array);
    items.map_or(&[], Vec::as_slice)
}

fn allow_null(schema: &mut Schema) {
    for (key, null) in [
        ("type", json!("null")),
        ("enum", Value::Null),
        ("anyOf", json!({ "type": "null" })),
    ] {
        if let Some(choices) = schema.get_mut(key) {
            let known = match choices.take() {
                Value::Array(known) => known,
                one => vec![one],
            };
            *choices = distinct(known.into_iter().chain([null]));
        }
    }
}

/// Adds what a part of an `allOf` says. Where both set a plain keyword, the first stays.
fn merge(schema: &mut Schema, part: Schema) {
    for (key, value) in part {
        let is_empty = |it: &Value| it.as_object().is_some_and(Map::is_empty);
        match (key.as_str(), schema.get_mut(&key), value) {
            // It would forbid the other parts' properties.
            ("additionalProperties", _, Value::Bool(false)) => {}
            ("required", Some(Value::Array(known)), Value::Array(more)) => {
                let all = distinct(known.drain(..).chain(more));
                schema.insert(key, all);
            }
            ("anyOf", Some(Value::Array(known)), Value::Array(more)) => known.extend(more),
            ("properties", Some(Value::Object(known)), Value::Object(more)) => {
                for (name, property) in more {
                    if let (Value::Object(known), Value::Object(property)) =
                        (known.entry(name).or_insert(json!({})), property)
                    {
                        merge(known, property);
                    }
                }
            }
            (_, Some(known), _) if !is_empty(known) => {}
            (_, _, value) => drop(schema.insert(key, value)),
        }
    }
}

fn drop_read_only(schema: &mut Schema) {
    let mut dropped = Vec::new();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, property| {
            let is_read_only = property["readOnly"] == true;
            dropped.extend(is_read_only.then(|| Value::from(name.as_str())));
            !is_read_only
        });
    }
    let mut unrequire = |schema: &mut Schema| {
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|name| !dropped.contains(name));
        }
    };
    unrequire(schema);
    let branches = schema.get_mut("anyOf").and_then(Value::as_array_mut);
    (branches.into_iter().flatten())
        .filter_map(Value::as_object_mut)
        .for_each(&mut unrequire);
    subschemas(schema).for_each(drop_read_only);
}

/// The schemas that a converted schema holds.
pub(super) fn subschemas(schema: &mut Schema) -> impl Iterator<Item = &mut Schema> {
    let inner = schema
        .iter_mut()
        .flat_map(|(key, value)| -> Vec<&mut Value> {
            match (key.as_str(), value) {
                ("properties", Value::Object(properties)) => properties.values_mut().collect(),
                ("anyOf", Value::Array(branches)) => branches.iter_mut().collect(),
                ("items" | "additionalProperties", value) => vec![value],
                _ => Vec::new(),
            }
        });
    inner.filter_map(Value::as_object_mut)
}

/// An object's properties, with those of its branches side by side.
pub(super) struct Fields {
    pub properties: Schema,
    /// What is required whichever branch is taken.
    pub required: Vec<Value>,
}

impl Fields {
    pub fn of(schema: &Schema) -> Self {
        let own = schema.get("properties").and_then(Value::as_object);
        let mut properties = own.cloned().unwrap_or_default();
        let mut required = list(schema, "required").to_vec();
        let branches = list(schema, "anyOf").iter().filter_map(Value::as_object);
        let branches = branches.filter(|it| it.get("type").is_none_or(|it| it != "null"));
        let branches = Vec::from_iter(branches.map(Self::of));
        for name in branches.iter().flat_map(|it| it.properties.keys()) {
            properties.entry(name).or_insert_with(|| {
                let choices = branches.iter().filter_map(|it| it.properties.get(name));
                match distinct(choices.cloned()) {
                    Value::Array(mut only) if only.len() == 1 => only.remove(0),
                    choices => json!({ "anyOf": choices }),
                }
            });
        }
        if let Some((first, others)) = branches.split_first() {
            let is_shared = |name: &&Value| others.iter().all(|it| it.required.contains(name));
            required.extend(first.required.iter().filter(is_shared).cloned());
        }
        Self {
            properties,
            required,
        }
    }
}
