//! The `run` step: the user's own program makes a record, and the rows that it made become bait.

mod made;
mod printed;
mod through_api;

use std::collections::BTreeSet;

use made::NewRow;
use rigorrun_generate::clone::PlannedRow;
use rigorrun_judge::case::{Arrange, Step};
use rigorrun_judge::evidence::RecordPart;
use rigorrun_judge::other_owner;

use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::ChangeKind;
use serde_json::json;
use tracing::debug;

use super::attribution::RowOwner;
use super::layout::{RowId, row_id};
use super::program;
use super::provenance::Origin;
use super::sources::ReadMode;
use super::tags::tags;
use super::tracker::ChangeTracker;
use crate::SystemError;

/// Beyond this many new rows, a program seeds a database rather than makes a record.
const MAX_NEW_ROWS: usize = 1_000;

/// A row that the factory made for the record, with its table.
pub(super) type Part = (String, Row, RecordPart);

pub(super) struct Factory<'a> {
    pub tracker: &'a mut ChangeTracker,
    pub attempt: usize,
}

impl Factory<'_> {
    /// Returns the record and all its parts. Even if this fails, the journal lists what was made.
    pub async fn run(&mut self, step: &Arrange) -> Result<(Row, Vec<Part>), SystemError> {
        let Step::Run {
            command,
            args,
            table,
            set,
        } = &step.step
        else {
            return Err(SystemError::Refused("this step is not a `run`".into()));
        };
        let name = command.first().map_or("", String::as_str);
        let refused = |why: String| SystemError::Refused(format!("the factory `{name}` {why}"));
        let tracker = &mut *self.tracker;
        tracker.track(ReadMode::Advance).await?;
        let earlier = BTreeSet::from_iter(
            tracker.attempts[self.attempt]
                .created_rows()
                .map(|it| it.0.clone()),
        );
        tracker
            .bait
            .record_preexisting_keys(&mut tracker.sources, table)
            .await?;
        tracker.bait.journal.begin_factory(table, args)?;
        let input = json!({ "owner": step.owner, "args": args });
        let schema = tracker.sources.schema();
        let printed = program::run(command, &tracker.folder, &input).await;
        let printed = printed.map(|it| through_api::printed(it, &schema.tables[table]));
        if let Ok(printed) = &printed {
            // Otherwise a link to an earlier attempt's bait would make it that attempt's row.
            let owner = RowOwner {
                attempt: self.attempt,
                is_decoy: step.is_decoy,
            };
            (tracker.attempts.index).add_row(&schema, table, &printed.values, owner);
        }
        tracker.track(ReadMode::Advance).await?;
        let mut rows = self.new_rows(&earlier);
        if rows.len() > MAX_NEW_ROWS {
            return Err(refused(format!(
                "made more than {MAX_NEW_ROWS} rows, which stay; it must make one record"
            )));
        }
        let record = printed.and_then(|it| it.find(table, &rows));
        // A refusal is reported only once the journal lists the rows.
        let updated = match record {
            Ok(record) if !set.is_empty() => self.update(&mut rows[record], set).await,
            _ => Ok(()),
        };
        let records = match record {
            Ok(record) => vec![record],
            Err(_) => Vec::from_iter(
                (0..rows.len()).filter(|&at| rows[at].table == *table && rows[at].is_surely_ours),
            ),
        };
        let parts = self.list(&rows, &records).await?;
        self.tracker.bait.journal.end_write()?;
        updated?;
        let record = rows[record.map_err(refused)?].row.clone();
        self.plan_removal(step, table, &record)?;
        if let Some(others) = self.seen_by_others(step, table, &record) {
            return Err(refused(format!(
                "made a row of `{table}` that {others}; it must make one that is private to the `owner` on its standard input"
            )));
        }
        match self.wrong_owner(step, table, &record).await {
            Some(other) => Err(refused(format!(
                "made a row of `{table}` that belongs to {other}; it must use the `owner` on its standard input"
            ))),
            None => Ok((record, parts)),
        }
    }

    /// Gives the record the values of the step's `set`.
    async fn update(&mut self, record: &mut NewRow, values: &Row) -> Result<(), SystemError> {
        let (table, sources) = (&record.table, &mut self.tracker.sources);
        let mut key = record.row.clone();
        let schema = sources.schema();
        key.retain(|column, _| schema.tables[table].key.contains(column));
        if key.is_empty() || !record.is_surely_ours {
            return Err(SystemError::Refused(format!(
                "`set` needs a row of `{table}` that has a key and is surely the factory's; store a marker from `args` in it"
            )));
        }
        let rows = vec![PlannedRow {
            table: table.clone(),
            values: values.clone(),
            made: Some(key),
            ..PlannedRow::default()
        }];
        let database = sources.transactional(&rows)?;
        let mut stored = database.insert_all(rows, Box::new(|_| Ok(true))).await?;
        record.row = stored.remove(0);
        self.tracker.track(ReadMode::Advance).await.map(drop)
    }

    /// The rows that this attempt has gained, other than `earlier` ones.
    fn new_rows(&self, earlier: &BTreeSet<RowId>) -> Vec<NewRow> {
        let ChangeTracker {
            sources,
            attempts,
            bait,
            ..
        } = &*self.tracker;
        let schema = sources.schema();
        let is_own_tag = |tag: &String| attempts.index.attempt_of_id(tag) == Some(self.attempt);
        let has_other_writers = |table: &String| {
            bait.is_shared
                || (schema.noise.iter())
                    .any(|it| it.table == *table && it.kind == ChangeKind::Created)
        };
        let created = attempts[self.attempt]
            .created_rows()
            .filter(|(id, _)| !earlier.contains(id));
        let rows = created.map(|((table, _), row)| NewRow {
            is_surely_ours: tags(row).iter().any(is_own_tag) || !has_other_writers(table),
            table: table.clone(),
            row: row.clone(),
        });
        rows.collect()
    }

    /// Lists what the factory made in the journal, and returns the parts of its `records`.
    async fn list(&mut self, rows: &[NewRow], records: &[usize]) -> Result<Vec<Part>, SystemError> {
        let ChangeTracker {
            sources,
            bait,
            notes,
            ..
        } = &mut *self.tracker;
        let layout = sources.layout();
        let parts = made::parts(&layout.schema, rows, records);
        let mut found = Vec::new();
        for (new, part) in rows.iter().zip(&parts) {
            let NewRow { table, row, .. } = new;
            debug!("a new row of `{table}`, as a part of the factory's record: {part:?}");
            let is_parent = || {
                records
                    .iter()
                    .any(|&it| made::links_to(&layout.schema, &rows[it], new))
            };
            match part {
                Some(part) => {
                    bait.list(&layout, table, row, Origin::Bait)?;
                    found.push((table.clone(), row.clone(), *part));
                }
                None if new.is_surely_ours => bait.list(&layout, table, row, Origin::SideEffect)?,
                None if is_parent() => drop(notes.insert(format!(
                    "A factory's record has a new parent in `{table}`, which stays, since someone else may have made it. \
                     To have it removed, put a marker from `args` in it."
                ))),
                None => {}
            }
        }
        let new_ids = BTreeSet::from_iter(
            rows.iter()
                .map(|it| row_id(&layout.schema, &it.table, &it.row)),
        );
        for (table, row, _) in found.iter().filter(|it| layout.linked.get(&it.0).is_some()) {
            bait.record_orphans(sources, table, &[row], &new_ids)
                .await?;
        }
        Ok(found)
    }

    /// The owner that the record's links lead to, if that is not the step's.
    async fn wrong_owner(&mut self, step: &Arrange, table: &str, record: &Row) -> Option<String> {
        let owner = step.owner.as_ref()?;
        let (schema, hidden) = (self.tracker.sources.schema(), self.tracker.sources.hidden());
        (self.tracker.context(self.attempt))
            .add_related(vec![(table.into(), record.clone())])
            .await;
        let snapshot = self.tracker.attempts[self.attempt].present(&schema, &hidden);
        other_owner(&schema, &snapshot, table, record, owner)
    }
}
