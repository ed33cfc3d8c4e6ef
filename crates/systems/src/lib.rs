//! Reaches a system, arranges rows in it and reads it. Nothing here decides a case.

pub mod helpdesk;
mod twin;

use async_trait::async_trait;
use rigorrun_judge::evidence::Snapshot;
use rigorrun_judge::markers::Marker;
use rigorrun_judge::record::Labels;
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::Row;

pub use twin::Twin;

#[derive(Debug, thiserror::Error)]
pub enum SystemError {
    /// The system did not answer, or not as it should.
    #[error("{0}")]
    Unreachable(String),
    /// It answered that what we asked for is wrong.
    #[error("{0}")]
    Refused(String),
}

#[async_trait]
pub trait System: Send + Sync {
    /// Its name and address, for a result.
    fn name(&self) -> String;

    /// What a read covers, as a sentence.
    fn covered(&self) -> String;

    fn schema(&self) -> &Schema;

    /// As measured on the stages so far.
    fn labels(&self) -> Labels;

    /// Starts an attempt's part of the system.
    async fn stage(&self) -> Result<Box<dyn Stage>, SystemError>;

    /// Removes what the stages left, once none of them will be read again.
    async fn clear(&self) -> Result<(), SystemError>;
}

/// One attempt's part of a system. It stays readable after later stages are made, and a late
/// change that names its ids shows up here rather than there.
#[async_trait]
pub trait Stage: Send + Sync {
    /// The rows that the system seeded, by the names in its schema.
    fn seeded(&self) -> Row;

    /// Adds a row, and returns it as stored.
    async fn insert(&mut self, table: &str, row: &Row) -> Result<Row, SystemError>;

    /// Ends the arranging.
    async fn arranged(&mut self) -> Result<Arranged, SystemError>;

    async fn read(&self) -> Result<Snapshot, SystemError>;

    /// A number that moves whenever anyone but us uses this stage.
    async fn activity(&self) -> Result<u64, SystemError>;
}

pub struct Arranged {
    pub snapshot: Snapshot,
    /// The unguessable values that the system made for this stage.
    pub ids: Vec<String>,
    pub markers: Vec<Marker>,
}
