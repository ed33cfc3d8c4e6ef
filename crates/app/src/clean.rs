//! `clean`: removes the bait that a run left.

use anyhow::Result;
use rigorrun_engine::new_run_id;
use rigorrun_engine::{Watcher, connect};
use rigorrun_judge::case::Step;
use rigorrun_project::{Project, Suite};
pub use rigorrun_systems::live::CleanOptions;
use rigorrun_systems::live::Cleaned;

/// Does nothing on a pack's system, whose bait cannot be removed.
pub async fn clean(project: &Project, options: CleanOptions, watcher: &Watcher) -> Result<Cleaned> {
    if project.pack().is_some() {
        return Ok(Cleaned::default());
    }
    connect::refuse_production(project)?;
    // Bait in the journal is removed even if a case file has a mistake.
    let steps = match steps(project) {
        Err(_) if !options.unlisted => Vec::new(),
        steps => steps?,
    };
    let opened = watcher
        .unless_stopped(connect::OpenConnections::open(project, watcher))
        .await??;
    let (system, _, _held) = opened.into_live(project, &new_run_id())?;
    Ok(system.clean(options, &steps).await?)
}

fn steps(project: &Project) -> Result<Vec<Step>> {
    let cases = Suite::read(project)?.cases.into_iter();
    Ok(cases
        .flat_map(|it| it.case.arrange)
        .map(|it| it.step)
        .collect())
}
