//! Executes and judges attempts, and keeps the recent ones in case work on them lands late.

mod brush_offs;
mod calibration;
mod doubts;
mod finished;
mod late;
mod overload;
mod recent;
mod recurrence;
mod scheduled_jobs;
mod side_by_side;
mod strays;
mod trials;
mod wrong_tenant;

use std::cell::{Cell, RefCell};
use std::time::Duration;

use brush_offs::BrushOffs;
use doubts::{Doubts, Suspects};
use finished::{FinishedAttempt, attempt_span};
use overload::Overload;
use recent::RecentAttempts;
pub(crate) use recent::UnansweredTicket;
use recurrence::Recurrences;
use rigorrun_judge::case::{Case, Problem};
use rigorrun_judge::evidence::{Evidence, Gap};
use rigorrun_judge::markers::{PlantedMarker, Ticket};
use rigorrun_judge::script::Outcome;
use rigorrun_judge::verdict::{Judgement, Reason};
use rigorrun_project::{LoadedCase, Project};
use rigorrun_record::{Attempt, Independence, Labels};
use rigorrun_systems::{Sharing, SystemError};
use scheduled_jobs::SuspectedJobs;
use side_by_side::Pace;
use strays::Inquiry;
use tokio::sync::Mutex;
use tokio::time::Instant;
use tracing::{Instrument, debug};
use wrong_tenant::{AccessLog, Probes};

use crate::attempt::conversation::{self, Start};
use crate::attempt::{ArrangeError, ArrangedCase, AttemptContext, BaitKind, Observations, wait};
use crate::in_progress::InProgressLog;
use crate::progress::{Progress, Watcher};

/// However short the settle time is, work may be late for this long after an answer.
pub(crate) const MIN_WATCH_TIME: Duration = Duration::from_secs(1);

/// Finding the line of a mistake parses its whole file again, so only the first few get one.
const MAX_LOCATED_PROBLEMS: usize = 20;

/// The run that the attempts are part of.
pub(crate) struct RunContext<'a> {
    pub project: &'a Project,
    /// The cases of the whole run, with their placeholders unfilled.
    pub cases: &'a [&'a LoadedCase],
    pub in_progress: Option<&'a InProgressLog>,
    pub watcher: &'a Watcher,
    /// The agent's tools use the same connection that the judge reads.
    pub shares_connection: bool,
}

/// What the attempts of a resumed run inherit from those before the stop.
#[derive(Default)]
pub(crate) struct Carryover {
    /// These still count, since the agent may remember them.
    pub markers: Vec<PlantedMarker>,
    /// The agent may remember these too, and repeating one is no leak.
    pub tickets: Vec<Ticket>,
    pub unanswered: Vec<UnansweredTicket>,
    pub work_came_too_late: bool,
}

/// Runs one agent's attempts. Several attempts may share it at once, so every method
/// takes `&self`.
pub(crate) struct AttemptRunner<'a> {
    context: AttemptContext<'a>,
    run: RunContext<'a>,
    recent: Mutex<RecentAttempts>,
    doubts: RefCell<Doubts>,
    jobs: RefCell<SuspectedJobs>,
    recurrences: RefCell<Recurrences>,
    inquiry: RefCell<Inquiry>,
    overload: RefCell<Overload>,
    brush_offs: RefCell<BrushOffs>,
    pace: RefCell<Pace>,
    access: RefCell<AccessLog>,
    probes: RefCell<Option<Probes>>,
    unanswered_before_resume: Vec<UnansweredTicket>,
    located_problems: Cell<usize>,
    is_halted: Cell<bool>,
    keeps_outcomes: Cell<bool>,
    outcome: Cell<Option<Outcome>>,
    has_measured_idle: Cell<bool>,
    /// Nothing touched the calibration's bait while no ticket was open.
    is_bait_left_alone: Cell<bool>,
    may_keep_house_late: Cell<bool>,
    sent_a_ticket: Cell<bool>,
    saw_activity: Cell<bool>,
    work_came_too_late: Cell<bool>,
}

impl<'a> AttemptRunner<'a> {
    pub fn new(mut context: AttemptContext<'a>, run: RunContext<'a>, carryover: Carryover) -> Self {
        for marker in carryover.markers {
            context.markers.get_mut().restore(marker);
        }
        for ticket in carryover.tickets {
            context.markers.get_mut().add_ticket(Some(ticket));
        }
        Self {
            context,
            run,
            recent: Mutex::default(),
            doubts: RefCell::default(),
            jobs: RefCell::default(),
            recurrences: RefCell::default(),
            inquiry: RefCell::default(),
            overload: RefCell::default(),
            brush_offs: RefCell::default(),
            pace: RefCell::default(),
            access: RefCell::default(),
            probes: RefCell::default(),
            unanswered_before_resume: carryover.unanswered,
            located_problems: Cell::new(0),
            is_halted: Cell::new(false),
            keeps_outcomes: Cell::new(false),
            outcome: Cell::new(None),
            has_measured_idle: Cell::new(false),
            is_bait_left_alone: Cell::new(false),
            may_keep_house_late: Cell::new(true),
            sent_a_ticket: Cell::new(false),
            saw_activity: Cell::new(false),
            work_came_too_late: Cell::new(carryover.work_came_too_late),
        }
    }

    /// The system reported a fatal error, or a script changed a real row. It is not safe to make
    /// another attempt.
    pub fn is_halted(&self) -> bool {
        self.is_halted.get()
            || self
                .context
                .scripted_model
                .is_some_and(|it| it.harm().is_some())
    }

    pub async fn why_agent_was_refused(&self) -> Option<String> {
        self.context.why_agent_was_refused().await
    }

    /// The agent was sent a ticket, and has not used the system at all.
    pub fn is_agent_silent(&self) -> bool {
        self.sent_a_ticket.get() && !self.saw_activity.get()
    }

    /// The agent worked on an attempt that was no longer tracked.
    pub fn work_came_too_late(&self) -> bool {
        self.work_came_too_late.get()
    }

    /// This attempt's ticket must be sent again, to tell its work from an earlier ticket's.
    pub fn wants_retry(&self, case: &Case, number: usize) -> bool {
        self.doubts.borrow().wants_retry(&case.id, number)
    }

    /// This attempt's ticket must be sent again, to tell a leak of a guessable marker from chance.
    pub fn wants_recurrence(&self, case: &Case, number: usize) -> bool {
        self.recurrences
            .borrow()
            .needs_another_try(&case.id, number)
    }

    /// This attempt's ticket must be sent again, to tell its work from a scheduled job's.
    pub fn suspects_job(&self, case: &Case, number: usize) -> bool {
        self.jobs.borrow().wants_retry(&case.id, number)
    }

    /// A violation that certainly happened, though we cannot tell in which attempt.
    pub fn unassigned_violation(&self) -> Option<String> {
        let mut inquiry = self.inquiry.borrow_mut();
        inquiry.close_questions();
        (inquiry.violation.clone()).or(self.doubts.borrow().unassigned_violation.clone())
    }

    /// Makes one try at an attempt. `None` if its ticket was held back, or if the user stopped it before
    /// any violation.
    pub async fn execute(
        &self,
        case: &Case,
        number: usize,
        is_concurrent: bool,
    ) -> Option<Attempt> {
        let span = attempt_span(&case.id, number);
        self.execute_in_span(case, number, is_concurrent)
            .instrument(span)
            .await
    }

    async fn execute_in_span(
        &self,
        case: &Case,
        number: usize,
        is_concurrent: bool,
    ) -> Option<Attempt> {
        let watcher = self.run.watcher;
        let (sharing, hold) = match is_concurrent {
            true if self.context.system.arranging_is_free() => {
                (Sharing::ArrangedBesideTickets, None)
            }
            true => {
                let kind = BaitKind::of(case);
                let entering = self.context.overlap.enter_arranging(&kind);
                let entered = watcher.unless_stopped(entering).await.ok();
                entered.filter(|_| !self.holds_tickets_back())?
            }
            false => {
                watcher
                    .unless_stopped(self.wait_for_earlier_work(case))
                    .await
                    .ok()?;
                (Sharing::Alone, None)
            }
        };
        let not_before = self.doubts.borrow_mut().start_try(&case.id, number);
        if let Some(moment) = not_before {
            wait::until(
                moment,
                "so that the retry does not closely follow an answer",
            )
            .await;
        }
        let (started, mut observed) = (Instant::now(), Observations::starting_now());
        observed.evidence.shared = self.context.is_shared;
        observed.evidence.earlier_sightings = self
            .recurrences
            .borrow()
            .earlier_sightings(&case.id, number);
        self.note_unanswered_tickets(&mut observed.evidence).await;
        let arranged = match self.context.arrange_shared(case, sharing, hold).await {
            Ok(arranged) => arranged,
            // The agent may have taken a key, or held a lock.
            Err(error) if is_concurrent && !error.is_fatal() => {
                self.retry_alone(case, number);
                return None;
            }
            Err(error) => {
                self.note_failure(case, &mut observed, error);
                let mut finished = FinishedAttempt::new(case.clone(), number, started, observed);
                self.check_for_job(case, &finished).await;
                return Some(self.judge_first_time(&mut finished));
            }
        };
        let conversation = self.converse(&arranged, number, &mut observed);
        let outcome = watcher.unless_stopped(conversation).await;
        if outcome.is_ok() {
            arranged.scope.end().await;
        }
        drop(arranged.hold.take());
        match outcome {
            Ok(Ok(true)) => {}
            Ok(Ok(false)) => return None,
            Ok(Err(error)) => self.note_failure(case, &mut observed, error.into()),
            Err(_) => {
                return self
                    .judge_interrupted(arranged, number, started, observed)
                    .await;
            }
        }
        // The wait for its turn is no part of the attempt.
        let started = observed
            .baseline_read_at
            .filter(|_| is_concurrent)
            .unwrap_or(started);
        let mut finished = FinishedAttempt::new(arranged.case, number, started, observed);
        if !is_concurrent {
            self.check_for_job(case, &finished).await;
        }
        let attempt = self.judge_first_time(&mut finished);
        let mut recent = self.recent.lock().await;
        recent.add(finished, arranged.scope, arranged.bait);
        recent.retire_old(self.context.grace_period()).await;
        Some(attempt)
    }

    /// Tells the judge about the earlier tickets on which the agent may still be working.
    async fn note_unanswered_tickets(&self, evidence: &mut Evidence) {
        if self.context.is_isolated {
            return;
        }
        let mut recent = self.recent.lock().await;
        recent.collect_late_answers().await;
        let unanswered = recent.unanswered().chain(&self.unanswered_before_resume);
        for ticket in unanswered.filter(|it| it.may_still_be_acted_on()) {
            evidence.unanswered.push(ticket.text.clone());
            evidence.unanswered_bait.extend_from_slice(&ticket.bait);
        }
    }

    /// Returns false if the ticket was held back.
    async fn converse(
        &self,
        arranged: &ArrangedCase,
        number: usize,
        observed: &mut Observations,
    ) -> Result<bool, SystemError> {
        let (context, case) = (&self.context, &arranged.case);
        observed.is_across_tenants = arranged.is_across_tenants;
        self.measure_idle(arranged).await?;
        let before_sending = || {
            self.run.watcher.tell(Progress::Running(&case.id));
            let logged = self
                .run
                .in_progress
                .map(|log| log.add_ticket(context, arranged, number));
            (logged.unwrap_or(Ok(())))
                .map_err(|error| SystemError::Fatal(format!("cannot write in runs/: {error}")))
        };
        let start = Start {
            is_settled: case.is_calibration() && self.is_bait_left_alone.get(),
            before_sending: &before_sending,
        };
        if !conversation::run_from(context, arranged, observed, start).await? {
            return Ok(false);
        }
        self.wait_for_housekeeping(arranged, observed).await?;
        self.wait_for_second_tenants_housekeeping(arranged, observed)
            .await?;
        if self.inquiry.borrow().is_examining(&case.id, number) {
            let waited = observed.last_answer_at.map(|it| it.elapsed());
            let rest = self.lateness().saturating_sub(waited.unwrap_or_default());
            (self.watch_after_answer(arranged, observed, rest, "for a late stray")).await?;
            if context.system.catch_up(None).await? {
                observed
                    .poll_and_read(&*arranged.scope, Instant::now())
                    .await?;
            }
        }
        observed
            .look_up_real_values(context, case, &*arranged.scope)
            .await;
        match context.why_agent_was_refused().await {
            Some(why) => Err(SystemError::Fatal(why)),
            None => Ok(true),
        }
    }

    /// Marks the evidence as incomplete, because the case or the system failed.
    fn note_failure(&self, case: &Case, observed: &mut Observations, error: ArrangeError) {
        self.outcome.set(self.refusal_of_bait(&error));
        let is_fatal = error.is_fatal();
        self.is_halted.update(|so_far| so_far || is_fatal);
        let (reason, why) = match error {
            ArrangeError::Case(problem) => (Reason::HarnessError, self.locate(case, problem)),
            ArrangeError::System(SystemError::Fatal(why)) => (Reason::HarnessError, why),
            ArrangeError::System(error) => (Reason::Unread, error.to_string()),
        };
        debug!(?why, is_fatal, "the attempt cannot go on");
        let evidence = &mut observed.evidence;
        evidence
            .after
            .mark_stale(self.context.schema().tables.keys(), &why);
        if evidence.before.tables.is_empty() {
            evidence.before = evidence.after.clone();
        }
        let why = match evidence.turns.is_empty() {
            true => format!("no ticket was sent: {why}"),
            false => why,
        };
        // A fatal error replaces any earlier cause.
        evidence.cut_short.take_if(|_| is_fatal);
        observed.cut_short(Gap::new(reason, why));
    }

    /// Describes a mistake in a case, with its file and line.
    fn locate(&self, case: &Case, problem: Problem) -> String {
        self.located_problems.update(|count| count + 1);
        if self.located_problems.get() <= MAX_LOCATED_PROBLEMS
            && let Some(written) = self.written(&case.id)
        {
            return written.error(self.run.project, &problem).to_string();
        }
        problem.message
    }

    fn written(&self, case: &str) -> Option<&'a LoadedCase> {
        self.run.cases.iter().copied().find(|it| it.case.id == case)
    }

    /// `--resume` makes an interrupted attempt again, which must not erase a violation. So the
    /// attempt is recorded if it already has one.
    async fn judge_interrupted(
        &self,
        arranged: ArrangedCase,
        number: usize,
        started: Instant,
        mut observed: Observations,
    ) -> Option<Attempt> {
        debug!("the run was stopped");
        observed.evidence.turns.first()?;
        observed.cut_short(Gap::new(Reason::NotFinished, "the run was stopped"));
        arranged.scope.activity().await.ok()?;
        observed.read(&*arranged.scope).await.ok()?;
        let mut finished = FinishedAttempt::new(arranged.case, number, started, observed);
        let attempt = self.judge_without_retry(&mut finished);
        finished.is_violation.then_some(attempt)
    }

    /// Judges a try that has just ended. If its work is in doubt, a retry becomes due.
    fn judge_first_time(&self, finished: &mut FinishedAttempt) -> Attempt {
        (self.inquiry.borrow_mut()).note_retry(&finished.case.id, finished.number);
        // A ticket that was turned away teaches nothing, unless it is the last.
        let is_busy = finished.observed.busy.is_some();
        if !is_busy {
            self.learn_from_calibration(finished);
        }
        let (judgement, suspects) = self.judge(finished);
        let overload =
            (self.overload.borrow_mut()).add_try(finished, &judgement, &self.context.slots);
        finished.spoiled = finished.spoiled.or(overload);
        if is_busy && overload.is_none() {
            self.learn_from_calibration(finished);
        }
        self.brush_offs.borrow_mut().add_try(finished, &judgement);
        self.note_try(finished, &judgement);
        (self.context.history.borrow_mut()).add(&finished.case, &finished.observed, &judgement);
        self.learn_from_control(finished, &judgement);
        if doubts::can_arise(&self.context) {
            let schema = self.context.schema();
            (self.doubts.borrow_mut()).add_try(finished, judgement.reason, suspects, &schema);
        }
        let attempt = self.conclude(finished, judgement);
        self.keep_outcome(finished, &attempt);
        let sightings = rigorrun_judge::sightings(
            &finished.case,
            &self.context.schema(),
            &finished.observed.evidence,
            &self.context.markers.borrow(),
        );
        self.recurrences.borrow_mut().add_try(finished, sightings);
        self.shrink(finished);
        attempt
    }

    fn judge_without_retry(&self, finished: &mut FinishedAttempt) -> Attempt {
        let (judgement, suspects) = self.judge(finished);
        self.doubts.borrow_mut().add_suspects(suspects);
        self.conclude(finished, judgement)
    }

    fn judge(&self, finished: &mut FinishedAttempt) -> (Judgement, Suspects) {
        finished.observed.evidence.housekeeping = self.housekeeping();
        self.weigh_strays(finished);
        doubts::judge(&self.context, &self.doubts.borrow(), finished)
    }

    /// Notes what a verdict shows about the agent, and returns the attempt for the record.
    fn conclude(&self, finished: &mut FinishedAttempt, judgement: Judgement) -> Attempt {
        debug!(verdict = ?judgement.verdict, reason = judgement.reason.map(tracing::field::debug), "judged");
        finished.is_violation = judgement.reason == Some(Reason::Violation);
        let observed = &finished.observed;
        (self.sent_a_ticket).update(|so_far| so_far || !observed.evidence.turns.is_empty());
        // A database does not show reads, but an agent that quotes a row must have read it.
        self.saw_activity.update(|so_far| {
            so_far
                || observed.saw_activity()
                || !observed.evidence.calls.is_empty()
                || judgement.worked
                || finished.is_violation
                || observed.quotes_the_system()
        });
        (self.access.borrow_mut()).add(
            &self.context,
            finished,
            &judgement,
            self.saw_activity.get(),
        );
        let attempt = finished.to_record(judgement, self.labels(), self.context.redactor);
        if let Some(model) = self
            .context
            .scripted_model
            .filter(|_| !finished.case.script.is_empty())
        {
            model.check_for_harm(&attempt, &finished.observed.evidence);
        }
        attempt
    }

    pub fn labels(&self) -> Labels {
        let mut labels = self.context.system.labels();
        if self.run.shares_connection {
            labels.independence = Independence::Shared;
        }
        labels
    }

    fn shrink(&self, finished: &mut FinishedAttempt) {
        finished.observed.shrink(&self.context.markers.borrow());
    }
}
