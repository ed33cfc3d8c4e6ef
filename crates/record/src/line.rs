//! The lines of a record.

use serde::{Deserialize, Serialize};

use crate::{
    Attempt, Calibration, Comparison, Coverage, Isolation, Remote, Review, Score, ShardIndex,
    Start, TableResults,
};

pub const FORMAT: &str = "rigorrun/record/1";

/// `A` is an attempt, a reference to one, or just the fields that a reader needs.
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
    /// The run was resumed. This cancels any earlier `End`.
    Resume(Resume),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resume {
    pub at: String,
    /// What could not be checked because the run had stopped.
    pub notes: Vec<String>,
    pub remotes: Vec<Remote>,
    /// Replaces the start line's coverage, since waivers may have changed in between.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// The run went on at another commit, or with other edits, so it is of no one commit.
    #[serde(
        default,
        rename = "otherCheckout",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub is_other_checkout: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct End {
    pub interrupted: bool,
    /// Why the last look for late writes failed, if it did.
    #[serde(rename = "unswept")]
    pub final_read_error: Option<String>,
    /// The time from the last answer to the last look. For a merge, the shortest of the shards.
    #[serde(rename = "watchedMs", skip_serializing_if = "Option::is_none")]
    pub watched_ms: Option<u64>,
    pub notes: Vec<String>,
    /// For a merge: the shards whose agent did no expected work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub idle: Vec<ShardIndex>,
    /// A violation that is certain, but cannot be attributed to one attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub violation: Option<String>,
    /// For a resumed run, the one made after the resume.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calibration: Option<Calibration>,
    pub comparison: Option<Comparison>,
    /// For a gate, the agent's latest whole run of `worst-case`, and the other way round.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counterpart: Option<TableResults>,
    pub isolation: Option<Isolation>,
    /// A summary of the earlier lines, so that listing runs need not read them.
    pub score: Option<Score>,
}

impl End {
    /// Isolation is known only at the end of a run, so the final value applies to every attempt.
    pub fn relabel(&self, attempt: &mut Attempt) {
        attempt.labels.isolation = self.isolation.unwrap_or(attempt.labels.isolation);
    }
}

impl Line<&Attempt> {
    /// Appends the line and its newline to `bytes`.
    pub fn encode(&self, bytes: &mut Vec<u8>) -> serde_json::Result<()> {
        serde_json::to_writer(&mut *bytes, self)?;
        bytes.push(b'\n');
        Ok(())
    }
}
