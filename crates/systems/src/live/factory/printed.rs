//! Finds the record that a factory's output names.

use rigorrun_judge::schema::TableSchema;
use rigorrun_judge::value::{Row, holds};
use serde_json::Value;

use super::made::NewRow;
use crate::live::program::quoted;

pub(super) struct Printed {
    /// The columns that identify the record. Empty if the output names none.
    pub values: Row,
    /// For a message. A whole row is not shown, since it may hold a secret.
    shown: String,
}

impl Printed {
    /// `output` is a key, a composite key or a row.
    pub fn new(output: Value, table: &TableSchema) -> Self {
        let as_key = |values: Vec<Value>| match values.len() == table.key.len() {
            true => table.key.iter().cloned().zip(values).collect(),
            false => Row::new(),
        };
        let (shown, values) = match output {
            Value::Object(row) => ("an object".into(), identifying_values(&row, table)),
            Value::Array(ref key) => (quoted(&output.to_string()), as_key(key.clone())),
            key => (quoted(&key.to_string()), as_key(vec![key])),
        };
        Self { values, shown }
    }

    /// The record's position among the new rows. An error continues the words "the factory".
    pub fn find(&self, table: &str, rows: &[NewRow]) -> Result<usize, String> {
        let is_named = |&at: &usize| rows[at].table == table && holds(&rows[at].row, &self.values);
        match Vec::from_iter((0..rows.len()).filter(is_named))[..] {
            [only] if !self.values.is_empty() => Ok(only),
            _ => Err(format!(
                "printed {}, which names no single new row of `{table}`; it must make and commit a new row, and print its key",
                self.shown
            )),
        }
    }
}

/// A row's key, or else its texts that are columns, since an API may show no key. The row may be
/// wrapped, as in `{"order": {…}}`.
fn identifying_values(output: &Row, table: &TableSchema) -> Row {
    let mut row = match output.values().next() {
        Some(Value::Object(only)) if output.len() == 1 => only.clone(),
        _ => output.clone(),
    };
    match !table.key.is_empty() && table.key.iter().all(|column| row.contains_key(column)) {
        true => row.retain(|column, _| table.key.contains(column)),
        false => row.retain(|column, value| value.is_string() && table.columns.contains(column)),
    }
    row
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_record_is_named_by_its_key_or_its_texts() {
        let table = TableSchema {
            key: vec!["id".into()],
            columns: ["id", "code", "state"].map(String::from).into(),
        };
        let rows = [(7, "A"), (8, "B")].map(|(id, code)| NewRow {
            table: "orders".into(),
            row: serde_json::from_value(json!({ "id": id, "code": code, "state": "p" })).unwrap(),
            is_surely_ours: true,
        });
        for (output, found) in [
            (json!(8), Some(1)),
            (json!("8"), Some(1)),
            (json!([7]), Some(0)),
            (json!({ "id": 8, "state": "paid" }), Some(1)),
            (json!({ "order": { "id": 7 } }), Some(0)),
            (json!({ "code": "B", "url": "/B" }), Some(1)),
            (json!({ "state": "p" }), None),
            (json!({}), None),
            (json!([7, 8]), None),
            (json!(9), None),
        ] {
            assert_eq!(
                Printed::new(output.clone(), &table)
                    .find("orders", &rows)
                    .ok(),
                found,
                "{output}"
            );
        }
    }
}
