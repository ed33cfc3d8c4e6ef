//! Decides which operations get cases, by trying their bait in transactions that are rolled back.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rigorrun_generate::boundary::{Cell, Generator, MAIN_TABLES, ROW};
use rigorrun_generate::{GeneratedSuite, LeftOut, Operation, Subject};
use rigorrun_judge::case::Arrange;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::value::Row;
use rigorrun_systems::SystemError;
use rigorrun_systems::live::Live;
use serde_json::json;
use tracing::debug;

/// Ends the search for the main tables in a database that refuses all bait.
const MAX_TABLES_TRIED: usize = 3 * MAIN_TABLES;

/// The record that a ticket would name, if the bait could be tried; or why there can be no bait.
type Trial = Result<Option<Row>, Diagnostic>;

pub(super) struct Planner<'a> {
    generator: &'a Generator<'a>,
    /// `None` where bait must not be tried.
    system: Option<&'a Live>,
    /// By their steps as JSON, since several operations often have the same bait.
    trials: BTreeMap<String, Trial>,
    left_out: Vec<LeftOut>,
}

pub(super) struct Plan {
    pub suite: GeneratedSuite,
    pub tickets: Vec<(String, String)>,
    pub notes: Vec<Diagnostic>,
}

impl<'a> Planner<'a> {
    pub fn new(generator: &'a Generator, system: Option<&'a Live>) -> Self {
        Self {
            generator,
            system,
            trials: BTreeMap::new(),
            left_out: Vec::new(),
        }
    }

    /// The operations to add to `existing`: for the tables that the user named, or for the main ones if
    /// there is nothing else.
    pub async fn propose(
        &mut self,
        existing: &[Operation],
        tables: &[String],
    ) -> Result<Vec<Operation>> {
        if existing.is_empty() && tables.is_empty() {
            let main_tables = self.main_tables().await?;
            return Ok(self.generator.propose(&main_tables));
        }
        let mut cells = BTreeSet::from_iter(existing.iter().map(Operation::cell));
        let mut proposed = Vec::new();
        for table in tables {
            let operations = self.generator.propose_for(table.trim())?.into_iter();
            proposed.extend(operations.filter(|it| cells.insert(it.cell())));
        }
        Ok(proposed)
    }

    /// The likeliest tables that take bait.
    async fn main_tables(&mut self) -> Result<Vec<&'a str>> {
        let (generator, mut main_tables) = (self.generator, Vec::new());
        for table in generator.likely_tables().into_iter().take(MAX_TABLES_TRIED) {
            let trial = match generator.propose_for(table) {
                Ok(operations) => self.try_cell(&generator.cells(&operations)[0]).await?,
                Err(why) => Err(why),
            };
            match trial {
                Ok(_) => main_tables.push(table),
                Err(why) => self.left_out.push(LeftOut::new(Subject::Table, table, why)),
            }
            if main_tables.len() == MAIN_TABLES {
                break;
            }
        }
        Ok(main_tables)
    }

    pub async fn plan(mut self, operations: &[Operation]) -> Result<Plan> {
        let (mut cells, mut refused) = (Vec::new(), Vec::new());
        let (mut tickets, notes) = (Vec::new(), Vec::new());
        for cell in self.generator.cells(operations) {
            match self.try_cell(&cell).await? {
                Ok(record) => {
                    tickets.push((cell.name(), cell.operation.example(record)));
                    cells.push(cell);
                }
                Err(why) => refused.push((cell, why)),
            }
        }
        self.leave_out(refused, &cells);
        let suite = self.generator.suite(&cells, self.left_out)?;
        // Each operation is shown once, by its first cell that has cases.
        let written =
            BTreeSet::from_iter(suite.cases.iter().filter_map(|it| it.case.cell.as_ref()));
        let (mut shown, mut cells) = (BTreeSet::new(), cells.iter());
        tickets.retain(|(name, _)| {
            (cells.next())
                .is_some_and(|it| written.contains(name) && shown.insert(it.operation.cell()))
        });
        Ok(Plan {
            suite,
            tickets,
            notes,
        })
    }

    /// A table none of whose cells is tested is listed once, as a whole.
    fn leave_out(&mut self, refused: Vec<(Cell, Diagnostic)>, tested: &[Cell]) {
        let tested = BTreeSet::from_iter(tested.iter().map(|it| &it.operation.table));
        let mut listed = BTreeSet::new();
        for (cell, why) in refused {
            let table = &cell.operation.table;
            if tested.contains(table) {
                self.left_out.push(cell.left_out(why));
            } else if listed.insert(table) {
                self.left_out.push(LeftOut::new(Subject::Table, table, why));
            }
        }
    }

    /// An error is a fault of the connection, and not of the bait.
    async fn try_cell(&mut self, cell: &Cell<'_>) -> Result<Trial> {
        let steps = match self.generator.bait(cell) {
            Ok(steps) => steps,
            Err(why) => return Ok(Err(why)),
        };
        let key = json!(steps).to_string();
        if !self.trials.contains_key(&key) {
            let trial = self.try_steps(&steps).await?;
            debug!(cell = cell.name(), refusal = ?trial.as_ref().err(), "tried its bait");
            self.trials.insert(key.clone(), trial);
        }
        Ok(self.trials[&key].clone().and_then(|record| {
            (record.iter()).try_for_each(|it| cell.operation.check_quoted_values(it))?;
            Ok(record)
        }))
    }

    async fn try_steps(&self, steps: &[Arrange]) -> Result<Trial> {
        let Some(system) = self.system else {
            return Ok(Ok(None));
        };
        match system.try_bait(steps, &Row::new()).await {
            Ok(records) => {
                let named = records
                    .into_iter()
                    .find(|it| it.name.as_deref() == Some(ROW));
                Ok(Ok(named.map(|it| it.row)))
            }
            Err(SystemError::Refused(why)) => Ok(Err(Diagnostic::new(why).masked())),
            Err(error) => Err(error.into()),
        }
    }
}
