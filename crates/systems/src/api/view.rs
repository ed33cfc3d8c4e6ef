//! The tables that one set of credentials reads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::suggest;
use rigorrun_judge::template;
use rigorrun_judge::text::joined;
use rigorrun_judge::value::Row;

use super::arguments::{self, PARENT};
use super::caller::Caller;
use super::list::ListError;
use super::table::{ReadError, Table};
use super::{ApiError, parents};
use crate::SystemError;
use crate::lists::filters::REVERTED_CHANGES_LIMIT;
use crate::read::CallRead;
use crate::source::Changes;

pub(super) struct View {
    /// Whose credentials they are, where the connection has `tenants`.
    pub tenant: Option<String>,
    pub caller: Arc<dyn Caller>,
    /// For any call that takes them.
    pub args: Row,
    /// A parent comes before its children.
    pub tables: Vec<Table>,
}

/// What changed in one table, or why that is not known.
pub(super) type Outcome = Result<Changes, String>;

impl View {
    /// A call that fails here is an error. An unusable answer is only a gap, since arranging rows
    /// may fix it, as when an empty list is answered with a sentence.
    pub async fn open(&mut self, reads: &[CallRead]) -> Result<(), ApiError> {
        arguments::check_defaults(&*self.caller, &self.args)?;
        for (index, read) in reads.iter().enumerate() {
            self.add(index, read)?;
        }
        for at in 0..self.tables.len() {
            self.follow_parents(at);
            self.tables[at].open(&*self.caller).await;
            if let Err(unread) = &self.tables[at].state
                && matches!(unread.error, ListError::Call(_))
            {
                return Err(self.error(unread));
            }
        }
        Ok(())
    }

    /// Returns the position of the read's table.
    pub fn add(&mut self, index: usize, read: &CallRead) -> Result<usize, ApiError> {
        let refuse = |why| ApiError::of_read(index, SystemError::Refused(why));
        let operation = self.caller.operation(&read.call);
        let operation = operation.map_err(|error| ApiError::of_read(index, error))?;
        let name = read.table_name();
        let position = self.position(&name).unwrap_or(self.tables.len());
        self.check_parent(read, position).map_err(refuse)?;
        let read = CallRead {
            args: arguments::with_defaults(operation, &read.args, &self.args),
            ..read.clone()
        };
        if position == self.tables.len() {
            self.tables.push(Table::new(name, read.parent.clone()));
            // No calibration may excuse a change to another tenant's row.
            self.tables[position].ignores_order = self.tenant.is_some();
        }
        self.tables[position].add(index, read).map(|()| position)
    }

    fn check_parent(&self, read: &CallRead, position: usize) -> Result<(), String> {
        let names = template::names(&read.args.clone().into());
        let of_parent = |name: &&String| name.split_once('.').is_some_and(|it| it.0 == PARENT);
        let earlier = self.tables[..position].iter().map(|it| &it.name);
        match (&read.parent, names.iter().find(of_parent)) {
            _ if (self.tables.get(position)).is_some_and(|it| it.parent != read.parent) => Err(
                "the reads of one table need the same `for`; give this one its own `table`".into(),
            ),
            (None, Some(name)) => Err(format!(
                "`{{{{{name}}}}}` needs `for`, naming the table of the parent rows"
            )),
            (Some(parent), _) if !earlier.clone().any(|it| it == parent) => Err(format!(
                "`for` names `{parent}`, which no earlier read fills; {}",
                suggest::instead(parent, earlier)
            )),
            (Some(_), None) => Err(format!(
                "a read with `for` needs a value of the parent in its `args`, such as `{{{{{PARENT}.id}}}}`"
            )),
            _ => Ok(()),
        }
    }

    pub fn position(&self, table: &str) -> Option<usize> {
        self.tables.iter().position(|it| it.name == table)
    }

    pub fn parent_of(&self, at: usize) -> Option<usize> {
        self.position(self.tables[at].parent.as_ref()?)
    }

    /// Points a table's reads at the rows that its parent table has now.
    pub fn follow_parents(&mut self, at: usize) {
        if let Some(parent) = self.parent_of(at) {
            let (earlier, rest) = self.tables.split_at_mut(at);
            parents::follow(&*self.caller, &earlier[parent], &mut rest[0]);
        }
    }

    /// Reads the tables at the `wanted` positions again, and the children of any that changed.
    pub async fn advance(&mut self, wanted: &[bool]) -> Vec<Outcome> {
        let mut outcomes: Vec<Outcome> = Vec::new();
        for (at, &is_wanted) in wanted.iter().enumerate() {
            let of_parent = self.parent_of(at).map(|parent| &outcomes[parent]);
            let has_new_parents =
                of_parent.is_some_and(|it| !it.as_ref().is_ok_and(|it| it.rows.is_empty()));
            let mut outcome = Ok(Changes::default());
            if is_wanted || has_new_parents {
                self.follow_parents(at);
                outcome = self.tables[at].advance(&*self.caller).await;
            }
            if let (Some(Ok(of_parent)), Ok(changes)) = (of_parent, &mut outcome) {
                parents::pass_on_doubts(of_parent, changes);
            }
            outcomes.push(outcome.map_err(|why| self.with_tenant(&why)));
        }
        outcomes
    }

    pub fn catalog(&self) -> Catalog {
        let entry = |table: &Table| (table.name.clone(), table.info(&*self.caller));
        self.tables.iter().map(entry).collect()
    }

    /// The error of each table whose last read failed.
    pub fn unread(&self) -> impl Iterator<Item = ApiError> {
        let unread = self.tables.iter().filter_map(|it| it.state.as_ref().err());
        unread.map(|it| self.error(it))
    }

    fn error(&self, unread: &ReadError) -> ApiError {
        let error = match &unread.error {
            ListError::Call(error) => error.clone(),
            _ => SystemError::Unreachable(unread.to_string()),
        };
        ApiError::of_read(unread.read, of_tenant(self.tenant.as_ref(), error))
    }

    pub fn with_tenant(&self, why: &str) -> String {
        of_tenant(self.tenant.as_ref(), SystemError::Refused(why.into())).to_string()
    }
}

/// Says whose credentials met the error.
pub(super) fn of_tenant(tenant: Option<&String>, mut error: SystemError) -> SystemError {
    let (SystemError::Refused(why) | SystemError::Unreachable(why) | SystemError::Fatal(why)) =
        &mut error;
    if let Some(tenant) = tenant {
        *why = format!("as tenant {tenant}, {why}");
    }
    error
}

/// What these views cannot see, as sentences.
pub(super) fn limits(views: &[View]) -> Vec<String> {
    let (mut filtered, mut unproven) = (BTreeMap::<_, BTreeSet<_>>::new(), Vec::new());
    let tables = || views.iter().flat_map(|it| &it.tables);
    let lists = tables().flat_map(|it| &it.lists);
    for list in lists.filter(|it| !it.read.complete) {
        let call = list.read.call.as_str();
        if let Some(filter) = &list.states.filter {
            filtered.entry(filter).or_default().insert(call);
        } else if list.is_end_unproven && !unproven.contains(&call) {
            unproven.push(call);
        }
    }
    let mut limits = Vec::from_iter(filtered.into_iter().map(|(filter, calls)| {
        let calls = joined(calls, "or");
        format!("Rows that {calls} leaves out are not seen: {filter}.")
    }));
    if !unproven.is_empty() {
        let calls = unproven.join(", ");
        limits.push(format!(
            "Nothing shows whether these list every row: {calls}."
        ));
    }
    limits.extend(tables().next().map(|_| REVERTED_CHANGES_LIMIT.into()));
    limits
}
