//! Fetches all pages of one of the project's reads.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use rigorrun_judge::catalog::Column;
use rigorrun_judge::value::{Row, text_of};

use super::caller::{Answer, Caller};
use super::hints::PagingHints;
use super::paging::{COMMON_PAGE_SIZES, Pager};
use super::parents::PARENT_COLUMN;
use super::retry::Purpose;
use super::rows::{Rows, RowsPath, is_prose, reports_failure};
use super::states::States;
use crate::SystemError;
use crate::held::texts;
use crate::lists::keys;
use crate::lists::names::subject;
use crate::read::CallRead;

const MAX_PAGES: usize = 2_000;
const MAX_ROWS: usize = 100_000;
const MAX_BYTES: usize = 64 << 20;
const MAX_SAMPLES: usize = 20;

pub(super) struct List {
    /// The read's index among the connection's reads.
    pub index: usize,
    pub read: CallRead,
    /// Given by the project, or inferred once from the first answer.
    pub path: Option<RowsPath>,
    /// The call has returned an array before, so an answer without content is not an empty list.
    pub sends_arrays: bool,
    /// Has no requests until the first read.
    pub states: States,
    /// A few rows of its last answer.
    pub samples: Vec<Row>,
    /// The last answer did not show that the list was complete.
    pub is_end_unproven: bool,
    /// For a read with `for`: a list for each parent row, or why there is none.
    pub for_parents: Result<Vec<List>, String>,
    /// In one of those lists, the key of its parent row.
    pub parent: Option<Row>,
    /// How many rows it last had.
    length: usize,
    /// For each request: the row count, if it has always been the same common page size.
    round_lengths: Vec<Option<usize>>,
}

#[derive(Default)]
pub(super) struct Listing {
    pub rows: Vec<Row>,
    pub requests: usize,
    /// The arguments that it was asked for with, besides states and pages.
    pub args: Arc<Row>,
    /// The answer was one object, not a list.
    pub object: bool,
    is_end_unproven: bool,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum ListError {
    #[error(transparent)]
    Call(#[from] SystemError),
    /// The call answered, but not with all its rows.
    #[error("{0}")]
    Unusable(String),
    /// As `Unusable`, but a write between two pages would explain it.
    #[error("{0}")]
    Unstable(String),
}

impl List {
    pub fn new(index: usize, read: CallRead, path: Option<RowsPath>) -> Self {
        Self {
            index,
            read,
            path,
            sends_arrays: false,
            states: States::default(),
            samples: Vec::new(),
            is_end_unproven: false,
            for_parents: Ok(Vec::new()),
            parent: None,
            length: 0,
            round_lengths: Vec::new(),
        }
    }

    pub fn for_one_parent(&self) -> Self {
        let read = CallRead {
            parent: None,
            ..self.read.clone()
        };
        Self::new(self.index, read, self.path.clone())
    }

    /// As `fetch`, but a read with `for` gives a listing for each parent row.
    pub async fn fetch_all(
        &mut self,
        caller: &dyn Caller,
        key: &[String],
    ) -> Result<Vec<Listing>, ListError> {
        if self.read.parent.is_none() {
            return Ok(vec![self.fetch(caller, key).await?]);
        }
        let lists = self.for_parents.as_mut();
        let lists = lists.map_err(|why| ListError::Unusable(why.clone()))?;
        // The parent's columns are added only afterwards.
        let key = Vec::from_iter(
            key.iter()
                .filter(|it| !it.starts_with(PARENT_COLUMN))
                .cloned(),
        );
        let mut listings = Vec::new();
        for list in lists.iter_mut() {
            if list.states.requests.is_empty() {
                (list.path, list.states) = (self.path.clone(), self.states.clone());
            }
            let mut listing = list.fetch(caller, &key).await?;
            for row in &mut listing.rows {
                row.insert(PARENT_COLUMN.into(), list.parent.clone().into());
            }
            (self.path, self.states) = (list.path.clone(), list.states.clone());
            listings.push(listing);
        }
        self.is_end_unproven = lists.iter().any(|it| it.is_end_unproven);
        Ok(listings)
    }

    /// Fetches the rows in every state that can be requested. `key` is empty if it is not known
    /// yet.
    async fn fetch(&mut self, caller: &dyn Caller, key: &[String]) -> Result<Listing, ListError> {
        let operation = caller.operation(&self.read.call)?;
        if self.states.requests.is_empty() {
            self.states = States::of(operation, &self.read, !self.read.complete);
            match self.fetch_each_state(caller, key).await {
                // The API rejects the values that its document lists, at least with our
                // credentials.
                Err(ListError::Call(_) | ListError::Unusable(_)) if self.states.is_widened() => {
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
    ) -> Result<Listing, ListError> {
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
            let round = (listing.is_end_unproven && COMMON_PAGE_SIZES.contains(&(length as u64)))
                .then_some(length);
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
            all.is_end_unproven |= listing.is_end_unproven;
        }
        self.is_end_unproven = all.is_end_unproven;
        self.length = all.rows.len();
        all.args = Arc::new(self.read.args.clone());
        self.samples = (all
            .rows
            .iter()
            .filter(|_| !all.object)
            .take(MAX_SAMPLES)
            .cloned())
        .collect();
        Ok(all)
    }

    /// The length at which the list may be silently truncated.
    pub fn likely_cap(&self) -> Option<usize> {
        let mut lengths = self.round_lengths.iter().flatten().copied();
        // One parent in many has a round number of rows by chance, so only the longest list counts.
        let longest = self.for_parents.iter().flatten().max_by_key(|it| it.length);
        let cap = lengths.next().or_else(|| longest?.likely_cap());
        cap.filter(|_| !self.read.complete)
    }

    async fn fetch_pages(&mut self, caller: &dyn Caller, args: &Row) -> Result<Listing, ListError> {
        let operation = caller.operation(&self.read.call)?;
        let mut pager = Pager::new(operation, args);
        let mut listing = Listing::default();
        let (mut bytes, mut pages, hasher) = (0, HashSet::new(), RandomState::new());
        loop {
            let answer = caller
                .call(
                    &operation.name,
                    &pager.args,
                    pager.url.as_ref(),
                    Purpose::Read,
                )
                .await?;
            listing.requests += 1;
            bytes += answer.bytes;
            let (found, hints) = self.open(&answer, caller).map_err(ListError::Unusable)?;
            let rows = match found {
                Rows::List(rows) => rows,
                Rows::Object(row) if listing.requests == 1 && !hints.promise_more() => {
                    listing.object = true;
                    listing.rows.push(row);
                    return Ok(listing);
                }
                Rows::Object(_) => {
                    let why = "a page of it is not a list: name the list with `rows:`";
                    return Err(ListError::Unusable(why.into()));
                }
            };
            if pager.skips(&rows) {
                continue;
            }
            if !rows.is_empty() && !pages.insert(hasher.hash_one(&rows)) {
                return Err(ListError::Unstable("it gave the same page twice".into()));
            }
            let more = pager.next_page(&rows, &hints, answer.url.as_ref());
            let more = more.map_err(match listing.requests {
                1 => ListError::Unusable,
                _ => ListError::Unstable,
            })?;
            listing.rows.extend(rows);
            let endless = more && listing.requests >= MAX_PAGES;
            if endless || listing.rows.len() > MAX_ROWS || bytes > MAX_BYTES {
                return Err(ListError::Unusable(format!(
                    "it is over {MAX_PAGES} pages, {MAX_ROWS} rows or {} MiB: narrow it with `args:`",
                    MAX_BYTES >> 20
                )));
            }
            if !more {
                listing.is_end_unproven = pager.is_end_unproven;
                return Ok(listing);
            }
        }
    }

    /// The columns that the call's schema declares for these rows.
    pub fn columns<'a>(&self, caller: &'a dyn Caller) -> Option<&'a Vec<Column>> {
        let path = self.path.as_ref()?.text.trim_end_matches("[*]");
        caller.operation(&self.read.call).ok()?.columns.get(path)
    }

    fn open(
        &mut self,
        answer: &Answer,
        caller: &dyn Caller,
    ) -> Result<(Rows, PagingHints), String> {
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
        Ok((path.find(body)?, PagingHints::of(answer, &path.text)))
    }
}
