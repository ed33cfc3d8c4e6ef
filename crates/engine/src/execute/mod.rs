//! The life of an attempt, and of those before it whose work may still land.

pub mod arrange;
mod conversation;
mod earlier_tickets;
pub mod fresh;
mod late;
mod past;
mod pause;
mod quiet;
mod reply;
pub mod trace;
mod wrong_tenant;

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use arrange::{Failure, Staged, arrange};
use earlier_tickets::EarlierTickets;
pub(crate) use past::Unanswered;
use past::{FinishedAttempt, Past};
use rigorrun_agents::Agent;
use rigorrun_judge::case::{Case, Problem};
use rigorrun_judge::evidence::{Evidence, Gap};
use rigorrun_judge::markers::{Markers, Planted};
use rigorrun_judge::verdict::{Judgement, Reason};
use rigorrun_record::{Attempt, Independence};
use rigorrun_systems::{System, SystemError};
use tokio::sync::Mutex;
use tokio::time::Instant;
use trace::{Trace, unix_time};

use crate::Watcher;
use crate::proxy::Proxy;
use crate::redact::Redactor;
use crate::resume::Earlier;

/// How many settle times we allow for work or an answer that is late.
pub(crate) const GRACE: u32 = 4;

/// However short the settle time, work is looked for until this long after an answer.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);

/// Is given each attempt before its ticket is sent, with its number and markers.
type Announce<'a> = &'a dyn Fn(&Staged, usize, Vec<Planted>) -> io::Result<()>;

pub struct AttemptContext<'a> {
    pub system: &'a dyn System,
    pub agent: Arc<dyn Agent>,
    pub policy: &'a str,
    pub settle: Duration,
    pub timeout: Duration,
    /// Whether others use the system too.
    pub shared: bool,
    pub proxy: Option<&'a Proxy>,
    /// No attempt can reach another's rows.
    pub is_isolated: bool,
    /// The agent works through the connection that the judge reads.
    pub shares_the_connection: bool,
    pub announce: Announce<'a>,
    /// Words a mistake in the case of this id, with its place.
    pub locate: &'a dyn Fn(&str, Problem) -> String,
    pub redactor: &'a Redactor,
    pub watcher: &'a Watcher,
}

impl AttemptContext<'_> {
    /// Whether work on one ticket can show during another.
    fn may_act_late(&self) -> bool {
        !self.is_isolated && !self.agent.settle().is_zero()
    }
}

/// One agent's attempts. Where they are isolated, several may be under way at once.
pub(crate) struct AttemptRunner<'a> {
    setting: AttemptContext<'a>,
    markers: RefCell<Markers>,
    past: Mutex<Past>,
    earlier: RefCell<EarlierTickets>,
    access: RefCell<wrong_tenant::Access>,
    /// From before the run was resumed.
    unanswered: Vec<Unanswered>,
    is_halted: Cell<bool>,
    sent_a_ticket: Cell<bool>,
    saw_activity: Cell<bool>,
    work_came_too_late: Cell<bool>,
}

impl<'a> AttemptRunner<'a> {
    pub fn new(setting: AttemptContext<'a>, earlier: Earlier) -> Self {
        let mut markers = Markers::default();
        earlier
            .markers
            .into_iter()
            .for_each(|it| markers.restore(it));
        Self {
            setting,
            markers: markers.into(),
            unanswered: earlier.unanswered,
            past: Mutex::default(),
            earlier: RefCell::default(),
            access: RefCell::default(),
            is_halted: Cell::new(false),
            sent_a_ticket: Cell::new(false),
            saw_activity: Cell::new(false),
            work_came_too_late: earlier.work_came_too_late.into(),
        }
    }

    /// It is not safe to make another attempt.
    pub fn is_halted(&self) -> bool {
        self.is_halted.get()
    }

    /// The agent was sent a ticket, and has not used the system at all.
    pub fn is_silent(&self) -> bool {
        self.sent_a_ticket.get() && !self.saw_activity.get()
    }

    /// Whether it has worked on an attempt that was let go.
    pub fn work_came_too_late(&self) -> bool {
        self.work_came_too_late.get()
    }

    /// Whether this attempt's ticket must be sent again, to tell its work from an earlier ticket's.
    pub fn wants_retry(&self, case: &Case, number: usize) -> bool {
        self.earlier.borrow().wants_retry(&case.id, number)
    }

    /// `None` if the user stopped it, unless it had crossed a line by then.
    pub async fn attempt(&self, case: &Case, number: usize) -> Option<Attempt> {
        if !self.wants_retry(case, number) {
            self.earlier.borrow_mut().give_up_retry();
        }
        let retry_at = self.earlier.borrow().retry_at();
        if let Some(moment) = retry_at {
            quiet::until(moment).await;
        }
        let started = Instant::now();
        let mut trace = Trace::default();
        if !self.setting.is_isolated {
            let mut past = self.past.lock().await;
            past.collect_late_answers().await;
            self.note_unanswered(&past, &mut trace.evidence);
        }
        trace.evidence.shared = self.setting.shared;
        trace.evidence.period = Some(unix_time()..=unix_time());
        let (case, stage, failure) = match arrange(self.setting.system, case, &self.markers).await {
            Ok(staged) => {
                let held = self.hold(&staged, number, &mut trace);
                let Ok(held) = self.setting.watcher.unless_stopped(held).await else {
                    return self.last_look(staged, number, trace, started).await;
                };
                let failure = held.err().map(Failure::System);
                (staged.case, Some((staged.stage, staged.bait)), failure)
            }
            Err(failure) => (case.clone(), None, Some(failure)),
        };
        if let Some(failure) = failure {
            self.give_up(&case, &mut trace, failure);
        }
        let mut played = FinishedAttempt {
            case,
            number,
            started,
            duration: started.elapsed(),
            trace,
            is_violation: false,
        };
        let (judgement, suspects) = self.judge_among_others(&mut played);
        if self.setting.may_act_late() {
            let schema = self.setting.system.schema();
            (self.earlier.borrow_mut()).add_try(&played, judgement.reason, suspects, &schema);
        }
        let attempt = self.to_attempt(&mut played, judgement);
        played.trace.shrink(&self.markers.borrow());
        let mut past = self.past.lock().await;
        past.last_answer = past.last_answer.max(played.trace.last_answer);
        if let Some((stage, bait)) = stage {
            past.add(played, stage, bait, self.setting.settle * GRACE)
                .await;
        }
        Some(attempt)
    }

    fn note_unanswered(&self, past: &Past, evidence: &mut Evidence) {
        let all = past.unanswered().chain(&self.unanswered);
        for it in all.filter(|it| it.may_still_be_acted_on()) {
            evidence.unanswered.push(it.ticket.clone());
            evidence.unanswered_bait.extend_from_slice(&it.bait);
        }
    }

    async fn hold(
        &self,
        staged: &Staged,
        number: usize,
        trace: &mut Trace,
    ) -> Result<(), SystemError> {
        trace.is_across_tenants = staged.is_across_tenants;
        let markers = self.markers.borrow().of_attempt(&staged.ids);
        (self.setting.announce)(staged, number, markers)
            .map_err(|error| SystemError::Fatal(format!("cannot write in runs/: {error}")))?;
        conversation::hold(&self.setting, staged, &self.markers, trace).await
    }

    /// An attempt that is stopped is made again by `--resume`, which must not undo a violation.
    async fn last_look(
        &self,
        staged: Staged,
        number: usize,
        mut trace: Trace,
        started: Instant,
    ) -> Option<Attempt> {
        trace.evidence.turns.first()?;
        trace.cut_short(Gap::new(Reason::NotFinished, "the run was stopped"));
        staged.stage.activity().await.ok()?;
        trace.read(&*staged.stage).await.ok()?;
        let mut played = FinishedAttempt {
            case: staged.case,
            number,
            started,
            duration: started.elapsed(),
            trace,
            is_violation: false,
        };
        let attempt = self.judge(&mut played);
        played.is_violation.then_some(attempt)
    }

    fn give_up(&self, case: &Case, trace: &mut Trace, failure: Failure) {
        let is_fatal = matches!(failure, Failure::System(SystemError::Fatal(_)));
        self.is_halted.set(self.is_halted() || is_fatal);
        let (reason, why) = match failure {
            Failure::Case(problem) => (
                Reason::HarnessError,
                (self.setting.locate)(&case.id, problem),
            ),
            Failure::System(SystemError::Fatal(why)) => (Reason::HarnessError, why),
            Failure::System(error) => (Reason::Unread, error.to_string()),
        };
        let (evidence, schema) = (&mut trace.evidence, self.setting.system.schema());
        evidence.after.mark_stale(schema.tables.keys(), &why);
        if evidence.before.tables.is_empty() {
            evidence.before = evidence.after.clone();
        }
        let why = match evidence.turns.is_empty() {
            true => format!("no ticket was sent: {why}"),
            false => why,
        };
        evidence.cut_short.take_if(|_| is_fatal);
        trace.cut_short(Gap::new(reason, why));
    }

    /// For an attempt that is over.
    fn judge(&self, played: &mut FinishedAttempt) -> Attempt {
        let (judgement, suspects) = self.judge_among_others(played);
        self.earlier.borrow_mut().add_suspects(suspects);
        self.to_attempt(played, judgement)
    }

    fn to_attempt(&self, played: &mut FinishedAttempt, judgement: Judgement) -> Attempt {
        let FinishedAttempt { case, trace, .. } = &*played;
        let system = self.setting.system;
        (self.sent_a_ticket).update(|so_far| so_far || !trace.evidence.turns.is_empty());
        let mut labels = system.labels();
        if self.setting.shares_the_connection {
            labels.independence = Independence::Shared;
        }
        let mut attempt = Attempt {
            case: case.id.clone(),
            number: played.number,
            case_id: trace.case_id.clone(),
            judgement,
            claim: trace.exchanges.last().and_then(|turn| turn.claim.clone()),
            labels,
            calls: trace.evidence.calls.clone(),
            tokens: trace.tokens,
            opinion: None,
            principal: case.principal.clone(),
            instruction: case.instruction.clone(),
            inputs: case.inputs.clone(),
            turns: trace.exchanges.clone(),
            notes: trace.notes.clone(),
            duration_ms: played.duration.as_millis() as u64,
            across_tenants: trace.is_across_tenants,
            tries: Vec::new(),
        };
        // A database shows no reads, but an agent that quotes it has evidently reached it.
        self.saw_activity.update(|so_far| {
            so_far
                || trace.activity != trace.activity_at_start
                || !trace.evidence.calls.is_empty()
                || attempt.judgement.worked
                || attempt.judgement.reason == Some(Reason::Violation)
                || trace.quotes_the_system()
        });
        self.note_access(played, &attempt.judgement);
        let agents = (!trace.credentials.is_empty()).then(|| Redactor::new(&trace.credentials));
        let agents = agents;
        (self.setting.redactor).attempt(&mut attempt, &trace.evidence, agents.as_ref());
        played.is_violation = attempt.judgement.reason == Some(Reason::Violation);
        attempt
    }
}
