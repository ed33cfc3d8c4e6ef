//! What `rules.yaml` holds. It is committed, so it has numbers, flags, dates and status-like words,
//! and no other text from any row.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use rigorrun_judge::case::or_empty;
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub const VERSION: u32 = 1;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RulesFile {
    pub version: u32,
    /// An id is never given twice, since cases name it.
    pub(super) last_id: usize,
    #[serde(deserialize_with = "or_empty")]
    pub jobs: Vec<Job>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Job {
    pub id: String,
    pub instruction: String,
    pub demonstrations: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tenant: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) calls: Vec<String>,
    /// Its rows cannot be made, so cases pick the ones that were used.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub picks: bool,
    #[serde(deserialize_with = "or_empty")]
    pub(super) inputs: Vec<Input>,
    pub(super) rows: Vec<Part>,
    /// What changed because whoever did the job was signed in. Every case allows it.
    #[serde(default, rename = "signIn", skip_serializing_if = "Vec::is_empty")]
    pub(super) sign_in: Vec<SignIn>,
    /// Tables of credentials or permissions in which the job also changed rows. Bait has none there.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) untested: BTreeSet<String>,
    #[serde(deserialize_with = "or_empty")]
    pub rules: Vec<Rule>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SignIn {
    pub table: String,
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
}

/// With none of `names`, `value` and `like`, it is any text.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Input {
    pub name: String,
    /// The column by which it identifies a row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub names: Option<Term>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    /// It is a new value that fits this column.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub like: Option<Term>,
}

/// A row that plays a part in the job.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Part {
    pub name: String,
    pub table: String,
    pub is: Presence,
    /// Set where cases use this very row, and not a new one like it.
    #[serde(default, skip_serializing_if = "Row::is_empty")]
    pub key: Row,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub links: BTreeMap<String, Term>,
    #[serde(default, skip_serializing_if = "Row::is_empty")]
    pub values: Row,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Presence {
    #[default]
    Existing,
    Created,
    /// It could have been there, and was not.
    Absent,
}

/// `order.total`, or `new order.status` for the value after an update.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub(super) struct Term {
    pub row: String,
    pub column: String,
    pub is_new: bool,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: String,
    /// An observed or confirmed rule is in force.
    pub status: Status,
    /// The rule in words, as agents are told it.
    pub statement: String,
    #[serde(default)]
    pub evidence: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exceptions: Vec<String>,
    pub(super) test: Test,
    /// Minus the logarithm of the chance that the pattern is an accident.
    #[serde(default)]
    pub surprise: u32,
    /// Digests of the statement and the test as they were derived, which show an edit.
    #[serde(default)]
    pub(super) derived: String,
    /// It was just mined, from the demonstration alone.
    #[serde(skip)]
    pub(super) is_seen_once: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Observed,
    Inferred,
    Confirmed,
    Rejected,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) enum Test {
    Effect {
        kind: Kind,
        rows: BTreeMap<String, BTreeMap<String, Source>>,
        /// A row in a log, which only a `logged` rule makes compulsory.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        optional: bool,
    },
    /// A part of the effect that one demonstration does not establish.
    Writes {
        rows: Vec<String>,
        column: String,
        value: Source,
    },
    Logged {
        row: String,
    },
    Present {
        field: Term,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        when: Option<When>,
    },
    Absent {
        field: Term,
    },
    OneOf {
        field: Term,
        values: Vec<Value>,
        /// The other values that the column takes.
        others: Vec<Value>,
    },
    Same {
        field: Term,
        other: Term,
    },
    Differs {
        field: Term,
        other: Term,
    },
    Once {
        row: String,
        per: Vec<String>,
    },
    AtMost {
        amount: Source,
        limit: Term,
        /// The amounts of all rows that share this column are added up.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        per: Option<String>,
    },
    Order {
        first: String,
        then: String,
    },
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) enum When {
    /// History has the values `under` and `over` on either side, and is silent between them.
    Above {
        field: Term,
        threshold: Value,
        under: Value,
        over: Value,
    },
    Is {
        field: Term,
        value: Value,
    },
}

/// Where a written value comes from.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) enum Source {
    Input(String),
    From(Term),
    Constant(Value),
    Sum(Box<[Source; 2]>),
    Difference(Box<[Source; 2]>),
    Product(Box<[Source; 2]>),
    Clock,
    Fresh,
    Text,
    Unknown,
}

impl Term {
    pub fn of(row: &str, column: &str) -> Self {
        Self {
            row: row.into(),
            column: column.into(),
            is_new: false,
        }
    }

    pub fn placeholder(&self) -> Value {
        format!("{{{{{}.{}}}}}", self.row, self.column).into()
    }
}

impl From<Term> for String {
    fn from(term: Term) -> Self {
        let time = if term.is_new { "new " } else { "" };
        format!("{time}{}.{}", term.row, term.column)
    }
}

impl TryFrom<String> for Term {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let after = text.strip_prefix("new ");
        let (row, column) = (after.unwrap_or(&text).split_once('.'))
            .ok_or_else(|| format!("`{text}` names no column; write ROW.COLUMN"))?;
        Ok(Self {
            is_new: after.is_some(),
            ..Self::of(row, column)
        })
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Source {
    pub fn terms(&self) -> Vec<&Term> {
        match self {
            Self::From(term) => vec![term],
            Self::Sum(both) | Self::Difference(both) | Self::Product(both) => {
                both.iter().flat_map(Self::terms).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl When {
    pub fn field(&self) -> &Term {
        let (Self::Above { field, .. } | Self::Is { field, .. }) = self;
        field
    }
}

impl Test {
    /// The columns that it constrains.
    pub fn terms(&self) -> Vec<Term> {
        match self {
            Self::Effect { rows, .. } => (rows.iter())
                .flat_map(|(row, values)| values.keys().map(|column| Term::of(row, column)))
                .collect(),
            Self::Writes { rows, column, .. } => {
                rows.iter().map(|row| Term::of(row, column)).collect()
            }
            Self::Present { field, when } => {
                let condition = when.iter().map(When::field);
                [field].into_iter().chain(condition).cloned().collect()
            }
            Self::Absent { field } | Self::OneOf { field, .. } => vec![field.clone()],
            Self::Same { field, other } | Self::Differs { field, other } => {
                vec![field.clone(), other.clone()]
            }
            Self::Once { row, per } => per.iter().map(|column| Term::of(row, column)).collect(),
            Self::AtMost { amount, limit, .. } => {
                amount.terms().into_iter().chain([limit]).cloned().collect()
            }
            Self::Logged { .. } | Self::Order { .. } => Vec::new(),
        }
    }
}

impl Rule {
    pub(super) fn new(status: Status, test: Test, evidence: String) -> Self {
        Self {
            id: String::new(),
            status,
            statement: String::new(),
            evidence,
            exceptions: Vec::new(),
            test,
            surprise: 0,
            derived: String::new(),
            is_seen_once: false,
        }
    }

    pub fn is_in_force(&self) -> bool {
        matches!(self.status, Status::Observed | Status::Confirmed)
    }

    /// Whether it says what the job does, rather than when it may be done.
    pub fn is_effect(&self) -> bool {
        matches!(self.test, Test::Effect { .. } | Test::Writes { .. })
    }

    pub(super) fn signature(&self) -> String {
        let test = json!(self.test).to_string();
        format!("{}/{}", digest(&self.statement), digest(&test))
    }

    /// Whether the user changed the statement, and the test.
    pub(super) fn edits(&self) -> (bool, bool) {
        let now = self.signature();
        let (statement, test) = now.split_once('/').unwrap_or_default();
        (
            !self.derived.starts_with(statement),
            !self.derived.ends_with(test),
        )
    }
}

impl Job {
    pub(super) fn part(&self, name: &str) -> Option<&Part> {
        self.rows.iter().find(|part| part.name == name)
    }

    /// Changes whenever the user edits a test, so that cases written before can be told.
    pub fn edition(&self) -> Option<String> {
        let edited = self.rules.iter().filter(|rule| rule.edits().1);
        let tests: Vec<_> = edited.map(|rule| &rule.test).collect();
        (!tests.is_empty()).then(|| digest(&json!(tests).to_string()))
    }
}

impl RulesFile {
    pub fn rules(&self) -> impl Iterator<Item = (&Job, &Rule)> {
        (self.jobs.iter()).flat_map(|job| job.rules.iter().map(move |rule| (job, rule)))
    }
}

fn digest(text: &str) -> String {
    let hash = Sha256::digest(text);
    hash[..3].iter().map(|byte| format!("{byte:02x}")).collect()
}
