//! The rules that say what a job does: which rows it changes, and what it writes in them.

mod arithmetic;
mod inputs;
mod offsets;
mod tracer;

use std::collections::BTreeMap;

use rigorrun_judge::verdict::ChangeKind;

use super::occurrences::Occurrences;
use super::related::{RelatedRows, Written};
use crate::job::history::ColumnClass;
use crate::job::rules::describe::with_commas;
use crate::job::rules::{Job, NOTHING_FROM_TICKET, Rule, Status, Test, ValueSource};
use crate::job::value::is_set;
use tracer::{Support, Traced, Tracer};

/// A rule for each table and kind of change, and then one for each value that is a constant, free
/// text or a time to come, or that nothing has borne out.
pub(super) fn rules(related: &RelatedRows, occurrences: &Occurrences, job: &Job) -> Vec<Rule> {
    let tracer = Tracer::new(related, occurrences, job);
    let mut effects = BTreeMap::<_, BTreeMap<_, _>>::new();
    let mut separate = Vec::new();
    for (at, member) in related.members.iter().enumerate() {
        let Some(kind) = member.kind() else {
            continue;
        };
        let written = related.written_in(at);
        let traced = Vec::from_iter(written.iter().map(|it| tracer.trace(it)));
        let role = tracer.role(at, kind, &traced);
        let (mut values, is_feed) = (BTreeMap::new(), related.is_feed(at));
        for (written, traced) in written.into_iter().zip(traced) {
            let is_default =
                !is_set(written.value) && matches!(traced.support, Support::History(..));
            let source = match has_own_rule(&traced) {
                _ if role == Role::Counter || is_default => traced.source,
                // Of a log entry, only what kind of entry it is deserves a ruling.
                true if related.is_log(at)
                    && (is_feed
                        || !written.value.is_string()
                        || written.class != ColumnClass::Enum) =>
                {
                    continue;
                }
                true => {
                    tracer.add_rule(&mut separate, written, traced);
                    continue;
                }
                false => traced.source,
            };
            values.insert(written.column, source);
        }
        let is_main = member.table == related.members[related.main_row].table;
        let group = (role, !is_main, related.is_log(at), member.table, kind);
        (effects.entry(group).or_default()).insert(job.rows[at].name.clone(), values);
    }
    let effects = (effects.into_iter()).map(|((role, _, optional, _, kind), rows)| {
        let test = Test::Effect {
            kind,
            rows,
            optional,
        };
        role.rule(test)
    });
    effects.chain(separate).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Certain,
    /// It may be the application's bookkeeping, or someone else's work.
    Doubtful,
    /// Another demonstration would move it too, whoever keeps it.
    Counter,
}

impl Role {
    fn rule(self, test: Test) -> Rule {
        let (status, evidence) = match self {
            Self::Certain => (Status::Observed, "seen in the demonstration"),
            Self::Doubtful => (Status::Inferred, NOTHING_FROM_TICKET),
            Self::Counter => (
                Status::Inferred,
                "only counters moved, which may be bookkeeping",
            ),
        };
        Rule {
            is_seen_once: self == Self::Doubtful,
            ..Rule::new(status, test, evidence.into())
        }
    }
}

fn has_own_rule(traced: &Traced) -> bool {
    let is_from_ticket = !traced.source.inputs().is_empty();
    traced.support == Support::None
        || match traced.source {
            ValueSource::Constant(_) | ValueSource::Text => true,
            ValueSource::Offset(_) => !is_from_ticket,
            _ => false,
        }
}

impl Tracer<'_> {
    fn role(&self, at: usize, kind: ChangeKind, traced: &[Traced]) -> Role {
        let (related, member) = (self.related, &self.related.members[at]);
        let is_own = |at: usize| at == related.main_row || related.is_named(at);
        let is_borne_out = |it: &Traced| match it.support {
            Support::None => false,
            Support::History(..) => true,
            Support::Plain => !it.source.inputs().is_empty(),
        };
        let is_certain = match kind {
            _ if at == related.main_row => true,
            ChangeKind::Created => true,
            ChangeKind::Deleted => {
                let is_deleted = |it: usize| related.members[it].kind() == Some(kind);
                let mut parents = member.links.values().map(|(parent, _)| *parent);
                related.reached_from_ticket()[at] || parents.any(|it| is_own(it) || is_deleted(it))
            }
            ChangeKind::Updated if related.only_counts(at) => return Role::Counter,
            ChangeKind::Updated => {
                let is_job = |to: usize| is_own(to) || related.members[to].change.is_some();
                is_own(at)
                    || traced.iter().any(is_borne_out)
                    || member.new_links.values().any(|(to, _)| is_job(*to))
            }
        };
        match is_certain || self.is_changed_like_main_row(at) {
            true => Role::Certain,
            false => Role::Doubtful,
        }
    }

    /// Whether the ticket leads to it, and it got the same update as the main row: it is another of
    /// "all her appointments".
    fn is_changed_like_main_row(&self, at: usize) -> bool {
        let related = self.related;
        let [own, main] = [at, related.main_row].map(|it| &related.members[it]);
        let update = |at: usize| {
            let written = related
                .written_in(at)
                .into_iter()
                .filter(|it| it.is_deliberate);
            Vec::from_iter(
                written.map(|it| (it.column, Some(it.value).filter(|it| !related.is_now(it)))),
            )
        };
        (own.table, own.kind()) == (main.table, main.kind())
            && !related.is_named(related.main_row)
            && related.reached_from_ticket()[at]
            && update(at) == update(related.main_row)
    }

    /// Adds a `writes` rule. Rows of one table that get the same value share one.
    fn add_rule(&self, rules: &mut Vec<Rule>, written: Written, traced: Traced) {
        let template = &self.job.rows[written.member];
        for rule in rules.iter_mut() {
            if let Test::Writes {
                rows,
                column,
                value,
            } = &mut rule.test
                && (&*column, &*value) == (&written.column, &traced.source)
                && (self.job.template(&rows[0])).is_some_and(|it| it.table == template.table)
            {
                rows.push(template.name.clone());
                return;
            }
        }
        let (status, evidence) = match traced.support {
            Support::Plain => (Status::Observed, "the ticket says so".into()),
            Support::None => (Status::Inferred, "seen once".into()),
            Support::History(held, all) => {
                let (held, all, table) = (with_commas(held), with_commas(all), &template.table);
                let evidence = format!("{held} of {all} such rows of {table} agree");
                (Status::Observed, evidence)
            }
        };
        let test = Test::Writes {
            rows: vec![template.name.clone()],
            column: written.column,
            value: traced.source,
        };
        rules.push(Rule::new(status, test, evidence));
    }
}
