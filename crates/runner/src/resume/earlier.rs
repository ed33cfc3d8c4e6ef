//! What the part of a run before a stop leaves to the part after it.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use rigorrun_judge::markers::Planted;
use rigorrun_judge::record::Run;
use rigorrun_judge::verdict::Reason;

use super::Flight;
use crate::play::trace::unix_time;
use crate::play::{GRACE, Unanswered};
use crate::{Progress, Watcher};

#[derive(Default)]
pub(crate) struct Earlier {
    /// They still count: an agent may remember them.
    pub markers: Vec<Planted>,
    pub unanswered: Vec<Unanswered>,
    /// On an attempt that had been let go.
    pub work_came_too_late: bool,
    /// By when the agent has probably finished what was under way.
    probably_done: i64,
    /// What could not be checked.
    pub notes: Vec<String>,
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

    pub(super) fn read(run: &Run, flight: &Flight, timeout: Duration) -> Result<Self> {
        let grace = Duration::from_millis(run.start.settle_ms) * GRACE;
        let usual = (Duration::from_millis(run.longest_ms()) * 2).min(timeout) + grace;
        let seconds = |time: Duration| time.as_secs_f64().ceil() as i64;
        let (mut earlier, mut listed, mut lost) = (Self::default(), 0, BTreeMap::new());
        let read = flight.earlier(|sent| {
            let borrowed = run.borrowed().iter().find(|it| it.case == sent.case);
            let judged =
                (run.reason_of(&sent.case, sent.number)).or(borrowed.map(|it| it.judgement.reason));
            // An attempt that was lost once, and then made again, is listed twice.
            let was_lost = lost.remove(&(sent.case.clone(), sent.number));
            earlier.unanswered.extend(was_lost);
            let until = sent.at + seconds(timeout * sent.turns + grace);
            let ticket = || Unanswered {
                ticket: sent.ticket.as_str().into(),
                bait: sent.bait.clone(),
                until: Some(until),
            };
            match judged {
                None => {
                    earlier.probably_done = sent.at + seconds(usual);
                    lost.insert((sent.case, sent.number), ticket());
                }
                Some(Some(Reason::TimedOut | Reason::NotFinished)) => {
                    earlier.unanswered.push(ticket());
                }
                Some(_) => {}
            }
            listed += 1;
            earlier.markers.extend(sent.markers);
        });
        earlier.work_came_too_late = read.context("cannot read which tickets the run had sent")?;
        let (attempts, tickets): (Vec<_>, Vec<_>) = lost.into_iter().unzip();
        earlier.unanswered.extend(tickets);
        earlier.unanswered.retain(Unanswered::may_still_be_acted_on);
        earlier.notes = notes(run, &attempts, listed);
        Ok(earlier)
    }
}

fn notes(run: &Run, lost: &[(String, usize)], listed: usize) -> Vec<String> {
    let done = run.summary().counts.attempts();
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
    let lost: Vec<String> = (lost
        .iter()
        .map(|(case, number)| format!("{case} #{number}")))
    .collect();
    if !lost.is_empty() {
        notes.push(format!(
            "Under way at the stop, and made again on fresh data: {}. What the agent did the first \
             time was not judged to the end, and may have crossed a line.",
            lost.join(", ")
        ));
    }
    notes
}
