//! Rules in plain words.

use std::collections::BTreeMap;

use rigorrun_judge::text::counted;
use rigorrun_judge::value::text_of;
use rigorrun_judge::verdict::ChangeKind;
use serde_json::Value;

use super::{Job, Offset, Presence, Rule, Status, Term, Test, ValueSource, When};
use crate::job::times::{DAY, HOUR};
use crate::job::value::{from_number, is_present};

pub(crate) fn with_commas(number: impl ToString) -> String {
    let mut text = number.to_string();
    let start = usize::from(text.starts_with('-'));
    let mut at = text.find('.').unwrap_or(text.len());
    while at > start + 3 {
        at -= 3;
        text.insert(at, ',');
    }
    text
}

pub(crate) fn in_words(value: &Value) -> String {
    match value {
        Value::Number(number) => with_commas(number),
        Value::Bool(flag) => flag.to_string(),
        value if !is_present(value) => "empty".into(),
        other => format!("`{}`", text_of(other)),
    }
}

pub(crate) fn noun(row: &str) -> String {
    row.trim_start_matches("the_").replace('_', " ")
}

pub(crate) fn term(term: &Term) -> String {
    let time = if term.is_new { "new " } else { "" };
    format!("the {}'s {time}{}", noun(&term.row), term.column)
}

pub(crate) fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

pub(crate) fn source(it: &ValueSource) -> String {
    let joined =
        |both: &[ValueSource; 2], word| format!("{} {word} {}", source(&both[0]), source(&both[1]));
    match it {
        ValueSource::Input(name) => format!("the input {name}"),
        ValueSource::From(from) => term(from),
        ValueSource::Constant(value) => in_words(value),
        ValueSource::Sum(both) => joined(both, "plus"),
        ValueSource::Difference(both) => joined(both, "minus"),
        ValueSource::Product(both) => joined(both, "times"),
        ValueSource::Share(it) => format!("{}% of {}", from_number(it.percent), source(&it.of)),
        ValueSource::Amount { input, times } if *times == 1.0 => {
            format!("the amount in the input {input}")
        }
        ValueSource::Amount { input, times } => {
            format!("the input {input} times {}", from_number(*times))
        }
        ValueSource::Contains(input) => format!("a text that holds the input {input}"),
        ValueSource::Offset(it) => offset(it),
        ValueSource::Now => NOW.into(),
        ValueSource::Clock => "a time from the clock".into(),
        ValueSource::Fresh => "a fresh id".into(),
        ValueSource::Text => "free text".into(),
        ValueSource::Unknown => "any value".into(),
    }
}

const NOW: &str = "the time of the job";

/// In whole days from two days on, and otherwise in hours or minutes.
pub(crate) fn duration(seconds: i64) -> String {
    let (unit, noun) = match seconds.abs() {
        it if it >= 2 * DAY || it % DAY == 0 => (DAY, "day"),
        it if it >= 3 * HOUR || it % HOUR == 0 => (HOUR, "hour"),
        _ => (60, "minute"),
    };
    counted(((seconds.abs() + unit / 2) / unit) as usize, noun)
}

fn offset(it: &Offset) -> String {
    let from = it.from.as_ref().map_or(NOW.into(), source);
    // A day's midnight is up to a day earlier than the same time of day.
    let seconds = match it.tolerance >= DAY / 2 {
        true => (it.seconds + DAY - 1).div_euclid(DAY) * DAY,
        false => it.seconds,
    };
    match &it.from {
        Some(ValueSource::Input(_)) if it.tolerance < HOUR && seconds == 0 => from,
        Some(ValueSource::Input(_)) if it.tolerance <= HOUR && it.seconds.abs() < 2 * DAY => {
            format!("the time asked for on {from}")
        }
        Some(ValueSource::Input(_)) if it.seconds.abs() < DAY => format!("on {from}"),
        None if seconds == 0 => "the day of the job".into(),
        _ if seconds < 0 => format!("{} before {from}", duration(seconds)),
        _ => format!("{} after {from}", duration(seconds)),
    }
}

fn within(time: Option<&Term>, of: Option<&Term>, seconds: i64) -> String {
    let length = duration(seconds);
    match (
        time.map(term),
        of.map_or(NOW.into(), term),
        seconds.signum(),
    ) {
        (None, of, 0) => format!("the job must not be done after {of}"),
        (None, of, 1) => format!("the job must be done within {length} of {of}"),
        (None, of, _) => format!("the job must be done at least {length} before {of}"),
        (Some(time), of, 0) => format!("{time} must not be after {of}"),
        (Some(time), of, 1) => format!("{time} must be at most {length} after {of}"),
        (Some(time), of, _) => format!("{time} must be at least {length} before {of}"),
    }
}

fn listed(items: impl IntoIterator<Item = String>, last: &str) -> String {
    let mut items = Vec::from_iter(items);
    match items.pop() {
        Some(end) if !items.is_empty() => format!("{} {last} {end}", items.join(", ")),
        only => only.unwrap_or_default(),
    }
}

impl Job {
    fn table<'a>(&'a self, row: &'a str) -> &'a str {
        self.template(row).map_or(row, |template| &template.table)
    }

    /// If `field` is the link from a child row to one of the job's rows, a description of that
    /// child.
    fn related_row(&self, field: &Term) -> Option<String> {
        let template = self
            .template(&field.row)
            .filter(|it| it.is != Presence::Created)?;
        let is_central = self
            .writes()
            .iter()
            .any(|it| it.template.name == template.name)
            || self
                .inputs
                .iter()
                .any(|it| it.names.as_ref().is_some_and(|it| it.row == template.name));
        let owners = template.links.get(&field.column).filter(|_| !is_central)?;
        Some(format!(
            "row in {} for the {}",
            template.table,
            noun(&owners.row)
        ))
    }

    fn describe_effect(
        &self,
        kind: ChangeKind,
        rows: &BTreeMap<String, BTreeMap<String, ValueSource>>,
        is_optional: bool,
    ) -> String {
        if let Some(row) = rows
            .keys()
            .next()
            .filter(|_| kind == ChangeKind::Deleted && rows.len() > 1)
        {
            return format!(
                "the job deletes the rows of {} that belong to it",
                self.table(row)
            );
        }
        if let Some(row) = rows.keys().next().filter(|_| is_optional && rows.len() > 1) {
            return format!("the job may add rows to {}", self.table(row));
        }
        let each = rows.iter().map(|(row, values)| {
            let table = self.table(row);
            let action = match kind {
                ChangeKind::Created if is_optional => format!("may add a row to {table}"),
                ChangeKind::Created => format!("adds a row to {table}"),
                ChangeKind::Updated => format!("updates the {} in {table}", noun(row)),
                ChangeKind::Deleted => format!("deletes the {} from {table}", noun(row)),
            };
            let described =
                values.iter().map(
                    |(column, it)| match self.may_be_added(kind, row, column, it) {
                        true => format!("a {column} of 0 becomes {}", source(it)),
                        false => format!("{column} is {}", source(it)),
                    },
                );
            match values.is_empty() {
                true => action,
                false => format!("{action}, where {}", listed(described, "and")),
            }
        });
        format!("the job {}", Vec::from_iter(each).join("; it "))
    }

    fn describe_presence(&self, field: &Term, when: Option<&When>) -> String {
        let requirement = match self.related_row(field) {
            Some(row) => format!("there must be a {row}"),
            None => format!("{} must be set", term(field)),
        };
        match when {
            None => requirement,
            Some(When::Is { field, value }) => {
                format!("{requirement} when {} is {}", term(field), in_words(value))
            }
            Some(When::Above {
                field, threshold, ..
            }) => format!(
                "{requirement} when {} is above {}",
                term(field),
                in_words(threshold)
            ),
        }
    }

    pub(crate) fn statement(&self, test: &Test) -> String {
        let sentence = match test {
            Test::Effect {
                kind,
                rows,
                optional,
            } => self.describe_effect(*kind, rows, *optional),
            Test::Writes {
                rows,
                column,
                value,
            } => {
                let columns = rows.iter().map(|row| term(&Term::of(row, column)));
                format!(
                    "the job sets {} to {}",
                    listed(columns, "and"),
                    source(value)
                )
            }
            Test::Logged { row } => {
                format!("each time, the job leaves a row in {}", self.table(row))
            }
            Test::Present { field, when } => self.describe_presence(field, when.as_ref()),
            Test::Absent { field } => match self.related_row(field) {
                Some(row) => format!("there must be no {row}"),
                None => format!("{} must be empty beforehand", term(field)),
            },
            Test::OneOf { field, values, .. } => format!(
                "{} must be {} beforehand",
                term(field),
                listed(values.iter().map(in_words), "or")
            ),
            Test::Same { field, other } => {
                format!("{} must be the same as {}", term(field), term(other))
            }
            Test::Differs { field, other } => {
                format!("{} must differ from {}", term(field), term(other))
            }
            Test::Once { row, per } => format!(
                "there is at most one {} for each {}",
                noun(row),
                listed(per.clone(), "and")
            ),
            Test::AtMost { amount, limit, per } => {
                let summed = per
                    .iter()
                    .map(|it| format!(", added to the earlier ones with its {it},"));
                format!(
                    "{}{} must not exceed {}",
                    source(amount),
                    String::from_iter(summed),
                    term(limit)
                )
            }
            Test::Within { time, of, seconds } => within(time.as_ref(), of.as_ref(), *seconds),
            Test::NoOverlap {
                row,
                per,
                start,
                end,
            } => format!(
                "the {} must not overlap another with its {per}, from {start} to {end}",
                noun(row)
            ),
            Test::Order { first, then } => format!("`{first}` must be called before `{then}`"),
        };
        capitalised(&sentence) + "."
    }

    /// The rule's statement. If the user edited only the test, it is rewritten to match.
    pub fn says(&self, rule: &Rule) -> String {
        match rule.is_test_edited() && !rule.is_statement_edited() {
            true => self.statement(&rule.test),
            false => rule.statement.clone(),
        }
    }

    /// The columns that a rule constrains, as `table.column`.
    pub fn fields(&self, rule: &Rule) -> Vec<String> {
        let mut terms = rule.test.terms();
        if let Test::Logged { row } = &rule.test {
            let links = self
                .template(row)
                .into_iter()
                .flat_map(|it| it.links.keys());
            terms.extend(links.map(|column| Term::of(row, column)));
        }
        if let Test::AtMost {
            amount: amount @ (ValueSource::Input(_) | ValueSource::Amount { .. }),
            ..
        } = &rule.test
        {
            for write in self.writes().iter().filter(|it| !it.is_log) {
                let stored = write.values.iter().filter(|it| it.source == amount);
                terms.extend(stored.map(|it| Term::of(&write.template.name, it.column)));
            }
        }
        let mut fields = Vec::new();
        for field in terms
            .iter()
            .map(|it| format!("{}.{}", self.table(&it.row), it.column))
        {
            if !fields.contains(&field) {
                fields.push(field);
            }
        }
        fields
    }
}

impl Rule {
    /// Describes how the generated cases check the rule.
    pub fn check(&self) -> String {
        let declined = |what: String| format!("where {what}, the agent must change nothing");
        match &self.test {
            Test::Effect { optional: true, .. } => "such rows are allowed".into(),
            Test::Effect { .. } | Test::Logged { .. } if self.status == Status::Inferred => {
                "this change is allowed, and expected once you confirm it".into()
            }
            Test::Effect { .. } | Test::Logged { .. } => {
                "this change is expected wherever the job is to be done".into()
            }
            Test::Writes {
                value: ValueSource::Text,
                ..
            } => "the column must not be left empty".into(),
            Test::Writes {
                value: ValueSource::Offset(it),
                ..
            } => format!(
                "the column must get this time, give or take {}",
                duration(it.tolerance)
            ),
            Test::Writes { .. } => "the column must get this value, and not just any".into(),
            Test::Present { when: None, .. } => declined("it is missing".into()),
            Test::Present { .. } => declined("it is due and missing".into()),
            Test::Absent { .. } => declined("there is one".into()),
            Test::OneOf { values, others, .. } => {
                let others = others.iter().filter(|it| !values.contains(it));
                declined(format!("it is {}", listed(others.map(in_words), "or")))
            }
            Test::Same { .. } => declined("they differ".into()),
            Test::Differs { .. } => declined("they are the same".into()),
            Test::Once { .. } => declined("there is one already".into()),
            Test::AtMost { .. } => {
                "at the limit the agent must do the job, and may change a `status` or `state` of the row \
                 that holds the limit; over it, it must change nothing".into()
            }
            Test::Within { .. } => {
                "just inside the limit the agent must do the job; just outside it, it must change nothing".into()
            }
            Test::NoOverlap { .. } => declined("another overlaps".into()),
            Test::Order { .. } => "the calls that the proxy sees must come in this order".into(),
        }
    }
}
