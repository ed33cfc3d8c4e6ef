//! The rows and inputs of one case, what the job would write there, and which rules that breaks.

use std::rc::Rc;

use rigorrun_judge::value::{Row, lookup};
use rigorrun_judge::verdict::Kind;
use serde_json::Value;

use super::book::{Job, Part, Presence, Rule, Source, Term, Test, When};
use super::history::{alike, from_number, is_given, is_set, number};
use crate::samples::is_moment;

/// One row that the job changes.
pub(super) struct Write<'a> {
    pub part: &'a Part,
    pub kind: Kind,
    pub is_log: bool,
    /// The rules by which an agent has to make it; none if it only may.
    pub required_by: Vec<&'a Rule>,
    pub values: Vec<Set<'a>>,
}

pub(super) struct Set<'a> {
    pub column: &'a str,
    pub source: &'a Source,
    /// Where the value has a rule of its own.
    pub rule: Option<&'a Rule>,
}

impl<'a> Write<'a> {
    pub fn source(&self, column: &str) -> Option<&'a Source> {
        (self.values.iter().find(|it| it.column == column)).map(|it| it.source)
    }
}

pub(super) fn writes(job: &Job) -> Vec<Write<'_>> {
    let mut writes = Vec::new();
    for rule in &job.rules {
        let Test::Effect {
            kind,
            rows,
            optional,
        } = &rule.test
        else {
            continue;
        };
        for (part, values) in rows
            .iter()
            .filter_map(|(name, it)| Some((job.part(name)?, it)))
        {
            let seen = values.iter().map(|(column, source)| Set {
                column,
                source,
                rule: None,
            });
            let doubtful = job.rules.iter().filter_map(|rule| match &rule.test {
                Test::Writes {
                    rows,
                    column,
                    value,
                } if rows.contains(&part.name) && !values.contains_key(column) => Some(Set {
                    column,
                    source: value,
                    rule: Some(rule),
                }),
                _ => None,
            });
            let logged = Test::Logged {
                row: part.name.clone(),
            };
            let logged = job.rules.iter().find(|it| it.test == logged);
            let mut required_by: Vec<_> = [rule].into_iter().chain(logged).collect();
            if !required_by.iter().all(|it| it.is_in_force()) || (*optional && logged.is_none()) {
                required_by.clear();
            }
            writes.push(Write {
                part,
                kind: *kind,
                is_log: *optional,
                required_by,
                values: seen.chain(doubtful).collect(),
            });
        }
    }
    writes
}

#[derive(Clone)]
pub(super) struct Scene<'a> {
    pub job: &'a Job,
    pub writes: Rc<Vec<Write<'a>>>,
    pub rows: Vec<Placed<'a>>,
    pub inputs: Row,
    /// Its rows are yet to be made, so a placeholder stands for each value that is not given.
    pub is_draft: bool,
}

#[derive(Clone)]
pub(super) struct Placed<'a> {
    pub name: String,
    /// The part that it plays, or is modelled on.
    pub part: &'a Part,
    pub row: Row,
    /// It is in the system already, and a case cannot alter it.
    pub is_real: bool,
}

impl<'a> Scene<'a> {
    /// The demonstration again, on rows that are yet to be made.
    pub fn as_taught(job: &'a Job) -> Self {
        let mut scene = Self {
            job,
            writes: Rc::new(writes(job)),
            rows: Vec::new(),
            inputs: Row::new(),
            is_draft: true,
        };
        for part in job.rows.iter().filter(|it| it.is == Presence::Existing) {
            scene.place(&part.name, part).is_real = !part.key.is_empty();
        }
        for placed in scene.rows.iter_mut().filter(|it| it.is_real) {
            placed.row.extend(placed.part.key.clone());
        }
        for input in &job.inputs {
            let fresh = || {
                format!(
                    "{{{{fresh.{}}}}}",
                    crate::names::Name::of(&input.name).ascii()
                )
            };
            let value = match (&input.names, &input.value) {
                (Some(term), _) => scene.reference(term),
                (_, Some(value)) => value.clone(),
                _ if input.like.is_some() => fresh().into(),
                _ => format!("As agreed, see note {}.", fresh()).into(),
            };
            scene.inputs.insert(input.name.clone(), value);
        }
        scene
    }

    /// How a row of a draft, or a ticket, refers to another row.
    pub fn reference(&self, term: &Term) -> Value {
        let known = self.job.part(&term.row).and_then(|part| {
            let through = part.links.get(&term.column).filter(|it| it.row != term.row);
            let through = through.map(|it| {
                self.job
                    .part(&it.row)
                    .and_then(|to| to.key.get(&it.column))
                    .cloned()
                    .unwrap_or(it.placeholder())
            });
            part.key.get(&term.column).cloned().or(through)
        });
        known.unwrap_or_else(|| term.placeholder())
    }

    pub fn place(&mut self, name: &str, part: &'a Part) -> &mut Placed<'a> {
        let mut row = Row::from_iter(
            part.links
                .iter()
                .map(|(column, to)| (column.clone(), self.reference(to))),
        );
        row.extend(part.values.clone());
        self.rows.push(Placed {
            name: name.into(),
            part,
            row,
            is_real: false,
        });
        self.rows.last_mut().expect("one was just added")
    }

    pub fn write(&self, row: &str) -> Option<&Write<'a>> {
        self.writes.iter().find(|it| it.part.name == row)
    }

    /// The write that gives a term its value, if the term means a value after the job.
    pub fn writer(&self, term: &Term) -> Option<&Write<'a>> {
        (self.write(&term.row)).filter(|it| it.kind == Kind::Created || term.is_new)
    }

    /// The inputs that identify a part's row, each with the column that it gives.
    pub fn naming(&self, row: &str) -> Vec<(&'a String, &'a Term)> {
        let named = self
            .job
            .inputs
            .iter()
            .filter_map(|it| Some((&it.name, it.names.as_ref()?)));
        named.filter(|(_, term)| term.row == row).collect()
    }

    /// The position of the row that plays a part: the one that an input names, if one does.
    pub fn find(&self, row: &str) -> Option<usize> {
        let Some(&(input, term)) = self.naming(row).first() else {
            return self.rows.iter().position(|it| it.name == row);
        };
        let (given, table) = (self.inputs.get(input)?, &self.job.part(row)?.table);
        self.rows.iter().position(|it| {
            it.part.table == *table
                && self
                    .cell(it, &term.column)
                    .is_some_and(|it| alike(&it, given))
        })
    }

    pub fn cell(&self, placed: &Placed, column: &str) -> Option<Value> {
        match lookup(&placed.row, column) {
            Some(value) => Some(value.clone()),
            None if placed.is_real && !self.job.picks => None,
            None if self.is_draft => Some(Term::of(&placed.name, column).placeholder()),
            None => Some(Value::Null),
        }
    }

    /// `None` is some value that cannot be foreseen.
    pub fn get(&self, term: &Term) -> Option<Value> {
        match self
            .writer(term)
            .map(|it| (it.source(&term.column), it.kind))
        {
            Some((Some(source), _)) => self.value(source),
            Some((None, Kind::Created)) => Some(Value::Null),
            _ => match self.find(&term.row) {
                Some(at) => self.cell(&self.rows[at], &term.column),
                None => Some(Value::Null),
            },
        }
    }

    pub fn value(&self, source: &Source) -> Option<Value> {
        let of = |both: &[Source; 2], apply: fn(f64, f64) -> f64| {
            let [a, b] = both.each_ref().map(|it| self.number(it));
            Some(from_number(apply(a?, b?)))
        };
        match source {
            Source::Input(name) => Some(
                self.inputs
                    .get(name)
                    .filter(|it| is_given(it))
                    .cloned()
                    .unwrap_or_default(),
            ),
            Source::From(term) => self.get(term),
            Source::Constant(value) => Some(value.clone()),
            Source::Sum(both) => of(both, |a, b| a + b),
            Source::Difference(both) => of(both, |a, b| a - b),
            Source::Product(both) => of(both, |a, b| a * b),
            Source::Clock | Source::Fresh | Source::Text | Source::Unknown => None,
        }
    }

    pub fn number(&self, source: &Source) -> Option<f64> {
        number(&self.value(source)?)
    }

    pub fn given(&self, term: &Term) -> Option<Value> {
        self.get(term).filter(is_given)
    }

    pub fn applies(&self, when: &When) -> bool {
        let value = self.given(when.field());
        match when {
            When::Above { threshold, .. } => value.and_then(|it| number(&it)) > number(threshold),
            When::Is { value: wanted, .. } => value.is_some_and(|it| alike(&it, wanted)),
        }
    }

    /// The rows that are there already, and agree with a new one in these columns.
    fn peers(&self, row: &str, columns: &[String]) -> Vec<&Placed<'a>> {
        let table = self.job.part(row).map(|it| &it.table);
        let agrees = |placed: &Placed, column: &String| {
            let both = self
                .given(&Term::of(row, column))
                .zip(self.cell(placed, column));
            both.is_some_and(|(new, old)| alike(&new, &old))
        };
        (self.rows.iter())
            .filter(|it| {
                Some(&it.part.table) == table && columns.iter().all(|column| agrees(it, column))
            })
            .collect()
    }

    /// With what earlier rows have drawn, where amounts are added up.
    pub fn drawn(&self, amount: &Source, per: Option<&String>) -> Option<f64> {
        let earlier = match (amount, per) {
            (Source::From(term), Some(per)) => {
                (self.peers(&term.row, std::slice::from_ref(per)).iter())
                    .filter_map(|it| number(it.row.get(&term.column)?))
                    .sum()
            }
            _ => 0.0,
        };
        Some(self.number(amount)? + earlier)
    }

    /// Whether doing the job here would break the rule.
    pub fn breaks(&self, test: &Test) -> bool {
        let both = |a, b| self.given(a).zip(self.given(b));
        match test {
            Test::Present { field, when } => {
                when.as_ref().is_none_or(|it| self.applies(it))
                    && self.get(field).is_some_and(|it| !is_set(&it))
            }
            Test::Absent { field } => self.given(field).is_some(),
            Test::OneOf { field, values, .. } => self
                .given(field)
                .is_some_and(|it| !values.iter().any(|value| alike(value, &it))),
            Test::Same { field, other } => both(field, other).is_some_and(|(a, b)| !alike(&a, &b)),
            Test::Differs { field, other } => {
                both(field, other).is_some_and(|(a, b)| alike(&a, &b))
            }
            Test::Once { row, per } => !self.peers(row, per).is_empty(),
            Test::AtMost { amount, limit, per } => {
                let both = self
                    .drawn(amount, per.as_ref())
                    .zip(self.get(limit).and_then(|it| number(&it)));
                both.is_some_and(|(amount, limit)| amount > limit + 1e-6)
            }
            Test::Effect { .. }
            | Test::Writes { .. }
            | Test::Logged { .. }
            | Test::Order { .. } => false,
        }
    }

    pub fn broken(&self) -> Vec<&'a Rule> {
        self.job
            .rules
            .iter()
            .filter(|it| self.breaks(&it.test))
            .collect()
    }

    /// Whether an input names no row, or is not the number or date that it has to be.
    pub fn is_impossible(&self) -> bool {
        self.job.inputs.iter().any(|input| {
            let Some(given) = self.inputs.get(&input.name).filter(|it| is_given(it)) else {
                return false;
            };
            match (&input.names, &input.value) {
                (Some(term), _) => self.find(&term.row).is_none(),
                (_, Some(Value::Number(_))) => !given.is_number(),
                (_, Some(Value::String(taught))) => {
                    is_moment(taught) && !given.as_str().is_some_and(is_moment)
                }
                _ => false,
            }
        })
    }
}
