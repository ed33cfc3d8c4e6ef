//! The changes that a job makes, collected from its effect rules.

use std::collections::BTreeMap;

use rigorrun_judge::verdict::ChangeKind;

use super::{Job, RowTemplate, Rule, Status, Test, ValueSource};

/// One row that the job changes.
pub(crate) struct Write<'a> {
    pub template: &'a RowTemplate,
    pub kind: ChangeKind,
    pub is_log: bool,
    /// The rules that require it. Empty if the agent merely may make it.
    pub required_by: Vec<&'a Rule>,
    pub values: Vec<Assignment<'a>>,
}

pub(crate) struct Assignment<'a> {
    pub column: &'a str,
    pub source: &'a ValueSource,
    /// The value's own `writes` rule, if it has one.
    pub rule: Option<&'a Rule>,
}

impl<'a> Write<'a> {
    pub fn source(&self, column: &str) -> Option<&'a ValueSource> {
        (self.values.iter().find(|it| it.column == column)).map(|it| it.source)
    }

    pub fn is_required(&self) -> bool {
        !self.required_by.is_empty()
    }
}

impl Job {
    pub(crate) fn writes(&self) -> Vec<Write<'_>> {
        let mut writes = Vec::new();
        for rule in &self.rules {
            let Test::Effect {
                kind,
                rows,
                optional,
            } = &rule.test
            else {
                continue;
            };
            for (template, values) in rows
                .iter()
                .filter_map(|(name, it)| Some((self.template(name)?, it)))
            {
                // A value that the user has confirmed is checked, whatever history says of it.
                let is_confirmed =
                    |it: &Assignment| it.rule.is_some_and(|it| it.status == Status::Confirmed);
                let is_overruled = |column: &String| {
                    values[column] == ValueSource::Unknown
                        && self
                            .inferred_values(template)
                            .any(|it| it.column == column && is_confirmed(&it))
                };
                let values = BTreeMap::from_iter(
                    values
                        .iter()
                        .filter(|(it, _)| !is_overruled(it))
                        .map(|(column, it)| (column.as_str(), it)),
                );
                let observed = values.iter().map(|(&column, &source)| Assignment {
                    column,
                    source,
                    rule: None,
                });
                let inferred = self
                    .inferred_values(template)
                    .filter(|it| !values.contains_key(it.column));
                writes.push(Write {
                    template,
                    kind: *kind,
                    is_log: *optional,
                    required_by: self.requiring_rules(rule, template, *optional),
                    values: observed.chain(inferred).collect(),
                });
            }
        }
        writes
    }

    /// The values of a row that have a `writes` rule of their own.
    fn inferred_values<'a>(
        &'a self,
        template: &'a RowTemplate,
    ) -> impl Iterator<Item = Assignment<'a>> {
        self.rules.iter().filter_map(|rule| match &rule.test {
            Test::Writes {
                rows,
                column,
                value,
            } if rows.contains(&template.name) => Some(Assignment {
                column,
                source: value,
                rule: Some(rule),
            }),
            _ => None,
        })
    }

    /// A write is required if its effect rule is in force. A log entry needs a `logged` rule as well.
    fn requiring_rules<'a>(
        &'a self,
        effect: &'a Rule,
        template: &RowTemplate,
        is_log: bool,
    ) -> Vec<&'a Rule> {
        let logged = Test::Logged {
            row: template.name.clone(),
        };
        let logged = self.rules.iter().find(|it| it.test == logged);
        let rules = Vec::from_iter([effect].into_iter().chain(logged));
        let is_required = rules.iter().all(|it| it.is_in_force()) && (!is_log || logged.is_some());
        if is_required { rules } else { Vec::new() }
    }
}
