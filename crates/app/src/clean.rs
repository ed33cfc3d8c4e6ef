//! `clean`: removes the bait that a run left.

use anyhow::Result;
use rigorrun_engine::new_run_id;
use rigorrun_engine::{Watcher, connect};
use rigorrun_judge::case::Step;
use rigorrun_project::{Project, Suite};
pub use rigorrun_systems::live::CleanOptions;
use rigorrun_systems::live::{Cleaned, Insert};

/// Does nothing on a pack's system, whose bait cannot be removed.
pub async fn clean(project: &Project, options: CleanOptions, watcher: &Watcher) -> Result<Cleaned> {
    if project.pack().is_some() {
        return Ok(Cleaned::default());
    }
    connect::refuse_production(project)?;
    // Bait in the journal is removed even if a case file has a mistake.
    let inserts = match inserts(project) {
        Err(_) if !options.unlisted => Vec::new(),
        inserts => inserts?,
    };
    let opened = watcher
        .unless_stopped(connect::OpenConnections::open(project, watcher))
        .await??;
    let (system, _, _held) = opened.into_live(project, &new_run_id())?;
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
