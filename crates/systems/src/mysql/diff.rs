//! What changed between two held snapshots, with nothing but `SELECT`.
//!
//! Each table has a checksum, which is carried forward by the changes that are found. The rows that
//! the binary log names are compared first. Then each table is summed, unless it is large and the
//! log has named its rows. If the sum is not as expected, both snapshots are scanned.

use std::collections::BTreeSet;

use super::checksum::{self, Summed};
use super::follow::Followed;
use super::log::Suspects;
use super::scan::{self, Difference};
use super::snapshot::{HeldSnapshot, TableState};
use super::table::{StoredRow, Table};
use crate::source::{Changes, RowChange};
use crate::sql::{self, ChangeSize};

const UNEXPLAINED: &str = "the table was replaced, or was changed earlier without the binary log";

#[derive(Default)]
pub struct Compared {
    pub changes: Changes,
    pub followed: Followed,
    /// The large tables that had changed before the old snapshot without that being reported.
    pub missed: BTreeSet<String>,
}

/// Gives `after` the states of its tables. Without `suspects`, any row may have changed.
pub async fn between(
    before: &mut HeldSnapshot,
    after: &mut HeldSnapshot,
    suspects: Option<&Suspects>,
) -> Compared {
    let mut unreadable = before.add_states(true).await;
    let (before, schema) = (&*before, after.schema.clone());
    let dropped = before
        .schema
        .tables
        .keys()
        .filter(|it| !schema.tables.contains_key(*it));
    let mut changes = sql::all_gaps(dropped, sql::DROPPED_TABLE);
    let followed = match suspects {
        Some(suspects) => Followed::read(before, after, suspects).await,
        None => Followed::default(),
    };
    let mut comparable = Vec::new();
    for (name, table) in &schema.tables {
        let why = match (before.schema.tables.get(name), before.states.get(name)) {
            (None, _) => sql::NEW_TABLE.into(),
            (Some(was), _) if was != table => sql::ALTERED_TABLE.into(),
            (_, None) => {
                (unreadable.remove(name)).unwrap_or("the table could not be read before".into())
            }
            (_, Some(state)) => {
                comparable.push((table, state));
                continue;
            }
        };
        changes.gaps.insert(name.clone(), why);
    }

    let is_named = |table: &Table| {
        // Without snapshots, `audit` could not check the log's word later.
        suspects.is_some_and(|it| !it.has_everything())
            && table.has_snapshots()
            && !followed.whole.contains(&table.name)
    };
    let to_sum = comparable
        .iter()
        .filter(|(table, state)| !(state.is_large && is_named(table)));
    let mut sums = checksum::sum(&after.connection, &Vec::from_iter(to_sum.map(|it| it.0))).await;
    let (mut missed, mut total) = (BTreeSet::new(), ChangeSize::default());
    for (table, was) in comparable {
        let (name, named) = (&table.name, followed.difference(&table.name));
        let expected = named.applied_to(was.checksum);
        let summed = sums.remove(name.as_str()).unwrap_or(Ok(Summed {
            checksum: expected,
            is_large: true,
        }));
        let difference = match summed {
            Err(error) => Err(error.to_string()),
            Ok(Summed { checksum, is_large }) if checksum == expected => {
                let copy = was.copy.clone();
                after.states.insert(
                    name.clone(),
                    TableState {
                        checksum,
                        is_large,
                        copy,
                    },
                );
                Ok(named)
            }
            Ok(summed) => scan(table, was, summed, before, after).await,
        };
        let difference = difference.and_then(|difference| {
            if difference.applied_to(was.checksum) != after.states[name].checksum {
                missed.extend(was.is_large.then(|| name.clone()));
                changes.gaps.insert(name.clone(), UNEXPLAINED.into());
            }
            let mut size = difference.size();
            (size.rows, size.bytes) = (size.rows + total.rows, size.bytes + total.bytes);
            size.check()?;
            total = size;
            Ok(difference)
        });
        match difference {
            Ok(Difference { removed, added }) => {
                let rows = |rows: Vec<StoredRow>| rows.into_iter().map(|it| it.row).collect();
                changes
                    .rows
                    .extend(sql::pair(name, &table.info.key, rows(removed), rows(added)));
            }
            Err(why) => drop(changes.gaps.insert(name.clone(), why)),
        }
        for row in suspects.iter().flat_map(|it| followed.undone(name, it)) {
            changes.rows.push(RowChange {
                table: name.clone(),
                old: Some(row.clone()),
                new: Some(row),
            });
        }
    }
    Compared {
        changes,
        followed,
        missed,
    }
}

/// Also gives `after` the table's state. The error is the reason for a gap.
async fn scan(
    table: &Table,
    was: &TableState,
    summed: Summed,
    before: &HeldSnapshot,
    after: &mut HeldSnapshot,
) -> Result<Difference, String> {
    let state = TableState::new(&after.connection, table, summed).await?;
    after.states.insert(table.name.clone(), state.clone());
    match was.copy.as_ref().zip(state.copy) {
        Some((old, new)) => Ok(Difference::between(old, &new)),
        None if !table.has_snapshots() => Err(format!(
            "the table changed, its engine {} keeps no snapshots, and it is too large to copy; \
             convert it to InnoDB",
            table.engine
        )),
        None => {
            let rows = was.checksum.rows.max(state.checksum.rows);
            scan::compare([&before.connection, &after.connection], table, rows).await
        }
    }
}

/// Sums the large tables, and returns those that do not hold what the reported changes add up to.
pub async fn audit(snapshot: &HeldSnapshot) -> Result<Vec<String>, String> {
    let tables = snapshot.schema.tables.values();
    let tables = tables.filter(|it| snapshot.is_large(&it.name) && it.has_snapshots());
    let mut differing = Vec::new();
    for (name, summed) in checksum::sum(&snapshot.connection, &Vec::from_iter(tables)).await {
        let summed = summed.map_err(|error| format!("cannot check `{name}`: {error}"))?;
        differing.extend((summed.checksum != snapshot.states[name].checksum).then(|| name.into()));
    }
    Ok(differing)
}
