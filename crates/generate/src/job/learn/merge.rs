//! Merges a new demonstration into the rules. What is seen twice counts as observed, and the user's
//! decisions and edits are kept.

use std::collections::BTreeSet;

use rigorrun_judge::verdict::ChangeKind;
use serde_json::json;

use crate::job::fixture::CaseFixture;
use crate::job::rules::{Job, Rule, RulesFile, SignIn, Status, Test, ValueSource};

const CONTRADICTED: &str = "the latest demonstration";
const NOT_ALWAYS: &str = "missing from another demonstration";

/// Two rules with the same identity are versions of one rule, even if their thresholds and values
/// differ.
fn identity(job: &Job, test: &Test) -> String {
    let kind = json!(test)
        .as_object()
        .and_then(|it| it.keys().next().cloned());
    let about = match test {
        Test::Effect {
            kind,
            rows,
            optional,
        } => json!([
            kind,
            optional,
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
        for allowed in old
            .sign_in
            .iter()
            .cloned()
            .chain(vanished_bookkeeping(&old, &job))
        {
            if !job.sign_in.contains(&allowed) {
                job.sign_in.push(allowed);
            }
        }
        drop_varying_values(&old, &mut job);
        let mut new = std::mem::take(&mut job.rules);
        for rule in &old.rules {
            let is_same = |it: &Rule| identity(&job, &it.test) == identity(&old, &rule.test);
            let found = new.iter().position(is_same).map(|at| new.remove(at));
            job.rules
                .extend(merge_rule(rule, found, job.demonstrations));
        }
        if at.is_some() {
            doubt_new_effects(&mut new, &job.rules);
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

/// The writes that an earlier demonstration made without being required to, and the latest did not.
fn vanished_bookkeeping(old: &Job, new: &Job) -> Vec<SignIn> {
    let (earlier, latest) = (old.writes(), new.writes());
    let vanished = earlier.iter().filter(|write| {
        let table = &write.template.table;
        let is_repeated = latest
            .iter()
            .any(|it| (&it.template.table, it.kind) == (table, write.kind));
        !is_repeated && !write.is_required() && write.kind != ChangeKind::Deleted
    });
    let allowed = vanished.map(|write| {
        let updated = write
            .values
            .iter()
            .filter(|_| write.kind == ChangeKind::Updated);
        SignIn {
            table: write.template.table.clone(),
            kind: write.kind,
            fields: updated.map(|it| it.column.into()).collect(),
        }
    });
    allowed.collect()
}

/// A change that an earlier demonstration did without is not required, unless it holds an input.
fn doubt_new_effects(new: &mut [Rule], kept: &[Rule]) {
    if !kept.iter().any(|it| {
        matches!(
            it.test,
            Test::Effect {
                optional: false,
                ..
            }
        ) && it.is_in_force()
    }) {
        return;
    }
    for rule in new {
        let is_doubtful = match &rule.test {
            Test::Effect { rows, optional, .. } => {
                let mut sources = rows.values().flat_map(|it| it.values());
                !optional && sources.all(|it| it.inputs().is_empty())
            }
            Test::Logged { .. } => true,
            _ => false,
        };
        if is_doubtful {
            (rule.status, rule.evidence, rule.is_seen_once) =
                (Status::Inferred, NOT_ALWAYS.into(), false);
        }
    }
}

/// Two demonstrations measure an offset at different hours, so they agree only roughly.
fn agree(a: &ValueSource, b: &ValueSource) -> bool {
    match (a, b) {
        (ValueSource::Offset(a), ValueSource::Offset(b)) => {
            a.from == b.from && (a.seconds - b.seconds).abs() <= a.tolerance.max(b.tolerance)
        }
        _ => a == b,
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
        (Test::Writes { value: earlier, .. }, Test::Writes { value, .. })
            if agree(earlier, value) =>
        {
            new.seen_again(demonstrations);
        }
        (Test::Effect { .. } | Test::Logged { .. }, _)
            if old.evidence == NOT_ALWAYS && !old.is_decided() =>
        {
            (new.status, new.evidence, new.is_seen_once) =
                (Status::Inferred, NOT_ALWAYS.into(), false);
        }
        (Test::Effect { .. } | Test::Logged { .. }, _) if new.is_seen_once => {
            new.seen_again(demonstrations)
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

impl Rule {
    fn seen_again(&mut self, demonstration: usize) {
        if self.status == Status::Inferred {
            self.status = Status::Observed;
            self.evidence = format!("seen again in demonstration {demonstration}");
        }
    }
}

/// Where two demonstrations disagree about a value, any value is accepted.
fn drop_varying_values(old: &Job, job: &mut Job) {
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
        let Some(before) = before.filter(|it| !agree(it.source, value)) else {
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
