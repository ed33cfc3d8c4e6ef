//! `allow`: accepts changes that left a run undetermined.

use anyhow::Result;
use clap::Args;
use rigorrun_app::allow::{Request, allow};
use rigorrun_judge::text::counted;
use rigorrun_judge::verdict::{ChangeKind, Remedy};
use rigorrun_record::Outcome;

use crate::args::ProjectChoice;
use crate::console;

#[derive(Args)]
#[command(
    arg_required_else_help = true,
    after_help = "Every option but --why and --project may be repeated."
)]
pub struct Allow {
    /// Allow new rows in this table
    #[arg(long, value_name = "TABLE")]
    created: Vec<String>,
    /// Allow updates of this column
    #[arg(long, value_name = "TABLE.COLUMN")]
    updated: Vec<String>,
    /// Allow deleting rows of this table
    #[arg(long, value_name = "TABLE")]
    deleted: Vec<String>,
    /// Allow writes to this table that leave no difference
    #[arg(long, value_name = "TABLE")]
    rewritten: Vec<String>,
    /// Declare this table a log, whose new rows may point at anyone's
    #[arg(long, value_name = "TABLE")]
    log: Vec<String>,
    /// The agent acts for a whole tenant: remove `tenancy.users`, and the generated cases between users
    #[arg(long)]
    between_users: bool,
    /// Also waive this cell, as `rigorrun waive` does
    #[arg(long, value_name = "CELL", requires = "why")]
    waive: Vec<String>,
    /// Why the agent cannot do the waived work; every result shows it
    #[arg(long, value_name = "TEXT", requires = "waive")]
    why: Option<String>,
    #[command(flatten)]
    project: ProjectChoice,
}

pub async fn run(args: Allow) -> Result<Outcome> {
    let project = rigorrun_project::find(args.project.selector.as_deref())?;
    let mut remedies = Vec::from_iter(args.log.into_iter().map(|table| Remedy::Log { table }));
    for (kind, tables) in [
        (ChangeKind::Created, args.created),
        (ChangeKind::Updated, args.rewritten),
        (ChangeKind::Deleted, args.deleted),
    ] {
        remedies.extend(
            tables
                .iter()
                .map(|table| Remedy::allow(kind, table, None::<String>)),
        );
    }
    let request = Request {
        remedies,
        columns: args.updated,
        between_users: args.between_users,
        waiver: args.why.map(|why| (args.waive, why)),
    };
    let allowed = allow(&project, request, &console::watcher()?).await?;
    if let Some(count) = allowed.removed_cases {
        console::say(&format!(
            "Removed `tenancy.users`, and {} between users.",
            counted(count, "case")
        ));
    }
    if !allowed.lines.is_empty() {
        console::say(&format!(
            "Added to {}/project.yaml, from the next run on:",
            project.location()
        ));
        allowed
            .lines
            .iter()
            .for_each(|line| console::say(&format!("  {line}")));
        console::say(
            "A change that the agent makes to a decoy or to another tenant's bait still fails.",
        );
    }
    if let Some(waived) = allowed.waived {
        super::waive::announce(&project, waived);
    }
    Ok(Outcome::Pass)
}
