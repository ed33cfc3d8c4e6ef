//! A table that reads fill: getting a reading that can be trusted, and comparing it with the last.

use std::collections::HashSet;
use std::time::Duration;

use rigorrun_judge::catalog::{Column, TableInfo};
use rigorrun_judge::value::{Row, changed_paths};

use super::ApiError;
use super::caller::Caller;
use super::keys::{self, Index, READ_COLUMN};
use super::list::{Fault, List};
use super::membership::{Membership, Step};
use super::names::subject;
use super::rows::RowsPath;
use crate::SystemError;
use crate::read::CallRead;
use crate::source::{Changes, RowChange};

const PASSES: usize = 5;
const READ_TIME: Duration = Duration::from_secs(300);

pub(super) struct Table {
    pub name: String,
    pub lists: Vec<List>,
    /// Empty until it is given, or there are rows to infer it from.
    pub key: Vec<String>,
    key_given: bool,
    /// The last reading, or why there is none.
    pub state: Result<Reading, Unread>,
    pub membership: Membership,
}

#[derive(Default)]
pub(super) struct Reading {
    pub rows: Vec<Row>,
    index: Index,
}

#[derive(Debug, thiserror::Error)]
#[error("{call}: {fault}")]
pub(super) struct Unread {
    pub read: usize,
    call: String,
    pub fault: Fault,
}

/// Every read of a table, made once.
struct Pass {
    rows: Vec<Row>,
    /// It took one request, so no row can have slipped between two.
    atomic: bool,
}

impl Table {
    pub fn new(name: String) -> Self {
        Self {
            name,
            lists: Vec::new(),
            key: Vec::new(),
            key_given: false,
            state: Ok(Reading::default()),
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
            hidden: self.cut_short(),
            ..TableInfo::default()
        }
    }

    /// Why its lists may stop before their end, though they do not say so.
    fn cut_short(&self) -> Option<String> {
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

    /// Rows alone never show every column, so they only check what the schemas declare.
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

    /// Reads again, and returns where it stood before.
    pub async fn refresh(&mut self, caller: &dyn Caller) -> Result<Reading, Unread> {
        let reading = tokio::time::timeout(READ_TIME, self.read(caller)).await;
        let slow = || {
            format!(
                "it took over {} s: narrow it with `args:`",
                READ_TIME.as_secs()
            )
        };
        let reading = reading.unwrap_or_else(|_| Err(self.unusable(slow())));
        std::mem::replace(&mut self.state, reading)
    }

    /// What changed since the last reading, or why that is not known.
    pub async fn advance(&mut self, caller: &dyn Caller) -> Result<Changes, String> {
        let before = self.refresh(caller).await;
        self.learn_lookups(caller).await;
        let new = self.state.as_ref().map_err(Unread::to_string)?;
        // Against an older reading, earlier changes would be laid on whoever is acting now.
        let old = before.map_err(|unread| format!("the read before this one failed: {unread}"))?;
        let changes = self.diff(&old, new);
        let trusted = self.key_given && keys::is_id(&self.key);
        if !changes.is_empty() && !trusted && keys::moved(&old.rows, &new.rows, &self.key) {
            return Err(self.unusable(self.changing_key()).to_string());
        }
        let step = Step {
            table: &self.name,
            key: &self.key,
            lists: &self.lists,
            old: &old.rows,
            new: &new.rows,
        };
        Ok(self.membership.resolve(caller, step, changes).await)
    }

    fn diff(&self, old: &Reading, new: &Reading) -> Vec<RowChange> {
        let change = |old: Option<&Row>, new: Option<&Row>| RowChange {
            table: self.name.clone(),
            old: old.cloned(),
            new: new.cloned(),
        };
        let mut changes = Vec::new();
        for row in &old.rows {
            let now = new.twin_of(row, &self.key);
            if now.is_none_or(|now| !changed_paths(row, now).is_empty()) {
                changes.push(change(Some(row), now));
            }
        }
        let created = (new.rows.iter()).filter(|row| old.twin_of(row, &self.key).is_none());
        changes.extend(created.map(|row| change(None, Some(row))));
        changes
    }

    /// A pass is believed when it has the keys of the last reading, or of the pass before it.
    async fn read(&mut self, caller: &dyn Caller) -> Result<Reading, Unread> {
        let mut earlier: Option<Vec<Row>> = None;
        let mut doubt = self.unusable(String::new());
        for _ in 0..PASSES {
            let pass = match self.pass(caller).await {
                Ok(pass) => pass,
                Err(unread) if matches!(unread.fault, Fault::Unsteady(_)) => {
                    (earlier, doubt) = (None, unread);
                    continue;
                }
                Err(unread) => return Err(unread),
            };
            match self.believe(&pass, earlier.as_deref()) {
                Ok(index) => {
                    return Ok(Reading {
                        rows: pass.rows,
                        index,
                    });
                }
                Err(why) => (earlier, doubt) = (Some(pass.rows), self.unusable(why)),
            }
        }
        Err(doubt)
    }

    fn believe(&mut self, pass: &Pass, earlier: Option<&[Row]>) -> Result<Index, String> {
        if let ([], Some(row)) = (self.key.as_slice(), pass.rows.first()) {
            let calls = self.lists.iter().map(|list| subject(&list.read.call));
            let names: Vec<String> = calls.chain([self.name.clone()]).collect();
            let steady = |column: String| {
                let key = vec![column];
                let index = keys::index(&pass.rows, &key).ok()?;
                pass.agrees(&index, earlier?, &key).then_some((key, index))
            };
            let (key, index) = (keys::candidates(row, &names).into_iter().find_map(steady))
                .ok_or("no column is sure to identify a row: name one or several with `key:`")?;
            self.key = key;
            return Ok(index);
        }
        let index = keys::index(&pass.rows, &self.key)?;
        let as_before = (self.state.as_ref()).is_ok_and(|last| same_keys(&last.index, &index));
        if as_before || earlier.is_some_and(|rows| pass.agrees(&index, rows, &self.key)) {
            Ok(index)
        } else if pass.atomic {
            Err(self.changing_key())
        } else {
            Err("its rows kept shifting between pages: ask for larger pages in `args:`".into())
        }
    }

    async fn pass(&mut self, caller: &dyn Caller) -> Result<Pass, Unread> {
        let (mut rows, mut requests) = (Vec::new(), 0);
        let mut from_other_reads = HashSet::new();
        let several = self.lists.len() > 1;
        let by_read = self.key.is_empty() || self.key == [READ_COLUMN];
        for (position, list) in self.lists.iter_mut().enumerate() {
            let fetched = list.fetch(caller, &self.key).await;
            let mut listing = fetched.map_err(|fault| Unread::of(list, fault))?;
            requests += listing.requests;
            if let (true, [row]) = (listing.object && by_read, listing.rows.as_mut_slice()) {
                let names = [self.name.clone(), subject(&list.read.call)];
                let has_id = (keys::candidates(row, &names).into_iter()).any(|c| keys::is_id(&[c]));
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
            rows.append(&mut listing.rows);
        }
        Ok(Pass {
            rows,
            atomic: requests == 1,
        })
    }

    fn changing_key(&self) -> String {
        let key = self.key.join(", ");
        format!("a row's `{key}` changed between two reads: name a column that stays with `key:`")
    }

    fn unusable(&self, why: String) -> Unread {
        Unread::of(&self.lists[0], Fault::Unusable(why))
    }
}

impl Pass {
    /// Whether the pass just before this one bears it out.
    fn agrees(&self, index: &Index, earlier: &[Row], key: &[String]) -> bool {
        keys::index(earlier, key).is_ok_and(|was| {
            // Rows may come or go between two whole answers; both at once looks like a key changing.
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

impl Reading {
    fn twin_of(&self, row: &Row, key: &[String]) -> Option<&Row> {
        let position = self.index.get(&crate::held::texts(row, key)?)?;
        self.rows.get(*position)
    }
}

impl Unread {
    fn of(list: &List, fault: Fault) -> Self {
        let call = list.read.call.clone();
        Self {
            read: list.index,
            call,
            fault,
        }
    }
}
