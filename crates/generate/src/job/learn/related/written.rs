//! The values that a demonstration wrote, and those that it could have read.

use rigorrun_judge::classify::is_during;
use rigorrun_judge::value::{changed_paths, lookup};
use serde_json::Value;

use super::RelatedRows;
use crate::job::history::ColumnClass;
use crate::job::rules::Presence;
use crate::job::times::{self, DAY, MAX_ZONE};
use crate::job::value::{is_filled, number};
use crate::names::Name;

/// The columns of a mail that say whom it is for and what it is about.
const MAIL_COLUMNS: [&str; 3] = ["recipient", "subject", "body"];

const PLANNED: &str = "start begin end due deadline from until scheduled expire expiry day";

#[derive(Clone)]
pub(crate) struct Written<'a> {
    pub member: usize,
    /// A column, or a dotted path within one.
    pub column: String,
    pub class: ColumnClass,
    pub value: &'a Value,
    /// What an update replaced.
    pub old: Option<&'a Value>,
    /// False for a timestamp or a counter that moves by itself.
    pub is_deliberate: bool,
}

impl Written<'_> {
    /// Whether its name is that of a time which someone plans, and not of one which is recorded.
    pub fn is_planned(&self) -> bool {
        Name::of(&self.column).singular().has(PLANNED)
    }

    pub fn number(&self) -> Option<f64> {
        number(self.value)
    }

    /// By how much an update raised a number.
    pub fn step(&self) -> Option<f64> {
        Some(self.number()? - number(self.old?)?).filter(|_| self.class == ColumnClass::Number)
    }
}

impl<'a> RelatedRows<'a> {
    pub fn written(&self) -> Vec<Written<'a>> {
        let members = 0..self.demo.changes.len();
        members.flat_map(|at| self.written_in(at)).collect()
    }

    pub fn written_in(&self, at: usize) -> Vec<Written<'a>> {
        let member = &self.members[at];
        let Some((change, new)) = member.change.and_then(|it| Some((it, it.new.as_ref()?))) else {
            return Vec::new();
        };
        let paths = match &change.old {
            Some(old) => changed_paths(old, new),
            None if self.is_mail(at) => {
                let columns = MAIL_COLUMNS.into_iter().filter(|it| new.contains_key(*it));
                columns.map(String::from).collect()
            }
            None => Vec::from_iter(new.keys().filter(|it| is_filled(it, &new[*it])).cloned()),
        };
        let written = |column: String| Written {
            member: at,
            class: match self.is_mail(at) {
                true => ColumnClass::Private,
                false => self.history.class(member.table, &column),
            },
            value: lookup(new, &column).unwrap_or(&Value::Null),
            old: change.old.as_ref().and_then(|it| lookup(it, &column)),
            is_deliberate: change.old.is_none() || change.deliberate.contains(&column),
            column,
        };
        paths.into_iter().map(written).collect()
    }

    /// The cells of the rows that were there before, the nearest first.
    pub fn existing_cells(&self) -> impl Iterator<Item = (usize, &'a str, &'a Value)> {
        let mut near = Vec::from_iter((0..self.members.len()).filter(|&at| {
            self.members[at].is == Presence::Existing && self.members[at].depth <= 2
        }));
        near.sort_by_key(|&at| (!self.is_named(at), self.members[at].depth));
        near.into_iter().flat_map(|at| {
            let filled = self.members[at]
                .row
                .iter()
                .filter(|(column, it)| is_filled(column, it));
            filled.map(move |(column, value)| (at, column.as_str(), value))
        })
    }

    pub fn is_now(&self, value: &Value) -> bool {
        is_during(value, &self.demo.period)
    }

    /// The column into which the job wrote a time on this day, or else one that it is near in
    /// another time zone.
    pub fn time_on(&self, day: i64) -> Option<String> {
        let distance = |it: &Written| {
            let time = times::wall_clock(it.value).filter(|_| !self.is_now(it.value))?;
            let outside = (day - time).max(time - (day + DAY - 1)).max(0);
            let slack = if times::is_date(it.value) {
                0
            } else {
                MAX_ZONE
            };
            (it.class == ColumnClass::Time && outside <= slack).then_some(outside)
        };
        let near = self.written().into_iter();
        let near = near.filter_map(|it| Some((distance(&it)?, it.column)));
        near.min_by_key(|(distance, _)| *distance).map(|(_, it)| it)
    }
}
