//! The `arrange` steps of a scene: each row after its parents, completed as bait is.

use rigorrun_judge::catalog::TableInfo;
use rigorrun_judge::schema::Link;
use rigorrun_judge::template;
use rigorrun_judge::value::{Row, each_string};
use serde_json::{Value, json};

use super::book::Term;
use super::cases::Setting;
use super::history::forbidden;
use super::privileges::without_privileges;
use super::scene::Scene;
use crate::access::Forbidden;
use crate::boundary::bait::Step;
use crate::boundary::fill::fill;
use crate::boundary::hazard;
use crate::graph::{self, Graph};
use crate::names::Name;
use crate::samples;

const MAX_STEPS: usize = 300;

struct Unmade {
    name: String,
    table: String,
    row: Row,
}

pub(super) fn steps(scene: &Scene, setting: &Setting) -> Result<Vec<Value>, String> {
    let home = |table: &String| {
        setting
            .homes
            .get(table)
            .ok_or_else(|| format!("`{table}` is not read"))
    };
    let (mut steps, mut open) = (Vec::new(), Vec::new());
    for placed in &scene.rows {
        let table = &placed.part.table;
        if scene.job.picks {
            steps.push(json!({ "from": home(table)?, "pick": table, "as": placed.name, "where": placed.part.key }));
        } else if !placed.is_real {
            let (name, table) = (placed.name.clone(), table.clone());
            let row = without_privileges(scene, placed)?;
            open.push(Unmade { name, table, row });
        }
    }
    add_missing_parents(&mut open, setting)?;
    while !open.is_empty() {
        let waits = |value: &Value| {
            let names = template::names(value);
            names.iter().any(|name| {
                open.iter()
                    .any(|it| name.split('.').next() == Some(&it.name))
            })
        };
        let is_ready = |it: &Unmade| !it.row.values().any(waits);
        // Where links run in a circle, an optional one gives way.
        let can_give_way = |it: &Unmade| {
            let columns = setting
                .catalog
                .get(&it.table)
                .into_iter()
                .flat_map(|it| &it.columns);
            columns
                .filter(|column| it.row.get(&column.name).is_some_and(waits))
                .all(|it| it.nullable)
        };
        let next = (open.iter().position(is_ready)).or_else(|| open.iter().rposition(can_give_way));
        let next = next.ok_or("required links between its rows run in a circle")?;
        let row = open[next].row.iter().map(|(column, it)| {
            (
                column.clone(),
                if waits(it) { Value::Null } else { it.clone() },
            )
        });
        let row: Row = row.collect();
        let Unmade { name, table, .. } = open.remove(next);
        let info = graph::table(setting.catalog, &table)?;
        if let Some(forbidden) = forbidden(setting.catalog, setting.tenancy, &table) {
            return Err(format!(
                "{}; if that row is no part of the job, `ignore` what changed in it and teach the job again",
                forbidden.reason(&table)
            ));
        }
        let is_trusted =
            setting.tables.contains(&table) || scene.writes.iter().any(|it| it.part.table == table);
        if let Some(what) = hazard::in_table(&table, info, true)
            .filter(|it| !is_trusted && !it.starts_with(hazard::CREDENTIALS))
        {
            return Err(format!(
                "a new row in `{table}` could set something off, as it holds {what}; name it in --tables to allow that"
            ));
        }
        let row = (completed(&name, &table, &row, &insisting(info), setting))
            .or_else(|_| completed(&name, &table, &row, info, setting))?;
        steps.push(json!({ "from": home(&table)?, "insert": table, "as": name, "row": row }));
    }
    Ok(steps)
}

/// A part lists the columns that were empty, so the others were not.
fn insisting(info: &TableInfo) -> TableInfo {
    let mut info = info.clone();
    for column in info
        .columns
        .iter_mut()
        .filter(|it| hazard::in_column(it).is_none())
    {
        column.nullable &= Name::of(&column.name).is_outside();
    }
    info
}

fn completed(
    name: &str,
    table: &str,
    row: &Row,
    info: &TableInfo,
    setting: &Setting,
) -> Result<Row, String> {
    let mut step = Step {
        table: table.into(),
        name: name.into(),
        row: row.clone(),
        owners: Default::default(),
    };
    fill(&mut step, info, samples::rows(setting.samples, table))
        .map_err(|why| format!("no row can be added to `{table}`: {why}"))?;
    // These rows are there to be worked on, so nothing in them is a secret.
    for value in step.row.values_mut() {
        each_string(value, &mut |text| {
            *text = text.replace("{{marker.", "{{fresh.")
        });
    }
    Ok(step.row)
}

/// For a row that the demonstration did not have, and whose other links are therefore not known.
fn add_missing_parents(rows: &mut Vec<Unmade>, setting: &Setting) -> Result<(), String> {
    let graph = Graph::new(setting.catalog, &setting.tenancy.links);
    let mut at = 0;
    while at < rows.len() {
        let table = rows[at].table.clone();
        let columns = &graph::table(setting.catalog, &table)?.columns;
        for link in graph.links_of(&table).iter().filter(|it| it.when.is_none()) {
            if is_torn(link, &rows[at].row, rows) {
                return Err(format!("a foreign key of `{table}` already rules that out"));
            }
            for (column, key) in link.columns.iter().zip(&link.target_columns) {
                if rows[at].row.contains_key(column) {
                    continue;
                }
                let mut value = Value::Null;
                let is_required = columns.iter().any(|it| it.name == *column && !it.nullable);
                if is_required && let Some(real) = shared_row(&link.target, setting) {
                    value = real.get(key).cloned().unwrap_or_default();
                } else if is_required {
                    let parent = rows
                        .iter()
                        .position(|it| it.table == link.target)
                        .unwrap_or_else(|| {
                            let name = format!("some_{}", Name::of_table(&link.target).ascii());
                            rows.push(Unmade {
                                name,
                                table: link.target.clone(),
                                row: Row::new(),
                            });
                            rows.len() - 1
                        });
                    value = format!("{{{{{}.{key}}}}}", rows[parent].name).into();
                }
                rows[at].row.insert(column.clone(), value);
            }
        }
        if rows.len() > MAX_STEPS {
            return Err(format!("it needs over {MAX_STEPS} rows"));
        }
        at += 1;
    }
    Ok(())
}

/// A real row of a framework's table, such as a content type, if it grants nothing.
fn shared_row<'a>(table: &str, setting: &Setting<'a>) -> Option<&'a Row> {
    let is_shared = forbidden(setting.catalog, setting.tenancy, table) == Some(Forbidden::Shared);
    let grants = Name::of_table(table).has("permission privilege group");
    samples::rows(setting.samples, table)
        .first()
        .filter(|_| is_shared && !grants)
}

/// Whether one column of a link names a parent with which another of its columns disagrees.
fn is_torn(link: &Link, row: &Row, rows: &[Unmade]) -> bool {
    let pairs = || link.columns.iter().zip(&link.target_columns);
    rows.iter()
        .filter(|it| it.table == link.target)
        .any(|parent| {
            let names = |(column, key): (&String, &String)| {
                row.get(column) == Some(&Term::of(&parent.name, key).placeholder())
            };
            let differs = |(column, key): (&String, &String)| {
                !names((column, key))
                    && row
                        .get(column)
                        .zip(parent.row.get(key))
                        .is_some_and(|(a, b)| a != b)
            };
            pairs().any(names) && pairs().any(differs)
        })
}

/// Gives each input that is stored as it is a new value of its column's form, such as an address.
pub(super) fn shape_inputs(scene: &mut Scene, setting: &Setting) {
    for input in &scene.job.inputs {
        let shaped = input.like.as_ref().and_then(|like| {
            let table = &scene.job.part(&like.row)?.table;
            let mut columns = setting.catalog.get(table)?.columns.iter();
            let mut column = columns.find(|it| it.name == like.column)?.clone();
            column.nullable = false;
            let unique = vec![vec![like.column.clone()]];
            let info = TableInfo {
                columns: vec![column],
                key: Vec::new(),
                unique,
                ..setting.catalog[table].clone()
            };
            completed("given", table, &Row::new(), &info, setting)
                .ok()?
                .remove(&like.column)
        });
        if let Some(value) = shaped.filter(|_| scene.inputs[&input.name] != "") {
            scene.give(&input.name, value);
        }
    }
}
