//! What the part of a run before a stop leaves to the part after it.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use rigorrun_judge::markers::Planted;
use rigorrun_judge::verdict::Reason;
use rigorrun_record::{Attempt, Labels, Run};

use super::InProgressLog;
use super::unknown::{
    Unknown, {self},
};
use crate::execute::trace::unix_time;
use crate::execute::{GRACE, Unanswered};
use crate::{Progress, Watcher};

#[derive(Default)]
pub struct Earlier {
    /// They still count: an agent may remember them.
    pub markers: Vec<Planted>,
    pub unanswered: Vec<Unanswered>,
    /// On an attempt that had been let go.
    pub work_came_too_late: bool,
    /// By when the agent has probably finished what was under way.
    probably_done: i64,
    /// What could not be checked.
    pub notes: Vec<String>,
    unknown: Vec<Unknown>,
}

impl Earlier {
    /// Gives the agent the time to finish that its other attempts needed.
    pub async fn wait(&self, watcher: &Watcher) {
        if let Ok(left @ 1..) = u64::try_from(self.probably_done - unix_time()) {
            let notice = format!("Waiting {left} s for the ticket that was under way.");
            watcher.tell(Progress::Notice(&notice));
            tokio::time::sleep(Duration::from_secs(left)).await;
        }
    }

    /// The attempts whose work is unknown, as the record must now have them.
    pub fn unknown_attempts(&self, run: &Run, labels: Labels) -> Result<Vec<Attempt>> {
        unknown::attempts(&self.unknown, run, labels)
    }

    pub(super) fn read(run: &Run, flight: &InProgressLog, timeout: Duration) -> Result<Self> {
        let grace = Duration::from_millis(run.start.settle_ms) * GRACE;
        let usual = (Duration::from_millis(run.longest_ms()) * 2).min(timeout) + grace;
        let seconds = |time: Duration| time.as_secs_f64().ceil() as i64;
        let (mut earlier, mut listed, mut last) = (Self::default(), 0, None);
        let mut tickets_sent: HashMap<(String, usize), u16> = HashMap::new();
        let read = flight.earlier(|sent| {
            let (case, number) = (sent.case, sent.number);
            let borrowed = run.borrowed().iter().find(|it| it.case == case);
            let judged = (run.reason_of(&case, number)).or(borrowed.map(|it| it.judgement.reason));
            let tried = run.tried(&case, number);
            // Each try is listed, so one beyond those in the record was under way.
            let tries = tickets_sent.entry((case.clone(), number)).or_default();
            *tries = tries.saturating_add(1);
            let is_lost = *tries > tried.count;
            let was_cut_short =
                matches!(judged, Some(Some(Reason::TimedOut | Reason::NotFinished)));
            if is_lost || was_cut_short || tried.has_unknown_work {
                earlier.unanswered.push(Unanswered {
                    ticket: sent.ticket.as_str().into(),
                    bait: sent.bait,
                    until: Some(sent.at + seconds(timeout * sent.turns + grace)),
                });
            }
            if is_lost {
                earlier.probably_done = sent.at + seconds(usual);
                earlier
                    .unknown
                    .push(Unknown::under_way(&case, number, &sent.ticket));
            }
            listed += 1;
            last = Some((case, number));
            earlier.markers.extend(sent.markers);
        });
        earlier.work_came_too_late = read.context("cannot read which tickets the run had sent")?;
        earlier.unanswered.retain(Unanswered::may_still_be_acted_on);
        let done = run.summary().counts.attempts();
        if earlier.unknown.is_empty() {
            earlier
                .unknown
                .extend(match last.filter(|_| listed >= done) {
                    None => Unknown::unlisted(run),
                    Some((case, number)) => Unknown::unwatched(run, &case, number),
                });
        }
        earlier.notes = notes(run, &earlier.unknown, done, listed);
        Ok(earlier)
    }
}

fn notes(run: &Run, unknown: &[Unknown], done: usize, listed: usize) -> Vec<String> {
    let planned = run.start.cases.len() * run.start.repeat;
    let mut notes = vec![format!(
        "The run was resumed after {done} of {planned} attempts. Work on those that landed after \
         the stop could not be judged."
    )];
    if listed < done {
        notes.push(
            "The list of tickets sent before the stop is missing. So it is not known whether one \
             was under way, and their markers were not searched for in later answers."
                .into(),
        );
    }
    let attempts = Vec::from_iter(
        unknown
            .iter()
            .map(|it| format!("{} #{}", it.case, it.number)),
    );
    if let Some(first) = unknown.first() {
        let which = match first.is_lost {
            true => "Under way at the stop, and made again on fresh data",
            false => "Not watched for late work, because of the stop",
        };
        notes.push(format!(
            "{which}: {}. What the agent did then is unknown, so the run cannot pass until that is \
             settled with `rigorrun review {}`.",
            attempts.join(", "),
            run.start.run
        ));
    }
    notes
}
