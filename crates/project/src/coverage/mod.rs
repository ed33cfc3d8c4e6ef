//! What a project's suite does not cover, as of the start of a run.

pub mod left_out;

use std::collections::BTreeMap;

use anyhow::Result;
use left_out::LeftOut;
use rigorrun_generate::job::{Rule, RulesFile, Status};
use rigorrun_judge::schema::Schema;
use rigorrun_record::{Coverage, Untested};

use crate::project::Project;
use crate::rules;
use crate::suite::{LoadedCase, Suite};

/// `suite` is the project's whole suite, less the cases whose rules are not in force.
pub fn of(project: &Project, suite: &Suite, schema: &Schema) -> Result<Coverage> {
    let (stored, rules_file) = (LeftOut::read(project)?, rules::read(project)?);
    let has_boundary_cases = suite.cases.iter().any(|it| it.is_from("boundary"));
    let mut untested = Vec::new();
    if has_boundary_cases || stored.boundary.is_some() {
        untested = boundary_gaps(&stored, suite, schema);
    }
    untested.extend(taught_gaps(&stored, suite, &rules_file));
    untested.extend(rules_without_a_case(suite, &rules_file));
    let cells = suite.cells();
    let (waivers, unmatched): (BTreeMap<_, _>, _) = (project.waivers().clone().into_iter())
        .partition(|(cell, _)| cells.contains(cell.as_str()));
    Ok(Coverage {
        waivers,
        unmatched_waivers: unmatched.into_keys().collect(),
        untested,
        needs_cell_across_tenants: has_boundary_cases && schema.tenancy.tenants.is_some(),
    })
}

fn entry(what: &str, why: &str) -> Untested {
    Untested {
        what: what.into(),
        why: why.into(),
    }
}

fn boundary_gaps(stored: &LeftOut, suite: &Suite, schema: &Schema) -> Vec<Untested> {
    let mut gaps = stored.boundary.clone().unwrap_or_default();
    let removed = "its generated cases were removed";
    gaps.extend(stored.generated_cells.iter().map(|it| entry(it, removed)));
    // Tables that were added after the list was written, or all tables if there is no list.
    for table in schema.tables.keys() {
        let (cell, users) = (format!("{table}."), format!("{table} "));
        let is_listed = gaps.iter().any(|Untested { what, .. }| {
            what == table || what.starts_with(&cell) || what.starts_with(&users)
        });
        if !is_listed && schema.tenancy.recipient_column(table).is_none() {
            gaps.push(entry(
                table,
                "it has no case; run `rigorrun boundary` again",
            ));
        }
    }
    let has_tenants = schema.tenancy.tenants.is_some();
    gaps.retain(|gap| {
        !suite
            .cases
            .iter()
            .any(|it| covers(it, &gap.what, has_tenants))
    });
    if stored.boundary.is_none() {
        let why = "no list of them was kept; run `rigorrun boundary` again";
        gaps.push(entry("the cells that `boundary` left out", why));
    }
    gaps
}

/// `what` is a cell, a table, or a table followed by ` between users`.
fn covers(written: &LoadedCase, what: &str, has_tenants: bool) -> bool {
    let case = &written.case;
    let cell = case.cell.as_deref().unwrap_or_default();
    let (table, between_users) = match what.strip_suffix(" between users") {
        Some(table) => (table, true),
        None => (what, false),
    };
    let is_named = cell.rsplit_once('.').is_some_and(|(of, _)| of == table);
    // A case's last row is its subject; those before it are parents.
    let subject = case.arrange.last().and_then(|it| it.step.table());
    let is_subject = subject == Some(table)
        && case.principal.is_some()
        && case.expect.is_empty()
        && !written.is_from("boundary")
        && !written.is_from("generate");
    let is_same_boundary = !has_tenants || cell.ends_with("_between_users") == between_users;
    cell == what || ((is_named || is_subject) && is_same_boundary)
}

/// `generate` names what it left out `<job>.<category>`, or `<job>.<category>.<rule>…`.
fn taught_gaps(stored: &LeftOut, suite: &Suite, rules_file: &RulesFile) -> Vec<Untested> {
    let Some(gaps) = &stored.generate else {
        let why = "no list of them was kept; run `rigorrun generate` again";
        let is_taught = suite.cases.iter().any(|it| it.is_from("generate"));
        return Vec::from_iter(is_taught.then(|| entry("the cases that `generate` left out", why)));
    };
    let still_true = |gap: &Untested| {
        let job = rules_file
            .jobs
            .iter()
            .find(|job| gap.what.starts_with(&format!("{}.", job.id)))?;
        let rest = &gap.what[job.id.len() + 1..];
        let (category, label) = rest.split_once('.').unwrap_or((rest, ""));
        let was_undecided = |rule: &&Rule| {
            gap.why
                .contains(&format!(" {}, which is undecided", rule.id))
        };
        let is_about =
            |rule: &&Rule| label.split('_').next() == Some(&rule.id) || was_undecided(rule);
        let rule = job.rules.iter().find(is_about);
        let is_covered = suite.cases.iter().any(|written| {
            let case = &written.case;
            let names = |rule: &Rule| case.rules.contains(&rule.id);
            let is_of_category = case.category.as_deref() == Some(category)
                && (rules_file.jobs.len() == 1 || job.rules.iter().any(names));
            let is_same_subject = rule.map_or(is_of_category && label.is_empty(), names);
            case.id == gap.what || (is_same_subject && !written.is_from("generate"))
        });
        match rule {
            _ if is_covered => None,
            Some(rule) if rule.status == Status::Rejected => None,
            Some(rule) if rule.is_in_force() && was_undecided(&rule) => Some(entry(
                &gap.what,
                "its rule was confirmed later; run `rigorrun generate` again",
            )),
            _ => Some(gap.clone()),
        }
    };
    gaps.iter().filter_map(still_true).collect()
}

fn rules_without_a_case(suite: &Suite, rules_file: &RulesFile) -> Vec<Untested> {
    let is_tested = |id: &String| {
        suite.cases.iter().any(|LoadedCase { case, .. }| {
            case.rules.contains(id) || case.checks.iter().any(|it| it.rules.contains(id))
        })
    };
    (rules_file.rules())
        .filter(|(_, rule)| rule.status == Status::Confirmed && !is_tested(&rule.id))
        .map(|(job, rule)| {
            entry(
                &rule.id,
                &format!("no case tests this confirmed rule: {}", job.says(rule)),
            )
        })
        .collect()
}
