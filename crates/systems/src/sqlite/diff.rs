//! What changed between two copies of a database, by walking both in order.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::error::Error;

use rigorrun_judge::value::{Row, text_of};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Rows, params_from_iter};

use super::btree::leading_values;
use super::catalog::{self, Table};
use super::copy::PrivateCopy;
use super::page_map::Extent;
use super::rows::decode;
use super::snapshot::CopiedSnapshot;
use super::write::located;
use crate::source::{Changes, RowChange, Sequences};
use crate::sql::{self, ChangeSize, joined};

const MADE_AND_DELETED: &str = "its key counter shows that a row was made and deleted again between two \
     reads, so whose it was is unknown; if the application does that, add the table to `ignore`";

/// By name, the stored tables that have changed pages.
pub type Extents = BTreeMap<String, Extent>;

type Fallible<T> = Result<T, Box<dyn Error>>;

/// Compares everything.
pub fn between(before: &CopiedSnapshot, after: &CopiedSnapshot) -> Changes {
    let mut comparison = Comparison::new([&before.copy, &after.copy], true);
    let dropped = (before.tables.keys()).filter(|name| !after.tables.contains_key(*name));
    comparison.changes = sql::all_gaps(dropped, sql::DROPPED_TABLE);
    comparison.changes.altered = sql::altered(&before.objects, &after.objects);
    for (name, table) in &after.tables {
        match before.tables.get(name) {
            None => comparison.add_gap(table, sql::NEW_TABLE),
            Some(was) if was != table => comparison.add_gap(table, sql::ALTERED_TABLE),
            Some(_) => comparison.add(table, &Extent::Whole),
        }
    }
    comparison.changes
}

/// Compares only these parts of two copies with one schema.
pub fn within(before: &CopiedSnapshot, after: &PrivateCopy, extents: &Extents) -> Changes {
    let has_counted = extents.contains_key("sqlite_sequence");
    let mut comparison = Comparison::new([&before.copy, after], has_counted);
    for (name, table) in &before.tables {
        // A virtual table's rows are in shadow tables, whose names start with its own.
        let is_shadow = |other: &String| other.starts_with(name);
        let may_differ = table.info.hidden.is_some()
            || table.is_virtual
                && (extents.keys().any(is_shadow) || !before.roots.values().any(is_shadow));
        match extents.get(name) {
            Some(extent) => comparison.add(table, extent),
            None if may_differ => comparison.add(table, &Extent::Whole),
            None if has_counted => comparison.add_rows(table, Vec::new()),
            None => {}
        }
    }
    comparison.changes
}

struct Comparison<'a> {
    /// Before and after.
    copies: [&'a Connection; 2],
    counters: [Sequences; 2],
    is_migrated: bool,
    is_utf8: bool,
    loaded: ChangeSize,
    changes: Changes,
}

impl<'a> Comparison<'a> {
    fn new(copies: [&'a PrivateCopy; 2], reads_counters: bool) -> Self {
        let headers = copies.map(|it| it.header().ok());
        let [was, is] = headers.map(|header| header.map(|it| it.schema_version()));
        let counters = |copy: &PrivateCopy| match reads_counters {
            true => catalog::sequences(&copy.db).unwrap_or_default(),
            false => Sequences::new(),
        };
        Self {
            copies: copies.map(|it| &it.db),
            counters: copies.map(counters),
            is_migrated: was != is,
            is_utf8: headers[1].is_some_and(|it| it.is_utf8()),
            loaded: ChangeSize::default(),
            changes: Changes::default(),
        }
    }

    fn add_gap(&mut self, table: &Table, why: &str) {
        self.changes.gaps.insert(table.name.clone(), why.into());
    }

    fn add(&mut self, table: &Table, extent: &Extent) {
        if let Some(why) = &table.info.hidden {
            return self.add_gap(table, why);
        }
        match self.differences(table, extent) {
            Ok(found) => {
                let size = found.size();
                let mut rows = sql::pair(&table.name, &table.info.key, found.removed, found.added);
                // A new rowid alone is no sign of a write: `VACUUM` may renumber rows.
                rows.retain(|row| row.old != row.new);
                // SQLite does not record which table a schema change was to.
                if self.is_migrated && rows.iter().any(|row| row.new.is_none()) {
                    return self.add_gap(
                        table,
                        "rows went during a schema change, so the table may have been made anew",
                    );
                }
                self.loaded = size;
                self.add_rows(table, rows);
            }
            Err(why) => self.add_gap(table, &why.to_string()),
        }
    }

    fn add_rows(&mut self, table: &Table, rows: Vec<RowChange>) {
        let [was, is] = (self.counters.each_ref()).map(|it| it.get(&table.name).copied().flatten());
        if is > was && lacks_row_for_key(table, &rows, is) {
            self.add_gap(table, MADE_AND_DELETED);
        }
        self.changes.rows.extend(rows);
    }

    fn differences<'t>(&self, table: &'t Table, extent: &Extent) -> Fallible<Differences<'t>> {
        let start = || Differences {
            table,
            removed: Vec::new(),
            added: Vec::new(),
            earlier: self.loaded,
            bytes: 0,
        };
        if let Extent::Records { removed, added } = extent
            && table.is_stored_by_key
            && self.is_utf8
        {
            let mut found = start();
            if found.look_up(self.copies[0], removed, Side::Removed)?
                && found.look_up(self.copies[1], added, Side::Added)?
            {
                return Ok(found);
            }
        }
        let (mut sql, mut found) = (table.select(), start());
        let ranges = match (extent, table.rowid()) {
            (Extent::Rowids(ranges), Some(rowid)) => {
                sql += &format!(" WHERE {rowid} BETWEEN ? AND ?");
                Vec::from_iter(ranges.iter().map(|&(first, last)| vec![first, last]))
            }
            _ => vec![Vec::new()],
        };
        if !table.locator.is_empty() {
            let order = table.locator.iter().map(|c| format!("{c} COLLATE BINARY"));
            sql += &format!(" ORDER BY {}", joined(order, ", "));
        }
        let [was, is] = self.copies.map(|db| db.prepare_cached(&sql));
        let (mut was, mut is) = (was?, is?);
        for range in &ranges {
            found.merge(
                was.query(params_from_iter(range))?,
                is.query(params_from_iter(range))?,
            )?;
        }
        Ok(found)
    }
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

#[derive(Clone, Copy)]
enum Side {
    Removed,
    Added,
}

/// The versions of a table's rows that only one copy has.
struct Differences<'a> {
    table: &'a Table,
    removed: Vec<Row>,
    added: Vec<Row>,
    /// What this read has loaded from other tables.
    earlier: ChangeSize,
    bytes: usize,
}

impl Differences<'_> {
    fn size(&self) -> ChangeSize {
        ChangeSize {
            rows: self.earlier.rows + self.removed.len().max(self.added.len()),
            bytes: self.earlier.bytes + self.bytes,
        }
    }

    fn keep(&mut self, row: &rusqlite::Row, side: Side) -> Fallible<()> {
        let width = self.table.info.columns.len();
        let sizes = (0..width).flat_map(|at| row.get_ref_unwrap(at).as_bytes());
        self.bytes += sizes.map(<[u8]>::len).sum::<usize>();
        match side {
            Side::Removed => self.removed.push(decode(self.table, row)),
            Side::Added => self.added.push(decode(self.table, row)),
        }
        Ok(self.size().check()?)
    }

    /// Loads the row of each record. Returns false if a key does not select exactly one, as where the
    /// key has another collation than its column.
    fn look_up(&mut self, db: &Connection, records: &[Vec<u8>], side: Side) -> Fallible<bool> {
        let table = self.table;
        let mut statement = db.prepare_cached(&format!("{} {}", table.select(), located(table)))?;
        for record in records {
            let Some(key) = leading_values(record, table.locator.len()) else {
                return Ok(false);
            };
            let mut rows = statement.query(params_from_iter(key))?;
            match rows.next()? {
                Some(row) => self.keep(row, side)?,
                None => return Ok(false),
            }
            if rows.next()?.is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Walks both in key order. Rows that it fails to line up are paired afterwards.
    fn merge(&mut self, mut was: Rows, mut is: Rows) -> Fallible<()> {
        let (width, locators) = (self.table.info.columns.len(), self.table.locator.len());
        let (mut old, mut new) = (was.next()?, is.next()?);
        loop {
            let (order, same) = match (old, new) {
                (None, None) => return Ok(()),
                (Some(_), None) => (Ordering::Less, false),
                (None, Some(_)) => (Ordering::Greater, false),
                (Some(old), Some(new)) => {
                    let mut orders = (width..width + locators)
                        .map(|at| compare(old.get_ref_unwrap(at), new.get_ref_unwrap(at)));
                    let order = orders.find(|o| o.is_ne()).unwrap_or(Ordering::Equal);
                    let is_same = |at| old.get_ref_unwrap(at) == new.get_ref_unwrap(at);
                    (order, order.is_eq() && (0..width).all(is_same))
                }
            };
            if let Some(row) = old.filter(|_| order.is_le() && !same) {
                self.keep(row, Side::Removed)?;
            }
            if let Some(row) = new.filter(|_| order.is_ge() && !same) {
                self.keep(row, Side::Added)?;
            }
            if order.is_le() {
                old = was.next()?;
            }
            if order.is_ge() {
                new = is.next()?;
            }
        }
    }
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
