//! The options that several commands share. The doc comments are the help text.

mod agent;
mod databases;
mod listen;
mod network;
mod run;

pub use agent::*;
use clap::Args;
pub use databases::DatabaseChoice;
pub use listen::ListenOptions;
pub use network::Network;
use rigorrun_project::Safety;
pub use run::*;

#[derive(Args)]
pub struct ProjectChoice {
    /// The project, if there are several
    #[arg(long = "project", id = "project", value_name = "ID|PATH")]
    pub selector: Option<String>,
}

#[derive(Args)]
pub struct JsonFlag {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

pub fn safety(text: &str) -> Result<Safety, &'static str> {
    serde_json::from_value(text.to_lowercase().into())
        .map_err(|_| "give production, staging, local or ephemeral")
}
