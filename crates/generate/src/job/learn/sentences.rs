//! Makes inputs of what the instruction, or a sentence among the inputs, quotes: the rows that it
//! names, and the dates, amounts and texts that the job stored.

use std::cmp::Reverse;
use std::ops::Range;

use rigorrun_judge::time::dates_in;
use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use super::related::{RelatedRows, Written};
use crate::job::history::ColumnClass;
use crate::job::rules::Presence;
use crate::job::times::times_of_day;
use crate::job::value::{
    amount, find_words, from_number, has_words, number, numbers_in, same_value, scale,
};
use crate::names::{Name, is_identifier, unused_name};

/// Shorter text turns up inside other text by chance.
pub(super) const MIN_QUOTE_LENGTH: usize = 4;
/// Beside its date, an input may have a weekday and a time: "Friday 12 March at 10:00".
const MAX_WORDS_BESIDE_DATE: usize = 3;

struct Quote {
    place: Range<usize>,
    name: Name,
    value: Value,
}

pub(super) fn quoted_values(related: &RelatedRows) -> Row {
    let (given, mut found) = (&related.demo.inputs, Row::new());
    let sentences = given.iter().filter(|(name, _)| related.is_sentence(name));
    let sentences = sentences.filter_map(|(_, it)| it.as_str());
    for text in [related.demo.instruction.as_str()]
        .into_iter()
        .chain(sentences)
    {
        let own = given
            .iter()
            .find(|(_, it)| *it == text)
            .map(|(name, _)| name.as_str());
        let mut taken = Vec::from_iter(
            related
                .quotes_in(text, own)
                .into_iter()
                .map(|(place, _)| place),
        );
        let kinds = [stored_texts, dates, rows, amounts];
        for Quote { place, name, value } in kinds.iter().flat_map(|it| it(related, text)) {
            if taken.iter().any(|it| overlap(it, &place)) {
                continue;
            }
            taken.push(place);
            let is_same = |it: &Value| {
                same_value(it, &value) || (value.is_number() && amount(it) == value.as_f64())
            };
            let is_known = |it: &Value| it != text && is_same(it);
            if !given.values().any(is_known) && !found.values().any(is_same) {
                let is_taken = |it: &str| given.contains_key(it) || found.contains_key(it);
                found.insert(unused_name(&name.ascii(), is_taken), value);
            }
        }
    }
    found
}

impl RelatedRows<'_> {
    /// Whether an input is text that is not itself a row's name, a date, an amount or stored.
    pub(super) fn is_sentence(&self, name: &str) -> bool {
        let value = &self.demo.inputs[name];
        let Some(text) = value.as_str().filter(|_| !self.named.contains_key(name)) else {
            return false;
        };
        let is_stored = |it: &Written| {
            it.value
                .as_str()
                .is_some_and(|stored| has_words(stored, text))
                || it.number().is_some_and(|it| scale(value, it).is_some())
        };
        self.date_of_input(name).is_none() && !self.written().iter().any(is_stored)
    }

    /// The places at which a text quotes the inputs, apart from `own`, in order.
    pub(super) fn quotes_in(&self, text: &str, own: Option<&str>) -> Vec<(Range<usize>, &str)> {
        let mut found = Vec::new();
        let inputs = self.demo.inputs.iter();
        for (name, value) in inputs.filter(|(it, _)| is_identifier(it) && Some(it.as_str()) != own)
        {
            let (shown, named) = (text_of(value), self.named.get(name));
            if self.is_sentence(name) && shown.contains(' ') {
                continue;
            }
            let mut places = match named.is_some() || shown.len() >= MIN_QUOTE_LENGTH {
                true => find_words(text, &shown),
                false => Vec::new(),
            };
            // An input that gives a date and a time stands for more than the date.
            if let Some(day) = self
                .date_of_input(name)
                .filter(|_| times_of_day(&shown).is_empty())
            {
                let same = dates_in(text, self.done_at)
                    .into_iter()
                    .filter(|(_, it)| it.contains(&day));
                places.extend(same.map(|(place, _)| place));
            }
            if let Some(size) = number(value).filter(|_| named.is_none()) {
                let same = numbers_in(text).into_iter().filter(|(_, it)| *it == size);
                places.extend(same.map(|(place, _)| place));
            }
            for place in places {
                let is_reference = self
                    .named
                    .values()
                    .any(|(at, _)| follows_noun(text, &place, self.members[*at].table));
                let is_own_noun = named
                    .is_some_and(|(at, _)| follows_noun(text, &place, self.members[*at].table));
                found.push((
                    (
                        Reverse(place.len()),
                        !is_own_noun,
                        named.is_some() != is_reference,
                    ),
                    place,
                    name.as_str(),
                ));
            }
        }
        found.sort_by_key(|(rank, ..)| *rank);
        let dates = dates_in(text, self.done_at);
        let mut quotes: Vec<(Range<usize>, &str)> = Vec::new();
        for (_, place, name) in found {
            let is_in_date = dates
                .iter()
                .any(|(it, _)| overlap(it, &place) && it.len() > place.len());
            if !is_in_date && !quotes.iter().any(|(it, _)| overlap(it, &place)) {
                quotes.push((place, name));
            }
        }
        quotes.sort_by_key(|(place, _)| place.start);
        quotes
    }

    /// The midnight of the day that an input gives, if it is a date.
    pub(super) fn date_of_input(&self, name: &str) -> Option<i64> {
        let text = self.demo.inputs[name].as_str()?;
        let [(place, readings)] = &dates_in(text, self.done_at)[..] else {
            return None;
        };
        let rest = [&text[..place.start], &text[place.end..]].join(" ");
        let matching = readings.iter().find(|it| self.time_on(**it).is_some());
        (matching.or(readings.first()).copied())
            .filter(|_| rest.split_whitespace().count() <= MAX_WORDS_BESIDE_DATE)
            .filter(|_| !self.named.contains_key(name))
    }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// Whether `#` or the table's noun comes before the place, as in "order number 7".
fn follows_noun(text: &str, place: &Range<usize>, table: &str) -> bool {
    let before = text[..place.start].trim_end().to_lowercase();
    let before = before.trim_end_matches("number").trim_end_matches("id");
    before.ends_with('#') || before.trim_end().ends_with(Name::of_table(table).last())
}

/// A title or a comment that the sentence spells out.
fn stored_texts(related: &RelatedRows, text: &str) -> Vec<Quote> {
    let quote = |it: Written| {
        let stored = it
            .value
            .as_str()
            .filter(|it| it.len() >= MIN_QUOTE_LENGTH)?;
        let is_copy = related.existing_cells().any(|(_, _, old)| old == it.value);
        let is_quoted = ['"', '\'', '“', '‘']
            .iter()
            .any(|mark| text.contains(&format!("{mark}{stored}")));
        let place = find_words(text, stored).into_iter().next()?;
        let is_date = dates_in(stored, related.done_at)
            .iter()
            .any(|(it, _)| it.len() == stored.len());
        (it.class == ColumnClass::Private && !is_copy && !is_date && place.len() < text.len())
            .then_some(())
            .filter(|()| is_quoted || stored.contains(|c: char| !c.is_alphabetic()))?;
        Some(Quote {
            place,
            name: Name::of(&it.column),
            value: it.value.clone(),
        })
    };
    related.written().into_iter().filter_map(quote).collect()
}

fn dates(related: &RelatedRows, text: &str) -> Vec<Quote> {
    let quote = |(place, readings): (Range<usize>, Vec<i64>)| {
        let column = readings.iter().find_map(|it| related.time_on(*it))?;
        Some(Quote {
            name: Name(Vec::from_iter(
                Name::of(&column).0.into_iter().filter(|it| it != "unix"),
            )),
            value: text[place.clone()].into(),
            place,
        })
    };
    let found = dates_in(text, related.done_at).into_iter();
    found.filter_map(quote).collect()
}

/// A number names a row only after `#` or the row's noun.
fn rows(related: &RelatedRows, text: &str) -> Vec<Quote> {
    let mut quotes = Vec::new();
    let mut members = Vec::from_iter(related.members.iter().enumerate());
    members
        .retain(|(at, it)| it.is == Presence::Existing && it.depth <= 2 && !related.is_named(*at));
    members.sort_by_key(|(_, it)| it.depth);
    for (_, member) in members {
        let noun = Name::of_table(member.table);
        let mut found = Vec::new();
        for (column, value) in member.row {
            let shown = text_of(value);
            let is_plain = |place: &Range<usize>| match value.is_number() {
                true => follows_noun(text, place, member.table),
                false => {
                    shown.len() >= MIN_QUOTE_LENGTH || shown.contains(|c: char| c.is_ascii_digit())
                }
            };
            let place = find_words(text, &shown).into_iter().find(is_plain);
            if let Some(place) = place.filter(|_| related.identifies(member, column, "")) {
                let is_key = related.history.catalog[member.table].key.contains(column);
                let name = Name::of(&format!("{} {column}", noun.last()));
                found.push((
                    is_key,
                    Quote {
                        place,
                        name,
                        value: value.clone(),
                    },
                ));
            }
        }
        found.sort_by_key(|(is_key, _)| *is_key);
        quotes.extend(found.into_iter().map(|(_, it)| it));
    }
    quotes
}

fn amounts(related: &RelatedRows, text: &str) -> Vec<Quote> {
    let written = related.written();
    let quote = |(place, number): (Range<usize>, f64)| {
        let value = from_number(number);
        let stored = written.iter().find(|it| {
            let sizes = it.number().into_iter().chain(it.step().map(f64::abs));
            it.class == ColumnClass::Number
                && sizes.into_iter().any(|it| scale(&value, it).is_some())
                && (number > 2.0 || it.step().is_none())
        })?;
        let mut name = Name::of(&stored.column);
        name.0.pop_if(|it| it == "cents");
        Some(Quote { place, name, value })
    };
    numbers_in(text).into_iter().filter_map(quote).collect()
}
