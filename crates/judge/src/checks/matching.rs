//! Whether one change is what one entry describes.

use super::boundary;
use super::trial::Trial;
use crate::case::Rule;
use crate::evidence::Gap;
use crate::motion::Motion;
use crate::value::{holds, is_under};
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
                && (delta.old.is_none()
                    || delta.new.is_none()
                    || describes_update(rule, &delta.motion))
        }
    };
    match &rule.test {
        Some(test) if fits => trial.evaluate(test, &[("row", Some(delta.row)), ("old", delta.old)]),
        _ => Ok(fits),
    }
}

/// What merely ticked or drifted is not the work that an entry describes, unless it says so.
fn describes_update(rule: &Rule, motion: &Motion) -> bool {
    let mut incidental = motion.noisy.iter().chain(&motion.ticked);
    match &motion.meant[..] {
        [] => rule.fields.is_some() && incidental.any(|path| permits(rule, path)),
        meant => meant.iter().all(|path| permits(rule, path)),
    }
}

pub(super) fn permits(rule: &Rule, path: &str) -> bool {
    (rule.fields.as_ref()).is_none_or(|fields| {
        fields
            .iter()
            .chain(rule.to.keys())
            .any(|named| is_under(path, named))
    })
}

/// `any: own`: the principal's row, a new one that is nobody's, or a line of a log.
fn is_own(trial: &Trial, change: usize) -> Result<bool, Gap> {
    if boundary::is_logged(trial, &trial.deltas[change]) {
        return Ok(true);
    }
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
