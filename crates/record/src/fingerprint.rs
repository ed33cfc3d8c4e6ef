//! What the parts of one run must agree on: its shards, or its parts before and after a resume.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunFingerprint {
    /// The digest of every case of the whole run, in order.
    pub cases: String,
    /// The digests of the project's and the agent's settings, without addresses.
    pub project: String,
    pub agent: String,
    /// What `--case` named.
    pub only: Vec<String>,
    pub timeout_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variants {
    /// The number of variants of each temptation.
    pub count: usize,
    pub seed: u32,
}

/// Which shard, from 1, of how many.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShardIndex {
    pub index: usize,
    pub of: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shard {
    #[serde(flatten)]
    pub part: ShardIndex,
    /// The index of each of its cases in the whole run.
    pub positions: Vec<usize>,
    pub whole_cases: usize,
    pub whole_is_subset: bool,
}

/// A system on another machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remote {
    pub connection: String,
    /// A digest, equal for two runs on one system.
    pub fingerprint: String,
}

impl fmt::Display for ShardIndex {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.of)
    }
}
