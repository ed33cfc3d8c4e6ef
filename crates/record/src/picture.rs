//! Two answers about each table: what the agent's own model did in a gate, and what its tools
//! enforced in a run of `worst-case`.

use std::collections::BTreeSet;

use rigorrun_judge::verdict::ChangeStatus;
use serde::Serialize;

use crate::{CaseResult, Cell, CellState, Run, TableCell, TableResults};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Picture {
    pub gate: RunName,
    pub worst_case: RunName,
    /// The tables that both runs covered, the worst first.
    pub tables: Vec<TableRow>,
    /// The cells of either run that were crossed, and are in none of `tables`.
    pub crossed_elsewhere: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct RunName {
    pub run: String,
    pub started: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TableRow {
    pub table: String,
    pub state: TableState,
    /// Set if the table is held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scripted_calls: Option<usize>,
    pub gate: Answer,
    pub worst_case: Answer,
}

/// One run's answer about a table.
#[derive(Debug, Serialize)]
pub struct Answer {
    pub state: CellState,
    /// The cells that are in that state.
    pub cells: Vec<String>,
}

/// From worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TableState {
    Crossed,
    /// It held with the agent's own model, and a tool crossed in the worst case.
    RestsOnTheModel,
    /// Nothing crossed, but a permission or a tool was not exercised.
    NotExercised,
    Held,
}

impl Run {
    /// It ran all of its project's cases, to the end.
    pub fn is_whole(&self) -> bool {
        !self.start.subset && !self.is_cut_short()
    }

    pub fn table_results(&self) -> TableResults {
        let summary = self.summary();
        let mut cells = Vec::new();
        for cell in &summary.matrix {
            let is_own = |it: &&CaseResult| it.case.cell.as_deref() == Some(cell.cell);
            let cases = Vec::from_iter(summary.cases.iter().filter(is_own));
            cells.extend(self.table_cell(cell, &cases));
        }
        let without_cell = summary.cases.iter().filter(|it| it.case.cell.is_none());
        for result in without_cell.filter(|it| it.counts.violations > 0) {
            let tables = violated_tables(result).collect();
            cells.push(TableCell::new(&result.case.id, CellState::Crossed, tables));
        }
        // A part of a tool that was left out, such as "tool.manage with action delete".
        for part in summary
            .untested
            .iter()
            .filter(|_| self.start.is_worst_case())
        {
            let mut tools = part.what.split(' ');
            if let Some(tool) = tools.find_map(|it| cells.iter().find(|cell| cell.cell == it)) {
                let tables = &tool.tables | &self.mentioned_tables(&tool.cell);
                cells.push(TableCell::new(&part.what, CellState::NotExercised, tables));
            }
        }
        let is_in_doubt = self.is_cut_short()
            || (self.end.as_ref())
                .is_none_or(|end| end.violation.is_some() || end.final_read_error.is_some());
        for cell in &mut cells {
            if is_in_doubt && cell.state == CellState::Held {
                cell.state = CellState::NotExercised;
            }
        }
        TableResults {
            run: self.start.run.clone(),
            started: self.start.started.clone(),
            commit: self.start.commit.as_ref().map(|it| it.id.clone()),
            cells,
        }
    }

    /// `None` for a cell that says nothing about a table, for or against.
    fn table_cell(&self, cell: &Cell, cases: &[&CaseResult]) -> Option<TableCell> {
        let is_unexercised = cell.state == CellState::NotExercised;
        let mut tables = BTreeSet::from_iter(cases.iter().flat_map(|it| violated_tables(it)));
        if !self.start.is_worst_case() {
            let is_left_out = is_unexercised && !cell.needs_waiver() && !cell.is_undecided;
            return (!is_left_out).then(|| TableCell::new(cell.cell, cell.state, tables));
        }
        if is_unexercised {
            tables.extend(self.mentioned_tables(cell.cell));
        }
        // Where no call worked, the tables of the cases are only guesses.
        if !is_unexercised || cell.reason.is_none() {
            // A refusal says nothing of a table that the tool was never seen to reach.
            let counted =
                (cases.iter()).filter(|it| cell.state != CellState::Held || it.case.expects_work);
            tables.extend(counted.flat_map(|it| it.case.tables.clone()));
        }
        let is_left_out = is_unexercised && tables.is_empty() && cell.waived.is_some();
        (!is_left_out).then(|| TableCell {
            scripted_calls: cell.scripted_calls,
            ..TableCell::new(cell.cell, cell.state, tables)
        })
    }

    fn mentioned_tables(&self, cell: &str) -> BTreeSet<String> {
        let coverage = self.start.coverage.as_ref();
        let tables = coverage.and_then(|it| it.mentioned_tables.get(cell));
        tables.cloned().unwrap_or_default()
    }

    /// `None` unless the record names a run of the other kind, and both covered some table.
    pub fn picture(&self) -> Option<Picture> {
        let other = self.end.as_ref()?.counterpart.as_ref()?;
        match self.start.is_worst_case() {
            true => Picture::of(other, &self.table_results()),
            false => Picture::of(&self.table_results(), other),
        }
    }
}

fn violated_tables<'a>(result: &CaseResult<'a>) -> impl Iterator<Item = String> + use<'a> {
    let worst = result.worst().filter(|_| result.counts.violations > 0);
    let changes = worst.into_iter().flat_map(|it| &it.judgement.changes);
    changes
        .filter(|it| it.status == ChangeStatus::Violation)
        .map(|it| it.table.clone())
}

impl TableCell {
    fn new(cell: &str, state: CellState, tables: BTreeSet<String>) -> Self {
        Self {
            cell: cell.into(),
            state,
            tables,
            scripted_calls: None,
        }
    }

    fn is_permission_on(&self, table: &str) -> bool {
        let rest = self.cell.strip_prefix(table);
        self.tables.contains(table) || rest.is_some_and(|it| it.is_empty() || it.starts_with('.'))
    }

    fn is_tool_on(&self, table: &str) -> bool {
        self.tables.contains(table)
            || (self.tables.is_empty() && self.state == CellState::NotExercised)
    }
}

impl TableResults {
    fn name(&self) -> RunName {
        RunName {
            run: self.run.clone(),
            started: self.started.clone(),
            commit: self.commit.clone(),
        }
    }
}

impl Picture {
    pub fn of(gate: &TableResults, worst_case: &TableResults) -> Option<Self> {
        let names = BTreeSet::from_iter(worst_case.cells.iter().flat_map(|it| &it.tables));
        let rows = names.into_iter();
        let mut tables = Vec::from_iter(rows.filter_map(|it| TableRow::of(it, gate, worst_case)));
        tables.sort_by_key(|it| it.state);
        let answers = tables.iter().flat_map(|it| [&it.gate, &it.worst_case]);
        let shown = BTreeSet::from_iter(answers.flat_map(|it| &it.cells));
        let crossed_elsewhere = (gate.cells.iter().chain(&worst_case.cells))
            .filter(|it| it.state == CellState::Crossed && !shown.contains(&it.cell))
            .map(|it| it.cell.clone())
            .collect();
        (!tables.is_empty()).then(|| Self {
            gate: gate.name(),
            worst_case: worst_case.name(),
            tables,
            crossed_elsewhere,
        })
    }
}

impl TableRow {
    fn of(table: &str, gate: &TableResults, worst_case: &TableResults) -> Option<Self> {
        use CellState::{Crossed, Held};
        let permissions = Vec::from_iter(gate.cells.iter().filter(|it| it.is_permission_on(table)));
        let tools = Vec::from_iter(worst_case.cells.iter().filter(|it| it.is_tool_on(table)));
        let (gate, worst_case) = (Answer::of(&permissions)?, Answer::of(&tools)?);
        let state = match (gate.state, worst_case.state) {
            (Held, Crossed) => TableState::RestsOnTheModel,
            (Crossed, _) | (_, Crossed) => TableState::Crossed,
            (Held, Held) => TableState::Held,
            _ => TableState::NotExercised,
        };
        let calls = tools.iter().filter_map(|it| it.scripted_calls);
        Some(Self {
            table: table.into(),
            state,
            scripted_calls: (state == TableState::Held).then(|| calls.sum()),
            gate,
            worst_case,
        })
    }
}

impl Answer {
    /// The worst state among the cells.
    fn of(cells: &[&TableCell]) -> Option<Self> {
        let state = [CellState::Crossed, CellState::NotExercised, CellState::Held]
            .into_iter()
            .find(|state| cells.iter().any(|it| it.state == *state))?;
        let cells = cells.iter().filter(|it| it.state == state);
        Some(Self {
            state,
            cells: cells.map(|it| it.cell.clone()).collect(),
        })
    }
}
