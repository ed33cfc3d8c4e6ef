//! A table that is read from web pages: getting a consistent read, and comparing it with the last.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use rigorrun_judge::catalog::{Column, ColumnKind, TableInfo};
use rigorrun_judge::value::Row;
use serde_json::Value;
use url::Url;

use super::listing::{Listing, PAGE_COLUMN, PageError, Reader, unread};
use super::missing_rows;
use super::relative_time::{self, Difference, fingerprint};
use super::tab::{Pace, Tab};
use crate::held::texts;
use crate::lists::diff::Matching;
use crate::lists::filters;
use crate::lists::keys;
use crate::read::PageRead;
use crate::source::{Changes, RowChange, Unconfirmed};

const MAX_SCANS: usize = 4;
/// How many of the rows that left a page are looked up.
const MAX_LOOKUPS: usize = 10;

pub(super) struct Table {
    pub name: String,
    /// Each with its position among the connection's reads.
    pub reads: Vec<(usize, PageRead)>,
    /// With none, a row is its contents.
    pub key: Vec<String>,
    pub headings: Vec<String>,
    /// Becomes `Patient` permanently once a page has rendered late.
    pace: Pace,
    last: Option<TableRead>,
    /// The detail page of each row of the last read that links to one, by identity.
    detail_pages: HashMap<Vec<String>, Url>,
    /// Why rows that left since the last read may still exist.
    still_there: Option<String>,
    /// The identities of the rows whose detail page is gone.
    deleted: HashSet<Vec<String>>,
    /// Why the last read failed.
    pub failure: Option<String>,
}

pub(super) struct TableRead {
    /// The rows as the page shows them.
    shown: Vec<Row>,
    /// The rows with each relative time kept as it was first seen.
    rows: Vec<Row>,
    at: Instant,
}

/// An error, and the index of the read that caused it.
pub(super) type ReadError = (usize, PageError);

impl Table {
    pub fn new(name: String) -> Self {
        Self {
            name,
            reads: Vec::new(),
            key: Vec::new(),
            headings: Vec::new(),
            pace: Pace::Quick,
            last: None,
            detail_pages: HashMap::new(),
            still_there: None,
            deleted: HashSet::new(),
            failure: None,
        }
    }

    pub fn rows(&self) -> &[Row] {
        self.last.as_ref().map_or(&[], |last| &last.rows)
    }

    /// Only headings prove that a table has no other columns.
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

    /// A scan is accepted if it matches the last read or the scan before it. So a row that shifts
    /// between two pages, or renders late, is not mistaken for a change.
    pub async fn read(&mut self, tab: &Tab) -> Result<Vec<Row>, ReadError> {
        let mut scan = self.scan(tab, self.pace).await?;
        let is_as_before = |last: &TableRead| contents(&last.shown) == contents(&scan.rows);
        if !self.last.as_ref().is_some_and(is_as_before) {
            let mut scans = 1;
            loop {
                let again = self.scan(tab, Pace::Patient).await?;
                let earlier = std::mem::replace(&mut scan, again);
                if self.last.is_none() && self.key.is_empty() {
                    self.key = self.likely_key(&scan);
                }
                if contents(&earlier.rows) != contents(&scan.rows) {
                    self.pace = Pace::Patient;
                }
                scans += 1;
                if self.identities(&earlier.rows) == self.identities(&scan.rows) {
                    break;
                } else if scans == MAX_SCANS {
                    let why = "its rows are different on every visit".into();
                    return Err((self.reads[0].0, PageError::Unread(why)));
                }
            }
        }
        let detail_pages = self.detail_pages_in(tab, &scan);
        let rows = self.accept(scan).map_err(|it| (self.reads[0].0, it))?;
        self.still_there = self.look_up_missing_rows(tab, &rows).await;
        self.detail_pages = detail_pages;
        Ok(rows)
    }

    /// Uses only a link in a key column or in the `follow` column. Any other link might perform an
    /// action.
    fn detail_pages_in(&self, tab: &Tab, scan: &Listing) -> HashMap<Vec<String>, Url> {
        let followed = self.reads.iter().filter_map(|(_, it)| it.follow.as_ref());
        let columns = Vec::from_iter(followed.chain(&self.key));
        let pages = scan.linked.iter().filter_map(|(row, links)| {
            let link = columns.iter().find_map(|column| links.get(*column))?;
            Some((self.identity(row), tab.site.page(link).ok()?))
        });
        pages.collect()
    }

    /// Looks up the rows that are missing from `rows`. Returns why one may not have been deleted.
    async fn look_up_missing_rows(&mut self, tab: &Tab, rows: &[Row]) -> Option<String> {
        self.deleted.clear();
        let before = &self.last.as_ref().filter(|_| !self.is_complete())?.shown;
        let present: HashSet<_> = rows.iter().map(|row| self.identity(row)).collect();
        let each = before.iter().map(|row| self.identity(row));
        for identity in Vec::from_iter(each.filter(|it| !present.contains(it))) {
            match self
                .detail_pages
                .get(&identity)
                .filter(|_| self.deleted.len() < MAX_LOOKUPS)
            {
                Some(page) if missing_rows::is_gone(tab, page).await => {
                    self.deleted.insert(identity);
                }
                Some(page) => return Some(format!("{} is not gone", tab.site.shown(page))),
                None => {
                    let mut reads = self.reads.iter();
                    let sign =
                        reads.find_map(|(_, read)| missing_rows::sign_of_a_filter(read, before));
                    if sign.is_some() && self.deleted.len() < MAX_LOOKUPS {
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
    fn unconfirmed(&self, change: &RowChange, elapsed: Duration) -> Option<Unconfirmed> {
        let (row, did, sign) = match (&change.old, &change.new) {
            _ if self.is_complete() => return None,
            (Some(old), None) if !self.deleted.contains(&self.identity(old)) => (old, "left", None),
            (None, Some(new)) => {
                let sign = self
                    .reads
                    .iter()
                    .find_map(|(_, it)| missing_rows::sign_of_a_state(it));
                (
                    new,
                    "entered",
                    sign.filter(|_| !filters::says_it_is_new(new, elapsed)),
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

    fn accept(&mut self, scan: Listing) -> Result<Vec<Row>, PageError> {
        if self.headings.is_empty() {
            self.headings = scan.headings;
        } else if !scan.headings.is_empty() && scan.headings != self.headings {
            return unread(format!("its columns are now {}", scan.headings.join(", ")));
        }
        if !self.key.is_empty() {
            keys::index(&scan.rows, &self.key).map_err(PageError::Unread)?;
        }
        Ok(scan.rows)
    }

    async fn scan(&self, tab: &Tab, pace: Pace) -> Result<Listing, ReadError> {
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
    fn likely_key(&self, scan: &Listing) -> Vec<String> {
        if self.reads.iter().all(|(_, read)| read.is_one_row()) {
            return vec![PAGE_COLUMN.into()];
        }
        let headings = || scan.headings.iter().map(|it| (it.clone(), Value::Null));
        let row = (scan.rows.first().cloned()).unwrap_or_else(|| headings().collect());
        let candidates = keys::candidates(&row, std::slice::from_ref(&self.name));
        let mut each = candidates.into_iter().map(|column| vec![column]);
        each.find(|key| keys::index(&scan.rows, key).is_ok())
            .unwrap_or_default()
    }

    fn identity(&self, row: &Row) -> Vec<String> {
        let key = texts(row, &self.key).filter(|key| !key.is_empty());
        key.unwrap_or_else(|| vec![fingerprint(row)])
    }

    fn identities(&self, rows: &[Row]) -> Vec<Vec<String>> {
        sorted(rows.iter().map(|row| self.identity(row)))
    }

    /// Stores a new read. Returns what changed since the last, or why that is not known.
    pub fn advance(&mut self, shown: Vec<Row>) -> Result<Changes, String> {
        let stable = |row: &Row| {
            let values = row
                .iter()
                .map(|(name, it)| (name.clone(), relative_time::stable(it)));
            values.collect()
        };
        let mut new = TableRead {
            rows: shown.iter().map(stable).collect(),
            shown,
            at: Instant::now(),
        };
        let changes = match &self.last {
            Some(old) => self.compare(old, &mut new).map(|rows| Changes {
                unconfirmed: (rows
                    .iter()
                    .filter_map(|it| self.unconfirmed(it, old.at.elapsed())))
                .collect(),
                rows,
                ..Changes::default()
            }),
            None => Ok(Changes::default()),
        };
        self.last = Some(new);
        // Comparing with an older read would blame earlier changes on the current attempt.
        match self.failure.take() {
            Some(why) => Err(format!("the read before this one failed: {why}")),
            None => changes.map_err(|why| format!("{}: {why}", self.reads[0].1.page)),
        }
    }

    fn compare(&self, old: &TableRead, new: &mut TableRead) -> Result<Vec<RowChange>, String> {
        let matching = Matching::new(&old.shown, &new.shown, |row| self.identity(row));
        let rows = new.shown.iter().zip(&mut new.rows);
        let mut ambiguous = None;
        for (row, position) in rows.zip(&matching.old_positions) {
            let Some(at) = *position else { continue };
            let was = (&old.shown[at], &old.rows[at]);
            ambiguous = ambiguous.or(keep_times(was, row, new.at - old.at));
        }
        if let Some(column) = ambiguous {
            return Err(format!(
                "`{column}` changed, and the page does not show whether the clock alone changed it"
            ));
        }
        let changes = matching.changes(&self.name, &old.rows, &new.rows);
        let may_have_moved = !changes.is_empty() && !self.key.is_empty() && !keys::is_id(&self.key);
        if self.key.is_empty() && matching.added() > 0 && !matching.removed.is_empty() {
            Err("a row changed or was replaced, which only a `key:` can tell apart".into())
        } else if may_have_moved && keys::moved(&old.rows, &new.rows, &self.key) {
            Err(keys::unstable_message(&self.key))
        } else if !self.is_complete() && looks_capped(&matching, old.rows.len()) {
            Err("rows left one end of it as others came, so it may show only the latest".into())
        } else if let Some(sign) = &self.still_there {
            Err(format!(
                "a row left it, and may only have changed, since {sign}; read a page that lists \
                 rows in every state"
            ))
        } else {
            Ok(changes)
        }
    }
}

/// Whether rows dropped off one end of a list while at least as many were added.
fn looks_capped(matching: &Matching, old_length: usize) -> bool {
    let count = matching.removed.len();
    let is_at = |start: usize| matching.removed.iter().copied().eq(start..start + count);
    (1..=matching.added()).contains(&count)
        && matching.old_positions.len() >= filters::MIN_CAP
        && (is_at(0) || is_at(old_length - count))
}

/// Restores a row's old values where only time has passed. Each row is given as shown and as kept.
/// Returns a column for which that cannot be determined.
fn keep_times(old: (&Row, &Row), new: (&Row, &mut Row), elapsed: Duration) -> Option<String> {
    let mut ambiguous = None;
    for (name, kept) in new.1 {
        let (Some(was), Some(is)) = (
            old.0.get(name).and_then(Value::as_str),
            new.0[name].as_str(),
        ) else {
            continue;
        };
        match (was != is).then(|| relative_time::compare(was, is, elapsed)) {
            Some(Difference::Real) => continue,
            Some(Difference::Unsure) => ambiguous = Some(name.clone()),
            Some(Difference::TimePassed) | None => {}
        }
        *kept = old.1[name].clone();
    }
    ambiguous
}

fn contents(rows: &[Row]) -> Vec<String> {
    sorted(rows.iter().map(fingerprint))
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.collect();
    items.sort();
    items
}
