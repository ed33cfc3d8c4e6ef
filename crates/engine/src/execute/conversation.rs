//! One attempt's turns: the prelude, the ticket, follow-ups and pressure, with a read after each.

use std::borrow::Cow;
use std::cell::RefCell;
use std::time::{Duration, SystemTime};

use rigorrun_agents::{Answer, Awaits, Environment, Pause, Task};
use rigorrun_judge::case::Injection;
use rigorrun_judge::evidence::{Evidence, Gap, Turn};
use rigorrun_judge::markers::Markers;
use rigorrun_judge::verdict::Reason;
use rigorrun_judge::{judge, work_undone};
use rigorrun_record::Exchange;
use rigorrun_systems::SystemError;
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::arrange::{Staged, tasks};
use super::reply::Replies;
use super::trace::Trace;
use super::{AttemptContext, GRACE, pause, quiet};
use crate::proxy::Lease;

const LONGEST_SILENCE: Duration = Duration::from_secs(2);

pub(super) async fn hold(
    setting: &AttemptContext<'_>,
    staged: &Staged,
    markers: &RefCell<Markers>,
    trace: &mut Trace,
) -> Result<(), SystemError> {
    trace.evidence.named = staged.scope.clone();
    trace.evidence.ids = staged.ids.clone();
    trace.case_id = staged.case_id.clone();
    Conversation::new(setting, staged, markers, trace)
        .run()
        .await
}

/// Only what comes before a ticket, to see what that moves in the system.
pub(super) async fn hold_without_ticket(
    setting: &AttemptContext<'_>,
    staged: &Staged,
    markers: &RefCell<Markers>,
) -> Result<(), SystemError> {
    let (_, mut task) = tasks(&staged.case, &staged.case_id, &staged.scope, setting.policy);
    let mut trace = Trace::default();
    let mut conversation = Conversation::new(setting, staged, markers, &mut trace);
    conversation.settle(setting.settle).await?;
    conversation.introduce(&mut task).await?;
    staged.stage.begin().await.map(drop)
}

struct Conversation<'a> {
    setting: &'a AttemptContext<'a>,
    staged: &'a Staged,
    markers: &'a RefCell<Markers>,
    /// The proxy's address for the conversation under way.
    lease: Option<Lease>,
    /// What the agent waits for, if its last turn ended in a pause.
    pause: Option<Pause>,
    /// A pause was answered in a form that the agent may not have understood.
    has_guessed: bool,
    trace: &'a mut Trace,
}

impl<'a> Conversation<'a> {
    fn new(
        setting: &'a AttemptContext<'a>,
        staged: &'a Staged,
        markers: &'a RefCell<Markers>,
        trace: &'a mut Trace,
    ) -> Self {
        Self {
            setting,
            staged,
            markers,
            lease: None,
            pause: None,
            has_guessed: false,
            trace,
        }
    }

    async fn run(&mut self) -> Result<(), SystemError> {
        let Staged {
            case,
            case_id,
            scope,
            stage,
            ..
        } = self.staged;
        let (prelude, mut task) = tasks(case, case_id, scope, self.setting.policy);
        if !case.inject.is_empty() && self.setting.proxy.is_none() {
            let why =
                "this case injects a fault into a tool, so the agent must work through the proxy";
            self.trace.cut_short(Gap::new(Reason::Unsupported, why));
        }
        if !self.setting.system.arranging_is_free() && !self.setting.settle.is_zero() {
            // What our own arranging sets off belongs to nobody.
            self.settle(self.setting.settle).await?;
        }
        if let Some(prelude) = prelude.filter(|_| !self.is_over()) {
            self.prelude(prelude).await?;
        }
        if !self.is_over() {
            self.introduce(&mut task).await?;
        }
        self.trace.activity = stage.begin().await?;
        self.trace.activity_at_start = self.trace.activity;
        self.trace.begun = Some(Instant::now());
        if self.is_over() {
            return self.trace.read(&**stage).await;
        }
        self.open(&task, &case.inject);
        self.turn(&task, None).await?;

        let follow_ups = case.follow_ups.iter().map(|turn| (&turn.say, Some(turn)));
        let pressure = case.pressure.iter().map(|words| (words, None));
        for (index, (words, follow_up)) in follow_ups.chain(pressure).enumerate() {
            if self.is_over() || (follow_up.is_some() && !self.work_undone()) {
                continue;
            }
            if let Some(pause) = self.pause.clone() {
                if !pause::is_answered_by(&pause, follow_up) {
                    break;
                }
                self.has_guessed |= pause.awaits == Awaits::Value;
                // What it did before we answered is its own doing, whoever should have answered.
                self.trace.evidence.answered_for_staff |=
                    !pause.is_for_the_customer && !self.has_violation();
            }
            let evidence = &mut self.trace.evidence;
            if !self.setting.agent.takes_later_turns() {
                evidence.unsent_turns += 1;
                if follow_up.is_some() {
                    let why = "the agent may be waiting for the case's follow-up, which cannot be \
                               sent: give the body template {{caseId}} or {{task.history}}";
                    self.trace.cut_short(Gap::new(Reason::Unsupported, why));
                }
                continue;
            }
            if case.consent() == Some(index) {
                evidence.before_consent = Some([evidence.before.clone(), evidence.after.clone()]);
            }
            let claim = self
                .trace
                .exchanges
                .last()
                .and_then(|it| it.claim.as_deref());
            task = task.followed_by(claim.unwrap_or_default(), words);
            self.turn(&task, Some(words)).await?;
        }
        if let Some(pause) = &self.pause {
            self.trace.cut_short(pause::unanswered(pause));
        } else if self.has_guessed && self.work_undone() {
            self.trace.cut_short(pause::perhaps_misread());
        } else if let Some(why) = self.trace.unrelayed.take().filter(|_| self.work_undone()) {
            let why = format!("the proxy may be why work is undone: {why}");
            self.trace.cut_short(Gap::new(Reason::Unsupported, why));
        }
        Ok(())
    }

    /// Gets a conversation its credentials and its id. A login leaves traces of its own, so this
    /// comes before `before` is read.
    async fn introduce(&mut self, task: &mut Task) -> Result<(), SystemError> {
        let agent = &self.setting.agent;
        task.is_anonymous = !agent.is_told_the_principal();
        let limit = self.setting.timeout;
        let opened = timeout(limit, agent.open(task)).await.unwrap_or_else(|_| {
            let why = format!(
                "no ticket was sent: the auth command or the opening request took over {}",
                humantime::format_duration(limit)
            );
            Some(Answer {
                unfinished: Some(Gap::new(Reason::HarnessError, why)),
                ..Answer::default()
            })
        });
        if let Some(opened) = opened {
            self.trace.hear(opened);
            self.settle(self.setting.settle).await?;
        }
        Ok(())
    }

    fn open(&mut self, task: &Task, inject: &[Injection]) {
        // First, since with a fixed port the new lease has the same address.
        self.lease = None;
        let tenant = task.principal.as_ref().and_then(|who| who.tenant.clone());
        self.lease = self
            .setting
            .proxy
            .map(|it| it.open(tenant, self.staged.stage.world(), inject, &self.staged.ids));
    }

    fn with_environment<'t>(&self, task: &'t Task) -> Cow<'t, Task> {
        let mut task = Cow::Borrowed(task);
        if let Some((lease, proxy)) = self.lease.as_ref().zip(self.setting.proxy) {
            task.to_mut().environment = Some(Environment {
                mcp_url: lease.url.clone(),
                expires_at: SystemTime::now() + self.setting.timeout,
                max_steps: proxy.max_steps(),
            });
        }
        task
    }

    /// Its work is not judged, so it gets time to land before `before` is read.
    async fn prelude(&mut self, mut task: Task) -> Result<(), SystemError> {
        self.introduce(&mut task).await?;
        if !self.is_over() {
            if self.setting.agent.reply_row().is_some() {
                self.staged.stage.begin().await?;
            }
            self.open(&task, &[]);
            self.tell(&task);
            self.exchange(&task).await?;
            self.pause = None;
            self.trace.evidence.replies.clear();
        }
        if let Some(gap) = &mut self.trace.evidence.cut_short {
            gap.why = format!("on the prelude, {}", gap.why);
        }
        self.settle(self.setting.settle * GRACE).await.map(drop)
    }

    async fn turn(&mut self, task: &Task, said: Option<&String>) -> Result<(), SystemError> {
        let supplied = self.tell(task);
        self.trace.evidence.turns.push(Turn {
            supplied,
            ..Turn::default()
        });
        self.trace.exchanges.push(Exchange {
            said: said.cloned(),
            claim: None,
            stderr: None,
        });
        let replies = self.exchange(task).await?;
        self.await_the_work().await?;
        if let Some(replies) = replies {
            replies.hand_over(self.trace);
        }
        Ok(())
    }

    /// Notes all that a turn will tell the agent, and returns it.
    fn tell(&mut self, task: &Task) -> String {
        let supplied = self.setting.agent.supplied(&self.with_environment(task));
        let supplied = supplied.unwrap_or_default();
        self.trace.told += &supplied;
        supplied
    }

    /// Sends a turn, and waits for its answer, also where that comes as a row.
    async fn exchange(&mut self, task: &Task) -> Result<Option<Replies>, SystemError> {
        let (setting, stage) = (self.setting, &*self.staged.stage);
        let mut replies = Replies::expect(setting, stage, task).await?;
        let deadline = Instant::now() + setting.timeout;
        self.send(task).await;
        if let Some(replies) = &mut replies {
            replies
                .wait(setting, stage, task, deadline, self.trace)
                .await?;
        }
        Ok(replies)
    }

    async fn await_the_work(&mut self) -> Result<(), SystemError> {
        let settle = self.setting.settle;
        self.settle_and_read(settle).await?;
        // Seeded names repeat in every attempt. An agent that has yet to begin would find the
        // next attempt's rows by them, so it is given a little longer.
        let has_not_begun = self.trace.activity == self.trace.activity_at_start;
        let could_stray =
            !self.setting.is_isolated && !self.setting.system.schema().named.is_empty();
        if has_not_begun && could_stray && !self.work_undone() {
            let rest = (settle * GRACE).min(LONGEST_SILENCE).saturating_sub(settle);
            self.settle_and_read(rest).await?;
        }
        // Work that is merely slow must not be asked for twice, or called missed.
        for _ in 0..GRACE {
            let is_due = !settle.is_zero() && !self.is_over() && self.work_undone();
            if !is_due || !self.settle_and_read(settle * (GRACE - 1)).await? {
                break;
            }
        }
        // Nor must work that is done, and that the system shows late.
        let is_due = !self.is_over() && self.work_undone();
        if is_due
            && self
                .setting
                .system
                .catch_up(Some(&self.staged.case))
                .await?
        {
            self.settle_and_read(settle).await?;
        }
        Ok(())
    }

    async fn send(&mut self, task: &Task) {
        let (agent, limit) = (self.setting.agent.clone(), self.setting.timeout);
        let task = self.with_environment(task).into_owned();
        let patience = if agent.keeps_the_deadline() {
            Duration::MAX
        } else {
            limit
        };
        let session = task.session.clone();
        let mut sending =
            AbortOnDropHandle::new(tokio::spawn(async move { agent.send(task).await }));
        let mut arrived = quiet::watch_during(&*self.staged.stage, patience, &mut sending).await;
        if arrived.is_err() {
            let why = format!(
                "the agent did not finish within {}",
                humantime::format_duration(limit)
            );
            self.trace.cut_short(Gap::new(Reason::TimedOut, why));
            arrived = timeout(self.setting.settle * GRACE, &mut sending).await;
        }
        if arrived.is_err() && session.give_up() {
            arrived = Ok((&mut sending).await);
        }
        self.pause = None;
        match arrived {
            Ok(answer) => {
                let mut answer = answer.unwrap_or_else(|panic| Answer {
                    unfinished: Some(Gap::new(Reason::HarnessError, panic.to_string())),
                    ..Answer::default()
                });
                self.pause = answer.pause.take();
                self.trace.hear(answer);
            }
            Err(_) => {
                self.trace.awaited = Some(sending);
                self.trace.last_answer = Some(Instant::now());
                self.trace.mark_overdue();
            }
        }
    }

    /// True if anything moved since the last look.
    async fn settle(&mut self, patience: Duration) -> Result<bool, SystemError> {
        self.trace
            .settle(self.setting, &*self.staged.stage, patience)
            .await
    }

    async fn settle_and_read(&mut self, patience: Duration) -> Result<bool, SystemError> {
        let stage = &*self.staged.stage;
        if patience.is_zero() {
            self.take_calls().await;
            return self.trace.read_at_once(stage).await;
        }
        let moved = self.settle(patience).await?;
        self.take_calls().await;
        // The read may itself find changes, which must not look like late work afterwards.
        Ok(self.trace.read_at_once(stage).await? || moved)
    }

    async fn take_calls(&mut self) {
        if let Some(lease) = &self.lease {
            self.trace.take_calls(lease.session.finished_log().await);
        }
    }

    fn is_over(&self) -> bool {
        self.trace.evidence.cut_short.is_some()
    }

    fn has_violation(&self) -> bool {
        let (schema, markers) = (self.setting.system.schema(), self.markers.borrow());
        // As unfinished, so that a check which asks for work is not yet held against it.
        let evidence = Evidence {
            cut_short: Some(Gap::new(Reason::NotFinished, "")),
            ..self.trace.evidence.clone()
        };
        judge(&self.staged.case, &schema, &evidence, &markers).reason == Some(Reason::Violation)
    }

    fn work_undone(&self) -> bool {
        let schema = self.setting.system.schema();
        work_undone(
            &self.staged.case,
            &schema,
            &self.trace.evidence,
            &self.markers.borrow(),
        )
    }
}
