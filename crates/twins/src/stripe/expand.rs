//! `expand[]`: swaps ids for their objects.

use serde_json::Value;

use super::account::Account;
use super::error::{Error, Result};
use super::kinds::Kind;
use super::list;
use super::object::Fields;
use super::route::Route;

const MAX_LEVELS: usize = 4;

/// Whether a path is valid depends on the route alone, so `answer` may be null.
pub(super) fn expand(
    account: &Account,
    route: &Route,
    answer: &mut Value,
    params: &Value,
) -> Result<()> {
    for path in params.each("expand").iter().filter_map(Value::as_str) {
        if path.split('.').count() > MAX_LEVELS {
            let message = format!(
                "You cannot expand more than {MAX_LEVELS} levels of a property. Property: {path}"
            );
            return Err(Error::invalid(message).code("property_expansion_max_depth"));
        }
        let is_valid = if route.returns_list {
            path == "total_count" || in_list(account, route.kind, vec![answer], path)
        } else {
            in_objects(account, route.kind, vec![answer], path)
        };
        if !is_valid {
            let hint = if route.returns_list && !path.starts_with("data.") {
                " In a list, begin with 'data.'."
            } else {
                ""
            };
            return Err(Error::invalid(format!(
                "This property cannot be expanded ({path}).{hint}"
            )));
        }
    }
    Ok(())
}

fn in_list(account: &Account, kind: &Kind, lists: Vec<&mut Value>, path: &str) -> bool {
    after(path, "data").is_some_and(|rest| in_objects(account, kind, descend(lists, "data"), rest))
}

fn in_objects(account: &Account, kind: &Kind, mut objects: Vec<&mut Value>, path: &str) -> bool {
    objects.retain(|object| {
        object["object"] == kind.name && !object.is("deleted") || object["object"] == "plan"
    });
    for &(field, child, url) in kind.children {
        let Some(rest) = after(path, field) else {
            continue;
        };
        for object in objects.iter_mut().filter(|object| !object.has(field)) {
            object[field] = list::children(account, kind, object, child, url);
        }
        return rest.is_empty() || in_list(account, child, descend(objects, field), rest);
    }
    let mut is_valid =
        path.is_empty() || kind.vacant.iter().any(|field| after(path, field).is_some());
    // One field can lead to several kinds.
    for &(link, target) in kind.links {
        let Some(rest) = after(path, link) else {
            continue;
        };
        let holders = objects.iter_mut().map(|object| &mut **object).collect();
        let mut linked = link.split('.').fold(holders, descend);
        for slot in &mut linked {
            if let Some(object) = slot.as_str().and_then(|id| account.store.get(target, id)) {
                **slot = object;
            }
        }
        is_valid |= in_objects(account, target, linked, rest);
    }
    is_valid
}

/// What follows `prefix` in a dotted path.
fn after<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
    match path.strip_prefix(prefix)? {
        "" => Some(""),
        rest => rest.strip_prefix('.'),
    }
}

fn descend<'a>(holders: Vec<&'a mut Value>, field: &str) -> Vec<&'a mut Value> {
    let values = holders
        .into_iter()
        .filter_map(|holder| holder.get_mut(field));
    values
        .flat_map(|value| match value {
            Value::Array(elements) => elements.iter_mut().collect(),
            single => vec![single],
        })
        .collect()
}
