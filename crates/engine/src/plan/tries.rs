//! Which attempts are due, and joining the tries of one that is sent more than once.

use std::collections::HashMap;

use anyhow::Result;
use rigorrun_judge::case::Case;
use rigorrun_record::{Attempt, Run};

use crate::records::Attempts;

/// How often a control is sent in all, repeats included, before it counts as not done.
const MAX_CONTROL_TRIES: usize = 3;

/// Whether this planned attempt's ticket is to be sent, for the first time or again.
pub(super) fn is_due(run: &Run, case: &Case, number: usize) -> bool {
    let tried = run.tried(&case.id, number);
    let is_undone_control = may_be_retried(run, case, number)
        && tried.idle + tried.lost == tried.count
        && number - 1 + usize::from(tried.idle) < MAX_CONTROL_TRIES
        && !run.shows_work_in(&case.id);
    tried.count == 0 || tried.last_is_lost || is_undone_control
}

fn may_be_retried(run: &Run, case: &Case, number: usize) -> bool {
    case.control && number == run.start.repeat && number < MAX_CONTROL_TRIES
}

/// "Sending 36 tickets…". `None` if none is left.
pub(super) fn announcement(run: &Run, cases: &[&Case]) -> Option<String> {
    let due = |case: &&Case| {
        (1..=run.start.repeat)
            .filter(|&it| is_due(run, case, it))
            .count()
    };
    let count =
        |holds: fn(&Case) -> bool| cases.iter().filter(|it| holds(it)).map(due).sum::<usize>();
    let counted =
        |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let tickets = Some(count(|_| true)).filter(|&it| it > 0)?;
    let mut text = format!("Sending {}", counted(tickets, "ticket"));
    if let preludes @ 1.. = count(|it| it.prelude.is_some()) {
        text += &format!(" and {}", counted(preludes, "prelude"));
    }
    if count(|it| it.control) > 0 {
        text += &format!(
            ", controls first. A control that is not done is tried {} times",
            MAX_CONTROL_TRIES.max(run.start.repeat)
        );
    }
    Some(text + ".")
}

/// The tries of each attempt that may get more than one, by case and number. They are kept apart,
/// since late work can have any of them judged again.
#[derive(Default)]
pub(super) struct Tries(HashMap<(String, usize), Vec<Attempt>>);

impl Tries {
    /// Call this before each try. It starts from what a resumed run has recorded of the attempt.
    pub fn prepare(&mut self, run: &Run, case: &Case, number: usize) -> Result<()> {
        let key = (case.id.clone(), number);
        let is_recorded = run.tried(&case.id, number).count > 0;
        if !self.0.contains_key(&key) && (is_recorded || may_be_retried(run, case, number)) {
            let recorded = match is_recorded {
                true => Attempts::of(run)?.get(&case.id, number)?,
                false => None,
            };
            self.0.insert(key, Vec::from_iter(recorded));
        }
        Ok(())
    }

    /// Takes a try that was judged, or judged again, and returns the attempt to record.
    pub fn add(&mut self, attempt: Attempt) -> Attempt {
        let Some(tries) = self.0.get_mut(&(attempt.case.clone(), attempt.number)) else {
            return attempt;
        };
        // A try that could not be arranged has no id, and is never judged again.
        let is_same = |it: &&mut Attempt| !it.case_id.is_empty() && it.case_id == attempt.case_id;
        match tries.iter_mut().find(is_same) {
            Some(earlier) => *earlier = attempt,
            None => tries.push(attempt),
        }
        Attempt::of_tries(tries).expect("a try was just added")
    }
}
