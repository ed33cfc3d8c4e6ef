//! Finds the mistakes that editing can introduce into `rules.yaml`.

use std::collections::BTreeSet;

use rigorrun_judge::case::{Place, Problem};
use rigorrun_judge::suggest;
use rigorrun_judge::value::text_of;
use serde_json::Value;

use super::{Job, Presence, RulesFile, Test, ValueSource};
use crate::names::is_identifier;

impl RulesFile {
    /// The place counts from the document's root.
    pub fn check(&self) -> Result<(), Problem> {
        let mut ids = BTreeSet::new();
        for (at, job) in self.jobs.iter().enumerate() {
            let place = Place::default().then(0).then("jobs").then(at);
            if !is_identifier(&job.id.replace(|c: char| c.is_ascii_digit(), "_")) {
                let message = "a job's id holds only letters, digits and `_`".into();
                return Err(Problem {
                    place: place.then("id"),
                    message,
                });
            }
            for (at, rule) in job.rules.iter().enumerate() {
                let (key, message) =
                    match job.mistake_in(&rule.test).filter(|_| rule.is_test_edited()) {
                        _ if !ids.insert(&rule.id) => {
                            ("id", "two rules have this id; rename one".into())
                        }
                        Some(message) => ("test", message),
                        None => continue,
                    };
                return Err(Problem {
                    place: place.then("rules").then(at).then(key),
                    message,
                });
            }
        }
        Ok(())
    }
}

impl Job {
    /// What is wrong with a test that the user has edited.
    fn mistake_in(&self, test: &Test) -> Option<String> {
        if let Some(message) = self.misspelt_value(test) {
            return Some(message);
        }
        let sources: Vec<&ValueSource> = match test {
            Test::Effect { rows, .. } => rows.values().flat_map(|it| it.values()).collect(),
            Test::Writes { value, .. } => vec![value],
            _ => Vec::new(),
        };
        let read = Vec::from_iter(sources.iter().flat_map(|it| it.terms()));
        let is_created = |row: &str| {
            self.template(row)
                .is_some_and(|it| it.is == Presence::Created)
        };
        // A time may be counted from another that the job writes, since that is checked afterwards.
        let computed = (sources.iter()).filter(|it| !matches!(it, ValueSource::Offset(_)));
        if computed
            .flat_map(|it| it.terms())
            .any(|it| it.is_new || (is_created(&it.row) && test.terms().contains(it)))
        {
            return Some("a value cannot come from itself, or from a `new` one".into());
        }
        let mut terms = test.terms().into_iter().chain(read.into_iter().cloned());
        let unknown = terms.find(|it| self.template(&it.row).is_none())?;
        let fix = suggest::instead(&unknown.row, self.rows.iter().map(|it| &it.name));
        Some(format!("the job has no row `{}`; {fix}", unknown.row))
    }

    /// A `oneOf` value that differs from a stored one only in case or spacing would never match.
    fn misspelt_value(&self, test: &Test) -> Option<String> {
        let Test::OneOf {
            field,
            values,
            others,
        } = test
        else {
            return None;
        };
        let taught = self
            .template(&field.row)
            .and_then(|it| it.values.get(&field.column));
        let known = Vec::from_iter(others.iter().chain(taught));
        let folded = |it: &Value| text_of(it).trim().to_lowercase();
        values
            .iter()
            .filter(|it| !known.contains(it))
            .find_map(|value| {
                let stored = known.iter().find(|it| folded(it) == folded(value))?;
                Some(format!("the system writes {value} as {stored}; use that"))
            })
    }
}
