//! Whether a row that has left a page was deleted. A page such as "open orders" also loses a row
//! that only changed.

use rigorrun_judge::value::Row;
use url::{Position, Url};

use super::listing::load;
use super::tab::{Pace, Tab};
use crate::lists::filters;
use crate::read::PageRead;

const PRESENTATION_PARAMETERS: &str =
    "page per perpage size pagesize limit sort order orderby dir direction lang locale";

/// Whether the page that a row linked to is gone too. False if that cannot be determined.
pub(super) async fn is_gone(tab: &Tab, detail_page: &Url) -> bool {
    let landed = load(tab, detail_page, Pace::Patient).await;
    // In `/orders/7/edit` it is the 7 that names the row.
    let parts = words(&detail_page[Position::BeforePath..]);
    let name = (parts.max_by_key(|it| it.contains(char::is_numeric))).unwrap_or_default();
    let names_it = |place: &str| words(place).any(|word| word == name);
    let traffic = tab.traffic();
    matches!(traffic.status, 404 | 410)
        || traffic.seen.not_found.as_deref().is_some_and(names_it)
        || landed.is_ok_and(|url| !names_it(&url[Position::BeforePath..]))
}

/// Evidence that a read shows only some rows.
pub(super) fn sign_of_a_filter(read: &PageRead, rows: &[Row]) -> Option<String> {
    let is_in = |list: &str, word: &str| list.split(' ').any(|it| it.eq_ignore_ascii_case(word));
    let (_, query) = read.page.split_once('?').unwrap_or((&read.page, ""));
    let in_the_query = url::form_urlencoded::parse(query.as_bytes())
        .find(|(name, value)| {
            !matches!(&**value, "" | "all")
                && !words(name).all(|word| is_in(PRESENTATION_PARAMETERS, word))
        })
        .map(|(name, _)| format!("its address has `{name}`"));
    let in_the_rows = rows.first().and_then(|first| {
        let mut states = (first.iter()).filter(|(name, _)| filters::is_state(name));
        let (name, _) =
            states.find(|(name, it)| rows.iter().all(|row| row.get(*name) == Some(it)))?;
        Some(format!("all its rows had the same `{name}`"))
    });
    sign_of_a_state(read).or(in_the_query).or(in_the_rows)
}

/// Evidence that a read shows only the rows in some state.
pub(super) fn sign_of_a_state(read: &PageRead) -> Option<String> {
    let (path, query) = read.page.split_once('?').unwrap_or((&read.page, ""));
    let in_the_query = url::form_urlencoded::parse(query.as_bytes())
        .find(|(name, it)| {
            !matches!(&**it, "" | "all")
                && (filters::is_state(name) || filters::filter_word(it).is_some())
        })
        .map(|(name, _)| format!("its address has `{name}`"));
    let in_a_name = filters::filter_word(&format!("{path} {}", read.table));
    in_the_query.or(in_a_name.map(|word| format!("it is named `{word}`")))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    (text.split(|it: char| !it.is_alphanumeric())).filter(|it| !it.is_empty())
}
