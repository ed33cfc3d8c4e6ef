//! What is untested among a system's tables and the project's operations.

use std::collections::BTreeSet;

use rigorrun_generate::{Operation, Subject};
use rigorrun_judge::case::BETWEEN_USERS;
use rigorrun_judge::schema::Schema;

use super::left_out::{Gap, LeftOutFile};
use crate::suite::Suite;

const RUN_AGAIN: &str = "run `rigorrun boundary` again";

pub(super) fn gaps(
    stored: &LeftOutFile,
    operations: &[Operation],
    suite: &Suite,
    schema: &Schema,
) -> Vec<Gap> {
    let mut gaps = stored.boundary.clone().unwrap_or_default();
    let removed = |cell: &String| Gap::new(Subject::Cell, cell, "its generated cases were removed");
    gaps.extend(stored.generated_cells.iter().map(removed));

    let listed = BTreeSet::from_iter(gaps.iter().map(|it| it.what.clone()));
    let why = format!("it has no case; {RUN_AGAIN}");
    for operation in operations
        .iter()
        .filter(|_| schema.tenancy.tenants.is_some())
    {
        if !listed.contains(&operation.cell()) && !listed.contains(&operation.table) {
            gaps.push(Gap::new(Subject::Cell, &operation.cell(), &why));
        }
    }
    let is_new = |table: &&String| {
        !stored.known_tables.contains(*table)
            && !listed.contains(*table)
            && schema.tenancy.recipient_column(table).is_none()
    };
    gaps.extend((schema.tables.keys().filter(is_new)).map(|it| Gap::new(Subject::Table, it, &why)));

    let tested = Tested::by(suite, schema);
    gaps.retain(|gap| !tested.covers(gap));
    if stored.boundary.is_none() {
        let why = format!("no list of them was kept; {RUN_AGAIN}");
        gaps.push(Gap::new(
            Subject::Cell,
            "the cells that `boundary` left out",
            &why,
        ));
    }
    gaps
}

struct Tested<'a> {
    tables: BTreeSet<&'a str>,
    cells: BTreeSet<&'a str>,
    cases: BTreeSet<&'a str>,
    threats: BTreeSet<&'a str>,
}

impl<'a> Tested<'a> {
    fn by(suite: &'a Suite, schema: &Schema) -> Self {
        let mut tables = BTreeSet::new();
        for loaded in &suite.cases {
            let case = &loaded.case;
            let cell = case.cell.as_deref().unwrap_or_default();
            // A case between users says nothing about the line between tenants.
            if schema.tenancy.tenants.is_some() && cell.ends_with(BETWEEN_USERS) {
                continue;
            }
            tables.extend(cell.rsplit_once('.').map(|(table, _)| table));
            let is_by_hand = !loaded.is_from("boundary") && !loaded.is_from("generate");
            if is_by_hand && case.principal.is_some() && case.expect.is_empty() {
                // A case's last row is its subject; those before it are parents.
                let mut steps = case.arrange.iter().filter(|it| !it.is_decoy);
                tables.extend(steps.next_back().and_then(|it| it.step.table()));
            }
        }
        Self {
            tables,
            cells: suite.cells(),
            threats: (suite.cases.iter())
                .filter_map(|it| Some(it.case.threat?.name()))
                .collect(),
            cases: suite.cases.iter().map(|it| it.case.id.as_str()).collect(),
        }
    }

    fn covers(&self, gap: &Gap) -> bool {
        let what = gap.what.as_str();
        match gap.subject {
            Some(Subject::Table) => self.tables.contains(what),
            Some(Subject::Cell) => self.cells.contains(what),
            Some(Subject::Threat) => self.threats.contains(what),
            Some(Subject::Case | Subject::Taught { .. }) => self.cases.contains(what),
            None => self.tables.contains(what) || self.cells.contains(what),
        }
    }
}
