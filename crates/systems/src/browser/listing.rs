//! Reads every page of one of the project's reads, or says why its rows cannot be trusted.

use std::collections::{BTreeMap, HashSet};

use rigorrun_judge::value::Row;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::tab::{Pace, Tab};
use crate::SystemError;
use crate::read::PageRead;

const MAX_PAGES: usize = 200;
const MAX_ROWS: usize = 20_000;
const MAX_FOLLOWED: usize = 200;

/// A synthetic key that tells one page's labelled fields from another's.
pub(super) const PAGE_COLUMN: &str = "_page";

#[derive(Debug, thiserror::Error)]
pub(super) enum PageError {
    #[error("it asks to sign in")]
    SignedOut,
    #[error("{0}")]
    Unread(String),
}

impl From<SystemError> for PageError {
    fn from(error: SystemError) -> Self {
        Self::Unread(error.to_string())
    }
}

pub(super) fn unread<T>(why: impl Into<String>) -> Result<T, PageError> {
    Err(PageError::Unread(why.into()))
}

#[derive(Default)]
pub(super) struct Listing {
    /// A table's headings; empty for a list, whose items may differ.
    pub headings: Vec<String>,
    pub rows: Vec<Row>,
    /// Rows that have links, each with its links by column.
    pub linked: Vec<(Row, BTreeMap<String, String>)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    matches: usize,
    columns: Vec<String>,
    rows: Vec<PageRow>,
    problem: Option<String>,
    says_empty: bool,
    error: Option<String>,
    has_scripts: bool,
    pager: Pager,
}

#[derive(Deserialize)]
struct PageRow {
    values: Row,
    links: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Pager {
    way: Option<PagerAction>,
    total: Option<usize>,
    /// The page shows that later pages exist, whether or not it links to them.
    has_more: bool,
    starts_late: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum PagerAction {
    Click,
    Scroll,
}

const PAGER_ADVICE: &str = "name the control that leads to the next page with `next:`";

pub(super) struct Reader<'a> {
    pub tab: &'a Tab,
    pub read: &'a PageRead,
    pub pace: Pace,
}

impl Reader<'_> {
    pub async fn list(&self) -> Result<Listing, PageError> {
        let url = self
            .tab
            .site
            .page(&self.read.page)
            .map_err(PageError::Unread)?;
        if self.read.is_one_row() {
            let mut row = self.fields_at(&url).await?;
            row.insert(PAGE_COLUMN.into(), self.read.page.as_str().into());
            let rows = vec![row];
            return Ok(Listing {
                rows,
                ..Listing::default()
            });
        }
        visit(self.tab, &url, self.pace).await?;
        self.tab.traffic().may_post = self.read.next.is_some();
        let all = self.every_page().await;
        self.tab.traffic().may_post = false;
        let (headings, found) = all?;
        if self.read.follow.is_some() && found.len() > MAX_FOLLOWED {
            return unread(format!("`follow` visits at most {MAX_FOLLOWED} rows"));
        }
        let (mut rows, mut linked) = (Vec::new(), Vec::new());
        for PageRow { values, links } in found {
            let mut row = typed(values);
            if let Some(column) = &self.read.follow {
                let link = links.get(column).and_then(|it| self.tab.site.page(it).ok());
                let Some(link) = link else {
                    return unread(format!("a row's `{column}` has no link to follow"));
                };
                let mut fields = self.fields_at(&link).await?;
                fields.retain(|name, _| !row.contains_key(name));
                row.extend(fields);
            }
            if !links.is_empty() {
                linked.push((row.clone(), links));
            }
            rows.push(row);
        }
        Ok(Listing {
            headings,
            rows,
            linked,
        })
    }

    async fn fields_at(&self, url: &Url) -> Result<Row, PageError> {
        visit(self.tab, url, self.pace).await?;
        let selector = self.read.fields.as_deref().unwrap_or("body");
        match self.page(selector, true, 0).await?.rows.pop() {
            Some(row) => Ok(typed(row.values)),
            None => unread(format!("nothing on it matches `{selector}`")),
        }
    }

    async fn every_page(&self) -> Result<(Vec<String>, Vec<PageRow>), PageError> {
        let selector = self.read.rows.as_deref().unwrap_or("table");
        let mut page = self.page(selector, false, 0).await?;
        if page.rows.is_empty() {
            // Rows may still be loaded by a timer.
            finish(self.tab, self.tab.settle(Pace::Patient).await?)?;
            page = self.page(selector, false, 0).await?;
            self.check_empty(&page, selector)?;
        }
        if page.pager.starts_late {
            return unread("it does not start on its first page");
        }
        let (headings, mut rows) = (page.columns.clone(), Vec::new());
        let mut seen = HashSet::from([digest(&page)]);
        for turned in 1.. {
            let Some(way) = page.pager.way else { break };
            if turned >= MAX_PAGES || rows.len() + page.rows.len() > MAX_ROWS {
                return unread(format!(
                    "it has over {MAX_PAGES} pages or {MAX_ROWS} rows; narrow it in `page:`"
                ));
            }
            let next = self.turn(selector, turned, &page).await?;
            // "Load more" and endless scrolling add to the rows that are there.
            let has_grown = starts_with(&next.rows, &page.rows);
            match way {
                _ if next.matches == 1 && next.columns != headings => {
                    return unread("its next page has other columns");
                }
                PagerAction::Scroll if !has_grown => {
                    return unread("it holds only the rows that are in view");
                }
                PagerAction::Scroll if next.rows.len() == page.rows.len() => break,
                _ if !seen.insert(digest(&next)) => {
                    let is_whole = page.pager.total == Some(rows.len() + page.rows.len());
                    if is_whole {
                        break;
                    }
                    return unread(format!("its pager leads to no new rows; {PAGER_ADVICE}"));
                }
                _ if has_grown => {}
                _ => rows.append(&mut page.rows),
            }
            if next.rows.is_empty() {
                self.check_empty(&next, selector)?;
            }
            page = next;
        }
        rows.append(&mut page.rows);
        match page.pager.total {
            _ if rows.len() > MAX_ROWS => unread(format!("it has over {MAX_ROWS} rows")),
            _ if page.pager.has_more => unread(format!("it has more pages; {PAGER_ADVICE}")),
            Some(total) if total > rows.len() => unread(format!(
                "it speaks of {total} rows, and {} were found; {PAGER_ADVICE}",
                rows.len()
            )),
            _ => Ok((headings, rows)),
        }
    }

    async fn turn(&self, selector: &str, turned: usize, from: &Page) -> Result<Page, PageError> {
        self.tab.begin();
        // This fails if the next document loads before the script returns.
        let _ = self.tab.run::<()>("turn", json!([])).await;
        finish(self.tab, self.tab.settle(self.pace).await?)?;
        let next = self.page(selector, false, turned).await?;
        if !next.rows.is_empty() && digest(&next) != digest(from) {
            return Ok(next);
        }
        finish(self.tab, self.tab.settle(Pace::Patient).await?)?;
        self.page(selector, false, turned).await
    }

    async fn page(
        &self,
        selector: &str,
        is_fields: bool,
        turned: usize,
    ) -> Result<Page, PageError> {
        let PageRead { next, empty, .. } = self.read;
        let args = json!([{
            "selector": selector, "isFields": is_fields, "next": next, "empty": empty,
            "noun": self.read.table.replace('_', " "), "pagesBefore": turned,
        }]);
        let page: Page = self.tab.run("readPage", args).await?;
        if page.matches == 0 && self.tab.run("isSignIn", json!([])).await? {
            return Err(PageError::SignedOut);
        }
        match (&page.error, &page.problem) {
            _ if page.matches > 1 => unread(format!(
                "`{selector}` matches {} parts of it; select one",
                page.matches
            )),
            (Some(error), _) => unread(format!("it says {error:?}")),
            (_, Some(problem)) => unread(problem),
            _ => Ok(page),
        }
    }

    /// An empty result is trusted only if the page says that it is empty, or has no script that
    /// could have failed to load the rows.
    fn check_empty(&self, page: &Page, selector: &str) -> Result<(), PageError> {
        const EMPTY_ADVICE: &str =
            "if that is how it shows no rows, give words that it then has as `empty:`";
        let seen = self.tab.traffic().seen.clone();
        let is_plain = page.matches == 1 && !page.has_scripts && self.read.empty.is_none();
        match (seen.refusal(), seen.not_found) {
            (_, Some(path)) => unread(format!("it shows no rows, and {path} answered 404")),
            (Some(refusal), _) => unread(format!("it shows no rows, and {refusal}")),
            _ if page.says_empty || is_plain => Ok(()),
            _ if page.matches == 0 => unread(format!(
                "nothing on it matches `{selector}`; {EMPTY_ADVICE}"
            )),
            _ => unread(format!(
                "it shows no rows, and does not say so; {EMPTY_ADVICE}"
            )),
        }
    }
}

/// Loads a page, and fails if it redirects to another.
async fn visit(tab: &Tab, url: &Url, pace: Pace) -> Result<(), PageError> {
    let landed = load(tab, url, pace).await?;
    if landed.path().trim_end_matches('/') != url.path().trim_end_matches('/') {
        return unread(format!("it leads to {}", tab.site.shown(&landed)));
    }
    Ok(())
}

/// Loads a page, and returns its URL after any redirects.
pub(super) async fn load(tab: &Tab, url: &Url, pace: Pace) -> Result<Url, PageError> {
    tab.go(url).await?;
    let finished = finish(tab, tab.settle(pace).await?);
    if tab.traffic().seen.stopped.is_some() {
        return finished.map(|()| url.clone());
    }
    let (address, is_sign_in): (String, bool) = tab.run("place", json!([])).await?;
    let landed = Url::parse(&address).or_else(|_| unread("it has no address"))?;
    let is_refused = tab.traffic().status == 401;
    if is_refused || (is_sign_in && (finished.is_err() || landed.path() != url.path())) {
        return Err(PageError::SignedOut);
    }
    finished.map(|()| landed)
}

fn finish(tab: &Tab, unfinished: Option<String>) -> Result<(), PageError> {
    let traffic = tab.traffic();
    let (seen, status) = (traffic.seen.clone(), traffic.status);
    let why = (seen.stopped)
        .or(seen.wanted_to_download.then(|| "it is a download".into()))
        .or((status >= 400).then(|| format!("it answered {status}")))
        .or(seen.failed)
        .or(unfinished);
    why.map_or(Ok(()), unread)
}

fn digest(page: &Page) -> String {
    let rows = page
        .rows
        .iter()
        .map(|row| super::relative_time::fingerprint(&row.values));
    rows.collect()
}

fn starts_with(rows: &[PageRow], first: &[PageRow]) -> bool {
    let fingerprint = |row: &PageRow| super::relative_time::fingerprint(&row.values);
    rows.len() >= first.len()
        && rows
            .iter()
            .zip(first)
            .all(|(a, b)| fingerprint(a) == fingerprint(b))
}

/// Text is a number only where no other text gives the same one, so `007` and `1.1` stay text.
fn typed(mut row: Row) -> Row {
    for value in row.values_mut() {
        let text = value.as_str().unwrap_or_default();
        let is_money = |number: &f64| text.len() <= 15 && format!("{number:.2}") == text;
        if text.is_empty() {
            *value = Value::Null;
        } else if let Ok(flag) = text.parse::<bool>() {
            *value = flag.into();
        } else if let Some(whole) = text.parse::<i64>().ok().filter(|it| it.to_string() == text) {
            *value = whole.into();
        } else if let Some(amount) = text
            .parse()
            .ok()
            .filter(|it: &f64| it.is_finite())
            .filter(is_money)
        {
            *value = amount.into();
        }
    }
    row
}
