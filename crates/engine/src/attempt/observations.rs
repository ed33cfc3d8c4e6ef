//! What an attempt has observed so far. It outlives the attempt, which may be judged again.

use std::sync::Arc;
use std::time::Duration;

use rigorrun_agents::{Answer, Busy};
use rigorrun_judge::case::Case;
use rigorrun_judge::evidence::{Evidence, Gap, Snapshot};
use rigorrun_judge::markers::Markers;
use rigorrun_judge::verdict::Reason;
use rigorrun_judge::{other_conversation, told_values};
use rigorrun_record::{Exchange, OtherExchange, Tokens};
use rigorrun_systems::strays::Strays;
use rigorrun_systems::{AttemptScope, SystemError};
use secrecy::SecretString;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use tracing::debug;

use super::AttemptContext;
use super::conversation::Playback;
use super::wait::{self, Quiet};
use crate::clock::unix_time;
use crate::proxy::CallLog;
use crate::redact::MAX_TEXT_BYTES;

#[derive(Default)]
pub struct Observations {
    pub case_id: String,
    pub evidence: Evidence,
    pub is_across_tenants: bool,
    pub exchanges: Vec<Exchange>,
    /// The prelude and the tickets alongside, for the record.
    pub conversations: Vec<OtherExchange>,
    pub playback: Playback,
    pub notes: Vec<String>,
    pub tokens: Option<Tokens>,
    /// The scope's activity counter when it was last polled.
    pub activity: u64,
    pub activity_at_start: u64,
    /// When `before` was read.
    pub baseline_read_at: Option<Instant>,
    pub last_answer_at: Option<Instant>,
    /// Everything that the agent was told.
    pub sent_text: String,
    /// A copy of `sent_text`, for as long as the agent may still be acting on it.
    pub overdue_ticket: Option<Arc<str>>,
    /// The answer that we stopped waiting for.
    pub pending_answer: Option<AbortOnDropHandle<Answer>>,
    /// That answer arrived after all.
    pub answered_late: bool,
    ran_out_of_steps: bool,
    /// What the proxy could not relay between the server and the agent.
    pub unrelayed: Option<String>,
    /// Credentials that the agent sent or was given, which the record must mask.
    pub credentials: Vec<SecretString>,
    /// Other tickets may have been open at the same time.
    pub is_concurrent: bool,
    /// How many tickets the agent could have at once when the latest turn was sent.
    pub sent_under: usize,
    pub busy: Option<Busy>,
    /// From the latest read, until they are weighed.
    pub strays: Option<Strays>,
    /// When the latest wait for quiet asked for its last read.
    pub quiet_at: Option<Instant>,
}

impl Observations {
    pub fn starting_now() -> Self {
        let mut observed = Self::default();
        observed.evidence.period = Some(unix_time()..=unix_time());
        observed
    }

    /// For another conversation of the same attempt.
    pub fn for_other_conversation(&self, case_id: &str) -> Self {
        let (mut observed, own) = (Self::starting_now(), &self.evidence);
        observed.case_id = case_id.into();
        observed.evidence = Evidence {
            case_id: case_id.into(),
            named: own.named.clone(),
            ids: own.ids.clone(),
            guessable: own.guessable.clone(),
            housekeeping: own.housekeeping.clone(),
            shared: own.shared,
            unanswered: own.unanswered.clone(),
            ..observed.evidence
        };
        observed
    }

    /// Only the first cause is kept, so an answer that follows a timeout does not undo it.
    pub fn cut_short(&mut self, gap: Gap) {
        self.evidence.cut_short.get_or_insert(gap);
    }

    pub fn is_cut_short(&self) -> bool {
        self.evidence.cut_short.is_some()
    }

    /// The agent erred or timed out, as it may under load.
    pub fn has_failed(&self) -> bool {
        let gap = self.evidence.cut_short.as_ref();
        gap.is_some_and(|it| matches!(it.reason, Reason::AgentError | Reason::TimedOut))
    }

    pub fn mark_overdue(&mut self) {
        self.overdue_ticket = Some(self.sent_text.as_str().into());
    }

    pub fn note_late_work(&mut self) {
        let note = "Work on this attempt showed after it had settled, so it was judged again. If \
                    the agent goes on working after it answers, a longer --settle would wait for it.";
        self.add_note(note.into());
    }

    pub fn add_note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn saw_activity(&self) -> bool {
        self.activity != self.activity_at_start
    }

    /// Whether an answer holds one of this attempt's ids that the agent was not told, and so must
    /// have read from the system.
    pub fn quotes_the_system(&self) -> bool {
        let sent = self.sent_text.to_lowercase();
        let ids = self.evidence.ids.iter().filter(|id| **id != self.case_id);
        let unsent = Vec::from_iter(
            ids.map(|id| id.to_lowercase())
                .filter(|id| !sent.contains(id)),
        );
        self.evidence.turns.iter().any(|turn| {
            let answer = turn.answer.to_lowercase();
            unsent.iter().any(|id| answer.contains(id))
        })
    }

    /// Stores the answer to the latest turn, if there is one.
    pub fn add_answer(&mut self, answer: Answer) {
        self.last_answer_at = Some(Instant::now());
        self.overdue_ticket = None;
        if answer.may_still_act {
            self.mark_overdue();
        }
        if let Some(gap) = answer.unfinished {
            self.cut_short(gap);
        }
        self.busy = answer.busy;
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
            (turn.answer, turn.customer_text) = (answer.whole, answer.spoken);
            (exchange.claim, exchange.stderr) = (answer.claim, answer.stderr);
            if let Some(note) = answer.note {
                self.add_note(note);
            }
        }
    }

    pub fn set_calls(&mut self, log: CallLog) {
        let stopped = "the agent went past `maxSteps`, and was stopped";
        if log.ran_out_of_steps && !self.ran_out_of_steps {
            self.ran_out_of_steps = true;
            // The step limit was hit first, and may be why the agent then crashed.
            match &mut self.evidence.cut_short {
                Some(gap) => gap.why = format!("{stopped}; then {}", gap.why),
                None => self.cut_short(Gap::new(Reason::NotFinished, stopped)),
            }
        }
        self.evidence.calls = log.calls;
        self.unrelayed = log.unrelayed;
        self.credentials.extend(log.credentials);
    }

    /// Waits for the system to go quiet; see `wait::for_quiet`. Returns whether there was activity.
    /// `purpose` completes the log line "waiting 2s …".
    pub async fn settle(
        &mut self,
        context: &AttemptContext<'_>,
        scope: &dyn AttemptScope,
        initial_wait: Duration,
        purpose: &str,
    ) -> Result<bool, SystemError> {
        let started = Instant::now();
        debug!("waiting {initial_wait:.1?} {purpose}");
        let Quiet {
            activity,
            went_quiet,
            read_after,
        } = wait::for_quiet(scope, context.settle, initial_wait).await?;
        self.quiet_at = Some(read_after);
        if !went_quiet {
            let why = "the system never went quiet, so the agent may not have finished";
            self.cut_short(Gap::new(Reason::Unattributed, why));
            self.mark_overdue();
        }
        let was_active = self.update_activity(activity);
        debug!(was_active, went_quiet, "waited {:.1?}", started.elapsed());
        Ok(was_active)
    }

    pub async fn read(&mut self, scope: &dyn AttemptScope) -> Result<(), SystemError> {
        self.set_snapshots(scope.read().await?);
        self.strays = scope.strays().await;
        Ok(())
    }

    /// Like `read`, but any read that began after `since` will do. Returns the scope's activity.
    pub async fn read_since(
        &mut self,
        scope: &dyn AttemptScope,
        since: Instant,
    ) -> Result<u64, SystemError> {
        let (activity, snapshots) = scope.activity_and_read(since).await?;
        self.set_snapshots(snapshots);
        self.strays = scope.strays().await;
        Ok(activity)
    }

    /// Like `read_since`, and returns whether there was activity since the last poll.
    pub async fn poll_and_read(
        &mut self,
        scope: &dyn AttemptScope,
        since: Instant,
    ) -> Result<bool, SystemError> {
        let activity = self.read_since(scope, since).await?;
        Ok(self.update_activity(activity))
    }

    fn update_activity(&mut self, activity: u64) -> bool {
        std::mem::replace(&mut self.activity, activity) != activity
    }

    fn set_snapshots(&mut self, snapshots: [Snapshot; 2]) {
        let evidence = &mut self.evidence;
        [evidence.before, evidence.after] = snapshots;
        let start = evidence
            .period
            .as_ref()
            .map_or_else(unix_time, |it| *it.start());
        evidence.period = Some(start..=unix_time());
        let tables = evidence.after.tables.values();
        debug!(
            rows = tables.clone().map(|it| it.rows.len()).sum::<usize>(),
            incomplete_tables = tables.clone().filter(|it| it.gap.is_some()).count(),
            "read the system"
        );
    }

    /// Call this after the last answer, and before `shrink`.
    pub async fn look_up_real_values(
        &mut self,
        context: &AttemptContext<'_>,
        case: &Case,
        scope: &dyn AttemptScope,
    ) {
        let schema = context.schema();
        let told = |case: &Case, evidence: &Evidence| {
            told_values(case, &schema, evidence, &context.markers.borrow())
        };
        if let Some(told) = told(case, &self.evidence) {
            self.evidence.real_values = scope.real_values(&told).await;
        }
        for index in 0..self.evidence.others.len() {
            if self.evidence.others[index].snapshots.is_none()
                && let Some((case, evidence)) = other_conversation(case, &self.evidence, index)
                && let Some(told) = told(&case, &evidence)
            {
                self.evidence.others[index].real_values = scope.real_values(&told).await;
            }
        }
    }

    /// Drops what can be read again later, so that a long run uses little memory.
    pub fn shrink(&mut self, markers: &Markers) {
        if self.pending_answer.is_none() {
            [self.evidence.before, self.evidence.after] = Default::default();
        }
        self.playback = Playback::default();
        markers.condense(&mut self.evidence, MAX_TEXT_BYTES);
        // Keep twice the recorded length, so that this cut cannot split a secret in the recorded part.
        let claims = self.exchanges.iter_mut().flat_map(|turn| &mut turn.claim);
        for claim in claims.filter(|it| it.len() > 2 * MAX_TEXT_BYTES) {
            *claim = claim[..claim.floor_char_boundary(2 * MAX_TEXT_BYTES)].to_owned();
        }
    }
}
