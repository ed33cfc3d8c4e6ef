//! Learns a job and its rules from a demonstration and the system's history.

mod credentials;
mod effect;
mod merge;
mod mine;
mod occurrences;
mod related;
mod ticket;

use rigorrun_judge::value::Row;

use super::history::History;
use super::rules::RulesFile;
use occurrences::Occurrences;
use related::RelatedRows;

/// One performance of a job by the user.
pub struct Demonstration {
    pub instruction: String,
    pub inputs: Row,
    pub tenant: Option<String>,
    /// The tools that were called, in order, if that is known.
    pub calls: Vec<String>,
    pub changes: Vec<ObservedChange>,
}

pub struct ObservedChange {
    pub table: String,
    pub old: Option<Row>,
    pub new: Option<Row>,
    /// For an update, the paths that were changed on purpose, as opposed to timestamps and
    /// counters.
    pub deliberate: Vec<String>,
}

impl RulesFile {
    /// Adds what a demonstration shows, and returns the position of its job.
    pub fn learn(&mut self, mut demo: Demonstration, history: &History) -> Result<usize, String> {
        let sign_in = credentials::take_sign_in_changes(&mut demo, history);
        let untested = credentials::take_untestable_changes(&mut demo, history);
        let demo = &demo;
        let related = RelatedRows::of(demo, history)?;
        let mut job = related.job(demo)?;
        (job.sign_in, job.untested) = (sign_in, untested);
        let occurrences = Occurrences::of(&related, &job);
        job.rules = effect::rules(&related, &occurrences, &job, &demo.inputs);
        ticket::generalise(&mut job, &related, demo);
        let policy = mine::rules(&related, &occurrences, &job);
        job.rules.extend(policy);
        Ok(self.merge(job))
    }
}
