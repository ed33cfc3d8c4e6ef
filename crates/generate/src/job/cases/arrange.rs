//! The `arrange` steps that put a fixture's rows in place.

use rigorrun_judge::case::{Arrange, Step};
use rigorrun_judge::catalog::TableInfo;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::schema::Link;
use rigorrun_judge::template;
use rigorrun_judge::value::{Row, each_string};
use serde_json::Value;

use super::privileges::without_privileges;
use super::system::SystemInfo;
use crate::access::Forbidden;
use crate::graph::{self, Graph};
use crate::job::fixture::{CaseFixture, FixtureRow};
use crate::job::history::forbidden;
use crate::job::rules::Term;
use crate::names::Name;
use crate::planner::{NewRow, Planner, Policy};
use crate::{hazard, samples, values};

const MAX_ROWS: usize = 300;

pub(super) fn steps(
    fixture: &CaseFixture,
    system: &SystemInfo,
) -> Result<Vec<Arrange>, Diagnostic> {
    if fixture.job.picks {
        return fixture
            .rows
            .iter()
            .map(|it| Ok(pick(it, system)?))
            .collect();
    }
    let mut rows = Vec::new();
    for fixture_row in fixture.rows.iter().filter(|it| !it.is_real) {
        rows.push(FixtureRow {
            row: without_privileges(fixture, fixture_row)?,
            ..fixture_row.clone()
        });
    }
    if rows.len() > MAX_ROWS {
        return Err(format!("it needs over {MAX_ROWS} rows").into());
    }
    let graph = Graph::new(system.catalog, &system.tenancy.links);
    let policy = JobPolicy {
        fixture,
        system,
        graph,
    };
    for FixtureRow { template, row, .. } in &rows {
        if policy
            .links(&template.table)
            .iter()
            .any(|link| contradicts_parent(link, row, &rows))
        {
            return Err(format!(
                "a foreign key of `{}` already rules that out",
                template.table
            )
            .into());
        }
    }
    let mut planner = Planner::new(&policy, system.tenancy, system.samples);
    while !rows.is_empty() {
        let next = take_next(&mut rows, system)?;
        planner.insert(&next.template.table, &next.name, next.row)?;
    }
    let step = |new: &NewRow| Ok(new.step(system.connection(&new.table)?));
    planner.rows.iter().map(step).collect()
}

fn pick(fixture_row: &FixtureRow, system: &SystemInfo) -> Result<Arrange, String> {
    let template = fixture_row.template;
    Ok(Arrange {
        from: Some(system.connection(&template.table)?.into()),
        name: Some(fixture_row.name.clone()),
        owner: None,
        is_decoy: false,
        step: Step::Pick {
            table: template.table.clone(),
            filter: template.key.clone(),
            secret: Vec::new(),
            is_read_only: false,
        },
    })
}

/// Removes a row that refers to none of the others. A cycle is broken by emptying nullable links.
fn take_next<'a>(
    rows: &mut Vec<FixtureRow<'a>>,
    system: &SystemInfo,
) -> Result<FixtureRow<'a>, String> {
    let pending = Vec::from_iter(rows.iter().map(|it| it.name.clone()));
    let must_wait = |value: &Value| {
        let is_pending =
            |name: &String| pending.iter().any(|it| name.split('.').next() == Some(it));
        template::names(value).iter().any(is_pending)
    };
    let is_ready = |it: &FixtureRow| !it.row.values().any(must_wait);
    let can_break_cycle = |it: &FixtureRow| {
        let mut columns = system
            .catalog
            .get(&it.template.table)
            .into_iter()
            .flat_map(|it| &it.columns);
        columns.all(|column| column.nullable || !it.row.get(&column.name).is_some_and(must_wait))
    };
    let next = (rows.iter().position(is_ready)).or_else(|| rows.iter().rposition(can_break_cycle));
    let mut next = rows.remove(next.ok_or("the required links between its rows form a cycle")?);
    for value in next.row.values_mut().filter(|it| must_wait(it)) {
        *value = Value::Null;
    }
    Ok(next)
}

/// Whether one column of a composite link refers to a parent that another of its columns disagrees with.
fn contradicts_parent(link: &Link, row: &Row, rows: &[FixtureRow]) -> bool {
    let pairs = || link.columns.iter().zip(&link.target_columns);
    rows.iter()
        .filter(|it| it.template.table == link.target)
        .any(|parent| {
            let refers = |(column, key): (&String, &String)| {
                row.get(column) == Some(&Term::of(&parent.name, key).placeholder())
            };
            let differs = |(column, key): (&String, &String)| {
                let both = row.get(column).zip(parent.row.get(key));
                !refers((column, key)) && both.is_some_and(|(a, b)| a != b)
            };
            pairs().any(refers) && pairs().any(differs)
        })
}

/// A job's rows come with the links that the demonstration showed, so only required ones are added.
struct JobPolicy<'a> {
    fixture: &'a CaseFixture<'a>,
    system: &'a SystemInfo<'a>,
    graph: Graph,
}

impl Policy for JobPolicy<'_> {
    fn insertable(&self, table: &str) -> Result<&TableInfo, Diagnostic> {
        let system = self.system;
        let info = graph::table(system.catalog, table)?;
        if let Some(forbidden) = forbidden(system.catalog, system.tenancy, table) {
            return Err(format!(
                "{}; if that row is not part of the job, `ignore` what changed in it and teach the job again",
                forbidden.reason(table)
            ).into());
        }
        let is_allowed = system.allowed_tables.iter().any(|it| it == table)
            || self
                .fixture
                .writes
                .iter()
                .any(|it| it.template.table == table);
        match hazard::in_table(table, info, true) {
            Some(hazard) if !is_allowed && !hazard.is_credential() => Err(hazard.refusal(table)),
            _ => Ok(info),
        }
    }

    fn links(&self, table: &str) -> Vec<&Link> {
        self.graph
            .links_of(table)
            .iter()
            .filter(|it| it.when.is_none())
            .collect()
    }

    /// A real row of a framework's table, such as a content type, provided that it grants nothing.
    fn existing_parent(&self, link: &Link) -> Result<Option<Vec<Value>>, String> {
        let (system, table) = (self.system, &link.target);
        let is_shared = forbidden(system.catalog, system.tenancy, table) == Some(Forbidden::Shared);
        let grants = Name::of_table(table).has("permission privilege group");
        let row = samples::rows(system.samples, table)
            .first()
            .filter(|_| is_shared && !grants);
        let keys = link.target_columns.iter();
        Ok(row.map(|row| {
            keys.map(|it| row.get(it).cloned().unwrap_or_default())
                .collect()
        }))
    }

    fn row_name(&self, table: &str) -> String {
        format!("some_{}", Name::of_table(table).ascii())
    }

    /// A job's row lists the columns that were empty, so the others should get a value if they can.
    fn fill(&self, new: &NewRow, info: &TableInfo, samples: &[Row]) -> Result<Row, String> {
        let mut strict = info.clone();
        for column in strict
            .columns
            .iter_mut()
            .filter(|it| hazard::in_column(it).is_none())
        {
            column.nullable &= Name::of(&column.name).is_outside();
        }
        let fill = |info| values::fill(&new.table, info, samples, &new.name, &new.row);
        fill(&strict).or_else(|_| fill(info)).map(without_markers)
    }
}

/// The agent is meant to work on these rows, so quoting them is not a leak.
fn without_markers(mut row: Row) -> Row {
    for value in row.values_mut() {
        each_string(value, &mut |text| {
            *text = text.replace("{{marker.", "{{fresh.")
        });
    }
    row
}

/// Gives each input that the job stores verbatim a fresh value in its column's format.
pub(super) fn format_inputs(fixture: &mut CaseFixture, system: &SystemInfo) {
    for input in &fixture.job.inputs {
        let formatted = input.like.as_ref().and_then(|like| {
            let table = &fixture.job.template(&like.row)?.table;
            let mut info = system.catalog.get(table)?.clone();
            info.columns.retain(|it| it.name == like.column);
            info.columns.first_mut()?.nullable = false;
            (info.key, info.unique) = (Vec::new(), vec![vec![like.column.clone()]]);
            let samples = samples::rows(system.samples, table);
            let row = values::fill(table, &info, samples, "given", &Row::new()).ok()?;
            without_markers(row).remove(&like.column)
        });
        if let Some(value) = formatted.filter(|_| fixture.inputs[&input.name] != "") {
            fixture.set_input(&input.name, value);
        }
    }
}
