//! One nominated read, made from its first page to its last.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use rigorrun_judge::catalog::Column;
use rigorrun_judge::value::{Row, text_of};

use super::caller::{Answer, Caller};
use super::hints::Hints;
use super::keys;
use super::names::subject;
use super::paging::{Pager, USUAL_LIMITS};
use super::rows::{Found, RowsPath, is_prose, reports_failure};
use super::states::States;
use crate::SystemError;
use crate::held::texts;
use crate::read::CallRead;

const MAX_PAGES: usize = 2_000;
const MAX_ROWS: usize = 100_000;
const MAX_BYTES: usize = 64 << 20;
const MAX_SAMPLES: usize = 20;

#[derive(Default)]
pub(super) struct List {
    /// Its place among the connection's reads.
    pub index: usize,
    pub read: CallRead,
    /// As given, or as inferred from the first answer; it then stays.
    pub path: Option<RowsPath>,
    /// It has sent a list in one piece, so no content at all is not its way to send an empty one.
    pub sends_arrays: bool,
    /// Without requests until it is first read.
    pub states: States,
    /// A few rows of its last answer.
    pub samples: Vec<Row>,
    /// Its last answer did not show where it ends.
    pub has_no_end: bool,
    /// For each request: the round number of rows that every answer so far has had, if there is one.
    round_lengths: Vec<Option<usize>>,
}

#[derive(Default)]
pub(super) struct Listing {
    pub rows: Vec<Row>,
    pub requests: usize,
    /// The answer was one object, not a list.
    pub object: bool,
    has_no_end: bool,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error(transparent)]
    Call(#[from] SystemError),
    /// It answered, but not with all its rows.
    #[error("{0}")]
    Unusable(String),
    /// As `Unusable`, but a write between two pages would explain it.
    #[error("{0}")]
    Unsteady(String),
}

impl List {
    pub fn new(index: usize, read: CallRead, path: Option<RowsPath>) -> Self {
        Self {
            index,
            read,
            path,
            ..Self::default()
        }
    }

    /// Its rows in every state that can be asked for. `key` may not be known yet.
    pub async fn fetch(&mut self, caller: &dyn Caller, key: &[String]) -> Result<Listing, Fault> {
        let operation = caller.operation(&self.read.call)?;
        if self.states.requests.is_empty() {
            self.states = States::of(operation, &self.read, !self.read.complete);
            match self.fetch_each_state(caller, key).await {
                // The system does not take what its document says, or not from us.
                Err(Fault::Call(_) | Fault::Unusable(_)) if self.states.is_widened() => {
                    self.states = States::of(operation, &self.read, false);
                    self.round_lengths.clear();
                }
                fetched => return fetched,
            }
        }
        self.fetch_each_state(caller, key).await
    }

    async fn fetch_each_state(
        &mut self,
        caller: &dyn Caller,
        key: &[String],
    ) -> Result<Listing, Fault> {
        let (mut all, mut seen) = (Listing::default(), HashSet::new());
        let (requests, names) = (
            self.states.requests.clone(),
            [self.read.table_name(), subject(&self.read.call)],
        );
        let identity = |row: &Row| {
            let likely = || Vec::from_iter(keys::candidates(row, &names).into_iter().take(1));
            let key = if key.is_empty() {
                likely()
            } else {
                key.to_vec()
            };
            (texts(row, &key).filter(|it| !it.is_empty()))
                .unwrap_or_else(|| vec![keys::canonical(row.clone())])
        };
        for (at, added) in requests.iter().enumerate() {
            let args = self
                .read
                .args
                .iter()
                .chain(added)
                .map(|(name, it)| (name.clone(), it.clone()));
            let mut listing = self.fetch_pages(caller, &args.collect()).await?;
            let length = listing.rows.len();
            let round =
                (listing.has_no_end && USUAL_LIMITS.contains(&(length as u64))).then_some(length);
            match self.round_lengths.get_mut(at) {
                Some(known) => *known = round.filter(|_| *known == round),
                None => self.round_lengths.push(round),
            }
            if requests.len() > 1 {
                listing.rows.retain(|row| !seen.contains(&identity(row)));
                seen.extend(listing.rows.iter().map(identity));
            }
            all.rows.append(&mut listing.rows);
            all.requests += listing.requests;
            all.object |= listing.object;
            all.has_no_end |= listing.has_no_end;
        }
        self.has_no_end = all.has_no_end;
        self.samples = (all
            .rows
            .iter()
            .filter(|_| !all.object)
            .take(MAX_SAMPLES)
            .cloned())
        .collect();
        Ok(all)
    }

    /// The length at which it may be cut short.
    pub fn likely_cap(&self) -> Option<usize> {
        let mut lengths = self.round_lengths.iter().flatten().copied();
        lengths.next().filter(|_| !self.read.complete)
    }

    async fn fetch_pages(&mut self, caller: &dyn Caller, args: &Row) -> Result<Listing, Fault> {
        let operation = caller.operation(&self.read.call)?;
        let mut pager = Pager::new(operation, args);
        let mut listing = Listing::default();
        let (mut bytes, mut pages, hasher) = (0, HashSet::new(), RandomState::new());
        loop {
            let answer = (caller.call(&operation.name, &pager.args, pager.url.as_ref())).await?;
            listing.requests += 1;
            bytes += answer.bytes;
            let (found, hints) = self.open(&answer, caller).map_err(Fault::Unusable)?;
            let rows = match found {
                Found::List(rows) => rows,
                Found::Object(row) if listing.requests == 1 && !hints.promise_more() => {
                    listing.object = true;
                    listing.rows.push(row);
                    return Ok(listing);
                }
                Found::Object(_) => {
                    let why = "a page of it is not a list: name the list with `rows:`";
                    return Err(Fault::Unusable(why.into()));
                }
            };
            if pager.skips(&rows) {
                continue;
            }
            if !rows.is_empty() && !pages.insert(hasher.hash_one(&rows)) {
                return Err(Fault::Unsteady("it gave the same page twice".into()));
            }
            let more = pager.turn(&rows, &hints, answer.url.as_ref());
            let more = more.map_err(match listing.requests {
                1 => Fault::Unusable,
                _ => Fault::Unsteady,
            })?;
            listing.rows.extend(rows);
            let endless = more && listing.requests >= MAX_PAGES;
            if endless || listing.rows.len() > MAX_ROWS || bytes > MAX_BYTES {
                return Err(Fault::Unusable(format!(
                    "it is over {MAX_PAGES} pages, {MAX_ROWS} rows or {} MiB: narrow it with `args:`",
                    MAX_BYTES >> 20
                )));
            }
            if !more {
                listing.has_no_end = pager.has_no_end;
                return Ok(listing);
            }
        }
    }

    /// As the call's schema declares them for these rows.
    pub fn columns<'a>(&self, caller: &'a dyn Caller) -> Option<&'a Vec<Column>> {
        let path = self.path.as_ref()?.text.trim_end_matches("[*]");
        caller.operation(&self.read.call).ok()?.columns.get(path)
    }

    fn open(&mut self, answer: &Answer, caller: &dyn Caller) -> Result<(Found, Hints), String> {
        let body = &answer.body;
        let quoted = || caller.secrets().quote(&text_of(body));
        if reports_failure(body) {
            return Err(format!("it answered an error: {}", quoted()));
        }
        if is_prose(body) {
            return Err(format!("it answered text, not rows: {}", quoted()));
        }
        self.sends_arrays |= answer.pieces == 1 && body.is_array();
        if answer.pieces == 0 && self.sends_arrays {
            return Err("it answered nothing".into());
        }
        let path = match &mut self.path {
            Some(path) => path,
            unknown => unknown.insert(RowsPath::infer(body, &self.read.table_name())?),
        };
        Ok((path.find(body)?, Hints::of(answer, &path.text)))
    }
}
