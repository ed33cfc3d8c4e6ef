//! The contents of `rules.yaml`. Users commit that file, so the only values that it takes from real
//! rows are numbers, flags, dates and enum values.

pub(crate) mod describe;
mod doubts;
mod share;
mod test;
mod ties;
mod validate;
mod writes;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use rigorrun_judge::case::or_empty;
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::ChangeKind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub(crate) use doubts::NOTHING_FROM_TICKET;
pub use doubts::Unchecked;
pub(crate) use share::{Rounding, Share};
pub(crate) use test::{Offset, Term, Test, ValueSource, When};
pub(crate) use writes::{Assignment, Write};

pub const VERSION: u32 = 1;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RulesFile {
    pub version: u32,
    /// The number of the latest rule. Ids are never reused, because cases refer to them.
    pub(crate) last_id: usize,
    #[serde(deserialize_with = "or_empty")]
    pub jobs: Vec<Job>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Job {
    pub id: String,
    pub instruction: String,
    pub demonstrations: usize,
    /// When it was last demonstrated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) taught: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tenant: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) calls: Vec<String>,
    /// Its rows cannot be inserted, so cases pick the real rows that the demonstration used.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub picks: bool,
    #[serde(deserialize_with = "or_empty")]
    pub(crate) inputs: Vec<Input>,
    pub(crate) rows: Vec<RowTemplate>,
    /// With `picks`, other real rows on which the job would break a rule, or be another tenant's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) spares: Vec<Spare>,
    /// What changed because whoever did the job was signed in, or in only one demonstration, and
    /// counters that the ticket does not lead to. Every case allows it.
    #[serde(default, rename = "signIn", skip_serializing_if = "Vec::is_empty")]
    pub(crate) sign_in: Vec<SignIn>,
    /// Tables of credentials or permissions in which the job also changed rows. They never take
    /// bait, so those changes are not tested.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) untested: BTreeSet<String>,
    #[serde(deserialize_with = "or_empty")]
    pub rules: Vec<Rule>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SignIn {
    pub table: String,
    pub kind: ChangeKind,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
}

/// Real rows that can take the place of the job's rows with the same names.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Spare {
    /// Present if they are another tenant's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    pub rows: Vec<RowTemplate>,
}

/// One of the ticket's values. Without `names`, `value` or `like`, it is free text.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Input {
    pub name: String,
    /// The column by which it identifies a row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub names: Option<Term>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    /// It is a new value that fits this column.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub like: Option<Term>,
    /// The user kept it in the ticket, although it matches nothing in the system.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unchecked: bool,
}

/// A row that the job involves. Cases insert a row like it.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RowTemplate {
    pub name: String,
    pub table: String,
    pub is: Presence,
    /// Present if cases use this real row instead of inserting one.
    #[serde(default, skip_serializing_if = "Row::is_empty")]
    pub key: Row,
    /// The key of an entry in a short list that nobody owns, such as a plan. An agent may know the
    /// whole list, so a case uses this real row unless it has to alter it.
    #[serde(default, skip_serializing_if = "Row::is_empty")]
    pub listed: Row,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub links: BTreeMap<String, Term>,
    #[serde(default, skip_serializing_if = "Row::is_empty")]
    pub values: Row,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Presence {
    #[default]
    Existing,
    Created,
    /// A child row that other rows have, and that the demonstration lacked.
    Absent,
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
    pub(crate) test: Test,
    /// The strength of the evidence: minus the natural logarithm of the probability that the
    /// pattern is a coincidence.
    #[serde(default)]
    pub surprise: u32,
    /// Digests of the statement and the test as they were generated, for detecting edits.
    #[serde(default)]
    pub(crate) derived: String,
    /// Whether it was just learnt, with the demonstration as its only evidence.
    #[serde(skip)]
    pub(crate) is_seen_once: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Observed,
    Inferred,
    Confirmed,
    Rejected,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Rule {
    pub(crate) fn new(status: Status, test: Test, evidence: String) -> Self {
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

    /// Whether the user has confirmed or rejected it.
    pub(crate) fn is_decided(&self) -> bool {
        matches!(self.status, Status::Confirmed | Status::Rejected)
    }

    /// Whether an agent can fail by breaking it.
    pub fn is_in_force(&self) -> bool {
        matches!(self.status, Status::Observed | Status::Confirmed)
    }

    /// Whether it says what the job does, rather than when it may be done.
    pub fn is_effect(&self) -> bool {
        matches!(self.test, Test::Effect { .. } | Test::Writes { .. })
    }

    pub(crate) fn signature(&self) -> String {
        let test = json!(self.test).to_string();
        format!("{}/{}", digest(&self.statement), digest(&test))
    }

    pub(crate) fn is_statement_edited(&self) -> bool {
        !self.derived.starts_with(&digest(&self.statement))
    }

    pub(crate) fn is_test_edited(&self) -> bool {
        !self
            .derived
            .ends_with(&digest(&json!(self.test).to_string()))
    }
}

impl Job {
    pub(crate) fn template(&self, name: &str) -> Option<&RowTemplate> {
        self.rows.iter().find(|template| template.name == name)
    }

    /// The time of the demonstration, in Unix seconds.
    pub(crate) fn taught_at(&self) -> i64 {
        let taught = self.taught.as_deref().map(Value::from);
        taught.as_ref().and_then(super::times::seconds).unwrap_or(0)
    }

    /// A digest of the tests that the user has edited. A case with another edition is outdated.
    pub fn edition(&self) -> Option<String> {
        let edited = self.rules.iter().filter(|rule| rule.is_test_edited());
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
