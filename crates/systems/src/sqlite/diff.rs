//! What changed between two copies of a database, by walking both in order.

use std::cmp::Ordering;

use rigorrun_judge::value::text_of;
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::catalog::{self, Table};
use super::rows::decode;
use super::snapshot::CopiedSnapshot;
use crate::source::{Changes, RowChange};
use crate::sql::{self, ChangeSize, joined};

const MADE_AND_DELETED: &str = "its key counter shows that a row was made and deleted again between two \
     reads, so whose it was is unknown; if the application does that, add the table to `ignore`";

pub fn between(before: &CopiedSnapshot, after: &CopiedSnapshot) -> Changes {
    if before.file_version.identity != after.file_version.identity {
        let tables = before.tables.keys().chain(after.tables.keys());
        return sql::all_gaps(tables, "the database file was replaced");
    }
    let dropped = (before.tables.keys()).filter(|name| !after.tables.contains_key(*name));
    let mut changes = sql::all_gaps(dropped, sql::DROPPED_TABLE);
    changes.altered = sql::altered(&before.objects, &after.objects);
    let mut total = ChangeSize::default();
    let counters = [before, after].map(|it| catalog::sequences(&it.copy).unwrap_or_default());
    for (name, table) in &after.tables {
        let mut loaded = total;
        let rows = match (before.tables.get(name), &table.info.hidden) {
            (None, _) => Err(sql::NEW_TABLE.into()),
            (Some(was), _) if was != table => Err(sql::ALTERED_TABLE.into()),
            (_, Some(why)) => Err(why.as_str().into()),
            _ => changed_rows(table, &before.copy, &after.copy, &mut loaded),
        };
        // SQLite does not record which table a schema change was to.
        let migrated = before.schema_version != after.schema_version;
        let why = match rows {
            Ok(rows) if migrated && rows.iter().any(|row| row.new.is_none()) => {
                "rows went during a schema change, so the table may have been made anew".into()
            }
            Ok(rows) => {
                total = loaded;
                let [was, is] = counters
                    .each_ref()
                    .map(|it| it.get(name).copied().flatten());
                if is > was && lacks_row_for_key(table, &rows, is) {
                    changes.gaps.insert(name.clone(), MADE_AND_DELETED.into());
                }
                changes.rows.extend(rows);
                continue;
            }
            Err(why) => why.to_string(),
        };
        changes.gaps.insert(name.clone(), why);
    }
    changes
}

/// Whether no new row has the key that the table's counter last gave out. That shows a deleted row
/// only where no unique index can make an insert skip a key, and matters only where a row can have
/// an owner.
fn lacks_row_for_key(table: &Table, changes: &[RowChange], key: Option<i64>) -> bool {
    let info = &table.info;
    let mut rows = changes.iter().filter_map(|it| it.new.as_ref());
    !info.foreign_keys.is_empty()
        && !table.has_unique_index
        && !rows.any(|row| {
            info.key
                .iter()
                .any(|it| row.get(it).map(text_of) == key.map(|it| it.to_string()))
        })
}

/// A merge of both tables in key order. Rows that it fails to line up are paired afterwards.
fn changed_rows(
    table: &Table,
    before: &Connection,
    after: &Connection,
    loaded: &mut ChangeSize,
) -> Result<Vec<RowChange>, Box<dyn std::error::Error>> {
    let mut sql = table.select();
    if !table.locator.is_empty() {
        let order = table.locator.iter().map(|c| format!("{c} COLLATE BINARY"));
        sql += &format!(" ORDER BY {}", joined(order, ", "));
    }
    let (mut was, mut is) = (before.prepare(&sql)?, after.prepare(&sql)?);
    let (mut was, mut is) = (was.query([])?, is.query([])?);
    let (mut old, mut new) = (was.next()?, is.next()?);
    let (width, earlier) = (table.info.columns.len(), loaded.rows);
    let (mut removed, mut added) = (Vec::new(), Vec::new());
    loop {
        let (order, same) = match (old, new) {
            (None, None) => break,
            (Some(_), None) => (Ordering::Less, false),
            (None, Some(_)) => (Ordering::Greater, false),
            (Some(old), Some(new)) => {
                let mut orders = (width..width + table.locator.len())
                    .map(|at| compare(old.get_ref_unwrap(at), new.get_ref_unwrap(at)));
                let order = orders.find(|o| o.is_ne()).unwrap_or(Ordering::Equal);
                let is_same = |at| old.get_ref_unwrap(at) == new.get_ref_unwrap(at);
                (order, order.is_eq() && (0..width).all(is_same))
            }
        };
        let sides = [
            (old, order.is_le(), &mut removed),
            (new, order.is_ge(), &mut added),
        ];
        for (row, is_next, kept) in sides {
            if let Some(row) = row.filter(|_| is_next && !same) {
                let sizes = (0..width).flat_map(|at| row.get_ref_unwrap(at).as_bytes());
                loaded.bytes += sizes.map(<[u8]>::len).sum::<usize>();
                kept.push(decode(table, row));
            }
        }
        loaded.rows = earlier + removed.len().max(added.len());
        loaded.check()?;
        if order.is_le() {
            old = was.next()?;
        }
        if order.is_ge() {
            new = is.next()?;
        }
    }
    let mut rows = sql::pair(&table.name, &table.info.key, removed, added);
    // A new rowid alone is no sign of a write: `VACUUM` may renumber rows.
    rows.retain(|row| row.old != row.new);
    Ok(rows)
}

fn compare(a: ValueRef, b: ValueRef) -> Ordering {
    use ValueRef::{Blob, Integer, Null, Real, Text};
    let rank = |value| match value {
        Null => (0, 0.0),
        Integer(number) => (1, number as f64),
        Real(number) => (1, number),
        Text(_) => (2, 0.0),
        Blob(_) => (3, 0.0),
    };
    match (a, b) {
        (Integer(a), Integer(b)) => a.cmp(&b),
        (Text(a), Text(b)) | (Blob(a), Blob(b)) => a.cmp(b),
        _ => rank(a).partial_cmp(&rank(b)).unwrap_or(Ordering::Equal),
    }
}
