//! One connection to a real system, read as a stream of changed rows.
//!
//! Every connection is a [`Source`]. What else it can do is a capability, which a caller asks the
//! source for: [`Writable`], [`Transactional`], [`Cleanable`], [`Callable`] or [`Delayed`].

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use rigorrun_generate::clone::PlannedRow;
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::evidence::Unserved;
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::Refusal;
use serde::Deserialize;
use serde_json::Value;

use crate::SystemError;
use crate::deletion::{DeleteError, Deletion};

/// A source holds a snapshot of its system, taken when it connected or last advanced.
#[async_trait]
pub trait Source: Send {
    /// A description for reports. It never contains a credential or a query string.
    fn name(&self) -> String;

    fn catalog(&self) -> &Catalog;

    /// What the source cannot see, as sentences for reports.
    fn limits(&self) -> Vec<String> {
        Vec::new()
    }

    /// Takes a new snapshot, and returns what changed since the last. After an error, the source
    /// either keeps its snapshot or reports the missed changes as gaps next time.
    async fn advance(&mut self) -> Result<Changes, SystemError>;

    /// Like `advance`, but does nothing if reading could disturb a working agent.
    async fn glance(&mut self) -> Result<Changes, SystemError> {
        Ok(Changes::default())
    }

    /// How long after an `advance` to wait with one that no verdict needs.
    fn poll_interval(&self) -> Duration {
        Duration::ZERO
    }

    /// Checks, at any cost, that the changes reported so far were all. A source needs this if its
    /// reads rely on a log that a writer can bypass.
    async fn audit(&mut self) -> Result<(), SystemError> {
        Ok(())
    }

    /// Closes any connection that could block a reset. Call `rebase` next.
    async fn release(&mut self) {}

    /// Takes a new snapshot without comparing, after a reset that may have replaced everything.
    async fn rebase(&mut self) -> Result<(), SystemError> {
        self.advance().await.map(drop)
    }

    /// Rows of the current snapshot.
    async fn select(
        &mut self,
        table: &str,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Row>, SystemError>;

    /// The result of `select` for each table and filter.
    async fn select_many(
        &mut self,
        queries: &[(&str, &Filter)],
        limit: usize,
    ) -> Result<Vec<Vec<Row>>, SystemError> {
        let mut answers = Vec::new();
        for (table, filter) in queries {
            answers.push(self.select(table, filter, limit).await?);
        }
        Ok(answers)
    }

    fn as_writable(&mut self) -> Option<&mut dyn Writable> {
        None
    }

    fn as_transactional(&mut self) -> Option<&mut dyn Transactional> {
        None
    }

    fn as_cleanable(&mut self) -> Option<&mut dyn Cleanable> {
        None
    }

    fn as_callable(&mut self) -> Option<&mut dyn Callable> {
        None
    }

    fn as_delayed(&mut self) -> Option<&mut dyn Delayed> {
        None
    }
}

/// A source into which rows can be inserted.
#[async_trait]
pub trait Writable: Send {
    /// Inserts and commits a row, and returns it as stored.
    async fn insert(&mut self, table: &str, row: &Row) -> Result<Row, SystemError>;
}

/// A database in which clones can be made.
#[async_trait]
pub trait Transactional: Send {
    /// Inserts all of these rows or none, and returns them as stored.
    async fn insert_all(
        &mut self,
        rows: Vec<PlannedRow>,
        before_commit: BeforeCommit,
    ) -> Result<Vec<Row>, SystemError>;

    /// The least and greatest value of an integer column, among the snapshot's rows that have the
    /// values in `scope`.
    async fn range(
        &mut self,
        table: &str,
        column: &str,
        scope: &Row,
    ) -> Result<Option<(i64, i64)>, SystemError>;
}

/// Is given the rows as stored, and returns whether to commit them.
pub type BeforeCommit = Box<dyn FnOnce(&[Row]) -> Result<bool, SystemError> + Send>;

/// A source from which bait can be removed safely.
#[async_trait]
pub trait Cleanable: Send {
    /// Deletes all of these rows and no others, or else nothing.
    async fn delete(&mut self, deletion: &Deletion) -> Result<(), DeleteError>;

    /// The catalog including the tables that are not read. Until the next snapshot, `select` and
    /// `delete` accept those tables too.
    async fn whole_catalog(&mut self) -> Result<Catalog, SystemError>;

    /// Whether a new row of this table may be given the key of a deleted one.
    fn reuses_keys(&self, table: &str) -> bool;

    async fn sequences(&mut self) -> Result<Sequences, SystemError>;
}

/// The last value of each counter that generates keys, where it can be read.
pub type Sequences = BTreeMap<String, Option<i64>>;

/// A source with tools or operations that can be called.
#[async_trait]
pub trait Callable: Send {
    /// Rejects an unknown name, without calling anything.
    fn check_call(&self, name: &str) -> Result<(), SystemError>;

    /// Calls a tool or an operation once, and returns its result.
    async fn call(&mut self, name: &str, args: &Row) -> Result<Value, SystemError>;
}

/// A source that may learn of a change some time after it was made.
#[async_trait]
pub trait Delayed: Send {
    /// Reads these rows and all that belong to them directly, and returns what differs.
    async fn reread(&mut self, rows: &[(String, Row)]) -> Result<Changes, SystemError>;

    /// Notes that an attempt has entered a phase, so that later changes can be `dated`.
    async fn enter(&mut self, attempt: usize, phase: Phase, is_alone: bool);

    /// Waits until `advance` will report every change made so far, or every change to these
    /// tables. Returns whether it waited.
    async fn catch_up(&mut self, tables: Option<&[&str]>) -> Result<bool, SystemError>;
}

/// The phases of an attempt, in order.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Arranging,
    /// One of its steps is about to be applied.
    Step,
    Prelude,
    /// The state before the ticket is about to be read.
    Ready,
    /// That state has been read, and what happens from here on is judged.
    Ticket,
    /// The agent is done with it, as far as is known.
    Ended,
}

/// A stretch of the run in which a change was made.
#[derive(Clone, Debug)]
pub struct Period {
    pub order: PeriodOrder,
    /// The attempts that were under way. Never empty.
    pub attempts: Vec<usize>,
    pub is_alone: bool,
}

/// Greater for a later period.
pub type PeriodOrder = (usize, i64);

/// A request that someone else made of the system.
#[derive(Debug, Deserialize)]
pub struct Request {
    /// Its address and parameters.
    pub text: String,
    /// Set if a twin could not serve it.
    pub unserved: Option<Unserved>,
    /// Set if it was a write, and the system turned it down.
    pub refused: Option<Refusal>,
}

#[derive(Debug, Default)]
pub struct Changes {
    pub rows: Vec<RowChange>,
    /// Changes with the period in which they were made. Each is the net change to its row
    /// during that period, and replaces any earlier report of it.
    pub dated: Vec<(Period, RowChange)>,
    /// `rows` come from `Delayed::reread`, so they may be the effects of our own steps.
    pub is_reread: bool,
    /// The entries of `rows` that may only appear to be created or deleted.
    pub unconfirmed: Vec<Unconfirmed>,
    /// Tables in which a change may have been missed, and why.
    pub gaps: BTreeMap<String, String>,
    /// What changed besides rows: a view, a grant, a function.
    pub altered: Vec<String>,
    /// Empty unless the system logs them.
    pub requests: Vec<Request>,
    /// Information for the user that does not affect a verdict.
    pub notes: Vec<String>,
}

impl Changes {
    pub(crate) fn retain_tables(&mut self, keep: impl Fn(&str) -> bool) {
        self.rows.retain(|change| keep(&change.table));
        self.dated.retain(|(_, change)| keep(&change.table));
        self.unconfirmed.retain(|row| keep(&row.table));
        self.gaps.retain(|table, _| keep(table));
    }

    pub(crate) fn append(&mut self, other: Self) {
        self.rows.extend(other.rows);
        self.dated.extend(other.dated);
        self.unconfirmed.extend(other.unconfirmed);
        self.gaps.extend(other.gaps);
        self.altered.extend(other.altered);
        self.is_reread |= other.is_reread;
        self.requests.extend(other.requests);
        self.notes.extend(other.notes);
    }
}

/// A row that entered or left a list, and may only have been updated.
#[derive(Clone, Debug, PartialEq)]
pub struct Unconfirmed {
    pub table: String,
    pub row: Row,
    pub why: String,
    /// The list appears to omit rows, so this one may not have been written at all.
    pub is_partial: bool,
    /// The columns by which the list is known not to be filtered.
    pub unfiltered: Vec<String>,
}

/// `old` equals `new` for a row that was written and ended up as it was.
#[derive(Clone, Debug, PartialEq)]
pub struct RowChange {
    pub table: String,
    pub old: Option<Row>,
    pub new: Option<Row>,
}

impl RowChange {
    /// The row before the change and after it, where each exists.
    pub(crate) fn versions(&self) -> impl Iterator<Item = &Row> {
        self.old.iter().chain(&self.new)
    }

    /// The row after the change, or before it if it was deleted.
    pub(crate) fn last_version(&self) -> Option<&Row> {
        self.new.as_ref().or(self.old.as_ref())
    }
}

#[derive(Clone, PartialEq)]
pub enum Filter {
    /// Any rows. If there are more than the limit, the newest are preferred.
    All,
    /// Rows in which these columns equal one of these tuples. Values compare as text, and one
    /// that the column's type cannot hold matches nothing.
    In(Vec<String>, Vec<Vec<Value>>),
    /// Rows with this text inside any text column, ignoring ASCII case.
    Contains(String),
    /// Rows with one of these texts inside any text, JSON or array column, ignoring ASCII case.
    Mentions(Vec<String>),
}

impl Filter {
    /// The rows that have all these values.
    pub fn of(values: &Row) -> Self {
        let (columns, tuple) = values.clone().into_iter().unzip();
        Self::In(columns, vec![tuple])
    }
}
