//! An attempt on a system that lasts: arranging its bait, and reading its share of the changes.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rigorrun_judge::case::{Arrange, Case, Principal, Step, Until};
use rigorrun_judge::evidence::Snapshot;
use rigorrun_judge::value::{Row, holds, text_of};
use rigorrun_record::Isolation;
use serde_json::Value;
use tokio::time::Instant;

use super::context::MAX_ROWS;
use super::ledger::row_id;
use super::naming::tags;
use super::removal::Origin;
use super::world::World;
use super::{Kind, Shared};
use crate::source::{Filter, Phase};
use crate::{Arranged, AttemptScope, SystemError, only_match};

pub(super) const PICK_NEEDS_A_RESET: &str =
    "`pick` tempts the agent with a real row, so it needs a `reset` that is measured to work";

/// A sweep asks about every attempt in turn, and one look at the system serves them all.
const FRESH_ENOUGH: Duration = Duration::from_millis(20);
const LONGEST_UNTIL: Duration = Duration::from_secs(60);
const UNTIL_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Attempt {
    pub shared: Arc<Shared>,
    pub index: usize,
    /// When the system was looked at to make this stage, if that look can serve as its `before`.
    pub first_look: Option<Instant>,
}

#[async_trait]
impl AttemptScope for Attempt {
    fn id(&self) -> String {
        self.index.to_string()
    }

    fn seeded(&self) -> Row {
        Row::new()
    }

    async fn apply_step(&self, step: &Arrange) -> Result<Row, SystemError> {
        let mut world = self.shared.world.lock().await;
        match &step.step {
            Step::Insert { table, row } => world.insert(table, row).await,
            Step::Pick { table, filter, .. } => world.pick(table, filter).await,
            Step::Call { call, .. } => {
                world.journal.plan(&call.call, &call.args)?;
                let callee = world.callee(step.from.as_deref())?;
                let result = callee.source.call(&call.call, &call.args).await;
                if matches!(result, Err(SystemError::Refused(_))) {
                    world.journal.settle_plan()?;
                }
                result.map(as_row)
            }
        }
    }

    async fn finish_step(&self, step: &Arrange, row: &Row) -> Result<(), SystemError> {
        let mut world = self.shared.world.lock().await;
        match &step.step {
            Step::Insert { table, row: given } => {
                world.adopt(self.index, table, row, step.owner.clone());
                world
                    .note_lost_references(self.index, table, given, row)
                    .await
            }
            Step::Pick { table, .. } => {
                world.adopt(self.index, table, row, step.owner.clone());
                Ok(())
            }
            Step::Call { until, undo, .. } => {
                let from = world.callee(step.from.as_deref())?.name.clone();
                if let Some(undo) = undo {
                    world.journal.undo(&from, undo)?;
                }
                world.journal.settle_plan()?;
                if let Some(until) = until {
                    world.wait(&from, until).await?;
                }
                world.pull().await?;
                world.adopt_new_rows(self.index, row, step.owner.as_ref())
            }
        }
    }

    async fn arranged(&self, case: &Case) -> Result<Arranged, SystemError> {
        let mut world = self.shared.world.lock().await;
        if !case.arrange.is_empty() {
            world.pull_thoroughly(self.index).await?;
        }
        world.adopt_new_rows(self.index, &Row::new(), None)?;
        world.refuse_lost_references(self.index, case)?;
        world.learn_counters(self.index);
        let bait = world.ledgers[self.index].bait.iter();
        let bait = bait
            .map(|((table, _), (row, _))| (table.clone(), row.clone()))
            .collect();
        world.add_context(self.index, bait).await;
        for who in case
            .principal
            .iter()
            .chain(case.prelude.iter().map(|it| &it.principal))
        {
            world.add_principal(self.index, who).await;
        }
        world.ledgers[self.index].whole = case.tables_in_expressions(&world.schema);
        world.require_all_sources()?;
        if case.prelude.is_some() {
            world.enter(self.index, Phase::Prelude).await;
        }
        Ok(Arranged {
            snapshot: world.ledgers[self.index].present(&world.schema, &world.hidden()),
            ids: Vec::new(),
            markers: Vec::new(),
        })
    }

    async fn begin(&self) -> Result<u64, SystemError> {
        let mut world = self.shared.world.lock().await;
        world.enter(self.index, Phase::Ready).await;
        // Arranging and waiting both end in a look, so without a second one there was neither.
        if self.first_look != Some(world.pulled) {
            world.pull_thoroughly(self.index).await?;
        }
        world.require_all_sources()?;
        world.enter(self.index, Phase::Ticket).await;
        world.ledgers[self.index].begin();
        world.add_whole_tables(self.index).await;
        Ok(world.ledgers[self.index].activity)
    }

    async fn read(&self) -> Result<[Snapshot; 2], SystemError> {
        let mut world = self.shared.world.lock().await;
        world.pull_thoroughly(self.index).await?;
        Ok(world.snapshots(self.index))
    }

    async fn glance(&self) {
        // The read after the answer meets the same error, and reports it.
        self.shared.world.lock().await.glance().await.ok();
    }

    async fn activity(&self) -> Result<u64, SystemError> {
        let mut world = self.shared.world.lock().await;
        let is_latest = Some(self.index) == world.ledgers.latest();
        if is_latest || world.pulled.elapsed() > FRESH_ENOUGH {
            world.pull().await?;
        }
        world.activity(self.index)
    }

    async fn activity_and_read(&self) -> Result<(u64, [Snapshot; 2]), SystemError> {
        let mut world = self.shared.world.lock().await;
        world.pull_thoroughly(self.index).await?;
        Ok((world.activity(self.index)?, world.snapshots(self.index)))
    }

    async fn retire(&self, activity: u64) -> Result<bool, SystemError> {
        let mut world = self.shared.world.lock().await;
        Ok(!world.between.needs(self.index) && world.ledgers.retire(self.index, activity))
    }
}

/// `{"order": {…}}` can be named as the order itself, or through its wrapper.
fn as_row(result: Value) -> Row {
    let Value::Object(mut row) = result else {
        return Row::from_iter([("value".into(), result)]);
    };
    let mut inner = row.values().filter_map(Value::as_object);
    let only = inner
        .next()
        .filter(|_| inner.next().is_none() && !row.contains_key("id"));
    row.extend(only.cloned().unwrap_or_default());
    row
}

impl World {
    fn activity(&self, attempt: usize) -> Result<u64, SystemError> {
        // With every source down, silence would look like quiet.
        if self.failing().len() == self.homes.len() {
            self.require_all_sources()?;
        }
        Ok(self.ledgers[attempt].activity)
    }

    fn snapshots(&self, attempt: usize) -> [Snapshot; 2] {
        let [before, mut after] = self.ledgers[attempt].snapshots(&self.schema, &self.hidden());
        for (table, why) in self.failing() {
            after.tables.entry(table.clone()).or_default().gap = Some(why.clone());
        }
        [before, after]
    }

    fn require_all_sources(&self) -> Result<(), SystemError> {
        let why = self.failing().values().next();
        why.map_or(Ok(()), |why| Err(SystemError::Unreachable(why.clone())))
    }

    async fn insert(&mut self, table: &str, row: &Row) -> Result<Row, SystemError> {
        match self.kind_of(table) {
            Some(Kind::Database) => self.insert_bait(table, row).await,
            _ => self.source_of(table)?.insert(table, row).await,
        }
    }

    async fn pick(&mut self, table: &str, filter: &Row) -> Result<Row, SystemError> {
        if self.isolation != Isolation::Reset {
            return Err(SystemError::Refused(PICK_NEEDS_A_RESET.into()));
        }
        let is_column =
            |(column, value): &(&String, &Value)| !column.contains('.') && !value.is_null();
        let (columns, values): (Vec<_>, _) = filter
            .iter()
            .filter(is_column)
            .map(|(a, b)| (a.clone(), b.clone()))
            .unzip();
        let narrowed = if columns.is_empty() {
            Filter::All
        } else {
            Filter::In(columns, vec![values])
        };
        let mut rows = self
            .source_of(table)?
            .select(table, &narrowed, MAX_ROWS)
            .await?;
        rows.retain(|row| holds(row, filter));
        only_match(table, rows)
    }

    async fn wait(&mut self, from: &str, until: &Until) -> Result<(), SystemError> {
        let started = Instant::now();
        while started.elapsed() < LONGEST_UNTIL {
            let result = self
                .callee(Some(from))?
                .source
                .call(&until.call, &until.args)
                .await;
            if result.is_ok_and(|result| text_of(&result).contains(&until.contains)) {
                return Ok(());
            }
            tokio::time::sleep(UNTIL_PAUSE).await;
        }
        Err(SystemError::Refused(format!(
            "`{}` did not show the arranged row within {LONGEST_UNTIL:?}; check `until`",
            until.call
        )))
    }

    fn adopt(&mut self, attempt: usize, table: &str, row: &Row, owner: Option<Principal>) {
        let id = row_id(&self.schema, table, row);
        self.names.add_row(&self.schema, table, row, attempt);
        let ledger = &mut self.ledgers[attempt];
        ledger.add_context(id.clone(), row.clone());
        ledger.bait.insert(id, (row.clone(), owner));
    }

    /// The rows that our arranging set off are bait too: those with a fresh text of this attempt,
    /// and the one that a call returned.
    fn adopt_new_rows(
        &mut self,
        attempt: usize,
        result: &Row,
        owner: Option<&Principal>,
    ) -> Result<(), SystemError> {
        let ledger = &self.ledgers[attempt];
        let is_result = |table: &String, row: &Row| {
            let key = &self.schema.tables[table].key;
            !key.is_empty() && key.iter().all(|it| result.get(it) == row.get(it))
        };
        let is_ours = |table: &String, row: &Row| {
            is_result(table, row)
                || tags(row)
                    .iter()
                    .any(|tag| self.names.attempt_of_id(tag) == Some(attempt))
        };
        let new = ledger
            .created()
            .filter(|(id, row)| !ledger.bait.contains_key(*id) && is_ours(&id.0, row));
        let new: Vec<_> = new
            .map(|(id, row)| (id.clone(), row.clone(), is_result(&id.0, row)))
            .collect();
        for (id, row, is_result) in new {
            if !tags(&row).is_empty() {
                let origin = if is_result {
                    Origin::Bait
                } else {
                    Origin::SideEffect
                };
                self.list_as_bait(&id.0, &row, origin)?;
            }
            self.adopt(attempt, &id.0, &row, owner.cloned());
        }
        Ok(())
    }
}
