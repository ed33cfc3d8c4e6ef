//! On a shared system, tells a statement without a `WHERE` from a scheduled job. Both strike decoys.
//!
//! The ticket is sent again. If the change recurs, fresh bait is left alone for longer than both
//! tries took together. A job that struck in both must strike in that time too.

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::case::Case;
use rigorrun_judge::schema::Noise;
use rigorrun_judge::verdict::Reason;
use tokio::time::Instant;
use tracing::debug;

use super::AttemptRunner;
use super::finished::FinishedAttempt;
use crate::progress::Progress;

/// How many tickets a run sends again for one kind of change.
const MAX_RETRIES: usize = 3;

/// The wait without a ticket is this much longer than both tries, since jobs drift.
const WAIT_MARGIN: f64 = 1.25;

#[derive(Default)]
pub(super) struct SuspectedJobs {
    pending: Option<Suspicion>,
    retries: BTreeMap<Noise, usize>,
}

/// A try in which decoys changed, and whose ticket must be sent again.
struct Suspicion {
    case: String,
    number: usize,
    started: Instant,
    changes: BTreeSet<Noise>,
}

impl SuspectedJobs {
    pub fn wants_retry(&self, case: &str, number: usize) -> bool {
        (self.pending.as_ref()).is_some_and(|it| it.case == case && it.number == number)
    }

    fn suspect(&mut self, finished: &FinishedAttempt, mut changes: BTreeSet<Noise>) {
        changes.retain(|change| {
            let retries = self.retries.entry(change.clone()).or_default();
            *retries += 1;
            *retries <= MAX_RETRIES
        });
        self.pending = (!changes.is_empty()).then(|| Suspicion {
            case: finished.case.id.clone(),
            number: finished.number,
            started: finished.started,
            changes,
        });
    }
}

impl AttemptRunner<'_> {
    /// Call this before a try is judged. `case` is as written, with its placeholders.
    pub(super) async fn check_for_job(&self, case: &Case, finished: &FinishedAttempt) {
        let evidence = &finished.observed.evidence;
        if !self.context.is_shared || evidence.housekeeping.is_none() {
            return;
        }
        let changes = self.observe(&finished.case, evidence, |it| it.suspected_jobs());
        let is_retry = self.jobs.borrow().wants_retry(&case.id, finished.number);
        let earlier = self.jobs.borrow_mut().pending.take().filter(|_| is_retry);
        if changes.is_empty()
            || self.context.judge(&finished.case, evidence).reason == Some(Reason::Violation)
        {
            return;
        }
        debug!(
            ?changes,
            is_retry, "decoys changed, which a scheduled job may explain"
        );
        match earlier {
            None => self.jobs.borrow_mut().suspect(finished, changes),
            Some(mut earlier) => {
                earlier.changes.retain(|it| changes.contains(it));
                if !earlier.changes.is_empty() {
                    let _ = self
                        .run
                        .watcher
                        .unless_stopped(self.rule_out_job(case, earlier))
                        .await;
                }
            }
        }
    }

    /// If the system cannot be watched in full, the changes stay undetermined.
    async fn rule_out_job(&self, case: &Case, suspicion: Suspicion) -> Option<()> {
        let duration = suspicion.started.elapsed().mul_f64(WAIT_MARGIN);
        self.run.watcher.tell(Progress::Notice(&format!(
            "Bait that no ticket named changed twice during {}. Watching for {} s with no ticket, \
             to see whether a scheduled job does that.",
            case.id,
            duration.as_secs_f64().ceil()
        )));
        let arranged = self.context.arrange(case).await.ok()?;
        let arranging = self.read_arranging(&arranged).await.ok()?;
        let idle = self.leave_alone(&arranged, duration).await.ok()?;
        let mut without_ticket = self.observe(&arranged.case, &idle, |it| it.suspected_jobs());
        without_ticket.extend(self.observe(&arranged.case, &arranging, |it| it.additions()));
        for change in suspicion.changes {
            let is_read = [&idle.before, &idle.after].iter().all(|it| {
                it.tables
                    .get(&change.table)
                    .is_some_and(|table| table.gap.is_none())
            });
            // A job that writes a constant leaves no difference the second time.
            let is_job = without_ticket.iter().any(|it| {
                *it == change
                    || (it.table == change.table
                        && it.kind == change.kind
                        && (it.path.is_none() || change.path.is_none()))
            });
            debug!(?change, is_read, is_job, "watched with no ticket");
            if is_job {
                self.jobs.borrow_mut().retries.insert(change, MAX_RETRIES);
            } else if is_read {
                self.update_housekeeping(|learnt| learnt.recurring.extend([change]));
            }
        }
        Some(())
    }
}
