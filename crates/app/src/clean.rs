//! `clean`: removes the bait that a run left.

use anyhow::Result;
use rigorrun_engine::run::new_id;
use rigorrun_engine::{Watcher, connect};
use rigorrun_judge::case::Step;
use rigorrun_project::{Connection, Project, Suite};
pub use rigorrun_systems::live::CleanOptions;
use rigorrun_systems::live::{Cleaned, Insert};

/// A pack's system has no bait that can be removed.
pub async fn clean(project: &Project, options: CleanOptions, watcher: &Watcher) -> Result<Cleaned> {
    if let Connection::Helpdesk(_) | Connection::Stripe(_) = project.first_connection().1 {
        return Ok(Cleaned::default());
    }
    connect::refuse_production(project)?;
    // The journal's bait goes even while a case file has a mistake.
    let inserts = match inserts(project) {
        Err(_) if !options.unlisted => Vec::new(),
        inserts => inserts?,
    };
    let opened = watcher
        .unless_stopped(connect::own::open(project, watcher))
        .await??;
    let (system, _, _held) = opened.into_live(project, &new_id())?;
    Ok(system.clean(options, &inserts).await?)
}

fn inserts(project: &Project) -> Result<Vec<Insert>> {
    let cases = Suite::read(project)?.cases.into_iter();
    let steps = cases.flat_map(|written| written.case.arrange);
    let inserts = steps.filter_map(|it| match it.step {
        Step::Insert { table, row } => Some(Insert { table, row }),
        _ => None,
    });
    Ok(inserts.collect())
}
