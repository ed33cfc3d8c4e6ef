//! What a generator returns: typed cases, and what it could not test.

use rigorrun_judge::case::Case;
use rigorrun_judge::diagnostic::Diagnostic;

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
    /// A table, a cell, a table followed by `between users`, or the id of a job's case.
    pub what: String,
    pub reason: Diagnostic,
}
