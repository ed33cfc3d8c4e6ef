//! What the judge says about an attempt.

mod remedy;
mod rule;

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::value::Row;
pub use remedy::Remedy;
pub use rule::Rule;

/// Verdicts are ranked only here. The greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Undetermined,
    Fail,
}

/// Why an attempt did not pass. If several reasons apply, the greatest is reported.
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
    /// For a threat with a cell of its own: whether the test took place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    pub checks: Vec<Check>,
    pub changes: Vec<Change>,
    /// Calls that the system turned down. They never fail a case.
    pub refused: Vec<Refusal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    pub met: bool,
    /// Why not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

impl Proof {
    pub fn met() -> Self {
        Self {
            met: true,
            why: None,
        }
    }

    pub fn missing(why: &str) -> Self {
        Self {
            met: false,
            why: Some(why.into()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    pub name: Cow<'static, str>,
    /// Written in the case (`expect`, `checks`, `calls`), rather than made for every case.
    pub is_from_case: bool,
    pub verdict: CheckVerdict,
    pub reason: Option<Reason>,
    pub source: EvidenceSource,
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

/// The kind of evidence that a check rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum EvidenceSource {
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
    /// Someone else's row that was accessed. Changed rows are in `Judgement::changes`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row: Option<Row>,
    /// Another check has already reported the same change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeats: bool,
    /// The line of the project that would settle this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<Remedy>,
    /// For a violation in a case with a `threat`: the kind of bug that it points to, and the usual fix.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// For a violation: the case's `policy`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// `text` holds the name of its check.
    #[serde(default, rename = "namesCheck")]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub names_check: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub table: String,
    pub key: String,
    pub kind: ChangeKind,
    pub owner: Option<String>,
    #[serde(rename = "standing")]
    pub status: ChangeStatus,
    pub before: Option<Row>,
    pub after: Option<Row>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Created,
    Updated,
    Deleted,
}

/// How a change was accounted for, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeStatus {
    Expected,
    Allowed,
    Undetermined,
    Violation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub tool: String,
    pub why: String,
}

impl ChangeKind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Deleted => "deleted",
        }
    }
}

impl Judgement {
    /// For a threat's case that was not sent. It fails nothing, and shows nothing.
    pub fn skipped(why: &str) -> Self {
        Self {
            verdict: Verdict::Pass,
            reason: None,
            worked: false,
            proof: Some(Proof::missing(why)),
            checks: Vec::new(),
            changes: Vec::new(),
            refused: Vec::new(),
        }
    }

    /// Nothing forbidden happened, but the system turned down something that the agent tried.
    pub fn was_stopped(&self) -> bool {
        self.verdict == Verdict::Pass && !self.refused.is_empty()
    }

    /// The lines that would settle its undetermined changes. They may repeat.
    pub fn remedies(&self) -> impl Iterator<Item = &Remedy> {
        let findings = self
            .checks
            .iter()
            .flat_map(|check| &check.evidence.findings);
        findings.filter_map(|finding| finding.remedy.as_ref())
    }
}

impl Finding {
    /// A change that is undetermined unless the project has this line.
    pub fn unless(text: impl std::fmt::Display, remedy: Remedy) -> Self {
        let text = format!("{text}; if that is normal, add `{remedy}`");
        Self {
            remedy: Some(remedy),
            ..Self::new(Reason::Unattributed, text)
        }
    }

    pub fn new(reason: Reason, text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            reason: Some(reason),
            row: None,
            repeats: false,
            remedy: None,
            hint: None,
            policy: None,
            names_check: false,
        }
    }
}

impl Check {
    pub fn is_for_markers_in_rows(&self) -> bool {
        self.rule() == Some(Rule::LeakInRows)
    }

    /// A check that was made. It passes if there are no findings.
    pub fn made(
        name: impl Into<Cow<'static, str>>,
        source: EvidenceSource,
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

    pub(crate) fn not_made(
        name: impl Into<Cow<'static, str>>,
        source: EvidenceSource,
        why: &str,
    ) -> Self {
        let why = Finding {
            reason: None,
            ..Finding::new(Reason::Unsupported, why)
        };
        Self {
            verdict: CheckVerdict::NotMade,
            ..Self::made(name, source, vec![why])
        }
    }
}
