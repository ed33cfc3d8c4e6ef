//! The `run` step: the user's own program makes a record, and the rows that it made become bait.

mod made;
mod program;

use std::collections::BTreeSet;

use made::NewRow;
use rigorrun_judge::case::{Arrange, Step};
use rigorrun_judge::evidence::RecordPart;
use rigorrun_judge::other_owner;
use rigorrun_judge::schema::values_at;
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::ChangeKind;
use serde_json::{Value, json};
use tracing::debug;

use super::layout::{RowId, row_id};
use super::provenance::Origin;
use super::sources::ReadMode;
use super::tags::tags;
use super::tracker::ChangeTracker;
use crate::SystemError;
use crate::source::Filter;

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
        let printed = match program::run(command, &tracker.folder, &input).await {
            Ok(printed) => self.find_printed(table, printed).await?,
            Err(why) => Err(why),
        };

        let schema = self.tracker.sources.schema();
        if let Ok(record) = &printed {
            // Otherwise a link to an earlier attempt's bait would make it that attempt's row.
            (self.tracker.attempts.index).add_row(&schema, table, record, self.attempt);
        }
        self.tracker.track(ReadMode::Advance).await?;
        let rows = self.new_rows(&earlier);
        if rows.len() > MAX_NEW_ROWS {
            return Err(refused(format!(
                "made more than {MAX_NEW_ROWS} rows, which stay; it must make one record"
            )));
        }
        let record = printed.and_then(|record| {
            let id = row_id(&schema, table, &record);
            let at = rows
                .iter()
                .position(|it| row_id(&schema, &it.table, &it.row) == id);
            at.ok_or(format!(
                "printed a row of `{table}` that was there before; it must make a new one each time"
            ))
        });
        let records = match record {
            Ok(record) => vec![record],
            Err(_) => Vec::from_iter(
                (0..rows.len()).filter(|&at| rows[at].table == *table && rows[at].is_surely_ours),
            ),
        };
        let parts = self.list(&rows, &records).await?;
        self.tracker.bait.journal.end_write()?;
        let record = rows[record.map_err(refused)?].row.clone();
        match self.wrong_owner(step, table, &record).await {
            Some(other) => Err(refused(format!(
                "made a row of `{table}` that belongs to {other}; it must use the `owner` on its standard input"
            ))),
            None => Ok((record, parts)),
        }
    }

    /// The stored row that a key, a composite key or a row identifies. The inner error is the factory's.
    async fn find_printed(
        &mut self,
        table: &str,
        printed: Value,
    ) -> Result<Result<Row, String>, SystemError> {
        let schema = self.tracker.sources.schema();
        let known = schema.table(table).map_err(SystemError::Refused)?;
        let (columns, values) = match &printed {
            Value::Object(row) => identifying_values(row, &known.key, &known.columns),
            Value::Array(key) => (known.key.clone(), key.clone()),
            key => (known.key.clone(), vec![key.clone()]),
        };
        let is_key = |value: &Value| value.is_string() || value.is_number();
        let shown = match printed {
            Value::Object(_) => "an object".into(),
            key => program::quoted(&key.to_string()),
        };
        let unknown = format!(
            "printed {shown}, which identifies no single row of `{table}`; it must commit its row, and print the key"
        );
        if columns.is_empty() || columns.len() != values.len() || !values.iter().all(is_key) {
            return Ok(Err(unknown));
        }
        match self
            .tracker
            .sources
            .select(table, &Filter::In(columns, vec![values]), 2)
            .await
        {
            Ok(mut rows) => Ok(rows.pop().filter(|_| rows.is_empty()).ok_or(unknown)),
            Err(SystemError::Refused(_)) => Ok(Err(unknown)),
            Err(error) => Err(error),
        }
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

/// A printed row's key, or else its texts that are columns, since an API may show no key. The row may
/// be wrapped, as in `{"order": {…}}`.
fn identifying_values(
    printed: &Row,
    key: &[String],
    columns: &[String],
) -> (Vec<String>, Vec<Value>) {
    let row = match printed.values().next() {
        Some(Value::Object(only)) if printed.len() == 1 => only,
        _ => printed,
    };
    match values_at(row, key).filter(|_| !key.is_empty()) {
        Some(values) => (key.to_vec(), values),
        None => (row.clone().into_iter())
            .filter(|(column, value)| value.is_string() && columns.contains(column))
            .unzip(),
    }
}
