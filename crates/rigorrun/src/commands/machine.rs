//! The commands that set up a machine: its tools, its shell and its editor.

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{CommandFactory, Subcommand};
use clap_complete::Shell;
use rigorrun_judge::record::Outcome;
use rigorrun_report::text::inline;
use rigorrun_runner::project;
use rigorrun_runner::schemas::{self, FileKind};

use crate::args::{Cli, ProjectChoice};
use crate::console;

#[derive(Subcommand)]
pub enum Command {
    /// Check this machine, and the projects here, without sending a ticket
    Doctor(ProjectChoice),
    /// Print the JSON Schema of a kind of file
    Schema {
        #[arg(required_unless_present = "write", value_parser = file_kinds())]
        kind: Option<FileKind>,
        /// Bring a project's copies of all three up to date
        #[arg(long, conflicts_with = "kind")]
        write: bool,
        #[command(flatten)]
        project: ProjectChoice,
    },
    /// Print the script that completes these commands in a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: Shell,
    },
}

fn file_kinds() -> impl TypedValueParser<Value = FileKind> {
    PossibleValuesParser::new(FileKind::ALL.map(FileKind::name)).try_map(|name| {
        let named = FileKind::ALL.into_iter().find(|it| it.name() == name);
        named.ok_or("no such kind")
    })
}

pub async fn dispatch(command: Command) -> Result<Outcome> {
    match command {
        Command::Doctor(project) => return doctor(project.selector.as_deref()).await,
        Command::Schema {
            kind: Some(kind), ..
        } => console::print(&kind.schema()),
        Command::Schema { project, .. } => {
            let project = project::find(project.selector.as_deref())?;
            console::say(&format!("Wrote {}.", schemas::refresh(&project)?));
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "rigorrun", &mut script);
            console::print(String::from_utf8(script)?.trim_end());
        }
    }
    Ok(Outcome::Pass)
}

async fn doctor(project: Option<&str>) -> Result<Outcome> {
    let watcher = console::watcher()?;
    let examined = rigorrun_runner::doctor::examine(project, &watcher);
    let mut outcome = Outcome::Pass;
    for finding in watcher.unless_stopped(examined).await?? {
        console::print(&inline(&match finding.result {
            Ok(state) => format!("✓ {}: {state}", finding.subject),
            Err(error) => {
                outcome = Outcome::Broken;
                format!("✗ {}: {error:#}", finding.subject)
            }
        }));
    }
    Ok(outcome)
}
