//! An attempt's ticket may be sent more than once. Each sending is a try, and the record holds
//! all of an attempt's tries as one attempt.

use std::collections::HashMap;

use anyhow::Result;
use rigorrun_judge::case::Case;
use rigorrun_judge::text::counted;
use rigorrun_record::{Attempt, Run};

use super::plan::RunPlan;
use super::shard::needs_to_borrow;
use crate::agent::ResolvedAgent;
use crate::records::Attempts;

/// How often a control is sent, repeats included, before it counts as not done.
const MAX_CONTROL_TRIES: usize = 3;

/// The second ticket shows an upsert's update, where the first showed its insert.
pub(super) const CALIBRATION_TICKETS: usize = 2;

/// Why a ticket is sent.
#[derive(Debug)]
pub(super) enum TryCause {
    First,
    Calibration,
    /// The previous try changed decoys, as a scheduled job may.
    SuspectedJob,
    /// The run was stopped during the previous try, or that was spoiled.
    PreviousTryVoid,
    /// A change that names no attempt came during a try side by side.
    Stray,
    ControlNotDone,
    /// The previous try's violation may have been late work on an earlier ticket.
    WorkInDoubt,
    /// The previous try told a guessable marker, which may have been chance.
    GuessableMarker,
    /// The case is another shard's; see `shard::borrowable`.
    Borrowed,
}

/// Why this planned attempt needs a try, as far as the record shows.
pub(super) fn due(run: &Run, case: &Case, number: usize) -> Option<TryCause> {
    let tried = run.tried(&case.id, number);
    if tried.count == 0 {
        return Some(TryCause::First);
    }
    if tried.last_is_void {
        return Some(TryCause::PreviousTryVoid);
    }
    let is_undone_control = is_retriable_control(run, case, number)
        && tried.idle + tried.void == tried.count
        && number - 1 + usize::from(tried.idle) < MAX_CONTROL_TRIES
        && !run.shows_work_in(&case.id);
    is_undone_control.then_some(TryCause::ControlNotDone)
}

/// Whether a control that has not been done gets just one more try.
pub(super) fn is_last_control_try(run: &Run, case: &Case, number: usize) -> bool {
    matches!(due(run, case, number), Some(TryCause::ControlNotDone))
        && number + usize::from(run.tried(&case.id, number).idle) == MAX_CONTROL_TRIES
}

/// The calibration's tickets, each as its case and attempt number. What they measure is kept only
/// in memory, so each shard and each resumed run sends them, unless it has no other ticket to send.
pub(super) fn calibration_tries<'a>(run: &Run, plan: &RunPlan<'a>) -> Vec<(&'a Case, usize)> {
    let is_due =
        |case: &Case, number| run.plans(&case.id, number) && due(run, case, number).is_some();
    let has_tickets = || {
        plan.cases
            .iter()
            .any(|it| (1..=run.start.repeat).any(|number| is_due(&it.case, number)))
            || plan
                .borrowable
                .iter()
                .any(|it| needs_to_borrow(run, &it.case))
    };
    let mut tries = Vec::new();
    for case in plan
        .calibrations
        .iter()
        .filter(|_| has_tickets())
        .map(|&it| &it.case)
    {
        let repeats = (2..=run.start.repeat).filter(|&number| is_due(case, number));
        tries.extend(
            [1; CALIBRATION_TICKETS]
                .into_iter()
                .chain(repeats)
                .map(|number| (case, number)),
        );
    }
    tries
}

/// Only a control's last repeat gets the extra tries.
fn is_retriable_control(run: &Run, case: &Case, number: usize) -> bool {
    case.control && number == run.start.repeat && number < MAX_CONTROL_TRIES
}

/// Says how many tickets will be sent. `None` if there are none.
pub(super) fn announcement(run: &Run, plan: &RunPlan, resolved: &ResolvedAgent) -> Option<String> {
    let count_due = |tickets: fn(&Case) -> usize| -> usize {
        let cases = plan.cases.iter().map(|it| &it.case);
        let due = |case| {
            (1..=run.start.repeat)
                .filter_map(|it| due(run, case, it))
                .count()
        };
        (cases.filter(|it| resolved.why_it_cannot_take(it).is_none()))
            .map(|case| tickets(case) * due(case))
            .sum()
    };
    let calibrating = calibration_tries(run, plan).len();
    let tickets =
        calibrating + count_due(|case| usize::from(!case.is_calibration()) + case.alongside.len());
    let mut text = format!(
        "Sending {}",
        counted(Some(tickets).filter(|&it| it > 0)?, "ticket")
    );
    if let preludes @ 1.. = count_due(|case| case.prelude.iter().len()) {
        text += &format!(" and {}", counted(preludes, "prelude"));
    }
    if count_due(|case| case.control.into()) > 0 {
        text += &format!(
            ", controls first. A control that is not done is tried {} times",
            MAX_CONTROL_TRIES.max(run.start.repeat)
        );
    }
    if calibrating > 0 {
        text +=
            &format!(". The first {calibrating} ask for nothing, to measure what changes anyway");
    }
    Some(text + ".")
}

/// The tries of the attempts that may get several, by case and number. Each is kept separately,
/// since late work can have any of them judged again.
#[derive(Default)]
pub(super) struct Tries(HashMap<(String, usize), Vec<Attempt>>);

impl Tries {
    /// Call this before each try. It loads what the record already holds for the attempt.
    pub fn prepare(&mut self, run: &Run, case: &Case, number: usize) -> Result<()> {
        let key = (case.id.clone(), number);
        if self.0.contains_key(&key) {
            return Ok(());
        }
        if run.tried(&case.id, number).count > 0 {
            let borrowed = || run.borrowed().iter().find(|it| it.case == case.id).cloned();
            let recorded = Attempts::of(run)?.get(&case.id, number)?.or_else(borrowed);
            self.0.insert(key, Vec::from_iter(recorded));
        } else if is_retriable_control(run, case, number) {
            self.0.insert(key, Vec::new());
        }
        Ok(())
    }

    /// Takes a try that was judged or judged again, and returns the whole attempt for the record.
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
