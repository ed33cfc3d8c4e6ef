//! Carries a plan out, in as few transactions as the databases accept.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rigorrun_judge::value::Row;

use super::found::{Explored, Found};
use super::plan::{Plan, Unit};
use super::saved::{SavedRow, SavedRows};
use crate::SystemError;
use crate::deletion::{DeleteError, Deletion, Target};
use crate::live::bait::BaitTracker;
use crate::live::provenance::Origin;
use crate::live::sources::Sources;

/// Keeps transactions short, so that their locks do not block other writers.
const UNITS_AT_ONCE: usize = 2_000;

#[derive(Default)]
pub struct Executed {
    pub deleted: HashSet<usize>,
    /// The rows that could not be deleted, and why.
    pub failed: HashMap<usize, String>,
}

pub struct Executor<'a> {
    pub sources: &'a mut Sources,
    pub bait: &'a mut BaitTracker,
    pub saved: &'a mut SavedRows,
    pub found: &'a Explored<'a>,
    pub plan: &'a Plan,
    pub force: bool,
    /// Whether a journal shows that we made the bait. If not, it is saved like any other row.
    pub is_listed: bool,
}

fn target(found: &Found, row: &Row) -> Target {
    let mut values = found.table.identity(row);
    let links = row
        .iter()
        .filter(|(column, _)| found.table.is_link_column(column));
    values.extend(links.map(|(column, value)| (column.clone(), value.clone())));
    Target {
        table: found.name.into(),
        values,
    }
}

fn targets(found: &Found) -> Vec<Target> {
    vec![target(found, &found.row); found.copies]
}

/// The rows that could not be deleted, and the parents that they keep from being deleted.
struct Failures<'a> {
    found: &'a Explored<'a>,
    parents: HashMap<usize, Vec<usize>>,
    failed: HashMap<usize, String>,
    blocked: HashMap<usize, String>,
}

impl<'a> Failures<'a> {
    fn new(found: &'a Explored<'a>) -> Self {
        let mut parents = HashMap::<usize, Vec<usize>>::new();
        for edge in &found.graph.edges {
            parents.entry(edge.child).or_default().push(edge.parent);
        }
        Self {
            found,
            parents,
            failed: HashMap::new(),
            blocked: HashMap::new(),
        }
    }

    fn add(&mut self, unit: &Unit, why: &str) {
        for &row in &unit.rows {
            self.failed.insert(row, why.into());
            for &parent in self.parents.get(&row).into_iter().flatten() {
                let why = || format!("{} points at it, and {why}", self.found.rows[row].shown());
                self.blocked.entry(parent).or_insert_with(why);
            }
        }
    }

    /// Why the unit is not worth trying, if a child of it remains.
    fn blocking(&self, unit: &Unit) -> Option<&String> {
        unit.rows.iter().find_map(|row| self.blocked.get(row))
    }
}

impl<'a> Executor<'a> {
    /// Bisects a transaction that is refused, until the rows at fault are isolated.
    pub async fn execute(mut self) -> Result<Executed, SystemError> {
        self.save()?;
        let (found, mut deleted) = (self.found, HashSet::new());
        let mut failures = Failures::new(found);
        let home = |unit: &Unit| found.rows[unit.rows[0]].table.home;
        let runs = self.plan.delete.chunk_by(|a, b| home(a) == home(b));
        let mut batches: Vec<&[Unit]> = runs
            .flat_map(|run| run.chunks(UNITS_AT_ONCE))
            .rev()
            .collect();
        // The databases that could not be reached, and why.
        let mut down = HashMap::new();
        while let Some(batch) = batches.pop() {
            let mut units = Vec::new();
            for unit in batch {
                match down.get(&home(unit)).or(failures.blocking(unit)).cloned() {
                    Some(why) => failures.add(unit, &why),
                    None => units.push(unit),
                }
            }
            let Some(&first) = units.first() else {
                continue;
            };
            match self.delete(home(first), &units).await {
                Ok(()) => deleted.extend(units.iter().flat_map(|it| &it.rows)),
                Err(DeleteError::System(fatal @ SystemError::Fatal(_))) => return Err(fatal),
                Err(DeleteError::System(SystemError::Unreachable(why))) => {
                    down.insert(home(first), why);
                    batches.push(batch);
                }
                Err(error) if units.len() == 1 => failures.add(first, &error.to_string()),
                Err(_) => batches.extend(batch.chunks(batch.len().div_ceil(2)).rev()),
            }
        }
        let failed = failures.failed;
        Ok(Executed { deleted, failed })
    }

    fn is_ours(&self, row: usize) -> bool {
        self.is_listed && self.found.graph.nodes[row].origin == Origin::Bait
    }

    /// The columns to set to null in each row, so that these parents can be deleted.
    fn unlinks(&self, is_deleted: impl Fn(usize) -> bool) -> BTreeMap<usize, Vec<String>> {
        let mut rows = BTreeMap::<usize, Vec<String>>::new();
        for &at in self
            .plan
            .unlink
            .iter()
            .filter(|&&at| is_deleted(self.found.graph.edges[at].parent))
        {
            let child = self.found.graph.edges[at].child;
            let link = &self.found.links[at].link;
            let columns = self.found.rows[child].table.info.columns.iter();
            let columns = columns.filter(|it| it.nullable && link.columns.contains(&it.name));
            rows.entry(child)
                .or_default()
                .extend(columns.map(|it| it.name.clone()));
        }
        rows
    }

    fn save(&mut self) -> Result<(), SystemError> {
        let deleted = self.plan.delete.iter().flat_map(|unit| &unit.rows);
        let deleted = deleted
            .filter(|&&row| !self.is_ours(row))
            .map(|&row| (row, Vec::new()));
        let rows = deleted.chain(self.unlinks(|_| true)).map(|(at, unlinked)| {
            let Found {
                name, row, copies, ..
            } = &self.found.rows[at];
            SavedRow {
                table: name,
                row,
                copies: *copies,
                unlinked,
            }
        });
        let rows: Vec<SavedRow> = rows.collect();
        self.saved.write(rows)
    }

    fn deletion(&self, units: &[&Unit], unlinks: &BTreeMap<usize, Vec<String>>) -> Deletion {
        let rows = &self.found.rows;
        let mut steps = Vec::new();
        for level in units.chunk_by(|a, b| a.level == b.level) {
            let mut by_table = BTreeMap::<&str, Vec<Target>>::new();
            for unit in level {
                match unit.rows[..] {
                    [row] => by_table
                        .entry(rows[row].name)
                        .or_default()
                        .extend(targets(&rows[row])),
                    _ => steps.push(
                        unit.rows
                            .iter()
                            .flat_map(|&row| targets(&rows[row]))
                            .collect(),
                    ),
                }
            }
            steps.extend(by_table.into_values());
        }
        let unlink = |(&row, columns): (&usize, &Vec<String>)| {
            targets(&rows[row])
                .into_iter()
                .zip(std::iter::repeat(columns.clone()))
        };
        let home = rows[units[0].rows[0]].table.home;
        let orphans = self.found.orphans.iter().filter(|it| it.table.home == home);
        Deletion {
            unlinks: unlinks.iter().flat_map(unlink).collect(),
            steps,
            orphans: orphans.flat_map(targets).collect(),
            trigger_tables: BTreeSet::new(),
        }
    }

    async fn delete(&mut self, home: usize, units: &[&Unit]) -> Result<(), DeleteError> {
        let rows: HashSet<usize> = units.iter().flat_map(|it| it.rows.clone()).collect();
        let unlinks = self.unlinks(|parent| rows.contains(&parent));
        let mut deletion = self.deletion(units, &unlinks);
        loop {
            let database = self.sources.at(home).as_cleanable();
            match database
                .expect("bait is in a database")
                .delete(&deletion)
                .await
            {
                Ok(()) => break,
                Err(DeleteError::Affects(table))
                    if self.force
                        && units.len() == 1
                        && self.is_observable(&table)
                        && deletion.trigger_tables.insert(table.clone()) =>
                {
                    self.bait.read_databases(self.sources).await?;
                }
                Err(error) => return Err(error),
            }
        }
        for found in rows
            .iter()
            .map(|&row| &self.found.rows[row])
            .filter(|it| it.table.is_read)
        {
            self.bait.leftovers.record_removed(
                found.name,
                found.table.id(&found.row),
                found.copies,
            );
        }
        let not_ours = Vec::from_iter(rows.iter().filter(|&&row| !self.is_ours(row)));
        for found in not_ours.into_iter().map(|&row| &self.found.rows[row]) {
            self.saved.count_deleted(found.name, found.copies);
        }
        for found in unlinks.keys().map(|&row| &self.found.rows[row]) {
            self.saved.count_unlinked(found.name, found.copies);
        }
        self.save_what_triggers_deleted(&deletion, &rows).await
    }

    /// Whether a read would show the rows that a trigger deletes in this table.
    fn is_observable(&self, table: &str) -> bool {
        self.sources
            .layout()
            .linked
            .get(table)
            .is_some_and(|it| it.info.hidden.is_none())
    }

    async fn save_what_triggers_deleted(
        &mut self,
        deletion: &Deletion,
        planned: &HashSet<usize>,
    ) -> Result<(), DeleteError> {
        if deletion.trigger_tables.is_empty() {
            return Ok(());
        }
        for change in self.bait.read_databases(self.sources).await? {
            let (Some(row), None) = (&change.old, &change.new) else {
                continue;
            };
            let is_it =
                |it: &Found| it.name == change.table && it.table.id(&it.row) == it.table.id(row);
            let is_planned = planned.iter().any(|&at| is_it(&self.found.rows[at]));
            if deletion.trigger_tables.contains(&change.table) && !is_planned {
                let table = &change.table;
                self.saved.write([SavedRow {
                    table,
                    row,
                    copies: 1,
                    unlinked: Vec::new(),
                }])?;
                self.saved.count_deleted(table, 1);
            }
        }
        Ok(())
    }
}
