//! Taught jobs, from a demonstration on a small database to rules, cases and mutants.

mod bookkeeping;
mod cases;
mod effect;
mod merging;
mod mining;
mod mutants;
mod shop;
mod times;

use std::collections::BTreeSet;

use rigorrun_generate::job::{
    Demonstration, History, Job, LearnError, ObservedChange, RulesFile, Status,
};
use rigorrun_judge::schema::Tenancy;
use rigorrun_judge::value::{Row, changed_paths};
use serde_json::Value;

use crate::support::Database;

/// 2027-01-04 10:17:23 UTC.
const NOW: i64 = 1_799_057_843;

/// A demonstration in progress.
struct Lesson {
    database: Database,
    demonstration: Demonstration,
}

fn row(value: Value) -> Row {
    serde_json::from_value(value).unwrap()
}

impl Lesson {
    fn new(database: Database, instruction: &str, inputs: Value) -> Self {
        let demonstration = Demonstration {
            instruction: instruction.into(),
            inputs: row(inputs),
            unchecked: BTreeSet::new(),
            tenant: None,
            period: NOW - 60..=NOW,
            calls: Vec::new(),
            changes: Vec::new(),
            touches: Vec::new(),
        };
        Self {
            database,
            demonstration,
        }
    }

    fn insert(self, table: &str, values: Value) -> Self {
        self.change(table, None, |_| Some(row(values)))
    }

    fn update(self, table: &str, id: u64, values: Value) -> Self {
        self.change(table, Some(id), |old| {
            Some(old.into_iter().flatten().chain(row(values)).collect())
        })
    }

    fn delete(self, table: &str, id: u64) -> Self {
        self.change(table, Some(id), |_| None)
    }

    fn change(
        mut self,
        table: &str,
        id: Option<u64>,
        edit: impl FnOnce(Option<Row>) -> Option<Row>,
    ) -> Self {
        let rows = self.database.samples.get_mut(table).unwrap();
        let old = id.map(|id| rows.remove(rows.iter().position(|it| it["id"] == id).unwrap()));
        let new = edit(old.clone());
        rows.extend(new.clone());
        let both = old.as_ref().zip(new.as_ref());
        let deliberate = both
            .map(|(old, new)| changed_paths(old, new))
            .unwrap_or_default();
        self.demonstration.changes.push(ObservedChange {
            table: table.into(),
            old,
            new,
            deliberate,
        });
        self
    }

    /// Adds it to `file`, and returns the database as the demonstration left it.
    fn teach(self, file: &mut RulesFile) -> Database {
        self.try_to_teach(file).unwrap()
    }

    fn try_to_teach(self, file: &mut RulesFile) -> Result<Database, LearnError> {
        let (database, tenancy) = (self.database, Tenancy::default());
        let insertable = BTreeSet::from_iter(database.catalog.keys().cloned());
        let history = History::new(&database.catalog, &tenancy, &insertable, &database.samples);
        file.learn(self.demonstration, &history)?;
        Ok(database)
    }

    fn job(self) -> Job {
        let mut file = RulesFile::default();
        self.teach(&mut file);
        file.jobs.remove(0)
    }
}

fn confirm_all(job: &mut Job) {
    for rule in job
        .rules
        .iter_mut()
        .filter(|it| it.status == Status::Inferred)
    {
        rule.status = Status::Confirmed;
    }
}

/// Of the rule that has these words, or `none`.
fn status_of(job: &Job, words: &str) -> String {
    println!("{}", statements(job));
    let rule = job.rules.iter().find(|it| it.statement.contains(words));
    rule.map_or("none".into(), |it| it.status.to_string())
}

fn statements(job: &Job) -> String {
    let lines = job
        .rules
        .iter()
        .map(|it| format!("{} {}: {}\n", it.id, it.status, job.says(it)));
    lines.collect()
}
