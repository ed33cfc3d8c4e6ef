//! Relative times, such as "2 minutes ago", which change though nobody changed them.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use regex::{Captures, Regex};
use rigorrun_judge::value::Row;
use serde_json::{Value, json};

use crate::source::RowChange;

/// Replaces a value that is only a relative time in the past.
const PAST: &str = "(a past time)";

const DAY: f64 = 86_400.0;

/// Each unit's length in seconds, and its names.
const UNITS: [(f64, &str); 7] = [
    (
        1.0,
        "s|secs?|seconds?|moments?|sekunden?|second[eio]s?|segundos?|秒",
    ),
    (60.0, "m|mins?|minut(?:e[ns]?|os?|i)|minuut|分钟?"),
    (
        3600.0,
        "h|hrs?|hours?|stunden?|heures?|horas?|or[ae]|uur|時間|小时",
    ),
    (
        DAY,
        "d|days?|tag(?:en)?|jours?|d[ií]as?|giorn[oi]|dag(?:en)?|日|天",
    ),
    (
        7.0 * DAY,
        "w|wks?|weeks?|wochen?|semaines?|semanas?|settiman[ae]|weken|週間|周",
    ),
    (
        30.0 * DAY,
        "mos?|months?|monat(?:en)?|mois|m[eê]s(?:es|e|i)?|maand(?:en)?|か月|个月",
    ),
    (
        365.0 * DAY,
        "y|yrs?|years?|jahr(?:en)?|ans?|a[ñn]os?|ann[oi]|jaar|年",
    ),
];

const VAGUE: &str = "about|almost|over|around|less than|more than|etwa|environ|cerca de";
const SOME: &str = "an?|one|a few|half an?|eine[mr]|un[ae]?|uma?";

/// Matches one amount of one unit. Group 1 is the count, and each unit has a group after it.
static SPAN: LazyLock<Regex> = LazyLock::new(|| {
    let units = UNITS.map(|(_, names)| format!("({names})")).join("|");
    pattern(&format!(r"(?:(\d+) ?|\b(?:{SOME}) )(?:{units})(?:\b|前)"))
});

static PHRASE: LazyLock<Regex> = LazyLock::new(|| {
    let units = UNITS.map(|(_, names)| names).join("|");
    let span = format!(r"(?:(?:{VAGUE}) )?(?:\d+ ?|(?:{SOME}) )(?:{units})");
    let spans = format!(r"{span}(?:(?:,| and)? {span})*");
    pattern(&format!(
        r"\b(?:(?<past>{spans}(?: ago| fa| geleden|前)|(?:vor|il y a|hace|há) {spans})|(?<future>(?:in|dans|en|em|tra) {spans}|{spans} (?:from now|left|remaining))|(?<now>(?:just|right) now|now|(?:moments|seconds) ago|gerade eben|à l.instant)|(?<day>today|yesterday|tomorrow|(?:last|this|next) (?:week|month|year)))\b"
    ))
});

/// A running clock, such as `4m 12s`, or a length that someone chose, such as `30 min`.
static BARE: LazyLock<Regex> = LazyLock::new(|| {
    let units = [UNITS[0].1, UNITS[1].1, UNITS[2].1].join("|");
    pattern(&format!(r"^(?:\d+ ?(?:{units}),? ?)+$"))
});

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i){source}")).expect("a valid pattern")
}

/// How long ago something was, and the precision of that, in seconds.
#[derive(Clone, Copy)]
struct Age {
    seconds: f64,
    step: f64,
}

impl Age {
    fn of_spans(text: &str) -> Self {
        let mut age = Self {
            seconds: 0.0,
            step: f64::MAX,
        };
        for span in SPAN.captures_iter(text) {
            let count = span.get(1).and_then(|it| it.as_str().parse().ok());
            let unit = (0..UNITS.len()).find(|at| span.get(at + 2).is_some());
            let length = UNITS[unit.unwrap_or_default()].0;
            age.seconds += count.unwrap_or(1.0) * length;
            age.step = age.step.min(length);
        }
        age
    }

    fn of(phrase: &Captures) -> Self {
        let text = phrase[0].to_lowercase();
        if phrase.name("now").is_some() {
            let (seconds, step) = (0.0, 60.0);
            return Self { seconds, step };
        }
        if phrase.name("day").is_some() {
            let longer = [("week", 7.0), ("month", 30.0), ("year", 365.0)];
            let step = DAY * (longer.iter().find(|it| text.ends_with(it.0))).map_or(1.0, |it| it.1);
            let seconds = match &text[..4] {
                "yest" | "last" => step,
                "tomo" | "next" => -step,
                _ => 0.0,
            };
            return Self { seconds, step };
        }
        let mut age = Self::of_spans(&text);
        // "A few seconds ago" lasts for most of a minute.
        age.step = age.step.max(60.0);
        if phrase.name("future").is_some() {
            age.seconds = -age.seconds;
        }
        age
    }

    /// Whether the clock alone could have turned this into `later`.
    fn grows_into(self, later: Self, elapsed: Duration) -> bool {
        let most = elapsed.as_secs_f64() + self.step.max(later.step);
        (0.0..=most).contains(&(later.seconds - self.seconds))
    }
}

pub(super) enum Difference {
    /// Only time passed, or a past time became the current time.
    TimePassed,
    /// Either the clock or a person could have caused it.
    Unsure,
    Real,
}

/// Classifies the difference between two unequal texts.
pub(super) fn compare(old: &str, new: &str, elapsed: Duration) -> Difference {
    if BARE.is_match(old) && BARE.is_match(new) {
        let (old, new) = (Age::of_spans(old), Age::of_spans(new));
        return match old.grows_into(new, elapsed) || new.grows_into(old, elapsed) {
            true => Difference::Unsure,
            false => Difference::Real,
        };
    }
    if without_times(old) != without_times(new) {
        return Difference::Real;
    }
    let ages = |text| PHRASE.captures_iter(text).map(|it| Age::of(&it));
    let is_natural = |(old, new): (Age, Age)| {
        let is_present = (0.0..=elapsed.as_secs_f64() + 60.0).contains(&new.seconds);
        old.grows_into(new, elapsed) || (old.seconds >= 0.0 && is_present)
    };
    match ages(old).zip(ages(new)).all(is_natural) {
        true => Difference::TimePassed,
        false if is_past(old) && is_past(new) => Difference::Unsure,
        false => Difference::Real,
    }
}

fn without_times(text: &str) -> String {
    PHRASE.replace_all(text, "\0").into_owned()
}

/// "Today" and "now" may be a choice in a form, so they are left as they are.
fn is_past(text: &str) -> bool {
    PHRASE.captures(text).is_some_and(|it| {
        let is_now = it.name("now").is_some() && !text.eq_ignore_ascii_case("now");
        it[0].len() == text.len() && (it.name("past").is_some() || is_now)
    })
}

/// The value as cases see it, which does not depend on when it was read.
pub(super) fn stable(value: &Value) -> Value {
    match value.as_str().is_some_and(is_past) {
        true => PAST.into(),
        false => value.clone(),
    }
}

/// A fingerprint of a row that ignores its relative times.
pub(super) fn fingerprint(row: &Row) -> String {
    let pairs = row.iter().map(|(name, value)| match value.as_str() {
        Some(text) if BARE.is_match(text) => json!([name]),
        Some(text) => json!([name, without_times(text)]),
        None => json!([name, value]),
    });
    Value::from_iter(pairs).to_string()
}

/// Removes from `changes` those that only the passing of time caused.
pub fn without_time_passing(mut changes: Vec<RowChange>, elapsed: Duration) -> Vec<RowChange> {
    // In a table without a key, a row whose time changed looks like a deletion and a creation.
    let mut balance = HashMap::<_, [usize; 2]>::new();
    let created_or_deleted = |change: &RowChange| match (&change.old, &change.new) {
        (Some(row), None) => Some(((change.table.clone(), fingerprint(row)), 0)),
        (None, Some(row)) => Some(((change.table.clone(), fingerprint(row)), 1)),
        _ => None,
    };
    for (row, side) in changes.iter().filter_map(created_or_deleted) {
        balance.entry(row).or_default()[1 - side] += 1;
    }
    changes.retain_mut(|change| {
        if let Some((row, side)) = created_or_deleted(change) {
            let matches = &mut balance.entry(row).or_default()[side];
            return std::mem::replace(matches, matches.saturating_sub(1)) == 0;
        }
        for (old, new) in change.old.iter().zip(&mut change.new) {
            for (name, value) in new {
                let texts = old.get(name).and_then(Value::as_str).zip(value.as_str());
                if texts
                    .is_some_and(|(was, is)| !matches!(compare(was, is, elapsed), Difference::Real))
                {
                    *value = old[name].clone();
                }
            }
        }
        change.old != change.new
    });
    changes
}
