//! One nominated read, made from its first page to its last.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use rigorrun_judge::catalog::Column;
use rigorrun_judge::value::{Row, text_of};

use super::caller::{Answer, Caller};
use super::config::Read;
use super::hints::Hints;
use super::paging::Pager;
use super::rows::{Found, RowsPath, is_prose, reports_failure};
use crate::SystemError;

const MAX_PAGES: usize = 2_000;
const MAX_ROWS: usize = 100_000;
const MAX_BYTES: usize = 64 << 20;

pub(super) struct List {
    /// Its place among the connection's reads.
    pub index: usize,
    pub read: Read,
    /// As given, or as inferred from the first answer; it then stays.
    pub path: Option<RowsPath>,
    /// It has sent a list in one piece, so no content at all is not its way to send an empty one.
    pub sends_arrays: bool,
}

#[derive(Default)]
pub(super) struct Listing {
    pub rows: Vec<Row>,
    pub requests: usize,
    /// The answer was one object, not a list.
    pub object: bool,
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
    pub async fn fetch(&mut self, caller: &dyn Caller) -> Result<Listing, Fault> {
        let operation = caller.operation(&self.read.call)?;
        let mut pager = Pager::new(operation, &self.read.args);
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
