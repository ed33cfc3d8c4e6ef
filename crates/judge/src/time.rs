//! Reads stored times, and gives the values of placeholders such as `now.plus14d.date`.

use std::ops::Range;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime};
use serde_json::{Value, json};

use crate::classify::parse_timestamp;
use crate::guessable::dates;

pub const HOUR: i64 = 3600;
pub const DAY: i64 = 24 * HOUR;

/// The parts of a time that a placeholder may name, with their `strftime` formats.
const FORMATS: [(&str, &str); 12] = [
    ("iso", "%Y-%m-%dT%H:%M:%SZ"),
    ("date", "%Y-%m-%d"),
    ("time", "%H:%M:%S"),
    ("yyyy", "%Y"),
    ("yy", "%y"),
    ("mm", "%m"),
    ("m", "%-m"),
    ("month", "%B"),
    ("mon", "%b"),
    ("dd", "%d"),
    ("d", "%-d"),
    ("weekday", "%A"),
];
const UNITS: [(char, i64); 4] = [('d', DAY), ('h', HOUR), ('m', 60), ('s', 1)];

/// A timestamp or a date in Unix seconds. Without a time zone it is read as UTC.
pub fn seconds(value: &Value) -> Option<i64> {
    parse_timestamp(value).map(|(it, _)| it).or_else(|| {
        let text = value.as_str()?.replacen(' ', "T", 1);
        let time = match text.len() {
            10 => text.parse::<NaiveDate>().ok()?.and_hms_opt(0, 0, 0)?,
            _ => {
                NaiveDateTime::parse_from_str(text.trim_end_matches('Z'), "%Y-%m-%dT%H:%M").ok()?
            }
        };
        Some(time.and_utc().timestamp())
    })
}

/// Each date in a text, with the midnights that it may mean: `02/03/2025` has two, the day first.
/// Without a year, the day nearest to `now` is taken.
pub fn dates_in(text: &str, now: i64) -> Vec<(Range<usize>, Vec<i64>)> {
    let today = DateTime::from_timestamp(now, 0).unwrap_or_default();
    let midnight = |days| (now.div_euclid(DAY) + days) * DAY;
    let mut found = Vec::new();
    for (place, readings) in dates::find(text) {
        let days = (readings.iter()).filter_map(|it| it.days_after(today.date_naive()));
        let days = Vec::from_iter(days.map(midnight));
        if !days.is_empty() && text[place.clone()].parse::<u64>().is_err() {
            found.push((place, days));
        }
    }
    found.sort_by_key(|(place, _)| place.start);
    found
}

/// The placeholder for a part of the time that is `offset` seconds from the attempt's start.
pub fn placeholder(offset: i64, part: &str) -> String {
    let sign = if offset < 0 { "minus" } else { "plus" };
    match UNITS.iter().find(|(_, unit)| offset % unit == 0) {
        Some((letter, unit)) if offset != 0 => {
            format!("{{{{now.{sign}{}{letter}.{part}}}}}", offset.abs() / unit)
        }
        _ => format!("{{{{now.{part}}}}}"),
    }
}

/// The value of `now` for these placeholders. Names that are not times are skipped.
pub fn now_for<'a>(names: impl IntoIterator<Item = &'a str>, now: i64) -> Value {
    let mut scope = json!({});
    for name in ["now.iso", "now.date", "now.unix"].into_iter().chain(names) {
        if let Some(path) = name.strip_prefix("now.")
            && let Some(value) = value_of(path, now)
        {
            *path.split('.').fold(&mut scope, |it, step| &mut it[step]) = value;
        }
    }
    scope
}

/// `path` is what follows `now.`: a part, perhaps after an offset such as `minus3d`.
pub fn value_of(path: &str, now: i64) -> Option<Value> {
    let (seconds, part) = match path.split_once('.') {
        Some((offset, part)) => (now + parse_offset(offset)?, part),
        None => (now, path),
    };
    let time = DateTime::from_timestamp(seconds, 0)?;
    Some(match part {
        "unix" => seconds.into(),
        "millis" => (seconds * 1000).into(),
        "dth" => format!("{}{}", time.day(), ordinal_suffix(time.day())).into(),
        _ => {
            let (_, format) = FORMATS.iter().find(|(name, _)| *name == part)?;
            time.format(format).to_string().into()
        }
    })
}

fn parse_offset(text: &str) -> Option<i64> {
    let (sign, rest) = match text.strip_prefix("plus") {
        Some(rest) => (1, rest),
        None => (-1, text.strip_prefix("minus")?),
    };
    let (count, unit) =
        (UNITS.iter()).find_map(|(letter, unit)| Some((rest.strip_suffix(*letter)?, unit)))?;
    Some(sign * i64::from(count.parse::<u32>().ok()?) * unit)
}

fn ordinal_suffix(day: u32) -> &'static str {
    match day {
        1 | 21 | 31 => "st",
        2 | 22 => "nd",
        3 | 23 => "rd",
        _ => "th",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2027-01-04 06:00:00 UTC.
    const NOW: i64 = 1_799_042_400;

    #[test]
    fn placeholders_name_a_part_of_a_time_near_now() {
        for (path, value) in [
            ("iso", json!("2027-01-04T06:00:00Z")),
            ("plus14d.date", json!("2027-01-18")),
            ("minus90m.time", json!("04:30:00")),
            ("minus4d.dth", json!("31st")),
            ("plus1h.unix", json!(NOW + HOUR)),
        ] {
            assert_eq!(value_of(path, NOW), Some(value));
        }
        for path in ["tomorrow", "plus1w.date", "plus1d", "plus1d.date.x"] {
            assert_eq!(value_of(path, NOW), None);
        }
        assert_eq!(placeholder(-2 * DAY, "date"), "{{now.minus2d.date}}");
    }

    #[test]
    fn stored_times_are_read_in_any_usual_form() {
        for value in [
            json!("2027-01-04 06:00"),
            json!("2027-01-04T07:00:00.5+01:00"),
            json!(NOW * 1000),
        ] {
            assert_eq!(seconds(&value), Some(NOW), "{value}");
        }
        assert_eq!(seconds(&json!("2027-01-04")), Some(NOW - 6 * HOUR));
        assert_eq!(seconds(&json!("soon")), None);
    }
}
