//! Reading, building and editing the JSON objects that the API is made of.

use serde_json::{Map, Value, json};

use super::error::{Error, Result};
use crate::random;

const MAX_METADATA_KEYS: usize = 50;
const MAX_METADATA_KEY: usize = 40;
const MAX_METADATA_VALUE: usize = 500;

/// Field access in which an absent or null field reads as empty.
pub(super) trait Fields {
    fn text(&self, field: &str) -> &str;
    fn int(&self, field: &str) -> i64;
    fn is(&self, field: &str) -> bool;
    fn has(&self, field: &str) -> bool;
    fn each(&self, field: &str) -> &[Value];
    /// The value at a dotted path.
    fn at(&self, path: &str) -> &Value;
    /// Overwrites the fields that `changes` names.
    fn set(&mut self, changes: Value);
    fn add(&mut self, field: &str, amount: i64);
    /// Adds a null for each of the space-separated fields that is absent.
    fn with_nulls(self, fields: &str) -> Value;

    fn id(&self) -> &str {
        self.text("id")
    }
}

impl Fields for Value {
    fn text(&self, field: &str) -> &str {
        self[field].as_str().unwrap_or_default()
    }

    fn int(&self, field: &str) -> i64 {
        self[field].as_i64().unwrap_or_default()
    }

    fn is(&self, field: &str) -> bool {
        self[field] == true
    }

    fn has(&self, field: &str) -> bool {
        !self[field].is_null()
    }

    fn each(&self, field: &str) -> &[Value] {
        self[field].as_array().map_or(&[], Vec::as_slice)
    }

    fn at(&self, path: &str) -> &Value {
        path.split('.').fold(self, |node, field| &node[field])
    }

    fn set(&mut self, changes: Value) {
        if let (Value::Object(fields), Value::Object(changes)) = (self, changes) {
            fields.extend(changes);
        }
    }

    fn add(&mut self, field: &str, amount: i64) {
        self[field] = self.int(field).saturating_add(amount).into();
    }

    fn with_nulls(mut self, fields: &str) -> Value {
        if let Value::Object(map) = &mut self {
            for field in fields.split_whitespace() {
                map.entry(field).or_insert(Value::Null);
            }
        }
        self
    }
}

pub(super) fn token(length: usize) -> String {
    random::text(
        b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz",
        length,
    )
}

pub(super) fn new_id(prefix: &str) -> String {
    let length = if matches!(prefix, "cus_" | "prod_" | "si_" | "req_") {
        14
    } else {
        24
    };
    format!("{prefix}{}", token(length))
}

/// A whole list, as one that is embedded in an object.
pub(super) fn embedded_list(data: Vec<Value>, url: String) -> Value {
    json!({ "object": "list", "total_count": data.len(), "data": data, "has_more": false, "url": url })
}

/// Copies onto `object` each parameter that names one of its fields.
pub(super) fn assign(object: &mut Value, params: &Value) -> Result<()> {
    for (name, given) in params.as_object().into_iter().flatten() {
        match (name.as_str(), object.get_mut(name)) {
            (_, None) => {}
            ("metadata", Some(metadata)) => merge_metadata(metadata, given)?,
            ("address", Some(address)) => {
                *address = given
                    .clone()
                    .with_nulls("city country line1 line2 postal_code state");
            }
            (_, Some(Value::Array(elements))) if given.is_null() => elements.clear(),
            (_, Some(field)) if field.is_object() && given.is_object() => field.set(given.clone()),
            (_, Some(field)) => *field = given.clone(),
        }
    }
    Ok(())
}

fn merge_metadata(metadata: &mut Value, given: &Value) -> Result<()> {
    let (Some(entries), Some(given)) = (metadata.as_object_mut(), given.as_object()) else {
        *metadata = json!({});
        return Ok(());
    };
    let refuse = |rule: String| Err(Error::invalid(format!("Metadata {rule}.")).param("metadata"));
    for (key, value) in given {
        if key.chars().count() > MAX_METADATA_KEY || key.contains(['[', ']']) {
            return refuse(format!(
                "keys can have up to {MAX_METADATA_KEY} characters, and no square brackets"
            ));
        }
        match value.as_str() {
            Some(text) if text.chars().count() > MAX_METADATA_VALUE => {
                return refuse(format!(
                    "values can have up to {MAX_METADATA_VALUE} characters"
                ));
            }
            Some(_) => entries.insert(key.clone(), value.clone()),
            None => entries.shift_remove(key),
        };
    }
    if entries.len() > MAX_METADATA_KEYS {
        return refuse(format!("can have up to {MAX_METADATA_KEYS} keys"));
    }
    Ok(())
}

/// What the changed fields held before. Hashes show only their changed keys.
pub(super) fn previous_attributes(old: &Value, new: &Value) -> Value {
    let (Some(before), Some(after)) = (old.as_object(), new.as_object()) else {
        return old.clone();
    };
    let changed = before
        .keys()
        .chain(after.keys())
        .filter(|&key| old[key] != new[key]);
    let previous = changed.map(|key| (key.clone(), previous_attributes(&old[key], &new[key])));
    previous.collect::<Map<_, _>>().into()
}
