//! What every output says about what a run could not see.

use std::collections::BTreeSet;

use rigorrun_record::Run;
use serde_json::{Value, json};

const MAX_NAMED: usize = 5;

fn watched_ms(run: &Run) -> Option<u64> {
    run.end.as_ref()?.watched_ms
}

/// "Watched until 2.0 s after the last answer; not read: `payouts`."
pub(crate) fn sentence(run: &Run) -> Option<String> {
    let not_read = run.start.not_read.as_ref()?;
    let mut watched = match watched_ms(run) {
        // Rounded down, so that it never claims too much.
        Some(ms) => format!(
            "Watched until {}.{} s after the last answer",
            ms / 1000,
            ms % 1000 / 100
        ),
        None => "Not watched after the last answer".into(),
    };
    if !run.start.merged.is_empty() {
        watched += match watched_ms(run) {
            Some(_) => " or longer, in each shard",
            None => ", in at least one shard",
        };
    }
    if !run.resumed.is_empty() {
        watched += ", and attempts before a stop only until that stop";
    }
    let parts = [
        list("not read", &not_read.tables, "tables"),
        list("schemas not read", &not_read.schemas, "schemas"),
        list("changes ignored", &not_read.ignored, "tables or columns"),
    ];
    let parts = Vec::from_iter([watched].into_iter().chain(parts.into_iter().flatten()));
    Some(parts.join("; ") + ".")
}

/// A long list is given as a count and three examples.
fn list(heading: &str, names: &BTreeSet<String>, plural: &str) -> Option<String> {
    let first =
        |count| Vec::from_iter(names.iter().take(count).map(|it| format!("`{it}`"))).join(", ");
    match names.len() {
        0 => None,
        1..=MAX_NAMED => Some(format!("{heading}: {}", first(MAX_NAMED))),
        count => Some(format!(
            "{heading}: {count} {plural}, among them {}",
            first(3)
        )),
    }
}

pub(crate) fn json(run: &Run) -> Option<Value> {
    let not_read = run.start.not_read.as_ref()?;
    Some(json!({ "watchedMs": watched_ms(run), "notRead": not_read }))
}
