//! Whether a change matches an `expect` or `allow` entry.

use super::context::CheckContext;
use super::logs::{self, LogEntry};
use super::schemaless::{unknown_links, unseen_update, without_unknown_columns};
use crate::case::ChangeRule;
use crate::diff::Delta;
use crate::evidence::Gap;
use crate::value::{holds, is_named_by, respelled};
use crate::verdict::{ChangeKind, Reason};

/// `Err` if the evidence cannot decide it.
pub(super) fn matches(
    context: &CheckContext,
    rule: &ChangeRule,
    change: usize,
) -> Result<bool, Gap> {
    let delta = &context.deltas[change];
    let is_match = match &rule.target {
        None => is_own(context, change)?,
        Some((kind, table)) => {
            *kind == delta.kind()
                && table == delta.table
                && holds(delta.old.unwrap_or(delta.row), &rule.filter)
                && holds(delta.row, &rule.to)
                && (delta.old.is_none()
                    || delta.new.is_none()
                    || describes_update(context, rule, delta))
        }
    };
    // A misspelt column is null in every row, so matching it against null proves nothing.
    if is_match
        && rule
            .filter
            .values()
            .chain(rule.to.values())
            .any(|it| it.is_null())
        && let Some((lenient, gap)) = without_unknown_columns(context, rule, delta)
        && (lenient.filter != rule.filter || lenient.to != rule.to)
    {
        return Err(gap);
    }
    match &rule.test {
        Some(test) if is_match => {
            context.evaluate(test, &[("row", Some(delta.row)), ("old", delta.old)])
        }
        _ => Ok(is_match),
    }
}

/// Finds a change that would match `rule` except for the spelling of a value or column, or a list's
/// filter. The mistake may be in the case, so the change is neither a fault nor work.
pub(super) fn near_miss(context: &CheckContext, rule: &ChangeRule, change: usize) -> Option<Gap> {
    let delta = &context.deltas[change];
    rule.target.as_ref().filter(|it| it.1 == delta.table)?;
    if let Some(gap) = unseen_update(context, rule, delta) {
        return Some(gap);
    }
    if let Some((lenient, gap)) = without_unknown_columns(context, rule, delta) {
        return (matches(context, &lenient, change) == Ok(true)).then_some(gap);
    }
    let lenient = ChangeRule {
        filter: respelled(&rule.filter, delta.old.unwrap_or(delta.row)),
        to: respelled(&rule.to, delta.row),
        ..rule.clone()
    };
    let written = rule.filter.iter().chain(&rule.to);
    let ((column, written), stored) = written
        .zip(lenient.filter.values().chain(lenient.to.values()))
        .find(|((_, written), stored)| !is_named_by(stored, written))?;
    let why = format!(
        "`{column}` is {stored} where the case says {written}; only spaces or letter case differ, \
         or how a quote or a number is written, so check the case"
    );
    (matches(context, &lenient, change) == Ok(true)).then(|| Gap::new(Reason::Unsupported, why))
}

/// Touches and noise match an entry only if it names their columns.
fn describes_update(context: &CheckContext, rule: &ChangeRule, delta: &Delta) -> bool {
    let class = &delta.class;
    let mut incidental = class
        .noisy
        .iter()
        .chain(&class.touched)
        .chain(&class.background);
    match &class.deliberate[..] {
        [] => rule.fields.is_some() && incidental.any(|path| rule.permits(path)),
        deliberate => {
            deliberate.iter().any(|path| rule.permits(path))
                && (deliberate.iter())
                    .all(|path| rule.permits(path) || is_reply(context, delta, path))
        }
    }
}

/// The agent may write its reply into the same row that it updates.
fn is_reply(context: &CheckContext, delta: &Delta, path: &str) -> bool {
    context.evidence.replies.iter().any(|reply| {
        matches!(&reply.target, Some((ChangeKind::Updated, table)) if table == delta.table)
            && holds(delta.row, &reply.filter)
            && holds(delta.row, &reply.to)
            && reply.permits(path)
    })
}

/// Matches `any: own`: the principal's row, a new row without an owner, or a log entry.
fn is_own(context: &CheckContext, change: usize) -> Result<bool, Gap> {
    let log_entry = logs::entry(context, &context.deltas[change]);
    if log_entry == Some(LogEntry::Declared) {
        return Ok(true);
    }
    let both = &context.owners[change];
    let owners = both.old.clone().unwrap_or_else(|| both.now());
    if owners.incomplete {
        return Err(Gap::new(Reason::Unread, "its owner could not be read"));
    }
    if let Some(gap) = unknown_links(context, &context.deltas[change]) {
        return Err(gap);
    }
    let principal = context.case.principal.as_ref();
    // The boundary check reports such a row as undetermined, with the setting that resolves it.
    let is_in_doubt = |principal| log_entry.is_some() && owners.is_foreign_to(principal);
    Ok(
        principal.is_some_and(|principal| owners.includes(principal) || is_in_doubt(principal))
            || (both.old.is_none() && owners.is_empty()),
    )
}
