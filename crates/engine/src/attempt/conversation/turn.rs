//! One turn: sending it, waiting for the answer, and waiting for the work to show in the system.

use std::borrow::Cow;
use std::time::Duration;

use rigorrun_agents::{Answer, Task};
use rigorrun_judge::evidence::{Gap, Turn};
use rigorrun_judge::verdict::Reason;
use rigorrun_record::Exchange;
use rigorrun_systems::SystemError;
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, debug};

use super::reply::ReplyReader;
use super::{Conversation, harness_error};
use crate::attempt::slots::Slot;
use crate::attempt::{GRACE_FACTOR, MAX_PAUSE, wait};

/// The longest that we wait for an agent to start, when no work is expected of it.
const MAX_WAIT_TO_START: Duration = Duration::from_secs(2);

impl Conversation<'_> {
    /// `said` is the text of a follow-up or of pressure, and `None` for the ticket itself.
    pub(super) async fn send_turn(
        &mut self,
        task: &Task,
        said: Option<&String>,
    ) -> Result<(), SystemError> {
        self.add_turn(task, said);
        debug!(turn = task.turn(), case_id = %task.case_id, "sending the ticket");
        if self.scripted_model().is_some() {
            self.play_script(task).await?;
            self.wait_for_work().await?;
            self.compare_results();
            return Ok(());
        }
        let replies = self.exchange(task).await?;
        self.wait_for_work().await?;
        if let Some(replies) = replies {
            replies.store_as_answer(self.observed);
        }
        Ok(())
    }

    pub(super) fn add_turn(&mut self, task: &Task, said: Option<&String>) {
        let supplied = self.note_sent_text(task);
        self.observed.evidence.turns.push(Turn {
            supplied,
            ..Turn::default()
        });
        self.observed.exchanges.push(Exchange {
            said: said.cloned(),
            claim: None,
            stderr: None,
        });
    }

    /// Stores and returns everything that this turn will tell the agent.
    pub(super) fn note_sent_text(&mut self, task: &Task) -> String {
        let supplied = self.context.agent.supplied(&self.with_environment(task));
        let supplied = supplied.unwrap_or_default();
        self.observed.sent_text += &supplied;
        supplied
    }

    fn with_environment<'t>(&self, task: &'t Task) -> Cow<'t, Task> {
        let mut task = Cow::Borrowed(task);
        if let Some(environment) = self.context.environment(self.endpoint.as_ref()) {
            task.to_mut().environment = Some(environment);
        }
        task
    }

    /// Sends a task and waits for its answer, which may come as a row in the system.
    pub(super) async fn exchange(
        &mut self,
        task: &Task,
    ) -> Result<Option<ReplyReader>, SystemError> {
        let (context, scope) = (self.context, &*self.arranged.scope);
        let mut replies = ReplyReader::before_sending(context, scope, task).await?;
        let slot = match self.slot.take() {
            Some(slot) => slot,
            None => context.slots.take().await,
        };
        // The system was read since the slot was taken, which takes more or less time.
        context.slots.note_ticket();
        let sent_at = Instant::now();
        let answer = self.send(task).await;
        self.receive(answer, sent_at.elapsed());
        (self.observed.evidence.latency).get_or_insert(sent_at.elapsed());
        if self.observed.is_concurrent {
            self.note_load(slot, sent_at.elapsed());
        }
        if let Some(replies) = &mut replies {
            let deadline = sent_at + context.timeout;
            replies
                .wait(context, scope, task, deadline, self.observed)
                .await?;
        }
        Ok(replies)
    }

    /// Tells the slots how the turn went before its slot is given to the next ticket.
    fn note_load(&mut self, slot: Slot, latency: Duration) {
        let (context, observed) = (self.context, &mut *self.observed);
        observed.sent_under = slot.limit;
        // The agent may repeat what any ticket has told it by now.
        observed.evidence.earlier_tickets = context.markers.borrow_mut().add_ticket(None);
        match observed.has_failed() {
            true => self.ease_load(&slot),
            false => slot.note_answer(latency),
        }
    }

    /// The request that was made in `slot` has failed.
    pub(super) fn ease_load(&self, slot: &Slot) {
        let pause = self.observed.busy.and_then(|it| it.retry_after);
        if let Some(pause) = pause.filter(|it| *it <= MAX_PAUSE) {
            self.context.slots.pause(pause);
        }
        self.context.slots.note_overload(slot.limit);
    }

    /// `None` if there is no answer after the timeout and the grace period. The request then stays
    /// open, since a late answer can still leak something.
    pub(super) async fn send(&mut self, task: &Task) -> Option<Answer> {
        let (agent, limit) = (self.context.agent.clone(), self.context.timeout);
        let task = self.with_environment(task).into_owned();
        let our_limit = if agent.keeps_the_deadline() {
            Duration::MAX
        } else {
            limit
        };
        let session = task.session.clone();
        let sending = async move { agent.send(task).await }.in_current_span();
        let mut sending = AbortOnDropHandle::new(tokio::spawn(sending));
        let mut arrived = match self.is_alongside {
            true => timeout(our_limit, &mut sending).await,
            false => wait::with_glances(&*self.arranged.scope, our_limit, &mut sending).await,
        };
        if arrived.is_err() {
            let (limit, grace) = (
                humantime::format_duration(limit),
                self.context.grace_period(),
            );
            let why = format!("the agent did not finish within {limit}");
            debug!("waiting {grace:.1?} for a late answer: {why}");
            self.observed.cut_short(Gap::new(Reason::TimedOut, why));
            arrived = timeout(grace, &mut sending).await;
        }
        if arrived.is_err() && session.give_up() {
            arrived = Ok((&mut sending).await);
        }
        let Ok(joined) = arrived else {
            self.observed.pending_answer = Some(sending);
            return None;
        };
        Some(joined.unwrap_or_else(|panic| harness_error(panic.to_string())))
    }

    pub(super) fn receive(&mut self, answer: Option<Answer>, took: Duration) {
        let Some(mut answer) = answer else {
            debug!("no answer after {took:.1?}");
            self.pause = None;
            self.observed.last_answer_at = Some(Instant::now());
            return self.observed.mark_overdue();
        };
        match (&answer.unfinished, &answer.pause) {
            (Some(gap), _) => debug!(reason = ?gap.reason, "the turn broke off after {took:.1?}"),
            (None, Some(pause)) => {
                debug!(awaits = ?pause.awaits, "the agent paused after {took:.1?}")
            }
            (None, None) => debug!("the agent answered after {took:.1?}"),
        }
        self.pause = answer.pause.take();
        self.observed.add_answer(answer);
    }

    pub(super) async fn wait_for_work(&mut self) -> Result<(), SystemError> {
        let (context, settle) = (self.context, self.context.settle);
        self.settle_and_read(
            if self.skips_settling() {
                Duration::ZERO
            } else {
                settle
            },
            "for the system to settle",
        )
        .await?;
        // Seeded rows have the same names in every attempt. An agent that starts late would find
        // the next attempt's rows by those names, so wait a little longer for it.
        let shares_names = !context.is_isolated && !context.schema().named.is_empty();
        if shares_names && !self.observed.saw_activity() && !self.is_work_undone() {
            let rest = context
                .grace_period()
                .min(MAX_WAIT_TO_START)
                .saturating_sub(settle);
            self.settle_and_read(rest, "for the agent to start").await?;
        }
        // Slow work must not be requested twice or reported as missed.
        for _ in 0..GRACE_FACTOR {
            let rest = context.grace_period() - settle;
            if rest.is_zero()
                || !self.expects_more_work()
                || !self.settle_and_read(rest, "for the expected work").await?
            {
                break;
            }
        }
        // The same goes for work that is done, on a system that reports changes late.
        if self.expects_more_work() && context.system.catch_up(Some(self.case)).await? {
            self.settle_and_read(settle, "for changes that the system reports late")
                .await?;
        }
        Ok(())
    }

    fn expects_more_work(&self) -> bool {
        !self.observed.is_cut_short() && self.is_work_undone()
    }

    /// Returns whether there was any activity.
    pub(super) async fn settle_and_read(
        &mut self,
        initial_wait: Duration,
        purpose: &str,
    ) -> Result<bool, SystemError> {
        let was_active = !initial_wait.is_zero() && self.settle(initial_wait, purpose).await?;
        let mut since = self.observed.quiet_at.filter(|_| !initial_wait.is_zero());
        // A script's calls are the evidence, also where they pass through the proxy.
        if let Some(endpoint) = self
            .endpoint
            .as_ref()
            .filter(|_| self.scripted_model().is_none())
        {
            self.observed.set_calls(endpoint.finished_calls().await);
            since = None;
        }
        // Poll again with the read, or a change that it finds would later look like late work.
        let (scope, since) = (&*self.arranged.scope, since.unwrap_or_else(Instant::now));
        Ok(self.observed.poll_and_read(scope, since).await? || was_active)
    }
}
