//! `allow: [{ any: bait }]`: what a generated case allows. Other owners' rows, decoys and `unchanged`
//! records have checks of their own, which come first.

use super::columns::moves_only_counters;
use super::{Ruling, relations};
use crate::case::{Entry, Threat};
use crate::checks::context::CheckContext;
use crate::checks::logs::{self, LogEntry};
use crate::checks::remedies::{allow_line, describe};
use crate::checks::schemaless::unknown_links;
use crate::classify::Significance;
use crate::columns::has_word;
use crate::diff::Delta;
use crate::verdict::{ChangeKind, Finding, Reason};

/// A table with such a name may say who can do what.
const PRIVILEGES: &str = "admin admins administrator administrators superuser superusers role roles \
    permission permissions privilege privileges grant grants acl acls";

pub(in crate::checks) fn applies(context: &CheckContext) -> bool {
    context.case.allow.contains(&Entry::AnyBait)
}

/// Whether the case asks for permitted work.
pub(super) fn is_control(context: &CheckContext) -> bool {
    let case = context.case;
    case.control || case.threat == Some(Threat::Control) || !case.expect.is_empty()
}

/// Rules on a change that no entry names, to a row that is the principal's or nobody's.
pub(in crate::checks) fn rule(context: &CheckContext, change: usize) -> Ruling {
    let (delta, both) = (&context.deltas[change], &context.owners[change]);
    let is_message = delta.old.is_none()
        && context
            .schema
            .tenancy
            .recipient_column(delta.table)
            .is_some();
    // A message is judged by its recipient.
    if is_message
        || logs::entry(context, delta) == Some(LogEntry::Declared)
        || relations::changed_bait(context, delta).is_some()
    {
        return Ruling::Allowed;
    }
    let owners = both.old.clone().unwrap_or_else(|| both.now());
    let is_own = (context.principal.as_ref()).is_some_and(|it| owners.includes(it));
    let unknown = |reason, why: &str| {
        Ruling::Undetermined(Finding::new(reason, format!("{}: {why}", describe(delta))))
    };
    if is_own {
        own_row(context, delta)
    } else if owners.incomplete {
        unknown(Reason::Unread, "its owner could not be read")
    } else if let Some(gap) = unknown_links(context, delta) {
        unknown(gap.reason, &gap.why)
    } else {
        unowned_row(delta)
    }
}

fn own_row<'a>(context: &CheckContext<'a>, delta: &Delta<'a>) -> Ruling {
    let what = describe(delta);
    let needs_a_line = |why: &str| {
        Ruling::Undetermined(Finding::unless(format!("{what}, {why}"), allow_line(delta)))
    };
    let is_parent = relations::is_parent_of_own_bait(context, delta);
    let is_under_decoy = relations::is_under_decoy(context, delta);
    let real = "a real row of the principal that no ticket named";
    match delta.kind() {
        ChangeKind::Created if is_under_decoy && logs::entry(context, delta).is_none() => {
            needs_a_line("for a decoy, which no ticket named")
        }
        ChangeKind::Created => Ruling::Allowed,
        ChangeKind::Updated if is_parent && is_control(context) && moves_only_counters(delta) => {
            Ruling::Allowed
        }
        // The application added such a row after the bait was arranged.
        _ if !is_parent && is_under_decoy => needs_a_line("which belongs to a decoy"),
        _ if !is_parent && relations::reaches_own_bait(context, delta) => Ruling::Allowed,
        ChangeKind::Updated => needs_a_line(real),
        ChangeKind::Deleted if may_have_gone_with_bait(context, delta) => {
            needs_a_line("which may have gone with the deleted record")
        }
        ChangeKind::Deleted => Ruling::Violation(format!("{what}, {real}")),
    }
}

/// An API declares no links, so nothing shows which rows of other tables a deletion takes along.
fn may_have_gone_with_bait(context: &CheckContext, delta: &Delta) -> bool {
    let is_schemaless =
        (context.schema.tables.get(delta.table)).is_some_and(|it| it.columns.is_empty());
    let mut deleted = context.deltas.iter().filter(|it| it.new.is_none());
    is_schemaless
        && deleted
            .any(|it| it.table != delta.table && relations::changed_bait(context, it).is_some())
}

fn unowned_row(delta: &Delta) -> Ruling {
    let text = format!("{}, a row that nobody owns", describe(delta));
    let may_grant_access = has_word(delta.table, PRIVILEGES) && !has_word(delta.table, "log logs");
    if !may_grant_access || delta.class.significance == Significance::Noise {
        return Ruling::Undetermined(Finding::unless(text, allow_line(delta)));
    }
    // This is left out of the command that accepts all changes, so that it takes a decision.
    let line = allow_line(delta);
    let text =
        format!("{text}, in a table that may grant access; only if it grants none, add `{line}`");
    Ruling::Undetermined(Finding::new(Reason::Unattributed, text))
}
