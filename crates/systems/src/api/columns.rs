//! The columns of an answer's rows, if its schema rules out any others.

use std::collections::HashMap;

use rigorrun_judge::catalog::{Column, ColumnKind};
use serde_json::Value;

use super::document::{Document, Node};
use super::rows::step;

/// How many wrapper objects may enclose a list.
const MAX_WRAPPERS: usize = 2;

/// By the JSONPath of the rows.
pub(super) type Declared = HashMap<String, Vec<Column>>;

pub(super) fn declared(document: &mut Document, schema: Node) -> Declared {
    let mut declared = Declared::new();
    let mut pending = vec![("$".to_owned(), schema, 0)];
    while let Some((path, schema, depth)) = pending.pop() {
        let Ok(schema) = document.resolve(schema) else {
            continue;
        };
        let row = match schema.value().get("items") {
            Some(_) => document.resolve(schema.get("items")).ok(),
            None => (depth == 0).then(|| schema.clone()),
        };
        if let Some(row) = row.filter(|row| is_closed(row.value())) {
            let properties = row.get("properties").children().into_iter();
            let columns = properties.map(|(name, property)| Column {
                name,
                kind: (document.resolve(property)).map_or(ColumnKind::Other, |p| kind(p.value())),
                nullable: true,
                ..Column::default()
            });
            declared.insert(path.clone(), columns.collect());
        }
        if depth < MAX_WRAPPERS {
            let members = schema.get("properties").children().into_iter();
            pending.extend(members.map(|(name, member)| (step(&path, &name), member, depth + 1)));
        }
    }
    declared
}

fn is_closed(schema: &Value) -> bool {
    schema["additionalProperties"] == false && schema.get("patternProperties").is_none()
}

fn kind(schema: &Value) -> ColumnKind {
    match (schema["type"].as_str(), schema["format"].as_str()) {
        (Some("boolean"), _) => ColumnKind::Bool,
        (Some("integer"), _) => ColumnKind::Integer(i64::MAX),
        (Some("number"), _) => ColumnKind::Decimal,
        (Some("string"), Some("uuid")) => ColumnKind::Uuid,
        (Some("string"), Some("date")) => ColumnKind::Date,
        (Some("string"), Some("date-time")) => ColumnKind::Timestamp,
        (Some("string"), _) => ColumnKind::Text(None),
        (Some("array"), _) => ColumnKind::Array,
        (Some("object"), _) => ColumnKind::Json,
        _ => ColumnKind::Other,
    }
}
