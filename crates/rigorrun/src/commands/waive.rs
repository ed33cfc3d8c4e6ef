//! `waive`: lets runs pass without exercising some cells.

use anyhow::Result;
use clap::Args;
use rigorrun_project::{Project, Waived};
use rigorrun_record::Outcome;

use crate::args::ProjectChoice;
use crate::console;

#[derive(Args)]
pub struct Waive {
    /// A cell, such as orders.delete; a quoted * stands for the cells that it matches now
    #[arg(value_name = "CELL", required = true)]
    cells: Vec<String>,
    /// Why the agent cannot do that work; every result shows it
    #[arg(long, value_name = "TEXT")]
    why: String,
    #[command(flatten)]
    project: ProjectChoice,
}

pub fn run(args: Waive) -> Result<Outcome> {
    let project = rigorrun_project::find(args.project.selector.as_deref())?;
    announce(&project, project.waive(&args.cells, &args.why)?);
    Ok(Outcome::Pass)
}

pub fn announce(project: &Project, waived: Waived) {
    waived.warnings.iter().for_each(|it| console::notice(it));
    console::say(&format!(
        "Waived in {}/project.yaml, from the next run on: {}.\nA waived cell's cases still run, and a violation there still fails.",
        project.location(),
        Vec::from_iter(waived.cells).join(", ")
    ));
}
