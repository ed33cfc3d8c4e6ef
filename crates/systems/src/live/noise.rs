//! Learns which changes the system makes by itself. It does no I/O.

use rigorrun_judge::schema::{Noise, Schema};
use rigorrun_judge::value::changed_paths;
use rigorrun_judge::verdict::ChangeKind;

use super::attempt_changes::AttemptChanges;
use crate::source::RowChange;

/// If arranging updated a table that nobody owns, assume that a trigger did, and treat those columns
/// as noise. The agent's legitimate work will update them too.
pub(super) fn from_arranging(schema: &Schema, arranged: &AttemptChanges) -> Vec<Noise> {
    let mut noise = Vec::new();
    for (table, old, new) in arranged.updated_rows() {
        let is_owner = schema.tenancy.is_tenants(table) || schema.tenancy.is_users(table);
        if !is_owner && schema.links_from(table).next().is_none() {
            noise.extend(changed_paths(old, new).into_iter().map(|path| Noise {
                table: table.clone(),
                kind: ChangeKind::Updated,
                path: Some(path),
            }));
        }
    }
    noise
}

/// Any change that is made while no agent works is noise.
pub(super) fn from_idle_change(change: &RowChange) -> Vec<Noise> {
    let (kind, paths) = match (&change.old, &change.new) {
        (Some(old), Some(new)) => (ChangeKind::Updated, changed_paths(old, new)),
        (None, _) => (ChangeKind::Created, Vec::new()),
        (_, None) => (ChangeKind::Deleted, Vec::new()),
    };
    let noise = |path| Noise {
        table: change.table.clone(),
        kind,
        path,
    };
    match paths.is_empty() {
        true => vec![noise(None)],
        false => paths.into_iter().map(Some).map(noise).collect(),
    }
}
