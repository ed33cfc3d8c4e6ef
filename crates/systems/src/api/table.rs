//! A table that is read through an API: getting a consistent read, and comparing it with the last.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use rigorrun_judge::catalog::{Column, TableInfo};
use rigorrun_judge::value::Row;

use super::caller::Caller;
use super::list::{List, ListError};
use super::membership::{Membership, Transition};
use super::rows::RowsPath;
use super::{ApiError, order, parents};
use crate::SystemError;
use crate::held::texts;
use crate::lists::diff::Matching;
use crate::lists::keys::{self, Index, Key, READ_COLUMN};
use crate::lists::names::subject;
use crate::read::CallRead;
use crate::source::Changes;

const MAX_SCANS: usize = 5;
const READ_TIMEOUT: Duration = Duration::from_secs(300);

pub(super) struct Table {
    pub name: String,
    pub lists: Vec<List>,
    /// The table for each of whose rows its reads are made, and that table's key.
    pub parent: Option<String>,
    pub parent_key: Vec<String>,
    /// While a read is only tried: for how many of those rows.
    pub sampled_parents: Option<usize>,
    /// A list inside a row has not changed if only its order has.
    pub ignores_order: bool,
    /// Empty until it is given, or there are rows to infer it from.
    pub key: Vec<String>,
    key_given: bool,
    /// The last read, or why it failed.
    pub state: Result<TableRead, ReadError>,
    pub membership: Membership,
}

#[derive(Default)]
pub(super) struct TableRead {
    rows: Vec<Row>,
    /// For each row, the arguments with which it was listed.
    args: Vec<Arc<Row>>,
    index: Index,
}

#[derive(Debug, thiserror::Error)]
#[error("{call}: {error}")]
pub(super) struct ReadError {
    pub read: usize,
    call: String,
    pub error: ListError,
}

/// The result of making each of a table's reads once.
struct Scan {
    rows: Vec<Row>,
    args: Vec<Arc<Row>>,
    /// It took one request, so no row can have slipped between two.
    atomic: bool,
}

impl Table {
    pub fn new(name: String, parent: Option<String>) -> Self {
        Self {
            name,
            parent,
            parent_key: Vec::new(),
            sampled_parents: None,
            ignores_order: false,
            lists: Vec::new(),
            key: Vec::new(),
            key_given: false,
            state: Ok(TableRead::default()),
            membership: Membership::default(),
        }
    }

    pub fn add(&mut self, index: usize, read: CallRead) -> Result<(), ApiError> {
        let refuse = |why| ApiError::of_read(index, SystemError::Refused(why));
        let path = read.rows.as_deref().map(RowsPath::parse);
        let path = path.transpose().map_err(refuse)?;
        if !read.key.is_empty() {
            if self.key_given && self.key != read.key {
                let (table, key) = (&self.name, self.key.join(", "));
                return Err(refuse(format!(
                    "an earlier read gives `{table}` the key `{key}`: use the same one"
                )));
            }
            self.key.clone_from(&read.key);
            self.key_given = true;
        }
        self.lists.push(List::new(index, read, path));
        Ok(())
    }

    pub fn info(&self, caller: &dyn Caller) -> TableInfo {
        TableInfo {
            key: self.key.clone(),
            columns: self.columns(caller).unwrap_or_default(),
            foreign_keys: Vec::from_iter(parents::link(self)),
            hidden: self.truncation(),
            ..TableInfo::default()
        }
    }

    /// The rows of the last read, and those that left its lists and still exist.
    pub fn rows(&self) -> Result<impl Iterator<Item = &Row>, String> {
        let read = self.state.as_ref().map_err(ReadError::to_string)?;
        Ok(self.membership.unlisted.iter().chain(&read.rows))
    }

    /// Each of `rows`, with the arguments with which it was listed.
    pub fn rows_with_args(&self) -> Result<Vec<(&Row, &Row)>, String> {
        let read = self.state.as_ref().map_err(ReadError::to_string)?;
        let listed = read.rows.iter().zip(read.args.iter().map(Arc::as_ref));
        let unlisted = self.membership.unlisted.iter();
        Ok(listed
            .chain(unlisted.map(|it| (it, &self.lists[0].read.args)))
            .collect())
    }

    /// Whether the last read listed a row with this key.
    pub fn has(&self, key: &Key) -> bool {
        self.state
            .as_ref()
            .is_ok_and(|it| it.index.contains_key(key))
    }

    /// Whether a row that leaves its lists can be known to be deleted.
    pub fn can_confirm_deletions(&self) -> bool {
        self.membership.has_lookups() || self.lists.iter().all(|it| it.read.complete)
    }

    /// Why the table's lists may be silently truncated.
    fn truncation(&self) -> Option<String> {
        if self.membership.is_capped {
            let call = &self.lists[0].read.call;
            return Some(format!(
                "{call} drops rows to make room for others; give it a higher limit in `args:`"
            ));
        }
        self.lists.iter().find_map(|list| {
            Some(format!(
                "{} has given exactly {} rows every time, with no sign that they are all; if they \
                 are, add `complete: true` to the read",
                list.read.call,
                list.likely_cap()?
            ))
        })
    }

    pub async fn open(&mut self, caller: &dyn Caller) {
        drop(self.refresh(caller).await);
        self.learn_lookups(caller).await;
    }

    /// Fetching a row may count as a view of it, so the table is read again.
    async fn learn_lookups(&mut self, caller: &dyn Caller) {
        if self.state.is_ok()
            && self
                .membership
                .learn_lookups(caller, &self.lists, &self.key)
                .await
        {
            drop(self.refresh(caller).await);
        }
    }

    /// Only schemas can show every column, so the rows are just checked against them.
    fn columns(&self, caller: &dyn Caller) -> Option<Vec<Column>> {
        let (mut columns, mut names) = (Vec::new(), HashSet::new());
        for list in &self.lists {
            let declared = list.columns(caller)?.iter();
            columns.extend(
                declared
                    .filter(|column| names.insert(&column.name))
                    .cloned(),
            );
        }
        let mut seen = self.state.as_ref().ok()?.rows.iter().flat_map(Row::keys);
        seen.all(|name| names.contains(name)).then_some(columns)
    }

    /// Reads the table again, and returns the previous read.
    pub async fn refresh(&mut self, caller: &dyn Caller) -> Result<TableRead, ReadError> {
        let reading = tokio::time::timeout(READ_TIMEOUT, self.read(caller)).await;
        let slow = || {
            format!(
                "it took over {} s: narrow it with `args:`",
                READ_TIMEOUT.as_secs()
            )
        };
        let mut reading = reading.unwrap_or_else(|_| Err(self.unusable(slow())));
        if let (true, Ok(old), Ok(new)) = (self.ignores_order, &self.state, &mut reading) {
            for (key, &at) in &new.index {
                if let Some(&was) = old.index.get(key) {
                    order::restore(&old.rows[was], &mut new.rows[at]);
                }
            }
        }
        std::mem::replace(&mut self.state, reading)
    }

    /// What changed since the last read, or why that is not known.
    pub async fn advance(&mut self, caller: &dyn Caller) -> Result<Changes, String> {
        let before = self.refresh(caller).await;
        self.learn_lookups(caller).await;
        let new = self.state.as_ref().map_err(ReadError::to_string)?;
        // Comparing with an older read would blame earlier changes on the current attempt.
        let old = before.map_err(|unread| format!("the read before this one failed: {unread}"))?;
        let matching = Matching::new(&old.rows, &new.rows, |row| texts(row, &self.key));
        let changes = matching.changes(&self.name, &old.rows, &new.rows);
        let trusted = self.key_given && keys::is_id(&self.key);
        if !changes.is_empty() && !trusted && keys::moved(&old.rows, &new.rows, &self.key) {
            return Err(self.unusable(keys::unstable_message(&self.key)).to_string());
        }
        let transition = Transition {
            table: &self.name,
            key: &self.key,
            lists: &self.lists,
            old: &old.rows,
            new: &new.rows,
        };
        Ok(self.membership.resolve(caller, transition, changes).await)
    }

    /// A scan is accepted if it has the same keys as the last read, or as the scan before it.
    async fn read(&mut self, caller: &dyn Caller) -> Result<TableRead, ReadError> {
        let mut earlier: Option<Vec<Row>> = None;
        let mut last_error = self.unusable(String::new());
        for _ in 0..MAX_SCANS {
            let scan = match self.scan(caller).await {
                Ok(scan) => scan,
                Err(unread) if matches!(unread.error, ListError::Unstable(_)) => {
                    (earlier, last_error) = (None, unread);
                    continue;
                }
                Err(unread) => return Err(unread),
            };
            match self.validate(&scan, earlier.as_deref()) {
                Ok(index) => {
                    return Ok(TableRead {
                        rows: scan.rows,
                        args: scan.args,
                        index,
                    });
                }
                Err(why) => (earlier, last_error) = (Some(scan.rows), self.unusable(why)),
            }
        }
        Err(last_error)
    }

    fn validate(&mut self, scan: &Scan, earlier: Option<&[Row]>) -> Result<Index, String> {
        if let ([], Some(row)) = (self.key.as_slice(), scan.rows.first()) {
            let calls = self.lists.iter().map(|list| subject(&list.read.call));
            let names: Vec<String> = calls.chain([self.name.clone()]).collect();
            // A child may be numbered within its parent, or be listed under several.
            let link = parents::link_columns(&self.parent_key);
            let with_and_without_parent = |column: String| {
                let alone = vec![column];
                [alone.clone(), [alone, link.clone()].concat()]
            };
            let if_stable = |key: Vec<String>| {
                let index = keys::index(&scan.rows, &key).ok()?;
                scan.agrees(&index, earlier?, &key).then_some((key, index))
            };
            let (key, index) = (keys::candidates(row, &names)
                .into_iter()
                .flat_map(with_and_without_parent)
                .find_map(if_stable))
            .ok_or("no column is sure to identify a row: name one or several with `key:`")?;
            self.key = key;
            return Ok(index);
        }
        let index = keys::index(&scan.rows, &self.key)?;
        let as_before = (self.state.as_ref()).is_ok_and(|last| same_keys(&last.index, &index));
        if as_before || earlier.is_some_and(|rows| scan.agrees(&index, rows, &self.key)) {
            Ok(index)
        } else if scan.atomic {
            Err(keys::unstable_message(&self.key))
        } else {
            Err("its rows kept shifting between pages: ask for larger pages in `args:`".into())
        }
    }

    async fn scan(&mut self, caller: &dyn Caller) -> Result<Scan, ReadError> {
        let (mut rows, mut args, mut requests) = (Vec::new(), Vec::new(), 0);
        let mut from_other_reads = HashSet::new();
        let several = self.lists.len() > 1;
        let by_read = self.key.first().is_none_or(|it| it == READ_COLUMN);
        for (position, list) in self.lists.iter_mut().enumerate() {
            let fetched = list.fetch_all(caller, &self.key).await;
            for mut listing in fetched.map_err(|error| ReadError::of(list, error))? {
                requests += listing.requests;
                if let (true, [row]) = (listing.object && by_read, listing.rows.as_mut_slice()) {
                    let names = [self.name.clone(), subject(&list.read.call)];
                    let has_id =
                        (keys::candidates(row, &names).into_iter()).any(|c| keys::is_id(&[c]));
                    if !has_id || !self.key.is_empty() {
                        row.insert(READ_COLUMN.into(), (position + 1).into());
                    }
                }
                if several {
                    // Reads may overlap: the very same row from two of them is one row.
                    let texts: Vec<String> =
                        listing.rows.iter().cloned().map(keys::canonical).collect();
                    let mut fresh = texts.iter().map(|text| !from_other_reads.contains(text));
                    listing.rows.retain(|_| fresh.next() == Some(true));
                    from_other_reads.extend(texts);
                }
                args.extend(std::iter::repeat_n(listing.args, listing.rows.len()));
                rows.append(&mut listing.rows);
            }
        }
        Ok(Scan {
            rows,
            args,
            atomic: requests == 1,
        })
    }

    fn unusable(&self, why: String) -> ReadError {
        ReadError::of(&self.lists[0], ListError::Unusable(why))
    }
}

impl Scan {
    /// Whether the preceding scan confirms this one.
    fn agrees(&self, index: &Index, earlier: &[Row], key: &[String]) -> bool {
        keys::index(earlier, key).is_ok_and(|was| {
            // Rows may be added or removed between two single requests. Both at once suggests that
            // a key changed.
            let one_way = within(&was, index) || within(index, &was);
            same_keys(&was, index) || (self.atomic && one_way && !was.is_empty())
        })
    }
}

fn within(part: &Index, whole: &Index) -> bool {
    part.keys().all(|key| whole.contains_key(key))
}

fn same_keys(a: &Index, b: &Index) -> bool {
    a.len() == b.len() && within(a, b)
}

impl ReadError {
    fn of(list: &List, error: ListError) -> Self {
        let call = list.read.call.clone();
        Self {
            read: list.index,
            call,
            error,
        }
    }
}
