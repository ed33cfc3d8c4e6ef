//! Checks that each input is tied to a row or a column. Cases could only make up a value for any
//! other, and would then fail a correct agent.

use std::collections::HashSet;

use rigorrun_judge::value::text_of;
use serde_json::Value;

use super::LearnError;
use super::related::{RelatedRows, shared_words};
use crate::graph::is_unique;
use crate::job::history::ColumnClass;
use crate::job::rules::{Job, Presence, ValueSource};
use crate::job::times;
use crate::job::value::{has_words, is_set, number, same_value, scale};
use crate::names::Name;
use crate::samples;

pub(super) fn check(job: &Job, related: &RelatedRows) -> Result<(), LearnError> {
    let mut untied = Vec::new();
    for (name, value) in &related.demo.inputs {
        let why = match related.named.get(name) {
            _ if related.demo.unchecked.contains(name) => None,
            Some((member, _)) if !is_used(job, name) => related
                .stray(*member)
                .map(|table| format!("names a row of `{table}`, but the job was done on another")),
            None if is_dangling(job, related, name) => {
                Some("is stored as an id, but matches no row that is read".into())
            }
            _ if is_used(job, name)
                || related.repeated_cell(name).is_some()
                || related.describes(name)
                || related.is_sentence(name) && related.quotes_an_input(name) =>
            {
                None
            }
            _ => Some("matches no row, and nothing that the job wrote".into()),
        };
        untied.extend(why.map(|why| (name.clone(), format!("{} {why}", shown(value)))));
    }
    match untied.is_empty() {
        true => Ok(()),
        false => Err(LearnError::Untied(untied)),
    }
}

/// Whether the job stores the input as a reference to a row that was not found. A made-up one would
/// refer to nothing.
fn is_dangling(job: &Job, related: &RelatedRows, name: &str) -> bool {
    let (history, source) = (related.history, ValueSource::Input(name.into()));
    job.writes().iter().any(|write| {
        let table = &write.template.table;
        write
            .values
            .iter()
            .filter(|it| *it.source == source)
            .any(|it| {
                let mut others = history.catalog.keys().filter(|it| *it != table);
                let values = Vec::from_iter(samples::values(history.rows(table), it.column));
                Name::of(it.column).is_id()
                    && !is_unique(&history.catalog[table], it.column)
                    && (others.any(|other| shared_words(it.column, other) > 0)
                        || values.iter().all(|it| it.is_number())
                        || HashSet::<_>::from_iter(&values).len() < values.len())
            })
    })
}

fn shown(value: &Value) -> String {
    let text = text_of(value);
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("({}…)", &text[..end]),
        None => format!("({text})"),
    }
}

fn is_used(job: &Job, input: &String) -> bool {
    let writes = job.writes();
    let mut values = writes.iter().flat_map(|it| &it.values);
    values.any(|it| it.source.inputs().contains(&input))
}

impl RelatedRows<'_> {
    /// The table of a named row, if nothing links it to the job while another row of that table,
    /// which no input names, is the job's own.
    fn stray(&self, member: usize) -> Option<&str> {
        let is_involved = |at: usize| {
            let changed = self.members.iter().filter(|it| it.change.is_some());
            let mut links = changed.flat_map(|it| it.links.values().chain(it.new_links.values()));
            self.members[at].change.is_some() || links.any(|(to, _)| *to == at)
        };
        let table = self.members[member].table;
        let is_rival = |at: usize| {
            let it = &self.members[at];
            it.table == table
                && it.is == Presence::Existing
                && is_involved(at)
                && !self.is_named(at)
        };
        (self.members[member].is_searched && (0..self.members.len()).any(is_rival)).then_some(table)
    }

    /// The column of an existing row that holds the input's value, such as a customer's name.
    pub(super) fn repeated_cell(&self, name: &str) -> Option<(usize, &str)> {
        let given = &self.demo.inputs[name];
        let cells = self.existing_cells().filter(|(at, column, value)| {
            let table = self.members[*at].table;
            let is_small = !given.is_string() && number(given).is_none_or(|it| it.abs() <= 2.0);
            let is_related = shared_words(name, column) + shared_words(name, table) > 0;
            let is_id =
                value.is_number() && self.history.class(table, column) != ColumnClass::Number;
            same_value(value, given) && (is_related || !(is_small || is_id))
        });
        let best = cells.max_by_key(|(_, column, _)| shared_words(name, column));
        best.map(|(at, column, _)| (at, column))
    }

    /// Whether the input gives a value of the job's rows in other words: `Express delivery` for
    /// `express`, `yes` for 1, or an existing row's amount or date in another form.
    pub(super) fn describes(&self, name: &str) -> bool {
        let given = &self.demo.inputs[name];
        let day = self.date_of_input(name);
        let is_alike = |(at, column, value): (usize, &str, &Value)| match self
            .history
            .class(self.members[at].table, column)
        {
            ColumnClass::Number => {
                number(value).is_some_and(|it| scale(given, it).is_some() && it > 2.0)
            }
            ColumnClass::Time => {
                day.is_some() && times::wall_clock(value).map(times::midnight) == day
            }
            ColumnClass::Enum => text_of(given).eq_ignore_ascii_case(&text_of(value)),
            _ => false,
        };
        let mut written = self.written().into_iter();
        written.any(|it| states(name, given, &it.column, it.value, it.class))
            || self.existing_cells().any(is_alike)
    }

    fn quotes_an_input(&self, name: &str) -> bool {
        let text = text_of(&self.demo.inputs[name]);
        !self.quotes_in(&text, Some(name)).is_empty()
    }
}

/// Whether a text of the ticket gives this word or flag.
pub(super) fn states(
    name: &str,
    given: &Value,
    column: &str,
    value: &Value,
    class: ColumnClass,
) -> bool {
    let text = text_of(given).to_lowercase();
    match (class, value.as_str()) {
        (ColumnClass::Enum, Some(word)) => {
            has_words(&text, word) || has_words(&text, &word.replace('_', " "))
        }
        (ColumnClass::Flag, _) if shared_words(name, column) > 0 => match is_set(value) {
            true => ["true", "yes", "on", "1"].contains(&text.as_str()),
            false => ["false", "no", "off", "0"].contains(&text.as_str()),
        },
        _ => false,
    }
}
