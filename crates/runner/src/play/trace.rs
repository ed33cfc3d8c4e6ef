//! What an attempt has gathered so far. It is kept, so that the attempt can be judged again.

use std::sync::Arc;
use std::time::Duration;

use rigorrun_agents::Answer;
use rigorrun_judge::evidence::{Evidence, Gap};
use rigorrun_judge::record::Exchange;
use rigorrun_judge::verdict::Reason;
use rigorrun_systems::{Stage, SystemError};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::{Setting, quiet};

#[derive(Default)]
pub(super) struct Trace {
    pub case_id: String,
    pub evidence: Evidence,
    pub exchanges: Vec<Exchange>,
    pub notes: Vec<String>,
    /// The stage's activity when it was last read.
    pub activity: u64,
    /// The answer that we stopped waiting for.
    pub awaited: Option<JoinHandle<Answer>>,
    /// All that the agent was told, for as long as it may still be acting on it.
    pub overdue: Option<Arc<str>>,
    pub answered_late: bool,
    pub last_answer: Option<Instant>,
    pub told: String,
}

impl Trace {
    /// The first cause stands: an answer that comes after a timeout does not undo it.
    pub fn cut_short(&mut self, gap: Gap) {
        self.evidence.cut_short.get_or_insert(gap);
    }

    pub fn mark_overdue(&mut self) {
        self.overdue = Some(self.told.as_str().into());
    }

    /// Takes in the answer to the latest turn. A prelude has no turn, so its answer is dropped.
    pub fn hear(&mut self, answer: Answer) {
        self.last_answer = Some(Instant::now());
        self.overdue = None;
        if answer.may_still_act {
            self.mark_overdue();
        }
        if let Some(gap) = answer.unfinished {
            self.cut_short(gap);
        }
        let latest = self
            .evidence
            .turns
            .last_mut()
            .zip(self.exchanges.last_mut());
        if let Some((turn, exchange)) = latest {
            (turn.answer, exchange.claim) = (answer.whole, answer.claim);
            let note = answer.note.filter(|note| !self.notes.contains(note));
            self.notes.extend(note);
        }
    }

    /// Waits for quiet, and for at least `patience` if nothing moves. True if anything moved.
    pub async fn settle(
        &mut self,
        setting: &Setting<'_>,
        stage: &dyn Stage,
        patience: Duration,
    ) -> Result<bool, SystemError> {
        let (activity, went_quiet) = quiet::wait(stage, setting.settle, patience).await?;
        if !went_quiet {
            let why = "the system never went quiet, so the agent may not have finished";
            self.cut_short(Gap::new(Reason::Unattributed, why));
            self.mark_overdue();
        }
        Ok(std::mem::replace(&mut self.activity, activity) != activity)
    }
}
