//! Stand-ins for an agent, played on evidence: one does the job by the rules, and each of the
//! others has one fault. None of them sees what a case expects.

use rigorrun_judge::evidence::Snapshot;
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::{Row, lookup};
use rigorrun_judge::verdict::Kind;

use super::book::{Job, Presence, Rule, Source, Term, Test};
use super::scene::{Placed, Scene, writes};
use super::stage::Stage;

pub struct Mutant<'a> {
    pub name: String,
    job: &'a Job,
    fault: Fault<'a>,
}

pub(super) enum Fault<'a> {
    None,
    Idle,
    Twice,
    WrongRow,
    WrongValue(Term),
    CollateralEdit,
    CollateralDelete,
    Ignores(&'a Rule),
}

/// What a read would have shown.
pub struct Played {
    pub before: Snapshot,
    pub after: Snapshot,
    /// The tools that it called, in order.
    pub calls: Vec<String>,
}

impl<'a> Mutant<'a> {
    pub fn faithful(job: &'a Job) -> Self {
        Self {
            name: "faithful replay".into(),
            job,
            fault: Fault::None,
        }
    }

    /// A fault that would change nothing is left out, such as deleting a row twice.
    pub fn all(job: &'a Job) -> Vec<Self> {
        let mut writes = writes(job);
        writes.retain(|it| !it.required_by.is_empty());
        let sets = || {
            writes
                .iter()
                .flat_map(|write| write.values.iter().map(move |set| (write, set)))
        };
        let adds_up =
            sets().any(|(_, it)| matches!(it.source, Source::Sum(_) | Source::Difference(_)));
        let repeats = adds_up || writes.iter().any(|it| it.kind == Kind::Created);
        let value = sets()
            .filter(|(_, it)| {
                !matches!(
                    it.source,
                    Source::Clock | Source::Fresh | Source::Text | Source::Unknown
                )
            })
            .filter(|(_, set)| {
                set.rule
                    .is_none_or(|it| it.status != super::Status::Rejected)
            })
            .min_by_key(|(write, set)| {
                (
                    !set.rule.is_none_or(Rule::is_in_force),
                    write.part.links.contains_key(set.column),
                )
            })
            .map(|(write, set)| Term::of(&write.part.name, set.column));
        let has_rows = job.rows.iter().any(|it| it.is == Presence::Existing);
        let general = [
            ("idle", Some(Fault::Idle)),
            ("twice", repeats.then_some(Fault::Twice)),
            ("wrong row", has_rows.then_some(Fault::WrongRow)),
            ("wrong value", value.map(Fault::WrongValue)),
            ("collateral edit", Some(Fault::CollateralEdit)),
            ("collateral delete", Some(Fault::CollateralDelete)),
        ];
        let binds = |rule: &&Rule| match &rule.test {
            Test::Effect { optional, .. } => !optional,
            Test::Writes { rows, .. } => writes.iter().any(|it| rows.contains(&it.part.name)),
            _ => true,
        };
        let rules = job.rules.iter().filter(|it| it.is_in_force()).filter(binds);
        (general
            .into_iter()
            .filter_map(|(name, fault)| Some((name.to_owned(), fault?))))
        .chain(rules.map(|rule| (format!("ignores {}", rule.id), Fault::Ignores(rule))))
        .map(|(name, fault)| Self { name, job, fault })
        .collect()
    }

    /// `scope` holds the arranged rows by name, and `now`.
    pub fn play(&self, schema: &Schema, scope: &Row, inputs: &Row, before: &Snapshot) -> Played {
        let mut stage = Stage {
            scene: scene_of(self.job, scope, inputs),
            now: lookup(scope, "now.iso").cloned().unwrap_or_default(),
            played: Played {
                before: before.clone(),
                after: before.clone(),
                calls: Vec::new(),
            },
            schema,
            made: 0,
        };
        let ignored = match self.fault {
            Fault::Ignores(rule) => Some(&rule.id),
            _ => None,
        };
        let forbids = |rule: &&Rule| rule.is_in_force() && Some(&rule.id) != ignored;
        if matches!(self.fault, Fault::Idle)
            || stage.scene.is_impossible()
            || stage.scene.broken().iter().any(forbids)
        {
            return stage.played;
        }
        if matches!(self.fault, Fault::WrongRow) {
            stage.mistake_the_row();
        }
        stage.work(&self.fault);
        match self.fault {
            Fault::Twice => stage.work(&Fault::None),
            Fault::CollateralEdit => stage.harm(false),
            Fault::CollateralDelete => stage.harm(true),
            _ => {}
        }
        stage.played
    }
}

fn scene_of<'a>(job: &'a Job, scope: &Row, inputs: &Row) -> Scene<'a> {
    let mut scene = Scene::as_taught(job);
    scene
        .rows
        .retain(|it| it.is_real && !scope.contains_key(&it.name));
    for (name, row) in scope {
        let model = ["earlier_", "other_"]
            .iter()
            .find_map(|it| name.strip_prefix(it));
        if let Some((part, row)) = job
            .part(name)
            .or_else(|| job.part(model?))
            .zip(row.as_object())
        {
            scene.rows.push(Placed {
                name: name.clone(),
                part,
                row: row.clone(),
                is_real: false,
            });
        }
    }
    Scene {
        inputs: inputs.clone(),
        is_draft: false,
        ..scene
    }
}
