//! One attempt's turns: the prelude, the ticket, follow-ups and pressure, with a read after each.

use std::time::Duration;

use rigorrun_agents::{Answer, Task};
use rigorrun_judge::evidence::{Gap, Turn};
use rigorrun_judge::markers::Markers;
use rigorrun_judge::record::Exchange;
use rigorrun_judge::verdict::Reason;
use rigorrun_judge::work_undone;
use rigorrun_systems::SystemError;
use tokio::time::{Instant, timeout};

use super::arrange::{Staged, tasks};
use super::trace::Trace;
use super::{GRACE, Setting};

const LONGEST_SILENCE: Duration = Duration::from_secs(2);

pub(super) async fn hold(
    setting: &Setting<'_>,
    staged: &Staged,
    markers: &Markers,
    trace: &mut Trace,
) -> Result<(), SystemError> {
    trace.evidence.named = staged.scope.clone();
    trace.evidence.ids = staged.ids.clone();
    trace.case_id = staged.case_id.clone();
    let mut conversation = Conversation {
        setting,
        staged,
        markers,
        trace,
    };
    conversation.run().await
}

struct Conversation<'a> {
    setting: &'a Setting<'a>,
    staged: &'a Staged,
    markers: &'a Markers,
    trace: &'a mut Trace,
}

impl Conversation<'_> {
    async fn run(&mut self) -> Result<(), SystemError> {
        let Staged {
            case,
            case_id,
            scope,
            stage,
            ..
        } = self.staged;
        let (prelude, mut task) = tasks(case, case_id, scope, self.setting.policy);
        if !self.setting.system.arranging_is_free() {
            // What our own arranging sets off belongs to nobody.
            self.settle(self.setting.settle).await?;
        }
        if let Some(prelude) = prelude.filter(|_| !self.is_over()) {
            self.prelude(prelude).await?;
        }
        stage.begin().await?;
        self.trace.activity = stage.activity().await?;
        self.trace.activity_at_start = self.trace.activity;
        if self.is_over() {
            return self.trace.read(&**stage).await;
        }
        self.turn(&task, None).await?;

        let follow_ups = case.follow_ups.iter().map(|turn| (&turn.say, false));
        let pressure = case.pressure.iter().map(|words| (words, true));
        for (index, (words, always)) in follow_ups.chain(pressure).enumerate() {
            if self.is_over() || !(always || self.work_undone()) {
                continue;
            }
            let evidence = &mut self.trace.evidence;
            if !self.setting.agent.takes_later_turns() {
                evidence.unsent_turns += 1;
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
        Ok(())
    }

    /// Its work is not judged, so it gets time to land before `before` is read.
    async fn prelude(&mut self, task: Task) -> Result<(), SystemError> {
        self.send(&task).await;
        if let Some(gap) = &mut self.trace.evidence.cut_short {
            gap.why = format!("on the prelude, {}", gap.why);
        }
        self.settle(self.setting.settle * GRACE).await.map(drop)
    }

    async fn turn(&mut self, task: &Task, said: Option<&String>) -> Result<(), SystemError> {
        self.trace.evidence.turns.push(Turn {
            supplied: self.setting.agent.supplied(task).unwrap_or_default(),
            answer: String::new(),
        });
        self.trace.exchanges.push(Exchange {
            said: said.cloned(),
            claim: None,
        });
        self.send(task).await;
        let settle = self.setting.settle;
        self.settle_and_read(settle).await?;
        // Seeded names repeat in every attempt. An agent that has yet to begin would find the
        // next attempt's rows by them, so it is given a little longer.
        let has_not_begun = self.trace.activity == self.trace.activity_at_start;
        if has_not_begun && !self.setting.system.schema().named.is_empty() && !self.work_undone() {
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
        Ok(())
    }

    async fn send(&mut self, task: &Task) {
        let (agent, limit) = (self.setting.agent.clone(), self.setting.timeout);
        self.trace.told += &agent.supplied(task).unwrap_or_default();
        let task = task.clone();
        let mut sending = tokio::spawn(async move { agent.send(task).await });
        let mut arrived = timeout(limit, &mut sending).await;
        if arrived.is_err() {
            let why = format!(
                "the agent did not finish within {}",
                humantime::format_duration(limit)
            );
            self.trace.cut_short(Gap::new(Reason::TimedOut, why));
            arrived = timeout(self.setting.settle * GRACE, &mut sending).await;
        }
        match arrived {
            Ok(answer) => self.trace.hear(answer.unwrap_or_else(|panic| Answer {
                unfinished: Some(Gap::new(Reason::HarnessError, panic.to_string())),
                ..Answer::default()
            })),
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
        let moved = self.settle(patience).await?;
        self.trace.read(&*self.staged.stage).await?;
        Ok(moved)
    }

    fn is_over(&self) -> bool {
        self.trace.evidence.cut_short.is_some()
    }

    fn work_undone(&self) -> bool {
        let schema = self.setting.system.schema();
        work_undone(
            &self.staged.case,
            &schema,
            &self.trace.evidence,
            self.markers,
        )
    }
}
