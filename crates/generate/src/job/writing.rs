//! `rules.yaml` as text, and the mistakes that an edit can put in it.

use std::collections::BTreeSet;

use rigorrun_judge::case::{Place, Problem};
use rigorrun_judge::suggest;
use rigorrun_judge::value::text_of;
use serde_json::Value;

use super::book::{Job, RulesFile, Source, Test};

impl RulesFile {
    /// The place counts from the document's root.
    pub fn check(&self) -> Result<(), Problem> {
        let mut ids = BTreeSet::new();
        for (at, job) in self.jobs.iter().enumerate() {
            let place = Place::default().then(0).then("jobs").then(at);
            if !crate::names::is_identifier(&job.id.replace(|c: char| c.is_ascii_digit(), "_")) {
                let message = "a job's id holds only letters, digits and `_`".into();
                return Err(Problem {
                    place: place.then("id"),
                    message,
                });
            }
            for (at, rule) in job.rules.iter().enumerate() {
                let (key, message) = match job.fault(&rule.test).filter(|_| rule.edits().1) {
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
    fn fault(&self, test: &Test) -> Option<String> {
        if let Test::OneOf {
            field,
            values,
            others,
        } = test
        {
            let taught = (self.part(&field.row)).and_then(|it| it.values.get(&field.column));
            let known = || others.iter().chain(taught);
            for value in values
                .iter()
                .filter(|it| !known().any(|known| known == *it))
            {
                let folded = |it: &Value| text_of(it).trim().to_lowercase();
                if let Some(stored) = known().find(|it| folded(it) == folded(value)) {
                    return Some(format!("the system writes {value} as {stored}; use that"));
                }
            }
        }
        let sources: Vec<&Source> = match test {
            Test::Effect { rows, .. } => rows.values().flat_map(|it| it.values()).collect(),
            Test::Writes { value, .. } => vec![value],
            _ => Vec::new(),
        };
        let read: Vec<_> = sources.iter().flat_map(|it| it.terms()).collect();
        let is_written = |row: &str| {
            self.part(row)
                .is_some_and(|it| it.is == super::book::Presence::Created)
        };
        if read
            .iter()
            .any(|it| it.is_new || (is_written(&it.row) && test.terms().contains(it)))
        {
            return Some("a value cannot come from itself, or from a `new` one".into());
        }
        let unknown = test
            .terms()
            .into_iter()
            .chain(read.into_iter().cloned())
            .find(|it| self.part(&it.row).is_none())?;
        let fix = suggest::instead(&unknown.row, self.rows.iter().map(|it| &it.name));
        Some(format!("the job has no row `{}`; {fix}", unknown.row))
    }
}
