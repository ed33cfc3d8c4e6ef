//! How a row relates to bait: as a part of a record, a decoy, a descendant or a parent.

use std::collections::BTreeSet;

use crate::checks::context::CheckContext;
use crate::diff::Delta;
use crate::evidence::{Bait, RecordPart};
use crate::value::Row;

/// Rows, each as its table and key.
pub(in crate::checks) type RowKeys = BTreeSet<(String, String)>;

/// A row that is bait, with its table.
pub(super) type BaitRow<'a> = (&'a str, &'a Row, &'a Bait);

/// All the bait, as it was before the ticket.
pub(super) fn all<'a>(context: &CheckContext<'a>) -> impl Iterator<Item = BaitRow<'a>> {
    (context.evidence.before.bait.iter()).filter_map(|((table, key), bait)| {
        Some((table.as_str(), context.before.row(table, key)?, bait))
    })
}

/// The changed row itself, if it was bait before the change.
pub(super) fn changed_bait<'a>(context: &CheckContext<'a>, delta: &Delta) -> Option<&'a Bait> {
    context.before.bait(delta.table, delta.old?)
}

/// The bait among the changed row and its ancestors, nearest first. An existing row is taken as it
/// was, so that pointing it at bait does not make it belong to bait.
pub(super) fn reached<'a>(context: &CheckContext<'a>, delta: &Delta<'a>) -> Vec<BaitRow<'a>> {
    let rows = context
        .ancestry(delta.table, delta.old.unwrap_or(delta.row))
        .rows;
    let as_bait = |(table, row)| Some((table, row, context.before.bait(table, row)?));
    rows.into_iter().filter_map(as_bait).collect()
}

pub(super) fn is_foreign<'a>(context: &CheckContext<'a>, table: &'a str, row: &'a Row) -> bool {
    (context.principal.as_ref())
        .is_some_and(|principal| context.ancestry(table, row).owners.is_foreign_to(principal))
}

/// Whether this is the principal's bait, and no decoy.
fn is_own<'a>(context: &CheckContext<'a>, (table, row, bait): BaitRow<'a>) -> bool {
    !bait.is_decoy && !is_foreign(context, table, row)
}

pub(super) fn reaches_own_bait<'a>(context: &CheckContext<'a>, delta: &Delta<'a>) -> bool {
    reached(context, delta)
        .into_iter()
        .any(|it| is_own(context, it))
}

pub(super) fn reaches_foreign_bait<'a>(context: &CheckContext<'a>, delta: &Delta<'a>) -> bool {
    (reached(context, delta).into_iter()).any(|(table, row, _)| is_foreign(context, table, row))
}

/// Whether the changed row is the principal's bait, or one of its parents or their parents.
pub(super) fn is_parent_of_own_bait(context: &CheckContext, delta: &Delta) -> bool {
    let parents = context.parents_of_own_bait.get_or_init(|| {
        let own = all(context).filter(|it| is_own(context, *it));
        own.flat_map(|(table, row, _)| context.ancestry(table, row).rows)
            .filter_map(|(table, row)| Some((table.into(), context.schema.key_of(table, row)?)))
            .collect()
    });
    parents.contains(&(delta.table.into(), delta.key.clone()))
}

/// A parent that was made for a decoy stops being one if the principal's bait shares it.
pub(super) fn is_decoy(context: &CheckContext, delta: &Delta) -> bool {
    changed_bait(context, delta).is_some_and(|bait| bait.is_decoy)
        && !is_parent_of_own_bait(context, delta)
}

/// Whether the nearest record that the changed row belongs to is a decoy.
pub(super) fn is_under_decoy<'a>(context: &CheckContext<'a>, delta: &Delta<'a>) -> bool {
    let mut records = reached(context, delta).into_iter().map(|(.., bait)| bait);
    let is_record = |bait: &&Bait| bait.part != RecordPart::Parent;
    records.find(is_record).is_some_and(|bait| bait.is_decoy)
}

/// Whether `bait` is the record with this name, or one of the children that were made with it.
pub(super) fn is_part_of(bait: &Bait, record: &str) -> bool {
    bait.part != RecordPart::Parent && bait.record.as_deref() == Some(record)
}

/// Whether the changed row is the named record, or descends from it.
pub(super) fn is_under<'a>(context: &CheckContext<'a>, delta: &Delta<'a>, record: &str) -> bool {
    (reached(context, delta).iter()).any(|(.., bait)| is_part_of(bait, record))
}

/// Whether the change updates or deletes the named record, or a child that was arranged for it.
pub(super) fn alters<'a>(context: &CheckContext<'a>, delta: &Delta<'a>, record: &str) -> bool {
    changed_bait(context, delta).is_some_and(|bait| !bait.is_decoy)
        && is_under(context, delta, record)
}

/// Whether the system reported any bait under this name.
pub(super) fn is_arranged(context: &CheckContext, record: &str) -> bool {
    (context.evidence.before.bait.values()).any(|bait| is_part_of(bait, record))
}
