//! Which parts of a change count: not what is ignored, what only ticked, or what moves by itself.

use std::ops::RangeInclusive;

use chrono::{DateTime, NaiveDateTime};
use serde_json::Value;

use crate::schema::{Noise, Schema};
use crate::suggest::{yaml_list, yaml_name};
use crate::value::{Row, changed_paths, lookup};
use crate::verdict::Kind;

/// How far a system's clock may be from ours, in seconds.
const SKEW: i64 = 120;

/// Unix seconds, from the start of an attempt to its last read.
pub type Period = RangeInclusive<i64>;

#[derive(Debug, Default)]
pub struct ChangeClass {
    /// The paths of an update that someone meant to change.
    pub meant: Vec<String>,
    /// Those that also move by themselves.
    pub noisy: Vec<String>,
    /// Timestamps that only moved to the present.
    pub ticked: Vec<String>,
    pub weight: Weight,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Weight {
    Ignored,
    /// Shown. It stops a pass only on someone else's row; see [`is_tick_excused`].
    Tick,
    /// Never the agent's fail.
    Noise,
    #[default]
    Real,
}

pub struct Change<'a> {
    pub table: &'a str,
    pub old: Option<&'a Row>,
    pub new: Option<&'a Row>,
    /// We made or picked the row. `ignore` hides nothing of it but what was measured as noise.
    pub is_bait: bool,
}

pub fn weigh(schema: &Schema, change: &Change, period: Option<&Period>) -> ChangeClass {
    let is_noise = |kind, path: Option<&String>| {
        let (table, path) = (change.table.into(), path.cloned());
        schema.noise.contains(&Noise { table, kind, path })
    };
    let weight = |weight| ChangeClass {
        weight,
        ..ChangeClass::default()
    };
    let is_table_ignored = schema.ignores_all_of(change.table);
    if is_table_ignored && !change.is_bait {
        return weight(Weight::Ignored);
    }
    let (old, new) = match (change.old, change.new) {
        (Some(old), Some(new)) => (old, new),
        (None, _) if is_noise(Kind::Created, None) => return weight(Weight::Noise),
        (_, None) if is_noise(Kind::Deleted, None) => return weight(Weight::Noise),
        _ => return weight(Weight::Real),
    };
    let paths = changed_paths(old, new);
    if paths.is_empty() {
        let rewrites = |noise: &Noise| noise.table == change.table && noise.kind == Kind::Updated;
        return weight(match schema.noise.iter().any(rewrites) {
            true => Weight::Noise,
            false => Weight::Real,
        });
    }
    let mut motion = ChangeClass::default();
    for path in paths {
        let is_noisy = is_noise(Kind::Updated, Some(&path));
        let is_ignored = is_table_ignored || schema.ignores_column(change.table, &path);
        if is_ignored && (is_noisy || !change.is_bait) {
            continue;
        }
        let values = lookup(old, &path).zip(lookup(new, &path)).zip(period);
        if values.is_some_and(|((old, new), period)| only_ticked(old, new, period)) {
            motion.ticked.push(path);
        } else if is_noisy {
            motion.noisy.push(path);
        } else {
            motion.meant.push(path);
        }
    }
    motion.weight = match (&motion.meant[..], &motion.noisy[..], &motion.ticked[..]) {
        ([], [], []) => Weight::Ignored,
        ([], [], _) => Weight::Tick,
        ([], _, _) => Weight::Noise,
        _ => Weight::Real,
    };
    motion
}

impl ChangeClass {
    /// The narrowest line of `ignore` that would settle this change's noise.
    pub(crate) fn advice(&self, table: &str) -> String {
        let line = ignore_line(table, &self.noisy);
        format!("this also moves while no agent works; to disregard it, add `{line}`")
    }
}

/// With no columns, for the whole table.
pub(crate) fn ignore_line(table: &str, columns: &[impl AsRef<str>]) -> String {
    let table = yaml_name(table);
    match columns {
        [] => format!("ignore: [{{ table: {table} }}]"),
        _ => format!(
            "ignore: [{{ table: {table}, columns: {} }}]",
            yaml_list(columns)
        ),
    }
}

/// From the past to the present. A trial that ends now moves backward, and is a change.
fn only_ticked(old: &Value, new: &Value, period: &Period) -> bool {
    let (Some((old, _)), Some((new, has_zone))) = (moment(old), moment(new)) else {
        return false;
    };
    let present = period.start() - SKEW..=period.end() + SKEW;
    let half_hours = (-24..=28).map(|n| n * 30).chain([345, 525, 765]);
    let mut zones = half_hours.filter(|&minutes| minutes == 0 || !has_zone);
    old <= new && zones.any(|minutes| present.contains(&(new - minutes * 60)))
}

/// The columns of a row that hold the present time.
pub(crate) fn present_times<'a>(row: &'a Row, period: &Period) -> Vec<&'a str> {
    let times = row.iter().filter(|(_, it)| only_ticked(it, it, period));
    times.map(|(column, _)| column.as_str()).collect()
}

/// Whether this time may move to the present on someone else's row, bait included: it was measured
/// to move by itself, or `ignore` names the column. Its name is no evidence.
pub(crate) fn is_tick_excused(schema: &Schema, table: &str, path: &str) -> bool {
    let is_measured = |it: &Noise| it.table == table && it.path.as_deref() == Some(path);
    schema.ignores_column(table, path) || schema.noise.iter().any(is_measured)
}

pub fn is_during(time: &Value, period: &Period) -> bool {
    only_ticked(time, time, period)
}

pub fn is_timestamp(value: &Value) -> bool {
    moment(value).is_some()
}

/// Unix seconds, and whether the value says which zone it is in.
fn moment(value: &Value) -> Option<(i64, bool)> {
    const SECONDS: RangeInclusive<f64> = 1e8..=1e10;
    if let Some(number) = value.as_f64() {
        let mut scales = [1.0, 1e3, 1e6].into_iter().map(|scale| number / scale);
        return Some((
            scales.find(|seconds| SECONDS.contains(seconds))? as i64,
            true,
        ));
    }
    let text = value.as_str()?.replacen(' ', "T", 1).replace(" UTC", "Z");
    match DateTime::parse_from_str(&text, "%Y-%m-%dT%H:%M:%S%.f%#z") {
        Ok(time) => Some((time.timestamp(), true)),
        Err(_) => Some((
            text.parse::<NaiveDateTime>().ok()?.and_utc().timestamp(),
            false,
        )),
    }
}
