//! Pagination: requesting the next page of a list, and recognising the last.

use std::collections::HashSet;

use rigorrun_judge::value::Row;
use serde_json::Value;
use url::Url;

use super::caller::{Operation, Parameter};
use super::hints::{PagingHints, number};
use crate::lists::names::is_one_of;

const TOTAL: &str = "total totalcount totalitems totalresults totalelements totalrecords \
                     totalentries totalsize totalrows totalhits";
const PAGES: &str = "totalpages lastpage pagecount pages numpages";
const LIMIT: &str =
    "limit perpage pagesize pagelimit maxresults maxitems max size first top take count";
const CURSOR: &str = "cursor pagetoken nexttoken nextcursor nextpagetoken pagecursor startcursor \
                      continuationtoken paginationtoken after pageafter marker startingafter";
const OFFSET: &str = "offset skip pageoffset startat";
const PAGE: &str = "page pagenumber pagenum pageno pageindex";
const AFTER_ID: &str = "startingafter afterid";
pub(super) const COMMON_PAGE_SIZES: [u64; 10] = [10, 20, 25, 30, 50, 100, 200, 250, 500, 1000];

pub(super) fn is_for_paging(parameter: &str) -> bool {
    [LIMIT, CURSOR, OFFSET, PAGE, AFTER_ID]
        .iter()
        .any(|names| is_one_of(parameter, names))
}

/// One traversal of a list. `args` and `url` request the next page.
pub(super) struct Pager<'a> {
    operation: &'a Operation,
    pub args: Row,
    pub url: Option<Url>,
    /// The number of rows so far, including those that the read's own offset skips.
    seen: u64,
    pages: u64,
    longest: u64,
    /// The cursors and addresses that were followed.
    followed: HashSet<String>,
    /// The first page, while it is not known whether it was page 0 or page 1.
    unnumbered: Option<Vec<Row>>,
    /// The last page was assumed to be last only because nothing said otherwise.
    pub is_end_unproven: bool,
}

impl<'a> Pager<'a> {
    pub fn new(operation: &'a Operation, args: &Row) -> Self {
        let offset = operation.parameter(OFFSET);
        Self {
            operation,
            args: args.clone(),
            url: None,
            seen: (offset.and_then(|offset| number(args.get(&offset.name)?))).unwrap_or(0),
            pages: 0,
            longest: 0,
            followed: HashSet::new(),
            unnumbered: None,
            is_end_unproven: false,
        }
    }

    /// Whether this is the first page again, requested by number. If so, moves past it.
    pub fn skips(&mut self, rows: &[Row]) -> bool {
        let same =
            |(a, b): (&Row, &Row)| a == b || a.get("id").is_some_and(|id| b.get("id") == Some(id));
        let again = (self.unnumbered.take())
            .is_some_and(|first| first.len() == rows.len() && first.iter().zip(rows).all(same));
        if again && let Some(page) = self.operation.parameter(PAGE) {
            self.args.insert(page.name.clone(), 2.into());
        }
        again
    }

    /// Consumes a page, and returns whether there is another to request.
    pub fn next_page(
        &mut self,
        rows: &[Row],
        hints: &PagingHints,
        from: Option<&Url>,
    ) -> Result<bool, String> {
        let length = rows.len() as u64;
        self.seen = self.seen.saturating_add(length);
        self.pages += 1;
        self.longest = self.longest.max(length);

        let (flag, next) = (hints.more(), hints.next());
        let (total, pages) = (hints.number(TOTAL), hints.number(PAGES));
        // A `count` may be of this page alone, so it can only show that rows are missing.
        let missing = total
            .max(hints.number("count"))
            .filter(|total| *total > self.seen);
        let pointers = next
            .as_deref()
            .filter(|_| flag != Some(false))
            .unwrap_or_default();
        for (name, value) in pointers {
            if self.follow(name, value, from)? {
                return Ok(true);
            }
        }
        let promise = match missing {
            Some(total) => Some(format!("it gave {} of {total} rows", self.seen)),
            None => (flag == Some(true) || !pointers.is_empty() || pages > Some(self.pages))
                .then(|| "it says that there are more rows".to_owned()),
        };
        if let Some(promise) = promise {
            return match length > 0 && self.advance_by_position(rows, hints) {
                true => Ok(true),
                false => Err(format!(
                    "{promise}, and no way to ask for the rest was found"
                )),
            };
        }
        let told = flag.is_some() || next.is_some() || pages.is_some();
        if told || !self.followed.is_empty() || length == 0 || length < self.longest {
            return Ok(false);
        }
        self.next_page_without_hints(rows, hints, total == Some(self.seen))
    }

    /// For a page with no sign of being the last, except perhaps that a total was `reached`.
    fn next_page_without_hints(
        &mut self,
        rows: &[Row],
        hints: &PagingHints,
        reached: bool,
    ) -> Result<bool, String> {
        let length = rows.len() as u64;
        let parameter = self.operation.parameter(LIMIT);
        let asked = (self.args.iter().filter(|(name, _)| is_one_of(name, LIMIT)))
            .find_map(|(_, value)| number(value));
        let own = hints
            .number("limit perpage pagesize maxresults")
            .or_else(|| {
                let default = parameter.filter(|_| asked.is_none())?.default.as_ref();
                number(default?)
            });
        let full = match own.or(asked) {
            Some(limit) => length == limit,
            None => parameter.is_some() && COMMON_PAGE_SIZES.contains(&length),
        };
        // An API may return fewer rows than requested, so only its own limit proves a page short.
        let short = own.is_some_and(|limit| length < limit);
        // The total of a full first page may count that page alone.
        if short || reached && (self.pages > 1 || !full) {
            return Ok(false);
        }
        if self.advance_by_position(rows, hints) {
            return Ok(true);
        }
        self.is_end_unproven = !reached;
        match full {
            false => Ok(false),
            true => Err(format!(
                "it gave a full page of {length} rows, and no way to ask for the next was found: \
                 give a higher limit in `args:`"
            )),
        }
    }

    fn follow(&mut self, name: &str, value: &Value, from: Option<&Url>) -> Result<bool, String> {
        let opaque = name.contains("cursor") || name.contains("token");
        let address = (value.as_str().filter(|_| !opaque)).filter(|text| {
            text.starts_with('/')
                || text.contains('?')
                || text.contains("://")
                || name == "nextlink"
        });
        if let Some(address) = address {
            let Some(url) = from.and_then(|from| from.join(address).ok()) else {
                return Ok(false);
            };
            // The connection's headers would be sent to that origin.
            if from.map(Url::origin) != Some(url.origin()) {
                let origin = url.origin().ascii_serialization();
                return Err(format!(
                    "its next page is at {origin}, which is not its `baseUrl:`"
                ));
            }
            self.url = Some(url);
        } else {
            let names = format!("{} {name} {CURSOR}", name.trim_start_matches("next"));
            let parameter = self.operation.parameter(names.trim());
            let Some(parameter) = parameter.filter(|_| !value.is_boolean()) else {
                return Ok(false);
            };
            self.args.insert(parameter.name.clone(), value.clone());
            self.url = None;
        }
        match self.followed.insert(value.to_string()) {
            true => Ok(true),
            false => Err("it gave the same next page twice".into()),
        }
    }

    /// Requests the next page by last id, offset or page number, if the call takes one.
    fn advance_by_position(&mut self, rows: &[Row], hints: &PagingHints) -> bool {
        let takes = |names| {
            self.operation
                .parameter(names)
                .filter(|_| self.url.is_none())
        };
        let last_id = rows.last().and_then(|row| row.get("id"));
        let (parameter, value) = if let (Some(after), Some(id)) = (takes(AFTER_ID), last_id) {
            (after, id.clone())
        } else if let Some(offset) = takes(OFFSET) {
            (offset, self.seen.into())
        } else if let Some(page) = takes(PAGE) {
            let current = self.page_number(page, hints);
            self.unnumbered = current.is_none().then(|| rows.to_vec());
            (
                page,
                current.map_or(1, |page| page.saturating_add(1)).into(),
            )
        } else {
            return false;
        };
        self.args.insert(parameter.name.clone(), value);
        true
    }

    fn page_number(&self, page: &Parameter, hints: &PagingHints) -> Option<u64> {
        (self.args.get(&page.name).and_then(number))
            .or_else(|| hints.number("page currentpage pagenumber"))
            .or_else(|| number(page.default.as_ref()?))
    }
}
