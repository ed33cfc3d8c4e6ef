//! Simulated agents, for measuring whether a job's cases catch mistakes. One follows the rules, and
//! each of the others has one fault. None of them sees what a case expects.

mod mutation;
mod simulation;

use rigorrun_judge::evidence::Snapshot;
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::{Row, lookup};
use rigorrun_judge::verdict::ChangeKind;
use serde_json::Value;

use super::fixture::{CaseFixture, FixtureRow};
use super::rules::{Job, Presence, Rule, Status, Term, Test, ValueSource, Write};
use mutation::Mutation;
use simulation::Simulation;

pub use simulation::SimulatedRun;

pub struct Mutant<'a> {
    pub name: String,
    job: &'a Job,
    mutation: Mutation<'a>,
}

impl<'a> Mutant<'a> {
    pub fn faithful(job: &'a Job) -> Self {
        Self {
            name: "faithful replay".into(),
            job,
            mutation: Mutation::None,
        }
    }

    /// A fault that would change nothing is left out, such as deleting a row twice.
    pub fn all(job: &'a Job) -> Vec<Self> {
        let mut writes = job.writes();
        writes.retain(Write::is_required);
        let repeats = writes.iter().any(|write| {
            write.kind == ChangeKind::Created
                || write.values.iter().any(|it| it.source.is_cumulative())
        });
        let value = column_to_falsify(&writes, |it| !is_time(it));
        let date = column_to_falsify(&writes, is_time);
        let has_rows = job.rows.iter().any(|it| it.is == Presence::Existing);
        let general = [
            ("idle", Some(Mutation::Idle)),
            ("twice", repeats.then_some(Mutation::Twice)),
            ("wrong row", has_rows.then_some(Mutation::WrongRow)),
            ("wrong value", value.map(Mutation::WrongValue)),
            ("wrong date", date.map(Mutation::WrongValue)),
            ("collateral edit", Some(Mutation::CollateralEdit)),
            ("collateral delete", Some(Mutation::CollateralDelete)),
        ];
        let binds = |rule: &&Rule| match &rule.test {
            Test::Effect { optional, .. } => !optional,
            Test::Writes { rows, .. } => writes.iter().any(|it| rows.contains(&it.template.name)),
            _ => true,
        };
        let rules = job.rules.iter().filter(|it| it.is_in_force()).filter(binds);
        (general
            .into_iter()
            .filter_map(|(name, mutation)| Some((name.to_owned(), mutation?))))
        .chain(rules.map(|rule| (format!("ignores {}", rule.id), Mutation::Ignores(rule))))
        .map(|(name, mutation)| Self {
            name,
            job,
            mutation,
        })
        .collect()
    }

    /// `scope` holds the arranged rows by name, and `now`.
    pub fn simulate(
        &self,
        schema: &Schema,
        scope: &Row,
        inputs: &Row,
        before: &Snapshot,
    ) -> SimulatedRun {
        let mut simulation = Simulation {
            fixture: arranged_fixture(self.job, scope, inputs),
            now: lookup(scope, "now.iso").cloned().unwrap_or_default(),
            run: SimulatedRun {
                before: before.clone(),
                after: before.clone(),
                calls: Vec::new(),
            },
            schema,
            keys_used: 0,
        };
        let ignored = match self.mutation {
            Mutation::Ignores(rule) => Some(&rule.id),
            _ => None,
        };
        let forbids = |rule: &&Rule| rule.is_in_force() && Some(&rule.id) != ignored;
        if matches!(self.mutation, Mutation::Idle)
            || simulation.fixture.is_impossible()
            || simulation.fixture.broken_rules().iter().any(forbids)
        {
            return simulation.run;
        }
        if matches!(self.mutation, Mutation::WrongRow) {
            simulation.target_wrong_row();
        }
        simulation.do_job(&self.mutation);
        match self.mutation {
            Mutation::Twice => simulation.do_job(&Mutation::None),
            Mutation::CollateralEdit => simulation.damage_another_row(false),
            Mutation::CollateralDelete => simulation.damage_another_row(true),
            _ => {}
        }
        simulation.run
    }
}

fn is_time(source: &ValueSource) -> bool {
    matches!(source, ValueSource::Now | ValueSource::Offset(_))
}

/// A predictable value that the job writes: if possible, one that is in force, and neither a link
/// nor a timestamp.
fn column_to_falsify(writes: &[Write], is_wanted: fn(&ValueSource) -> bool) -> Option<Term> {
    let values = writes.iter().flat_map(|write| {
        write
            .values
            .iter()
            .map(move |assignment| (write, assignment))
    });
    let (write, assignment) = values
        .filter(|(_, it)| {
            it.source.is_predictable()
                && is_wanted(it.source)
                && it.rule.is_none_or(|it| it.status != Status::Rejected)
        })
        .min_by_key(|(write, it)| {
            (
                !it.rule.is_none_or(Rule::is_in_force),
                write.template.links.contains_key(it.column),
                *it.source == ValueSource::Now,
            )
        })?;
    Some(Term::of(&write.template.name, assignment.column))
}

/// The fixture with the rows that a case has actually arranged.
fn arranged_fixture<'a>(job: &'a Job, scope: &Row, inputs: &Row) -> CaseFixture<'a> {
    let mut fixture = CaseFixture::as_taught(job);
    fixture
        .rows
        .retain(|it| it.is_real && !scope.contains_key(&it.name));
    for (name, row) in scope {
        let model = ["earlier_", "other_"]
            .iter()
            .find_map(|it| name.strip_prefix(it));
        if let Some((template, row)) = job
            .template(name)
            .or_else(|| job.template(model?))
            .zip(row.as_object())
        {
            fixture.rows.push(FixtureRow {
                name: name.clone(),
                template,
                row: row.clone(),
                is_real: false,
            });
        }
    }
    CaseFixture {
        inputs: inputs.clone(),
        has_placeholders: false,
        now: lookup(scope, "now.unix")
            .and_then(Value::as_i64)
            .unwrap_or(fixture.now),
        ..fixture
    }
}
