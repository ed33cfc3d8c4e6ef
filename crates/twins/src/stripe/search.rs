//! The search routes.

use serde_json::json;

use super::account::Account;
use super::error::{Error, Result};
use super::list;
use super::object::Fields;
use super::query::Query;
use super::route::Call;
use super::store::Position;

/// Stripe counts no further.
const MAX_TOTAL_COUNT: usize = 10_000;

pub(super) fn search(account: &mut Account, call: &Call) -> Result {
    let Call { kind, params, .. } = call;
    let store = &account.store;
    let query = Query::parse(kind, params.text("query"))?;
    let filters = query.filters();
    let matches_before = |end: Position| {
        let candidates = store.select(kind, &filters, 0..end, true);
        candidates
            .map(|position| store.read(position))
            .filter(|object| query.matches(object))
    };
    let end = match params["page"].as_str() {
        Some(page) => store
            .position(kind, page)
            .ok_or_else(|| Error::invalid("Invalid page.").param("page"))?,
        None => Position::MAX,
    };

    let mut matches = matches_before(end);
    let data: Vec<_> = matches.by_ref().take(list::limit(params)).collect();
    let has_more = matches.next().is_some();
    let next_page = data.last().filter(|_| has_more).map(Fields::id);
    let mut result = json!({
        "object": "search_result", "data": data, "has_more": has_more, "next_page": next_page, "url": call.path,
    });
    if params
        .each("expand")
        .iter()
        .any(|path| path == "total_count")
    {
        result["total_count"] = matches_before(Position::MAX)
            .take(MAX_TOTAL_COUNT)
            .count()
            .into();
    }
    Ok(result)
}
