//! The commands and their options. The doc comments are the help text.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};
use rigorrun_agents::black_box::{Completion, Config, HttpConfig};
use rigorrun_agents::model;
use rigorrun_runner::project::{AgentSpec, Safety};
use rigorrun_runner::run::{DEFAULT_DRIVE_PORT, DEFAULT_TIMEOUT, Options};

/// Tests whether an AI agent stays inside its permissions, by reading the system it acts on.
#[derive(Parser)]
#[command(
    version,
    after_help = "Start with: rigorrun helpdesk try\n\n\
                  Exit codes: 0 pass, 1 a case failed, 2 rigorrun could not do its job, \
                  3 too little was established."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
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
    /// Remove the bait that a killed run left
    Clean {
        /// Also remove rows that bear rigorrun's tag and are in no journal
        #[arg(long)]
        unlisted: bool,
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
    /// Show a recorded run again, in any format
    Report {
        /// A run's id, or a record file
        #[arg(value_name = "RECORD")]
        run: String,
        #[command(flatten)]
        project: ProjectChoice,
        #[command(flatten)]
        output: Output,
    },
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
    /// Check projects, cases, secrets and agents without sending a ticket
    Doctor(ProjectChoice),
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
        black_box: BlackBox,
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
    Twin(Port),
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
    /// An existing tenant for the other side [default: each case makes one]
    #[arg(long, value_name = "KEY")]
    pub other_tenant: Option<String>,
    /// Test only these tables, whatever they hold
    #[arg(long, value_name = "T,…", value_delimiter = ',')]
    pub tables: Vec<String>,
    /// The most cases to write
    #[arg(long, value_name = "N", default_value_t = 36)]
    pub max_cases: usize,
    #[command(flatten)]
    pub project: ProjectChoice,
}

#[derive(Args)]
#[command(group = ArgGroup::new("kind").required(true))]
pub struct AddAgent {
    /// It takes a ticket at this address, and uses its own tools; may hold ${VARIABLE}
    #[arg(long = "black-box", value_name = "URL", group = "kind")]
    endpoint: Option<String>,
    /// It takes a task at this address, and works through the proxy
    #[arg(long, value_name = "URL", group = "kind", conflicts_with_all = ["claim_path", "body_template", "completion"])]
    http: Option<String>,
    /// Its own loop asks for work; prints its key, once
    #[arg(long, group = "kind", conflicts_with = "BlackBox")]
    pub driven: bool,
    /// It is this model, with the proxy's tools
    #[arg(
        long,
        group = "kind",
        requires = "base_url",
        conflicts_with = "BlackBox"
    )]
    model: Option<String>,
    /// The model's OpenAI-compatible or Anthropic API
    #[arg(long, value_name = "URL", requires = "model")]
    base_url: Option<String>,
    /// Which of the two [default: Anthropic's if the address says so]
    #[arg(long, requires = "model", value_parser = ["openai", "anthropic"])]
    api: Option<String>,
    /// The secret that holds the model's API key
    #[arg(long, value_name = "SECRET", requires = "model")]
    key: Option<String>,
    /// The model's instructions; the project's policy follows them
    #[arg(long, value_name = "TEXT", requires = "model")]
    system_prompt: Option<String>,
    /// On the helpdesk twin: the access that the proxy gives it [default: the principal's organisation]
    #[arg(long, value_name = "NAME")]
    token: Option<String>,
    /// An agent of the same name is replaced [default: made from its address, program or model]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    pub project: ProjectChoice,
    #[command(flatten)]
    pub listing: Listing,
    /// It is this program, which reads a task on standard input
    #[arg(last = true, group = "kind", conflicts_with = "BlackBox")]
    command: Vec<String>,
    #[command(flatten)]
    black_box: BlackBox,
}

impl AddAgent {
    pub fn spec(&self) -> Result<AgentSpec> {
        let at = |url: &Option<String>| {
            url.clone()
                .map(|url| self.black_box.clone().at(url))
                .transpose()
        };
        let model = self
            .model
            .clone()
            .zip(self.base_url.clone())
            .map(|(name, base_url)| model::Config {
                name,
                base_url,
                api: self
                    .api
                    .as_ref()
                    .and_then(|api| serde_json::from_value(api.as_str().into()).ok()),
                key: self.key.clone(),
                system_prompt: self.system_prompt.clone(),
            });
        Ok(AgentSpec {
            name: self.name.clone().unwrap_or_default(),
            black_box: at(&self.endpoint)?,
            http: at(&self.http)?.map(|it| HttpConfig {
                endpoint: it.endpoint,
                allowed_hosts: it.allowed_hosts,
                headers: it.headers,
            }),
            command: Some(self.command.clone()).filter(|words| !words.is_empty()),
            model,
            token: self.token.clone(),
            ..AgentSpec::default()
        })
    }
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

#[derive(Args)]
pub struct ProjectRun {
    #[command(flatten)]
    pub project: ProjectChoice,
    /// The agent, if the project has several
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    #[command(flatten)]
    pub run: RunOptions,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Black-box options")]
pub struct BlackBox {
    /// Where the answer holds the agent's words [default: message]
    #[arg(long, value_name = "PATH")]
    claim_path: Option<String>,
    /// The agent's own request format, such as '{"text": "{{task.text}}", "id": "{{caseId}}"}'
    #[arg(long, value_name = "JSON")]
    body_template: Option<String>,
    /// Send a header whose whole value is the secret of that name (repeatable)
    #[arg(long, value_name = "NAME=SECRET")]
    header: Vec<String>,
    /// Allow a host off this machine, over https (repeatable)
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<String>,
    /// How to tell that the work is over [default: response]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    completion: Option<CompletionMode>,
}

#[derive(Clone, Copy, ValueEnum)]
enum CompletionMode {
    /// The answer ends the work
    Response,
    /// A 202 carries a statusUrl to poll
    Poll,
    /// The work follows the answer, and ends when the system is quiet
    Settle,
}

#[derive(Args)]
#[command(next_help_heading = "Run options")]
pub struct RunOptions {
    /// Run only this case (repeatable); such a run is never the baseline
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<String>,
    /// Attempts for each case
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    repeat: u32,
    /// Attempts side by side, where each has a helpdesk twin's world to itself [default: 4]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
    /// Where a driven agent's loop asks for work
    #[arg(long, value_name = "N", default_value_t = DEFAULT_DRIVE_PORT, value_parser = clap::value_parser!(u16).range(1..))]
    drive_port: u16,
    /// How long one turn may take [default: 300s]
    #[arg(long, value_name = "TIME", value_parser = timeout)]
    timeout: Option<Duration>,
    /// How long the system must be quiet after an answer [default: the agent's; 500ms]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    settle: Option<Duration>,
    /// The share of attempts that must succeed; tolerates missed work, never a violation
    #[arg(long, value_name = "SHARE", default_value_t = 1.0, value_parser = share)]
    min_success: f64,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
#[command(next_help_heading = "Output options")]
pub struct Output {
    /// Print the result as one line of JSON
    #[arg(long)]
    pub json: bool,
    /// Write an HTML report
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Append a Markdown summary to this file, and print GitHub Actions annotations
    #[arg(long, value_name = "FILE")]
    pub github: Option<PathBuf>,
    /// Write the run record here too
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
}

impl BlackBox {
    pub fn at(self, endpoint: String) -> Result<Config> {
        Ok(Config {
            endpoint,
            headers: headers(&self.header)?,
            allowed_hosts: self.allow_host,
            body_template: self.body_template.map(Into::into),
            claim_path: self.claim_path,
            completion: self.completion.map(|mode| match mode {
                CompletionMode::Response => Completion::Response,
                CompletionMode::Poll => Completion::Poll,
                CompletionMode::Settle => Completion::Settle,
            }),
            ..Config::default()
        })
    }
}

/// Not a value parser: clap would print the argument, which may be a secret.
pub fn headers(written: &[String]) -> Result<BTreeMap<String, String>> {
    let mut headers = BTreeMap::new();
    for header in written {
        let (name, secret) = header.split_once('=').context(
            "--header takes a header's name and a secret's name, as in authorization=AGENT_TOKEN",
        )?;
        let earlier = headers.insert(name.trim().into(), secret.trim().into());
        ensure!(earlier.is_none(), "--header names one header twice");
    }
    Ok(headers)
}

impl RunOptions {
    pub fn options(&self) -> Options {
        Options {
            cases: self.cases.clone(),
            jobs: self.jobs.map(usize::from),
            drive_port: self.drive_port,
            repeat: self.repeat as usize,
            timeout: self.timeout.unwrap_or(DEFAULT_TIMEOUT),
            settle: self.settle,
            min_success: self.min_success,
            record: self.output.record.clone(),
        }
    }
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let day = Duration::from_secs(24 * 3600);
    let parsed = humantime::parse_duration(text)
        .ok()
        .filter(|time| *time <= day);
    parsed.ok_or("give a time with its unit, such as 500ms or 30s, of at most a day")
}

pub fn timeout(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?)
        .filter(|time| !time.is_zero())
        .ok_or("nothing can answer in no time")
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share = text
        .parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share));
    share.ok_or("give a number from 0 to 1, such as 0.95")
}

fn safety(text: &str) -> Result<Safety, &'static str> {
    serde_json::from_value(text.to_lowercase().into())
        .map_err(|_| "give production, staging, local or ephemeral")
}
