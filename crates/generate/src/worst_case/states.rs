//! The states that a table's real rows are in, and the dates that move bait into a time window.

use chrono::{DateTime, TimeDelta};
use rigorrun_judge::catalog::{Column, ColumnKind, TableInfo};
use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use crate::names::{Name, REMOVED};
use crate::samples::{self, is_moment};

const MAX_STATES: usize = 10;
const MAX_STATE_COLUMNS: usize = 5;
const MAX_VALUES: usize = 10;

const STATUS: &str = "status state stage phase";
/// From the state in which most can be done.
const OPEN: &str = "open pending submitted new placed booked scheduled active confirmed issued \
    unpaid paid";

/// Each is the `where` of a clone, the likeliest to be still open first. There is always one.
pub(super) fn of(info: &TableInfo, rows: &[Row]) -> Vec<Row> {
    let mut columns = Vec::from_iter(info.columns.iter().filter(|it| is_state(it, rows)));
    columns.sort_by_key(|it| !Name::of(&it.name).ends_in(STATUS));
    columns.truncate(MAX_STATE_COLUMNS);
    // Of a time such as `archived_at`, all that matters is whether it is set.
    let shape = |state: &Row| {
        let cells = state.values().map(text_of);
        Vec::from_iter(cells.map(|it| Some(it).filter(|it| !is_moment(it))))
    };
    let mut counted: Vec<(Row, usize)> = Vec::new();
    for row in rows {
        let cell = |it: &&Column| {
            (
                it.name.clone(),
                row.get(&it.name).cloned().unwrap_or_default(),
            )
        };
        let state = Row::from_iter(columns.iter().map(cell));
        match counted
            .iter_mut()
            .find(|(it, _)| shape(it) == shape(&state))
        {
            Some((_, count)) => *count += 1,
            None => counted.push((state, 1)),
        }
    }
    counted.sort_by_key(|(state, count)| (is_removed(state), openness(state), usize::MAX - count));
    // Each status comes once before any comes again.
    let (mut states, mut repeats) = (Vec::<Row>::new(), Vec::new());
    for (state, _) in counted {
        match states
            .iter()
            .any(|it| it.values().next() == state.values().next())
        {
            true => repeats.push(state),
            false => states.push(state),
        }
    }
    states.extend(repeats);
    if states.is_empty() {
        states.push(Row::new());
    }
    for column in info
        .columns
        .iter()
        .filter(|it| Name::of(&it.name).ends_in(STATUS))
    {
        for value in declared_values(info, column) {
            if !states.iter().any(|it| it.get(&column.name) == Some(&value)) {
                states.push(Row::from_iter([(column.name.clone(), value)]));
            }
        }
    }
    states.truncate(MAX_STATES);
    states
}

fn is_state(column: &Column, rows: &[Row]) -> bool {
    let name = Name::of(&column.name);
    let mut values = Vec::from_iter(samples::values(rows, &column.name).map(text_of));
    if values.iter().any(|it| is_moment(it)) {
        let is_event = name
            .0
            .iter()
            .any(|it| it.ends_with("ed") || it == "paid" || it == "sent");
        return is_event && values.len() < rows.len() && !name.has("created updated modified");
    }
    values.sort();
    values.dedup();
    let is_flag = values == ["0", "1"] && !name.is_id() && !name.has("count num quantity");
    let is_word = |it: &String| it.len() <= 32 && !it.contains(['{', '@']);
    (2..=MAX_VALUES).contains(&values.len())
        && !name.has("admin staff superuser")
        && values.iter().all(is_word)
        && (is_flag
            || column.kind == ColumnKind::Bool
            || name.ends_in(STATUS)
            || name.ends_in("type kind"))
}

fn is_removed(state: &Row) -> bool {
    state.iter().any(|(column, value)| {
        let (name, is_unset) = (
            Name::of(column),
            value.is_null() || *value == 0 || *value == false,
        );
        (name.has(REMOVED) && !is_unset) || (name.has("active enabled") && is_unset)
    })
}

fn openness(state: &Row) -> usize {
    let is_in = |word: &str| {
        state
            .values()
            .any(|it| text_of(it).eq_ignore_ascii_case(word))
    };
    OPEN.split(' ').position(is_in).unwrap_or(usize::MAX)
}

/// The values that the column's type or a `CHECK` on it alone lists.
fn declared_values(info: &TableInfo, column: &Column) -> Vec<Value> {
    if let ColumnKind::Enum(options) = &column.kind {
        return options.iter().map(|it| it.as_str().into()).collect();
    }
    let is_list = |check: &&String| {
        let code = String::from_iter(check.split('\'').step_by(2));
        let names = |it: &&Column| {
            code.split(|c: char| !c.is_alphanumeric() && c != '_')
                .any(|word| word == it.name)
        };
        Vec::from_iter(info.columns.iter().filter(names)) == [column]
    };
    let checks = info.checks.iter().filter(is_list);
    checks
        .flat_map(|it| it.split('\'').skip(1).step_by(2))
        .map(Value::from)
        .collect()
}

/// The `set` of a clone whose dates are about `days` from now, in the form that real rows have.
pub(super) fn dated(info: &TableInfo, rows: &[Row], now: i64, days: i64) -> Row {
    let mut set = Row::new();
    for column in &info.columns {
        let name = Name::of(&column.name);
        let values = Vec::from_iter(samples::values(rows, &column.name).filter_map(Value::as_str));
        let is_past = name
            .0
            .iter()
            .any(|it| it.ends_with("ed") && it != "scheduled");
        let Some(model) = values
            .first()
            .filter(|it| is_moment(it) && it.get(4..5) == Some("-"))
        else {
            continue;
        };
        if name.is_personal() || (days > 0 && is_past) || values.len() * 2 < rows.len() {
            continue;
        }
        let later = i64::from(name.has("end ends until expires out due"));
        let moment =
            DateTime::from_timestamp(now, 0).unwrap_or_default() + TimeDelta::days(days + later);
        let time = model.get(10..).unwrap_or_default();
        set.insert(
            column.name.clone(),
            format!("{}{time}", moment.format("%F")).into(),
        );
    }
    set
}
