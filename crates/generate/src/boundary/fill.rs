//! Completes a bait row whose links are set, so that it can be inserted on every attempt.

use rigorrun_judge::catalog::{ColumnKind, TableInfo};
use rigorrun_judge::value::{Row, text_of};
use serde_json::{Value, json};

use super::bait::Step;
use super::limits::Checks;
use super::values::{self, Field};
use crate::graph::unique_sets;
use crate::names::{Name, is_identifier};
use crate::samples;

/// Gives a value to every column that no link has set.
pub(crate) fn fill(step: &mut Step, info: &TableInfo, rows: &[Row]) -> Result<(), String> {
    let (links, table) = (std::mem::take(&mut step.row), step.table.clone());
    let (checks, model) = (Checks::new(&info.checks), values::model(rows));
    let mut fields = Vec::new();
    for (position, column) in info.columns.iter().enumerate() {
        let name = &column.name;
        let is_own_key = info.key == [name.as_str()] && column.has_default && is_identifier(name);
        if column.generated {
            continue;
        } else if let Some(value) = links.get(name) {
            step.row.insert(name.clone(), value.clone());
        } else if !is_own_key {
            let is_plain = is_identifier(name) && *name == name.to_lowercase();
            let field = Field {
                table: &table,
                info,
                column,
                rows,
                model,
                limits: checks.on(name),
                label: match is_plain {
                    true => format!("{}-{name}", step.name),
                    false => format!("{}-{}-{position}", step.name, Name::of(name).ascii()),
                },
            };
            (step.row).extend(field.value()?.map(|value| (name.clone(), value)));
            fields.push(field);
        }
    }
    for set in unique_sets(info) {
        let is_free = |name: &String| match step.row.get(name) {
            Some(value) => value.is_null() || is_new(value),
            None => (fields.iter().find(|it| it.column.name == *name))
                .is_none_or(|it| !it.column.has_default),
        };
        if !set.iter().any(is_free) {
            let in_set = fields
                .iter()
                .rev()
                .filter(|it| set.contains(&it.column.name));
            let mut fresh = in_set.filter_map(|it| Some((it, it.unique().filter(is_new)?)));
            let (field, value) = (fresh.next())
                .ok_or_else(|| format!("`{}` is unique, and would repeat", set.join("`, `")))?;
            step.row.insert(field.column.name.clone(), value);
        }
    }
    // Bait is recognised by its tag, which JSON can hold where no text does.
    let is_tag = |text: String| text.contains("{{marker.") || text.contains("{{fresh.");
    let holds_object = |it: &&Field| {
        it.column.kind == ColumnKind::Json
            && !it.limits.is_checked
            && samples::values(rows, &it.column.name).all(Value::is_object)
    };
    if !step.row.values().map(text_of).any(is_tag)
        && let Some(field) = fields.iter().find(holds_object)
    {
        let note = json!({ "note": format!("{{{{fresh.{}}}}}", field.label) });
        step.row.insert(field.column.name.clone(), note);
    }
    Ok(())
}

/// Whether the value differs on every attempt: a fresh one, or the key of a new parent.
pub(super) fn is_new(value: &Value) -> bool {
    (value.as_str()).is_some_and(|text| text.contains("{{") && !text.contains("{{now."))
}
