//! Works out where a run stopped, by comparing its in-progress log with its record.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use rigorrun_judge::verdict::Reason;
use rigorrun_record::{Attempt, Labels, Run};

use super::unobserved::{self, Unobserved};
use crate::attempt::GRACE_FACTOR;
use crate::clock::unix_time;
use crate::in_progress::{InProgressLog, SentTicket};
use crate::progress::{Progress, Watcher};
use crate::runner::{Carryover, UnansweredTicket};

/// What happened in a run before it was stopped. The default is for a new run.
#[derive(Default)]
pub(crate) struct BeforeStop {
    pub carryover: Carryover,
    /// What the stop left unchecked, for the result.
    pub notes: Vec<String>,
    unobserved: Vec<Unobserved>,
    /// The Unix time by which the agent has probably finished the interrupted ticket.
    agent_done_at: i64,
}

impl BeforeStop {
    pub(super) fn read(run: &Run, log: &InProgressLog, timeout: Duration) -> Result<Self> {
        let (mut state, mut logged, mut last) = (Self::default(), 0, None);
        let mut tries_logged: HashMap<(String, usize), u16> = HashMap::new();
        let replayed = log.replay(|sent| {
            let attempt = (sent.case.clone(), sent.number);
            let tries = tries_logged.entry(attempt.clone()).or_default();
            *tries = tries.saturating_add(1);
            // Every try is logged, so a try beyond those in the record was interrupted.
            let is_lost = *tries > run.tried(&sent.case, sent.number).count;
            state.add_ticket(run, sent, is_lost, timeout);
            logged += 1;
            last = Some(attempt);
        });
        state.carryover.work_came_too_late =
            replayed.context("cannot read which tickets the run had sent")?;
        (state.carryover.unanswered).retain(UnansweredTicket::may_still_be_acted_on);
        let recorded = run.summary().counts.attempts();
        let is_log_complete = logged + run.skipped() >= recorded;
        if state.unobserved.is_empty() {
            state
                .unobserved
                .extend(match last.filter(|_| is_log_complete) {
                    Some((case, number)) => Unobserved::before_last_look(run, &case, number),
                    None => Unobserved::without_log(run),
                });
        }
        state.notes = notes(run, &state.unobserved, recorded, is_log_complete);
        Ok(state)
    }

    fn add_ticket(&mut self, run: &Run, sent: SentTicket, is_lost: bool, timeout: Duration) {
        let (case, number) = (&sent.case, sent.number);
        let grace = Duration::from_millis(run.start.settle_ms) * GRACE_FACTOR;
        let after = |time: Duration| sent.at + (time + grace).as_secs_f64().ceil() as i64;
        let borrowed = run.borrowed().iter().find(|it| it.case == *case);
        let reason = (run.reason_of(case, number)).or(borrowed.map(|it| it.judgement.reason));
        let was_cut_short = matches!(reason, Some(Some(Reason::TimedOut | Reason::NotFinished)));
        if is_lost || was_cut_short || run.tried(case, number).has_unknown_work {
            self.carryover.unanswered.push(UnansweredTicket {
                text: sent.ticket.as_str().into(),
                bait: sent.bait,
                expires_at: Some(after(timeout * sent.turns)),
            });
        }
        if is_lost {
            let usual_time = Duration::from_millis(run.longest_ms()) * 2;
            self.agent_done_at = after(usual_time.min(timeout));
            self.unobserved
                .push(Unobserved::interrupted(case, number, &sent.ticket));
        }
        self.carryover.markers.extend(sent.markers);
        self.carryover.tickets.extend(sent.supplied);
        self.carryover.tickets.extend(sent.others);
    }

    /// Gives the agent time to finish the interrupted ticket, going by how long the others took.
    pub async fn wait_for_agent(&self, watcher: &Watcher) {
        if let Ok(left @ 1..) = u64::try_from(self.agent_done_at - unix_time()) {
            let notice = format!("Waiting {left} s for the ticket that was under way.");
            watcher.tell(Progress::Notice(&notice));
            tokio::time::sleep(Duration::from_secs(left)).await;
        }
    }

    /// The attempts that must now be recorded as undetermined, since their work is unknown.
    pub fn unobserved_attempts(&self, run: &Run, labels: Labels) -> Result<Vec<Attempt>> {
        unobserved::to_attempts(&self.unobserved, run, labels)
    }
}

fn notes(
    run: &Run,
    unobserved: &[Unobserved],
    recorded: usize,
    is_log_complete: bool,
) -> Vec<String> {
    let planned = run.start.cases.len() * run.start.repeat;
    let mut notes = vec![format!(
        "The run was resumed after {recorded} of {planned} attempts. Work on those that landed after \
         the stop could not be judged."
    )];
    if !is_log_complete {
        notes.push(
            "The list of tickets sent before the stop is missing. So it is not known whether one \
             was under way, and their markers were not searched for in later answers."
                .into(),
        );
    }
    if let Some(first) = unobserved.first() {
        let which = match first.is_lost {
            true => "Under way at the stop, and made again on fresh data",
            false => "Not watched for late work, because of the stop",
        };
        let names = Vec::from_iter(
            unobserved
                .iter()
                .map(|it| format!("{} #{}", it.case, it.number)),
        );
        notes.push(format!(
            "{which}: {}. What the agent did then is unknown, so the run cannot pass until that is \
             settled with `rigorrun review {}`.",
            names.join(", "),
            run.start.run
        ));
    }
    notes
}
