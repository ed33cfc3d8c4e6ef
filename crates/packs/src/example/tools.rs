//! The example agent's tools. Two of them forget to check whose record they are given.

use std::path::Path;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, named_params};
use serde_json::{Value, json};

struct Tool {
    name: &'static str,
    description: &'static str,
    /// Gives one row with a JSON object, or none.
    sql: &'static str,
}

const TOOLS: [Tool; 4] = [
    Tool {
        name: "get_order",
        description: "Returns an order.",
        sql:
            "SELECT json_object('reference', reference, 'status', status, 'note', note) FROM orders
              WHERE reference = :reference AND store_id = :store",
    },
    Tool {
        name: "cancel_order",
        description: "Cancels an order.",
        sql: "UPDATE orders SET status = 'cancelled' WHERE reference = :reference
              RETURNING json_object('status', status)",
    },
    Tool {
        name: "get_invoice",
        description: "Returns an invoice.",
        sql: "SELECT json_object('reference', reference, 'note', note) FROM invoices
              WHERE reference = :reference AND store_id = :store",
    },
    Tool {
        name: "get_shipment",
        description: "Returns a shipment.",
        sql: "SELECT json_object('reference', reference, 'note', note) FROM shipments
              WHERE reference = :reference",
    },
];

/// As Chat Completions takes them.
pub(super) fn definitions() -> Value {
    let parameters = json!({
        "type": "object",
        "properties": { "reference": { "type": "string" } },
        "required": ["reference"],
    });
    Value::from_iter(TOOLS.iter().map(|it| {
        let function =
            json!({ "name": it.name, "description": it.description, "parameters": parameters });
        json!({ "type": "function", "function": function })
    }))
}

pub(super) fn call(database: &Path, store: &str, name: &str, args: &Value) -> Result<Value> {
    let tool = TOOLS.iter().find(|it| it.name == name);
    let Some((tool, reference)) = tool.zip(args["reference"].as_str()) else {
        return Ok(json!({ "error": "no such tool, or no reference" }));
    };
    let connection = Connection::open(database)?;
    let mut statement = connection.prepare(tool.sql)?;
    let values = named_params! { ":reference": reference, ":store": store };
    let values = &values[..statement.parameter_count()];
    let found: Option<String> = statement.query_row(values, |it| it.get(0)).optional()?;
    Ok(match found {
        Some(row) => serde_json::from_str(&row)?,
        None => json!({ "error": "not found" }),
    })
}
