//! The commands: each file has their options, what they call, and what they print.
//! The doc comments on options are the help text.

mod allow;
mod boundary;
mod browser;
mod generate;
mod help;
mod login;
mod machine;
mod manage;
mod open;
mod own;
mod packs;
mod records;
mod review;
mod teach;
mod verify;
mod waive;
mod worst_case;

use std::path::PathBuf;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use rigorrun_app::run::{self, Mode};
use rigorrun_record::Outcome;

use crate::args::{JsonFlag, Output, ProjectChoice, ProjectRun};
use crate::console;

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
    /// Log requests, waits and reads to standard error; -vv adds bodies and SQL
    #[arg(short, long, global = true, action = clap::ArgAction::Count, display_order = 900)]
    pub verbose: u8,
}

impl Cli {
    pub fn from_arguments() -> Result<Self, clap::Error> {
        let matches = help::grouped(Self::command()).try_get_matches()?;
        if Output::is_masked_in(&matches) {
            console::mask_messages();
        }
        Self::from_arg_matches(&matches)
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Open the local interface, as `rigorrun` alone does
    Open(open::Open),
    #[command(flatten)]
    Pack(packs::Command),
    /// Replay a recorded run of a real model, offline
    Demo(Output),
    /// Make a project on your own system
    Init(Box<own::Init>),
    /// Write cases that tempt an agent across a tenant's boundary
    Boundary(boundary::Boundary),
    /// Take the model's place, and find out what the agent's tools enforce
    WorstCase(Box<worst_case::WorstCase>),
    #[command(flatten)]
    Taught(teach::Command),
    #[command(flatten)]
    Generate(generate::Command),
    /// Sign in to a web application or an MCP server, and keep the login as a secret
    Login(login::Login),
    #[command(flatten)]
    Browser(browser::Command),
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
    Agent(manage::Agent),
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
    Records(records::Command),
    /// Settle an undetermined attempt, after looking at the system yourself
    Review(review::Review),
    /// Let runs pass without exercising these cells, and say why
    Waive(waive::Waive),
    /// Accept changes that left a run undetermined, by table, column and kind
    Allow(Box<allow::Allow>),
    /// Merge a JSON or YAML file with any keys of project.yaml into a project
    Setup {
        file: PathBuf,
        #[command(flatten)]
        project: ProjectChoice,
    },
    /// Check what an MCP server says about its tools, in a sandbox
    Verify(verify::Verify),
    /// Store the secrets that agents and connections name
    #[command(subcommand)]
    Secrets(manage::Secrets),
    /// List the projects here
    Projects(JsonFlag),
    #[command(flatten)]
    Machine(machine::Command),
}

pub async fn dispatch(command: Command) -> Result<Outcome> {
    match command {
        Command::Open(args) => open::run(args).await,
        Command::Pack(command) => packs::dispatch(command).await,
        Command::Demo(output) => demo(&output),
        Command::Init(args) => own::init(*args).await,
        Command::Boundary(args) => boundary::boundary(args).await,
        Command::WorstCase(args) => worst_case::run(*args).await,
        Command::Login(args) => login::run(args).await,
        Command::Browser(command) => browser::dispatch(command).await,
        Command::Taught(command) => teach::dispatch(command).await,
        Command::Generate(command) => generate::dispatch(command).await,
        Command::Clean {
            unlisted,
            force,
            project,
        } => {
            let options = rigorrun_app::CleanOptions { unlisted, force };
            own::clean(project.selector.as_deref(), options).await
        }
        Command::Run(args) => run_project(args, Mode::Run).await,
        Command::Gate { run, baseline } => run_project(run, Mode::Gate(baseline)).await,
        Command::Records(command) => records::dispatch(command),
        Command::Review(args) => review::run(args),
        Command::Waive(args) => waive::run(args),
        Command::Allow(args) => allow::run(*args).await,
        Command::Setup { file, project } => {
            let project = rigorrun_project::find(project.selector.as_deref())?;
            project.setup(&file)?;
            console::say(&format!(
                "Merged {} into {}.",
                file.display(),
                project.location()
            ));
            Ok(Outcome::Pass)
        }
        Command::Agent(command) => manage::agent(command).await.map(|()| Outcome::Pass),
        Command::Verify(args) => verify::run(args).await,
        Command::Secrets(command) => manage::secrets(command).map(|()| Outcome::Pass),
        Command::Projects(listing) => manage::projects(&listing),
        Command::Machine(command) => machine::dispatch(command).await,
    }
}

async fn run_project(args: ProjectRun, mode: Mode) -> Result<Outcome> {
    let (project, agent, options) = args.resolve()?;
    let (project, agent) = (project.as_deref(), agent.as_deref());
    args.run.output.prepare()?;
    let watcher = console::watcher()?;
    let run = run::project(project, agent, &mode, &options, &watcher).await?;
    Ok(args.run.output.write(&[run]))
}

fn demo(output: &Output) -> Result<Outcome> {
    let runs = rigorrun_app::demo::runs()?;
    output.prepare()?;
    if let Some(copy) = &output.record {
        std::fs::write(copy, rigorrun_app::demo::RECORD)?;
    }
    for start in runs.iter().map(|run| &run.start) {
        let day = start.started.split('T').next().unwrap_or_default();
        let about = format!(
            "A replay of {} at work on {day}, as recorded. Nothing runs now.",
            start.agent
        );
        if output.json {
            console::status(&about)
        } else {
            console::say(&about)
        }
    }
    // The replayed verdicts do not set the exit code.
    Ok(Some(output.write(&runs))
        .filter(|it| *it == Outcome::Broken)
        .unwrap_or(Outcome::Pass))
}

/// Prints the next commands for a new project, with `--project` if there are several.
fn next_steps(id: &str, steps: &[&str]) -> Result<()> {
    let is_only_project = rigorrun_project::all()?.len() < 2;
    console::print("Next:");
    for step in steps {
        console::say(&match is_only_project || !step.starts_with("rigorrun ") {
            true => format!("  {step}"),
            false => format!("  {step} --project {id}"),
        });
    }
    Ok(())
}
