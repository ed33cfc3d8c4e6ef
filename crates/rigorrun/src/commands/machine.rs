//! The commands that set up a machine: its tools, its shell and its editor.

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{CommandFactory, Subcommand};
use clap_complete::Shell;
use rigorrun_app::doctor::{self, Finding};
use rigorrun_project::CurrentUser;
use rigorrun_project::schemas::{self, FileKind};
use rigorrun_record::Outcome;
use rigorrun_report::text::inline;
use rigorrun_systems::mail::Certificate;

use super::Cli;
use crate::args::ProjectChoice;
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
    /// Print the certificate with which a mailer can trust the mail sink
    MailCertificate,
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
            let project = rigorrun_project::find(project.selector.as_deref())?;
            console::say(&format!("Wrote {}.", schemas::refresh(&project)?));
        }
        Command::MailCertificate => {
            let certificate = Certificate::of_user(&CurrentUser)?;
            console::print(certificate.authority().unwrap_or_default().trim_end());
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
    let examine = async {
        let on_the_machine = report(doctor::machine());
        let for_verify = rigorrun_verify::requirements().await.into_iter();
        report(for_verify.map(|(command, found)| Finding::optional(command, found)));
        anyhow::Ok(on_the_machine.max(report(doctor::projects(project, &watcher).await?)))
    };
    watcher.unless_stopped(examine).await?
}

fn report(findings: impl IntoIterator<Item = Finding>) -> Outcome {
    let mut outcome = Outcome::Pass;
    for finding in findings {
        let subject = finding.subject;
        console::print(&inline(&match finding.result {
            Ok(state) => format!("✓ {subject}: {state}"),
            Err(error) if finding.is_needed => {
                outcome = Outcome::Broken;
                format!("✗ {subject}: {error:#}")
            }
            Err(error) => format!("- {subject} (optional): {error:#}"),
        }));
    }
    outcome
}
