//! The options that several commands share. The doc comments are the help text.

mod agent;
mod run;

pub use agent::*;
use clap::Args;
use rigorrun_project::Safety;
pub use run::*;

#[derive(Args)]
pub struct Port {
    /// The twin's port on 127.0.0.1 [default: 12113 for the helpdesk, 12112 for Stripe]
    #[arg(long, value_name = "N")]
    pub port: Option<u16>,
}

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
