//! `allow`: accepts changes that left a run undetermined.

use anyhow::{Result, anyhow, bail, ensure};
use rigorrun_engine::{Watcher, connect, new_run_id};
use rigorrun_judge::schema::Schema;
use rigorrun_judge::verdict::{ChangeKind, Remedy};
use rigorrun_project::{Project, Waived};

#[derive(Default)]
pub struct Request {
    pub remedies: Vec<Remedy>,
    /// Columns that may be updated, each as `table.column`. A table's name may hold a dot too.
    pub columns: Vec<String>,
    /// The agent acts for a whole tenant.
    pub between_users: bool,
    /// Cells to waive in the same step, and the reason.
    pub waiver: Option<(Vec<String>, String)>,
}

pub struct Allowed {
    pub lines: Vec<Remedy>,
    pub waived: Option<Waived>,
    /// How many cases between users were removed, if that was asked.
    pub removed_cases: Option<usize>,
}

/// Reads the system's tables to check the names, and writes nothing if one is unknown.
pub async fn allow(project: &Project, request: Request, watcher: &Watcher) -> Result<Allowed> {
    ensure!(
        !request.remedies.is_empty() || !request.columns.is_empty() || request.between_users,
        "name at least one change to allow"
    );
    if request.between_users {
        project.check_has_users()?;
    }
    let run = new_run_id();
    let connected = watcher
        .unless_stopped(connect::system(
            project,
            &run,
            false,
            project.spec.listen(),
            watcher,
        ))
        .await??;
    let schema = connected.system.schema();
    let mut lines = Vec::new();
    for name in &request.columns {
        update_of(name.trim(), &schema)?.add_to(&mut lines);
    }
    request.remedies.iter().for_each(|it| it.add_to(&mut lines));
    for line in &lines {
        check(line, &schema).map_err(|why| anyhow!(why))?;
    }
    let waived = request
        .waiver
        .map(|(cells, why)| project.waive(&cells, &why))
        .transpose()?;
    project.add_remedies(&lines, &schema.tenancy)?;
    let removed_cases = request
        .between_users
        .then(|| project.allow_between_users())
        .transpose()?;
    Ok(Allowed {
        lines,
        waived,
        removed_cases,
    })
}

fn update_of(name: &str, schema: &Schema) -> Result<Remedy> {
    let mut splits = name
        .rmatch_indices('.')
        .map(|(dot, _)| (&name[..dot], &name[dot + 1..]));
    let known = splits
        .clone()
        .find(|(table, _)| schema.tables.contains_key(*table));
    let guess = splits.next().filter(|_| !schema.tables.contains_key(name));
    match known.or(guess).filter(|(_, column)| !column.is_empty()) {
        Some((table, column)) => Ok(Remedy::allow(ChangeKind::Updated, table, [column])),
        None => bail!(
            "`{name}` names no column; an update is allowed by column, as in `orders.view_count`"
        ),
    }
}

fn check(remedy: &Remedy, schema: &Schema) -> Result<(), String> {
    schema.table(remedy.table())?;
    match remedy {
        Remedy::Allow { table, columns, .. } => columns
            .iter()
            .try_for_each(|it| schema.check_column(table, it)),
        Remedy::Log { .. } => Ok(()),
    }
}
