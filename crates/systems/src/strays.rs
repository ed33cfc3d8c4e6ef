//! A stray is a change that could be the work of any of several attempts that ran side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::time::UNIX_EPOCH;

use rigorrun_judge::classify::{ChangedRow, classify};
use rigorrun_judge::evidence::Snapshot;
use rigorrun_judge::schema::{Noise, Schema};
use rigorrun_judge::value::Row;

/// The strays that came while an attempt was open.
#[derive(Default)]
pub struct Strays {
    /// The states before and after, as if the strays were all this attempt's work.
    pub snapshots: [Snapshot; 2],
    pub rows: Vec<StrayRow>,
    pub presumed: Option<Presumed>,
    /// A tool that may have answered the agent from another attempt's copy of the system.
    pub misled_by: Option<String>,
    /// The values of other copies that the agent may have been given, each with this attempt's own.
    pub aliases: BTreeMap<String, String>,
}

/// Calls that `read` shows as an attempt's own only because its ticket alone quotes what they sought.
pub struct Presumed {
    /// The state after, without these or any stray.
    pub after_without: Snapshot,
    pub rows: Vec<StrayRow>,
}

#[derive(Clone, Debug)]
pub struct StrayRow {
    pub table: String,
    pub key: String,
    /// The number of each change to it. Every attempt that saw a change has the same number for it.
    pub changes: Vec<u64>,
    pub origin: RowOrigin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowOrigin {
    /// It is some attempt's bait, or hangs on that.
    Bait,
    /// It was created during the run.
    New,
    /// It was there before the run.
    Real,
}

/// What a change amounts to, by table, kind and column, so that it is recognised when it recurs.
/// Columns that only keep time are left out if any other changed.
pub fn kinds_of_change(
    schema: &Schema,
    table: &str,
    old: Option<&Row>,
    new: Option<&Row>,
) -> BTreeSet<Noise> {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
    let change = ChangedRow {
        table,
        old,
        new,
        is_bait: true,
    };
    let deliberate = classify(schema, &change, Some(&(now..=now))).deliberate;
    let column = |path: String| path.split('.').next().unwrap_or_default().to_owned();
    (Noise::of_change(table, old, new).into_iter())
        .filter(|it| deliberate.is_empty() || it.path.iter().all(|it| deliberate.contains(it)))
        .map(|it| Noise {
            path: it.path.map(column),
            ..it
        })
        .collect()
}
