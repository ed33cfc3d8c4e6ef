//! Tries a read with every tenant's credentials. One that works stays as a table, and may be a parent.

use std::cmp::Reverse;
use std::collections::HashSet;

use rigorrun_generate::visibility::TENANT;
use rigorrun_judge::sensitive::is_credential;
use rigorrun_judge::value::Row;

use super::names::{self, fixed_parts, is_same_noun};
use super::{Reason, Refusal, parent_args};
use crate::api::caller::Operation;
use crate::api::parents::PARENT_COLUMN;
use crate::api::table::Table;
use crate::api::view::View;
use crate::held::texts;
use crate::lists::keys::{self, READ_COLUMN};
use crate::lists::names::{normalize, words};
use crate::read::CallRead;

/// A read with `for` is first tried on this many parent rows.
const SAMPLED_PARENTS: usize = 3;
const MAX_PARENT_TABLES: usize = 2;
/// With fewer rows, a code or a number may be unique by chance.
const MIN_ROWS_FOR_KEY: usize = 10;

pub(super) struct Trials<'a> {
    pub views: &'a mut [View],
    /// One for each table of a view.
    pub reads: Vec<CallRead>,
    /// The tables that may be parents at this level.
    level: std::ops::Range<usize>,
    /// Names that are taken by reads which are not tried.
    reserved: Vec<String>,
}

impl<'a> Trials<'a> {
    pub fn new(views: &'a mut [View]) -> Self {
        Self {
            views,
            reads: Vec::new(),
            level: 0..0,
            reserved: Vec::new(),
        }
    }

    pub fn start_next_level(&mut self) {
        self.level = self.level.end..self.reads.len();
    }

    /// The required parameters for which some tenant has no value, in the order of the path.
    pub fn missing_args<'o>(&self, operation: &'o Operation) -> Vec<&'o str> {
        let required = operation.parameters.iter().filter(|it| it.required);
        let mut names = Vec::from_iter(required.map(|it| it.name.as_str()));
        names.retain(|name| self.views.iter().any(|it| !it.args.contains_key(*name)));
        names.sort_by_key(|name| {
            operation
                .label
                .find(&format!("{{{name}}}"))
                .unwrap_or(usize::MAX)
        });
        names
    }

    /// As `missing_args`, without those that other reads take from a parent.
    pub fn args_without_source<'o>(&self, operation: &'o Operation) -> Vec<&'o str> {
        let mut missing = self.missing_args(operation);
        missing.retain(|name| !self.reads.iter().any(|it| it.args.contains_key(*name)));
        missing
    }

    /// A read that is written down untried.
    pub fn reserve(&mut self, operation: &Operation) -> CallRead {
        let read = self.read_of(operation, None, Row::new());
        self.reserved.push(read.table_name());
        read
    }

    fn read_of(&self, operation: &Operation, parent: Option<usize>, args: Row) -> CallRead {
        let (name, parent) = (
            names::table(operation),
            parent.map(|at| self.reads[at].table_name()),
        );
        let name = match parent.is_some() && !names::is_list(operation) {
            true => format!("{name}_details"),
            false => name,
        };
        let above = parent.clone().or_else(|| {
            fixed_parts(&operation.label)
                .into_iter()
                .nth_back(1)
                .map(String::from)
        });
        let qualified =
            above.map(|it| format!("{}_{name}", words(&it).join("_").trim_end_matches('s')));
        let is_free =
            |name: &String| !self.reserved.contains(name) && self.views[0].position(name).is_none();
        let table = [name].into_iter().chain(qualified).find(is_free);
        CallRead {
            call: operation.name.clone(),
            table: Some(table.unwrap_or_else(|| words(&operation.name).join("_"))),
            parent,
            args,
            ..CallRead::default()
        }
    }

    pub async fn add_list(&mut self, operation: &Operation) -> Result<(), Refusal> {
        self.add(operation, self.read_of(operation, None, Row::new()))
            .await
    }

    /// `None` if no table of this level is named like its parent.
    pub async fn add_for_parent(&mut self, operation: &Operation) -> Option<Result<(), Refusal>> {
        let missing = self.missing_args(operation);
        let (own, others) = missing.split_last()?;
        let mut outcome = None;
        let is_detail = !names::is_list(operation);
        for (parent, noun) in self.likely_parents(operation, own) {
            let is_of_a_list = names::is_list(self.operation(parent));
            if !is_of_a_list && self.reads[parent].parent.is_some()
                || is_detail && !(is_of_a_list && is_same_noun(&names::noun(operation), &noun))
            {
                continue;
            }
            let sample = self
                .tables(parent)
                .find_map(|it| Some((it, *it.rows_with_args().ok()?.first()?)));
            let Some((table, (row, inherited))) = sample else {
                let why = format!(
                    "`{}` has no row to try it on",
                    self.reads[parent].table_name()
                );
                outcome.get_or_insert(Err((Reason::NoParent, why)));
                continue;
            };
            let others = Vec::from_iter(
                others
                    .iter()
                    .copied()
                    .filter(|it| !inherited.contains_key(*it)),
            );
            for args in parent_args::guesses(own, &others, row, &noun, &table.key) {
                match self
                    .add(operation, self.read_of(operation, Some(parent), args))
                    .await
                {
                    Err((Reason::Failed, why)) => {
                        outcome.get_or_insert(Err((Reason::Failed, why)));
                    }
                    decided => return Some(decided),
                }
            }
        }
        outcome
    }

    /// The tables that are named for `parameter`, or for the part of the path before it, each with
    /// its noun. One whose path leads to the call's comes first.
    fn likely_parents(&self, operation: &Operation, parameter: &str) -> Vec<(usize, String)> {
        let before = operation.label.split_once(&format!("{{{parameter}}}"));
        let before = before.map_or(Vec::new(), |it| fixed_parts(it.0));
        let mut wanted = words(parameter);
        wanted.extend(before.last().and_then(|it| words(it).pop()));
        let rate = |at: usize| {
            let list = self.operation(at);
            let noun = Some(names::noun(list))
                .filter(|noun| wanted.iter().any(|it| is_same_noun(it, noun)))?;
            let rank = (
                fixed_parts(&list.label) != before,
                Reverse(self.rows(at).count()),
                self.is_filtered(at),
            );
            Some((rank, at, noun))
        };
        let mut rated = Vec::from_iter(self.level.clone().filter_map(rate));
        rated.sort();
        let best = rated.into_iter().take(MAX_PARENT_TABLES);
        best.map(|(_, at, noun)| (at, noun)).collect()
    }

    async fn add(&mut self, operation: &Operation, read: CallRead) -> Result<(), Refusal> {
        let at = self.reads.len();
        let tried = async {
            for view in self.views.iter_mut() {
                let added = view
                    .add(0, &read)
                    .map_err(|error| (Reason::Failed, error.to_string()))?;
                if added != at {
                    return Err((Reason::Repeated, "another read has its table's name".into()));
                }
                view.tables[at].sampled_parents = Some(SAMPLED_PARENTS);
                refresh(view, at).await?;
                check_object(view, at).await?;
            }
            match self.parent_of(at).filter(|_| !names::is_list(operation)) {
                Some(parent) => self.check_details(parent, at).await,
                None => self.check_is_new(operation, &read, at),
            }
        };
        let tried = tried.await;
        match tried {
            Ok(()) => self.reads.push(read),
            Err(_) => self.views.iter_mut().for_each(|it| it.tables.truncate(at)),
        }
        tried
    }

    /// A call for one row is worth making if it shows more than the row's list, and changes nothing.
    async fn check_details(&mut self, parent: usize, at: usize) -> Result<(), Refusal> {
        let listed = HashSet::<_>::from_iter(self.rows(parent).flat_map(Row::keys));
        let is_more = |name: &String| name != PARENT_COLUMN && !listed.contains(name);
        if !self.rows(at).flat_map(Row::keys).any(is_more) {
            return Err((Reason::Repeated, "its list shows the same".into()));
        }
        for view in self.views.iter_mut() {
            match view.tables[at].advance(&*view.caller).await {
                Ok(changes) if changes.rows.is_empty() => {}
                Ok(_) => return Err((Reason::Failed, "its answer changes by itself".into())),
                Err(why) => return Err((Reason::Failed, why)),
            }
        }
        Ok(())
    }

    /// Refuses a list whose rows another list of that name has already.
    fn check_is_new(
        &self,
        operation: &Operation,
        read: &CallRead,
        at: usize,
    ) -> Result<(), Refusal> {
        let noun = names::noun(operation);
        // A filter may let every row through today, and not tomorrow.
        let is_wider =
            |earlier| read.parent.is_none() && self.is_filtered(earlier) && !self.is_filtered(at);
        let has_its_rows = |&earlier: &usize| {
            is_same_noun(&names::noun(self.operation(earlier)), &noun)
                && !is_wider(earlier)
                && (self.views.iter()).all(|it| has_all(&it.tables[earlier], &it.tables[at]))
        };
        match (0..at).filter(|_| self.has_rows(at)).find(has_its_rows) {
            Some(earlier) => Err((
                Reason::Repeated,
                format!("`{}` has its rows", self.reads[earlier].table_name()),
            )),
            None => Ok(()),
        }
    }

    /// Makes a read with `for` on every parent row.
    pub async fn read_in_full(&mut self, at: usize) -> Result<(), Refusal> {
        for view in self.views.iter_mut() {
            let parents = view
                .parent_of(at)
                .map_or(0, |it| row_count(&view.tables[it]));
            let table = &mut view.tables[at];
            if table.lists[0].for_parents.iter().flatten().count() < parents {
                table.sampled_parents = None;
                table.key.clear();
                refresh(view, at).await?;
            }
        }
        Ok(())
    }

    pub fn operation(&self, at: usize) -> &Operation {
        let operation = self.views[0].caller.operation(&self.reads[at].call);
        operation.expect("each read was made from an operation")
    }

    pub fn parent_of(&self, at: usize) -> Option<usize> {
        self.views[0].parent_of(at)
    }

    pub fn is_filtered(&self, at: usize) -> bool {
        self.tables(at)
            .any(|it| it.lists[0].states.filter.is_some())
    }

    fn tables(&self, at: usize) -> impl Iterator<Item = &Table> {
        self.views.iter().map(move |it| &it.tables[at])
    }

    fn rows(&self, at: usize) -> impl Iterator<Item = &Row> {
        self.tables(at)
            .flat_map(|it| it.rows().into_iter().flatten())
    }

    pub fn has_rows(&self, at: usize) -> bool {
        self.rows(at).next().is_some()
    }

    /// The fewest that a read with `for` takes, for the tenant with the most parent rows.
    pub fn requests(&self, at: usize) -> usize {
        let of_view = |view: &View| {
            let parents = view
                .parent_of(at)
                .map_or(1, |it| row_count(&view.tables[it]));
            parents * view.tables[at].lists[0].states.requests.len().max(1)
        };
        self.views.iter().map(of_view).max().unwrap_or_default()
    }

    /// The read with the place of its rows, and with its key if that is proven.
    pub fn finished(&self, at: usize, is_numbered_per_tenant: bool) -> CallRead {
        let key = self.tables(at).map(|it| &it.key).max_by_key(|it| it.len());
        let mut key = key
            .filter(|it| self.is_proven(at, it))
            .cloned()
            .unwrap_or_default();
        key.extend((is_numbered_per_tenant && !key.is_empty()).then(|| TENANT.into()));
        let path = self.tables(at).find_map(|it| it.lists[0].path.as_ref());
        CallRead {
            key,
            rows: path.map(|it| it.text.clone()),
            ..self.reads[at].clone()
        }
    }

    /// An id is. A code needs enough rows, or a call that finds one row by it.
    fn is_proven(&self, at: usize, key: &[String]) -> bool {
        let Some(column) = key.first().filter(|it| *it != READ_COLUMN) else {
            return false;
        };
        let (caller, noun) = (&self.views[0].caller, names::noun(self.operation(at)));
        let finds_a_row = |operation: &Operation| {
            is_same_noun(&noun, &names::noun(operation))
                && (operation.parameters.iter())
                    .any(|it| it.required && normalize(&it.name).ends_with(&normalize(column)))
        };
        keys::is_id(&key[..1])
            || self.tables(at).any(|it| row_count(it) >= MIN_ROWS_FOR_KEY)
            || caller.operations().iter().any(finds_a_row)
    }
}

fn row_count(table: &Table) -> usize {
    table.rows().map_or(0, Iterator::count)
}

async fn refresh(view: &mut View, at: usize) -> Result<(), Refusal> {
    view.follow_parents(at);
    drop(view.tables[at].refresh(&*view.caller).await);
    let Err(unread) = &view.tables[at].state else {
        return Ok(());
    };
    let reason = match view.caller.last_status() {
        Some(401) => Reason::Unauthorized,
        Some(403) => Reason::Forbidden,
        _ => Reason::Failed,
    };
    Err((reason, view.with_tenant(&unread.error.to_string())))
}

/// Checks a read that answers one object without an id.
async fn check_object(view: &mut View, at: usize) -> Result<(), Refusal> {
    let table = &mut view.tables[at];
    if table.key.first().is_none_or(|it| it != READ_COLUMN) {
        return Ok(());
    }
    let is_secret =
        |(name, it): (&String, &serde_json::Value)| it.is_string() && is_credential(name);
    if table.rows().into_iter().flatten().flatten().any(is_secret) {
        return Err((Reason::Credential, "it answered with a credential".into()));
    }
    if table.parent.is_some() {
        return Err((Reason::OneRow, "it answers one object, and no list".into()));
    }
    match table.advance(&*view.caller).await {
        Ok(changes) if changes.rows.is_empty() => Ok(()),
        Ok(_) => Err((Reason::Failed, "its one object changes by itself".into())),
        Err(why) => Err((Reason::Failed, why)),
    }
}

/// Whether each row of `part` is in `whole`, with the same key and mostly the same values.
pub(super) fn has_all(whole: &Table, part: &Table) -> bool {
    let key = &part.key[..part.key.len().min(1)];
    let rows = whole.rows().into_iter().flatten();
    let known = std::collections::HashMap::<_, _>::from_iter(rows.map(|it| (texts(it, key), it)));
    part.rows().into_iter().flatten().all(|row| {
        let columns = || row.iter().filter(|(name, _)| *name != PARENT_COLUMN);
        known.get(&texts(row, key)).is_some_and(|other| {
            let equal = columns().filter(|(name, it)| other.get(*name) == Some(it));
            10 * equal.count() >= 9 * columns().count()
        })
    })
}
