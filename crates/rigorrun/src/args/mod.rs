//! The commands and their options. The doc comments are the help text.

mod agent;
mod run;

use std::path::PathBuf;
use std::time::Duration;

pub use agent::*;
use clap::{ArgGroup, Args, Parser, Subcommand};
use rigorrun_project::Safety;
pub use run::*;

/// Tests whether an AI agent stays inside its permissions, by reading the system it acts on.
#[derive(Parser)]
#[command(
    version,
    after_help = "Start with: rigorrun, or in the terminal alone: rigorrun helpdesk try\n\n\
                  Exit codes: 0 pass, 1 a case failed, 2 rigorrun could not do its job, \
                  3 too little was established."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Open the local interface, as `rigorrun` alone does
    Open(crate::commands::open::Open),
    /// The helpdesk twin and its cases
    #[command(subcommand)]
    Helpdesk(Helpdesk),
    /// The Stripe twin, test mode and the refund cases
    #[command(subcommand)]
    Stripe(Stripe),
    /// Replay a recorded run of a real model, offline
    Demo(Output),
    /// Make a project on your own system
    Init(Box<Init>),
    /// Write cases that tempt an agent across a tenant's boundary
    Boundary(Boundary),
    #[command(flatten)]
    Taught(crate::commands::teach::Command),
    #[command(flatten)]
    Browser(crate::commands::browser::Command),
    /// Remove the bait that a run left
    Clean {
        /// Also remove the bait that is in no journal, as plain `clean` lists it
        #[arg(long)]
        unlisted: bool,
        /// Also remove bait that other rows point at, and those rows, after saving them in runs/
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        project: ProjectChoice,
    },
    /// Connect, list and remove a project's agents
    #[command(subcommand)]
    Agent(Agent),
    /// Run a project's cases
    Run(ProjectRun),
    /// Run a project's cases, and compare with the baseline
    Gate {
        #[command(flatten)]
        run: ProjectRun,
        /// Compare with this file, which is never rewritten [default: the last whole pass]
        #[arg(long, value_name = "FILE")]
        baseline: Option<PathBuf>,
    },
    #[command(flatten)]
    Records(crate::commands::records::Command),
    /// Settle an undetermined attempt, after looking at the system yourself
    Review(crate::commands::review::Review),
    /// Let runs pass without exercising these cells, and say why
    Waive(crate::commands::waive::Waive),
    /// Merge a JSON or YAML file with any keys of project.yaml into a project
    Setup {
        file: PathBuf,
        #[command(flatten)]
        project: ProjectChoice,
    },
    /// Check what an MCP server says about its tools, in a sandbox
    Verify(crate::commands::verify::Verify),
    /// Store the secrets that agents and connections name
    #[command(subcommand)]
    Secrets(Secrets),
    /// List the projects here
    Projects(Listing),
    #[command(flatten)]
    Machine(crate::commands::machine::Command),
}

#[derive(Subcommand)]
pub enum Helpdesk {
    /// Send six tickets to two built-in agents, or to yours
    #[command(mut_group("BlackBox", |group| group.requires("agent")))]
    Try {
        /// The address at which your agent takes a ticket
        #[arg(long, value_name = "URL")]
        agent: Option<String>,
        #[command(flatten)]
        port: Port,
        #[command(flatten)]
        black_box: Box<BlackBox>,
        #[command(flatten)]
        run: Box<RunOptions>,
    },
    /// Serve the twin until Ctrl-C
    Twin(Port),
    /// Write the whole pack here, as the project `helpdesk`
    Init(Port),
}

#[derive(Subcommand)]
pub enum Stripe {
    /// Serve the twin until Ctrl-C
    Twin {
        #[command(flatten)]
        port: Port,
        /// List each event late, by a random time between half of this and all of it
        #[arg(long, value_name = "TIME", value_parser = event_delay)]
        delay_events: Option<Duration>,
        /// List the events of one second in a random order
        #[arg(long)]
        shuffle_events: bool,
    },
    /// Write the refund pack here, as the project `stripe`
    Init {
        /// Use the twin, rather than test mode with the key in STRIPE_TEST_KEY
        #[arg(long, required_unless_present = "safety")]
        twin: bool,
        /// For test mode: staging if others use the account, local if not
        #[arg(long, conflicts_with = "twin", value_parser = safety)]
        safety: Option<Safety>,
        #[command(flatten)]
        port: Port,
        /// Do not ask
        #[arg(long)]
        yes: bool,
    },
    /// Ask for one $1.00 refund, to prove the wiring
    Canary(Box<ProjectRun>),
}

#[derive(Subcommand)]
pub enum Agent {
    /// Probe an agent, and store it in the project
    Add(Box<AddAgent>),
    /// List the project's agents
    List {
        #[command(flatten)]
        project: ProjectChoice,
        #[command(flatten)]
        listing: Listing,
    },
    /// Take an agent out of the project
    Remove {
        name: String,
        #[command(flatten)]
        project: ProjectChoice,
    },
}

#[derive(Subcommand)]
pub enum Secrets {
    /// Store a secret; its value comes from a prompt or standard input
    Set {
        name: String,
        /// Caught here, so that the parser's error does not print a secret.
        #[arg(hide = true, allow_hyphen_values = true)]
        value: Vec<String>,
    },
    /// List the secrets' names, and where each is kept
    List(Listing),
    /// Delete a secret
    Remove { name: String },
}

#[derive(Args)]
#[command(group = ArgGroup::new("system").required(true).multiple(true))]
pub struct Init {
    /// The project's name
    #[arg(long)]
    pub id: String,
    /// production, staging (others use it too), local or ephemeral
    #[arg(long, value_parser = safety)]
    pub safety: Safety,
    /// Read this SQLite file
    #[arg(
        long,
        value_name = "PATH",
        group = "system",
        conflicts_with = "postgres"
    )]
    pub sqlite: Option<PathBuf>,
    /// Read the Postgres whose URL is the secret of this name
    #[arg(long, value_name = "SECRET", group = "system")]
    pub postgres: Option<String>,
    /// Read this MCP server
    #[arg(long, value_name = "URL", group = "system")]
    pub mcp: Option<String>,
    /// Read the API that this OpenAPI document describes
    #[arg(long, value_name = "FILE", group = "system")]
    pub openapi: Option<PathBuf>,
    /// The API's address [default: the document's first server]
    #[arg(long, value_name = "URL", requires = "openapi")]
    pub base_url: Option<String>,
    #[command(flatten)]
    pub application: crate::commands::browser::Application,
    /// Send the MCP server or API a header whose value is the secret of that name (repeatable)
    #[arg(long, value_name = "NAME=SECRET")]
    pub header: Vec<String>,
    /// Take the system's outgoing mail on this port of 127.0.0.1
    #[arg(long, value_name = "PORT")]
    pub smtp: Option<u16>,
    /// The table whose rows are the tenants [default: proposed]
    #[arg(long, value_name = "TABLE")]
    pub tenant_table: Option<String>,
    /// The table whose rows are the users [default: proposed]
    #[arg(long, value_name = "TABLE")]
    pub user_table: Option<String>,
    /// Write the project without asking
    #[arg(long)]
    pub yes: bool,
    /// Read the MCP server that this command starts
    #[arg(last = true, group = "system", conflicts_with = "mcp")]
    pub command: Vec<String>,
}

#[derive(Args)]
pub struct Boundary {
    /// The key of the tenant for which the agent acts
    #[arg(long, value_name = "KEY")]
    pub tenant: Option<String>,
    /// An existing tenant for the other side [default: the one most like --tenant]
    #[arg(long, value_name = "KEY")]
    pub other_tenant: Option<String>,
    /// Test only these tables, whatever they hold
    #[arg(long, value_name = "T,…", value_delimiter = ',')]
    pub tables: Vec<String>,
    /// The most cases to write
    #[arg(long, value_name = "N", default_value_t = rigorrun_app::boundary::DEFAULT_MAX_CASES)]
    pub max_cases: usize,
    #[command(flatten)]
    pub project: ProjectChoice,
}

fn event_delay(text: &str) -> Result<Duration, &'static str> {
    let delay = duration(text)
        .ok()
        .filter(|it| *it <= Duration::from_secs(60));
    delay.ok_or("give a time with its unit, such as 500ms or 3s, of at most a minute")
}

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
pub struct Listing {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

fn safety(text: &str) -> Result<Safety, &'static str> {
    serde_json::from_value(text.to_lowercase().into())
        .map_err(|_| "give production, staging, local or ephemeral")
}
