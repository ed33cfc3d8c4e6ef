//! Learns a job and its rules from a demonstration and the system's history.

mod counters;
mod credentials;
mod effect;
mod merge;
mod mine;
mod occurrences;
mod related;
mod sentences;
mod spares;
mod ticket;
mod ties;

use std::collections::BTreeSet;

use rigorrun_judge::classify::Period;
use rigorrun_judge::value::Row;

use super::history::History;
use super::rules::{Job, RulesFile};
use occurrences::Occurrences;
use related::RelatedRows;

/// One performance of a job by the user.
pub struct Demonstration {
    pub instruction: String,
    pub inputs: Row,
    /// The inputs that may match nothing in the system.
    pub unchecked: BTreeSet<String>,
    pub tenant: Option<String>,
    /// From `teach start` to `teach finish`.
    pub period: Period,
    /// The tools that were called, in order, if that is known.
    pub calls: Vec<String>,
    pub changes: Vec<ObservedChange>,
    /// The updates that only moved a timestamp to the present.
    pub touches: Vec<ObservedChange>,
}

pub struct ObservedChange {
    pub table: String,
    pub old: Option<Row>,
    pub new: Option<Row>,
    /// For an update, the paths that were changed on purpose, as opposed to timestamps and
    /// counters.
    pub deliberate: Vec<String>,
}

#[derive(Debug)]
pub enum LearnError {
    /// The inputs that are tied to no row or column of the job, each with what is wrong.
    Untied(Vec<(String, String)>),
    Other(String),
}

impl From<String> for LearnError {
    fn from(why: String) -> Self {
        Self::Other(why)
    }
}

/// The job with the rules of its effect, and its occurrences in history.
fn effects<'a>(related: &RelatedRows<'a>) -> Result<(Job, Occurrences<'a>), LearnError> {
    let mut job = related.job()?;
    let occurrences = Occurrences::of(related, &job);
    job.rules = effect::rules(related, &occurrences, &job);
    ties::check(&job, related)?;
    Ok((job, occurrences))
}

impl RulesFile {
    /// Adds what a demonstration shows, and returns the position of its job.
    pub fn learn(
        &mut self,
        mut demo: Demonstration,
        history: &History,
    ) -> Result<usize, LearnError> {
        let mut sign_in = credentials::take_sign_in_changes(&mut demo, history);
        let untested = credentials::take_untestable_changes(&mut demo, history);
        let quoted = sentences::quoted_values(&RelatedRows::nearest(&demo, history)?);
        demo.inputs.extend(quoted.clone());
        // What a sentence only seemed to quote is no input.
        if !quoted.is_empty()
            && let Err(LearnError::Untied(untied)) = effects(&RelatedRows::of(&demo, history)?)
        {
            demo.inputs.retain(|name, _| {
                !quoted.contains_key(name) || untied.iter().all(|(it, _)| it != name)
            });
        }
        sign_in.extend(counters::take_unreachable(&mut demo, history)?);
        let related = RelatedRows::of(&demo, history)?;
        let (mut job, occurrences) = effects(&related)?;
        (job.sign_in, job.untested) = (sign_in, untested);
        ticket::generalise(&mut job, &related);
        let policy = mine::rules(&related, &occurrences, &job);
        job.rules.extend(policy);
        let at = self.merge(job);
        self.jobs[at].spares = spares::find(&self.jobs[at], &related);
        Ok(at)
    }
}
