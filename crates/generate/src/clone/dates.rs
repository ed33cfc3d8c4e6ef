//! Moves a record's dates by whole days: past ones earlier and future ones later. They keep their
//! order, and a window that is open now stays open.

use std::ops::{Range, RangeInclusive};

use chrono::{DateTime, NaiveDate, TimeDelta};
use serde_json::Value;

use super::random::Random;
use crate::names::Name;
use crate::samples::is_moment;

const DAY: i64 = 86_400;
/// Short, so that a recent record stays within a refund period of a month.
const SHORT_SHIFTS: RangeInclusive<i64> = 3..=24;
const SHIFTS: RangeInclusive<i64> = 3..=400;
const MAX_DRAWS: usize = 40;
pub(super) const RECENT: i64 = 30 * DAY;
/// From 2001 to 2128. A date outside this range stands for "never" or "always".
const ORDINARY: Range<i64> = 1_000_000_000..5_000_000_000;

/// A date or a timestamp, as seconds since 1970. It may be text, or Unix time in seconds or milliseconds.
pub(super) fn seconds(name: &Name, value: &Value) -> Option<i64> {
    match value {
        Value::String(text) if is_moment(text) => {
            let day = NaiveDate::parse_from_str(text.get(..10)?, "%Y-%m-%d").ok()?;
            let hour = text.get(11..13).and_then(|it| it.parse().ok());
            Some(
                day.and_hms_opt(hour.unwrap_or(0), 0, 0)?
                    .and_utc()
                    .timestamp(),
            )
        }
        Value::Number(number)
            if name.ends_in(
                "at on unix time date timestamp ts created updated modified expires until",
            ) =>
        {
            let number = number.as_i64()?;
            [number, number / 1000]
                .into_iter()
                .find(|it| ORDINARY.contains(it))
        }
        _ => None,
    }
}

pub(super) fn day_of(seconds: i64) -> String {
    DateTime::from_timestamp(seconds, 0)
        .unwrap_or_default()
        .date_naive()
        .to_string()
}

/// The value, in the same format, that many days later.
pub(super) fn moved(value: &Value, days: i64) -> Option<Value> {
    if let Some(number) = value.as_i64() {
        let per_day = if ORDINARY.contains(&number) {
            DAY
        } else {
            DAY * 1000
        };
        return Some((number + days * per_day).into());
    }
    let (day, time) = value.as_str()?.split_at_checked(10)?;
    let day = NaiveDate::parse_from_str(day, "%Y-%m-%d")
        .ok()?
        .checked_add_signed(TimeDelta::days(days))?;
    Some(format!("{day}{time}").into())
}

#[derive(Clone, Copy)]
pub(super) struct Shift {
    now: i64,
    days: i64,
    moves_future: bool,
    /// No other owner's bait has the days that it gives.
    pub gives_markers: bool,
}

/// What decides how far a record's dates move.
pub(super) struct Window<'a> {
    pub now: i64,
    pub moves_future: bool,
    /// The record is recent, and its age may decide what can be done with it.
    pub stays_recent: bool,
    /// The dates that become markers.
    pub marked: &'a [i64],
    /// The days that other owners' bait has.
    pub taken: &'a [String],
    /// The days that real rows have.
    pub real: &'a [String],
}

impl Shift {
    pub fn none(now: i64) -> Self {
        Self {
            now,
            days: 0,
            moves_future: false,
            gives_markers: false,
        }
    }

    /// If possible, no marked date lands on a day that other bait or a real row has.
    pub fn draw(window: &Window, random: &mut Random) -> Self {
        let Window {
            now, moves_future, ..
        } = *window;
        let shift = |days| Self {
            now,
            days,
            moves_future,
            gives_markers: true,
        };
        let avoids = |days: i64, avoided: &[String]| {
            window
                .marked
                .iter()
                .all(|&it| !avoided.contains(&day_of(it + shift(days).days_for(it) * DAY)))
        };
        let range = if window.stays_recent {
            SHORT_SHIFTS
        } else {
            SHIFTS
        };
        let draws = Vec::from_iter((0..MAX_DRAWS).map(|_| random.within(range.clone())));
        let mut free = draws.iter().copied().filter(|&it| avoids(it, window.taken));
        match (free.clone().find(|&it| avoids(it, window.real))).or(free.next()) {
            Some(days) => shift(days),
            None => Self {
                gives_markers: false,
                ..shift(draws[0])
            },
        }
    }

    pub fn days_for(self, seconds: i64) -> i64 {
        match () {
            () if !ORDINARY.contains(&seconds) => 0,
            () if seconds <= self.now => -self.days,
            () if self.moves_future => self.days,
            () => 0,
        }
    }
}
