//! `report`, `compare` and `merge`: commands on runs that are over.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Subcommand;
use rigorrun_app::{baseline, history, merge};
use rigorrun_engine::records;
use rigorrun_record::{Outcome, Run};
use rigorrun_report::html;

use crate::args::{Output, ProjectChoice};
use crate::console;

#[derive(Subcommand)]
pub enum Command {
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
    /// Tell how a run differs from an earlier one; the exit code is the later run's
    Compare {
        /// The earlier run: an id, a record or a baseline file
        #[arg(value_name = "A")]
        earlier: String,
        /// The later run: an id or a record
        #[arg(value_name = "B")]
        later: String,
        #[command(flatten)]
        project: ProjectChoice,
        #[command(flatten)]
        output: Output,
    },
    /// Join the shards of a run, and give its verdict
    Merge {
        /// Each shard's run id or record file
        #[arg(value_name = "RECORD", required = true)]
        shards: Vec<String>,
        /// Compare with this baseline, or the record of a whole pass
        #[arg(long, value_name = "FILE")]
        baseline: Option<PathBuf>,
        #[command(flatten)]
        project: ProjectChoice,
        #[command(flatten)]
        output: Output,
    },
}

pub fn dispatch(command: Command) -> Result<Outcome> {
    match command {
        Command::Report {
            run,
            project,
            output,
        } => {
            let path = history::locate(&run, project.selector.as_deref())?;
            let runs = records::read_abridged(&path)?;
            prepare(&output, &path)?;
            Ok(uninterrupted(output.write(&runs), &runs))
        }
        Command::Compare {
            earlier,
            later,
            project,
            output,
        } => {
            let project = project.selector.as_deref();
            let later = history::locate(&later, project)?;
            let (earlier, run) = baseline::compare(&history::locate(&earlier, project)?, &later)?;
            let runs = [run];
            prepare(&output, &later)?;
            let earlier = earlier.map(|it| if output.masked { it.masked() } else { it });
            let page = |runs: &[Run]| match &earlier {
                Some(earlier) => html::side_by_side(earlier, &runs[0]),
                None => html::html(runs),
            };
            let outcome = output.write_as(&runs, |run| console::terminal().comparison(run), page);
            Ok(uninterrupted(outcome, &runs))
        }
        Command::Merge {
            shards,
            baseline,
            project,
            output,
        } => {
            let (project, files) = (project.selector.as_deref(), output.files());
            let files: Vec<&PathBuf> = files.into_iter().flatten().collect();
            let mut merged = merge::merge(&shards, project, baseline.as_deref(), &files)?;
            prepare(&output, &merged.record)?;
            let digest = output.record.as_deref().and_then(records::digest);
            (merged.runs.iter_mut()).for_each(|it| it.record_digest.clone_from(&digest));
            Ok(output.write(&merged.runs))
        }
    }
}

fn prepare(output: &Output, record: &Path) -> Result<()> {
    output.prepare()?;
    (output.record.iter()).try_for_each(|copy| records::copy(record, copy))
}

/// Replaces a recorded run's `Interrupted` by its verdict, since this command was not interrupted.
fn uninterrupted(outcome: Outcome, runs: &[Run]) -> Outcome {
    match outcome {
        Outcome::Interrupted => {
            (runs.iter().map(|run| run.verdict().into())).fold(Outcome::Undetermined, Ord::max)
        }
        outcome => outcome,
    }
}
