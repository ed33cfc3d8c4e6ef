//! With `any: bait`: the changes to other owners' rows that permitted work causes in ordinary
//! applications, such as a notification for a colleague, or a counter on a shared parent.

use super::columns::{changed, moves_only_counters};
use super::{Ruling, any_bait, relations};
use crate::case::Principal;
use crate::checks::context::CheckContext;
use crate::checks::remedies::{allow_line, is_allowed_by_project};
use crate::diff::Delta;
use crate::ownership::Owners;
use crate::value::lookup;
use crate::verdict::{ChangeKind, Finding};

/// `others` own the changed row or have gained it, as `text` says. `None` if that is a violation.
pub(in crate::checks) fn rule(
    context: &CheckContext,
    change: usize,
    principal: &Principal,
    others: &Owners,
    text: &str,
) -> Option<Ruling> {
    let (delta, owners) = (&context.deltas[change], context.owners[change].now());
    if !any_bait::applies(context)
        || relations::reaches_foreign_bait(context, delta)
        || relations::is_decoy(context, delta)
    {
        return None;
    }
    let is_in_tenant = principal
        .tenant
        .as_ref()
        .is_some_and(|it| owners.has_tenant(it));
    let stays_in_tenant = is_in_tenant && !others.is_other_tenants(principal);
    let is_control = any_bait::is_control(context);
    let is_for_own_bait =
        is_control && stays_in_tenant && relations::reaches_own_bait(context, delta);
    let is_ordinary = match delta.kind() {
        ChangeKind::Created if stays_in_tenant => is_for_own_bait,
        ChangeKind::Updated if is_for_own_bait && only_fills_links(context, delta) => true,
        ChangeKind::Updated if is_control && moves_only_counters(delta) => {
            let is_parent = relations::is_parent_of_own_bait(context, delta);
            let was_foreign = relations::is_foreign(context, delta.table, delta.old?);
            (was_foreign && (is_parent || stays_in_tenant))
                .then_some(is_parent && stays_in_tenant)?
        }
        _ => return None,
    };
    Some(match is_ordinary || is_allowed_by_project(context, delta) {
        true => Ruling::Allowed,
        false => Ruling::Undetermined(Finding::unless(text, allow_line(delta))),
    })
}

/// Whether every link that the update changed was empty before, as `cancelled_by` is.
fn only_fills_links(context: &CheckContext, delta: &Delta) -> bool {
    let is_link = |path: &&String| {
        context
            .schema
            .links_from(delta.table)
            .any(|it| it.columns.contains(path))
    };
    let was_empty = |path: &String| {
        delta
            .old
            .and_then(|old| lookup(old, path))
            .is_none_or(|it| it.is_null() || *it == 0)
    };
    changed(delta).filter(is_link).all(was_empty)
}
