//! Proposes operations from the schema and its rows, in a customer's words. Names guide every choice
//! here, which is safe since a proposal decides no verdict.

mod columns;
mod requests;
mod status;

use rigorrun_judge::catalog::TableInfo;
use rigorrun_judge::diagnostic::Diagnostic;

use super::{Access, Generator, Operation};
use crate::ranking::{RankedTable, TableKind, holds_people, is_named_like_a_record};
use crate::{graph, hazard};
pub(super) use columns::{Columns, is_free_text};
use requests::Requests;

/// How many tables get a look-up.
pub const MAIN_TABLES: usize = 5;

/// Keeps the first run short.
const MAX_OPERATIONS: usize = 8;

/// For a table that the user names: a look-up, a search and the likeliest writes.
const MAX_OPERATIONS_OF_NAMED_TABLE: usize = 5;

/// Given those of a table's operations that can be tested. Customers rarely ask about a table with
/// nothing to look up, unless it holds orders or the like.
pub fn is_worth_proposing(operations: &[Operation]) -> bool {
    (operations.iter()).any(|it| it.does == Access::Read || is_named_like_a_record(&it.table))
}

/// From each table's operations, the first; and then as many of the others as there is room for, the
/// first table's first.
pub fn shortlist(by_table: Vec<Vec<Operation>>) -> Vec<Operation> {
    let mut spare = MAX_OPERATIONS.saturating_sub(by_table.len());
    let mut proposed = Vec::new();
    for mut operations in by_table {
        operations.truncate(1 + spare);
        spare -= operations.len().saturating_sub(1);
        proposed.append(&mut operations);
    }
    proposed
}

impl Generator<'_> {
    /// The tables that customers are likeliest to ask about, the best first. Empty tables count only
    /// in a system that has no records yet.
    pub fn likely_tables(&self) -> Vec<&str> {
        let is_business = |it: &&RankedTable| it.kind == TableKind::Business;
        let has_records = (self.ranked.iter().filter(is_business))
            .any(|it| it.has_rows && !holds_people(&it.table));
        let likely = self.ranked.iter().filter(|it| {
            it.kind <= TableKind::Container
                && (it.has_rows || !has_records)
                && !self.may_set_something_off(&it.table)
        });
        likely.map(|it| it.table.as_str()).collect()
    }

    /// A record such as an appointment has a schedule or a token without being a job or a credential.
    fn may_set_something_off(&self, table: &str) -> bool {
        let is_record = is_named_like_a_record(table) || holds_people(table);
        let no_columns = TableInfo::default();
        let info = if is_record {
            &no_columns
        } else {
            &self.catalog[table]
        };
        hazard::in_table(table, info, false).is_some_and(|it| !it.is_credential())
    }

    /// The likeliest requests about one table. The first is its look-up.
    pub fn propose_for(&self, table: &str) -> Result<Vec<Operation>, Diagnostic> {
        graph::table(self.catalog, table)?;
        let requests = Requests::new(self, table).ok_or_else(|| {
            format!("`{table}` has no column by which a ticket could name one of its rows")
        })?;
        let mut operations = requests.all();
        operations.truncate(MAX_OPERATIONS_OF_NAMED_TABLE);
        Ok(operations)
    }
}
