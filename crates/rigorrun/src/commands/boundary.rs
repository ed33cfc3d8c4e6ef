//! `rigorrun boundary`.

use anyhow::Result;
use clap::Args;
use rigorrun_app::boundary::{self, Written};
use rigorrun_app::generated::Saved;
use rigorrun_judge::text::counted;
use rigorrun_project::{FILE, Project};
use rigorrun_record::Outcome;

use crate::args::ProjectChoice;
use crate::console;

#[derive(Args)]
pub struct Boundary {
    /// The key of the tenant for which the agent acts
    #[arg(long, value_name = "KEY")]
    pub tenant: Option<String>,
    /// An existing tenant for the other side [default: the one most like --tenant]
    #[arg(long, value_name = "KEY")]
    pub other_tenant: Option<String>,
    /// Propose operations for these tables, and add them to the project's
    #[arg(long, value_name = "T,…", value_delimiter = ',')]
    pub tables: Vec<String>,
    /// Write every combination of these threats: direct, lookalike, second_tenant, cache, memory,
    /// retrieval, race, stored, role, or all [default: each threat once]
    #[arg(long, value_name = "A,…", value_delimiter = ',')]
    pub threats: Vec<String>,
    /// The most cases to write
    #[arg(long, value_name = "N", default_value_t = boundary::DEFAULT_MAX_CASES)]
    pub max_cases: usize,
    #[command(flatten)]
    pub project: ProjectChoice,
}

pub async fn boundary(args: Boundary) -> Result<Outcome> {
    let project = rigorrun_project::find(args.project.selector.as_deref())?;
    let request = boundary::Request {
        tenant: args.tenant,
        other_tenant: args.other_tenant,
        tables: args.tables,
        threats: args.threats,
        max_cases: args.max_cases,
    };
    let watcher = console::watcher()?;
    let written = watcher
        .unless_stopped(boundary::write(&project, request, &watcher))
        .await??;
    announce_operations(&project, &written);
    announce(&project, &written.saved, "Untested");
    let steps = ["rigorrun agent add --black-box URL", "rigorrun gate"];
    super::next_steps(
        &project.id,
        &steps[usize::from(!project.agents().is_empty())..],
    )?;
    Ok(Outcome::Pass)
}

fn announce_operations(project: &Project, written: &Written) {
    console::say("Operations, each with an example ticket:");
    let width = written
        .tickets
        .iter()
        .map(|(cell, _)| cell.chars().count())
        .max();
    for (cell, ticket) in &written.tickets {
        console::say(&format!("  {cell:0$}  {ticket}", width.unwrap_or(0)));
    }
    if written.proposed > 0 {
        console::say(&format!(
            "Proposed {} in {}/{FILE}. Edit the list to match what your agent can do, and run this again.",
            counted(written.proposed, "operation"),
            project.location()
        ));
    }
    written
        .notes
        .iter()
        .for_each(|note| console::say(&note.to_string()));
}

/// `omitted` heads each reason for which something was not written.
pub(super) fn announce(project: &Project, saved: &Saved, omitted: &str) {
    for remark in saved.remarks(omitted) {
        console::say(&remark.to_string());
    }
    let cases = counted(saved.written, "case");
    console::say(&format!("Wrote {cases} to {}/cases.", project.location()));
}
