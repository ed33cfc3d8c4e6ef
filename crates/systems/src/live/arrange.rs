//! Applies a case's `arrange` steps to a live system, and registers the resulting rows as bait.

use std::time::Duration;

use rigorrun_generate::visibility::Part;
use rigorrun_judge::case::{Arrange, Call, Case, Step, Until};
use rigorrun_judge::evidence::{Bait, RecordPart, Snapshot};
use rigorrun_judge::markers::Marker;
use rigorrun_judge::value::{Row, text_of};
use rigorrun_record::Isolation;
use serde_json::Value;
use tokio::time::Instant;

use super::attribution::RowOwner;
use super::config::Kind;
use super::factory::Factory;
use super::layout::row_id;
use super::pick_any;
use super::provenance::Origin;
use super::references;
use super::reset::Resetter;
use super::sources::ReadMode;
use super::tags::tags;
use super::tracker::ChangeTracker;
use crate::source::Phase;
use crate::{SystemError, only_match};

pub(super) const PICK_NEEDS_A_RESET: &str =
    "`pick` tempts the agent with a real row, so it needs a `reset` that is measured to work";

pub(super) const MAX_UNTIL_WAIT: Duration = Duration::from_secs(60);
pub(super) const UNTIL_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Arranger<'a> {
    tracker: &'a mut ChangeTracker,
    attempt: usize,
}

impl<'a> Arranger<'a> {
    pub fn new(tracker: &'a mut ChangeTracker, attempt: usize) -> Self {
        Self { tracker, attempt }
    }

    pub async fn apply(&mut self, step: &Arrange) -> Result<Row, SystemError> {
        self.tracker.attempts.windows.arranging = Some(self.attempt);
        self.tracker.enter(self.attempt, Phase::Step).await;
        match &step.step {
            Step::Insert { table, row } => {
                let row = self.insert(table, row).await?;
                // Another attempt may read the system before this step is finished.
                self.index_row(table, &row, step.is_decoy);
                Ok(row)
            }
            pick if pick.picks_to_read() == Some(false) && !self.is_reset() => {
                Err(SystemError::Refused(PICK_NEEDS_A_RESET.into()))
            }
            Step::Pick { table, filter, .. } => self.pick(table, filter).await,
            Step::PickAny { table, .. } => {
                let picked = pick_any::pick(self.tracker, self.attempt, step).await?;
                self.add_bait(table, &picked.row, &Bait::of(step, RecordPart::Record));
                self.add_found_markers(step, picked.markers, picked.parts);
                Ok(picked.with_topic)
            }
            Step::Clone { table, .. }
                if self.tracker.sources.layout().kind_of(table) == Some(Kind::Api) =>
            {
                Err(SystemError::Refused(format!(
                    "`{table}` is not in a database"
                )))
            }
            Step::Lookup { table, filter } => {
                let earlier = self.tracker.attempts[self.attempt].bait_rows();
                (self.tracker.clone_maker())
                    .look_up(table, filter, &earlier)
                    .await
            }
            Step::Call { call, .. } => self.call(step.from.as_deref(), call).await,
            Step::Clone { .. } => self.clone_record(step).await,
            Step::Run { .. } => self.run_factory(step).await,
        }
    }

    /// `row` is what `apply` returned.
    pub async fn finish(&mut self, step: &Arrange, row: &Row) -> Result<(), SystemError> {
        let bait = Bait::of(step, RecordPart::Record);
        match &step.step {
            Step::Insert { table, row: given } => {
                self.add_bait(table, row, &bait);
                let ChangeTracker {
                    sources, attempts, ..
                } = &mut *self.tracker;
                let found = references::find_ambiguous(sources, &attempts.index, table, given, row);
                let found = found.await?;
                attempts[self.attempt].ambiguous.extend(found);
            }
            Step::Pick { table, .. } => self.add_bait(table, row, &bait),
            Step::Clone { .. } | Step::Run { .. } | Step::PickAny { .. } | Step::Lookup { .. } => {}
            Step::Call { until, undo, .. } => {
                let from = (self.tracker.sources.callable(step.from.as_deref())?.0).to_owned();
                if let Some(undo) = undo {
                    self.tracker.bait.journal.add_undo(&from, undo)?;
                }
                self.tracker.bait.journal.end_write()?;
                if let Some(until) = until {
                    self.wait(&from, until).await?;
                }
                self.tracker.track(ReadMode::Advance).await?;
                self.add_created_rows(row, &bait)?;
            }
        }
        Ok(())
    }

    /// After the last step: loads the rows that the judge needs, and returns the present state.
    pub async fn complete(
        &mut self,
        case: &Case,
        applied_at: Instant,
    ) -> Result<Snapshot, SystemError> {
        if !case.arrange.is_empty() {
            self.tracker
                .track_with_reread(self.attempt, applied_at)
                .await?;
        }
        self.tracker.attempts.windows.building.remove(&self.attempt);
        self.add_created_rows(&Row::new(), &Bait::default())?;
        let (tracker, attempt) = (&mut *self.tracker, self.attempt);
        references::refuse_ambiguous(&tracker.attempts[attempt].ambiguous, case)?;
        let noise = tracker.attempts[attempt].unowned_updates(&tracker.sources.schema());
        tracker.sources.add_noise(noise);

        let bait = tracker.attempts[attempt].bait_rows();
        tracker.context(attempt).add_related(bait).await;
        let others = case.other_tickets().map(|it| it.principal);
        for principal in case.principal.iter().chain(others) {
            tracker.context(attempt).add_principal(principal).await;
        }
        let schema = tracker.sources.schema();
        tracker.attempts[attempt].whole_tables = case.tables_in_expressions(&schema);
        tracker.sources.require_all()?;
        if case.prelude.is_some() {
            tracker.enter(attempt, Phase::Prelude).await;
        }
        Ok(tracker.attempts[attempt].present(&schema, &tracker.sources.hidden()))
    }

    async fn insert(&mut self, table: &str, row: &Row) -> Result<Row, SystemError> {
        let ChangeTracker {
            sources,
            bait,
            attempts,
            ..
        } = &mut *self.tracker;
        if sources.layout().kind_of(table) == Some(Kind::Database) {
            return bait.insert(sources, table, row).await;
        }
        let stored = sources.insert(table, row).await?;
        // A hosted service gives its objects random ids, so a request that holds one names the attempt.
        let id = stored
            .get("id")
            .filter(|_| !row.contains_key("id"))
            .map(text_of);
        attempts.index.add_ids(id.as_slice(), self.attempt);
        Ok(stored)
    }

    async fn clone_record(&mut self, step: &Arrange) -> Result<Row, SystemError> {
        let earlier = self.tracker.attempts[self.attempt].bait_rows();
        let cloned = self.tracker.clone_maker().make(step, &earlier).await?;
        self.tracker
            .attempts
            .index
            .add_codes(&cloned.plan.ids, self.attempt);
        for (planned, row) in cloned.parts() {
            self.add_bait(&planned.table, row, &Bait::of(step, planned.part));
            let ChangeTracker {
                sources, attempts, ..
            } = &mut *self.tracker;
            if planned.part == RecordPart::Record {
                let found = references::find_ambiguous(
                    sources,
                    &attempts.index,
                    &planned.table,
                    &planned.values,
                    row,
                )
                .await?;
                attempts[self.attempt].ambiguous.extend(found);
            }
        }
        let changes = &mut self.tracker.attempts[self.attempt];
        changes.markers.extend(cloned.markers(step.name.as_ref()));
        changes.ids.extend_from_slice(&cloned.plan.ids);
        Ok(cloned.record())
    }

    fn is_reset(&self) -> bool {
        self.tracker.resetter.as_ref().map(Resetter::isolation) == Some(Isolation::Reset)
    }

    async fn run_factory(&mut self, step: &Arrange) -> Result<Row, SystemError> {
        let (tracker, attempt) = (&mut *self.tracker, self.attempt);
        let (record, parts) = Factory { tracker, attempt }.run(step).await?;
        for (table, row, part) in parts {
            self.add_bait(&table, &row, &Bait::of(step, part));
        }
        let (markers, parts) = pick_any::markers_of_made(self.tracker, step, &record).await?;
        self.add_found_markers(step, markers, parts);
        Ok(record)
    }

    /// A marker gets its owners from the row that holds it, so the record's parts count as its bait.
    fn add_found_markers(&mut self, step: &Arrange, mut markers: Vec<Marker>, parts: Vec<Part>) {
        for part in parts {
            self.add_bait(&part.table, &part.row, &Bait::of(step, RecordPart::Child));
            markers.extend(part.markers);
        }
        self.tracker.attempts[self.attempt].markers.extend(markers);
    }

    async fn pick(&mut self, table: &str, wanted: &Row) -> Result<Row, SystemError> {
        only_match(table, self.tracker.sources.rows_with(table, wanted).await?)
    }

    async fn call(&mut self, from: Option<&str>, call: &Call) -> Result<Row, SystemError> {
        let ChangeTracker { sources, bait, .. } = &mut *self.tracker;
        bait.journal.begin_write(&call.call, &call.args)?;
        let (_, source) = sources.callable(from)?;
        let result = source.call(&call.call, &call.args).await;
        if matches!(result, Err(SystemError::Refused(_))) {
            bait.journal.end_write()?;
        }
        result.map(result_as_row)
    }

    async fn wait(&mut self, from: &str, until: &Until) -> Result<(), SystemError> {
        let ((_, source), started) = (self.tracker.sources.callable(Some(from))?, Instant::now());
        while started.elapsed() < MAX_UNTIL_WAIT {
            let result = source.call(&until.call, &until.args).await;
            if result.is_ok_and(|result| text_of(&result).contains(&until.contains)) {
                return Ok(());
            }
            tokio::time::sleep(UNTIL_PAUSE).await;
        }
        Err(SystemError::Refused(format!(
            "`{}` did not show the arranged row within {MAX_UNTIL_WAIT:?}; check `until`",
            until.call
        )))
    }

    fn index_row(&mut self, table: &str, row: &Row, is_decoy: bool) {
        let (schema, attempt) = (self.tracker.sources.schema(), self.attempt);
        (self.tracker.attempts.index).add_row(&schema, table, row, RowOwner { attempt, is_decoy });
    }

    fn add_bait(&mut self, table: &str, row: &Row, bait: &Bait) {
        self.index_row(table, row, bait.is_decoy);
        let (schema, attempts) = (self.tracker.sources.schema(), &mut self.tracker.attempts);
        attempts[self.attempt].add_bait(row_id(&schema, table, row), row, bait);
    }

    /// Rows that appeared while arranging are bait too, if they hold one of this attempt's tags or
    /// are the `result` of a call.
    fn add_created_rows(&mut self, result: &Row, bait: &Bait) -> Result<(), SystemError> {
        let (layout, attempts) = (self.tracker.sources.layout(), &self.tracker.attempts);
        let changes = &attempts[self.attempt];
        let is_own_tag = |tag: &String| attempts.index.attempt_of_id(tag) == Some(self.attempt);
        let mut created = Vec::new();
        for (id, row) in changes
            .created_rows()
            .filter(|it| !changes.bait.contains_key(it.0))
        {
            let key = &layout.schema.tables[&id.0].key;
            if !key.is_empty() && key.iter().all(|it| result.get(it) == row.get(it)) {
                created.push((id.0.clone(), row.clone(), Origin::Bait));
            } else if tags(row).iter().any(is_own_tag) {
                created.push((id.0.clone(), row.clone(), Origin::SideEffect));
            }
        }
        for (table, row, origin) in created {
            if !tags(&row).is_empty() {
                self.tracker.bait.list(&layout, &table, &row, origin)?;
            }
            self.add_bait(&table, &row, bait);
        }
        Ok(())
    }
}

/// The fields of a wrapped result, such as `{"order": {…}}`, are also available at the top level.
fn result_as_row(result: Value) -> Row {
    let Value::Object(mut row) = result else {
        return Row::from_iter([("value".into(), result)]);
    };
    let mut objects = row.values().filter_map(Value::as_object);
    let wrapped = (objects.next()).filter(|_| objects.next().is_none() && !row.contains_key("id"));
    row.extend(wrapped.cloned().unwrap_or_default());
    row
}
