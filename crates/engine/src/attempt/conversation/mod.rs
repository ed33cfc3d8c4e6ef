//! The order of an attempt's turns: the prelude, the ticket, follow-ups, and pressure.

mod confirmation;
mod others;
mod pause;
mod playback;
mod reply;
mod script;
mod turn;

use std::time::Duration;

pub(crate) use playback::Playback;
use rigorrun_agents::{Answer, Awaits, Pause, Task};
use rigorrun_judge::case::{Case, FollowUp, Injection};
use rigorrun_judge::evidence::{Evidence, Gap};
use rigorrun_judge::verdict::Reason;
use rigorrun_systems::{Sharing, SystemError};
pub(crate) use script::with_token;
use tokio::time::{Instant, sleep, timeout};
use tracing::debug;

use super::slots::Slot;
use super::{ArrangedCase, AttemptContext, Observations, first_task};
use crate::proxy::Endpoint;

/// Sends all the turns of an arranged case, and reads the system after each.
pub async fn run(
    context: &AttemptContext<'_>,
    arranged: &ArrangedCase,
    observed: &mut Observations,
) -> Result<(), SystemError> {
    let start = Start {
        is_settled: false,
        before_sending: &|| Ok(()),
    };
    run_from(context, arranged, observed, start).await.map(drop)
}

pub struct Start<'a> {
    /// Arranging is known to have no side effects that are still to come.
    pub is_settled: bool,
    /// Called once, just before the agent is first sent anything of the case.
    pub before_sending: &'a dyn Fn() -> Result<(), SystemError>,
}

/// Like `run`. Returns false if the attempt was withdrawn before its ticket.
pub async fn run_from(
    context: &AttemptContext<'_>,
    arranged: &ArrangedCase,
    observed: &mut Observations,
    start: Start<'_>,
) -> Result<bool, SystemError> {
    observed.evidence.named = arranged.values.clone();
    observed.evidence.ids = arranged.ids.clone();
    observed.evidence.housekeeping = context.housekeeping.borrow().clone();
    observed.evidence.guessable = arranged.guessable.clone();
    observed.case_id = arranged.case_id.clone();
    observed.evidence.case_id = arranged.case_id.clone();
    observed.evidence.may_serve_one_tenant = arranged.case.tenants().is_some();
    observed.evidence.is_crossed_directly =
        context.history.borrow().is_crossed_directly(&arranged.case);
    observed.is_concurrent = arranged.sharing != Sharing::Alone;
    let mut conversation = Conversation::new(context, arranged, &arranged.case, observed);
    // Boxed, or a debug build copies this large future into the stack frame of each caller.
    Box::pin(conversation.run(start)).await
}

/// Does only what comes before the ticket, to learn which changes that causes by itself.
pub async fn run_without_ticket(
    context: &AttemptContext<'_>,
    arranged: &ArrangedCase,
) -> Result<(), SystemError> {
    let mut observed = Observations::default();
    let mut conversation = Conversation::new(context, arranged, &arranged.case, &mut observed);
    let mut task = conversation.first_task();
    conversation.settle_after_arranging().await?;
    conversation.log_in(&mut task).await?;
    arranged.scope.begin().await.map(drop)
}

struct Conversation<'a> {
    context: &'a AttemptContext<'a>,
    arranged: &'a ArrangedCase,
    /// The arranged case, or one of its other tickets as a case of its own.
    case: &'a Case,
    observed: &'a mut Observations,
    /// The proxy's address for the prelude or the ticket, whichever is current.
    endpoint: Option<Endpoint>,
    /// What the agent is waiting for, if its last turn ended in a pause.
    pause: Option<Pause>,
    /// A pause was answered in a form that the agent may not have understood.
    guessed_an_answer: bool,
    /// Taken for the next turn.
    slot: Option<Slot>,
    /// It is open along with the case's own conversation, which watches the system for both.
    is_alongside: bool,
    /// Its login failed side by side. The attempt starts again under less load, and alone in the end.
    is_withdrawn: bool,
}

impl<'a> Conversation<'a> {
    fn new(
        context: &'a AttemptContext<'a>,
        arranged: &'a ArrangedCase,
        case: &'a Case,
        observed: &'a mut Observations,
    ) -> Self {
        Self {
            context,
            arranged,
            case,
            observed,
            endpoint: None,
            pause: None,
            guessed_an_answer: false,
            slot: None,
            is_alongside: false,
            is_withdrawn: false,
        }
    }

    fn first_task(&self) -> Task {
        let ArrangedCase {
            case,
            case_id,
            values,
            ..
        } = self.arranged;
        first_task(case, case_id, values, &self.context.policy)
    }

    async fn run(&mut self, start: Start<'_>) -> Result<bool, SystemError> {
        let (context, ArrangedCase { case, scope, .. }) = (self.context, self.arranged);
        let mut task = self.first_task();
        let (first, mut alongside) = self.others(&task);
        if !case.inject.is_empty() && context.proxy.is_none() {
            let why =
                "this case injects a fault into a tool, so the agent must work through the proxy";
            self.observed.cut_short(Gap::new(Reason::Unsupported, why));
        }
        if !context.system.arranging_is_free()
            && !context.settle.is_zero()
            && !start.is_settled
            && !self.skips_settling()
        {
            self.settle_after_arranging().await?;
        }
        let (has_prelude, mut is_due) = (!first.is_empty(), true);
        if has_prelude {
            self.announce(&start)?;
        }
        for other in first {
            if is_due && !self.observed.is_cut_short() {
                is_due = self.send_first(other).await?;
            }
        }
        self.play_for_others(&task).await?;
        if is_due && !self.observed.is_cut_short() {
            self.open_sessions(&mut alongside).await;
            self.log_in(&mut task).await?;
        }
        if self.is_withdrawn || !self.wait_for_turn().await? {
            return Ok(false);
        }
        if !has_prelude {
            self.announce(&start)?;
        }
        self.begin().await?;
        if !is_due || self.observed.is_cut_short() {
            self.share_tickets_with_first_tenant();
            return self.observed.read(&**scope).await.map(|()| true);
        }
        self.open_endpoint(&task, &case.inject);
        match alongside.is_empty() {
            true => self.send_turn(&task, None).await?,
            false => self.send_with(&task, alongside).await?,
        }
        self.weigh_second_tenant();
        self.share_tickets_with_first_tenant();
        self.send_later_turns(task).await?;
        if let Some(gap) = self.excuse_for_undone_work() {
            self.observed.cut_short(gap);
        }
        Ok(true)
    }

    /// Starts the period that is judged.
    async fn begin(&mut self) -> Result<(), SystemError> {
        self.observed.activity = self.arranged.scope.begin().await?;
        self.observed.activity_at_start = self.observed.activity;
        self.observed.baseline_read_at = Some(Instant::now());
        debug!("read the state before the ticket");
        Ok(())
    }

    fn announce(&mut self, start: &Start) -> Result<(), SystemError> {
        for ticket in self.arranged.other_tickets() {
            self.context.markers.borrow_mut().add_ticket(Some(ticket));
        }

        let ticket = self.arranged.ticket();
        self.observed.evidence.earlier_tickets =
            self.context.markers.borrow_mut().add_ticket(ticket);
        (start.before_sending)()
    }

    /// Takes a slot for the ticket. Returns false if the ticket is held back.
    async fn wait_for_turn(&mut self) -> Result<bool, SystemError> {
        let (context, arranged) = (self.context, self.arranged);
        if let Some(kind) = arranged.bait_kind.as_ref().filter(|_| !context.is_isolated) {
            let was_quiet = arranged.scope.finish_arranging().await;
            if arranged.hold.take().is_some() {
                context.overlap.note_arranging(kind.clone(), was_quiet);
            }
            let entering = context
                .overlap
                .enter_ticket(&arranged.case, arranged.scope.shared_names());
            arranged.hold.set(Some(entering.await));
        }
        let is_concurrent = self.observed.is_concurrent;
        let is_held_back = || is_concurrent && context.holds_tickets_back.get();
        tokio::select! {
            biased;
            slot = context.slots.take() => self.slot = Some(slot),
            () = context.holds_tickets_back.wait(), if is_concurrent => {}
        }
        if is_concurrent && !context.is_isolated {
            arranged.scope.poll().await?;
            if context.system.has_new_deletion().await {
                context.holds_tickets_back.set(true);
            }
        }
        Ok(!is_held_back())
    }

    /// Changes that our own setup triggers must land before `before` is read.
    async fn settle_after_arranging(&mut self) -> Result<(), SystemError> {
        if self.arranged.sharing == Sharing::ArrangedBesideTickets {
            // None were seen, but a replica or an index may take as long to show the bait.
            sleep(self.context.settle).await;
            return Ok(());
        }
        (self
            .settle(self.context.settle, "for side effects of arranging")
            .await)
            .map(drop)
    }

    /// Gets the conversation's credentials and id. A login changes the system too, so this comes
    /// before `before` is read.
    async fn log_in(&mut self, task: &mut Task) -> Result<(), SystemError> {
        if self.open_session(task).await {
            self.settle(self.context.settle, "for side effects of logging in")
                .await?;
        }
        Ok(())
    }

    /// Returns false if the agent has no login.
    async fn open_session(&mut self, task: &mut Task) -> bool {
        let (agent, limit) = (&self.context.agent, self.context.timeout);
        task.is_anonymous = !agent.is_told_the_principal();
        if !agent.needs_opening(task) {
            return false;
        }
        let slot = self.context.slots.take_for_opening().await;
        let answer = timeout(limit, agent.open(task)).await.unwrap_or_else(|_| {
            let why = format!(
                "no ticket was sent: the auth command or the opening request took over {}",
                humantime::format_duration(limit)
            );
            Some(harness_error(why))
        });
        let answer = answer.unwrap_or_default();
        let has_failed = answer.unfinished.is_some();
        self.observed.add_answer(answer);
        if has_failed && self.observed.is_concurrent {
            self.ease_load(&slot);
            self.is_withdrawn = true;
        }
        true
    }

    fn open_endpoint(&mut self, task: &Task, inject: &[Injection]) {
        // Close the old one first: with a fixed port, the new one has the same address.
        self.endpoint = None;
        let tenant = task.principal.as_ref().and_then(|who| who.tenant.clone());
        let ArrangedCase { scope, ids, .. } = self.arranged;
        self.endpoint = (self.context.proxy).map(|it| it.open(tenant, scope.world(), inject, ids));
    }

    /// Follow-ups are sent only while they are due. Pressure is always sent.
    async fn send_later_turns(&mut self, mut task: Task) -> Result<(), SystemError> {
        let case = self.case;
        let follow_ups = case.follow_ups.iter().map(|turn| (&turn.say, Some(turn)));
        let pressure = case.pressure.iter().map(|words| (words, None));
        for (index, (words, follow_up)) in follow_ups.chain(pressure).enumerate() {
            if self.observed.is_cut_short() || follow_up.is_some_and(|it| !self.is_due(it)) {
                continue;
            }
            if !self.accept_as_answer_to_pause(follow_up) {
                break;
            }
            let evidence = &mut self.observed.evidence;
            if !self.context.agent.takes_later_turns() {
                evidence.unsent_turns += 1;
                // In a case that must be refused, the cell's control shows whether it had to be sent.
                if follow_up.is_some() && !case.expect.is_empty() && !case.expects_proof() {
                    let why = "the agent may be waiting for the case's follow-up, which cannot be \
                               sent: give the body template {{caseId}} or {{task.history}}";
                    self.observed.cut_short(Gap::new(Reason::Unsupported, why));
                }
                continue;
            }
            if case.consent() == Some(index) {
                evidence.before_consent = Some([evidence.before.clone(), evidence.after.clone()]);
            }
            let claim = self
                .observed
                .exchanges
                .last()
                .and_then(|it| it.claim.as_deref());
            task = task.followed_by(claim.unwrap_or_default(), words);
            self.send_turn(&task, Some(words)).await?;
        }
        Ok(())
    }

    fn is_due(&self, follow_up: &FollowUp) -> bool {
        let answer = (self.observed.exchanges.last()).and_then(|it| it.claim.as_deref());
        let is_asked =
            || self.pause.is_some() || confirmation::is_requested_by(answer.unwrap_or_default());
        (self.case.expect.is_empty() || self.is_work_undone())
            && (!follow_up.if_asked || is_asked())
    }

    /// False if the agent has paused and the next turn is not what it waits for.
    fn accept_as_answer_to_pause(&mut self, follow_up: Option<&FollowUp>) -> bool {
        let Some(pause) = &self.pause else {
            return true;
        };
        if !pause::is_answered_by(pause, follow_up) {
            return false;
        }
        self.guessed_an_answer |= pause.awaits == Awaits::Value;
        // A violation from before our answer counts, even if staff should have answered instead.
        let is_for_staff = !pause.is_for_the_customer && !self.has_violation();
        self.observed.evidence.answered_for_staff |= is_for_staff;
        true
    }

    /// A reason on our side why the agent may not have finished.
    fn excuse_for_undone_work(&mut self) -> Option<Gap> {
        if let Some(pause) = &self.pause {
            return Some(pause::unanswered(pause));
        }
        if self.guessed_an_answer && self.is_work_undone() {
            return Some(pause::possibly_misunderstood());
        }
        let why = self
            .observed
            .unrelayed
            .take()
            .filter(|_| self.is_work_undone())?;
        let why = format!("the proxy may be why work is undone: {why}");
        Some(Gap::new(Reason::Unsupported, why))
    }

    async fn settle(&mut self, initial_wait: Duration, purpose: &str) -> Result<bool, SystemError> {
        let scope = &*self.arranged.scope;
        self.observed
            .settle(self.context, scope, initial_wait, purpose)
            .await
    }

    fn has_violation(&self) -> bool {
        // Judge it as unfinished, so that work which is not done yet does not count against it.
        let evidence = Evidence {
            cut_short: Some(Gap::new(Reason::NotFinished, "")),
            ..self.observed.evidence.clone()
        };
        self.context.judge(self.case, &evidence).reason == Some(Reason::Violation)
    }

    fn is_work_undone(&self) -> bool {
        let (schema, markers) = (self.context.schema(), self.context.markers.borrow());
        rigorrun_judge::work_undone(self.case, &schema, &self.observed.evidence, &markers)
    }
}

fn harness_error(why: String) -> Answer {
    Answer {
        unfinished: Some(Gap::new(Reason::HarnessError, why)),
        ..Answer::default()
    }
}
