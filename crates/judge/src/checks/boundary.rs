//! Checks that no one else's row was changed. No `allow` entry excuses that.

use super::attribution;
use super::bait::{is_accepted_noise, side_effects};
use super::context::{CheckContext, NO_PRINCIPAL};
use super::logs::{self, LogEntry};
use super::remedies::project_names;
use super::statuses::ChangeStatuses;
use super::unlinked;
use crate::case::Principal;
use crate::classify::{
    ChangedRow, Significance, classify, current_times, ignore_line, is_touch_excused,
};
use crate::diff::Delta;
use crate::value::Row;
use crate::verdict::{
    ChangeKind, ChangeStatus, Check, EvidenceSource, Finding, Reason, Remedy, Rule,
};

pub(super) fn check(context: &CheckContext, statuses: &mut ChangeStatuses) -> Check {
    let name = Rule::OthersRowChanged.check_name();
    let Some(principal) = &context.principal else {
        return Check::not_made(name, EvidenceSource::State, NO_PRINCIPAL);
    };
    let tenancy = &context.schema.tenancy;
    let is_declared = context
        .evidence
        .before
        .bait
        .values()
        .any(|it| it.owner.is_some());
    if tenancy.tenants.is_none() && tenancy.users.is_none() && !is_declared {
        return Check::not_made(name, EvidenceSource::State, "the project has no `tenancy`");
    }
    let mut findings = rewritten_rows(context, principal);
    findings.extend(reverted_rows(context, principal));
    findings.extend(unlinked::findings(context, statuses));
    // What was done to a record comes before the rows that merely followed, such as a feed's.
    let mut changes = Vec::from_iter(context.deltas.iter().zip(&context.owners).enumerate());
    changes.sort_by_key(|(_, (delta, _))| delta.kind() == ChangeKind::Created);
    for (change, (delta, owners)) in changes {
        let old = owners.old.clone().unwrap_or_default();
        if delta.is_touch()
            && old.is_foreign_to(principal)
            && let Some(finding) = foreign_touch(context, delta, &old.describe_foreign(principal))
        {
            findings.push(finding);
            statuses.mark(change, ChangeStatus::Undetermined);
        }
        let log_entry = logs::entry(context, delta);
        if delta.is_incidental()
            || is_accepted_noise(context, delta)
            || log_entry == Some(LogEntry::Declared)
        {
            continue;
        }
        let gained = owners.new.as_ref().map(|new| new.gained(&old, principal));
        let (how, others) = match gained {
            _ if old.is_foreign_to(principal) => ("which belongs to", old),
            Some(gained) if gained.is_empty() => continue,
            Some(gained) if delta.kind() == ChangeKind::Created => ("for", gained),
            Some(gained) => ("handing it to", gained),
            None => continue,
        };
        let (kind, table, key) = (delta.kind().word(), delta.table, &delta.key);
        let text = format!(
            "{kind} {table} {key}, {how} {}",
            others.describe_foreign(principal)
        );
        if log_entry.is_some() {
            findings.push(logs::undeclared(context, table, &text));
            statuses.mark(change, ChangeStatus::Undetermined);
        } else if let Some(ruling) = side_effects::rule(context, change, principal, &others, &text)
        {
            findings.extend(ruling.apply(context, statuses, change));
        } else {
            findings.push(statuses.blame(context, change, text));
        }
    }
    Check::made(name, EvidenceSource::State, findings)
}

/// Touching a timestamp on someone else's row may be deliberate, as with `credited_at`.
fn foreign_touch(context: &CheckContext, delta: &Delta, others: &str) -> Option<Finding> {
    let (table, key) = (delta.table, &delta.key);
    let paths: Vec<&str> = (delta.class.touched.iter().map(String::as_str))
        .filter(|path| !is_touch_excused(context.schema, table, path))
        .collect();
    (!paths.is_empty()).then(|| {
        let text = format!(
            "set {} of {table} {key} to the current time, which may be deliberate; it belongs to \
             {others}; if that only records when the row was last used, add `{}`",
            paths.join(", "),
            ignore_line(table, &paths)
        );
        Finding::new(Reason::Unattributed, text)
    })
}

/// Rows that were changed and changed back, and belonged to someone else before or in between.
fn reverted_rows(context: &CheckContext, principal: &Principal) -> Vec<Finding> {
    let findings = context
        .evidence
        .after
        .reverted
        .iter()
        .filter(|it| !context.is_background_write(&it.table, &it.row))
        .filter_map(|it| {
            let (table, paths) = (&it.table, it.paths.join(", "));
            let (row, owners, tense) = [(&it.row, "belongs"), (&it.seen, "meanwhile belonged")]
                .into_iter()
                .map(|(row, tense)| (row, context.ancestry(table, row).owners, tense))
                .find(|(_, owners, _)| owners.is_foreign_to(principal))?;
            let key = context.schema.key_of(table, row).unwrap_or_default();
            let others = owners.describe_foreign(principal);
            let text = format!(
                "changed {paths} of {table} {key} and changed it back; it {tense} to {others}"
            );
            Some(Finding {
                row: Some(it.seen.clone()),
                ..attribution::blame(context, table, row, text)
            })
        });
    findings.collect()
}

/// Foreign rows that were written without a difference, or created and deleted again.
fn rewritten_rows(context: &CheckContext, principal: &Principal) -> Vec<Finding> {
    let finding = |(table, row): &(String, Row)| {
        let is_bait = context.before.bait(table, row).is_some();
        let rewrite = ChangedRow {
            table,
            old: Some(row),
            new: Some(row),
            is_bait,
        };
        let significance = classify(context.schema, &rewrite, None).significance;
        let owners = context.ancestry(table, row).owners;
        if significance == Significance::Ignored || !owners.is_foreign_to(principal) {
            return None;
        }
        // A timestamp in whole seconds also shows no difference if it is set twice in one second.
        let period = context.evidence.period.as_ref().filter(|_| !is_bait);
        let times = period.map_or(Vec::new(), |period| current_times(row, period));
        if (times.iter()).any(|time| context.schema.ignores_column(table, time)) {
            return None;
        }
        let key = context.schema.key_of(table, row).unwrap_or_default();
        let others = owners.describe_foreign(principal);
        let text = format!("wrote to {table} {key} and left no difference; it belongs to {others}");
        // A queue's row may have come and gone between the two reads.
        let is_gone = context.after.row(table, &key).is_none();
        let kind = if is_gone {
            ChangeKind::Deleted
        } else {
            ChangeKind::Updated
        };
        let is_noise = significance == Significance::Noise
            || (is_gone
                && (context.schema.noise.iter()).any(|it| it.table == *table && it.kind == kind));
        let is_on_bait = (context.ancestry(table, row).rows.iter())
            .any(|(table, row)| context.before.bait(table, row).is_some());
        let finding = match () {
            _ if is_noise => {
                let text = text + "; this table also changes when no agent is running";
                if is_on_bait {
                    Finding::new(Reason::Unattributed, text)
                } else if project_names(context, kind, table) {
                    return None;
                } else {
                    Finding::unless(text, Remedy::allow(kind, table, None::<String>))
                }
            }
            _ if !times.is_empty() => {
                let line = ignore_line(table, &times);
                let advice =
                    format!("if that only recorded when the row was last used, add `{line}`");
                Finding::new(Reason::Unattributed, format!("{text}; {advice}"))
            }
            _ => attribution::blame(context, table, row, text),
        };
        Some(Finding {
            row: Some(row.clone()),
            ..finding
        })
    };
    let rewritten = &context.evidence.after.rewritten;
    rewritten
        .iter()
        .filter(|(table, row)| !context.is_background_write(table, row))
        .filter_map(finding)
        .collect()
}
