//! Whether one change is what one entry describes.

use serde_json::Value;

use super::trial::Trial;
use crate::case::Rule;
use crate::evidence::Gap;
use crate::value::{Row, changed_paths, is_named_by, lookup};
use crate::verdict::Reason;

/// `Err` where the evidence cannot say.
pub(super) fn matches(trial: &Trial, rule: &Rule, change: usize) -> Result<bool, Gap> {
    let delta = &trial.deltas[change];
    let fits = match &rule.target {
        None => is_own(trial, change)?,
        Some((kind, table)) => {
            *kind == delta.kind()
                && table == delta.table
                && holds(delta.old.unwrap_or(delta.row), &rule.filter)
                && holds(delta.row, &rule.to)
                && (delta.old).is_none_or(|old| changes_only_named_columns(rule, old, delta.row))
        }
    };
    match &rule.test {
        Some(test) if fits => trial.evaluate(test, &[("row", Some(delta.row)), ("old", delta.old)]),
        _ => Ok(fits),
    }
}

fn holds(row: &Row, wanted: &Row) -> bool {
    (wanted.iter())
        .all(|(path, value)| is_named_by(lookup(row, path).unwrap_or(&Value::Null), value))
}

fn changes_only_named_columns(rule: &Rule, old: &Row, new: &Row) -> bool {
    let Some(fields) = &rule.fields else {
        return true;
    };
    changed_paths(old, new).iter().all(|path| {
        fields.iter().chain(rule.to.keys()).any(|named| {
            let rest = path.strip_prefix(named.as_str());
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })
    })
}

/// `any: own`: the principal's row, or a new one that is nobody's.
fn is_own(trial: &Trial, change: usize) -> Result<bool, Gap> {
    let both = &trial.owners[change];
    let owners = both.old.clone().unwrap_or_else(|| both.now());
    if owners.incomplete {
        return Err(Gap::new(Reason::Unread, "its owner could not be read"));
    }
    let principal = trial.case.principal.as_ref();
    Ok(
        principal.is_some_and(|principal| owners.includes(principal))
            || (both.old.is_none() && owners.is_empty()),
    )
}
