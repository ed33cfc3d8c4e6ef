//! Teaching again: what is seen twice is firmer, and the user's decisions and edits stay.

use serde_json::json;

use super::book::{Job, Rule, RulesFile, Source, Status, Test};
use super::scene::{Scene, writes};

const CONTRADICTED: &str = "the latest demonstration";

/// What makes two rules the same rule, whatever their numbers and values.
fn identity(job: &Job, test: &Test) -> String {
    let kind = json!(test)
        .as_object()
        .and_then(|it| it.keys().next().cloned());
    let about = match test {
        Test::Effect { kind, rows, .. } => json!([
            kind,
            rows.keys()
                .next()
                .and_then(|it| job.part(it))
                .map(|it| &it.table)
        ]),
        Test::Logged { .. } | Test::Order { .. } => json!(test),
        _ => {
            let mut terms = Vec::from_iter(test.terms().into_iter().map(String::from));
            terms.sort();
            json!(terms)
        }
    };
    json!([kind, about]).to_string()
}

fn is_same_job(old: &Job, new: &Job) -> bool {
    let outline = |job: &Job| {
        let effects = job
            .rules
            .iter()
            .filter(|it| matches!(it.test, Test::Effect { .. }));
        let inputs = job.inputs.iter().map(|it| it.name.clone());
        let all = effects.map(|it| identity(job, &it.test)).chain(inputs);
        std::collections::BTreeSet::from_iter(all)
    };
    old.instruction == new.instruction || (old.id == new.id && outline(old) == outline(new))
}

impl RulesFile {
    pub(super) fn merge(&mut self, mut job: Job) -> usize {
        let at = self.jobs.iter().position(|old| is_same_job(old, &job));
        let old = at.map(|at| self.jobs.remove(at)).unwrap_or_default();
        job.demonstrations += old.demonstrations;
        if at.is_some() {
            job.id.clone_from(&old.id);
        }
        while self.jobs.iter().any(|it| it.id == job.id) {
            job.id += "_2";
        }
        for trace in &old.sign_in {
            if !job.sign_in.contains(trace) {
                job.sign_in.push(trace.clone());
            }
        }
        free_what_varies(&old, &mut job);
        let mut new = std::mem::take(&mut job.rules);
        let mut kept = Vec::new();
        for rule in &old.rules {
            let found = new
                .iter()
                .position(|it| identity(&job, &it.test) == identity(&old, &rule.test));
            let found = found.map(|at| new.remove(at));
            let is_decided = matches!(rule.status, Status::Confirmed | Status::Rejected);
            let is_edited = rule.edits() != (false, false);
            let is_effect = matches!(rule.test, Test::Effect { .. });
            let is_kept = is_edited || (is_decided && !(is_effect && found.is_some()));
            kept.extend(match found {
                Some(found) if is_kept && found.test == rule.test => Some(Rule {
                    evidence: found.evidence,
                    exceptions: found.exceptions,
                    ..rule.clone()
                }),
                _ if is_kept => Some(rule.clone()),
                found => found.map(|found| sharpened(rule, found, job.demonstrations)),
            });
        }
        let highest = self
            .rules()
            .map(|(_, it)| it)
            .chain(&kept)
            .filter_map(|it| it.id.strip_prefix('r')?.parse().ok());
        self.last_id = highest.fold(self.last_id, usize::max);
        for rule in &mut new {
            self.last_id += 1;
            rule.id = format!("r{}", self.last_id);
        }
        job.rules = [kept, new].concat();
        let (mut rules, shown) = (job.rules.clone(), Scene::as_taught(&job));
        for rule in &mut rules {
            if rule.statement.is_empty() {
                rule.statement = job.statement(&rule.test);
                rule.derived = rule.signature();
            }
            rule.exceptions.retain(|it| it != CONTRADICTED);
            rule.exceptions
                .extend(shown.breaks(&rule.test).then(|| CONTRADICTED.into()));
        }
        job.rules = rules;
        let at = at.unwrap_or(self.jobs.len());
        self.jobs.insert(at, job);
        at
    }
}

fn sharpened(old: &Rule, mut new: Rule, demonstrations: usize) -> Rule {
    new.id.clone_from(&old.id);
    if matches!(old.status, Status::Confirmed | Status::Rejected) {
        new.status = old.status;
    }
    match (&old.test, &mut new.test) {
        (Test::Writes { .. }, test) if *test == old.test => {
            new.status = Status::Observed;
            new.evidence = format!("seen again in demonstration {demonstrations}");
        }
        (
            Test::OneOf {
                values: earlier, ..
            },
            Test::OneOf { values, others, .. },
        ) if new.is_seen_once => {
            values.retain(|it| !earlier.contains(it));
            values.splice(0..0, earlier.iter().cloned());
            others.retain(|it| !values.contains(it));
        }
        _ => {}
    }
    new
}

/// A value that two demonstrations do not share is no constant.
fn free_what_varies(old: &Job, job: &mut Job) {
    let earlier = writes(old);
    let mut varying = Vec::new();
    job.rules.retain(|rule| {
        let Test::Writes {
            rows,
            column,
            value,
        } = &rule.test
        else {
            return true;
        };
        let write = earlier.iter().find(|it| rows.contains(&it.part.name));
        let before = write.and_then(|it| it.values.iter().find(|it| it.column == column));
        let Some(before) = before.filter(|it| it.source != value) else {
            return true;
        };
        if before.rule.is_none_or(|it| it.status != Status::Confirmed) {
            varying.extend(rows.iter().map(|row| (row.clone(), column.clone())));
        }
        false
    });
    for rule in &mut job.rules {
        if let Test::Effect { rows, .. } = &mut rule.test {
            for (row, column) in &varying {
                rows.entry(row.clone())
                    .and_modify(|it| drop(it.insert(column.clone(), Source::Unknown)));
            }
        }
    }
}
