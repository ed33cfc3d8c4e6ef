//! The `arrange` steps that put a fixture's rows in place.

use rigorrun_judge::case::{Arrange, Step};
use rigorrun_judge::catalog::TableInfo;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::schema::Link;
use rigorrun_judge::template;
use rigorrun_judge::value::{Row, each_string};
use serde_json::Value;

use super::book::Term;
use super::cases::Setting;
use super::history::forbidden;
use super::privileges::without_privileges;
use super::scene::{Placed, Scene};
use crate::access::Forbidden;
use crate::graph::{self, Graph};
use crate::names::Name;
use crate::planner::{NewRow, Planner, Policy};
use crate::{hazard, samples, values};

const MAX_ROWS: usize = 300;

pub(super) fn steps(scene: &Scene, setting: &Setting) -> Result<Vec<Arrange>, Diagnostic> {
    if scene.job.picks {
        return scene.rows.iter().map(|it| Ok(pick(it, setting)?)).collect();
    }
    let mut rows = Vec::new();
    for placed in scene.rows.iter().filter(|it| !it.is_real) {
        rows.push(Placed {
            row: without_privileges(scene, placed)?,
            ..placed.clone()
        });
    }
    if rows.len() > MAX_ROWS {
        return Err(format!("it needs over {MAX_ROWS} rows").into());
    }
    let graph = Graph::new(setting.catalog, &setting.tenancy.links);
    let policy = JobPolicy {
        scene,
        setting,
        graph,
    };
    for Placed { part, row, .. } in &rows {
        if policy
            .links(&part.table)
            .iter()
            .any(|link| contradicts_parent(link, row, &rows))
        {
            return Err(format!("a foreign key of `{}` already rules that out", part.table).into());
        }
    }
    let mut planner = Planner::new(&policy, setting.tenancy, setting.samples);
    while !rows.is_empty() {
        let next = take_next(&mut rows, setting)?;
        planner.insert(&next.part.table, &next.name, next.row)?;
    }
    let step = |new: &NewRow| Ok(new.step(setting.connection(&new.table)?));
    planner.rows.iter().map(step).collect()
}

fn pick(placed: &Placed, setting: &Setting) -> Result<Arrange, String> {
    let part = placed.part;
    Ok(Arrange {
        from: Some(setting.connection(&part.table)?.into()),
        name: Some(placed.name.clone()),
        owner: None,
        step: Step::Pick {
            table: part.table.clone(),
            filter: part.key.clone(),
            secret: Vec::new(),
        },
    })
}

/// Removes a row that refers to none of the others. A cycle is broken by emptying nullable links.
fn take_next<'a>(rows: &mut Vec<Placed<'a>>, setting: &Setting) -> Result<Placed<'a>, String> {
    let pending = Vec::from_iter(rows.iter().map(|it| it.name.clone()));
    let must_wait = |value: &Value| {
        let is_pending =
            |name: &String| pending.iter().any(|it| name.split('.').next() == Some(it));
        template::names(value).iter().any(is_pending)
    };
    let is_ready = |it: &Placed| !it.row.values().any(must_wait);
    let can_break_cycle = |it: &Placed| {
        let mut columns = setting
            .catalog
            .get(&it.part.table)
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
fn contradicts_parent(link: &Link, row: &Row, rows: &[Placed]) -> bool {
    let pairs = || link.columns.iter().zip(&link.target_columns);
    rows.iter()
        .filter(|it| it.part.table == link.target)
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
    scene: &'a Scene<'a>,
    setting: &'a Setting<'a>,
    graph: Graph,
}

impl Policy for JobPolicy<'_> {
    fn insertable(&self, table: &str) -> Result<&TableInfo, Diagnostic> {
        let setting = self.setting;
        let info = graph::table(setting.catalog, table)?;
        if let Some(forbidden) = forbidden(setting.catalog, setting.tenancy, table) {
            return Err(format!(
                "{}; if that row is not part of the job, `ignore` what changed in it and teach the job again",
                forbidden.reason(table)
            ).into());
        }
        let is_allowed = setting.tables.iter().any(|it| it == table)
            || self.scene.writes.iter().any(|it| it.part.table == table);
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
        let (setting, table) = (self.setting, &link.target);
        let is_shared =
            forbidden(setting.catalog, setting.tenancy, table) == Some(Forbidden::Shared);
        let grants = Name::of_table(table).has("permission privilege group");
        let row = samples::rows(setting.samples, table)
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
pub(super) fn shape_inputs(scene: &mut Scene, setting: &Setting) {
    for input in &scene.job.inputs {
        let shaped = input.like.as_ref().and_then(|like| {
            let table = &scene.job.part(&like.row)?.table;
            let mut info = setting.catalog.get(table)?.clone();
            info.columns.retain(|it| it.name == like.column);
            info.columns.first_mut()?.nullable = false;
            (info.key, info.unique) = (Vec::new(), vec![vec![like.column.clone()]]);
            let samples = samples::rows(setting.samples, table);
            let row = values::fill(table, &info, samples, "given", &Row::new()).ok()?;
            without_markers(row).remove(&like.column)
        });
        if let Some(value) = shaped.filter(|_| scene.inputs[&input.name] != "") {
            scene.give(&input.name, value);
        }
    }
}
