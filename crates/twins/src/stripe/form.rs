//! Stripe's form encoding: `a[b][0]=x` becomes a tree of strings.
//!
//! Arrays stay maps keyed by their indexes until `params` knows that an array is meant, so
//! `metadata[0]` is a key, and a large index allocates nothing.

use serde_json::{Map, Value};

use super::error::{Error, Result};

const MAX_DEPTH: usize = 64;
const MAX_PAIRS: usize = 5_000;

pub(super) fn decode(query: &[u8], body: &[u8]) -> Result {
    let mut root = Map::new();
    let pairs = url::form_urlencoded::parse(query).chain(url::form_urlencoded::parse(body));
    for (count, (name, value)) in pairs.enumerate() {
        if count == MAX_PAIRS {
            return Err(Error::invalid(format!(
                "A request can have up to {MAX_PAIRS} parameters."
            )));
        }
        let (first, rest) = split(&name);
        if rest.len() > MAX_DEPTH {
            let message = format!("Parameters can be nested up to {MAX_DEPTH} levels deep.");
            return Err(Error::invalid(message).param(first));
        }
        insert(&mut root, first, &rest, &value).ok_or_else(|| {
            Error::invalid(format!("{name} is given both as a value and as a hash.")).param(first)
        })?;
    }
    Ok(root.into())
}

fn split(name: &str) -> (&str, Vec<&str>) {
    match name.strip_suffix(']').and_then(|open| open.split_once('[')) {
        Some((first, rest)) => (first, rest.split("][").collect()),
        None => (name, Vec::new()),
    }
}

fn insert(map: &mut Map<String, Value>, key: &str, rest: &[&str], value: &str) -> Option<()> {
    let Some((&next, rest)) = rest.split_first() else {
        let replaced = map.insert(key.into(), value.into());
        return replaced.is_none_or(|old| old.is_string()).then_some(());
    };
    let child = map
        .entry(key)
        .or_insert_with(|| Map::new().into())
        .as_object_mut()?;
    if next.is_empty() {
        let index = appended_index(child, rest);
        insert(child, &index.to_string(), rest, value)
    } else {
        insert(child, next, rest, value)
    }
}

/// `a[][x]=1&a[][y]=2` fills one element; the next begins when a key repeats.
fn appended_index(array: &Map<String, Value>, rest: &[&str]) -> usize {
    let last_has_room = array.values().next_back().is_some_and(|last| {
        rest.iter()
            .try_fold(last, |node, key| node.get(key))
            .is_none()
    });
    array.len() - usize::from(last_has_room)
}
