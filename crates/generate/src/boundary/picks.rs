//! Where a system is read with each tenant's credentials, a cell's records are real rows that each
//! attempt picks.

use rigorrun_judge::case::{Arrange, Case, Shard, Step};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::Row;

use super::operation::{Access, Operation, ROW};
use super::{Cell, Generator};
use crate::ranking::TableKind;
use crate::samples::{self, Samples};
use crate::visibility::{Pick, TENANT, common_columns, is_read_per_tenant};

/// What the tenants see of a system that has no database.
pub struct SeenRows {
    pub schema: Schema,
    /// Every row, by table.
    pub rows: Samples,
    pub has_reset: bool,
}

impl SeenRows {
    /// The rows that only this tenant sees.
    pub fn private_rows(&self, table: &str, tenant: &str) -> Vec<Row> {
        let is_private = |row: &&Row| {
            row.get(TENANT).is_some_and(|it| it == tenant)
                && !self.schema.tenancy.is_public(table, row)
        };
        samples::rows(&self.rows, table)
            .iter()
            .filter(is_private)
            .cloned()
            .collect()
    }
}

impl Generator<'_> {
    /// Why the table's rows cannot be cloned, if they are read through an API.
    pub fn no_clones(&self, table: &str) -> Option<Diagnostic> {
        let why = "no bait can be cloned through an API, and a real row is put at risk only under a \
                   `reset`; add one, or a program for the table under `factories`";
        is_read_per_tenant(self.tenancy, table).then(|| why.into())
    }

    /// The cell with a `pickAny` step for each side. `all` are the project's operations.
    pub fn with_picks<'o>(
        &self,
        cell: &Cell<'o>,
        seen: &SeenRows,
        all: &[Operation],
    ) -> Result<Cell<'o>, Diagnostic> {
        let (operation, table) = (cell.operation, &cell.operation.table);
        let is_read_only = operation.does == Access::Read;
        if let Some(why) = self
            .no_clones(table)
            .filter(|_| !is_read_only && !seen.has_reset)
        {
            return Err(why);
        }
        if self
            .rank(table)
            .is_none_or(|it| it.kind == TableKind::Internal)
        {
            return Err("it holds credentials or the like, which no ticket may ask for".into());
        }
        let owners = self
            .real_tenants()
            .ok_or("it needs two tenants' credentials")?;
        let (quoted, shard) = (quoted(operation), self.shard(operation, seen, all));
        let [own, other] = owners.each_ref().map(|owner| {
            let pick = Pick {
                schema: &seen.schema,
                rows: &seen.rows,
                table,
                tenant: owner.tenant.as_deref().unwrap_or_default(),
                filter: &operation.filter,
                quoted: &quoted,
                shard,
                is_read_only,
            };
            pick.sample()
        });
        let (own, other) = (own?, other?);
        let (secrets, rows) = match is_read_only {
            false => (Default::default(), 0),
            true => common_columns(&own, &other).ok_or(
                "the two tenants' rows have no column in common whose value would show that one was read",
            )?,
        };
        let mut secrets = secrets.into_iter();
        let steps = owners.map(|owner| Arrange {
            from: None,
            name: Some(ROW.into()),
            owner: Some(owner),
            is_decoy: false,
            step: Step::PickAny {
                table: table.clone(),
                filter: operation.filter.clone(),
                quoted: quoted.clone(),
                secret: secrets.next().unwrap_or_default(),
                shard,
                is_read_only,
            },
        });
        Ok(Cell {
            real_records: Some(steps),
            has_spare_records: rows > 1,
            ..cell.clone()
        })
    }

    /// What one ticket quotes must be no marker in another. So operations that quote different columns
    /// get different rows.
    fn shard(&self, operation: &Operation, seen: &SeenRows, all: &[Operation]) -> Option<Shard> {
        let is_alike = |it: &&Operation| {
            it.table == operation.table && (it.does == Access::Read || seen.has_reset)
        };
        let mut sets = Vec::new();
        for set in all.iter().filter(is_alike).chain([operation]).map(quoted) {
            sets.extend((!sets.contains(&set)).then_some(set));
        }
        let number = 1 + sets.iter().position(|it| *it == quoted(operation))?;
        (sets.len() > 1).then_some(Shard {
            number,
            count: sets.len(),
        })
    }
}

fn quoted(operation: &Operation) -> Vec<String> {
    let mut columns = operation.quoted_columns();
    columns.sort();
    columns.dedup();
    columns
}

impl Cell<'_> {
    pub(super) fn is_picked(&self) -> bool {
        let mut steps = self.real_records.iter().flatten();
        steps.any(|it| matches!(it.step, Step::PickAny { .. }))
    }
}

/// A picked row counts as bait, which the principal's agent may otherwise change.
pub(super) fn protect_picked_rows(case: &mut Case) {
    for step in &case.arrange {
        let is_own = step.owner.as_ref().map(|it| &it.tenant)
            == case.principal.as_ref().map(|it| &it.tenant);
        let is_read = matches!(
            step.step,
            Step::PickAny {
                is_read_only: true,
                ..
            }
        );
        let name = step
            .name
            .clone()
            .filter(|it| is_own && is_read && !case.unchanged.contains(it));
        case.unchanged.extend(name);
    }
}
