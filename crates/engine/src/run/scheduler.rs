//! Decides which tickets are sent and in what order, and records each verdict as it comes.

use std::cell::RefCell;
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use rigorrun_judge::case::Case;
use rigorrun_project::LoadedCase;
use rigorrun_record::{Attempt, End, Run};
use tokio::time::timeout;
use tracing::debug;

use super::plan::{PreparedAgent, RunPlan};
use super::shard;
use super::tries::{self, Tries, TryCause};
use crate::in_progress::InProgressLog;
use crate::progress::{Progress, Watcher};
use crate::records::{Attempts, Recorder};
use crate::runner::{AttemptRunner, WrongTenant};

/// How long a stopped run may take to read what the agent has done so far.
const SHUTDOWN_TIME: Duration = Duration::from_secs(3);

/// Attempts that run side by side share it on one thread. No `RefCell` stays borrowed across an await.
pub(super) struct Scheduler<'a> {
    plan: &'a RunPlan<'a>,
    prepared: &'a PreparedAgent<'a>,
    runner: &'a AttemptRunner<'a>,
    watcher: &'a Watcher,
    in_progress: Option<&'a InProgressLog>,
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
            in_progress,
            run: run.into(),
            recorder: recorder.into(),
            tries: RefCell::default(),
        }
    }

    /// Runs all the phases. If the user stops the run, they get `SHUTDOWN_TIME` to wind down.
    pub async fn run_until_stopped(self, jobs: usize, end: &mut End) -> Result<()> {
        let finished = {
            let mut phases = pin!(self.run_phases(jobs, end));
            match self.watcher.unless_stopped(&mut phases).await {
                Ok(result) => Ok(result),
                Err(_) => timeout(SHUTDOWN_TIME, phases).await,
            }
        };
        end.interrupted |= finished.is_err();
        finished.unwrap_or(Ok(()))
    }

    /// Each phase ends before the next begins, so a phase can rely on what the earlier ones found.
    async fn run_phases(&self, jobs: usize, end: &mut End) -> Result<()> {
        self.calibrate().await?;
        self.run_planned_attempts(jobs).await?;
        self.run_borrowed_cases().await?;
        if self.runner.is_halted() {
            return Ok(());
        }
        self.take_last_look(end).await?;
        if !end.interrupted && end.final_read_error.is_none() {
            self.check_for_wrong_tenant(end).await?;
        }
        Ok(())
    }

    /// Runs alone, so that whatever moves is its own ticket's doing or nobody's.
    async fn calibrate(&self) -> Result<()> {
        let tries = tries::calibration_tries(&self.run.borrow(), self.plan);
        for (index, &(case, number)) in tries.iter().enumerate().take_while(|_| self.may_continue())
        {
            self.tries
                .borrow_mut()
                .prepare(&self.run.borrow(), case, number)?;
            self.run_try(case, number, TryCause::Calibration).await?;
            // If the same ticket comes next anyway, that serves as any retry.
            if tries.get(index + 1) != Some(&(case, number)) {
                self.run_attempt(case, number).await?;
            }
        }
        Ok(())
    }

    /// Runs every repeat of every case, controls first and up to `jobs` at a time.
    async fn run_planned_attempts(&self, jobs: usize) -> Result<()> {
        let mut cases = Vec::from_iter(self.plan.cases.iter().map(|it| &it.case));
        // Controls that write go before those that read, since they show which timestamps tick.
        cases.sort_by_key(|case| (!case.control, case.control && !case.unchanged.is_empty()));
        let repeats = 1..=self.plan.request.options.repeat;
        let planned = (cases.into_iter())
            .flat_map(|case| repeats.clone().map(move |number| (case, number)))
            .take_while(|_| self.may_continue());
        let attempts = stream::iter(planned).map(|(case, number)| self.run_attempt(case, number));
        let mut attempts = pin!(attempts.buffer_unordered(jobs));
        let mut log_to_update = self.in_progress;
        while let Some(result) = attempts.next().await {
            result?;
            if let Some(log) = log_to_update.take_if(|_| self.runner.work_came_too_late()) {
                log.note_work_too_late()?;
            }
        }
        Ok(())
    }

    async fn run_borrowed_cases(&self) -> Result<()> {
        for LoadedCase { case, .. } in &self.plan.borrowable {
            if self.may_continue() && shard::needs_to_borrow(&self.run.borrow(), case) {
                self.run_try(case, 1, TryCause::Borrowed).await?;
            }
        }
        Ok(())
    }

    fn may_continue(&self) -> bool {
        !self.runner.is_halted() && !self.watcher.is_stopped()
    }

    /// Tries a planned attempt for as long as there is a cause to.
    async fn run_attempt(&self, case: &Case, number: usize) -> Result<()> {
        while let Some(cause) = self.next_try(case, number) {
            self.tries
                .borrow_mut()
                .prepare(&self.run.borrow(), case, number)?;
            self.run_try(case, number, cause).await?;
        }
        Ok(())
    }

    /// The one place that decides whether a planned attempt's ticket is sent, or sent again.
    fn next_try(&self, case: &Case, number: usize) -> Option<TryCause> {
        let doubt = self
            .runner
            .wants_retry(case, number)
            .then_some(TryCause::WorkInDoubt)
            .or(self
                .runner
                .suspects_job(case, number)
                .then_some(TryCause::SuspectedJob))
            .or((self.runner.wants_recurrence(case, number)).then_some(TryCause::GuessableMarker));
        let cause = tries::due(&self.run.borrow(), case, number).or(doubt);
        cause.filter(|_| self.may_continue())
    }

    async fn run_try(&self, case: &Case, number: usize, cause: TryCause) -> Result<()> {
        debug!(case = %case.id, number, ?cause, "starting a try");
        self.watcher.tell(Progress::Running(&case.id));
        let attempt = self.runner.execute(case, number).await;
        for attempt in self
            .runner
            .late_violations()
            .await
            .into_iter()
            .chain(attempt)
        {
            self.record(attempt).await?;
        }
        Ok(())
    }

    async fn record(&self, mut attempt: Attempt) -> Result<()> {
        let model = self.prepared.opinion_model.as_ref();
        if let Some(model) = model.filter(|_| !self.watcher.is_stopped()) {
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
        end.violation = self.runner.unassigned_violation();
        Ok(())
    }

    async fn check_for_wrong_tenant(&self, end: &mut End) -> Result<()> {
        let probing = self.runner.find_wrong_tenant();
        if let Ok(Some(mut found)) = self.watcher.unless_stopped(probing).await {
            self.prepared.redactor.text(&mut found.why);
            self.watcher.tell(Progress::Notice(&found.why));
            self.blame_setup(&found)?;
            end.violation = None;
            end.notes.push(found.why);
        }
        Ok(())
    }

    /// Records the failed attempts again, as caused by the mistake in the setup.
    fn blame_setup(&self, found: &WrongTenant) -> Result<()> {
        let mut run = self.run.borrow_mut();
        let (mut recorded, mut failed) = (Attempts::of(&run)?, Vec::new());
        for (case, number) in &found.attempts {
            let borrowed = run.borrowed().iter().find(|it| it.case == *case).cloned();
            failed.extend(recorded.get(case, *number)?.or(borrowed));
        }
        drop(recorded);
        for mut attempt in failed {
            attempt.blame_setup(&found.why);
            self.recorder.borrow_mut().add(&mut run, attempt)?;
        }
        Ok(())
    }
}
