//! A table that pages fill: getting a reading that can be trusted, and comparing it with the last.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use rigorrun_judge::catalog::{Column, ColumnKind, TableInfo};
use rigorrun_judge::value::{Row, changed_paths};
use serde_json::Value;
use url::Url;

use super::ageing::{self, Difference, timeless};
use super::leaving;
use super::listing::{Fault, Listing, PAGE_COLUMN, Reader, unread};
use super::tab::{Pace, Tab};
use crate::api::keys;
use crate::held::texts;
use crate::read::PageRead;
use crate::source::{Changes, RowChange, Unconfirmed};
use crate::subset;

const PASSES: usize = 4;
/// A list of fewer rows is not taken for one that keeps only its latest.
const SHORTEST_CAP: usize = 3;
/// Of the rows that have left, this many are looked for.
const MAX_SOUGHT: usize = 10;

pub(super) struct Table {
    pub name: String,
    /// Each with its position among the connection's reads.
    pub reads: Vec<(usize, PageRead)>,
    /// With none, a row is its contents.
    pub key: Vec<String>,
    pub headings: Vec<String>,
    /// Turns patient for good once a page was seen to be late.
    pace: Pace,
    last: Option<Reading>,
    /// By identity, for the rows of the last reading that link to one.
    own_pages: HashMap<Vec<String>, Url>,
    /// Why rows that have left since the last reading may still be there.
    still_there: Option<String>,
    /// The identities of those whose own page is gone.
    deleted: HashSet<Vec<String>>,
    /// Why the last attempt at a reading failed.
    pub failure: Option<String>,
}

pub(super) struct Reading {
    /// As the page has them.
    shown: Vec<Row>,
    /// With each relative time as it was first seen.
    rows: Vec<Row>,
    at: Instant,
}

/// A fault, and the position of the read that it is in.
pub(super) type Located = (usize, Fault);

impl Table {
    pub fn new(name: String) -> Self {
        Self {
            name,
            reads: Vec::new(),
            key: Vec::new(),
            headings: Vec::new(),
            pace: Pace::Quick,
            last: None,
            own_pages: HashMap::new(),
            still_there: None,
            deleted: HashSet::new(),
            failure: None,
        }
    }

    pub fn rows(&self) -> &[Row] {
        self.last.as_ref().map_or(&[], |last| &last.rows)
    }

    /// Only headings say that a table has no other columns.
    pub fn info(&self) -> TableInfo {
        let is_closed = self.reads.len() == 1 && self.reads[0].1.follow.is_none();
        let mut names = self.headings.clone();
        if !names.is_empty() && !names.iter().any(|it| it == "id") {
            let has_ids = self.rows().first().is_none_or(|it| it.contains_key("id"));
            names.extend(has_ids.then(|| "id".into()));
        }
        let column = |name: String| {
            let mut values = self.rows().iter().filter_map(|row| row.get(&name));
            Column {
                kind: match values.find(|it| !it.is_null()) {
                    Some(Value::Bool(_)) => ColumnKind::Bool,
                    Some(number) if number.is_i64() => ColumnKind::Integer(i64::MAX),
                    Some(Value::Number(_)) => ColumnKind::Decimal,
                    _ => ColumnKind::Text(None),
                },
                name,
                nullable: true,
                ..Column::default()
            }
        };
        TableInfo {
            key: self.key.clone(),
            columns: names
                .into_iter()
                .filter(|_| is_closed)
                .map(column)
                .collect(),
            ..TableInfo::default()
        }
    }

    /// A pass is believed when it is like the last reading, or like the pass before it. So a row
    /// that slips between two pages, or is drawn late, is not taken for a change.
    pub async fn read(&mut self, tab: &Tab) -> Result<Vec<Row>, Located> {
        let mut pass = self.pass(tab, self.pace).await?;
        let is_as_before = |last: &Reading| contents(&last.shown) == contents(&pass.rows);
        if !self.last.as_ref().is_some_and(is_as_before) {
            let mut passes = 1;
            loop {
                let again = self.pass(tab, Pace::Patient).await?;
                let earlier = std::mem::replace(&mut pass, again);
                if self.last.is_none() && self.key.is_empty() {
                    self.key = self.likely_key(&pass);
                }
                if contents(&earlier.rows) != contents(&pass.rows) {
                    self.pace = Pace::Patient;
                }
                passes += 1;
                if self.identities(&earlier.rows) == self.identities(&pass.rows) {
                    break;
                } else if passes == PASSES {
                    let why = "its rows are different on every visit".into();
                    return Err((self.reads[0].0, Fault::Unread(why)));
                }
            }
        }
        let own_pages = self.own_pages_in(tab, &pass);
        let rows = self.accept(pass).map_err(|it| (self.reads[0].0, it))?;
        self.still_there = self.seek_those_that_left(tab, &rows).await;
        self.own_pages = own_pages;
        Ok(rows)
    }

    /// Only a link on a row's key, or one that is followed anyway. Another might do something.
    fn own_pages_in(&self, tab: &Tab, pass: &Listing) -> HashMap<Vec<String>, Url> {
        let followed = self.reads.iter().filter_map(|(_, it)| it.follow.as_ref());
        let columns = Vec::from_iter(followed.chain(&self.key));
        let pages = pass.linked.iter().filter_map(|(row, links)| {
            let link = columns.iter().find_map(|column| links.get(*column))?;
            Some((self.identity(row), tab.site.page(link).ok()?))
        });
        pages.collect()
    }

    /// Says why a row that is missing from these need not have been deleted.
    async fn seek_those_that_left(&mut self, tab: &Tab, rows: &[Row]) -> Option<String> {
        self.deleted.clear();
        let before = &self.last.as_ref().filter(|_| !self.is_complete())?.shown;
        let present: HashSet<_> = rows.iter().map(|row| self.identity(row)).collect();
        let each = before.iter().map(|row| self.identity(row));
        for identity in Vec::from_iter(each.filter(|it| !present.contains(it))) {
            match self
                .own_pages
                .get(&identity)
                .filter(|_| self.deleted.len() < MAX_SOUGHT)
            {
                Some(page) if leaving::is_gone(tab, page).await => {
                    self.deleted.insert(identity);
                }
                Some(page) => return Some(format!("{} is not gone", tab.site.shown(page))),
                None => {
                    let mut reads = self.reads.iter();
                    let sign = reads.find_map(|(_, read)| leaving::sign_of_a_filter(read, before));
                    if sign.is_some() && self.deleted.len() < MAX_SOUGHT {
                        return sign;
                    }
                }
            }
        }
        None
    }

    fn is_complete(&self) -> bool {
        self.reads.iter().all(|(_, read)| read.complete)
    }

    /// Any page may have a filter that nothing on it shows.
    fn doubt(&self, change: &RowChange, elapsed: Duration) -> Option<Unconfirmed> {
        let (row, did, sign) = match (&change.old, &change.new) {
            _ if self.is_complete() => return None,
            (Some(old), None) if !self.deleted.contains(&self.identity(old)) => (old, "left", None),
            (None, Some(new)) => {
                let sign = self
                    .reads
                    .iter()
                    .find_map(|(_, it)| leaving::sign_of_a_state(it));
                (
                    new,
                    "entered",
                    sign.filter(|_| !subset::says_it_is_new(new, elapsed)),
                )
            }
            _ => return None,
        };
        Some(Unconfirmed {
            table: self.name.clone(),
            row: row.clone(),
            is_partial: sign.is_some(),
            unfiltered: Vec::new(),
            why: format!(
                "a row {did} {}, and may only have changed: {}; if it lists every row in every \
                 state, add `complete: true` to the read",
                self.reads[0].1.page,
                sign.as_deref().unwrap_or("the page may be filtered"),
            ),
        })
    }

    fn accept(&mut self, pass: Listing) -> Result<Vec<Row>, Fault> {
        if self.headings.is_empty() {
            self.headings = pass.headings;
        } else if !pass.headings.is_empty() && pass.headings != self.headings {
            return unread(format!("its columns are now {}", pass.headings.join(", ")));
        }
        if !self.key.is_empty() {
            keys::index(&pass.rows, &self.key).map_err(Fault::Unread)?;
        }
        Ok(pass.rows)
    }

    async fn pass(&self, tab: &Tab, pace: Pace) -> Result<Listing, Located> {
        let mut all = Listing::default();
        for (index, read) in &self.reads {
            let listed = Reader { tab, read, pace }.list().await;
            let mut listing = listed.map_err(|fault| (*index, fault))?;
            all.rows.append(&mut listing.rows);
            all.linked.append(&mut listing.linked);
            all.headings.append(&mut listing.headings);
        }
        Ok(all)
    }

    /// Being unique so far is not enough: the name must say that it identifies a row.
    fn likely_key(&self, pass: &Listing) -> Vec<String> {
        if self.reads.iter().all(|(_, read)| read.is_one_row()) {
            return vec![PAGE_COLUMN.into()];
        }
        let headings = || pass.headings.iter().map(|it| (it.clone(), Value::Null));
        let row = (pass.rows.first().cloned()).unwrap_or_else(|| headings().collect());
        let candidates = keys::candidates(&row, std::slice::from_ref(&self.name));
        let mut each = candidates.into_iter().map(|column| vec![column]);
        each.find(|key| keys::index(&pass.rows, key).is_ok())
            .unwrap_or_default()
    }

    fn identity(&self, row: &Row) -> Vec<String> {
        let key = texts(row, &self.key).filter(|key| !key.is_empty());
        key.unwrap_or_else(|| vec![timeless(row)])
    }

    fn identities(&self, rows: &[Row]) -> Vec<Vec<String>> {
        sorted(rows.iter().map(|row| self.identity(row)))
    }

    /// Stands at a new reading. Returns what changed since the last, or why that is not known.
    pub fn advance(&mut self, shown: Vec<Row>) -> Result<Changes, String> {
        let steady = |row: &Row| {
            let values = row
                .iter()
                .map(|(name, it)| (name.clone(), ageing::steady(it)));
            values.collect()
        };
        let mut new = Reading {
            rows: shown.iter().map(steady).collect(),
            shown,
            at: Instant::now(),
        };
        let changes = match &self.last {
            Some(old) => self.compare(old, &mut new).map(|rows| Changes {
                unconfirmed: (rows
                    .iter()
                    .filter_map(|it| self.doubt(it, old.at.elapsed())))
                .collect(),
                rows,
                ..Changes::default()
            }),
            None => Ok(Changes::default()),
        };
        self.last = Some(new);
        // Against an older reading, earlier changes would be laid on whoever is acting now.
        match self.failure.take() {
            Some(why) => Err(format!("the read before this one failed: {why}")),
            None => changes.map_err(|why| format!("{}: {why}", self.reads[0].1.page)),
        }
    }

    fn compare(&self, old: &Reading, new: &mut Reading) -> Result<Vec<RowChange>, String> {
        let mut unmatched = HashMap::<_, VecDeque<usize>>::new();
        for (at, row) in old.shown.iter().enumerate() {
            unmatched
                .entry(self.identity(row))
                .or_default()
                .push_back(at);
        }
        let change = |old: Option<&Row>, new: Option<&Row>| RowChange {
            table: self.name.clone(),
            old: old.cloned(),
            new: new.cloned(),
        };
        let (mut changes, mut created, mut doubt) = (Vec::new(), 0, None);
        for (shown, row) in new.shown.iter().zip(&mut new.rows) {
            let twins = unmatched.get_mut(&self.identity(shown));
            let Some(twin) = twins.and_then(VecDeque::pop_front) else {
                created += 1;
                changes.push(change(None, Some(row)));
                continue;
            };
            let was = (&old.shown[twin], &old.rows[twin]);
            doubt = doubt.or(keep_times(was, (shown, row), new.at - old.at));
            if !changed_paths(was.1, row).is_empty() {
                changes.push(change(Some(was.1), Some(row)));
            }
        }
        let gone = sorted(unmatched.into_values().flatten());
        changes.extend(gone.iter().map(|&at| change(Some(&old.rows[at]), None)));

        let (count, length) = (gone.len(), old.rows.len());
        let fell_off =
            gone.iter().copied().eq(0..count) || gone.iter().copied().eq(length - count..length);
        let could_have_moved =
            !changes.is_empty() && !self.key.is_empty() && !keys::is_id(&self.key);
        match doubt {
            Some(column) => Err(format!(
                "`{column}` moved, and the page does not show whether the clock alone moved it"
            )),
            _ if self.key.is_empty() && created > 0 && count > 0 => {
                Err("a row changed or was replaced, which only a `key:` can tell apart".into())
            }
            _ if could_have_moved && keys::moved(&old.rows, &new.rows, &self.key) => Err(format!(
                "a row's `{}` changed between two reads: name a column that stays with `key:`",
                self.key.join(", ")
            )),
            _ if count > 0
                && created >= count
                && new.rows.len() >= SHORTEST_CAP
                && fell_off
                && !self.is_complete() =>
            {
                Err("rows left one end of it as others came, so it may show only the latest".into())
            }
            _ => match &self.still_there {
                Some(sign) => Err(format!(
                    "a row left it, and may only have changed, since {sign}; read a page that \
                     lists rows in every state"
                )),
                None => Ok(changes),
            },
        }
    }
}

/// Gives a row the values that it had, where only time has passed. Each row comes as the page has
/// it and as it is kept. Returns a column of which that cannot be told.
fn keep_times(old: (&Row, &Row), new: (&Row, &mut Row), elapsed: Duration) -> Option<String> {
    let mut doubt = None;
    for (name, kept) in new.1 {
        let (Some(was), Some(is)) = (
            old.0.get(name).and_then(Value::as_str),
            new.0[name].as_str(),
        ) else {
            continue;
        };
        match (was != is).then(|| ageing::compare(was, is, elapsed)) {
            Some(Difference::Real) => continue,
            Some(Difference::Unsure) => doubt = Some(name.clone()),
            Some(Difference::Aged) | None => {}
        }
        *kept = old.1[name].clone();
    }
    doubt
}

fn contents(rows: &[Row]) -> Vec<String> {
    sorted(rows.iter().map(timeless))
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.collect();
    items.sort();
    items
}
