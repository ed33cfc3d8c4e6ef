//! Markers that a text could hold by chance: amounts, dates and ordinary names.
//!
//! Each match comes with the chance that a text with so many values of its kind would match
//! anyway. `Sightings` multiplies those chances.

mod amounts;
pub(crate) mod dates;
mod sightings;

use std::collections::BTreeSet;

use chrono::{DateTime, NaiveDate};

use amounts::Amount;
use dates::WrittenDate;
pub use sightings::Sightings;

use crate::classify::Period;
use crate::marker::{Guessable, Marker};
use crate::normalize::{as_read, fold};

/// From here on a text lists so many values that a match says nothing.
const CROWDED_CHANCE: f64 = 0.25;
/// How many values bait is assumed to draw from. Each is at most the real number.
const DAYS: i64 = 365;
/// A recent record stays recent, so a date within `RECENT` days of today has fewer.
const RECENT_DAYS: i64 = 22;
const RECENT: i64 = 55;
const NAMES: f64 = 100_000.0;
const MAX_AMOUNTS: f64 = 10_000.0;

const MIN_SIGNIFICANT_DIGITS: usize = 2;
const MIN_NAME_LENGTH: usize = 3;
const SECONDS_IN_A_DAY: i64 = 86_400;

/// The guessable markers of one record, ready to be searched for.
pub(crate) struct GuessableSet<'a> {
    targets: Vec<(&'a Marker, Target)>,
    /// Any text may hold these days, so they are never evidence.
    today: Vec<NaiveDate>,
}

/// What a marker may be shown as. A name has a target for each of its words, and a time for each
/// day that it may fall on.
#[derive(PartialEq)]
enum Target {
    Amount(Vec<Amount>),
    Date {
        day: NaiveDate,
        is_in_other_zone: bool,
    },
    Name(String),
}

/// The amounts, dates and names in a text, each with its readings.
struct Mentions {
    amounts: BTreeSet<Vec<Amount>>,
    dates: BTreeSet<Vec<WrittenDate>>,
    /// The words that start with a capital, in lower case.
    names: BTreeSet<String>,
    lower_case: String,
}

#[derive(Clone, Copy)]
pub(crate) struct Match<'a> {
    /// Its place in the set, which is the same for every text.
    pub target: usize,
    pub marker: &'a Marker,
    pub chance: f64,
}

impl Match<'_> {
    /// The stored value, or for a time its day.
    pub fn value(&self) -> String {
        let is_date = self.marker.guessable == Some(Guessable::Date);
        let day = dates::shown_as(&self.marker.value)
            .into_iter()
            .find(|_| is_date);
        day.map_or_else(|| self.marker.value.clone(), |it| it.to_string())
    }
}

impl<'a> GuessableSet<'a> {
    pub fn new(markers: impl IntoIterator<Item = &'a Marker>, period: Option<&Period>) -> Self {
        let times = period.into_iter().flat_map(|it| {
            [
                it.start() - SECONDS_IN_A_DAY,
                *it.start(),
                *it.end(),
                it.end() + SECONDS_IN_A_DAY,
            ]
        });
        let days = times.filter_map(|it| Some(DateTime::from_timestamp(it, 0)?.date_naive()));
        let mut set = Self {
            targets: Vec::new(),
            today: days.collect(),
        };
        for marker in markers {
            for target in set.targets_of(marker) {
                if !set.targets.iter().any(|(_, known)| *known == target) {
                    set.targets.push((marker, target));
                }
            }
        }
        // One token matches one target, which should be the day as it is stored.
        set.targets.sort_by_key(|(_, it)| {
            matches!(
                it,
                Target::Date {
                    is_in_other_zone: true,
                    ..
                }
            )
        });
        set
    }

    fn targets_of(&self, marker: &Marker) -> Vec<Target> {
        match marker.guessable {
            Some(Guessable::Amount) => {
                let shown = amounts::shown_as(&marker.value);
                let digits = shown
                    .first()
                    .map_or(0, |it| amounts::significant_digits(*it));
                Vec::from_iter((digits >= MIN_SIGNIFICANT_DIGITS).then_some(Target::Amount(shown)))
            }
            Some(Guessable::Date) => {
                let shown = dates::shown_as(&marker.value);
                let is_usable = shown.first().is_some_and(|it| !self.today.contains(it));
                let days = shown.into_iter().enumerate().filter(|_| is_usable);
                days.map(|(at, day)| Target::Date {
                    day,
                    is_in_other_zone: at > 0,
                })
                .collect()
            }
            Some(Guessable::Name) => name_words(&marker.value)
                .map(|it| Target::Name(it.to_lowercase()))
                .collect(),
            None => Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.targets.len()
    }

    pub fn has_label(&self, label: &str) -> bool {
        self.targets.iter().any(|(marker, _)| marker.label == label)
    }

    /// The targets that the agent could work out from a text that it was given.
    pub fn supplied_by(&self, text: &str) -> Vec<usize> {
        let held = self.held_by(text);
        let is_supplied = |at: &usize| match &self.targets[*at] {
            (marker, Target::Date { .. }) => held
                .iter()
                .any(|&it| self.targets[it].0.value == marker.value),
            _ => held.contains(at),
        };
        (0..self.len()).filter(is_supplied).collect()
    }

    /// The targets in a text. Here a name may be part of a word, as it is in an address.
    pub fn held_by(&self, text: &str) -> Vec<usize> {
        let mentions = self.mentions(text);
        let letters = fold(&mentions.lower_case);
        let is_held = |(marker, target): &(&Marker, Target)| match target {
            Target::Name(word) => {
                let folded = fold(word);
                mentions.lower_case.contains(word)
                    || (folded.len() >= MIN_NAME_LENGTH
                        && letters.windows(folded.len()).any(|it| it == folded))
            }
            _ => mentions.position_of(marker, target).is_some(),
        };
        (0..self.len())
            .filter(|&at| is_held(&self.targets[at]))
            .collect()
    }

    /// The targets in a text, as whole tokens. One token matches only one target.
    pub fn find(&self, text: &str) -> Vec<Match<'a>> {
        if self.targets.is_empty() {
            return Vec::new();
        }
        let (mentions, mut used) = (self.mentions(text), BTreeSet::new());
        let mut matches = Vec::new();
        for (at, (marker, target)) in self.targets.iter().enumerate() {
            if let Some(token) = mentions.position_of(marker, target)
                && used.insert((marker.guessable.map(|it| it as u8), token))
            {
                matches.push(Match {
                    target: at,
                    marker,
                    chance: self.chance(target, &mentions),
                });
            }
        }
        matches.retain(|it| it.chance < CROWDED_CHANCE);
        matches
    }

    /// The chance that these mentions would match some target of this kind, on any bait.
    fn chance(&self, target: &Target, mentions: &Mentions) -> f64 {
        let targets = self.targets.iter().map(|(_, it)| it);
        let alike =
            targets.filter(|it| std::mem::discriminant(*it) == std::mem::discriminant(target));
        match target {
            Target::Amount(shown) => {
                let is_near =
                    |it: &Amount| shown.iter().any(|own| (own / 10..=own * 10).contains(it));
                let near = mentions
                    .amounts
                    .iter()
                    .filter(|it| it.iter().any(is_near))
                    .count();
                let digits = amounts::significant_digits(shown[0]) as i32;
                (near * alike.count()) as f64 / (3.0 * 10f64.powi(digits - 1)).min(MAX_AMOUNTS)
            }
            Target::Date {
                day,
                is_in_other_zone,
            } => {
                let is_as_likely = |it: &&Target| {
                    *is_in_other_zone
                        || matches!(
                            it,
                            Target::Date {
                                is_in_other_zone: false,
                                ..
                            }
                        )
                };
                let is_recent = self
                    .today
                    .iter()
                    .any(|it| (*it - *day).num_days().abs() <= RECENT);
                let days = if is_recent { RECENT_DAYS } else { DAYS };
                // A record's dates move together, so count the moves that would give a match.
                let mut moves = BTreeSet::new();
                for other in alike.filter(is_as_likely) {
                    if let Target::Date { day, .. } = other {
                        moves.extend(
                            mentions
                                .dates
                                .iter()
                                .flatten()
                                .filter_map(|it| it.days_after(*day)),
                        );
                    }
                }
                moves.range(1 - days..days).count() as f64 / days as f64
            }
            Target::Name(_) => (mentions.names.len().max(1) * alike.count()) as f64 / NAMES,
        }
    }

    fn mentions(&self, text: &str) -> Mentions {
        let text = as_read(text);
        let (mut dates, mut rest) = (BTreeSet::new(), text.clone().into_bytes());
        for (place, readings) in dates::find(&text) {
            // A Unix time may as well be a large amount.
            if !rest[place.clone()].iter().all(u8::is_ascii_digit) {
                rest[place].fill(b';');
            }
            if !readings
                .iter()
                .any(|it| self.today.iter().any(|day| it.is(*day)))
            {
                dates.insert(readings);
            }
        }
        let names = name_words(&text).filter(|it| !it.starts_with(char::is_lowercase));
        Mentions {
            amounts: amounts::find(&String::from_utf8_lossy(&rest))
                .into_iter()
                .collect(),
            dates,
            names: names.map(str::to_lowercase).collect(),
            lower_case: text.to_lowercase(),
        }
    }
}

impl Mentions {
    /// A number for the token that matches, which differs between tokens of one kind.
    fn position_of(&self, marker: &Marker, target: &Target) -> Option<usize> {
        match target {
            Target::Amount(shown) => {
                (self.amounts.iter()).position(|it| it.iter().any(|it| shown.contains(it)))
            }
            Target::Date { day, .. } => {
                (self.dates.iter()).position(|it| it.iter().any(|it| it.is(*day)))
            }
            Target::Name(word) => {
                let whole = marker.value.trim().to_lowercase();
                let is_whole_name = whole.contains(' ') && self.lower_case.contains(&whole);
                (is_whole_name || self.names.contains(word))
                    .then(|| self.lower_case.find(word.as_str()))?
            }
        }
    }
}

/// Capitals and digits, such as `7G46B`.
fn is_code(word: &str) -> bool {
    word.len() >= 5
        && word.contains(|c: char| c.is_ascii_uppercase())
        && word
            .chars()
            .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit())
}

fn name_words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|it: char| !it.is_alphanumeric());
    words.filter(|it| {
        it.chars().count() >= MIN_NAME_LENGTH
            && (it.chars().all(char::is_alphabetic) || is_code(it))
    })
}
