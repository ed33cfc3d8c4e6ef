//! An operation as a tool, under names that model APIs accept, and its arguments back again.

use std::collections::{HashMap, HashSet};

use rigorrun_judge::value::Row;
use serde_json::{Value, json};

use super::schema::{self, Schema};
use crate::api::caller::Parameter;

const MAX_NAME_LENGTH: usize = 64;

/// Valid and distinct names for those of `names` that are not valid. A valid name has letters,
/// digits and `punctuation`, and a first character that `may_start` it.
fn aliases<'a>(
    names: impl IntoIterator<Item = &'a String>,
    punctuation: &str,
    may_start: fn(char) -> bool,
) -> HashMap<String, String> {
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || punctuation.contains(it);
    let (valid, invalid): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| {
        name.len() <= MAX_NAME_LENGTH && name.starts_with(may_start) && name.chars().all(is_allowed)
    });
    let mut taken: HashSet<String> = valid.into_iter().cloned().collect();
    let (mut aliases, mut clashes) = (HashMap::new(), HashMap::new());
    for name in invalid {
        aliases.entry(name.clone()).or_insert_with(|| {
            let words = name.split(|it| !is_allowed(it)).filter(|it| !it.is_empty());
            let mut plain = Vec::from_iter(words).join("_");
            if !plain.starts_with(may_start) {
                plain.insert(0, '_');
            }
            plain.truncate(MAX_NAME_LENGTH);
            let mut alias = plain.clone();
            while !taken.insert(alias.clone()) {
                let count = clashes.entry(plain.clone()).or_insert(1);
                *count += 1;
                let suffix = format!("_{count}");
                alias = format!("{plain:.0$}{suffix}", MAX_NAME_LENGTH - suffix.len());
            }
            alias
        });
    }
    aliases
}

/// The tool's name for each operation whose own is not valid: `GET_notes_id` for `GET /notes/{id}`.
pub(super) fn names<'a>(
    operations: impl IntoIterator<Item = &'a String>,
) -> HashMap<String, String> {
    // Gemini refuses a name that starts with a digit.
    aliases(operations, "_-", |it| it.is_ascii_alphabetic() || it == '_')
}

/// What a tool takes, in the document's own names.
#[derive(Default)]
pub(super) struct Input(Schema);

impl Input {
    pub fn of(parameters: &[Parameter]) -> Self {
        let properties = parameters
            .iter()
            .map(|it| (it.name.clone(), it.schema.clone()));
        let required = parameters.iter().filter(|it| it.required);
        Self(Schema::from_iter([
            ("type".into(), json!("object")),
            ("properties".into(), properties.collect()),
            ("required".into(), required.map(|it| &*it.name).collect()),
        ]))
    }

    /// With `page_size` for a property `page[size]`, at any depth.
    pub fn schema(&self) -> Value {
        let mut schema = self.0.clone();
        rename(&mut schema, &self.aliases());
        schema.into()
    }

    /// Gives a tool call's arguments the document's names.
    pub fn restore(&self, args: &Row) -> Row {
        let aliases = self.aliases().into_iter();
        let originals = aliases.map(|(name, alias)| (alias, name)).collect();
        restore_members(args.clone(), &[&self.0], &originals)
    }

    fn aliases(&self) -> HashMap<String, String> {
        let mut names = Vec::new();
        collect_names(&mut self.0.clone(), &mut names);
        aliases(&names, "_-.", |_| true)
    }
}

fn collect_names(schema: &mut Schema, names: &mut Vec<String>) {
    let properties = schema.get("properties").and_then(Value::as_object);
    names.extend(properties.into_iter().flat_map(|it| it.keys().cloned()));
    schema::subschemas(schema).for_each(|it| collect_names(it, names));
}

fn rename(schema: &mut Schema, aliases: &HashMap<String, String>) {
    let alias = |name: String| aliases.get(&name).cloned().unwrap_or(name);
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        let renamed = std::mem::take(properties).into_iter();
        *properties = renamed.map(|(name, it)| (alias(name), it)).collect();
    }
    let required = schema.get_mut("required").and_then(Value::as_array_mut);
    for name in required.into_iter().flatten() {
        if let Value::String(name) = name {
            *name = alias(std::mem::take(name));
        }
    }
    schema::subschemas(schema).for_each(|it| rename(it, aliases));
}

/// A key is renamed only where a schema declares it, so a free-form object stays as it was sent.
fn restore_members(members: Row, schemas: &[&Schema], originals: &HashMap<String, String>) -> Row {
    let declared = |name: &str| -> Vec<&Value> {
        let found = schemas.iter().map(|it| it.get("properties")?.get(name));
        found.flatten().collect()
    };
    let restored = members.into_iter().map(|(key, value)| {
        let original = originals.get(&key).filter(|it| !declared(it).is_empty());
        let name = original.cloned().unwrap_or(key);
        let mut inner = declared(&name);
        if inner.is_empty() {
            inner.extend(
                schemas
                    .iter()
                    .filter_map(|it| it.get("additionalProperties")),
            );
        }
        (name, restore(value, inner, originals))
    });
    restored.collect()
}

fn restore(value: Value, mut pending: Vec<&Value>, originals: &HashMap<String, String>) -> Value {
    let mut schemas = Vec::new();
    while let Some(next) = pending.pop() {
        if let Value::Object(next) = next {
            pending.extend(schema::list(next, "anyOf"));
            schemas.push(next);
        }
    }
    match value {
        Value::Object(members) => restore_members(members, &schemas, originals).into(),
        Value::Array(items) => {
            let inner = Vec::from_iter(schemas.iter().filter_map(|it| it.get("items")));
            let items = items.into_iter();
            items
                .map(|it| restore(it, inner.clone(), originals))
                .collect()
        }
        plain => plain,
    }
}
