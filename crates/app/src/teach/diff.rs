//! Compares the rows saved at `teach start` with the system's rows now.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rigorrun_engine::connect::OpenConnections;
use rigorrun_engine::redact::Redactor;
use rigorrun_engine::unix_time;
use rigorrun_generate::Samples;
use rigorrun_generate::job::ObservedChange;
use rigorrun_judge::classify::{self, Significance};
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::{Row, changed_paths};
use rigorrun_systems::browser;
use rigorrun_systems::source::RowChange;

use super::saved::{OpenDemonstration, START_AGAIN, SavedRows};

impl OpenDemonstration {
    /// The changes since `teach start`, without those that are ignored or are noise.
    pub fn significant_changes(
        &self,
        saved: SavedRows,
        opened: &OpenConnections,
        redactor: &Redactor,
        schema: &Schema,
        now: &Samples,
    ) -> Result<Vec<ObservedChange>> {
        let period = self.at..=unix_time();
        let if_significant = |RowChange { table, old, new }| {
            let change = classify::ChangedRow {
                table: &table,
                old: old.as_ref(),
                new: new.as_ref(),
                is_bait: false,
            };
            let class = classify::classify(schema, &change, Some(&period));
            (class.significance == Significance::Real).then_some(ObservedChange {
                table,
                old,
                new,
                deliberate: class.deliberate,
            })
        };
        let mut changes = all_changes(saved, redactor, schema, now)?;
        if opened.data_stores().next().is_none() {
            let elapsed = Duration::from_secs(period.end().abs_diff(*period.start()));
            changes = browser::without_time_passing(changes, elapsed);
        }
        Ok(changes.into_iter().filter_map(if_significant).collect())
    }
}

/// A table that only one of the two reads has shows no change.
fn all_changes(
    mut saved: SavedRows,
    redactor: &Redactor,
    schema: &Schema,
    now: &Samples,
) -> Result<Vec<RowChange>> {
    let mut changes = Vec::new();
    while let Some((table, lines)) = saved.next_table()? {
        if let Some(rows) = now.get(&table) {
            let (mut old, new) = differing_rows(lines, rows)?;
            redactor.align(&table, &mut old, &new);
            changes.extend(pair_by_key(schema, &table, old, new)?);
        }
    }
    Ok(changes)
}

/// The rows that only `saved` has, and those that only `now` has. Most rows serialise to the same
/// text as before, and need not be parsed.
fn differing_rows(mut saved: HashMap<String, usize>, now: &[Row]) -> Result<(Vec<Row>, Vec<Row>)> {
    let (mut old, mut new) = (Vec::new(), Vec::new());
    for row in now {
        match saved.get_mut(&serde_json::to_string(row)?) {
            Some(copies @ 1..) => *copies -= 1,
            _ => new.push(row.clone()),
        }
    }
    for (line, copies) in saved.into_iter().filter(|(_, copies)| *copies > 0) {
        let row: Row = serde_json::from_str(&line).context(START_AGAIN)?;
        old.extend(std::iter::repeat_n(row, copies));
    }
    Ok((old, new))
}

fn pair_by_key(
    schema: &Schema,
    table: &str,
    old: Vec<Row>,
    new: Vec<Row>,
) -> Result<Vec<RowChange>> {
    let mut by_key = BTreeMap::<_, [Vec<Row>; 2]>::new();
    for (side, rows) in [old, new].into_iter().enumerate() {
        for row in rows {
            by_key.entry(schema.key_of(table, &row)).or_default()[side].push(row);
        }
    }
    let is_keyless = schema.tables.get(table).is_none_or(|it| it.key.is_empty());
    let mut changes = Vec::new();
    for (key, [mut old, mut new]) in by_key {
        ensure!(
            is_keyless || (key.is_some() && old.len() <= 1 && new.len() <= 1),
            "the key of `{table}` does not tell its rows apart; give its read another `key`"
        );
        while !(old.is_empty() && new.is_empty()) {
            let (table, old, new) = (table.to_owned(), old.pop(), new.pop());
            let both = old.as_ref().zip(new.as_ref());
            if both.is_none_or(|(old, new)| !changed_paths(old, new).is_empty()) {
                changes.push(RowChange { table, old, new });
            }
        }
    }
    Ok(changes)
}
