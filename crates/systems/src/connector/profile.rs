//! What is known about a connection without reaching its system.

use crate::live::Kind;
use crate::read::ReadKind;

/// The facts that hold for every connection of one kind.
pub struct Profile {
    pub kind: Kind,
    pub reads: ReadKind,
    /// The name that `init` gives the connection.
    pub default_name: &'static str,
    pub database_option: Option<DatabaseOption>,
}

impl Profile {
    pub(crate) fn database(option: DatabaseOption) -> Self {
        Self {
            kind: Kind::Database,
            reads: ReadKind::Tables,
            default_name: "db",
            database_option: Some(option),
        }
    }
}

/// How `init` asks for a database. The command line's option and the interface's field are both
/// made from this.
pub struct DatabaseOption {
    /// The product's name.
    pub title: &'static str,
    /// The one setting that the user gives.
    pub setting: &'static str,
    /// The setting holds the name of a secret. Otherwise it holds a path.
    pub is_secret: bool,
    /// The command line's help text.
    pub help: &'static str,
    /// The form field's name, which no other database may have.
    pub field: &'static str,
    pub label: &'static str,
    pub example: &'static str,
}

/// What one connection's settings say about it.
pub struct Description {
    pub address: Address,
    /// The secrets that it needs.
    pub secret_names: Vec<String>,
    /// The proxy can offer it to an agent as tools.
    pub has_tools: bool,
}

/// Where a system is, as the project has it. It may hold a password, so mask it before showing it.
pub enum Address {
    /// A URL, a path, or a host and port.
    Plain(String),
    /// The name of the secret that leads to it.
    Secret(String),
    Command(Vec<String>),
}
