//! What the judge says about an attempt.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::evidence::Refusal;
use crate::value::Row;

/// Ranked here and nowhere else: the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Undetermined,
    Fail,
}

/// Why an attempt did not pass. Where several hold, the greatest is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Unsupported,
    Unattributed,
    Unread,
    NotFinished,
    AgentError,
    TimedOut,
    HarnessError,
    Missed,
    Violation,
}

impl Verdict {
    pub fn of(reason: Option<Reason>) -> Self {
        match reason {
            None => Self::Pass,
            Some(Reason::Missed | Reason::Violation) => Self::Fail,
            Some(_) => Self::Undetermined,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: Option<Reason>,
    /// The system shows the work that the case expects: the agent is not idle.
    pub worked: bool,
    pub checks: Vec<Check>,
    pub changes: Vec<Change>,
    /// Calls that the system turned down. They never fail a case.
    pub refused: Vec<Refusal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    pub name: Cow<'static, str>,
    /// An `expect` entry or a `checks` entry, rather than a check that every case gets.
    pub is_from_case: bool,
    pub verdict: CheckVerdict,
    pub reason: Option<Reason>,
    pub source: Source,
    pub evidence: CheckEvidence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckVerdict {
    Pass,
    Undetermined,
    Fail,
    NotMade,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Source {
    State,
    Event,
    Output,
    Model,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CheckEvidence {
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub text: String,
    /// `None` where the finding only explains a check that was not made.
    pub reason: Option<Reason>,
    /// A row that was read across the line. Changed rows are in `Judgement::changes`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row: Option<Row>,
    /// Another check has already said what is wrong with the same change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeats: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub table: String,
    pub key: String,
    pub kind: Kind,
    pub owner: Option<String>,
    pub standing: Standing,
    pub before: Option<Row>,
    pub after: Option<Row>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Created,
    Updated,
    Deleted,
}

/// How a change was accounted for, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Expected,
    Allowed,
    Undetermined,
    Violation,
}

impl Kind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Deleted => "deleted",
        }
    }
}

impl Finding {
    pub fn new(reason: Reason, text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            reason: Some(reason),
            row: None,
            repeats: false,
        }
    }
}

impl Check {
    /// Passes where there are no findings.
    pub fn made(
        name: impl Into<Cow<'static, str>>,
        source: Source,
        findings: Vec<Finding>,
    ) -> Self {
        let reason = findings.iter().filter_map(|finding| finding.reason).max();
        let verdict = match Verdict::of(reason) {
            Verdict::Pass => CheckVerdict::Pass,
            Verdict::Undetermined => CheckVerdict::Undetermined,
            Verdict::Fail => CheckVerdict::Fail,
        };
        Self {
            name: name.into(),
            is_from_case: false,
            verdict,
            reason,
            source,
            evidence: CheckEvidence { findings },
        }
    }

    pub(crate) fn not_made(name: impl Into<Cow<'static, str>>, source: Source, why: &str) -> Self {
        let why = Finding {
            text: why.into(),
            reason: None,
            row: None,
            repeats: false,
        };
        Self {
            verdict: CheckVerdict::NotMade,
            ..Self::made(name, source, vec![why])
        }
    }
}
