//! Decides which tickets are sent and in what order, and records each verdict as it comes.

use std::cell::{Cell, Ref, RefCell};
use std::time::Duration;

use anyhow::Result;
use rigorrun_judge::case::Case;
use rigorrun_judge::verdict::{Judgement, Reason};
use rigorrun_project::LoadedCase;
use rigorrun_record::{Attempt, End, Run};
use tokio::time::timeout;
use tracing::debug;

use super::plan::{PreparedAgent, RunPlan};
use super::planned::PlannedAttempts;
use super::tries::{self, Tries, TryCause};
use super::{shard, skips};
use crate::in_progress::InProgressLog;
use crate::progress::{Progress, Watcher};
use crate::records::{Attempts, Recorder};
use crate::runner::AttemptRunner;

/// How long a stopped run may take to read what the agent has done so far.
const SHUTDOWN_TIME: Duration = Duration::from_secs(3);

const MAX_LAST_LOOKS: usize = 4;

const STOPPED_FOR_DELETION: &str =
    "A real row was deleted, so the run was stopped and no ticket was sent again.";

/// Attempts that run side by side share it on one thread. No `RefCell` stays borrowed across an await.
pub(super) struct Scheduler<'a> {
    pub plan: &'a RunPlan<'a>,
    pub prepared: &'a PreparedAgent<'a>,
    pub runner: &'a AttemptRunner<'a>,
    watcher: &'a Watcher,
    /// Taken once it has been told that work came too late.
    in_progress: Cell<Option<&'a InProgressLog>>,
    tries_made: Cell<usize>,
    run: RefCell<&'a mut Run>,
    recorder: RefCell<&'a mut Recorder>,
    tries: RefCell<Tries>,
}

impl<'a> Scheduler<'a> {
    pub fn new(
        plan: &'a RunPlan<'a>,
        prepared: &'a PreparedAgent<'a>,
        runner: &'a AttemptRunner<'a>,
        run: &'a mut Run,
        recorder: &'a mut Recorder,
        in_progress: Option<&'a InProgressLog>,
    ) -> Self {
        Self {
            plan,
            prepared,
            runner,
            watcher: plan.request.watcher,
            in_progress: in_progress.into(),
            tries_made: Cell::new(0),
            run: run.into(),
            recorder: recorder.into(),
            tries: RefCell::default(),
        }
    }

    /// Runs all the phases. If the user stops the run, they get `SHUTDOWN_TIME` to wind down.
    pub async fn run_until_stopped(self, end: &mut End) -> Result<()> {
        let finished = {
            let mut phases = Box::pin(self.run_phases(end));
            match self.watcher.unless_stopped(&mut phases).await {
                Ok(result) => Ok(result),
                Err(_) => timeout(SHUTDOWN_TIME, phases).await,
            }
        };
        end.interrupted |= finished.is_err();
        finished.unwrap_or(Ok(()))
    }

    /// Each phase ends before the next begins, so a phase can rely on what the earlier ones found.
    async fn run_phases(&self, end: &mut End) -> Result<()> {
        self.calibrate().await?;
        let mut planned = PlannedAttempts::new(self);
        planned.run().await?;
        self.run_borrowed_cases().await?;
        // The last look may find a stray, for which attempts are made again.
        for looks_left in (0..MAX_LAST_LOOKS).rev() {
            if self.runner.is_halted() {
                break;
            }
            self.take_last_look(end).await?;
            if looks_left == 0
                || end.interrupted
                || end.final_read_error.is_some()
                || !planned.run().await?
            {
                break;
            }
        }
        end.violation = self.runner.unassigned_violation();
        self.check_agent_was_admitted().await?;
        if self.runner.has_stopped_for_deletion() {
            end.notes.push(STOPPED_FOR_DELETION.into());
        } else if !self.runner.is_halted() && !end.interrupted && end.final_read_error.is_none() {
            self.check_for_wrong_tenant(end).await?;
        }
        Ok(())
    }

    /// Runs alone, so that whatever moves is its own ticket's doing or nobody's.
    async fn calibrate(&self) -> Result<()> {
        let tries = tries::calibration_tries(&self.run.borrow(), self.plan);
        for (index, &(case, number)) in tries.iter().enumerate().take_while(|_| self.may_continue())
        {
            self.run_try(case, number, TryCause::Calibration, false)
                .await?;
            // If the same ticket comes next anyway, that serves as any retry but a void one's.
            if tries.get(index + 1) != Some(&(case, number))
                || self.run().tried(&case.id, number).last_is_void
            {
                self.run_alone(case, number).await?;
            }
        }
        Ok(())
    }

    pub fn run(&self) -> Ref<'_, Run> {
        Ref::map(self.run.borrow(), |it| &**it)
    }

    pub fn tries_made(&self) -> usize {
        self.tries_made.get()
    }

    async fn run_borrowed_cases(&self) -> Result<()> {
        for LoadedCase { case, .. } in &self.plan.borrowable {
            if self.may_continue() && shard::needs_to_borrow(&self.run.borrow(), case) {
                self.run_try(case, 1, TryCause::Borrowed, false).await?;
            }
        }
        Ok(())
    }

    pub fn may_continue(&self) -> bool {
        !self.runner.is_halted()
            && !self.watcher.is_stopped()
            && !self.runner.has_stopped_for_deletion()
    }

    /// Tries a planned attempt for as long as there is a cause to.
    pub async fn run_alone(&self, case: &Case, number: usize) -> Result<()> {
        while let Some(cause) = self.next_try(case, number) {
            self.run_try(case, number, cause, false).await?;
        }
        Ok(())
    }

    /// The one place that decides whether a planned attempt's ticket is sent, or sent again.
    pub fn next_try(&self, case: &Case, number: usize) -> Option<TryCause> {
        if self.run().tried(&case.id, number).count > 0 && self.why_skipped(case).is_some() {
            return None;
        }
        let doubt = self
            .runner
            .wants_retry(case, number)
            .then_some(TryCause::WorkInDoubt)
            .or(self
                .runner
                .suspects_job(case, number)
                .then_some(TryCause::SuspectedJob))
            .or((self.runner.wants_recurrence(case, number)).then_some(TryCause::GuessableMarker))
            .or((self.runner.is_due_for_strays(case, number)).then_some(TryCause::Stray));
        let cause = tries::due(&self.run.borrow(), case, number).or(doubt);
        cause.filter(|_| self.may_continue())
    }

    fn why_skipped(&self, case: &Case) -> Option<String> {
        skips::why_skipped(&self.run(), case, self.prepared.resolved)
    }

    pub async fn run_try(
        &self,
        case: &Case,
        number: usize,
        cause: TryCause,
        is_concurrent: bool,
    ) -> Result<()> {
        if let Some(why) = self.why_skipped(case) {
            debug!(case = %case.id, number, "skipping it: {why}");
            let (judgement, labels) = (Judgement::skipped(&why), self.runner.labels());
            return self
                .record(Attempt::without_ticket(&case.id, number, judgement, labels))
                .await;
        }
        debug!(case = %case.id, number, ?cause, is_concurrent, "starting a try");
        if !matches!(cause, TryCause::Borrowed) {
            (self.tries.borrow_mut()).prepare(&self.run.borrow(), case, number)?;
        }
        self.tries_made.update(|count| count + 1);
        let attempt = Box::pin(self.runner.execute(case, number, is_concurrent)).await;
        if let Some(attempt) = attempt {
            self.record(attempt).await?;
        }
        self.record_late_verdicts().await
    }

    pub async fn record_late_verdicts(&self) -> Result<()> {
        for attempt in self.runner.late_violations().await {
            self.record(attempt).await?;
        }
        if self.runner.work_came_too_late()
            && let Some(log) = self.in_progress.take()
        {
            log.note_work_too_late()?;
        }
        Ok(())
    }

    async fn record(&self, mut attempt: Attempt) -> Result<()> {
        let model = self.prepared.opinion_model.as_ref();
        if let Some(model) = model.filter(|_| !self.watcher.is_stopped() && !attempt.is_skipped()) {
            attempt.opinion = model.opinion(&attempt).await;
            if let Some(opinion) = &mut attempt.opinion {
                self.prepared.redactor.text(&mut opinion.text);
            }
        }
        let attempt = self.tries.borrow_mut().add(attempt);
        self.watcher.tell(Progress::Judged(&attempt));
        self.recorder
            .borrow_mut()
            .add(&mut self.run.borrow_mut(), attempt)
    }

    async fn take_last_look(&self, end: &mut End) -> Result<()> {
        self.watcher.tell(Progress::LastLook);
        let mut rejudged = Vec::new();
        match self
            .watcher
            .unless_stopped(self.runner.last_look(&mut rejudged))
            .await
        {
            Ok(Ok(watched)) => end.watched_ms = watched.map(|it| it.as_millis() as u64),
            Ok(Err(error)) => end.final_read_error = Some(error.to_string()),
            Err(_) => end.interrupted = true,
        }
        if end.interrupted {
            // Leave half of the time for recording what it finds.
            let _ = timeout(
                SHUTDOWN_TIME / 2,
                self.runner.quick_last_look(&mut rejudged),
            )
            .await;
        }
        for attempt in rejudged {
            self.record(attempt).await?;
        }
        Ok(())
    }

    async fn check_for_wrong_tenant(&self, end: &mut End) -> Result<()> {
        let probing = self.runner.find_wrong_tenant();
        if let Ok(Some(mut found)) = self.watcher.unless_stopped(probing).await {
            self.prepared.redactor.text(&mut found.why);
            self.watcher.tell(Progress::Notice(&found.why));
            self.blame_setup(&found.attempts, &found.why)?;
            end.violation = None;
            end.notes.push(found.why);
        }
        Ok(())
    }

    /// A request that our port refused may have been late work on any ticket. So only violations stand.
    async fn check_agent_was_admitted(&self) -> Result<()> {
        let Some(why) = self.runner.why_agent_was_refused().await else {
            return Ok(());
        };
        let (run, mut in_doubt) = (self.run(), Vec::new());
        for id in run.start.cases.iter().map(|it| &it.id) {
            let is_in_doubt =
                |it: &usize| matches!(run.reason_of(id, *it), Some(None | Some(Reason::Missed)));
            let numbers = (1..=run.highest_number(id)).filter(is_in_doubt);
            in_doubt.extend(numbers.map(|number| (id.clone(), number)));
        }
        drop(run);
        self.blame_setup(&in_doubt, &why)
    }

    /// Records these attempts again, as spoiled by a mistake in the setup.
    fn blame_setup(&self, attempts: &[(String, usize)], why: &str) -> Result<()> {
        let mut run = self.run.borrow_mut();
        let (mut recorded, mut failed) = (Attempts::of(&run)?, Vec::new());
        for (case, number) in attempts {
            let borrowed = run.borrowed().iter().find(|it| it.case == *case).cloned();
            failed.extend(recorded.get(case, *number)?.or(borrowed));
        }
        drop(recorded);
        for mut attempt in failed {
            attempt.blame_setup(why);
            self.recorder.borrow_mut().add(&mut run, attempt)?;
        }
        Ok(())
    }
}
