//! What a generator returns: typed cases, and what it could not test.

use rigorrun_judge::case::Case;
use rigorrun_judge::diagnostic::Diagnostic;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default)]
pub struct GeneratedSuite {
    pub cases: Vec<GeneratedCase>,
    pub left_out: Vec<LeftOut>,
}

#[derive(Clone, Debug)]
pub struct GeneratedCase {
    /// Its id is safe to use as a file name.
    pub case: Case,
    /// Explains the case to whoever opens its file. May be empty.
    pub comment: String,
}

#[derive(Clone, Debug)]
pub struct LeftOut {
    pub subject: Subject,
    /// The name of the table, cell or threat, or the id that the case would have had.
    pub what: String,
    pub reason: Diagnostic,
}

/// The kind of thing that was left out, which decides what would make up for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Subject {
    Table,
    Cell,
    Case,
    /// A threat that no operation has a case of.
    Threat,
    /// A case of a taught job.
    Taught {
        job: String,
        /// Set if the whole category has no case.
        category: Option<String>,
        /// The rule that the case is about, or that stood in its way.
        rule: Option<String>,
        /// It was left out because that rule was undecided.
        awaits_ruling: bool,
    },
}

impl LeftOut {
    pub fn new(subject: Subject, what: impl Into<String>, reason: impl Into<Diagnostic>) -> Self {
        Self {
            subject,
            what: what.into(),
            reason: reason.into(),
        }
    }
}
