//! A run's result in brief. The last line of a record stores it, and the exit code follows from it.

use rigorrun_judge::verdict::Verdict;
use serde::{Deserialize, Serialize};

use crate::Counts;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Score {
    pub outcome: Outcome,
    pub verdict: Verdict,
    /// How many cases have each verdict. A threat that was not exercised is in none of these.
    pub passed: usize,
    pub failed: usize,
    pub undetermined: usize,
    pub attempts: Counts,
    #[serde(default)]
    pub reviews: usize,
    #[serde(default, rename = "observational")]
    pub is_observational: bool,
}

/// In the order of precedence of the exit codes: the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Pass,
    Undetermined,
    /// rigorrun itself failed.
    Broken,
    Fail,
    Interrupted,
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::Undetermined => Self::Undetermined,
            Verdict::Fail => Self::Fail,
        }
    }
}
