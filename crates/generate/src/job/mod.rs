//! From one demonstration of a job, and the history around it, to rules, cases and mutants.

mod arranging;
mod book;
mod cases;
mod cast;
mod credentials;
mod draft;
mod effect;
mod fitness;
mod history;
mod inputs;
mod merge;
mod mine;
mod mishaps;
mod mutants;
mod parts;
mod past;
mod privileges;
mod say;
mod scene;
mod stage;
mod variants;
mod writing;

use rigorrun_judge::value::Row;

pub use book::{Job, Rule, RulesFile, Status, VERSION};
pub use cases::Setting;
pub use history::History;
pub use mutants::{Mutant, Played};
pub use variants::generate;

/// One doing of a job.
pub struct Demonstration {
    pub instruction: String,
    pub inputs: Row,
    pub tenant: Option<String>,
    /// The tools that were called, in order, if that is known.
    pub calls: Vec<String>,
    pub changes: Vec<Changed>,
}

pub struct Changed {
    pub table: String,
    pub old: Option<Row>,
    pub new: Option<Row>,
    /// The paths of an update that someone meant to change.
    pub meant: Vec<String>,
}

impl RulesFile {
    /// Adds what a demonstration shows, and returns the position of its job.
    pub fn learn(&mut self, mut shown: Demonstration, history: &History) -> Result<usize, String> {
        let sign_in = credentials::set_aside_sign_in(&mut shown, history);
        let untested = credentials::set_aside_untestable(&mut shown, history);
        let shown = &shown;
        let cast = cast::Cast::of(shown, history)?;
        let mut job = cast.job(shown)?;
        (job.sign_in, job.untested) = (sign_in, untested);
        let past = past::Past::of(&cast, &job);
        job.rules = effect::rules(&cast, &past, &job, &shown.inputs);
        inputs::keep_what_is_safe(&mut job, &cast, shown);
        let policy = mine::rules(&cast, &past, &job);
        job.rules.extend(policy);
        Ok(self.merge(job))
    }
}
