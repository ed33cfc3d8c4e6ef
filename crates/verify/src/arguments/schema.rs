//! Makes arguments from a JSON Schema. Each field has candidates, and a guess picks among them.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::values::{self, ValuePool};
use crate::tool::Arguments;

/// A schema may refer to itself.
const MAX_DEPTH: usize = 12;
const MAX_OPTIONAL_DEPTH: usize = 6;
const MAX_NODES: usize = 2_000;
const MAX_ITEMS: u64 = 20;

/// Holds positions, not values, so that it also fits another run, where the ids differ.
#[derive(Clone, Default)]
pub struct Guess {
    pub with_optional: bool,
    /// By a field's path. An optional field with a pick is sent.
    pub picks: BTreeMap<String, Pick>,
    /// Which of the user's sets of arguments applies.
    pub given: usize,
}

#[derive(Clone)]
pub enum Pick {
    Nth(usize),
    Exactly(Value),
}

impl Guess {
    pub fn everything() -> Self {
        Self {
            with_optional: true,
            ..Self::default()
        }
    }

    pub fn with(&self, path: &str, pick: Pick) -> Self {
        let mut guess = self.clone();
        guess.picks.insert(path.into(), pick);
        guess
    }
}

pub struct Field {
    pub path: String,
    pub name: String,
    pub value: Value,
    pub nth: usize,
    pub candidates: usize,
    /// Its candidates are all the values that it can take.
    pub is_closed: bool,
}

pub struct Built {
    pub arguments: Arguments,
    pub fields: Vec<Field>,
}

pub fn build(tool: &str, schema: &Value, guess: &Guess, pool: &ValuePool) -> Built {
    let mut builder = Builder {
        tool,
        root: schema,
        guess,
        pool,
        fields: Vec::new(),
        nodes: 0,
    };
    let value = builder.value(schema, "", "", 0);
    Built {
        arguments: value.as_object().cloned().unwrap_or_default(),
        fields: builder.fields,
    }
}

struct Builder<'a> {
    tool: &'a str,
    root: &'a Value,
    guess: &'a Guess,
    pool: &'a ValuePool,
    fields: Vec<Field>,
    nodes: usize,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The schema with `keyword` replaced by the members of `others`.
fn merged(schema: &Value, keyword: &str, others: &[&Value]) -> Value {
    let mut all = schema.as_object().cloned().unwrap_or_default();
    all.remove(keyword);
    for (key, value) in others.iter().filter_map(|it| it.as_object()).flatten() {
        match (all.get_mut(key), value) {
            (Some(Value::Object(ours)), Value::Object(theirs)) => ours.extend(theirs.clone()),
            (Some(Value::Array(ours)), Value::Array(theirs)) => ours.extend(theirs.clone()),
            _ => drop(all.insert(key.clone(), value.clone())),
        }
    }
    all.into()
}

impl<'a> Builder<'a> {
    fn referred(&self, schema: &Value) -> Option<&'a Value> {
        (self.root).pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
    }

    fn value(&mut self, schema: &Value, path: &str, name: &str, depth: usize) -> Value {
        self.nodes += 1;
        if depth > MAX_DEPTH || self.nodes > MAX_NODES {
            return Value::Null;
        }
        if let Some(target) = self.referred(schema) {
            return self.value(&merged(schema, "$ref", &[target]), path, name, depth + 1);
        }
        if schema["allOf"].is_array() {
            let parts = items(&schema["allOf"]).map(|it| self.referred(it).unwrap_or(it));
            let whole = merged(schema, "allOf", &parts.collect::<Vec<_>>());
            return self.value(&whole, path, name, depth + 1);
        }
        for keyword in ["anyOf", "oneOf"] {
            let branches = items(&schema[keyword]).filter(|it| it["type"] != "null");
            let branches: Vec<&Value> = branches.collect();
            if !branches.is_empty() {
                let numbers = (0..branches.len()).map(Value::from).collect();
                let nth = self.choose(&format!("{path}/|"), name, numbers, true);
                let nth = nth.as_u64().unwrap_or(0) as usize % branches.len();
                let branch = merged(schema, keyword, &[branches[nth]]);
                return self.value(&branch, &format!("{path}/|{nth}"), name, depth + 1);
            }
        }
        if let Some(constant) = schema.get("const") {
            return constant.clone();
        }
        if let Some(options) = schema["enum"].as_array() {
            return self.choose(path, name, options.clone(), true);
        }
        let mut kinds = items(&schema["type"]).chain([&schema["type"]]);
        match kinds.find_map(|it| it.as_str().filter(|it| *it != "null")) {
            Some("object") => self.object(schema, path, depth),
            None if schema["properties"].is_object() => self.object(schema, path, depth),
            Some("array") => self.array(schema, path, name, depth),
            Some("boolean") => {
                let first = schema["default"] != true;
                self.choose(path, name, vec![json!(first), json!(!first)], true)
            }
            Some("integer" | "number") => {
                self.choose(path, name, values::numbers(name, schema, self.pool), false)
            }
            _ => {
                let texts = values::texts(self.tool, name, schema, self.pool);
                self.choose(path, name, texts, false)
            }
        }
    }

    fn object(&mut self, schema: &Value, path: &str, depth: usize) -> Value {
        let mut object = Map::new();
        let required: Vec<&str> = items(&schema["required"])
            .filter_map(Value::as_str)
            .collect();
        let declared = schema["properties"].as_object().into_iter().flatten();
        let undeclared = required
            .iter()
            .filter(|it| schema["properties"].get(it).is_none());
        let fields = declared.map(|(name, field)| (name.as_str(), field));
        for (name, field) in fields.chain(undeclared.map(|name| (*name, &Value::Null))) {
            let path = format!("{path}/{name}");
            let is_within = |picked: &String| {
                (picked.strip_prefix(&path)).is_some_and(|it| it.is_empty() || it.starts_with('/'))
            };
            // A number's default may be a long wait, so we always send a small one.
            let is_sent = required.contains(&name)
                || field["default"].is_number()
                || self.guess.picks.keys().any(is_within)
                || (self.guess.with_optional && depth < MAX_OPTIONAL_DEPTH);
            if is_sent {
                let value = self.value(field, &path, name, depth + 1);
                // A flag at its default would only make the same call twice.
                if required.contains(&name) || !value.is_boolean() || value != field["default"] {
                    object.insert(name.into(), value);
                }
            }
        }
        object.into()
    }

    fn array(&mut self, schema: &Value, path: &str, name: &str, depth: usize) -> Value {
        let tuple = items(&schema["prefixItems"]).chain(items(&schema["items"]));
        let mut wanted: Vec<&Value> = tuple.collect();
        if wanted.is_empty() {
            let usual = u64::from(depth < MAX_OPTIONAL_DEPTH + 2);
            let count = schema["minItems"]
                .as_u64()
                .unwrap_or(0)
                .clamp(usual, MAX_ITEMS);
            wanted = vec![&schema["items"]; count as usize];
        }
        let item = |(index, item)| self.value(item, &format!("{path}/{index}"), name, depth + 1);
        wanted.into_iter().enumerate().map(item).collect()
    }

    fn choose(&mut self, path: &str, name: &str, candidates: Vec<Value>, is_closed: bool) -> Value {
        let at = |nth: usize| candidates.get(nth).or(candidates.first()).cloned();
        let (nth, value) = match self.guess.picks.get(path) {
            Some(Pick::Exactly(value)) => (candidates.len(), value.clone()),
            Some(Pick::Nth(nth)) => (*nth, at(*nth).unwrap_or_default()),
            None => (0, at(0).unwrap_or_default()),
        };
        self.fields.push(Field {
            path: path.into(),
            name: name.into(),
            value: value.clone(),
            nth,
            candidates: candidates.len(),
            is_closed,
        });
        value
    }
}
