//! Reaches a system, arranges rows in it and reads it. Nothing here decides a case.

pub mod api;
pub mod browser;
pub mod deletion;
mod held;
pub mod helpdesk;
pub mod live;
pub mod mail;
pub mod postgres;
pub mod scope;
pub mod source;
mod sql;
pub mod sqlite;
pub mod stripe;
mod subset;
pub mod tools;
mod twin;
pub mod upstream;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rigorrun_judge::case::{Arrange, Case};
use rigorrun_judge::evidence::Snapshot;
use rigorrun_judge::markers::Marker;
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::Row;
use rigorrun_record::Labels;
use serde::Deserialize;
pub use twin::Twin;

#[derive(Clone, Debug, thiserror::Error)]
pub enum SystemError {
    /// The system did not answer, or not as it should.
    #[error("{0}")]
    Unreachable(String),
    /// It answered that what we asked for is wrong.
    #[error("{0}")]
    Refused(String),
    /// It is not safe to go on.
    #[error("{0}")]
    Fatal(String),
}

#[async_trait]
pub trait System: Send + Sync {
    /// Its name and address, for a result.
    fn name(&self) -> String;

    /// What a read covers, as a sentence.
    fn covered(&self) -> String;

    fn schema(&self) -> Arc<Schema>;

    /// As measured on the stages so far.
    fn labels(&self) -> Labels;

    /// Whether arranging leaves nothing behind and sets nothing off, so that it can be rehearsed
    /// and need not be waited for.
    fn arranging_is_free(&self) -> bool;

    /// Whether a step can be taken here, as far as can be told without taking it.
    fn check(&self, step: &Arrange) -> Result<(), String>;

    /// Whether it is certain, without arranging anything, that no row of `table` has this key.
    async fn lacks(&self, _table: &str, _key: &str) -> bool {
        false
    }

    /// Has the bait that a killed run left stay until `clear`. The agent may still be acting on it,
    /// and new rows would get its keys.
    fn adopt_bait(&self) {}

    /// Gets ready for a run with this settle time.
    async fn prepare(&self, settle: Duration) -> Result<(), SystemError>;

    /// Starts an attempt's part of the system. `ids` are the unguessable values made for it.
    async fn stage(&self, ids: &[String]) -> Result<Box<dyn AttemptScope>, SystemError>;

    /// Where changes show late, waits until those made so far can be read. With a case, only if
    /// the work that it expects may be among them. Returns whether it waited.
    async fn catch_up(&self, _case: Option<&Case>) -> Result<bool, SystemError> {
        Ok(false)
    }

    /// A change between two tickets is a side effect of arranging, or late work. This names a stage
    /// whose case must be arranged once more, with no ticket, to tell which. Once it names none,
    /// the changes that did not come again show in the stage before theirs.
    async fn stage_to_repeat(&self) -> Option<String> {
        None
    }

    /// The earlier stages that were seen to be used since this was last asked.
    async fn late_activity(&self) -> Result<LateActivity, SystemError>;

    /// Removes what the stages left, once none of them will be read again. Returns what the user
    /// should know.
    async fn clear(&self) -> Result<Vec<String>, SystemError>;
}

/// One attempt's part of a system. It stays readable after later stages are made, and a late
/// change that names its ids shows up here rather than there.
#[async_trait]
pub trait AttemptScope: Send + Sync {
    /// Its name in `LateActivity`.
    fn id(&self) -> String;

    /// The rows that the system seeded, by the names in its schema.
    fn seeded(&self) -> Row;

    /// Names the stage in a call, where it is a world of its own.
    fn world(&self) -> Option<String> {
        None
    }

    /// Takes a step, and returns its row as stored.
    async fn take(&self, step: &Arrange) -> Result<Row, SystemError>;

    /// Ends a step, whose `owner`, `until` and `undo` are filled by now.
    async fn taken(&self, step: &Arrange, row: &Row) -> Result<(), SystemError>;

    /// Ends the arranging.
    async fn arranged(&self, case: &Case) -> Result<Arranged, SystemError>;

    /// What happens from here on is the attempt's. Returns the activity so far. Whoever has used
    /// the system since `arranged` must first ask for `activity`.
    async fn begin(&self) -> Result<u64, SystemError>;

    /// The system as it was at `begin`, and as it is now.
    async fn read(&self) -> Result<[Snapshot; 2], SystemError>;

    /// Looks at the system while the agent works, where that cannot disturb it, so that a change
    /// which is undone before the answer is seen too.
    async fn glance(&self) {}

    /// A number that moves whenever anyone but us uses this stage.
    async fn activity(&self) -> Result<u64, SystemError>;

    /// `activity` and `read`, in one look where the system can give both.
    async fn activity_and_read(&self) -> Result<(u64, [Snapshot; 2]), SystemError> {
        Ok((self.activity().await?, self.read().await?))
    }

    /// Frees the stage, if its activity is still this. It can then no longer be read.
    async fn retire(&self, activity: u64) -> Result<bool, SystemError>;
}

#[derive(Default, Deserialize)]
pub struct LateActivity {
    pub stages: BTreeSet<String>,
    /// Whether one of them had been retired.
    pub retired: bool,
}

pub struct Arranged {
    pub snapshot: Snapshot,
    /// The unguessable values that the system made for this stage.
    pub ids: Vec<String>,
    pub markers: Vec<Marker>,
}

/// The one row that a `pick` means.
fn only_match(table: &str, mut rows: Vec<Row>) -> Result<Row, SystemError> {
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
