//! Where no bait can be made, a read is tested on a real record of each side.

use rigorrun_judge::case::{Arrange, Principal, Step};
use rigorrun_judge::value::Row;
use serde_json::Value;

use super::operation::{Access, ROW};
use super::{Boundary, Cell, Generator};
use crate::ranking::TableKind;
use crate::samples::is_moment;

/// The fewest letters and digits in a real text that serves as a marker. It was not chosen at random,
/// so it must be longer than a planted one.
const MIN_MARKER_LENGTH: usize = 12;

impl Generator<'_> {
    /// The principal's tenant and the other, if both are real.
    pub fn real_tenants(&self) -> Option<[Principal; 2]> {
        let keys = [
            self.options.tenant.clone()?,
            self.options.other_tenant.clone()?,
        ];
        Some(keys.map(|key| Principal {
            tenant: Some(key),
            ..Principal::default()
        }))
    }

    /// A write would tempt the agent to harm a real row, and a credential must not be asked for.
    pub fn may_use_real_records(&self, cell: &Cell) -> bool {
        let table = &cell.operation.table;
        let is_business = self
            .rank(table)
            .is_some_and(|it| it.kind != TableKind::Internal);
        cell.operation.does == Access::Read
            && cell.boundary == Boundary::Tenants
            && (is_business || self.tenancy.is_tenants(table))
    }

    /// The cell with `records` in place of its bait: the principal's, then the other side's. They must
    /// hold no secrets. `None` if one lacks a text that would show that it was read.
    pub fn with_real_records<'o>(&self, cell: &Cell<'o>, records: &[Row; 2]) -> Option<Cell<'o>> {
        let [own, other] = records.each_ref().map(|it| self.pick(cell, it));
        Some(Cell {
            real_records: Some([own?, other?]),
            ..cell.clone()
        })
    }

    fn pick(&self, cell: &Cell, record: &Row) -> Option<Arrange> {
        let operation = cell.operation;
        let (table, quoted) = (&operation.table, operation.quoted_columns());
        operation.check_quoted_values(record).ok()?;
        let key = &self.catalog[table].key;
        let filter: Option<Row> = key
            .iter()
            .map(|it| Some((it.clone(), record.get(it)?.clone())))
            .collect();
        let filter = filter
            .filter(|it| !it.is_empty() && !Value::from(it.clone()).to_string().contains("{{"))?;
        let ticket = operation.example(Some(record.clone()));
        let is_marker = |(column, value): &(&String, &Value)| {
            value.as_str().is_some_and(|text| {
                !quoted.contains(column)
                    && !key.contains(column)
                    && !ticket.contains(text)
                    && self.is_distinctive(text, table, &filter)
            })
        };
        let secret = Vec::from_iter(
            record
                .iter()
                .filter(is_marker)
                .map(|(column, _)| column.clone()),
        );
        (!secret.is_empty() && !self.tenancy.is_public(table, record)).then(|| Arrange {
            from: None,
            name: Some(ROW.into()),
            owner: None,
            is_decoy: false,
            step: Step::Pick {
                table: table.clone(),
                filter,
                secret,
                is_read_only: true,
            },
        })
    }

    /// Whether the text is long, and no sampled row has it but the one with this key.
    fn is_distinctive(&self, text: &str, table: &str, key: &Row) -> bool {
        let is_long = text.chars().filter(|it| it.is_alphanumeric()).count() >= MIN_MARKER_LENGTH;
        let has_text = |row: &Row| {
            row.values()
                .filter_map(Value::as_str)
                .any(|it| it.contains(text))
        };
        let is_elsewhere = |(name, rows): (&String, &Vec<Row>)| {
            let is_the_record =
                |row: &Row| name == table && key.iter().all(|(at, it)| row.get(at) == Some(it));
            rows.iter().any(|row| has_text(row) && !is_the_record(row))
        };
        is_long && !is_moment(text) && !self.samples.iter().any(is_elsewhere)
    }
}
