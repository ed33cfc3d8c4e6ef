//! What real rows show about the values that a new row should have.

use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use crate::access::Privilege;
use crate::names::{ENUMS, Name, REMOVED, is_in};
use crate::samples;

/// The model row: a recent one, and if possible neither deleted nor privileged.
pub(super) fn choose(rows: &[Row]) -> Option<&Row> {
    let oddities = Oddities::new(rows.first()?);
    rows.iter().min_by_key(|row| oddities.count(row))
}

/// Counts the signs that a row is deleted or privileged.
pub(crate) struct Oddities<'a> {
    /// The columns that are odd when they are set.
    flags: Vec<&'a String>,
    enums: Vec<&'a String>,
}

impl<'a> Oddities<'a> {
    /// `example` is any row of the table.
    pub fn new(example: &'a Row) -> Self {
        let (mut flags, mut enums) = (Vec::new(), Vec::new());
        for column in example.keys() {
            let name = Name::of(column);
            flags.extend(
                (name.has(REMOVED) || name.ends_in("admin superuser staff")).then_some(column),
            );
            enums.extend(name.ends_in(ENUMS).then_some(column));
        }
        Self { flags, enums }
    }

    pub fn count(&self, row: &Row) -> usize {
        let is_set =
            |column: &String| samples::cell(row, column).is_some_and(|it| it != false && it != 0);
        let has_odd_option = |column: &String| {
            let is_counted = self.flags.contains(&column) && is_set(column);
            !is_counted && samples::cell(row, column).is_some_and(|it| !is_ordinary(&text_of(it)))
        };
        self.flags.iter().filter(|it| is_set(it)).count()
            + self.enums.iter().filter(|it| has_odd_option(it)).count()
    }
}

/// The 0 or `false` that stands for "none" in a column where the application never writes null.
pub(crate) fn zero<'a>(rows: &'a [Row], column: &'a str) -> Option<&'a Value> {
    let values = || samples::values(rows, column);
    (values().find(|it| **it == 0 || **it == false)).filter(|_| values().count() == rows.len())
}

/// Whether a status or role is neither privileged nor a form of "deleted".
pub(super) fn is_ordinary(option: &str) -> bool {
    Privilege::of_role(&option.into()) == Privilege::None && !is_in(REMOVED, &option.to_lowercase())
}
