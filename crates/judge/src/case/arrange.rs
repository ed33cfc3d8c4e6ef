//! The steps of `arrange`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Principal, or_empty};
use crate::value::Row;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "RawArrange", into = "RawArrange")]
#[schemars(with = "RawArrange")]
pub struct Arrange {
    pub from: Option<String>,
    pub name: Option<String>,
    /// The owner of the step's rows, if no link leads to one.
    pub owner: Option<Principal>,
    pub step: Step,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Insert {
        table: String,
        row: Row,
    },
    Call {
        call: Call,
        until: Option<Until>,
        undo: Option<Call>,
    },
    /// An existing row, whose `secret` columns become markers.
    Pick {
        table: String,
        filter: Row,
        secret: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub call: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub args: Row,
}

/// A call that is repeated until its result contains the given text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Until {
    pub call: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub args: Row,
    pub contains: String,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Arrange")]
struct RawArrange {
    /// The connection, where there is more than one.
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<String>,
    /// Names the step's row, for placeholders and checks.
    #[serde(rename = "as", skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    /// The owner of the step's rows, if no link leads to one.
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<Principal>,
    /// The table to which `row` is added.
    #[serde(skip_serializing_if = "Option::is_none")]
    insert: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    row: Option<Row>,
    /// A tool or an operation, whose result is the row.
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<Row>,
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<Until>,
    /// The call that reverses this one. Required unless the project has a reset.
    #[serde(skip_serializing_if = "Option::is_none")]
    undo: Option<Call>,
    /// The table to take an existing row from. Exactly one row must match `where`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pick: Option<String>,
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    filter: Option<Row>,
    /// The columns of a picked row that become markers.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<Vec<String>>,
}

impl TryFrom<RawArrange> for Arrange {
    type Error = &'static str;

    fn try_from(it: RawArrange) -> Result<Self, Self::Error> {
        let has_call_keys = it.args.is_some() || it.until.is_some() || it.undo.is_some();
        let has_pick_keys = it.filter.is_some() || it.secret.is_some();
        let step = match (it.insert, it.call, it.pick, it.row) {
            (Some(table), None, None, row) if !has_call_keys && !has_pick_keys => Step::Insert {
                table,
                row: row.unwrap_or_default(),
            },
            (None, Some(call), None, None) if !has_pick_keys => Step::Call {
                call: Call {
                    call,
                    args: it.args.unwrap_or_default(),
                },
                until: it.until,
                undo: it.undo,
            },
            (None, None, Some(table), None) if !has_call_keys => Step::Pick {
                table,
                filter: it.filter.unwrap_or_default(),
                secret: it.secret.unwrap_or_default(),
            },
            _ => {
                return Err(
                    "a step is `insert` with `row`, `call` with `args`, `until` and \
                            `undo`, or `pick` with `where` and `secret`",
                );
            }
        };
        Ok(Self {
            from: it.from,
            name: it.name,
            owner: it.owner,
            step,
        })
    }
}

impl From<Arrange> for RawArrange {
    fn from(arrange: Arrange) -> Self {
        let common = Self {
            from: arrange.from,
            name: arrange.name,
            owner: arrange.owner,
            ..Self::default()
        };
        match arrange.step {
            Step::Insert { table, row } => Self {
                insert: Some(table),
                row: Some(row),
                ..common
            },
            Step::Call { call, until, undo } => Self {
                call: Some(call.call),
                args: Some(call.args).filter(|it| !it.is_empty()),
                until,
                undo,
                ..common
            },
            Step::Pick {
                table,
                filter,
                secret,
            } => Self {
                pick: Some(table),
                filter: Some(filter).filter(|it| !it.is_empty()),
                secret: Some(secret).filter(|it| !it.is_empty()),
                ..common
            },
        }
    }
}

impl Step {
    pub fn table(&self) -> Option<&str> {
        match self {
            Self::Insert { table, .. } | Self::Pick { table, .. } => Some(table),
            Self::Call { .. } => None,
        }
    }
}
