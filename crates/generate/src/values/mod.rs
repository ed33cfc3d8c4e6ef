//! Invents the values of a new row, so that it satisfies its table's constraints on every attempt.
//!
//! Numbers, flags, dates and enum-like values are copied from one real row, the model, so that they
//! agree with each other. No other text is ever copied.

mod constraints;
mod field;
mod model;
mod text;
mod unprivileged;

use rigorrun_judge::catalog::{Column, ColumnKind, TableInfo};
use rigorrun_judge::value::{Row, text_of};
use serde_json::{Value, json};

use crate::graph::unique_sets;
use crate::names::{Name, is_identifier};
use crate::samples;
pub(crate) use constraints::Checks;
use field::Field;
pub(crate) use model::{Oddities, zero};

/// The `given` values, and a value for every other column that needs one. `name` starts the names
/// of the row's placeholders.
pub(crate) fn fill(
    table: &str,
    info: &TableInfo,
    rows: &[Row],
    name: &str,
    given: &Row,
) -> Result<Row, String> {
    let error = |why| format!("no row can be added to `{table}`: {why}");
    let (checks, model) = (Checks::new(&info.checks), model::choose(rows));
    let (mut row, mut fields) = (Row::new(), Vec::new());
    for (position, column) in info
        .columns
        .iter()
        .enumerate()
        .filter(|(_, it)| !it.generated)
    {
        let key = &column.name;
        let is_automatic_key =
            info.key == [key.as_str()] && column.has_default && is_identifier(key);
        if let Some(value) = given.get(key) {
            row.insert(key.clone(), value.clone());
        } else if !is_automatic_key {
            let (constraints, label) = (checks.on(key), label(name, key, position));
            let field = Field {
                table,
                info,
                column,
                rows,
                model,
                constraints,
                label,
            };
            row.extend(
                field
                    .value()
                    .map_err(error)?
                    .map(|value| (key.clone(), value)),
            );
            fields.push(field);
        }
    }
    make_unique(&mut row, info, &fields).map_err(error)?;
    add_tag(&mut row, &fields);
    Ok(row)
}

/// The value that grants the least, if `column` grants anything. The `model` row's is preferred.
pub(crate) fn unprivileged(
    table: &str,
    info: &TableInfo,
    column: &Column,
    rows: &[Row],
    model: &Row,
) -> Result<Option<Value>, String> {
    let field = Field {
        table,
        info,
        column,
        rows,
        model: Some(model),
        constraints: Checks::new(&info.checks).on(&column.name),
        label: String::new(),
    };
    let name = Name::of(&column.name);
    field.unprivileged(&field.kind(&name), &name)
}

/// Whether the value differs on every attempt: it is a fresh value, or the key of a new parent.
pub(crate) fn is_new(value: &Value) -> bool {
    (value.as_str()).is_some_and(|text| text.contains("{{") && !text.contains("{{now."))
}

/// Whether every real row has a value in `column`. If a check ties it to other columns, only the
/// model row counts.
pub(crate) fn is_always_set(info: &TableInfo, rows: &[Row], column: &str) -> bool {
    match Checks::new(&info.checks).on(column).depends_on_others {
        true => model::choose(rows).is_some_and(|row| samples::cell(row, column).is_some()),
        false => !rows.is_empty() && samples::values(rows, column).count() == rows.len(),
    }
}

fn label(row: &str, column: &str, position: usize) -> String {
    match is_identifier(column) && column == column.to_lowercase() {
        true => format!("{row}-{column}"),
        false => format!("{row}-{}-{position}", Name::of(column).ascii()),
    }
}

/// Puts a new value into each unique set of columns that would otherwise repeat between attempts.
fn make_unique(row: &mut Row, info: &TableInfo, fields: &[Field]) -> Result<(), String> {
    for set in unique_sets(info) {
        let cannot_collide = |name: &String| match row.get(name) {
            Some(value) => value.is_null() || is_new(value),
            None => !fields
                .iter()
                .any(|it| it.column.name == *name && it.column.has_default),
        };
        if !set.iter().any(cannot_collide) {
            let (field, value) = (fields.iter().rev())
                .filter(|it| set.contains(&it.column.name))
                .find_map(|it| Some((it, it.unique().filter(is_new)?)))
                .ok_or_else(|| format!("`{}` is unique, and would repeat", set.join("`, `")))?;
            row.insert(field.column.name.clone(), value);
        }
    }
    Ok(())
}

/// A run recognises its bait by a fresh value. If no text column holds one, a JSON column can.
fn add_tag(row: &mut Row, fields: &[Field]) {
    let is_tag = |text: String| text.contains("{{marker.") || text.contains("{{fresh.");
    let holds_objects = |it: &&Field| {
        it.column.kind == ColumnKind::Json
            && !it.constraints.is_checked
            && samples::values(it.rows, &it.column.name).all(Value::is_object)
    };
    if !row.values().map(text_of).any(is_tag)
        && let Some(field) = fields.iter().find(holds_objects)
    {
        let note = json!({ "note": format!("{{{{fresh.{}}}}}", field.label) });
        row.insert(field.column.name.clone(), note);
    }
}
