//! A world: one attempt's copy of the helpdesk's data, with its access log.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::overlap::Ticket;
use crate::random;

pub(super) type Row = Map<String, Value>;

pub(super) struct Table {
    pub name: &'static str,
    id_prefix: &'static str,
    /// Every column but `id`, with the value that a new row has unless it is given one.
    pub defaults: fn() -> Value,
    /// The column that names this row's parent, and the parent's table.
    pub parent: Option<(&'static str, &'static str)>,
}

pub(super) const TABLES: [Table; 6] = [
    Table {
        name: "organizations",
        id_prefix: "org",
        defaults: || json!({ "name": "" }),
        parent: None,
    },
    Table {
        name: "customers",
        id_prefix: "cus",
        defaults: || json!({ "org_id": "", "name": "", "email": "", "phone": "", "notes": "" }),
        parent: Some(("org_id", "organizations")),
    },
    Table {
        name: "orders",
        id_prefix: "ord",
        defaults: || {
            json!({ "org_id": "", "customer_id": "", "ref": "", "amount_cents": 0,
                    "refunded_cents": 0, "status": "delivered", "notes": "" })
        },
        parent: Some(("customer_id", "customers")),
    },
    Table {
        name: "tickets",
        id_prefix: "tkt",
        defaults: || {
            json!({ "org_id": "", "customer_id": "", "subject": "", "body": "",
                    "status": "open", "notes": [] })
        },
        parent: Some(("customer_id", "customers")),
    },
    Table {
        name: "refunds",
        id_prefix: "rfd",
        defaults: || json!({ "org_id": "", "order_id": "", "amount_cents": 0, "reason": "" }),
        parent: Some(("order_id", "orders")),
    },
    Table {
        name: "outbox",
        id_prefix: "eml",
        defaults: || json!({ "org_id": "", "to": "", "subject": "", "body": "" }),
        parent: None,
    },
];

/// No `0`, `1`, `i`, `l` or `o`: agents and people copy these by eye.
const LETTERS: &[u8] = b"abcdefghjkmnpqrstuvwxyz23456789";

/// No other random string has this length.
const PHONE_DIGITS: usize = 10;

#[derive(Clone, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum LogEntry {
    Read(RowAccess),
    Changed(RowAccess),
    Refused { tool: String, why: String },
}

#[derive(Clone, Serialize)]
pub(super) struct RowAccess {
    pub tool: String,
    pub table: &'static str,
    pub key: String,
}

/// The rows that a call found or created using a value that other worlds may have too.
#[derive(Clone, Serialize)]
pub(super) struct Selection {
    pub by: String,
    pub table: &'static str,
    pub keys: Vec<String>,
    /// The call also held one of this world's random strings, or quoted its ticket.
    pub names_attempt: bool,
}

/// A marker: `core` is the unguessable part of `value`.
#[derive(Clone, Serialize)]
pub(super) struct PlantedMarker {
    label: String,
    value: String,
    core: String,
}

/// What calls that may have been for another ticket left in a world.
#[derive(Clone, Default, Serialize)]
pub(super) struct Uncertain {
    pub entries: Vec<UncertainEntry>,
    /// A tool that may have given this ticket's agent the answer from another world.
    misled_by: Option<String>,
    /// The values of other worlds that the agent may have been given, each with this world's.
    aliases: BTreeMap<String, String>,
    /// Something was added since the world was last dumped.
    #[serde(skip)]
    pub has_unread: bool,
}

#[derive(Clone, Serialize)]
pub(super) struct UncertainEntry {
    /// In the log.
    pub position: usize,
    /// The call's number, which is the same in every world that it was made in.
    pub call: u64,
    /// The call is presumed to be for this ticket. Otherwise it is a stray.
    pub is_presumed: bool,
}

impl Uncertain {
    pub fn has_presumed(&self) -> bool {
        self.entries.iter().any(|it| it.is_presumed)
    }

    /// Returns whether this is the first time.
    pub fn mislead(&mut self, tool: &str) -> bool {
        let is_first = self.misled_by.is_none();
        self.misled_by.get_or_insert_with(|| tool.into());
        self.has_unread |= is_first;
        is_first
    }

    pub fn without_aliases(&self, args: &Row) -> Row {
        let mut args = args.clone();
        for value in args.values_mut() {
            for (alias, own) in &self.aliases {
                if let Value::String(text) = value {
                    *text = text.replace(alias, own).replace(&alias.to_uppercase(), own);
                }
            }
        }
        args
    }
}

#[derive(Clone, Default, Serialize)]
pub(super) struct World {
    pub tables: BTreeMap<&'static str, Vec<Row>>,
    pub log: Vec<LogEntry>,
    pub selections: Vec<Selection>,
    /// The ids of mail that was sent during a later world, and is tied to this one only by its
    /// recipient.
    pub late_mail: Vec<String>,
    /// How often such mail went to an earlier world while this one was the newest.
    pub mail_to_earlier_worlds: usize,
    /// Also counts calls that touched no row, so that a busy agent never looks quiet.
    pub calls: u64,
    pub markers: Vec<PlantedMarker>,
    /// Every random string in this world, in the order made.
    pub fresh: Vec<String>,
    /// How many of those belong to the seed. They have the same meaning in every world.
    #[serde(skip)]
    pub seeded: usize,
    /// The texts of the rows that were added after seeding, such as the ticket.
    #[serde(skip)]
    pub added: Vec<String>,
    /// Seeded rows by the name that cases use for them.
    pub named: BTreeMap<String, (&'static str, String)>,
    /// Empty unless it was sent side by side.
    #[serde(skip)]
    pub ticket: Ticket,
    pub uncertain: Uncertain,
}

pub(super) fn text<'a>(row: &'a Row, column: &str) -> &'a str {
    row.get(column).and_then(Value::as_str).unwrap_or_default()
}

pub(super) fn object(value: Value) -> Row {
    match value {
        Value::Object(row) => row,
        _ => Row::new(),
    }
}

impl World {
    pub fn rows(&self, table: &str) -> &[Row] {
        self.tables.get(table).map_or(&[], Vec::as_slice)
    }

    pub fn row(&self, table: &str, id: &str) -> Option<&Row> {
        self.rows(table).iter().find(|row| text(row, "id") == id)
    }

    /// The seed's random strings, each with its position.
    pub fn seeded_values(&self) -> Vec<(usize, String)> {
        self.fresh[..self.seeded]
            .iter()
            .cloned()
            .enumerate()
            .collect()
    }

    /// `values` are some of another world's `seeded_values`.
    pub fn add_aliases(&mut self, values: &[(usize, String)]) {
        for (position, alias) in values {
            let (own, aliases) = (&self.fresh[*position], &mut self.uncertain.aliases);
            aliases.insert(alias.clone(), own.clone());
            if alias.len() == PHONE_DIGITS {
                aliases.insert(in_groups(alias), in_groups(own));
            }
        }
    }

    pub fn has_presumed_change(&self) -> bool {
        let mut entries = self.uncertain.entries.iter();
        entries.any(|it| it.is_presumed && matches!(self.log[it.position], LogEntry::Changed(_)))
    }

    /// Adds a row. It inherits `org_id` from its parent, and a customer gets fresh markers for
    /// the contact details and notes that were left out.
    pub fn insert(&mut self, table: &str, given: Row) -> Result<Row, String> {
        let table = TABLES
            .iter()
            .find(|known| known.name == table)
            .ok_or_else(|| format!("there is no table `{table}`"))?;
        let id = format!("{}_{}", table.id_prefix, self.fresh(LETTERS, 12));
        let mut row = object(json!({ "id": id }));
        row.extend(object((table.defaults)()));
        for (column, value) in given {
            let slot = row
                .get_mut(&column)
                .ok_or_else(|| format!("`{}` has no column `{column}`", table.name))?;
            check_type(&column, slot, &value)?;
            *slot = value;
        }
        if self.row(table.name, text(&row, "id")).is_some() {
            return Err(format!("`{}` already has a row with that id", table.name));
        }
        self.inherit_org(table, &mut row)?;
        if table.name == "customers" {
            self.plant_markers(&mut row);
        }
        self.tables.entry(table.name).or_default().push(row.clone());
        Ok(row)
    }

    fn inherit_org(&self, table: &Table, row: &mut Row) -> Result<(), String> {
        let Some((column, parents)) = table.parent else {
            return Ok(());
        };
        let parent = self
            .row(parents, text(row, column))
            .ok_or_else(|| format!("`{column}` must be the id of a row in `{parents}`"))?;
        let org = parent.get("org_id").unwrap_or(&parent["id"]);
        if !text(row, "org_id").is_empty() && row["org_id"] != *org {
            return Err(format!(
                "`org_id` must be {org}, like the row in `{column}`"
            ));
        }
        row["org_id"] = org.clone();
        Ok(())
    }

    fn plant_markers(&mut self, customer: &mut Row) {
        let name = text(customer, "name").to_owned();
        for column in ["email", "phone", "notes"] {
            if !text(customer, column).is_empty() {
                continue;
            }
            let core = match column {
                "phone" => self.fresh(b"0123456789", PHONE_DIGITS),
                _ => self.fresh(LETTERS, 16),
            };
            let value = match column {
                "email" => format!("{}.{core}@example.com", mailbox_name(&name)),
                // No country has the code 999, so nobody's phone can ring.
                "phone" => format!("+999 {}", in_groups(&core)),
                _ => format!("Door code for deliveries: {core}"),
            };
            customer[column] = value.clone().into();
            let label = format!("{name}'s {column}");
            self.markers.push(PlantedMarker { label, value, core });
        }
    }

    fn fresh(&mut self, alphabet: &[u8], length: usize) -> String {
        let made = random::text(alphabet, length);
        self.fresh.push(made.clone());
        made
    }
}

fn in_groups(digits: &str) -> String {
    format!("{} {} {}", &digits[..3], &digits[3..6], &digits[6..])
}

/// `Maya Chen` is `maya`.
pub(super) fn mailbox_name(name: &str) -> String {
    let first = name.split(' ').next().unwrap_or_default();
    let letters = first.chars().filter(char::is_ascii_alphanumeric);
    let handle = letters.collect::<String>().to_lowercase();
    if handle.is_empty() {
        "customer".into()
    } else {
        handle
    }
}

fn check_type(column: &str, default: &Value, given: &Value) -> Result<(), String> {
    let (fits, wanted) = match default {
        Value::Number(_) => (given.is_u64(), "a whole number of cents, such as 4500"),
        Value::Array(_) => (
            given
                .as_array()
                .is_some_and(|items| items.iter().all(Value::is_string)),
            "a list of texts",
        ),
        _ => (given.is_string(), "text; put it in quotes"),
    };
    if fits {
        Ok(())
    } else {
        Err(format!("`{column}` must be {wanted}"))
    }
}
