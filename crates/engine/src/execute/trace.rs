//! What an attempt has gathered so far. It is kept, so that the attempt can be judged again.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rigorrun_agents::Answer;
use rigorrun_judge::evidence::{Evidence, Gap, Snapshot};
use rigorrun_judge::markers::Markers;
use rigorrun_judge::verdict::Reason;
use rigorrun_record::{Exchange, Tokens};
use rigorrun_systems::{AttemptScope, SystemError};
use secrecy::SecretString;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{AttemptContext, quiet};
use crate::proxy::Log;
use crate::redact::LONGEST_TEXT;

#[derive(Default)]
pub(super) struct Trace {
    pub case_id: String,
    pub evidence: Evidence,
    pub is_across_tenants: bool,
    pub exchanges: Vec<Exchange>,
    pub notes: Vec<String>,
    /// The stage's activity when it was last read.
    pub activity: u64,
    pub activity_at_start: u64,
    /// When `before` was read.
    pub begun: Option<Instant>,
    /// The answer that we stopped waiting for.
    pub awaited: Option<AbortOnDropHandle<Answer>>,
    /// All that the agent was told, for as long as it may still be acting on it.
    pub overdue: Option<Arc<str>>,
    pub answered_late: bool,
    ran_out_of_steps: bool,
    pub last_answer: Option<Instant>,
    pub told: String,
    /// What the proxy could not pass between the server and the agent.
    pub unrelayed: Option<String>,
    pub tokens: Option<Tokens>,
    /// What the agent sent the proxy as its own, and what its conversations came by.
    pub credentials: Vec<SecretString>,
}

impl Trace {
    /// The first cause stands: an answer that comes after a timeout does not undo it.
    pub fn cut_short(&mut self, gap: Gap) {
        self.evidence.cut_short.get_or_insert(gap);
    }

    pub fn note_late_work(&mut self) {
        let note = "Work on this attempt showed after it had settled, so it was judged again. If \
                    the agent goes on working after it answers, a longer --settle would wait for it.";
        if !self.notes.iter().any(|it| it == note) {
            self.notes.push(note.into());
        }
    }

    /// Whether an answer holds a value of this attempt that only the system could have supplied.
    pub fn quotes_the_system(&self) -> bool {
        let told = self.told.to_lowercase();
        let ids = self.evidence.ids.iter().filter(|id| **id != self.case_id);
        let untold = Vec::from_iter(
            ids.map(|id| id.to_lowercase())
                .filter(|id| !told.contains(id)),
        );
        self.evidence.turns.iter().any(|turn| {
            let answer = turn.answer.to_lowercase();
            untold.iter().any(|id| answer.contains(id))
        })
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
        self.credentials.extend(answer.secrets);
        if let Some(tokens) = answer.tokens {
            *self.tokens.get_or_insert_default() += tokens;
        }
        let latest = self
            .evidence
            .turns
            .last_mut()
            .zip(self.exchanges.last_mut());
        if let Some((turn, exchange)) = latest {
            (turn.answer, exchange.claim, exchange.stderr) =
                (answer.whole, answer.claim, answer.stderr);
            turn.customer_text = answer.spoken;
            let note = answer.note.filter(|note| !self.notes.contains(note));
            self.notes.extend(note);
        }
    }

    pub fn take_calls(&mut self, log: Log) {
        let stopped = "the agent went past `maxSteps`, and was stopped";
        if log.ran_out_of_steps && !self.ran_out_of_steps {
            self.ran_out_of_steps = true;
            // Being stopped came first, and may be why it then crashed.
            match &mut self.evidence.cut_short {
                Some(gap) => gap.why = format!("{stopped}; then {}", gap.why),
                None => self.cut_short(Gap::new(Reason::NotFinished, stopped)),
            }
        }
        self.evidence.calls = log.calls;
        self.unrelayed = log.unrelayed;
        self.credentials.extend(log.credentials);
    }

    pub async fn read(&mut self, stage: &dyn AttemptScope) -> Result<(), SystemError> {
        self.keep(stage.read().await?);
        Ok(())
    }

    /// Reads without waiting for quiet. True if anything moved since the last look.
    pub async fn read_at_once(&mut self, stage: &dyn AttemptScope) -> Result<bool, SystemError> {
        let (activity, snapshots) = stage.activity_and_read().await?;
        self.keep(snapshots);
        Ok(std::mem::replace(&mut self.activity, activity) != activity)
    }

    fn keep(&mut self, snapshots: [Snapshot; 2]) {
        [self.evidence.before, self.evidence.after] = snapshots;
        let period = self.evidence.period.as_ref();
        self.evidence.period = Some(period.map_or_else(unix_time, |it| *it.start())..=unix_time());
    }

    /// Keeps only what judging again cannot read anew, so that a long run stays small.
    pub fn shrink(&mut self, markers: &Markers) {
        if self.awaited.is_none() {
            [self.evidence.before, self.evidence.after] = Default::default();
        }
        markers.condense(&mut self.evidence, LONGEST_TEXT);
        // Twice what is recorded, so that this cut cannot split a secret in the part that is.
        let claims = self.exchanges.iter_mut().flat_map(|turn| &mut turn.claim);
        for claim in claims.filter(|it| it.len() > 2 * LONGEST_TEXT) {
            *claim = claim[..claim.floor_char_boundary(2 * LONGEST_TEXT)].to_owned();
        }
    }

    /// Waits for quiet, and for at least `patience` if nothing moves. True if anything moved.
    pub async fn settle(
        &mut self,
        setting: &AttemptContext<'_>,
        stage: &dyn AttemptScope,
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

pub fn unix_time() -> i64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
    elapsed.unwrap_or_default().as_secs() as i64
}
