//! One spelling for the JSON Schemas that requests hold.

use serde_json::{Map, Value};

/// References may multiply a schema, so none is followed once it has grown by this many bytes.
const MAX_INLINED_BYTES: usize = 256 << 10;
const MAX_NESTED_REFERENCES: usize = 8;

/// Gemini's SDKs send some keywords in snake case.
const SPELLINGS: [(&str, &str); 5] = [
    ("any_of", "anyOf"),
    ("min_items", "minItems"),
    ("max_items", "maxItems"),
    ("min_length", "minLength"),
    ("max_length", "maxLength"),
];

/// With lower-case types, and `$ref`s inlined. One that leads back to itself, or nowhere, is dropped.
pub fn normalise(schema: &Value) -> Value {
    let mut normaliser = Normaliser {
        root: schema,
        open: vec!["#"],
        inlined_bytes: 0,
    };
    normaliser.schema(schema)
}

struct Normaliser<'a> {
    root: &'a Value,
    /// The references that are being followed.
    open: Vec<&'a str>,
    inlined_bytes: usize,
}

impl<'a> Normaliser<'a> {
    fn schema(&mut self, schema: &'a Value) -> Value {
        let members = match schema {
            Value::Object(members) => members,
            Value::Array(list) => return list.iter().map(|it| self.schema(it)).collect(),
            other => return other.clone(),
        };
        let mut result = self.referenced(schema).unwrap_or_default();
        for (key, value) in members {
            let spelling = SPELLINGS.iter().find(|it| it.0 == key);
            let key = spelling.map_or(key.as_str(), |it| it.1);
            let value = match (key, value) {
                ("$ref" | "$defs" | "definitions", _) => continue,
                ("type", Value::String(name)) => name.to_ascii_lowercase().into(),
                ("properties", Value::Object(properties)) => (properties.iter())
                    .map(|(name, it)| (name.clone(), self.schema(it)))
                    .collect(),
                ("items" | "prefixItems" | "additionalProperties", _)
                | ("anyOf" | "oneOf" | "allOf", _) => self.schema(value),
                _ => value.clone(),
            };
            result.insert(key.into(), value);
        }
        // Generators wrap a reference in `allOf` to give it a description.
        if let Some(Value::Array(all)) = result.get("allOf")
            && let [Value::Object(only)] = all.as_slice()
        {
            let only = only.clone();
            result.shift_remove("allOf");
            for (key, value) in only {
                result.entry(key).or_insert(value);
            }
        }
        result.into()
    }

    fn referenced(&mut self, schema: &'a Value) -> Option<Map<String, Value>> {
        let reference = schema["$ref"].as_str()?;
        if self.open.contains(&reference)
            || self.open.len() > MAX_NESTED_REFERENCES
            || self.inlined_bytes > MAX_INLINED_BYTES
        {
            return None;
        }
        let target = self.root.pointer(reference.strip_prefix('#')?)?;
        self.inlined_bytes += target.to_string().len();
        self.open.push(reference);
        let inlined = self.schema(target);
        self.open.pop();
        match inlined {
            Value::Object(members) => Some(members),
            _ => None,
        }
    }
}
