//! The rules that say what a job does: which rows it changes, and what it writes in them.

mod arithmetic;
mod tracer;

use std::collections::BTreeMap;

use rigorrun_judge::value::{Row, changed_paths, lookup};
use serde_json::Value;

use super::ObservedChange;
use super::occurrences::Occurrences;
use super::related::RelatedRows;
use crate::job::rules::describe::with_commas;
use crate::job::rules::{Job, Rule, Status, Test, ValueSource};
use crate::job::value::{is_present, same_value};
use tracer::{MIN_OCCURRENCES, Tracer};

/// An observed rule for each table and kind of change, and then an inferred rule for each value
/// that one demonstration cannot establish.
pub(super) fn rules(
    related: &RelatedRows,
    occurrences: &Occurrences,
    job: &Job,
    inputs: &Row,
) -> Vec<Rule> {
    let tracer = Tracer {
        related,
        occurrences,
        job,
        inputs,
    };
    let mut effects = BTreeMap::<_, BTreeMap<_, _>>::new();
    let mut inferred = Vec::new();
    for (at, member) in related.members.iter().enumerate() {
        let (Some(change), Some(kind)) = (member.change, member.kind()) else {
            continue;
        };
        let mut observed = BTreeMap::new();
        for (path, source) in tracer.written_values(at, change) {
            match is_uncertain(&source) {
                true => tracer.infer(&mut inferred, at, path, source),
                false => drop(observed.insert(path, source)),
            }
        }
        let is_main = member.table == related.members[related.main_row].table;
        let group = (!is_main, related.is_log(at), member.table, kind);
        effects
            .entry(group)
            .or_default()
            .insert(job.rows[at].name.clone(), observed);
    }
    let effects = effects.into_iter().map(|((_, optional, _, kind), rows)| {
        let test = Test::Effect {
            kind,
            rows,
            optional,
        };
        Rule::new(Status::Observed, test, "seen in the demonstration".into())
    });
    effects.chain(inferred).collect()
}

/// A constant or free text may be different the next time.
fn is_uncertain(source: &ValueSource) -> bool {
    match source {
        ValueSource::Constant(_) | ValueSource::Text => true,
        ValueSource::Sum(both) | ValueSource::Difference(both) => both.iter().any(is_uncertain),
        _ => false,
    }
}

impl Tracer<'_> {
    /// Each path that a change wrote, with the source of its value.
    fn written_values(&self, at: usize, change: &ObservedChange) -> Vec<(String, ValueSource)> {
        let Some(new) = &change.new else {
            return Vec::new();
        };
        let paths = match &change.old {
            Some(old) => changed_paths(old, new),
            None => new
                .keys()
                .filter(|it| is_present(&new[*it]))
                .cloned()
                .collect(),
        };
        let traced = paths.into_iter().map(|path| {
            let source = match self.source(at, &path, lookup(new, &path).unwrap_or(&Value::Null)) {
                ValueSource::Clock => ValueSource::Clock,
                _ if change.old.is_some() && !change.deliberate.contains(&path) => {
                    ValueSource::Unknown
                }
                source => source,
            };
            (path, source)
        });
        traced.collect()
    }

    /// Adds a `writes` rule. Rows of one table that get the same value share one.
    fn infer(&self, rules: &mut Vec<Rule>, at: usize, path: String, source: ValueSource) {
        let template = &self.job.rows[at];
        for rule in rules.iter_mut() {
            if let Test::Writes {
                rows,
                column,
                value,
            } = &mut rule.test
                && (&*column, &*value) == (&path, &source)
                && self
                    .job
                    .template(&rows[0])
                    .is_some_and(|it| it.table == template.table)
            {
                rows.push(template.name.clone());
                return;
            }
        }
        let evidence = self.evidence(at, &path, &source);
        let test = Test::Writes {
            rows: vec![template.name.clone()],
            column: path,
            value: source,
        };
        rules.push(Rule::new(Status::Inferred, test, evidence));
    }

    fn evidence(&self, at: usize, column: &str, source: &ValueSource) -> String {
        let (values, table) = (
            self.occurrences.values(at, column),
            self.related.members[at].table,
        );
        let rows = self.occurrences.matched[at]
            .iter()
            .flat_map(|it| &it.rows)
            .flatten()
            .count();
        let agreeing = values.iter().flatten().filter(|it| match source {
            ValueSource::Constant(value) => same_value(it, value),
            _ => true,
        });
        match source {
            ValueSource::Constant(Value::Null)
            | ValueSource::Sum(_)
            | ValueSource::Difference(_) => "seen once".into(),
            _ if rows < MIN_OCCURRENCES => "seen once".into(),
            _ => format!(
                "seen once; {} of {} such rows of {table} agree",
                with_commas(agreeing.count()),
                with_commas(rows)
            ),
        }
    }
}
