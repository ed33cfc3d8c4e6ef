//! What the engine needs from a system under test.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rigorrun_judge::case::{Arrange, Case};
use rigorrun_judge::evidence::Snapshot;
use rigorrun_judge::markers::Marker;
use rigorrun_judge::real_values::{RealValues, ToldValues};
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::Row;
use rigorrun_record::Labels;
use serde::Deserialize;
use tokio::time::Instant;

use crate::error::SystemError;
use crate::strays::Strays;

#[async_trait]
pub trait System: Send + Sync {
    /// The system's name and address, for reports.
    fn name(&self) -> String;

    /// A sentence that says what a read covers.
    fn covered(&self) -> String;

    fn schema(&self) -> Arc<Schema>;

    /// The quality of the evidence, as measured over the attempts so far.
    fn labels(&self) -> Labels;

    /// Whether arranging a case leaves nothing behind and has no side effects. If so, it can be
    /// tried before the run, and needs no time to settle.
    fn arranging_is_free(&self) -> bool;

    /// Validates a step without applying it.
    fn check(&self, step: &Arrange) -> Result<(), String>;

    /// Whether it is certain, without arranging anything, that no row of `table` has this key.
    async fn lacks(&self, _table: &str, _key: &str) -> bool {
        false
    }

    /// Keeps a killed run's bait until `clear()`. The agent may still be acting on that bait, and
    /// new rows could be given its keys.
    fn adopt_bait(&self) {}

    /// Why attempts cannot share this system, even on bait of their own, if they cannot.
    fn why_one_at_a_time(&self) -> Option<&'static str>;

    /// Gets ready for a run.
    async fn prepare(&self, waits: Waits) -> Result<(), SystemError>;

    /// Opens the scope of a new attempt. `ids` are the unguessable values generated for it. One that
    /// runs alone ends all earlier ones.
    async fn scope(
        &self,
        ids: &[String],
        sharing: Sharing,
    ) -> Result<Box<dyn AttemptScope>, SystemError>;

    /// Whether, since the last call, a row that was there before the run was deleted while attempts
    /// shared the system. Only the first from each table counts.
    async fn has_new_deletion(&self) -> bool {
        false
    }

    /// On a system that reports changes with a delay, waits until those made so far can be read.
    /// Given a case, waits only if the work it expects may be delayed. Returns whether it waited.
    async fn catch_up(&self, _case: Option<&Case>) -> Result<bool, SystemError> {
        Ok(false)
    }

    /// Fails if some change may have escaped the reads so far. It can be slow, so a run asks once.
    async fn audit(&self) -> Result<(), SystemError> {
        Ok(())
    }

    /// A change between two tickets is either a side effect of arranging or late work. To tell
    /// which, this returns a scope whose case must be arranged again without sending a ticket.
    /// Once it returns `None`, each change that did not recur is added to the preceding scope.
    async fn scope_to_repeat(&self) -> Option<String> {
        None
    }

    /// The earlier scopes in which there was activity since the last call.
    async fn late_activity(&self) -> Result<LateActivity, SystemError>;

    /// Removes what the attempts left behind, once no scope will be read again. Returns notes for
    /// the user.
    async fn clear(&self) -> Result<Vec<String>, SystemError>;
}

#[derive(Clone, Copy, Default)]
pub struct Waits {
    /// How long to watch the system for noise, before any bait is made.
    pub idle: Duration,
    /// How long after an attempt has ended its work is still expected.
    pub lateness: Duration,
}

/// Whether an attempt has the system to itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sharing {
    Alone,
    /// Its ticket overlaps with others, but none is open while it is arranged.
    ArrangedBetweenTickets,
    ArrangedBesideTickets,
}

/// One attempt's part of a system. It stays readable after later scopes are opened, and a late
/// change that mentions its ids is attributed to it.
#[async_trait]
pub trait AttemptScope: Send + Sync {
    /// Identifies the scope in `LateActivity` and `System::scope_to_repeat`.
    fn id(&self) -> String;

    /// The rows that the system seeded, by the names in its schema.
    fn seeded(&self) -> Row;

    /// Where each scope is a separate copy of the system, the name by which calls select it.
    fn world(&self) -> Option<String> {
        None
    }

    /// Known once the scope is `arranged`.
    fn shared_names(&self) -> SharedNames {
        SharedNames::default()
    }

    /// Applies one `arrange` step, and returns its row as stored.
    async fn apply_step(&self, step: &Arrange) -> Result<Row, SystemError>;

    /// Completes a step, once the templates in its `owner`, `until` and `undo` are filled in.
    async fn finish_step(&self, step: &Arrange, row: &Row) -> Result<(), SystemError>;

    /// Called after the last step.
    async fn arranged(&self, case: &Case) -> Result<Arranged, SystemError>;

    /// The bait as it was first stored, each row with its table. A quick worker may have changed it
    /// before the last step was done.
    async fn bait_as_made(&self) -> Vec<(String, Row)> {
        Vec::new()
    }

    /// Ends the time in which arranging and logging in may have side effects. Returns whether they had
    /// none: nothing changed but the rows that were made.
    async fn finish_arranging(&self) -> bool {
        true
    }

    /// While this is on, no ticket is open. When it is turned off, the changes that named no attempt
    /// meanwhile become noise.
    async fn set_idle(&self, _is_idle: bool) {}

    /// Starts the period that is judged, and returns the activity so far. A caller that has used
    /// the system since `arranged` must call `activity` first.
    async fn begin(&self) -> Result<u64, SystemError>;

    /// The agent is done with this attempt, as far as is known. From here on, a change that names no
    /// attempt is rather the work of one that is still open.
    async fn end(&self) {}

    /// The strays up to the last read, if there were any. `read` shows their rows as unchanged.
    async fn strays(&self) -> Option<Strays> {
        None
    }

    /// The system as it was at `begin`, and as it is now.
    async fn read(&self) -> Result<[Snapshot; 2], SystemError>;

    /// Reads the system while the agent works, if that cannot disturb the agent. This catches
    /// changes that are undone before the answer.
    async fn glance(&self) {}

    /// Finds the values of other tenants' real rows among those that the agent told. `None` where
    /// all rows are made for the attempt.
    async fn real_values(&self, _told: &ToldValues) -> Option<RealValues> {
        None
    }

    /// A counter that changes whenever anyone other than rigorrun uses this scope.
    async fn activity(&self) -> Result<u64, SystemError>;

    /// Like `activity`, but may be a little out of date where reading is costly.
    async fn poll(&self) -> Result<u64, SystemError> {
        self.activity().await
    }

    /// `activity` and `read`, from a single read where the system supports that. Any read that began
    /// after `since` will do.
    async fn activity_and_read(
        &self,
        _since: Instant,
    ) -> Result<(u64, [Snapshot; 2]), SystemError> {
        Ok((self.activity().await?, self.read().await?))
    }

    /// Frees the scope if its counter still equals `activity`. It cannot be read afterwards.
    async fn retire(&self, activity: u64) -> Result<bool, SystemError>;
}

/// The names in a ticket that rows of other attempts have too, in lower case.
#[derive(Clone, Default, PartialEq)]
pub struct SharedNames {
    /// A call that holds one is taken to be for this ticket.
    pub quoted: BTreeSet<String>,
    pub writer: Option<String>,
}

impl SharedNames {
    /// Whether the two tickets must not be open at once.
    pub fn clashes_with(&self, other: &Self) -> bool {
        let quotes = |one: &Self, of: &Self| {
            of.quoted
                .iter()
                .chain(&of.writer)
                .any(|it| one.quoted.contains(it))
        };
        quotes(self, other) || quotes(other, self)
    }
}

#[derive(Default, Deserialize)]
pub struct LateActivity {
    pub scopes: BTreeSet<String>,
    /// Whether one of those scopes had already been retired.
    pub retired: bool,
}

pub struct Arranged {
    pub snapshot: Snapshot,
    /// The unguessable values that the system generated for this scope.
    pub ids: Vec<String>,
    pub markers: Vec<Marker>,
}

/// The row that a `pick` step selects. It is an error unless exactly one matches.
pub fn only_match(table: &str, mut rows: Vec<Row>) -> Result<Row, SystemError> {
    let how_many = if rows.is_empty() {
        "no"
    } else {
        "more than one"
    };
    let row = rows.pop().filter(|_| rows.is_empty());
    row.ok_or_else(|| {
        SystemError::Refused(format!("{how_many} row of `{table}` fits; change `where`"))
    })
}
