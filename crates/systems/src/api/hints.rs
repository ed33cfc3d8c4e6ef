//! Pagination hints in an answer's headers and around its rows.

use serde_json::Value;

use super::caller::Answer;
use super::rows::has_id;
use crate::lists::names::{is_one_of, normalize};

const CONTAINERS: &str = "meta metadata responsemetadata pagination paging pageinfo page pages links \
                       cursor cursors info";
const MORE: &str = "hasmore hasnext hasnextpage more moreavailable moreresults hasmoreresults \
                    hasmoreitems hasmorepages truncated istruncated incomplete incompleteresults \
                    partial";
const LAST: &str = "islast islastpage last lastpage done";
const NEXT: [&str; 10] = [
    "cursor", "token", "page", "url", "uri", "link", "href", "offset", "marker", "key",
];

/// Values by normalised name.
pub(super) struct PagingHints(Vec<(String, Value)>);

impl PagingHints {
    /// `path` leads to the rows, so the objects that it names are searched too.
    pub fn of(answer: &Answer, path: &str) -> Self {
        let mut hints = Self(Vec::new());
        for (name, value) in &answer.headers {
            let text = String::from_utf8_lossy(value.as_bytes());
            let (name, value) = match name.as_str() {
                "link" => ("nextlink", next_link(&text)),
                "content-range" => ("total", text.rsplit('/').next().into()),
                other => (other.trim_start_matches("x-"), text.as_ref().into()),
            };
            let about_pages = ["first", "prev", "last", "next"]
                .iter()
                .any(|r| text.contains(r));
            if name != "nextlink" || about_pages {
                hints
                    .0
                    .push((normalize(name.trim_start_matches("pagination")), value));
            }
        }
        hints.gather(&answer.body, path);
        hints
    }

    fn gather(&mut self, value: &Value, path: &str) {
        let Some(object) = value.as_object() else {
            return;
        };
        for (written, value) in object {
            let name = normalize(written.trim_start_matches("@odata."));
            match value {
                // The total of an order is not a number of rows.
                _ if has_id(object) && is_one_of(&name, "total count") => {}
                Value::Object(next) if is_one_of(&name, "next nextpage") => {
                    let parts = next
                        .iter()
                        .map(|(part, v)| (format!("next{}", normalize(part)), v.clone()));
                    self.0.extend(parts);
                    self.0.push(("hasnext".into(), (!next.is_empty()).into()));
                }
                Value::Object(total) if name == "total" => {
                    self.0
                        .extend(total.get("value").map(|total| (name, total.clone())));
                }
                Value::Object(_) if is_one_of(&name, CONTAINERS) || path.contains(written) => {
                    self.gather(value, path);
                }
                Value::Array(links) if name == "links" => {
                    let next = links.iter().filter(|link| link["rel"] == "next");
                    self.0
                        .extend(next.map(|link| ("nextlink".into(), link["href"].clone())));
                }
                Value::Object(_) if name == "lastevaluatedkey" => {
                    self.0.push(("hasnext".into(), true.into()));
                }
                Value::Array(_) | Value::Object(_) => {}
                scalar => self.0.push((name, scalar.clone())),
            }
        }
    }

    pub fn number(&self, names: &str) -> Option<u64> {
        let named = self.0.iter().filter(|(name, _)| is_one_of(name, names));
        named.filter_map(|(_, value)| number(value)).max()
    }

    pub fn promise_more(&self) -> bool {
        (self.more()).unwrap_or_else(|| self.next().is_some_and(|next| !next.is_empty()))
    }

    /// Whether a flag says that more rows follow.
    pub fn more(&self) -> Option<bool> {
        let says = |(name, value): &(String, Value)| {
            let flag = value.as_bool().or_else(|| value.as_str()?.parse().ok());
            if is_one_of(name, MORE) {
                flag.or(value.as_u64().map(|count| count > 0))
            } else {
                flag.filter(|_| is_one_of(name, LAST)).map(|last| !last)
            }
        };
        // `truncated: false` does not mean that this is the last page.
        let telling = |hint: &&(String, Value)| {
            hint.1 == true
                || !(["truncated", "incomplete", "partial"].iter()).any(|cut| hint.0.contains(cut))
        };
        self.0.iter().filter(telling).filter_map(says).max()
    }

    /// The cursors and URLs of the next page. `None` if the answer has no such field, and empty if
    /// the field is empty.
    pub fn next(&self) -> Option<Vec<(&str, &Value)>> {
        let is_next = |name: &str| match name.strip_prefix("next") {
            Some(rest) => rest.is_empty() || NEXT.iter().any(|kind| rest.contains(kind)),
            None => is_one_of(name, "endcursor continuationtoken continuation"),
        };
        // These may just echo the request, so they count only if there is no clearer field.
        let may_be_next = |name: &str| is_one_of(name, "cursor after pagetoken aftercursor");
        let named = |test: &dyn Fn(&str) -> bool| {
            let all = self.0.iter().map(|(name, value)| (name.as_str(), value));
            let found: Vec<_> = all.filter(|(name, _)| test(name)).collect();
            (!found.is_empty()).then_some(found)
        };
        let mut found = named(&is_next).or_else(|| named(&may_be_next))?;
        found.retain(|(_, value)| !value.is_null() && *value != "" && *value != false);
        Some(found)
    }
}

pub(super) fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

fn next_link(header: &str) -> Value {
    let links = header.split('<').filter_map(|link| link.split_once('>'));
    let is_next = |parameter: &str| {
        parameter.split_once('=').is_some_and(|(name, relations)| {
            is_one_of(name, "rel")
                && relations
                    .split(' ')
                    .any(|relation| is_one_of(relation, "next"))
        })
    };
    let mut next = links.filter(|(_, parameters)| parameters.split(';').any(is_next));
    next.next().map(|(url, _)| url).into()
}
