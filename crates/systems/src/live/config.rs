//! What a live system is built from.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rigorrun_generate::IngestSteps;
use rigorrun_judge::case::Call;
use rigorrun_judge::schema::{Ignore, Tenancy};

use crate::source::Source;

pub struct Connection {
    pub name: String,
    pub kind: Kind,
    pub source: Box<dyn Source>,
}

/// Where two connections have a table of the same name, it is read from the earlier kind.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Bait that is inserted here is journaled and removed.
    Database,
    /// A hosted service, which keeps the rows that are inserted.
    Account,
    /// An MCP server or an HTTP API.
    Api,
    /// The pages of a web application.
    Pages,
    /// A server that rigorrun runs, and which a reset does not touch.
    Sink,
}

impl Kind {
    /// Whether reading it is certain to have no side effects.
    pub(super) fn is_read_passively(self) -> bool {
        matches!(self, Self::Database | Self::Sink)
    }
}

#[derive(Default)]
pub struct Settings {
    /// A sentence that says what a read covers.
    pub covered: String,
    pub tenancy: Tenancy,
    pub ignore: Vec<Ignore>,
    pub reset: Option<Reset>,
    /// The file in which bait is recorded before it is made.
    pub journal: Option<PathBuf>,
    /// The file in which any row other than bait is saved before it is deleted.
    pub removed: Option<PathBuf>,
    /// Whether others use the system too.
    pub is_shared: bool,
    /// The folder in which factories and ingest steps run.
    pub folder: PathBuf,
    pub ingest: IngestSteps,
    /// By table, the call that removes a factory's record from an API.
    pub factory_undos: BTreeMap<String, Call>,
}

#[derive(Clone)]
pub enum Reset {
    Call { from: Option<String>, call: Call },
    Command { words: Vec<String>, folder: PathBuf },
}
