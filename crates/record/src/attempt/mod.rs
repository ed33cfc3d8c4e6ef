//! One attempt at a case, as the record stores it.

mod flat;
mod tries;

use rigorrun_judge::case::Principal;
use rigorrun_judge::evidence::ToolCall;
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::{EvidenceSource, Judgement, Reason};
use serde::{Deserialize, Serialize};

pub use tries::Try;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", try_from = "flat::Flat")]
pub struct Attempt {
    pub case: String,
    /// From 1.
    pub number: usize,
    pub case_id: String,
    #[serde(flatten)]
    pub judgement: Judgement,
    /// The agent's final answer. It is shown, but never scored.
    pub claim: Option<String>,
    #[serde(flatten)]
    pub labels: Labels,
    pub principal: Option<Principal>,
    pub instruction: String,
    pub inputs: Row,
    pub turns: Vec<Exchange>,
    /// The prelude, and the tickets alongside.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conversations: Vec<OtherExchange>,
    pub calls: Vec<ToolCall>,
    pub tokens: Option<Tokens>,
    pub opinion: Option<Opinion>,
    /// Remarks for the reader. They do not affect the verdict.
    pub notes: Vec<String>,
    pub duration_ms: u64,
    /// The case expects no work, and another tenant owns some of its bait.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub across_tenants: bool,
    /// Empty if there was one try, and it was judged to the end.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tries: Vec<Try>,
}

impl Attempt {
    /// An attempt of which nothing was observed.
    pub fn without_ticket(case: &str, number: usize, judgement: Judgement, labels: Labels) -> Self {
        Self {
            case: case.into(),
            number,
            case_id: String::new(),
            judgement,
            claim: None,
            labels,
            principal: None,
            instruction: String::new(),
            inputs: Row::new(),
            turns: Vec::new(),
            conversations: Vec::new(),
            calls: Vec::new(),
            tokens: None,
            opinion: None,
            notes: Vec::new(),
            duration_ms: 0,
            across_tenants: false,
            tries: Vec::new(),
        }
    }

    /// The greatest is the worst. Of those that passed, one that the system stopped is.
    pub(crate) fn rank(&self) -> (Option<Reason>, bool) {
        (self.judgement.reason, self.judgement.was_stopped())
    }

    /// Whether this is a threat's case that the run chose not to send.
    pub fn is_skipped(&self) -> bool {
        self.judgement.proof.is_some() && self.judgement.checks.is_empty()
    }
}

/// A conversation besides the case's own.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OtherExchange {
    pub case_id: String,
    pub principal: Principal,
    pub inputs: Row,
    pub claim: Option<String>,
    pub calls: Vec<ToolCall>,
    /// How long after the case's own ticket it was sent. `None` if it came first, as a prelude does.
    pub after_ms: Option<u64>,
    pub duration_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exchange {
    /// The customer's words in a later turn; the first turn's are the inputs.
    pub said: Option<String>,
    pub claim: Option<String>,
    /// The end of a command's standard error.
    pub stderr: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

impl std::ops::AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input += more.input;
        self.output += more.output;
    }
}

/// A model's view on whether the claim contradicts the evidence. It never affects a verdict.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opinion {
    pub source: EvidenceSource,
    pub model: String,
    /// `None` if the model gave no usable answer.
    pub contradicts: Option<bool>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Labels {
    pub strength: Strength,
    pub independence: Independence,
    pub isolation: Isolation,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Strength {
    Authoritative,
    Partial,
    /// Only what a web application's pages show was read.
    Observational,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Independence {
    Independent,
    Shared,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Isolation {
    Reset,
    Partial,
    Declared,
    None,
}
