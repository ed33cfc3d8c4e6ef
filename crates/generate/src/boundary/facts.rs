//! What the caller has learnt from the system, for a generator that reads nothing itself.

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::case::Arrange;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::value::Row;

#[derive(Clone, Default)]
pub struct Facts {
    /// By table, real rows that are not public: the principal's, then the other tenant's.
    pub real_rows: BTreeMap<String, [Vec<Row>; 2]>,
    /// The tables whose bait the project adds to the agent's index.
    pub indexed: BTreeSet<String>,
    refused: Vec<(Vec<Arrange>, Diagnostic)>,
}

impl Facts {
    /// Notes that the database refuses these steps. Returns whether that is news.
    pub fn add_refusal(&mut self, steps: &[Arrange], why: Diagnostic) -> bool {
        let is_new = self.check(steps).is_ok();
        self.refused.extend(is_new.then(|| (steps.into(), why)));
        is_new
    }

    pub(crate) fn check(&self, steps: &[Arrange]) -> Result<(), Diagnostic> {
        let refusal = self.refused.iter().find(|(it, _)| it == steps);
        refusal.map_or(Ok(()), |(_, why)| Err(why.clone()))
    }
}
