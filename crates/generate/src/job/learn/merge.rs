//! Merges a new demonstration into the rules. What is seen twice counts as observed, and the user's
//! decisions and edits are kept.

use std::collections::BTreeSet;

use serde_json::json;

use crate::job::fixture::CaseFixture;
use crate::job::rules::{Job, Rule, RulesFile, Status, Test, ValueSource};

const CONTRADICTED: &str = "the latest demonstration";

/// Two rules with the same identity are versions of one rule, even if their thresholds and values
/// differ.
fn identity(job: &Job, test: &Test) -> String {
    let kind = json!(test)
        .as_object()
        .and_then(|it| it.keys().next().cloned());
    let about = match test {
        Test::Effect { kind, rows, .. } => json!([
            kind,
            rows.keys()
                .next()
                .and_then(|it| job.template(it))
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
        BTreeSet::from_iter(all)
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
        for sign_in in &old.sign_in {
            if !job.sign_in.contains(sign_in) {
                job.sign_in.push(sign_in.clone());
            }
        }
        drop_varying_constants(&old, &mut job);
        let mut new = std::mem::take(&mut job.rules);
        for rule in &old.rules {
            let is_same = |it: &Rule| identity(&job, &it.test) == identity(&old, &rule.test);
            let found = new.iter().position(is_same).map(|at| new.remove(at));
            job.rules
                .extend(merge_rule(rule, found, job.demonstrations));
        }
        self.assign_ids(&mut new, &job.rules);
        job.rules.extend(new);
        refresh_rules(&mut job);
        let at = at.unwrap_or(self.jobs.len());
        self.jobs.insert(at, job);
        at
    }

    /// `last_id` alone is not enough, since the user may have added rules by hand.
    fn assign_ids(&mut self, new: &mut [Rule], kept: &[Rule]) {
        let existing = self.rules().map(|(_, it)| it).chain(kept);
        let numbers = existing.filter_map(|it| it.id.strip_prefix('r')?.parse().ok());
        self.last_id = numbers.fold(self.last_id, usize::max);
        for rule in new {
            self.last_id += 1;
            rule.id = format!("r{}", self.last_id);
        }
    }
}

/// What becomes of an earlier rule, given its counterpart in the latest demonstration.
fn merge_rule(old: &Rule, new: Option<Rule>, demonstrations: usize) -> Option<Rule> {
    let is_edited = old.is_statement_edited() || old.is_test_edited();
    let is_observed_again = matches!(old.test, Test::Effect { .. }) && new.is_some();
    let is_kept = is_edited || (old.is_decided() && !is_observed_again);
    match new {
        Some(new) if is_kept && new.test == old.test => Some(Rule {
            evidence: new.evidence,
            exceptions: new.exceptions,
            ..old.clone()
        }),
        _ if is_kept => Some(old.clone()),
        new => new.map(|new| combined(old, new, demonstrations)),
    }
}

/// Writes the statements of new rules, and marks the rules that the latest demonstration broke.
fn refresh_rules(job: &mut Job) {
    let (mut rules, fixture) = (job.rules.clone(), CaseFixture::as_taught(job));
    for rule in &mut rules {
        if rule.statement.is_empty() {
            rule.statement = job.statement(&rule.test);
            rule.derived = rule.signature();
        }
        rule.exceptions.retain(|it| it != CONTRADICTED);
        rule.exceptions
            .extend(fixture.breaks(&rule.test).then(|| CONTRADICTED.into()));
    }
    job.rules = rules;
}

/// The new rule under the old one's id and decision, with what both demonstrations showed.
fn combined(old: &Rule, mut new: Rule, demonstrations: usize) -> Rule {
    new.id.clone_from(&old.id);
    if old.is_decided() {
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

/// A value that differs between two demonstrations is not a constant, so any value is accepted
/// there.
fn drop_varying_constants(old: &Job, job: &mut Job) {
    let earlier = old.writes();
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
        let write = earlier.iter().find(|it| rows.contains(&it.template.name));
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
                    .and_modify(|it| drop(it.insert(column.clone(), ValueSource::Unknown)));
            }
        }
    }
}
