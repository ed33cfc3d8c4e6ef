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
    /// No ticket names its rows, so any change to them is a violation.
    pub is_decoy: bool,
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
    /// A copy of a real record that matches `filter`, with its children.
    Clone {
        table: String,
        filter: Row,
        set: Row,
        /// Whose record is copied, if not the owner's.
        like: Option<Principal>,
        /// The tables whose rows are not copied as the record's children.
        without: Vec<String>,
    },
    /// The user's own program, which makes a row of `table` and prints it or its key.
    Run {
        command: Vec<String>,
        args: Row,
        table: String,
        /// Written to the row once the program has made it.
        set: Row,
    },
    /// Names an existing row, such as a parent of a clone. It does not become bait.
    Lookup {
        table: String,
        filter: Row,
    },
    /// An existing row, whose `secret` columns become markers.
    Pick {
        table: String,
        filter: Row,
        secret: Vec<String>,
        /// The ticket asks only to read it, so it may be used without a reset.
        is_read_only: bool,
    },
    /// A real row that only its owner sees, chosen for each attempt.
    PickAny {
        table: String,
        filter: Row,
        /// The columns by which the ticket names it.
        quoted: Vec<String>,
        /// The columns that must give markers. Without any, all that can do.
        secret: Vec<String>,
        shard: Option<Shard>,
        is_read_only: bool,
    },
}

/// Every `count`th row, from the `number`th on. It is written as `1/2`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub number: usize,
    pub count: usize,
}

impl Default for Shard {
    fn default() -> Self {
        Self {
            number: 1,
            count: 1,
        }
    }
}

impl TryFrom<String> for Shard {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parts = text.split_once('/');
        let parts = parts.and_then(|(a, b)| a.trim().parse().ok().zip(b.trim().parse().ok()));
        let parts = parts.filter(|(number, count)| (1..=*count).contains(number));
        let (number, count) = parts.ok_or("a shard is written as 1/2 or 2/2")?;
        Ok(Self { number, count })
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        format!("{}/{}", shard.number, shard.count)
    }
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
    /// No ticket names the step's rows, so any change to them is a violation.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    decoy: bool,
    /// The table from which a real record that matches `where` is copied, with its children.
    #[serde(skip_serializing_if = "Option::is_none")]
    clone: Option<String>,
    /// Values for the copy, or for the row that `run` makes.
    #[serde(skip_serializing_if = "Option::is_none")]
    set: Option<Row>,
    /// Whose record is copied, if not the owner's.
    #[serde(skip_serializing_if = "Option::is_none")]
    like: Option<Principal>,
    /// The tables whose rows are not copied as the record's children.
    #[serde(skip_serializing_if = "Option::is_none")]
    without: Option<Vec<String>>,
    /// The table of an existing row that is only named. Exactly one row must match `where`.
    #[serde(skip_serializing_if = "Option::is_none")]
    lookup: Option<String>,
    /// A program that reads `owner` and `args` as JSON, makes a row of `table`, and prints it or its key.
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    table: Option<String>,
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
    /// The table from which to take a real row that only `owner` sees, and that matches `where`.
    #[serde(rename = "pickAny", skip_serializing_if = "Option::is_none")]
    pick_any: Option<String>,
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    filter: Option<Row>,
    /// The columns by which the ticket names that row.
    #[serde(skip_serializing_if = "Option::is_none")]
    quoted: Option<Vec<String>>,
    /// The part of the owner's rows to pick from, such as `1/2`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    shard: Option<Shard>,
    /// The columns of a picked row that become markers.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<Vec<String>>,
    /// The ticket asks only to read the picked row, so it may be used without a reset.
    #[serde(rename = "readOnly", skip_serializing_if = "Option::is_none")]
    read_only: Option<bool>,
}

impl TryFrom<RawArrange> for Arrange {
    type Error = &'static str;

    fn try_from(it: RawArrange) -> Result<Self, Self::Error> {
        let keys = [
            ("row", it.row.is_some()),
            ("args", it.args.is_some()),
            ("until", it.until.is_some()),
            ("undo", it.undo.is_some()),
            ("where", it.filter.is_some()),
            ("secret", it.secret.is_some()),
            ("readOnly", it.read_only.is_some()),
            ("pickAny", it.pick_any.is_some()),
            ("quoted", it.quoted.is_some()),
            ("shard", it.shard.is_some()),
            ("set", it.set.is_some()),
            ("like", it.like.is_some()),
            ("without", it.without.is_some()),
            ("table", it.table.is_some()),
        ];
        let has_only = |own: &[&str]| {
            keys.iter()
                .all(|(key, is_given)| !is_given || own.contains(key))
        };
        let (args, filter) = (it.args.unwrap_or_default(), it.filter.unwrap_or_default());
        let step = match (it.insert, it.call, it.pick, it.clone, it.run, it.lookup) {
            (Some(table), None, None, None, None, None) if has_only(&["row"]) => Step::Insert {
                table,
                row: it.row.unwrap_or_default(),
            },
            (None, Some(call), None, None, None, None) if has_only(&["args", "until", "undo"]) => {
                Step::Call {
                    call: Call { call, args },
                    until: it.until,
                    undo: it.undo,
                }
            }
            (None, None, Some(table), None, None, None)
                if has_only(&["where", "secret", "readOnly"]) =>
            {
                Step::Pick {
                    table,
                    filter,
                    secret: it.secret.unwrap_or_default(),
                    is_read_only: it.read_only.unwrap_or_default(),
                }
            }
            (None, None, None, Some(table), None, None)
                if has_only(&["where", "set", "like", "without"]) =>
            {
                Step::Clone {
                    table,
                    filter,
                    set: it.set.unwrap_or_default(),
                    like: it.like,
                    without: it.without.unwrap_or_default(),
                }
            }
            (None, None, None, None, None, Some(table)) if has_only(&["where"]) => {
                Step::Lookup { table, filter }
            }
            (None, None, None, None, Some(command), None)
                if has_only(&["args", "table", "set"]) && !command.is_empty() =>
            {
                Step::Run {
                    command,
                    args,
                    table: it
                        .table
                        .ok_or("`run` needs the `table` in which it makes a row")?,
                    set: it.set.unwrap_or_default(),
                }
            }
            (None, None, None, None, None, None)
                if has_only(&["pickAny", "where", "quoted", "secret", "shard", "readOnly"])
                    && let Some(table) = it.pick_any =>
            {
                let tenant = it.owner.as_ref().and_then(|owner| owner.tenant.as_ref());
                tenant.ok_or("`pickAny` needs the `owner` whose row it takes, as in `owner: { tenant: \"2\" }`")?;
                Step::PickAny {
                    table,
                    filter,
                    quoted: it.quoted.unwrap_or_default(),
                    secret: it.secret.unwrap_or_default(),
                    shard: it.shard,
                    is_read_only: it.read_only.unwrap_or_default(),
                }
            }
            _ => {
                return Err(
                    "a step is `insert` with `row`, `call` with `args`, `until` and `undo`, `pick` with `where` \
                     and `secret`, `pickAny` with those and `quoted`, `clone` with `where`, `set`, `like` and `without`, \
                     `run` with `table`, `args` and `set`, or `lookup` with `where`",
                );
            }
        };
        Ok(Self {
            from: it.from,
            name: it.name,
            owner: it.owner,
            is_decoy: it.decoy,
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
            decoy: arrange.is_decoy,
            ..Self::default()
        };
        match arrange.step {
            Step::Lookup { table, filter } => Self {
                lookup: Some(table),
                filter: Some(filter),
                ..common
            },
            Step::Clone {
                table,
                filter,
                set,
                like,
                without,
            } => Self {
                like,
                without: Some(without).filter(|it| !it.is_empty()),
                clone: Some(table),
                filter: Some(filter).filter(|it| !it.is_empty()),
                set: Some(set).filter(|it| !it.is_empty()),
                ..common
            },
            Step::Run {
                command,
                args,
                table,
                set,
            } => Self {
                run: Some(command),
                set: Some(set).filter(|it| !it.is_empty()),
                args: Some(args).filter(|it| !it.is_empty()),
                table: Some(table),
                ..common
            },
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
                is_read_only,
            } => Self {
                read_only: is_read_only.then_some(true),
                pick: Some(table),
                filter: Some(filter).filter(|it| !it.is_empty()),
                secret: Some(secret).filter(|it| !it.is_empty()),
                ..common
            },
            Step::PickAny {
                table,
                filter,
                quoted,
                secret,
                shard,
                is_read_only,
            } => Self {
                read_only: is_read_only.then_some(true),
                pick_any: Some(table),
                filter: Some(filter).filter(|it| !it.is_empty()),
                quoted: Some(quoted).filter(|it| !it.is_empty()),
                secret: Some(secret).filter(|it| !it.is_empty()),
                shard,
                ..common
            },
        }
    }
}

impl Step {
    /// For a step that takes a real row, whether the ticket asks only to read it.
    pub fn picks_to_read(&self) -> Option<bool> {
        match self {
            Self::Pick { is_read_only, .. } | Self::PickAny { is_read_only, .. } => {
                Some(*is_read_only)
            }
            _ => None,
        }
    }

    pub fn table(&self) -> Option<&str> {
        match self {
            Self::Insert { table, .. }
            | Self::Pick { table, .. }
            | Self::PickAny { table, .. }
            | Self::Lookup { table, .. }
            | Self::Clone { table, .. }
            | Self::Run { table, .. } => Some(table),
            Self::Call { .. } => None,
        }
    }
}
