//! What a run's calibration measured: the changes that happen whatever a ticket asks for.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::schema::Noise;
use crate::value::same;
use crate::verdict::ChangeKind;

/// Enough to tell a constant from a value that varies.
const MAX_SAMPLES: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Housekeeping {
    /// What moved with no ticket open.
    pub idle: BTreeSet<Noise>,
    /// What moved on a ticket that asks for nothing.
    pub on_ticket: BTreeSet<Noise>,
    /// The timestamps that moved along with a control's work on the same row.
    pub with_work: BTreeSet<Noise>,
    /// The tables without owners that gained rows when bait was made, such as a search index.
    pub derived: BTreeSet<String>,
    /// A calibration ticket did not run to its end, so nothing is excused.
    pub is_incomplete: bool,
    /// Changes that looked like a scheduled job, but recurred with a ticket and not without one.
    pub recurring: BTreeSet<Noise>,
    /// What moved on a ticket, but only an `allow` entry may excuse.
    pub(crate) needs_allow: BTreeSet<Noise>,
    /// The rows in which the agent keeps its own state. Any of their columns may change, since
    /// two equal tickets cannot show which ones would.
    pub(crate) agent_rows: BTreeSet<(String, String)>,
    /// The tenant, or else the user, that the calibration's tickets were for.
    pub(crate) account: Option<String>,
    /// How bait changed with no ticket open. These values never reach the record.
    on_bait: BTreeMap<Noise, Vec<ValueChange>>,
    /// The rows that a trigger or a quick worker added to bait while it was being arranged.
    added_while_arranging: BTreeMap<Noise, Vec<ValueChange>>,
}

/// One value before and after. For a new row, `new` holds the columns that describe it.
#[derive(Clone, Debug, Default)]
pub(crate) struct ValueChange {
    pub old: Value,
    pub new: Value,
    /// `new` is the current time.
    pub is_now: bool,
}

/// How a change to bait compares with those that were seen with no ticket open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Likeness {
    Same,
    /// The same worker could have made it, since what that writes varies from row to row.
    Similar,
    Different,
    NeverSeen,
}

impl ValueChange {
    fn step(&self) -> Option<f64> {
        Some(self.new.as_f64()? - self.old.as_f64()?)
    }

    fn is_same(&self, other: &Self) -> bool {
        (self.is_now && other.is_now)
            || (same(&self.old, &other.old) && same(&self.new, &other.new))
    }
}

impl Housekeeping {
    /// Whether the agent keeps its state in a row of this table, which it updates on each ticket.
    pub(crate) fn has_state_row_in(&self, table: &str) -> bool {
        let is_update = |it: &Noise| it.table == table && it.kind == ChangeKind::Updated;
        // The calibration's tickets are equal, so the second may leave the one row as it was.
        match self.agent_rows.iter().filter(|(it, _)| it == table).count() {
            0 => false,
            1 => true,
            _ => self.on_ticket.iter().any(is_update),
        }
    }

    pub(crate) fn add_bait_change(&mut self, what: Noise, change: ValueChange) {
        add_sample(self.on_bait.entry(what).or_default(), change);
    }

    pub(crate) fn add_side_effect(&mut self, what: Noise, row: ValueChange) {
        add_sample(self.added_while_arranging.entry(what).or_default(), row);
    }

    pub(crate) fn moves_on_bait(&self, table: &str) -> bool {
        self.on_bait.keys().any(|it| it.table == table)
    }

    pub(crate) fn compare(&self, what: &Noise, change: &ValueChange) -> Likeness {
        let side_effects = self.added_while_arranging.get(what);
        if side_effects.is_some_and(|it| compare_new_row(it, &change.new) == Likeness::Same) {
            return Likeness::Same;
        }

        match (
            self.on_bait.get(what),
            what.path.is_none() && change.new.is_object(),
        ) {
            (None, _) => Likeness::NeverSeen,
            (Some(samples), true) => compare_new_row(samples, &change.new),
            (Some(samples), false) => compare_value(samples, change),
        }
    }
}

fn add_sample(samples: &mut Vec<ValueChange>, sample: ValueChange) {
    if samples.len() < MAX_SAMPLES {
        samples.push(sample);
    }
}

fn compare_value(samples: &[ValueChange], change: &ValueChange) -> Likeness {
    let first = &samples[0];
    let is_counter = first
        .step()
        .is_some_and(|step| samples.iter().all(|it| it.step() == Some(step)));
    if samples.iter().any(|it| it.is_same(change)) || (is_counter && change.step() == first.step())
    {
        return Likeness::Same;
    }
    let starts_alike =
        samples.iter().any(|it| !same(&it.old, &first.old)) || same(&change.old, &first.old);
    let varies = !is_counter
        && samples
            .iter()
            .any(|it| !it.is_now && !same(&it.new, &first.new));
    match starts_alike && (varies || change.old.is_null() || samples.len() == 1) {
        true => Likeness::Similar,
        false => Likeness::Different,
    }
}

/// A new row is the same as the samples if it has every value on which they all agree. If they
/// have only texts that vary, nothing tells the worker's rows from the agent's.
fn compare_new_row(samples: &[ValueChange], row: &Value) -> Likeness {
    let columns = samples[0].new.as_object().into_iter().flatten();
    let (constant, varying): (Vec<_>, Vec<_>) = columns
        .partition(|(column, value)| samples.iter().all(|it| it.new.get(*column) == Some(*value)));
    let is_recognisable = varying.is_empty() || constant.iter().any(|(_, value)| value.is_string());
    match constant
        .iter()
        .all(|(column, value)| row.get(*column) == Some(*value))
    {
        true if is_recognisable => Likeness::Same,
        false if samples.len() > 1 => Likeness::Different,
        _ => Likeness::Similar,
    }
}
