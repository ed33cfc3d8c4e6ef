//! Reads with `for`, which are made once for each row of a parent table.

use std::collections::HashMap;

use rigorrun_judge::catalog::ForeignKey;
use rigorrun_judge::value::{Row, lookup};
use serde_json::Value;

use super::arguments;
use super::caller::Caller;
use super::list::List;
use super::table::Table;
use crate::source::{Changes, Unconfirmed};

/// The added column that holds the key of a row's parent.
pub(super) const PARENT_COLUMN: &str = "_parent";

const MAX_PARENTS: usize = 500;

/// Gives each of `child`'s reads a list for every row of `parent`, or the reason why it has none.
pub(super) fn follow(caller: &dyn Caller, parent: &Table, child: &mut Table) {
    child.parent_key.clone_from(&parent.key);
    let mut rows = parent.rows_with_args();
    if let (Ok(rows), Some(most)) = (&mut rows, child.sampled_parents) {
        rows.truncate(most);
    }
    for list in &mut child.lists {
        let known = std::mem::replace(&mut list.for_parents, Ok(Vec::new()));
        list.for_parents = match &rows {
            Ok(rows) if rows.len() > MAX_PARENTS => Err(format!(
                "`{}` has over {MAX_PARENTS} rows, each of which would take a request: narrow its read with `args:`",
                parent.name
            )),
            Ok(rows) => lists_for(caller, list, known.unwrap_or_default(), &parent.key, rows),
            Err(why) => Err(format!("its parent `{}` was not read: {why}", parent.name)),
        };
    }
}

/// A `known` list is kept, with what it has learnt of its length.
fn lists_for(
    caller: &dyn Caller,
    template: &List,
    known: Vec<List>,
    key: &[String],
    parents: &[(&Row, &Row)],
) -> Result<Vec<List>, String> {
    let operation = caller.operation(&template.read.call);
    let operation = operation.map_err(|error| error.to_string())?;
    let by_parent = known.into_iter().map(|it| (it.parent.clone(), it));
    let mut known = HashMap::<_, _>::from_iter(by_parent);
    let list = |(row, inherited): &(&Row, &Row)| {
        let parent = Some(reference(row, key));
        let mut list = known
            .remove(&parent)
            .unwrap_or_else(|| template.for_one_parent());
        list.read.args = arguments::for_parent(operation, &template.read.args, row, inherited)?;
        list.parent = parent;
        Ok(list)
    };
    parents.iter().map(list).collect()
}

/// The columns of `row` that hold its key.
fn reference(row: &Row, key: &[String]) -> Row {
    let column = |path: &String| {
        let name = match path.split_once('.') {
            Some((PARENT_COLUMN, _)) => PARENT_COLUMN,
            _ => path,
        };
        Some((name.to_owned(), lookup(row, name)?.clone()))
    };
    key.iter().filter_map(column).collect()
}

/// The paths at which a child holds its parent's key.
pub(super) fn link_columns(parent_key: &[String]) -> Vec<String> {
    let path = |column: &String| format!("{PARENT_COLUMN}.{column}");
    parent_key.iter().map(path).collect()
}

pub(super) fn link(table: &Table) -> Option<ForeignKey> {
    let target = table
        .parent
        .clone()
        .filter(|_| !table.parent_key.is_empty())?;
    Some(ForeignKey {
        columns: link_columns(&table.parent_key),
        target,
        target_columns: table.parent_key.clone(),
    })
}

/// If a parent may only have left or entered its list, its children were not deleted or created either.
pub(super) fn pass_on_doubts(of_parents: &Changes, of_children: &mut Changes) {
    let has_left = |row: &Row| {
        of_parents
            .rows
            .iter()
            .any(|it| it.old.as_ref() == Some(row))
    };
    for doubt in (of_parents.unconfirmed.iter()).filter(|it| it.is_partial || has_left(&it.row)) {
        let is_child = |row: &&Row| match row.get(PARENT_COLUMN) {
            Some(Value::Object(key)) => key
                .iter()
                .all(|(at, it)| lookup(&doubt.row, at) == Some(it)),
            _ => false,
        };
        for change in &of_children.rows {
            if let Some(row) = change.last_version().filter(is_child) {
                of_children.unconfirmed.retain(|it| it.row != *row);
                of_children.unconfirmed.push(Unconfirmed {
                    table: change.table.clone(),
                    row: row.clone(),
                    why: doubt.why.clone(),
                    is_partial: true,
                    unfiltered: Vec::new(),
                });
            }
        }
    }
}
