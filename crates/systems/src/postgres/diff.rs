//! What changed between two held snapshots, with nothing but `SELECT`.
//!
//! While a snapshot is held, no row version that it sees is moved or has its `ctid` reused. So the
//! removed and added versions are the `ctid`s that only one snapshot sees. They are listed only for
//! the ranges of blocks in which a scan finds that something may have changed.

use std::collections::{BTreeMap, HashSet};

use futures_util::future::join_all;
use rigorrun_judge::value::Row;
use tokio_postgres::types::Type;

use super::connection::{Arguments, PgConnection};
use super::scan::{Comparison, in_range};
use super::snapshot::HeldSnapshot;
use super::table::Table;
use crate::source::{Changes, RowChange};
use crate::sql::{self, ChangeSize};

const RANGES_AT_ONCE: usize = 128;
const ROWS_AT_ONCE: usize = 100;

/// Row versions: the `ctid`s in each of a table's parts.
type Locations = BTreeMap<u32, Vec<String>>;

/// Also moves the tables' states on to `after`, for the next comparison.
pub async fn between(before: &mut HeldSnapshot, after: &mut HeldSnapshot) -> Changes {
    let mut states = std::mem::take(&mut before.states);
    let dropped = (before.tables.keys()).filter(|name| !after.tables.contains_key(*name));
    let mut changes = sql::all_gaps(dropped, sql::DROPPED_TABLE);
    let mut comparable = Vec::new();
    for (name, table) in after.tables.iter() {
        let why = match before.tables.get(name) {
            None => sql::NEW_TABLE.into(),
            Some(was) if (was.oid, &was.parts) != (table.oid, &table.parts) => {
                "the table was truncated, rewritten, replaced or partitioned anew".into()
            }
            Some(was) if was != table => sql::ALTERED_TABLE.into(),
            Some(_) if !table.versioned => table.info.hidden.clone().unwrap_or_default(),
            Some(_) => {
                comparable.push(table);
                continue;
            }
        };
        changes.gaps.insert(name.clone(), why);
    }

    let comparison = Comparison {
        before: &before.connection,
        after: &after.connection,
        since: before.oldest_unseen(),
    };
    let unchanged = comparison.unchanged_small(&comparable, &states).await;
    comparable.retain(|table| !unchanged.contains(table.name.as_str()));
    after.states.extend(
        unchanged
            .iter()
            .filter_map(|name| states.remove_entry(*name)),
    );
    // Sent together, so that many tables cost no more round trips than one.
    let scans = comparable
        .iter()
        .map(|it| comparison.scan(it, states.remove(&it.name).unwrap_or_default()));
    let scans = join_all(scans).await;
    let mut loaded = ChangeSize::default();
    for (table, scan) in comparable.into_iter().zip(scans) {
        let rows = match scan {
            Ok((state, suspects)) => {
                after.states.insert(table.name.clone(), state);
                let connections = [&before.connection, &after.connection];
                changed_rows(table, connections, &suspects, &mut loaded).await
            }
            Err(error) => Err(error.to_string()),
        };
        match (rows, &table.info.hidden) {
            (Ok(rows), Some(why)) if rows.iter().any(|row| row.new.is_none()) => {
                // A row that is no longer visible may not have been deleted.
                changes.gaps.insert(table.name.clone(), why.clone());
                (changes.rows).extend(rows.into_iter().filter(|row| row.new.is_some()));
            }
            (Ok(rows), _) => changes.rows.extend(rows),
            (Err(why), _) => drop(changes.gaps.insert(table.name.clone(), why)),
        }
    }
    changes
}

/// The error is the reason for a gap, and then nothing is added to `total`.
async fn changed_rows(
    table: &Table,
    [before, after]: [&PgConnection; 2],
    suspects: &[i64],
    total: &mut ChangeSize,
) -> Result<Vec<RowChange>, String> {
    let mut loaded = *total;
    let (mut removed, mut added) = (Locations::new(), Locations::new());
    for ranges in suspects.chunks(RANGES_AT_ONCE.div_ceil(table.parts.len().max(1))) {
        let (was, is) = tokio::join!(list(table, before, ranges), list(table, after, ranges));
        let (was, is) = (was?, is?);
        let (was, is) = (locations(&was), locations(&is));
        for (only, these, those) in [(&mut removed, &was, &is), (&mut added, &is, &was)] {
            for &(part, location) in these.difference(those) {
                only.entry(part).or_default().push(location.into());
            }
        }
        let size = |locations: &Locations| locations.values().map(Vec::len).sum::<usize>();
        loaded.rows = total.rows + size(&removed).max(size(&added));
        loaded.check()?;
    }
    let removed = fetch(table, before, removed, &mut loaded).await?;
    let added = fetch(table, after, added, &mut loaded).await?;
    *total = loaded;
    Ok(sql::pair(&table.name, &table.info.key, removed, added))
}

async fn list(
    table: &Table,
    connection: &PgConnection,
    ranges: &[i64],
) -> Result<Vec<tokio_postgres::Row>, String> {
    let sql = format!(
        "SELECT listed.* FROM unnest($1) r, LATERAL (
           SELECT t.tableoid, string_agg(t.ctid::text, ' ') FROM {} WHERE {} GROUP BY 1) listed",
        table.relation(),
        in_range(),
    );
    let arguments: &Arguments = &[(&ranges, Type::INT8_ARRAY)];
    let rows = connection.read(Some(table), &sql, arguments).await;
    rows.map_err(|error| error.to_string())
}

fn locations(listed: &[tokio_postgres::Row]) -> HashSet<(u32, &str)> {
    let locations = listed.iter().flat_map(|row| {
        let part: u32 = row.get(0);
        (row.get::<_, &str>(1).split(' ')).map(move |location| (part, location))
    });
    locations.collect()
}

async fn fetch(
    table: &Table,
    connection: &PgConnection,
    locations: Locations,
    loaded: &mut ChangeSize,
) -> Result<Vec<Row>, String> {
    let sql = format!(
        "SELECT {} FROM {} WHERE t.tableoid = $1 AND t.ctid = ANY($2::tid[])",
        table.cells(),
        table.relation(),
    );
    let mut rows = Vec::new();
    for (part, mut locations) in locations {
        locations.sort();
        for locations in locations.chunks(ROWS_AT_ONCE) {
            let arguments: &Arguments = &[(&part, Type::OID), (&locations, Type::TEXT_ARRAY)];
            let found = connection.read(Some(table), &sql, arguments).await;
            for row in found.map_err(|error| error.to_string())? {
                let (row, size) = table.decode(&row);
                loaded.bytes += size;
                loaded.check()?;
                rows.push(row);
            }
        }
    }
    Ok(rows)
}
