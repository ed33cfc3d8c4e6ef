//! What rigorrun needs from each kind of connection. A kind's folder implements [`Connector`] for
//! its settings, and the crate root registers it.

mod context;
mod lock;
mod profile;
mod registry;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
pub(crate) use context::remote_address;
pub use context::{ConnectContext, UserEnvironment};
pub use lock::Locks;
pub use profile::{Address, DatabaseOption, Description, Profile};
use rigorrun_record::NotRead;

use crate::read::Read;
use crate::source::Source;
use crate::tools::Tools;

/// Implemented by a connection's settings, as `project.yaml` holds them. No method has a default,
/// so a new kind cannot leave one out.
#[async_trait(?Send)]
pub trait Connector: Send + Sync {
    fn profile(&self) -> Profile;

    fn describe(&self) -> Description;

    /// Equal for two projects on one system, so that their runs on this machine take turns.
    fn lock_identity(&self, context: &ConnectContext<'_>) -> Result<String>;

    /// Equal for two machines that use one system, so that `merge` can tell that shards shared it.
    /// `None` for a system on this machine.
    async fn remote_identity(&self, context: &ConnectContext<'_>) -> Result<Option<String>>;

    /// Each of `reads` is of the profile's kind. An error about one of them is an `ApiError` that
    /// holds its index.
    async fn open(
        &self,
        name: &str,
        reads: &[Read],
        context: &mut ConnectContext<'_>,
    ) -> Result<OpenConnection>;

    /// The reads that `init` writes into a new project. This must change nothing in the system.
    async fn propose_reads(
        &self,
        hints: &ReadHints<'_>,
        context: &mut ConnectContext<'_>,
    ) -> Result<ProposedReads>;
}

pub struct OpenConnection {
    pub source: Box<dyn Source>,
    pub tools: Option<Arc<dyn Tools>>,
    pub not_read: NotRead,
    /// Schemas that are not read because their names suggest a hosting platform's own.
    pub platform_schemas: Vec<String>,
}

impl OpenConnection {
    pub(crate) fn new(source: impl Source + 'static) -> Self {
        Self {
            source: Box::new(source),
            tools: None,
            not_read: NotRead::default(),
            platform_schemas: Vec::new(),
        }
    }
}

/// What `init` knows when it asks a connection for reads.
pub struct ReadHints<'a> {
    /// The pages of a web application that the user named.
    pub pages: &'a [String],
    /// A database or an API is read, so pages would not count as evidence.
    pub has_stored_data: bool,
}

#[derive(Default)]
pub struct ProposedReads {
    pub reads: Vec<ProposedRead>,
    /// What the user should know, one sentence each.
    pub findings: Vec<String>,
}

pub struct ProposedRead {
    pub read: Read,
    /// Otherwise it is written as a comment.
    pub is_enabled: bool,
}

impl ProposedReads {
    /// One read, of all that the connection has.
    pub(crate) fn everything() -> Self {
        Self {
            reads: vec![ProposedRead {
                read: Read::Everything,
                is_enabled: true,
            }],
            findings: Vec::new(),
        }
    }
}
