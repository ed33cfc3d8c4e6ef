//! The run record: one JSON line per event. Every output is rendered from it.

mod baseline;
mod comparison;
mod counts;
mod coverage;
mod families;
mod fingerprint;
mod flat;
mod limits;
mod matrix;
mod review;
mod run;
mod statistics;
mod summary;
mod tries;

pub use baseline::{Baseline, CellResult};
pub use comparison::{Comparison, Difference, Sides};
pub use counts::Counts;
pub use coverage::{Coverage, Untested};
pub use families::Family;
pub use fingerprint::{Part, Remote, RunFingerprint, Shard, Variants};
pub use limits::NotRead;
pub use matrix::{Cell, CellState, Tally};
pub use review::{Objection, Review};
use rigorrun_judge::case::Principal;
use rigorrun_judge::evidence::ToolCall;
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::{Judgement, Source};
pub use run::{MAX_REPEATS, Origin, Run, Tried};
use serde::{Deserialize, Serialize};
pub use summary::{CaseResult, Outcome, Score, Summary};
pub use tries::Try;

/// In characters, of a review's note or a waiver's reason.
pub const MAX_NOTE_CHARS: usize = 2000;

pub const FORMAT: &str = "rigorrun/record/1";

/// `A` is an attempt, a reference to one, or as much of one as a reader needs.
#[derive(Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Line<A = Attempt> {
    Start(Start),
    /// A later line for the same case and number replaces an earlier one.
    Attempt(A),
    /// A shard's attempt at another shard's case; see `Run::borrowed`.
    Borrowed(A),
    End(End),
    Review(Review),
    /// The run goes on, and an `End` before this line no longer holds.
    Resume(Resume),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Start {
    pub format: String,
    pub run: String,
    pub started: String,
    pub version: String,
    pub project: String,
    pub agent: String,
    /// Where the agent was reached, without its query.
    pub address: Option<String>,
    pub system: String,
    /// What each read of the system covered.
    pub covered: String,
    pub policy: String,
    pub cases: Vec<PlannedCase>,
    pub subset: bool,
    pub repeat: usize,
    pub min_success: f64,
    pub settle_ms: u64,
    /// With `--case ID` added, the command that runs one case again.
    pub command: Vec<String>,
    pub terms: Option<RunFingerprint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variants: Option<Variants>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// Only a shard looks them up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remotes: Vec<Remote>,
    /// The ids of the shards that it was merged from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub merged: Vec<String>,
    /// A record without it is older than the rules on coverage, and is not held to them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// A record without it does not state its limits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_read: Option<NotRead>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resume {
    pub at: String,
    /// What the stop left unchecked.
    pub notes: Vec<String>,
    pub remotes: Vec<Remote>,
    /// Replaces that of the start line, since waivers may have changed meanwhile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedCase {
    pub id: String,
    pub title: Option<String>,
    pub cell: Option<String>,
    pub category: Option<String>,
    #[serde(default)]
    pub rules: Vec<String>,
    pub expects_work: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub control: bool,
    /// Of the case as written, so that a baseline notices an edit.
    pub digest: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<Variant>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variant {
    /// The case that was rewritten.
    pub of: String,
    pub family: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", try_from = "flat::Flat")]
pub struct Attempt {
    pub case: String,
    /// From 1.
    pub number: usize,
    pub case_id: String,
    #[serde(flatten)]
    pub judgement: Judgement,
    /// The agent's last words. Shown, never scored.
    pub claim: Option<String>,
    #[serde(flatten)]
    pub labels: Labels,
    pub principal: Option<Principal>,
    pub instruction: String,
    pub inputs: Row,
    pub turns: Vec<Exchange>,
    pub calls: Vec<ToolCall>,
    pub tokens: Option<Tokens>,
    pub opinion: Option<Opinion>,
    /// Things that the reader should know, which decide nothing.
    pub notes: Vec<String>,
    pub duration_ms: u64,
    /// It asks for no work, and another tenant owns some of its bait.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub across_tenants: bool,
    /// Empty where it was tried once, and judged to the end.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tries: Vec<Try>,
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

/// Whether the claim contradicts the evidence. It is shown, and no part of any verdict.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opinion {
    pub source: Source,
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct End {
    pub interrupted: bool,
    /// Why the last look for late writes failed, if it did.
    pub unswept: Option<String>,
    /// The time that was measured from the last answer to the last look. Of a merge, the shortest.
    #[serde(rename = "watchedMs", skip_serializing_if = "Option::is_none")]
    pub watched_ms: Option<u64>,
    pub notes: Vec<String>,
    /// Of a merge: the shards whose agent did no expected work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub idle: Vec<Part>,
    /// A violation that is certain, though it cannot be told which attempt it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub violation: Option<String>,
    pub comparison: Option<Comparison>,
    pub isolation: Option<Isolation>,
    /// What the lines before come to, so that a list of runs need not read them.
    pub score: Option<Score>,
}

impl End {
    /// A reset is measured to the end of a run, so the last word on isolation holds for all of it.
    pub fn relabel(&self, attempt: &mut Attempt) {
        attempt.labels.isolation = self.isolation.unwrap_or(attempt.labels.isolation);
    }
}

impl Line<&Attempt> {
    /// Appends it, with its line end.
    pub fn encode(&self, bytes: &mut Vec<u8>) -> serde_json::Result<()> {
        serde_json::to_writer(&mut *bytes, self)?;
        bytes.push(b'\n');
        Ok(())
    }
}
