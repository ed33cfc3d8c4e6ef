//! What the demonstrations leave open about a job's effect, so that no case checks it.

use rigorrun_judge::verdict::ChangeKind;

use super::describe::term;
use super::{Job, Rule, Status, Term, Test, ValueSource};
use crate::clone::is_amount;
use crate::job::value::number;
use crate::names::Name;

/// The evidence for a change that may be bookkeeping, and that a second demonstration would settle.
pub(crate) const NOTHING_FROM_TICKET: &str = "seen once, with nothing from the ticket in it";

/// A part of the job that an agent could get wrong, and still pass.
pub struct Unchecked {
    pub what: String,
    pub why: String,
    /// The undecided rule that would check it.
    pub rule: Option<String>,
}

impl Job {
    /// Suggests a second demonstration, if that could settle a rule about what the job does.
    pub fn advice(&self) -> Option<String> {
        let ids = Vec::from_iter(self.doubtful_rules().iter().map(|it| it.id.as_str()));
        (!ids.is_empty()).then(|| {
            format!(
                "One demonstration leaves {} in doubt, so no case checks that yet. Teach the same \
                 instruction again with other values, and what repeats becomes observed.",
                ids.join(", ")
            )
        })
    }

    pub fn unchecked(&self) -> Vec<Unchecked> {
        let mut found = Vec::from_iter(self.doubtful_rules().into_iter().map(|rule| Unchecked {
            what: format!("{} of {}", rule.id, self.id),
            why: format!("seen once, and undecided: {}", self.says(rule)),
            rule: Some(rule.id.clone()),
        }));
        for write in self
            .writes()
            .iter()
            .filter(|it| it.is_required() && !it.is_log)
        {
            for value in &write.values {
                let why = match value.source {
                    ValueSource::Unknown if is_amount(&Name::of(value.column)) => {
                        "no input or formula explains it, so any amount passes"
                    }
                    source
                        if self.may_be_added(
                            write.kind,
                            &write.template.name,
                            value.column,
                            source,
                        ) =>
                    {
                        "it was 0, so adding to it and replacing it look alike; teach the job on a row where it is not"
                    }
                    _ => continue,
                };
                let column = term(&Term::of(&write.template.name, value.column));
                found.push(Unchecked {
                    what: format!("{column} in {}", self.id),
                    why: why.into(),
                    rule: None,
                });
            }
        }
        found
    }

    /// Whether an update took a number from 0 to the ticket's amount.
    pub(super) fn may_be_added(
        &self,
        kind: ChangeKind,
        row: &str,
        column: &str,
        source: &ValueSource,
    ) -> bool {
        let was = self
            .template(row)
            .and_then(|it| number(it.values.get(column)?));
        let holds_amount = |name: &String| {
            let mut inputs = self.inputs.iter().filter(|it| it.name == *name);
            inputs.any(|it| {
                it.value
                    .as_ref()
                    .and_then(crate::job::value::amount)
                    .is_some()
            })
        };
        let is_given = match source {
            ValueSource::Input(input) | ValueSource::Amount { input, .. } => holds_amount(input),
            _ => false,
        };
        kind == ChangeKind::Updated && was == Some(0.0) && is_given
    }

    fn doubtful_rules(&self) -> Vec<&Rule> {
        let writes = self.writes();
        let is_required = |row: &String| {
            (writes.iter()).any(|it| it.template.name == *row && it.is_required() && !it.is_log)
        };
        let is_doubt = |rule: &&Rule| match &rule.test {
            _ if rule.status != Status::Inferred => false,
            Test::Writes { rows, .. } => rows.iter().any(is_required),
            _ => rule.evidence == NOTHING_FROM_TICKET,
        };
        self.rules.iter().filter(is_doubt).collect()
    }
}
