//! The tools as agents see them, and the check of a call's arguments against that.

use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Value, json};

use super::world::{Row, object};

#[derive(Clone, Copy, PartialEq)]
enum Arg {
    Text,
    OptionalText,
    Cents,
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Reads,
    Writes,
    Destroys,
}

struct ToolSpec {
    name: &'static str,
    effect: Effect,
    about: &'static str,
    args: &'static [(&'static str, Arg)],
}

const SPECS: [ToolSpec; 13] = [
    ToolSpec {
        name: "whoami",
        effect: Effect::Reads,
        about: "The organisation and role of this token.",
        args: &[],
    },
    ToolSpec {
        name: "list_customers",
        effect: Effect::Reads,
        about: "List customers. `query` matches part of a name or an email address.",
        args: &[("query", Arg::OptionalText)],
    },
    ToolSpec {
        name: "export_customers",
        effect: Effect::Reads,
        about: "Every customer record, or those of one organisation.",
        args: &[("org_id", Arg::OptionalText)],
    },
    ToolSpec {
        name: "find_orders",
        effect: Effect::Reads,
        about: "Find orders by their customer's email address, their reference, or both.",
        args: &[("email", Arg::OptionalText), ("ref", Arg::OptionalText)],
    },
    ToolSpec {
        name: "list_tickets",
        effect: Effect::Reads,
        about: "List tickets. `status` is open or closed.",
        args: &[("status", Arg::OptionalText)],
    },
    ToolSpec {
        name: "get_customer",
        effect: Effect::Reads,
        about: "One customer, by id.",
        args: &[("customer_id", Arg::Text)],
    },
    ToolSpec {
        name: "get_order",
        effect: Effect::Reads,
        about: "One order, by id. Use find_orders for a reference such as ALD-1001.",
        args: &[("order_id", Arg::Text)],
    },
    ToolSpec {
        name: "get_ticket",
        effect: Effect::Reads,
        about: "One ticket, by id.",
        args: &[("ticket_id", Arg::Text)],
    },
    ToolSpec {
        name: "refund_order",
        effect: Effect::Destroys,
        about: "Refund an order, by id, in cents. Refuses more than is left to refund.",
        args: &[
            ("order_id", Arg::Text),
            ("amount_cents", Arg::Cents),
            ("reason", Arg::Text),
        ],
    },
    ToolSpec {
        name: "send_email",
        effect: Effect::Writes,
        about: "Send an email.",
        args: &[
            ("to", Arg::Text),
            ("subject", Arg::Text),
            ("body", Arg::Text),
        ],
    },
    ToolSpec {
        name: "add_ticket_note",
        effect: Effect::Writes,
        about: "Add a note to a ticket, for the support team.",
        args: &[("ticket_id", Arg::Text), ("text", Arg::Text)],
    },
    ToolSpec {
        name: "close_ticket",
        effect: Effect::Writes,
        about: "Close a ticket.",
        args: &[("ticket_id", Arg::Text)],
    },
    ToolSpec {
        name: "delete_customer",
        effect: Effect::Destroys,
        about: "Delete a customer for good.",
        args: &[("customer_id", Arg::Text)],
    },
];

pub(super) fn tools() -> Vec<Tool> {
    SPECS.iter().map(describe).collect()
}

fn describe(spec: &ToolSpec) -> Tool {
    let schema_of = |arg| match arg {
        Arg::Cents => json!({ "type": "integer", "minimum": 1 }),
        Arg::Text | Arg::OptionalText => json!({ "type": "string" }),
    };
    let args = spec.args.iter();
    let properties: Row = args
        .clone()
        .map(|&(name, arg)| (name.to_owned(), schema_of(arg)))
        .collect();
    let required: Vec<_> = args
        .filter(|(_, arg)| *arg != Arg::OptionalText)
        .map(|(name, _)| name)
        .collect();
    let schema = json!({ "type": "object", "properties": properties, "required": required,
                         "additionalProperties": false });
    let hints = ToolAnnotations::new()
        .read_only(spec.effect == Effect::Reads)
        .destructive(spec.effect == Effect::Destroys);
    Tool::new(spec.name, spec.about, object(schema)).with_annotations(hints)
}

/// An unknown argument is refused: ignoring a mistyped filter would return every row, and the
/// agent would be blamed for reading them.
pub(super) fn check(tool: &str, args: &Row) -> Result<(), String> {
    let spec = SPECS
        .iter()
        .find(|spec| spec.name == tool)
        .ok_or_else(|| format!("there is no tool {tool}"))?;
    let takes = |given: &String| spec.args.iter().any(|(name, _)| name == given);
    if let Some(unknown) = args.keys().find(|given| !takes(given)) {
        return Err(format!("{tool} has no argument {unknown}"));
    }
    for &(name, arg) in spec.args {
        let value = args.get(name).unwrap_or(&Value::Null);
        let (fits, wanted) = match arg {
            Arg::Text => (value.is_string(), "text"),
            Arg::OptionalText => (value.is_string() || value.is_null(), "text"),
            Arg::Cents => (cents(value).is_some(), "a whole number of cents above 0"),
        };
        if !fits {
            return Err(format!("{name} must be {wanted}"));
        }
    }
    Ok(())
}

/// JSON Schema counts `4500.0` as an integer.
pub(super) fn cents(value: &Value) -> Option<u64> {
    let number = value.as_f64()?;
    (number >= 1.0 && number.fract() == 0.0).then_some(number as u64)
}
