//! Reads a foreign key's text as its parent spells it.
//!
//! Most collations let `ALDER` refer to `alder`. Links are followed by exact values, so that row
//! would seem to belong to a stranger, or to nobody.

use super::catalog::Tables;
use super::column::Storage;
use super::connection::quote;
use super::table::Table;
use crate::sql::joined;

/// A parent's key may itself be a foreign key, and so on in a circle.
const MAX_PARENTS: usize = 3;

pub fn add(tables: &mut Tables) {
    let plain = tables.clone();
    for (name, table) in tables {
        let table_as_was = &plain[name];
        for column in &mut table.columns {
            if matches!(column.storage, Storage::Text { .. }) {
                column.spelling = spelling(&plain, table_as_was, &table.path, &column.name, 0);
            }
        }
    }
}

/// `row` is the name by which the query knows `table`.
fn spelling(
    tables: &Tables,
    table: &Table,
    row: &str,
    column: &str,
    depth: usize,
) -> Option<String> {
    let keys = table.info.foreign_keys.iter().filter_map(|key| {
        let at = key.columns.iter().position(|it| it == column)?;
        let parent = tables.get(&key.target)?;
        // With foreign keys off, one can be declared to columns that do not exist.
        let exists = |name: &String| parent.position(name).is_some();
        (key.target_columns.iter().all(exists)).then(|| (key, parent, &key.target_columns[at]))
    });
    let shortest = keys.min_by_key(|it| it.0.columns.len());
    let (key, parent, target) = shortest.filter(|_| depth < MAX_PARENTS)?;
    let alias = quote(&format!("parent {depth}"));
    let pairs = key.columns.iter().zip(&key.target_columns);
    let equal =
        pairs.map(|(ours, theirs)| format!("{alias}.{} = {row}.{}", quote(theirs), quote(ours)));
    let value = spelling(tables, parent, &alias, target, depth + 1);
    Some(format!(
        "COALESCE((SELECT {} FROM {} {alias} WHERE {} LIMIT 1), {row}.{})",
        value.unwrap_or_else(|| format!("{alias}.{}", quote(target))),
        parent.path,
        joined(equal, " AND "),
        quote(column)
    ))
}
