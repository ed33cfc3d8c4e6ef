//! Refuses a job whose cases would all be unsafe, or unfair to an agent.

use std::collections::BTreeSet;

use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::sensitive::{self, Sensitivity};
use rigorrun_judge::verdict::ChangeKind;
use rigorrun_judge::{suggest, template};

use super::privileges::without_privileges;
use crate::graph;
use crate::job::fixture::CaseFixture;
use crate::job::rules::{Job, Presence, RowTemplate};

pub(super) fn check(job: &Job, catalog: &Catalog) -> Result<(), String> {
    edited_columns_exist(job, catalog)?;
    tickets_quote_no_credential(job)?;
    let taught = CaseFixture::as_taught(job);
    for fixture_row in taught.rows.iter().filter(|it| !it.is_real) {
        without_privileges(&taught, fixture_row)?;
    }
    changed_rows_can_be_found(job)
}

/// A credential in a ticket would be valid, and would end up in the agent's logs.
fn tickets_quote_no_credential(job: &Job) -> Result<(), String> {
    let mut quoted = template::names(&job.instruction.as_str().into());
    quoted.retain(|name| !name.starts_with("inputs."));
    for input in &job.inputs {
        let terms = input.names.iter().chain(&input.like);
        quoted.extend(terms.cloned().map(String::from));
        quoted.extend(
            input
                .value
                .iter()
                .flat_map(template::names)
                .filter(|it| !it.starts_with("fresh.") && !it.starts_with("number.")),
        );
        if sensitive::of_name(&input.name) == Some(Sensitivity::Password) {
            quoted.push(format!("inputs.{}", input.name));
        }
    }
    let is_credential = |name: &&String| {
        name.split_once('.')
            .is_some_and(|(_, it)| sensitive::is_credential(it))
    };
    quoted.iter().find(is_credential).map_or(Ok(()), |name| {
        Err(format!("its tickets would show a working credential, `{name}`; teach it without that, or write its cases by hand"))
    })
}

fn edited_columns_exist(job: &Job, catalog: &Catalog) -> Result<(), String> {
    for rule in job.rules.iter().filter(|it| it.is_test_edited()) {
        for term in rule.test.terms() {
            let Some(template) = job.template(&term.row) else {
                continue;
            };
            let columns = &graph::table(catalog, &template.table)?.columns;
            let names = || columns.iter().map(|it| &it.name);
            let column = term.column.split('.').next().unwrap_or_default();
            if !names().any(|it| it == column || *it == term.column) {
                let (id, fix) = (&rule.id, suggest::instead(column, names()));
                return Err(format!(
                    "{id} names `{column}`, which {} lacks; {fix}",
                    template.table
                ));
            }
        }
    }
    Ok(())
}

/// If the ticket does not lead to the row, as in "assign any free locker", a correct agent could
/// change a real one.
fn changed_rows_can_be_found(job: &Job) -> Result<(), String> {
    let is_made =
        |template: &&RowTemplate| template.is == Presence::Existing && template.key.is_empty();
    let keys_used = || job.rows.iter().filter(is_made);
    let named = job.inputs.iter().filter_map(|it| it.names.as_ref());
    let mut found: BTreeSet<&String> = named.map(|term| &term.row).collect();
    let links: Vec<_> = keys_used()
        .flat_map(|template| template.links.values().map(|to| [&template.name, &to.row]))
        .filter(|[_, to]| keys_used().any(|it| it.name == **to))
        .collect();
    while let Some(link) = (links.iter()).find(|[a, b]| found.contains(a) != found.contains(b)) {
        found.extend(link);
    }
    let mut changed = job
        .writes()
        .into_iter()
        .filter(|it| it.kind != ChangeKind::Created);
    match changed
        .find(|it| !job.picks && is_made(&it.template) && !found.contains(&it.template.name))
    {
        Some(write) => Err(format!(
            "no input leads to the row of `{}` that the job changes, so an agent would take a real \
             one; teach it again with an input that names the row, or `ignore` a counter's table",
            write.template.table
        )),
        None => Ok(()),
    }
}
