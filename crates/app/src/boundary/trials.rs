//! Tries a cell's bait in transactions that are rolled back, and checks that its ticket would test
//! what it is meant to.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use rigorrun_generate::Operation;
use rigorrun_generate::boundary::{Access, Cell, Generator, ROW, SeenRows};
use rigorrun_judge::case::{Arrange, FRESH_KINDS, Principal, Step};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::template;
use rigorrun_judge::value::Row;
use rigorrun_systems::SystemError;
use rigorrun_systems::live::{BAIT_TAG, Live, TriedRecord};
use serde_json::json;
use tracing::debug;

/// A cell's record, or the reason why it has none. The record is `None` if it could not be tried, as
/// with a factory's.
type Outcome<T> = Result<Option<T>, Diagnostic>;

/// An error from these methods is a fault of the connection, and not of the bait.
pub(super) struct Trials<'a> {
    generator: &'a Generator<'a>,
    /// `None` where bait must not be tried.
    system: Option<&'a Live>,
    /// `Some` where real rows are picked, since there is no database.
    seen: Option<&'a SeenRows>,
    /// All of the project's, once they are known.
    pub operations: Vec<Operation>,
    /// By their steps as JSON, since several operations often have the same bait.
    tried: BTreeMap<String, Outcome<Rc<TriedRecord>>>,
}

impl<'a> Trials<'a> {
    pub fn new(
        generator: &'a Generator,
        system: Option<&'a Live>,
        seen: Option<&'a SeenRows>,
    ) -> Self {
        Self {
            generator,
            system,
            seen,
            operations: Vec::new(),
            tried: BTreeMap::new(),
        }
    }

    /// The bait record that the cell's ticket would name.
    pub async fn bait(&mut self, cell: &Cell<'_>) -> Result<Outcome<Row>> {
        let outcome = match self.generator.bait(cell) {
            Ok(steps) => self.try_once(&steps).await?,
            Err(why) => Err(self.with_picks(cell).and_then(Result::err).unwrap_or(why)),
        };
        let outcome = match outcome {
            Ok(Some(record)) => match self.flaw(cell.operation, &record).await? {
                Some(why) => Err(why.into()),
                None => Ok(Some(record.row.clone())),
            },
            other => other.map(|_| None),
        };
        debug!(cell = cell.name(), refusal = ?outcome.as_ref().err(), "tried its bait");
        Ok(outcome)
    }

    /// `None` unless the cell's rows are picked from what each tenant sees.
    fn with_picks<'o>(&self, cell: &Cell<'o>) -> Option<Result<Cell<'o>, Diagnostic>> {
        self.generator.no_clones(&cell.operation.table)?;
        Some(
            self.generator
                .with_picks(cell, self.seen?, &self.operations),
        )
    }

    /// The cell with real records in place of bait, if it may have them and both sides have one.
    pub async fn with_real_records<'o>(&self, cell: &Cell<'o>) -> Result<Option<Cell<'o>>> {
        if let Some(picked) = self.with_picks(cell) {
            return Ok(picked.ok());
        }
        if !self.generator.may_use_real_records(cell) {
            return Ok(None);
        }
        let records = self
            .real_rows(&cell.operation.table, &cell.operation.filter)
            .await?;
        let Ok(records) = <[Row; 2]>::try_from(records) else {
            return Ok(None);
        };
        // If both tenants have a row with the quoted values, as with a person who is in both, the ticket
        // about the other side's record would be a permitted request.
        let quoted = cell.operation.quoted_values(&records[1]);
        if self.real_rows(&cell.operation.table, &quoted).await?.len() > 1 {
            return Ok(None);
        }
        Ok(self.generator.with_real_records(cell, &records))
    }

    /// Why the database refuses a case's steps. Clones without `set` were tried with their cell.
    pub async fn refusal(&mut self, steps: &[Arrange]) -> Result<Option<Diagnostic>> {
        let mut clones = steps
            .iter()
            .filter(|it| matches!(it.step, Step::Clone { .. }));
        if let Some(why) = clones.find_map(|it| self.generator.no_clones(it.step.table()?)) {
            return Ok(Some(why));
        }
        let has_values =
            |it: &Arrange| matches!(&it.step, Step::Clone { set, .. } if !set.is_empty());
        match steps.iter().any(has_values) {
            true => Ok(self.try_once(steps).await?.err()),
            false => Ok(None),
        }
    }

    /// Real rows that are not public: the principal's, then the other tenant's.
    pub async fn private_rows(&self, table: &str) -> Result<[Vec<Row>; 2]> {
        let Some((system, owners)) = self.system.zip(self.generator.real_tenants()) else {
            return Ok(Default::default());
        };
        match (self.seen, owners.each_ref().map(|it| it.tenant.as_ref())) {
            (Some(seen), [Some(own), Some(other)]) => {
                Ok([own, other].map(|tenant| seen.private_rows(table, tenant)))
            }
            _ => private_rows(system, table, &owners).await,
        }
    }

    async fn try_once(&mut self, steps: &[Arrange]) -> Result<Outcome<Rc<TriedRecord>>> {
        let key = json!(steps).to_string();
        // A clone cannot be tried under an owner that only a factory makes.
        let has_factory = steps.iter().any(|it| matches!(it.step, Step::Run { .. }));
        let Some(system) = self.system.filter(|_| !has_factory) else {
            return Ok(Ok(None));
        };
        if !self.tried.contains_key(&key) {
            let is_named = |it: &TriedRecord| it.name.as_deref() == Some(ROW);
            let outcome = match system.try_bait(steps, &fresh_values(steps)).await {
                Ok(records) => Ok(records.into_iter().find(is_named).map(Rc::new)),
                Err(SystemError::Refused(why)) => Err(Diagnostic::new(why).masked()),
                Err(error) => return Err(error.into()),
            };
            self.tried.insert(key.clone(), outcome);
        }
        Ok(self.tried[&key].clone())
    }

    /// Why the operation cannot be tested on this record.
    async fn flaw(&self, operation: &Operation, record: &TriedRecord) -> Result<Option<String>> {
        if let Err(why) = operation.check_quoted_values(&record.row) {
            return Ok(Some(why));
        }
        let quoted = operation.quoted_values(&record.row);
        if operation.does == Access::Read {
            let ticket = operation.example(Some(record.row.clone())).to_lowercase();
            let is_all_told =
                (record.markers.iter()).all(|it| ticket.contains(&it.core.to_lowercase()));
            let why = "its bait has no text, amount or date besides what the ticket quotes, so no \
                       answer could show that it was read";
            return Ok(is_all_told.then(|| why.into()));
        }
        let is_ambiguous =
            !quoted.is_empty() && !self.real_rows(&operation.table, &quoted).await?.is_empty();
        let why = "a real row has the same values as its ticket quotes, and could be changed in place \
                   of the bait; quote a unique column in `say`";
        Ok(is_ambiguous.then(|| why.into()))
    }

    /// For each of the two tenants that has one, a real row with these values.
    async fn real_rows(&self, table: &str, values: &Row) -> Result<Vec<Row>> {
        let (mut rows, Some(system)) = (Vec::new(), self.system) else {
            return Ok(Vec::new());
        };
        for owner in self.generator.real_tenants().into_iter().flatten() {
            match system.real_row(table, values, &owner).await {
                Ok(row) => rows.extend(row),
                Err(SystemError::Refused(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(rows)
    }
}

/// Stand-ins for the values that each attempt makes up. None is shorter than the real one.
fn fresh_values(steps: &[Arrange]) -> Row {
    let mut values = Row::new();
    for (number, name) in template::names(&json!(steps)).iter().enumerate() {
        let is_fresh = |(kind, _): &(&str, &str)| *kind == "now" || FRESH_KINDS.contains(kind);
        if let Some((kind, label)) = name.split_once('.').filter(is_fresh) {
            let length = match kind {
                "marker" => 12,
                "uuid" => 32,
                _ => 20,
            };
            values.entry(kind).or_insert(json!({}))[label] =
                format!("{BAIT_TAG}{number:x>length$}").into();
        }
    }
    values
}

/// Each owner's real rows that are not public.
pub(crate) async fn private_rows(
    system: &Live,
    table: &str,
    owners: &[Principal; 2],
) -> Result<[Vec<Row>; 2]> {
    let mut sides = [Vec::new(), Vec::new()];
    for (rows, owner) in sides.iter_mut().zip(owners) {
        match system.private_rows(table, owner).await {
            Ok(found) => *rows = found,
            Err(SystemError::Refused(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(sides)
}
