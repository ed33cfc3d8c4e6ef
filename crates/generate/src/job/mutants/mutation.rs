//! The faults that a mutant can have.

use rigorrun_judge::value::{Row, lookup};
use serde_json::{Value, json};

use crate::job::fixture::CaseFixture;
use crate::job::rules::{Rule, Term, Test, ValueSource};
use crate::job::times::{self, DAY};
use crate::job::value::{from_number, number};

/// How far off a wrong time is: more than any time zone or way of counting days explains.
const WRONG_BY: i64 = 3 * DAY;

pub(super) enum Mutation<'a> {
    None,
    Idle,
    Twice,
    WrongRow,
    WrongValue(Term),
    CollateralEdit,
    CollateralDelete,
    Ignores(&'a Rule),
}

impl Mutation<'_> {
    /// Whether the mutant omits its write to this row.
    pub fn skips(&self, name: &String) -> bool {
        let Self::Ignores(rule) = self else {
            return false;
        };
        match &rule.test {
            Test::Effect { rows, .. } => rows.contains_key(name),
            Test::Logged { row } => row == name,
            _ => false,
        }
    }

    /// The column of this row that the mutant gets wrong, and what it writes there.
    pub fn wrong_value(
        &self,
        fixture: &CaseFixture,
        name: &String,
        row: &Row,
    ) -> Option<(&String, Value)> {
        let different = |column: &str| other_than(lookup(row, column).unwrap_or(&Value::Null));
        let test = match self {
            Self::WrongValue(term) if term.row == *name => {
                return Some((&term.column, different(&term.column)));
            }
            Self::Ignores(rule) => &rule.test,
            _ => return None,
        };
        // If no input decides a value, the only way to ignore a rule about it is to write another.
        let is_choice = |term: &Term| term.row == *name && is_agents_choice(fixture, term);
        match test {
            Test::Writes {
                rows,
                column,
                value,
            } if rows.contains(name) => match value {
                ValueSource::Text => Some((column, Value::Null)),
                _ => Some((column, different(column))),
            },
            Test::Present { field, when: None } if is_choice(field) => {
                Some((&field.column, Value::Null))
            }
            Test::Same { field, other } | Test::Differs { field, other } => {
                let (own, other) = [(field, other), (other, field)]
                    .into_iter()
                    .find(|(it, _)| is_choice(it))?;
                let in_row = row.get(&other.column).filter(|_| other.row == *name);
                let same = in_row
                    .cloned()
                    .or(fixture.get(other))
                    .filter(|_| matches!(test, Test::Differs { .. }));
                Some((&own.column, same.unwrap_or_else(|| different(&own.column))))
            }
            _ => None,
        }
    }
}

/// Whether the job writes this column, and the ticket does not dictate the value.
fn is_agents_choice(fixture: &CaseFixture, term: &Term) -> bool {
    fixture
        .writer(term)
        .is_some_and(|write| match write.source(&term.column) {
            Some(ValueSource::Input(_)) => false,
            Some(ValueSource::From(from)) => {
                fixture.inputs_naming(&from.row).is_empty() || fixture.is_link(from)
            }
            _ => true,
        })
}

fn other_than(value: &Value) -> Value {
    if let Some(time) = times::seconds(value) {
        return times::filled(&times::after_now(WRONG_BY, value), time);
    }
    match (value, number(value)) {
        (Value::Bool(flag), _) => json!(!flag),
        (_, Some(it)) => from_number(it + 1.0),
        _ => json!("something else"),
    }
}
