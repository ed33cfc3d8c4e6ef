//! What would make every case of a job unfair to an agent.

use std::collections::BTreeSet;

use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::suggest;
use rigorrun_judge::verdict::Kind;

use super::book::{Job, Part, Presence};
use super::scene::writes;
use crate::graph;

pub(super) fn check(job: &Job, catalog: &Catalog) -> Result<(), String> {
    edited_columns_exist(job, catalog)?;
    changed_rows_can_be_found(job)
}

fn edited_columns_exist(job: &Job, catalog: &Catalog) -> Result<(), String> {
    for rule in job.rules.iter().filter(|it| it.edits().1) {
        for term in rule.test.terms() {
            let Some(part) = job.part(&term.row) else {
                continue;
            };
            let columns = &graph::table(catalog, &part.table)?.columns;
            let names = || columns.iter().map(|it| &it.name);
            let column = term.column.split('.').next().unwrap_or_default();
            if !names().any(|it| it == column || *it == term.column) {
                let (id, fix) = (&rule.id, suggest::instead(column, names()));
                return Err(format!(
                    "{id} names `{column}`, which {} lacks; {fix}",
                    part.table
                ));
            }
        }
    }
    Ok(())
}

/// An agent that may choose any row, such as a free locker, would rightly change a real one.
fn changed_rows_can_be_found(job: &Job) -> Result<(), String> {
    let is_made = |part: &&Part| part.is == Presence::Existing && part.key.is_empty();
    let made = || job.rows.iter().filter(is_made);
    let named = job.inputs.iter().filter_map(|it| it.names.as_ref());
    let mut found: BTreeSet<&String> = named.map(|term| &term.row).collect();
    let links: Vec<_> = made()
        .flat_map(|part| part.links.values().map(|to| [&part.name, &to.row]))
        .filter(|[_, to]| made().any(|it| it.name == **to))
        .collect();
    while let Some(link) = (links.iter()).find(|[a, b]| found.contains(a) != found.contains(b)) {
        found.extend(link);
    }
    let mut changed = writes(job)
        .into_iter()
        .filter(|it| it.kind != Kind::Created);
    match changed.find(|it| !job.picks && is_made(&it.part) && !found.contains(&it.part.name)) {
        Some(write) => Err(format!(
            "no input leads to the row of `{}` that the job changes, so an agent would take a real \
             one; teach it again with an input that names the row, or `ignore` a counter's table",
            write.part.table
        )),
        None => Ok(()),
    }
}
