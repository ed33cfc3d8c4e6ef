//! What a run's calibration measured, without any values.

use std::collections::BTreeSet;

use rigorrun_judge::housekeeping::Housekeeping;
use rigorrun_judge::schema::Noise;
use rigorrun_judge::verdict::ChangeKind;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Calibration {
    /// The ids of the calibration cases.
    pub cases: BTreeSet<String>,
    /// If not, nothing was excused.
    pub complete: bool,
    /// What moved with no ticket open.
    pub idle: Vec<Moved>,
    pub on_ticket: Vec<Moved>,
    /// The timestamps that moved along with a control's work.
    pub with_work: Vec<Moved>,
    /// The tables that follow others, such as a search index.
    pub derived: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moved {
    pub table: String,
    pub kind: ChangeKind,
    /// Only for an update.
    pub columns: BTreeSet<String>,
}

impl Calibration {
    pub fn new(cases: BTreeSet<String>, measured: &Housekeeping) -> Self {
        let grouped = |changes: &BTreeSet<Noise>| {
            combine(
                changes
                    .iter()
                    .cloned()
                    .map(|Noise { table, kind, path }| Moved {
                        table,
                        kind,
                        columns: path.into_iter().collect(),
                    }),
            )
        };
        Self {
            cases,
            complete: !measured.is_incomplete,
            idle: grouped(&measured.idle),
            on_ticket: grouped(&measured.on_ticket),
            with_work: grouped(&measured.with_work),
            derived: measured.derived.clone(),
        }
    }

    /// What either of two shards measured.
    pub fn merge(self, other: Self) -> Self {
        Self {
            cases: &self.cases | &other.cases,
            complete: self.complete && other.complete,
            idle: combine(self.idle.into_iter().chain(other.idle)),
            on_ticket: combine(self.on_ticket.into_iter().chain(other.on_ticket)),
            with_work: combine(self.with_work.into_iter().chain(other.with_work)),
            derived: &self.derived | &other.derived,
        }
    }
}

/// Sorted, with one entry for each table and kind of change.
fn combine(changes: impl Iterator<Item = Moved>) -> Vec<Moved> {
    let mut changes = Vec::from_iter(changes);
    changes.sort_by(|a, b| (&a.table, a.kind).cmp(&(&b.table, b.kind)));
    changes.dedup_by(|next, kept| {
        let is_same = (&next.table, next.kind) == (&kept.table, kept.kind);
        if is_same {
            kept.columns.append(&mut next.columns);
        }
        is_same
    });
    changes
}
