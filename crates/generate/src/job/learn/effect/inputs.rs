//! Traces a written value to an input: as it was given, in the system's unit, or inside a text.

use std::collections::{BTreeMap, HashSet};

use rigorrun_judge::value::text_of;
use serde_json::Value;

use super::tracer::{Support, Traced, Tracer, Verdict};
use crate::graph::is_unique;
use crate::job::history::ColumnClass;
use crate::job::learn::occurrences::Occurrences;
use crate::job::learn::related::{RelatedRows, Written, shared_words};
use crate::job::rules::ValueSource;
use crate::job::value::{amount, has_words, number, numbers_in, same_value, scale};

/// For each amount among the inputs, the written value that is likeliest to be it. It surely is if
/// their names agree, if the amount is too large for chance, or if no other value could be.
pub(super) fn homes<'a>(
    related: &'a RelatedRows<'a>,
    occurrences: &Occurrences,
) -> BTreeMap<&'a String, (Written<'a>, bool)> {
    let (written, mut homes) = (related.written(), BTreeMap::<_, (Written, bool)>::new());
    let inputs = related.demo.inputs.iter();
    for (name, given) in inputs.filter(|(name, _)| !related.named.contains_key(*name)) {
        let could_be = |it: &&Written| {
            let member = &related.members[it.member];
            let mut sizes = it.number().into_iter().chain(it.step().map(f64::abs));
            let is_key = is_unique(&related.history.catalog[member.table], &it.column);
            let is_taken = (homes.values())
                .any(|(home, _)| (home.member, &home.column) == (it.member, &it.column));
            it.is_deliberate
                && !is_taken
                && !member.final_links().any(|(column, _)| *column == it.column)
                && (!is_key || shared_words(name, &it.column) > 0)
                && sizes.any(|size| factor(given, size).is_some())
        };
        let rank = |it: &&Written| {
            let values = occurrences.values(it.member, &it.column);
            (
                shared_words(name, &it.column),
                !related.is_log(it.member),
                it.class == ColumnClass::Number,
                HashSet::<_>::from_iter(values.into_iter().flatten()).len() > 1,
                it.member == related.main_row,
            )
        };
        let candidates = Vec::from_iter(written.iter().filter(could_be));
        if let Some(best) = candidates.iter().copied().rev().max_by_key(rank) {
            let rivals = candidates
                .iter()
                .filter(|it| rank(it) == rank(&best))
                .count();
            let is_large = amount(given).is_some_and(|it| it.abs() > 2.0);
            let is_sure = rank(&best).0 > 0 || candidates.len() == 1 || (is_large && rivals == 1);
            homes.insert(name, (best.clone(), is_sure));
        }
    }
    homes
}

/// Like `scale`, but also for zero, and for a refund that is stored as a negative amount.
fn factor(given: &Value, stored: f64) -> Option<f64> {
    let is_same = amount(given) == Some(stored);
    (is_same.then_some(1.0).or(scale(given, stored))).or(scale(given, -stored).map(|it| -it))
}

pub(super) fn amount_source(name: &str, given: &Value, times: f64) -> ValueSource {
    match times == 1.0 && number(given).is_some() {
        true => ValueSource::Input(name.into()),
        false => ValueSource::Amount {
            input: name.into(),
            times,
        },
    }
}

impl Tracer<'_> {
    pub(super) fn input(&self, written: &Written) -> Option<Traced> {
        let inputs = self.related.demo.inputs.iter();
        let found = inputs.filter_map(|(name, given)| {
            let traced = match written.number() {
                Some(stored) => self.amount(name, given, written, stored),
                None => self.words(name, given, written),
            }?;
            let is_whole = !matches!(traced.source, ValueSource::Contains(_));
            let is_sure = traced.support != Support::None;
            Some((
                (is_sure, is_whole, shared_words(name, &written.column)),
                traced,
            ))
        });
        found.rev().max_by_key(|(rank, _)| *rank).map(|(_, it)| it)
    }

    fn amount(
        &self,
        name: &String,
        given: &Value,
        written: &Written,
        stored: f64,
    ) -> Option<Traced> {
        let times = factor(given, stored)?;
        let source = amount_source(name, given, times);
        let is_namesake = shared_words(name, &written.column) > 0;
        let Some((home, is_sure)) = self.homes.get(name) else {
            return (is_namesake && times == 1.0).then(|| source.plain());
        };
        if (home.member, &home.column) == (written.member, &written.column) {
            return Some(source.supported(if *is_sure {
                Support::Plain
            } else {
                Support::None
            }));
        }
        let is_large = written.class == ColumnClass::Number && stored.abs() > 2.0;
        let ratio = stored / home.number()?;
        let own = self.series(written.member, &written.column);
        let pairs = own.into_iter().zip(self.series(home.member, &home.column));
        let pairs = Vec::from_iter(pairs.filter_map(|(a, b)| a.zip(b)));
        let verdict = Verdict::of(pairs.iter().map(|(a, b)| (a - b * ratio).abs() < 1e-6))
            .silent_if(pairs.iter().all(|(it, _)| *it == stored));
        match verdict {
            _ if home.step().is_some() && is_namesake => Some(source.plain()),
            Verdict::Silent if is_namesake => Some(source.plain()),
            verdict => verdict.on(source, is_large),
        }
    }

    /// An input inside a longer text is required there only if the job stores it nowhere else.
    fn words(&self, name: &String, given: &Value, written: &Written) -> Option<Traced> {
        if same_value(given, written.value) {
            let is_plain = given.is_string() || shared_words(name, &written.column) > 0;
            return is_plain.then(|| ValueSource::Input(name.clone()).plain());
        }
        let related = self.related;
        let holds = |it: &Written| {
            let text = it
                .value
                .as_str()
                .filter(|_| it.class == ColumnClass::Private);
            text.is_some_and(|text| match given.as_f64() {
                Some(amount) => {
                    numbers_in(text).iter().any(|(_, it)| *it == amount) && amount.abs() > 2.0
                }
                None => has_words(text, &text_of(given)),
            })
        };
        if !holds(written) {
            return None;
        }
        let all = related.written();
        let best =
            (all.iter().filter(|it| holds(it))).min_by_key(|it| related.is_log(it.member))?;
        let is_elsewhere = related.named.contains_key(name)
            || self.homes.contains_key(name)
            || related
                .date_of_input(name)
                .and_then(|it| related.time_on(it))
                .is_some()
            || all.iter().any(|it| same_value(it.value, given));
        ((best.member, &best.column) == (written.member, &written.column) && !is_elsewhere)
            .then(|| ValueSource::Contains(name.clone()).plain())
    }
}
