//! Tries cases' bait in transactions that are rolled back.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use rigorrun_engine::connect::OpenConnections;
use rigorrun_engine::{Watcher, fresh_values};
use rigorrun_judge::case::{Case, Step};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_project::{Project, Safety};
use rigorrun_systems::SystemError;
use rigorrun_systems::live::{Live, TriedRecord};

/// `None` if the case's steps cannot be tried. Otherwise its records, or why the database refuses them.
pub(crate) async fn try_case(
    system: &Live,
    case: &Case,
) -> Result<Option<Result<Vec<TriedRecord>, Diagnostic>>> {
    if !can_be_tried(case) {
        return Ok(None);
    }
    match system.try_bait(&case.arrange, &fresh_values(case)).await {
        Ok(records) => Ok(Some(Ok(records))),
        Err(SystemError::Refused(why)) => Ok(Some(Err(Diagnostic::new(why).masked()))),
        Err(error) => Err(error.into()),
    }
}

fn can_be_tried(case: &Case) -> bool {
    (case.arrange.iter()).all(|it| matches!(it.step, Step::Clone { .. } | Step::Lookup { .. }))
}

/// Fails if the database refuses every kind of clone that these cases need, as it does for a role
/// that may only read. Each of their attempts would be undetermined. No `ids` stand for all cases.
pub async fn require_some(project: &Project, ids: &[String], watcher: &Watcher) -> Result<()> {
    // A reset may be what makes the rows to clone.
    if project.pack().is_some()
        || project.safety == Safety::Production
        || project.spec.reset.is_some()
    {
        return Ok(());
    }
    let mut cases = Vec::from_iter(project.list_cases().cases.into_iter().map(|it| it.case));
    let mut kinds = BTreeSet::new();
    cases.retain(|case| {
        let clones = case
            .arrange
            .iter()
            .filter(|it| matches!(it.step, Step::Clone { .. }));
        let tables = Vec::from_iter(clones.filter_map(|it| Some(it.step.table()?.to_owned())));
        let is_chosen = ids.is_empty() || ids.contains(&case.id);
        is_chosen
            && can_be_tried(case)
            && !tables.is_empty()
            && kinds.insert((tables, case.cell.clone()))
    });
    if cases.is_empty() {
        return Ok(());
    }
    let opened = watcher
        .unless_stopped(OpenConnections::open(project, watcher))
        .await??;
    let (system, _secrets, _locks) = opened.into_live(project, "bait")?;
    let mut first = None;
    for case in &cases {
        match try_case(&system, case).await? {
            Some(Err(why)) => drop(first.get_or_insert(why)),
            _ => return Ok(()),
        }
    }
    let advice = ". If its role may only read, let it insert and delete too; or write the cases \
                  again, and they will ask about real records.";
    bail!(
        Diagnostic::new("The database takes no bait, so no ticket was sent: ")
            .and(first.unwrap_or_default())
            .and(advice)
    )
}
