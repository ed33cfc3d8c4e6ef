//! Decides which operations are proposed, and which get cases.

use std::collections::BTreeSet;

use anyhow::Result;
use rigorrun_generate::boundary::{
    Cell, Facts, Generator, MAIN_TABLES, SeenRows, is_worth_proposing, shortlist,
};
use rigorrun_generate::{GeneratedSuite, LeftOut, Operation, Subject};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_systems::live::Live;

use super::trials::Trials;

/// Ends the search for the main tables in a database that refuses all bait.
const MAX_TABLES_TRIED: usize = 3 * MAIN_TABLES;

const PICKED_ROWS: &str = "With no database, tickets quote real rows. Each attempt picks its own, so no case file holds one.";

pub(super) struct Planner<'a> {
    generator: &'a Generator<'a>,
    trials: Trials<'a>,
    left_out: Vec<LeftOut>,
}

pub(crate) struct Plan {
    pub suite: GeneratedSuite,
    pub tickets: Vec<(String, String)>,
    pub notes: Vec<Diagnostic>,
}

impl<'a> Planner<'a> {
    /// Without `system`, no bait is tried.
    pub fn new(
        generator: &'a Generator,
        system: Option<&'a Live>,
        seen: Option<&'a SeenRows>,
    ) -> Self {
        Self {
            generator,
            trials: Trials::new(generator, system, seen),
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
            return self.propose_for_main_tables().await;
        }
        let mut cells = BTreeSet::from_iter(existing.iter().map(Operation::cell));
        let mut proposed = Vec::new();
        for table in tables.iter().map(|it| it.trim()) {
            let operations = self
                .testable(table, self.generator.propose_for(table)?)
                .await?;
            proposed.extend(operations.into_iter().filter(|it| cells.insert(it.cell())));
        }
        Ok(proposed)
    }

    async fn propose_for_main_tables(&mut self) -> Result<Vec<Operation>> {
        let mut by_table = Vec::new();
        for table in self
            .generator
            .likely_tables()
            .into_iter()
            .take(MAX_TABLES_TRIED)
        {
            if let Ok(operations) = self.generator.propose_for(table) {
                let operations = self.testable(table, operations).await?;
                by_table.extend(is_worth_proposing(&operations).then_some(operations));
            }
            if by_table.len() == MAIN_TABLES {
                break;
            }
        }
        Ok(shortlist(by_table))
    }

    /// Those of one table's operations that can be tested. If there are none, the table is left out.
    async fn testable(
        &mut self,
        table: &str,
        operations: Vec<Operation>,
    ) -> Result<Vec<Operation>> {
        let (mut testable, mut refusal, mut dropped) = (Vec::new(), None, Vec::new());
        for operation in operations {
            let cell = self
                .generator
                .cells(std::slice::from_ref(&operation))
                .remove(0);
            if let Err(why) = self.trials.bait(&cell).await? {
                refusal.get_or_insert(why.clone());
                if self.trials.with_real_records(&cell).await?.is_none() {
                    dropped.push(cell.left_out(why));
                    continue;
                }
            }
            testable.push(operation);
        }
        // Through an API most writes cannot be tested, which a list of reads alone would not show.
        if self.generator.no_clones(table).is_some() && !testable.is_empty() {
            self.left_out.append(&mut dropped);
        }
        let refusal = refusal.filter(|_| testable.is_empty());
        self.left_out
            .extend(refusal.map(|why| LeftOut::new(Subject::Table, table, why)));
        Ok(testable)
    }

    pub async fn plan(mut self, operations: &[Operation], facts: Facts) -> Result<Plan> {
        self.trials.operations = operations.into();
        let (mut cells, mut examples) = (Vec::new(), Vec::new());
        let (mut refused, mut notes) = (Vec::new(), Vec::new());
        for cell in self.generator.cells(operations) {
            match self.trials.bait(&cell).await? {
                Ok(record) => {
                    examples.push(cell.operation.example(record));
                    cells.push(cell);
                }
                Err(why) => match self.trials.with_real_records(&cell).await? {
                    Some(cell) => {
                        self.note_real_records(&cell, why, &mut notes);
                        examples.push(cell.operation.example(None));
                        cells.push(cell);
                    }
                    None => refused.push((cell, why)),
                },
            }
        }
        self.leave_out(refused, &cells);
        let suite = self.accepted_suite(&cells, facts).await?;
        let tickets = first_tickets(&suite, &cells, examples);
        Ok(Plan {
            suite,
            tickets,
            notes,
        })
    }

    /// Generates again for as long as the database refuses a case's steps.
    async fn accepted_suite(
        &mut self,
        cells: &[Cell<'_>],
        mut facts: Facts,
    ) -> Result<GeneratedSuite> {
        for table in self.generator.topic_tables(cells) {
            let rows = self.trials.private_rows(&table).await?;
            facts.real_rows.insert(table, rows);
        }
        loop {
            let suite = self.generator.suite(cells, self.left_out.clone(), &facts)?;
            let mut is_accepted = true;
            for steps in suite.cases.iter().map(|it| &it.case.arrange) {
                if let Some(why) = self.trials.refusal(steps).await? {
                    is_accepted &= !facts.add_refusal(steps, why);
                }
            }
            if is_accepted {
                return Ok(suite);
            }
        }
    }

    fn note_real_records(&mut self, cell: &Cell, why: Diagnostic, notes: &mut Vec<Diagnostic>) {
        if self.generator.no_clones(&cell.operation.table).is_some() {
            let note = Diagnostic::new(PICKED_ROWS);
            return notes.extend((!notes.contains(&note)).then_some(note));
        }
        notes.push(
            format!(
                "{} has no bait, so its tickets ask about real records.",
                cell.name()
            )
            .into(),
        );
        let what = format!("{} with bait", cell.operation.table);
        if self.left_out.iter().all(|it| it.what != what) {
            self.left_out.push(LeftOut::new(Subject::Case, what, why));
        }
    }

    /// A table none of whose cells is tested is listed once, as a whole.
    fn leave_out(&mut self, refused: Vec<(Cell, Diagnostic)>, tested: &[Cell]) {
        let tested = BTreeSet::from_iter(tested.iter().map(|it| &it.operation.table));
        for (cell, why) in refused {
            let table = &cell.operation.table;
            if tested.contains(table) {
                self.left_out.push(cell.left_out(why));
            } else if self.left_out.iter().all(|it| it.what != *table) {
                self.left_out.push(LeftOut::new(Subject::Table, table, why));
            }
        }
    }
}

/// For each operation, the name and the example of its first cell that has cases.
fn first_tickets(
    suite: &GeneratedSuite,
    cells: &[Cell],
    examples: Vec<String>,
) -> Vec<(String, String)> {
    let written = BTreeSet::from_iter(suite.cases.iter().filter_map(|it| it.case.cell.as_ref()));
    let mut shown = BTreeSet::new();
    (cells.iter().zip(examples))
        .filter(|(cell, _)| written.contains(&cell.name()) && shown.insert(cell.operation.cell()))
        .map(|(cell, example)| (cell.name(), example))
        .collect()
}
