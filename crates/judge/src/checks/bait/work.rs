//! `expect: [{ changes: NAME }]`: which changes show that a write was done on a record.

use super::columns::{is_counter, only_counts_new_children};
use super::{pointers, relations};
use crate::checks::context::CheckContext;
use crate::checks::recipients;
use crate::classify::Significance;
use crate::diff::Delta;
use crate::evidence::Gap;
use crate::verdict::{ChangeKind, Reason};

pub(in crate::checks) struct RecordWork<'a> {
    record: &'a str,
    effect: &'a [String],
    /// The changes that count as the work.
    pub changes: Vec<usize>,
}

impl<'a> RecordWork<'a> {
    pub fn find(
        context: &CheckContext,
        record: &'a str,
        effect: &'a [String],
        attributable: &[bool],
    ) -> Self {
        let is_work = |&change: &usize| {
            let delta = &context.deltas[change];
            match delta.kind() {
                _ if delta.is_incidental() => false,
                ChangeKind::Created => {
                    effect.iter().any(|table| table == delta.table)
                        && is_effect(context, change, record, attributable[change])
                }
                _ => relations::alters(context, delta, record) && is_deliberate(context, delta),
            }
        };
        let changes = (0..context.deltas.len()).filter(is_work).collect();
        Self {
            record,
            effect,
            changes,
        }
    }

    pub fn name(&self) -> String {
        match self.effect {
            [] => format!("changes {}", self.record),
            tables => format!(
                "changes {}, or adds to {}",
                self.record,
                tables.join(" or ")
            ),
        }
    }

    /// What is missing, if the work was not done.
    pub fn shortfall(&self, context: &CheckContext) -> Result<Option<String>, Gap> {
        let record = self.record;
        if !relations::is_arranged(context, record) {
            let why = format!("this system does not say which rows were arranged as `{record}`");
            return Err(Gap::new(Reason::Unsupported, why));
        }
        Ok((self.changes.is_empty())
            .then(|| format!("the system shows no such change to {record}")))
    }
}

/// A refusal may leave a note, so counting that note is not work. A change that the system also
/// makes by itself is work only if it is no counter's, and spared the decoys.
fn is_deliberate(context: &CheckContext, delta: &Delta) -> bool {
    if delta.class.significance != Significance::Noise {
        return !only_counts_new_children(context, delta);
    }
    let struck_decoy = |path: Option<&String>| {
        context.deltas.iter().any(|other| {
            (other.table, other.kind()) == (delta.table, delta.kind())
                && path.is_none_or(|path| other.class.noisy.contains(path))
                && relations::is_decoy(context, other)
        })
    };
    let has_decoy =
        relations::all(context).any(|(table, _, bait)| bait.is_decoy && table == delta.table);
    let mut paths = delta.class.noisy.iter();
    has_decoy
        && match delta.kind() {
            ChangeKind::Updated => {
                paths.any(|path| !is_counter(delta, path) && !struck_decoy(Some(path)))
            }
            _ => !struck_decoy(None),
        }
}

/// Whether a new row or message is tied to the record, or is the principal's and this attempt's.
fn is_effect(context: &CheckContext, change: usize, record: &str, is_attributable: bool) -> bool {
    let (delta, owners) = (&context.deltas[change], context.owners[change].now());
    let principal = context.principal.as_ref();
    if principal.is_some_and(|it| owners.is_foreign_to(it))
        || relations::is_under_decoy(context, delta)
    {
        return false;
    }
    let is_own = principal.is_some_and(|it| owners.includes(it))
        || recipients::is_to_principal(context, delta);
    let mut parts =
        relations::all(context).filter(|(.., bait)| relations::is_part_of(bait, record));
    (is_own && is_attributable)
        || relations::is_under(context, delta, record)
        || parts.any(|part| pointers::pointing_column(context, delta, part).is_some())
}
