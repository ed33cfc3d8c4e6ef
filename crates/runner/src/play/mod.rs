//! The life of an attempt, and of those before it whose work may still land.

pub(crate) mod arrange;
mod conversation;
pub(crate) mod fresh;
mod quiet;
mod trace;

use std::sync::Arc;
use std::time::Duration;

use rigorrun_agents::Agent;
use rigorrun_judge::case::Case;
use rigorrun_judge::evidence::Gap;
use rigorrun_judge::judge;
use rigorrun_judge::markers::Markers;
use rigorrun_judge::record::Attempt;
use rigorrun_judge::verdict::Reason;
use rigorrun_systems::{Stage, System, SystemError};
use tokio::time::Instant;

use arrange::{Failure, arrange};
use trace::{Trace, unix_time};

/// How many settle times we allow for work or an answer that is late.
const GRACE: u32 = 4;

pub(crate) struct Setting<'a> {
    pub system: &'a dyn System,
    pub agent: Arc<dyn Agent>,
    pub policy: &'a str,
    pub settle: Duration,
    pub timeout: Duration,
    /// Whether others use the system too.
    pub shared: bool,
}

/// One agent's attempts, one at a time.
pub(crate) struct Series<'a> {
    setting: Setting<'a>,
    markers: Markers,
    played: Vec<(Played, Box<dyn Stage>)>,
    /// The positions in `played` on which the agent may still be acting, with their tickets.
    overdue: Vec<(usize, Arc<str>)>,
    last_answer: Instant,
    /// It is not safe to make another attempt.
    pub is_halted: bool,
}

struct Played {
    case: Case,
    number: usize,
    duration: Duration,
    trace: Trace,
}

impl<'a> Series<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        Self {
            setting,
            markers: Markers::default(),
            played: Vec::new(),
            overdue: Vec::new(),
            last_answer: Instant::now(),
            is_halted: false,
        }
    }

    pub async fn attempt(&mut self, case: &Case, number: usize) -> Attempt {
        let started = Instant::now();
        self.collect_late_answers().await;
        let mut trace = Trace::default();
        trace.evidence.shared = self.setting.shared;
        trace.evidence.unanswered = self.overdue.iter().map(|(_, it)| it.clone()).collect();
        trace.evidence.period = Some(unix_time()..=unix_time());
        let (case, stage, failure) = match arrange(self.setting.system, case, &mut self.markers)
            .await
        {
            Ok(staged) => {
                let held = conversation::hold(&self.setting, &staged, &self.markers, &mut trace);
                let failure = held.await.err().map(Failure::System);
                (staged.case, Some(staged.stage), failure)
            }
            Err(failure) => (case.clone(), None, Some(failure)),
        };
        if let Some(failure) = failure {
            self.give_up(&mut trace, failure);
        }
        self.last_answer = trace.last_answer.unwrap_or(self.last_answer);
        let mut played = Played {
            case,
            number,
            duration: started.elapsed(),
            trace,
        };
        let attempt = self.judge(&played);
        played.trace.shrink(&self.markers);
        if let Some(stage) = stage {
            let ticket = played.trace.overdue.clone();
            self.overdue
                .extend(ticket.map(|ticket| (self.played.len(), ticket)));
            self.played.push((played, stage));
        }
        attempt
    }

    fn give_up(&mut self, trace: &mut Trace, failure: Failure) {
        self.is_halted = matches!(failure, Failure::System(SystemError::Fatal(_)));
        let (reason, why) = match failure {
            Failure::Case(problem) => (Reason::HarnessError, problem.message),
            Failure::System(SystemError::Fatal(why)) => (Reason::HarnessError, why),
            Failure::System(error) => (Reason::Unread, error.to_string()),
        };
        let (evidence, schema) = (&mut trace.evidence, self.setting.system.schema());
        evidence.after.outdate(schema.tables.keys(), &why);
        if evidence.before.tables.is_empty() {
            evidence.before = evidence.after.clone();
        }
        let why = match evidence.turns.is_empty() {
            true => format!("no ticket was sent: {why}"),
            false => why,
        };
        evidence.cut_short.take_if(|_| self.is_halted);
        trace.cut_short(Gap::new(reason, why));
    }

    /// The last look, once late work has had time to land. Each attempt that moved since it was
    /// judged is judged again and added to `again`.
    pub async fn sweep(&mut self, again: &mut Vec<Attempt>) -> Result<(), SystemError> {
        quiet::until(self.last_answer + self.setting.settle * GRACE).await;
        self.collect_late_answers().await;
        // The latest first: asking it brings the system up to date for all.
        for index in (0..self.played.len()).rev() {
            let (played, stage) = &mut self.played[index];
            let trace = &mut played.trace;
            if stage.activity().await? != trace.activity {
                if trace.overdue.is_none() {
                    trace
                        .settle(&self.setting, &**stage, self.setting.settle)
                        .await?;
                }
                trace.read(&**stage).await?;
                trace.notes.push(
                    "The agent went on working after this attempt had settled, so it was judged \
                     again. A longer --settle would wait for such work."
                        .into(),
                );
            } else if !trace.answered_late {
                continue;
            }
            again.push(self.judge(&self.played[index].0));
            self.played[index].0.trace.shrink(&self.markers);
        }
        Ok(())
    }

    /// Whether the agent has used the system at all.
    pub fn saw_activity(&self) -> bool {
        self.played
            .iter()
            .any(|(played, _)| played.trace.activity != played.trace.activity_at_start)
    }

    async fn collect_late_answers(&mut self) {
        for (index, _) in &self.overdue {
            let trace = &mut self.played[*index].0.trace;
            if let Some(arrived) = trace.awaited.take_if(|answer| answer.is_finished()) {
                trace.hear(arrived.await.unwrap_or_default());
                trace.answered_late = true;
            }
        }
        let played = &self.played;
        (self.overdue).retain(|(index, _)| played[*index].0.trace.overdue.is_some());
    }

    fn judge(&self, played: &Played) -> Attempt {
        let Played { case, trace, .. } = played;
        let system = self.setting.system;
        Attempt {
            case: case.id.clone(),
            number: played.number,
            case_id: trace.case_id.clone(),
            judgement: judge(case, &system.schema(), &trace.evidence, &self.markers),
            claim: trace.exchanges.last().and_then(|turn| turn.claim.clone()),
            labels: system.labels(),
            principal: case.principal.clone(),
            instruction: case.instruction.clone(),
            inputs: case.inputs.clone(),
            turns: trace.exchanges.clone(),
            notes: trace.notes.clone(),
            duration_ms: played.duration.as_millis() as u64,
        }
    }
}
