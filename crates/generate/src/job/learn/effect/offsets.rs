//! Traces a written time: to the clock, to a date in the ticket, or to an offset from another time.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use rigorrun_judge::value::text_of;

use super::tracer::{MIN_VARIETY, Support, Traced, Tracer, Verdict};
use crate::job::history::ColumnClass;
use crate::job::learn::related::Written;
use crate::job::rules::{Offset, Term, ValueSource};
use crate::job::times::{self, DAY, HOUR, MAX_ZONE, midnight, times_of_day};
use crate::job::value::amount;
use crate::names::Name;
use crate::samples::pattern;

const MINUTE: i64 = 60;
/// Time zones differ by multiples of this.
const QUARTER: i64 = 15 * MINUTE;
const UNITS: [(&str, i64); 6] = [
    ("day", DAY),
    ("night", DAY),
    ("week", 7 * DAY),
    ("hour", HOUR),
    ("minute", MINUTE),
    ("month", 30 * DAY),
];
const NUMBERS: &str = "one two three four five six seven eight nine ten eleven twelve";

/// A time that the written one may be counted from.
struct Base {
    /// `None` is the time of the job.
    source: Option<ValueSource>,
    time: i64,
    /// Its value in each earlier occurrence, if history has it.
    earlier: Vec<Option<i64>>,
    is_date: bool,
    /// It is the time of the job, or a column that holds it.
    is_clock: bool,
}

impl Tracer<'_> {
    pub(super) fn time(&self, written: &Written) -> Traced {
        let on_day = self.on_ticket_day(written);
        let is_stated = |it: &Offset| it.tolerance < HOUR;
        if let Some(offset) = on_day.clone().filter(is_stated) {
            return ValueSource::Offset(offset.into()).plain();
        }
        if self.related.is_now(written.value) {
            return ValueSource::Now.plain();
        }
        if let Some(end) = self.with_same_length(written) {
            return end.plain();
        }
        let offsets = self
            .bases(written)
            .into_iter()
            .filter_map(|it| self.offset(written, it));
        let mut found = Vec::from_iter(self.copied(written).map(|it| (true, it)));
        found.extend(offsets);
        let is_sure = |it: &Traced| it.support != Support::None;
        // A duration from the ticket says more than a date does, and a date more than history.
        let rank = |(is_round, it): &(bool, Traced)| {
            (it.support != Support::Plain, !is_sure(it), !is_round)
        };
        let best = found.into_iter().min_by_key(rank);
        let is_from_sibling = |it: &Traced| {
            let name = &self.job.rows[written.member].name;
            is_sure(it)
                && it.source.terms().iter().any(|it| it.row == *name)
                && self.given_siblings(written).next().is_some()
        };
        match (best, on_day) {
            (Some((_, it)), Some(_)) if is_from_sibling(&it) => it,
            (_, Some(offset)) => ValueSource::Offset(offset.into()).plain(),
            (Some((_, it)), None) => it,
            (None, None) if written.is_planned() => {
                ValueSource::Constant(written.value.clone()).supported(Support::None)
            }
            (None, None) => ValueSource::Clock.plain(),
        }
    }

    /// The end of something that the job moved, if it is as long as it was before.
    fn with_same_length(&self, end: &Written) -> Option<ValueSource> {
        let moved_by = |it: &Written| Some(times::seconds(it.value)? - times::seconds(it.old?)?);
        let by = moved_by(end)?;
        let start = self
            .given_siblings(end)
            .find(|it| moved_by(it) == Some(by))?;
        let offset = Offset {
            from: Some(ValueSource::From(Term {
                is_new: true,
                ..Term::of(&self.job.rows[start.member].name, &start.column)
            })),
            seconds: times::seconds(end.value)? - times::seconds(start.value)?,
            tolerance: 2 * MINUTE,
            given: None,
        };
        // A longer span may take in a change to or from summer time.
        (offset.seconds < DAY).then(|| ValueSource::Offset(offset.into()))
    }

    /// The ticket's texts, each with the name of its input.
    fn texts(&self) -> impl Iterator<Item = (Option<&String>, String)> {
        let demo = self.related.demo;
        let inputs = demo
            .inputs
            .iter()
            .map(|(name, it)| (Some(name), text_of(it)));
        inputs.chain([(None, demo.instruction.clone())])
    }

    /// As an offset from the day that an input names, if it falls on that day.
    fn on_ticket_day(&self, written: &Written) -> Option<Offset> {
        let (time, wall) = (
            times::seconds(written.value)?,
            times::wall_clock(written.value)?,
        );
        let is_date = times::is_date(written.value);
        let days = self.related.demo.inputs.keys();
        let days = days.filter_map(|name| Some((name, self.related.date_of_input(name)?)));
        let outside = |day: i64| (day - wall).max(wall - (day + DAY - 1)).max(0);
        let gives_time = |name: &String| {
            times_of_day(&text_of(&self.related.demo.inputs[name]))
                .contains(&(wall - midnight(wall)))
        };
        let (name, day) = days.min_by_key(|(name, day)| (outside(*day), !gives_time(name)))?;
        if outside(day) > if is_date { 0 } else { MAX_ZONE } {
            return None;
        }
        let stated =
            Vec::from_iter(self.texts().flat_map(|(name, text)| {
                times_of_day(&text).into_iter().map(move |it| (name, it))
            }));
        let exact = stated.iter().find(|(_, it)| day + it == wall);
        // Summer time may begin or end before the case runs.
        let (seconds, tolerance, given) = match (exact, stated.first()) {
            _ if is_date => (0, MINUTE, None),
            (Some((given, _)), _) if wall == time => (time - day, MINUTE, *given),
            _ if self.related.is_now(written.value) => return None,
            (Some((given, _)), _) | (None, Some((given, _))) => (time - day, HOUR, *given),
            (None, None) if outside(day) == 0 && wall == time => (DAY / 2 - 1, DAY / 2, None),
            (None, None) => (time - day, DAY / 2, None),
        };
        Some(Offset {
            from: Some(ValueSource::Input(name.clone())),
            seconds,
            tolerance,
            given: given.filter(|it| *it != name).cloned(),
        })
    }

    /// The earlier times of the same row that the ticket gives, such as a booking's start.
    fn given_siblings(&self, written: &Written) -> impl Iterator<Item = Written<'_>> {
        let time = times::seconds(written.value);
        let siblings = self.related.written_in(written.member).into_iter();
        siblings.filter(move |it| {
            it.class == ColumnClass::Time
                && times::seconds(it.value).is_some_and(|it| Some(it) < time)
                && !self.related.is_now(it.value)
                && (self.input(it).is_some() || self.on_ticket_day(it).is_some())
        })
    }

    /// In order of preference.
    fn bases(&self, written: &Written) -> Vec<Base> {
        let related = self.related;
        let series = |member, column: &str| {
            let values = self.occurrences.values(member, column).into_iter();
            Vec::from_iter(values.map(|it| times::seconds(it?)))
        };
        let sibling = |it: Written| {
            Some(Base {
                source: Some(ValueSource::From(Term {
                    is_new: written.old.is_some(),
                    ..Term::of(&self.job.rows[it.member].name, &it.column)
                })),
                time: times::seconds(it.value)?,
                earlier: series(it.member, &it.column),
                is_date: times::is_date(it.value),
                is_clock: related.is_now(it.value),
            })
        };
        let mut bases = Vec::from_iter(self.given_siblings(written).filter_map(sibling));
        let clocks = related.written().into_iter();
        let clocks = clocks.filter(|it| it.is_deliberate && related.is_now(it.value));
        let clock =
            clocks.min_by_key(|it| (it.member != written.member, related.is_log(it.member)));
        match clock {
            Some(it) if it.member == written.member => bases.extend(sibling(it)),
            clock => {
                let earlier = clock.and_then(|it| {
                    let zone = times::seconds(it.value)? - related.done_at;
                    let series = series(it.member, &it.column).into_iter();
                    Some(series.map(|it| Some(it? - zone)).collect())
                });
                bases.push(Base {
                    source: None,
                    time: related.done_at,
                    earlier: earlier.unwrap_or_default(),
                    is_date: false,
                    is_clock: true,
                });
            }
        }
        for cell in self
            .cells()
            .filter(|it| self.class(it) == ColumnClass::Time)
        {
            let is_replaced = (cell.member, cell.column) == (written.member, &written.column);
            let base = times::seconds(cell.value).map(|time| Base {
                source: Some(self.term(cell.member, cell.column)),
                time,
                earlier: match self.is_changed(&cell) {
                    true => Vec::new(),
                    false => series(cell.member, cell.column),
                },
                is_date: times::is_date(cell.value),
                is_clock: false,
            });
            let at = if is_replaced { 0 } else { bases.len() };
            bases.splice(at..at, base);
        }
        bases
    }

    /// The offset from `base`, unless history refutes it, and whether it is a usual length.
    fn offset(&self, written: &Written, base: Base) -> Option<(bool, Traced)> {
        let time = times::seconds(written.value)?;
        let (seen, is_date) = (time - base.time, times::is_date(written.value));
        // Without a column that shows it, the time of the job is known only roughly.
        let slack = match base.source {
            None => 2 * MINUTE + (base.time - self.related.demo.period.start()).min(DAY),
            Some(_) => 2 * MINUTE,
        };
        let is_round = |it: i64| it % QUARTER == 0 || it % DAY == DAY - 1;
        let unit = [DAY, HOUR, QUARTER]
            .into_iter()
            .find(|it| distance(seen, *it) <= slack);
        // A date, or a set time of day such as noon, is a whole number of days from a base's day.
        let by_day = !base.is_date
            && (is_date || (is_round(time) && !is_round(base.time)) || unit.is_none());
        let exact = unit.map_or(seen, |unit| (seen + unit / 2).div_euclid(unit) * unit);
        let own = self
            .occurrences
            .values(written.member, &written.column)
            .into_iter();
        let pairs = own.zip(&base.earlier);
        let pairs =
            Vec::from_iter(pairs.filter_map(|(own, base)| Some((times::seconds(own?)?, (*base)?))));
        let tolerance = match exact.abs() {
            _ if by_day => DAY,
            DAY.. => 2 * HOUR,
            _ if base.source.is_none() => QUARTER + slack,
            _ => 2 * MINUTE,
        };
        let mut offset = Offset {
            from: base.source,
            seconds: if by_day { seen } else { exact },
            tolerance,
            given: None,
        };
        let fits = |it: &i64| (it - offset.seconds).abs() < tolerance;
        let fitting = Vec::from_iter(pairs.iter().map(|(own, base)| own - base).filter(fits));
        let (least, most) = (fitting.iter().min(), fitting.iter().max());
        let (least, most) = (*least.unwrap_or(&seen), *most.unwrap_or(&seen));
        let days = HashSet::<i64>::from_iter(pairs.iter().map(|(_, base)| base / DAY));
        let mut verdict = Verdict::of(pairs.iter().map(|(own, base)| fits(&(own - base))))
            .silent_if(days.len() < MIN_VARIETY);
        if by_day && most - least > DAY + HOUR {
            verdict = Verdict::Refuted;
        } else if by_day {
            // The offsets of a whole day's jobs span one day, and history shows where that lies.
            offset.seconds = (least + most) / 2 / MINUTE * MINUTE;
            offset.tolerance = (DAY - (most - least) / 2 + HOUR).min(DAY) / MINUTE * MINUTE;
        }
        let whole_days = if by_day {
            (seen + DAY - 1).div_euclid(DAY)
        } else {
            seen / DAY
        };
        let stated = self.stated_duration(seen, by_day);
        let is_months = whole_days >= 28 && is_same_day_of_month(time, base.time);
        if is_months
            && !matches!(verdict, Verdict::Holds(..))
            && stated.as_ref().is_none_or(|it| it.1)
        {
            offset.tolerance += 3 * DAY;
            let is_near = |(own, base): &(i64, i64)| (own - base - seen).abs() < offset.tolerance;
            verdict = Verdict::of(pairs.iter().map(is_near)).silent_if(days.len() < MIN_VARIETY);
        }
        let is_usual = match by_day || unit == Some(DAY) {
            true => {
                whole_days % 7 == 0 || whole_days % 5 == 0 || is_months || whole_days.abs() <= 3
            }
            false => true,
        } && whole_days.abs() <= 400;
        if let Some((given, _)) = stated {
            offset.given = given;
            return Some((true, ValueSource::Offset(offset.into()).plain()));
        }
        // Later edits, such as renewals, may hide the offset in part of history.
        let is_common = fitting.len() * 2 > pairs.len() && most - least <= DAY + HOUR;
        if verdict == Verdict::Refuted && is_common {
            verdict = Verdict::Silent;
        }
        let is_near = whole_days.abs() <= 400 && (seen > 0 || written.is_planned());
        let is_plausible = is_near && (base.is_clock || (is_usual && !by_day));
        let traced = verdict.on(ValueSource::Offset(offset.into()), is_plausible)?;
        Some((is_usual, traced))
    }

    /// If the ticket gives this duration: the input that does, and whether it is in months.
    fn stated_duration(&self, seen: i64, by_day: bool) -> Option<(Option<String>, bool)> {
        static DURATION: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?i)\b([0-9]+|[a-z]+)[ -](day|night|week|hour|minute|month)s?\b")
        });
        let fits = |count: f64, (word, unit): (&str, i64)| {
            let short = (count * unit as f64) as i64 - seen.abs();
            match (word, by_day) {
                ("month", _) => short.abs() <= 3 * DAY + (count as i64) * DAY / 2,
                (_, true) => unit >= DAY && (-MAX_ZONE..DAY + MAX_ZONE).contains(&short),
                (_, false) => short.abs() <= 2 * MINUTE || (unit >= DAY && short.abs() <= MAX_ZONE),
            }
        };
        self.texts().find_map(|(name, text)| {
            let in_words = DURATION.captures_iter(&text).find_map(|found| {
                let (count, word) = (found[1].to_lowercase(), found[2].to_lowercase());
                let spelled = NUMBERS
                    .split(' ')
                    .position(|it| it == count)
                    .map(|it| it + 1);
                let count = count
                    .parse()
                    .ok()
                    .or(spelled)
                    .or(["a", "an"].contains(&&*count).then_some(1))?;
                UNITS
                    .into_iter()
                    .find(|it| it.0 == word && fits(count as f64, *it))
            });
            let as_number = || {
                let name = name.filter(|it| !self.related.named.contains_key(*it))?;
                let (count, words) = (
                    amount(&self.related.demo.inputs[name])?,
                    Name::of(name).singular(),
                );
                let is_free = !self.homes.contains_key(name);
                UNITS
                    .into_iter()
                    .find(|it| (is_free || words.has(it.0)) && fits(count, *it))
            };
            let (word, _) = in_words.or_else(as_number)?;
            Some((name.cloned(), word == "month"))
        })
    }
}

/// From the nearest multiple of `unit`.
fn distance(seconds: i64, unit: i64) -> i64 {
    let over = seconds.rem_euclid(unit);
    over.min(unit - over)
}

fn is_same_day_of_month(a: i64, b: i64) -> bool {
    let day = |it| rigorrun_judge::time::value_of("d", it);
    day(a) == day(b)
}
