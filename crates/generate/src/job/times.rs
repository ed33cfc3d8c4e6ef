//! Times that move with the run. A job stores them as placeholders, such as `{{now.minus3d.date}}`,
//! in the form that the system or the user wrote them in.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use rigorrun_judge::template;
use rigorrun_judge::time::{self, placeholder};
pub(crate) use rigorrun_judge::time::{DAY, HOUR};
use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use crate::samples::pattern;

/// From 2001 to 2128. A date outside this range stands for "never" or "always".
const ORDINARY: Range<i64> = 1_000_000_000..5_000_000_000;
/// How far a local time may be from UTC.
pub(crate) const MAX_ZONE: i64 = 14 * HOUR;

/// A stored time, in Unix seconds.
pub(crate) fn seconds(value: &Value) -> Option<i64> {
    time::seconds(value).filter(|it| ORDINARY.contains(it))
}

/// As a clock in its own time zone shows it.
pub(crate) fn wall_clock(value: &Value) -> Option<i64> {
    let local = value.as_str().and_then(|it| it.get(..19));
    seconds(value).map(|utc| local.and_then(|it| seconds(&it.into())).unwrap_or(utc))
}

pub(crate) fn iso(seconds: i64) -> String {
    text_of(&time::value_of("iso", seconds).unwrap_or_default())
}

pub(crate) fn midnight(seconds: i64) -> i64 {
    seconds - seconds.rem_euclid(DAY)
}

/// Whether it has no time of day.
pub(crate) fn is_date(value: &Value) -> bool {
    (filled(value, ORDINARY.start).as_str()).is_some_and(|it| it.len() == 10)
}

pub(crate) fn is_relative(value: &Value) -> bool {
    value.as_str().is_some_and(|it| it.contains("{{now."))
}

/// What a value would be in a run that starts at `now`.
pub(crate) fn filled(value: &Value, now: i64) -> Value {
    let mut value = value.clone();
    if is_relative(&value) {
        let names = template::names(&value);
        let now = time::now_for(names.iter().map(String::as_str), now);
        // Other placeholders stay as they are.
        template::fill(&mut value, &Row::from_iter([("now".into(), now)])).ok();
    }
    value
}

/// The time `offset` seconds from a run's start, in the form of `like`.
pub(crate) fn after_now(offset: i64, like: &Value) -> Value {
    match like.as_str() {
        None if like.as_f64().is_some_and(|it| it > 1e11) => placeholder(offset, "millis"),
        None => placeholder(offset, "unix"),
        Some(text) if text.len() < 19 => {
            placeholder(offset, "date") + text.get(10..).unwrap_or_default()
        }
        Some(text) => {
            let [date, time] = ["date", "time"].map(|part| placeholder(offset, part));
            let (between, zone) = (text.get(10..11), text.get(19..));
            format!(
                "{date}{}{time}{}",
                between.unwrap_or(" "),
                zone.unwrap_or("")
            )
        }
    }
    .into()
}

/// A stored time as one that is always as far from a run's start as it was from `now`.
pub(crate) fn relative(value: &Value, now: i64) -> Option<Value> {
    let wall = wall_clock(value)?;
    let offset = match value.as_str() {
        Some(text) if text.len() < 19 => midnight(wall) - midnight(now),
        _ => (wall - now).div_euclid(60) * 60,
    };
    Some(after_now(offset, value))
}

/// The time of day that a text names first, such as `14:30` or `2pm`, and any later ones.
pub(crate) fn times_of_day(text: &str) -> Vec<i64> {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)(?:^|[^0-9:+])([0-9]{1,2})(?::([0-9]{2})(?::[0-9]{2})?)? ?([ap]\.?m\b)?")
    });
    let read = |found: regex::Captures| {
        let part = |at| found.get(at).and_then(|it| it.as_str().parse::<i64>().ok());
        let hour = match found.get(3).map(|it| it.as_str().starts_with(['p', 'P'])) {
            Some(is_afternoon) => part(1)? % 12 + if is_afternoon { 12 } else { 0 },
            None => part(2).and(part(1))?,
        };
        Some(hour * HOUR + part(2).unwrap_or(0) * 60)
    };
    TIME.captures_iter(text).filter_map(read).collect()
}

/// A date as a person wrote it, which means `day`, with placeholders for `offset` from a run's
/// start. A spelling that cannot be repeated, or that does not show which number is the month,
/// becomes ISO's.
pub(crate) fn respelled(written: &str, day: i64, offset: i64) -> String {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[0-9]+(?:st|nd|rd|th)?|\p{L}+|[^0-9\p{L}]+"));
    let shows = |part: &str| text_of(&time::value_of(part, day).unwrap_or_default());
    let is_named = written.chars().any(char::is_alphabetic);
    let starts_with_year = written.starts_with(&shows("yyyy"));
    // Each part is used once, in this order of preference.
    let mut parts = match (is_named, starts_with_year) {
        (true, _) => vec![&["yyyy"][..], &["dth", "d", "dd"], &["month", "mon"]],
        (false, true) => vec![&["yyyy"][..], &["mm", "m"], &["dd", "d"]],
        (false, false) => vec![&["dd", "d"][..], &["mm", "m"], &["yyyy", "yy"]],
    };
    let iso = placeholder(offset, "date");
    if written == shows("date") || (!is_named && !starts_with_year && shows("d") == shows("m")) {
        return iso;
    }
    let mut spelled = String::new();
    for token in TOKEN.find_iter(written).map(|it| it.as_str()) {
        let found = parts.iter().enumerate().find_map(|(at, forms)| {
            let form = forms
                .iter()
                .find(|it| shows(it).eq_ignore_ascii_case(token))?;
            Some((at, *form))
        });
        match found {
            Some((at, form)) => {
                parts.remove(at);
                spelled += &placeholder(offset, form);
            }
            None if token.contains(char::is_alphanumeric) && token != "of" && token != "the" => {
                return iso;
            }
            None => spelled += token,
        }
    }
    spelled
}

/// The midnight of the one date in `given`, which is an input that was taught as `taught`.
pub(crate) fn day_in(given: &Value, taught: &Value, now: i64) -> Option<i64> {
    let (given, taught) = (filled(given, now), text_of(taught));
    let (_, readings) = time::dates_in(given.as_str()?, now).into_iter().next()?;
    let is_month_first = (taught.find(".m").zip(taught.rfind(".d"))).is_some_and(|(m, d)| m < d);
    match is_month_first {
        true => readings.last().copied(),
        false => readings.first().copied(),
    }
}

/// A value with placeholders for times, with each of them `by` seconds later.
pub(crate) fn shifted(value: &Value, by: i64) -> Value {
    static PART: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{now\.(\w+\.)?(\w+)\}\}"));
    let Some(text) = value.as_str() else {
        return value.clone();
    };
    let moved = PART.replace_all(text, |found: &regex::Captures| {
        let offset = found.get(1).map_or("", |it| it.as_str());
        let offset = time::value_of(&format!("{offset}unix"), 0).and_then(|it| it.as_i64());
        placeholder(offset.unwrap_or(0) + by, &found[2])
    });
    moved.into_owned().into()
}

/// A time that keeps its time of day, on the day that is as far from a run's as its day is from `now`.
pub(crate) fn on_day(time: i64, now: i64, like: &Value) -> Value {
    let Some(text) = like.as_str() else {
        return after_now(time - now, like);
    };
    let clock = text_of(&time::value_of("time", time).unwrap_or_default());
    let rest = match text.len() {
        ..=10 => String::new(),
        length => {
            let (between, zone) = (text.get(10..11), text.get(19..));
            let clock = &clock[..(length - 11).min(clock.len())];
            [between.unwrap_or(" "), clock, zone.unwrap_or("")].concat()
        }
    };
    (placeholder(midnight(time) - midnight(now), "date") + &rest).into()
}
