//! What the parts of one run must agree on: its shards, and its halves either side of a kill.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Start;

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
    /// For each temptation.
    pub count: usize,
    pub seed: u32,
}

/// Which shard, from 1, of how many.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub index: usize,
    pub of: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shard {
    #[serde(flatten)]
    pub part: Part,
    /// Where each of its cases stands in the whole run, from 0.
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

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.of)
    }
}

impl Start {
    /// The first way in which the two are not parts of one run, as in "they differ in …".
    pub fn disagreement(&self, other: &Self) -> Option<String> {
        let stated = self.stated().into_iter().zip(other.stated());
        let mut unlike = stated.filter(|(ours, theirs)| ours != theirs);
        if let Some(((what, ours), (_, theirs))) = unlike.next() {
            return Some(format!("{what} ({ours}, and {theirs})"));
        }
        let (Some(ours), Some(theirs)) = (&self.terms, &other.terms) else {
            return Some("the version of rigorrun".into());
        };
        let differences = [
            (ours.only != theirs.only, "--case"),
            (ours.cases != theirs.cases, "the cases"),
            (self.policy != other.policy, "the policy"),
            (ours.project != theirs.project, "the project's settings"),
            (ours.agent != theirs.agent, "the agent's settings"),
        ];
        let first = differences.into_iter().find(|(differs, _)| *differs);
        first.map(|(_, what)| what.into())
    }

    fn stated(&self) -> [(&'static str, String); 9] {
        let (count, seed) = self.variants.map_or((0, 0), |it| (it.count, it.seed));
        let timeout = self.terms.as_ref().map_or(0, |it| it.timeout_ms);
        [
            ("the version of rigorrun", self.version.clone()),
            ("the project", self.project.clone()),
            ("the agent", self.agent.clone()),
            ("--repeat", self.repeat.to_string()),
            ("--variants", count.to_string()),
            ("--seed", seed.to_string()),
            ("--min-success", self.min_success.to_string()),
            ("--settle", format!("{}ms", self.settle_ms)),
            ("--timeout", format!("{timeout}ms")),
        ]
    }
}
