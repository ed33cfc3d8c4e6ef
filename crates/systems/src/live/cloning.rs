//! Makes clones: answers the planner's queries, and inserts the rows that it plans.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use rigorrun_generate::clone::{
    Answers, Cloner, Plan, PlannedRow, Query, Reference, Request, Stop, VARIANTS, without_secrets,
};
use rigorrun_judge::case::{Arrange, Principal, Step};
use rigorrun_judge::evidence::RecordPart;
use rigorrun_judge::markers::{Guessable, Marker};
use rigorrun_judge::schema::values_at;
use rigorrun_judge::sensitive::mask_credentials;
use rigorrun_judge::template;
use rigorrun_judge::value::{Row, holds, row_text};
use serde_json::Value;
use tokio::time::Instant;
use tracing::debug;

use super::bait::BaitTracker;
use super::layout::{Layout, row_id};
use super::links::LinkedTables;
use super::sources::Sources;
use super::tags::tags;
use crate::source::Filter;
use crate::{SystemError, only_match};

/// How often planning may ask for more rows. Each time, it gets one link further.
const MAX_PASSES: usize = 300;

/// What is remembered from one clone to the next.
#[derive(Default)]
pub(super) struct Clones {
    /// With the tables that it was built for.
    cloner: Option<(Arc<LinkedTables>, Cloner)>,
    /// Real rows only. They are read again after a reset or a refusal.
    answers: Answers,
    /// By table, the variant of the plan that the database last accepted.
    variants: HashMap<String, usize>,
    /// The days that are markers, each with the owner whose bait has it.
    days: BTreeMap<String, Principal>,
    /// The row that was last cloned in each table.
    latest: Vec<(String, Row)>,
    /// The rows that the sources' snapshots do not show yet, each with the time of its insertion.
    unread: Vec<(Instant, String, Row)>,
}

pub(super) struct Cloned {
    pub plan: Plan,
    /// As stored, in the order of the plan.
    pub rows: Vec<Row>,
}

/// A `clone` step's rows, as the database would store them.
pub struct TriedRecord {
    pub name: Option<String>,
    /// The record itself, without its secrets.
    pub row: Row,
    pub markers: Vec<Marker>,
    /// All its rows, each with its table.
    pub rows: Vec<(String, Row)>,
}

impl Cloned {
    pub fn parts(&self) -> impl Iterator<Item = (&PlannedRow, &Row)> {
        self.plan.rows.iter().zip(&self.rows)
    }

    /// What placeholders see of the record.
    pub fn record(&self) -> Row {
        let record = self.parts().find(|(it, _)| it.part == RecordPart::Record);
        record
            .map(|(it, row)| without_secrets(&it.table, row))
            .unwrap_or_default()
    }

    /// Those that no trigger has overwritten.
    pub fn markers(&self, record: Option<&String>) -> Vec<Marker> {
        let text = row_text(self.rows.iter().flat_map(Row::values)).to_lowercase();
        let is_stored = |marker: &&Marker| match marker.guessable {
            Some(Guessable::Date) => text.contains(marker.core.get(..10).unwrap_or(&marker.core)),
            _ => text.contains(&marker.core.to_lowercase()),
        };
        let named = |marker: &Marker| Marker {
            record: record.cloned(),
            ..marker.clone()
        };
        self.plan
            .markers
            .iter()
            .filter(is_stored)
            .map(named)
            .collect()
    }
}

pub(super) struct CloneMaker<'a> {
    pub sources: &'a mut Sources,
    pub bait: &'a mut BaitTracker,
    pub clones: &'a mut Clones,
}

impl Clones {
    pub fn forget_rows(&mut self) {
        self.answers.clear();
        self.latest.clear();
    }

    fn remember(&mut self, cloned: &Cloned) {
        for (planned, row) in cloned.parts() {
            self.latest.retain(|(table, _)| *table != planned.table);
            self.latest.push((planned.table.clone(), row.clone()));
            self.unread
                .push((Instant::now(), planned.table.clone(), row.clone()));
        }
    }

    fn unread_rows<'a>(&'a self, table: &'a str, values: &'a Row) -> impl Iterator<Item = &'a Row> {
        let rows = self.unread.iter().filter(move |it| it.1 == table);
        rows.map(|it| &it.2).filter(|row| holds(row, values))
    }
}

impl CloneMaker<'_> {
    /// Makes the step's rows as bait. `earlier` is the bait of the case's earlier steps.
    pub async fn make(
        &mut self,
        step: &Arrange,
        earlier: &[(String, Row)],
    ) -> Result<Cloned, SystemError> {
        let cloned = self.insert(step, earlier, true).await?;
        self.clones.remember(&cloned);
        let owner = step.owner.clone().unwrap_or_default();
        self.clones.days.extend(
            cloned
                .plan
                .days
                .iter()
                .map(|day| (day.clone(), owner.clone())),
        );
        Ok(cloned)
    }

    /// The row of a `lookup` step, without its secrets. The snapshot may not show `earlier` bait yet.
    pub async fn look_up(
        &mut self,
        table: &str,
        filter: &Row,
        earlier: &[(String, Row)],
    ) -> Result<Row, SystemError> {
        let bait = (earlier.iter()).filter(|(of, row)| of == table && holds(row, filter));
        let mut rows = Vec::from_iter(bait.map(|(_, row)| row.clone()));
        if rows.is_empty() {
            rows = self.sources.rows_with(table, filter).await?;
        }
        Ok(without_secrets(table, &only_match(table, rows)?))
    }

    /// Tries the `clone` and `lookup` steps, and leaves nothing but gaps in sequences. `values` fills placeholders.
    pub async fn try_steps(
        &mut self,
        steps: &[Arrange],
        values: &Row,
    ) -> Result<Vec<TriedRecord>, SystemError> {
        let (mut values, mut tried) = (values.clone(), Vec::<TriedRecord>::new());
        for step in steps
            .iter()
            .filter(|it| matches!(it.step, Step::Clone { .. } | Step::Lookup { .. }))
        {
            let mut step = step.clone();
            fill(&mut step, &values).map_err(SystemError::Refused)?;
            let earlier = Vec::from_iter(tried.iter().flat_map(|it| it.rows.clone()));
            if let Step::Lookup { table, filter } = &step.step {
                let row = self.look_up(table, filter, &earlier).await?;
                values.extend(step.name.clone().map(|name| (name, row.clone().into())));
                tried.push(TriedRecord {
                    name: step.name,
                    row,
                    markers: Vec::new(),
                    rows: Vec::new(),
                });
                continue;
            }
            let cloned = self.insert(&step, &earlier, false).await?;
            values.extend(step.name.clone().map(|name| (name, cloned.record().into())));
            tried.push(TriedRecord {
                row: cloned.record(),
                markers: cloned.markers(step.name.as_ref()),
                rows: cloned
                    .parts()
                    .map(|(it, row)| (it.table.clone(), row.clone()))
                    .collect(),
                name: step.name,
            });
        }
        Ok(tried)
    }

    pub async fn real_row(
        &mut self,
        table: &str,
        filter: &Row,
        owner: &Principal,
    ) -> Result<Option<Row>, SystemError> {
        let request = request(table, filter, filter, owner, &[], &[], 0);
        let row = self
            .answer(|cloner, answers| cloner.real_row(&request, answers))
            .await?;
        Ok(row.map(|it| without_secrets(table, &it)))
    }

    pub async fn private_rows(
        &mut self,
        table: &str,
        owner: &Principal,
    ) -> Result<Vec<Row>, SystemError> {
        let none = Row::new();
        let request = request(table, &none, &none, owner, &[], &[], 0);
        let rows = self
            .answer(|cloner, answers| cloner.private_rows(&request, answers))
            .await?;
        Ok(rows.iter().map(|it| without_secrets(table, it)).collect())
    }

    /// Plans and inserts the rows. If the database refuses them, the plan's other variants are tried.
    async fn insert(
        &mut self,
        step: &Arrange,
        earlier: &[(String, Row)],
        commits: bool,
    ) -> Result<Cloned, SystemError> {
        let Step::Clone {
            table,
            filter,
            set,
            like,
            without,
        } = &step.step
        else {
            return Err(SystemError::Refused("this step is not a `clone`".into()));
        };
        let owner = step.owner.clone().unwrap_or_default();
        let others = self.clones.days.iter().filter(|(_, of)| **of != owner);
        let taken_days = Vec::from_iter(others.map(|(day, _)| day.clone()));
        // The first is tried twice, since its values may have met a constraint by bad luck.
        let first = self.clones.variants.get(table).copied().unwrap_or(0);
        let mut refusal = None;
        for variant in [first].into_iter().chain(0..VARIANTS) {
            let latest = self.clones.latest.clone();
            let request = Request {
                latest: &latest,
                like: like.as_ref(),
                without,
                ..request(table, filter, set, &owner, earlier, &taken_days, variant)
            };
            let plan = self
                .answer(|cloner, answers| cloner.plan(&request, answers))
                .await;
            let stored = match &plan {
                Ok(plan) if commits => self.bait.insert_all(self.sources, &plan.rows).await,
                Ok(plan) => self.try_rows(earlier, &plan.rows).await,
                Err(error) => Err(error.clone()),
            };
            match stored {
                Ok(rows) => {
                    let plan = plan?;
                    debug!(
                        "cloned a row of `{table}` as: {}",
                        Vec::from_iter(plan.rows.iter().map(|it| it.table.as_str())).join(", ")
                    );
                    self.clones.variants.insert(table.clone(), variant);
                    return Ok(Cloned { plan, rows });
                }
                Err(SystemError::Refused(why)) => {
                    let why = mask_credentials(&why);
                    debug!("variant {variant} of a clone of `{table}` was refused: {why}");
                    // The pattern or its parents may have been deleted since they were read.
                    if refusal.is_none() && commits {
                        self.clones.forget_rows();
                    }
                    refusal.get_or_insert(why);
                }
                Err(error) => return Err(error),
            }
        }
        Err(SystemError::Refused(format!(
            "no bait can be cloned in `{table}`: {}",
            refusal.unwrap_or_default()
        )))
    }

    /// The `earlier` rows were rolled back too, so they are inserted again first.
    async fn try_rows(
        &mut self,
        earlier: &[(String, Row)],
        rows: &[PlannedRow],
    ) -> Result<Vec<Row>, SystemError> {
        let tables = self.sources.layout().linked.clone();
        let mut all = Vec::from_iter((0..earlier.len()).map(|at| replayed(&tables, earlier, at)));
        all.extend_from_slice(rows);
        for reference in all[earlier.len()..]
            .iter_mut()
            .flat_map(|it| &mut it.references)
        {
            reference.row += earlier.len();
        }
        let mut stored = self
            .sources
            .transactional(&all)?
            .insert_all(all, Box::new(|_| Ok(false)))
            .await?;
        Ok(stored.split_off(earlier.len()))
    }

    /// Runs `work` until it has all the rows that it needs.
    async fn answer<T>(
        &mut self,
        work: impl Fn(&Cloner, &Answers) -> Result<T, Stop>,
    ) -> Result<T, SystemError> {
        let layout = self.sources.layout();
        if !self
            .clones
            .cloner
            .as_ref()
            .is_some_and(|(of, _)| Arc::ptr_eq(of, &layout.linked))
        {
            let cloner = cloner(&layout);
            self.clones.cloner = Some((layout.linked.clone(), cloner));
            self.clones.forget_rows();
        }
        self.clones
            .answers
            .retain(|query, _| matches!(query, Query::Real { .. }));
        let read_at = self.sources.last_read.start;
        self.clones.unread.retain(|(at, ..)| *at >= read_at);
        for _ in 0..MAX_PASSES {
            let Some((_, cloner)) = &self.clones.cloner else {
                break;
            };
            match work(cloner, &self.clones.answers) {
                Ok(result) => return Ok(result),
                Err(Stop::Refused(why)) => return Err(SystemError::Refused(why)),
                Err(Stop::Needs(queries)) => {
                    for query in queries {
                        let rows = self.rows_for(&query).await?;
                        self.clones.answers.insert(query, rows);
                    }
                }
            }
        }
        Err(SystemError::Refused("its links lead too far".into()))
    }

    async fn rows_for(&mut self, query: &Query) -> Result<Vec<Row>, SystemError> {
        match query {
            Query::Real {
                table,
                columns,
                tuples,
                limit,
            } => {
                let filter = match columns.is_empty() {
                    true => Filter::All,
                    false => Filter::In(columns.clone(), tuples.clone()),
                };
                let (schema, journal) = (self.sources.schema(), &self.bait.journal);
                let bait = journal.outstanding().bait.count_in(table);
                let mut rows = self.sources.select(table, &filter, limit + bait).await?;
                // A real parent stays real if an agent has written a tag into it.
                let is_lookup = *limit == 1;
                let is_listed = |row: &Row| {
                    journal
                        .bait(&row_id(&schema, table, row))
                        .is_some_and(|it| it.matches(row))
                };
                rows.retain(|row| !is_listed(row) && (is_lookup || tags(row).is_empty()));
                rows.truncate(*limit);
                Ok(rows)
            }
            Query::Any { table, values } => {
                let unread = self.clones.unread_rows(table, values).next().cloned();
                match unread {
                    Some(row) => Ok(vec![row]),
                    None => self.sources.select(table, &Filter::of(values), 1).await,
                }
            }
            Query::Range {
                table,
                column,
                scope,
            } => {
                let planned = [PlannedRow {
                    table: table.clone(),
                    ..PlannedRow::default()
                }];
                let range = self
                    .sources
                    .transactional(&planned)?
                    .range(table, column, scope)
                    .await?;
                let unread = self.clones.unread_rows(table, scope);
                let numbers = unread.filter_map(|row| row.get(column)?.as_i64());
                let ranges = range.into_iter().chain(numbers.map(|it| (it, it)));
                let range = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
                let row = |(min, max): (i64, i64)| {
                    Row::from_iter([("min".into(), min.into()), ("max".into(), max.into())])
                };
                Ok(Vec::from_iter(range.map(row)))
            }
        }
    }
}

pub(super) fn cloner(layout: &Layout) -> Cloner {
    let catalog = layout
        .linked
        .tables
        .iter()
        .map(|(name, it)| (name.clone(), it.info.clone()));
    Cloner::new(catalog.collect(), layout.schema.tenancy.clone())
}

fn request<'a>(
    table: &'a str,
    filter: &'a Row,
    set: &'a Row,
    owner: &'a Principal,
    earlier: &'a [(String, Row)],
    taken_days: &'a [String],
    variant: usize,
) -> Request<'a> {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
    Request {
        table,
        filter,
        set,
        owner,
        earlier,
        taken_days,
        like: None,
        latest: &[],
        without: &[],
        now,
        seed: rand::random(),
        variant,
    }
}

fn fill(step: &mut Arrange, values: &Row) -> Result<(), String> {
    let owner = step
        .owner
        .iter_mut()
        .flat_map(|it| it.tenant.iter_mut().chain(&mut it.user));
    for key in owner {
        template::fill_text(key, values).map_err(|why| why.to_string())?;
    }
    let rows = match &mut step.step {
        Step::Clone { filter, set, .. } => vec![filter, set],
        Step::Lookup { filter, .. } => vec![filter],
        _ => Vec::new(),
    };
    for value in rows.into_iter().flat_map(Row::values_mut) {
        template::fill(value, values).map_err(|why| why.to_string())?;
    }
    Ok(())
}

/// The plan for a row that was stored once. Its links to the other rows are references again, so
/// that cycles and rows that triggers make are handled as they were then.
fn replayed(tables: &LinkedTables, rows: &[(String, Row)], at: usize) -> PlannedRow {
    let (name, row) = &rows[at];
    let table = &tables.tables[name];
    let mut planned = PlannedRow {
        table: name.clone(),
        values: row.clone(),
        ..PlannedRow::default()
    };
    for column in table
        .info
        .columns
        .iter()
        .filter(|it| it.generated && !table.info.key.contains(&it.name))
    {
        planned.values.shift_remove(&column.name);
    }
    for link in table.to_parents.iter().map(|it| &it.link) {
        let is_parent = |(of, parent): &(String, Row)| {
            *of == link.target
                && link.values(row).is_some()
                && link.values(row) == values_at(parent, &link.target_columns)
        };
        let Some(parent) = rows.iter().position(is_parent) else {
            continue;
        };
        for (column, target_column) in link.columns.iter().zip(&link.target_columns) {
            if parent > at
                && table
                    .info
                    .columns
                    .iter()
                    .any(|it| it.name == *column && it.nullable)
            {
                planned.values[column] = Value::Null;
            }
            planned.references.push(Reference {
                column: column.clone(),
                row: parent,
                target_column: target_column.clone(),
            });
        }
    }
    planned
}
