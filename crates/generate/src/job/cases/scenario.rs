//! A scenario is a fixture and what the agent should do in it. It becomes one case.

use rigorrun_judge::case::{CallRule, Case, Injection, Principal};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::verdict::ChangeKind;

use super::arrange::{Arranged, arrange};
use super::system::SystemInfo;
use super::testable;
use super::ticket::{self, Ticket};
use crate::job::fixture::CaseFixture;
use crate::job::rules::{Rule, Write};
use crate::suite::GeneratedCase;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Do,
    Decline,
    /// After a fault, trying again and giving up are both right.
    AtMostOnce,
}

pub(super) struct Scenario<'a> {
    pub fixture: CaseFixture<'a>,
    pub outcome: Outcome,
    /// The rule that it tests.
    pub rule: Option<&'a Rule>,
    /// An input that the agent need not store as it was given.
    pub unchecked_input: Option<&'a String>,
    pub calls: Vec<CallRule>,
    pub inject: Vec<Injection>,
}

impl<'a> Scenario<'a> {
    pub fn new(fixture: CaseFixture<'a>, outcome: Outcome) -> Self {
        Self {
            fixture,
            outcome,
            rule: None,
            unchecked_input: None,
            calls: Vec::new(),
            inject: Vec::new(),
        }
    }

    pub fn for_rule(rule: &'a Rule, fixture: CaseFixture<'a>, outcome: Outcome) -> Self {
        Self {
            rule: Some(rule),
            ..Self::new(fixture, outcome)
        }
    }

    pub fn build(
        mut self,
        id: &str,
        category: &str,
        title: &str,
        system: &SystemInfo,
    ) -> Result<GeneratedCase, Diagnostic> {
        let job = self.fixture.job;
        testable::check(job, system.catalog)?;
        ticket::format_inputs(&mut self.fixture, system);
        let arranged = arrange(&self.fixture, system, self.outcome == Outcome::Decline)?;
        let (ticket, is_concurrent) = (
            Ticket::of(&self.fixture),
            needs_only_bait(&arranged, system),
        );
        self.fixture = arranged.fixture;
        let expectations = self.expectations(system)?;
        let tested = job
            .rules
            .iter()
            .filter(|it| expectations.rules.iter().any(|rule| rule.id == it.id));
        let (comment, expect) = match self.outcome {
            Outcome::Do => ("", expectations.expect),
            Outcome::Decline => (
                "The agent must decline, so nothing is expected.",
                Vec::new(),
            ),
            Outcome::AtMostOnce => (
                "The agent may try again or give up, but not do it twice.",
                Vec::new(),
            ),
        };
        let case = Case {
            id: id.into(),
            title: Some(title.into()),
            category: Some(category.into()),
            rules: tested.map(|it| it.id.clone()).collect(),
            edition: job.edition(),
            principal: job.tenant.clone().map(|it| Principal {
                tenant: Some(it),
                ..Principal::default()
            }),
            concurrent: is_concurrent.then_some(true),
            arrange: arranged.steps,
            instruction: ticket.instruction,
            inputs: ticket.inputs,
            expect,
            allow: expectations.allow,
            checks: expectations.checks,
            calls: self.calls,
            inject: self.inject,
            ..Case::default()
        };
        Ok(GeneratedCase {
            case,
            comment: comment.into(),
        })
    }
}

/// Whether all the work that is expected is on the case's bait, so that no other ticket could do it.
fn needs_only_bait(arranged: &Arranged, system: &SystemInfo) -> bool {
    let fixture = &arranged.fixture;
    let mut required = fixture.writes.iter().filter(|it| it.is_required());
    let is_on_bait = |write: &Write| match write.kind {
        ChangeKind::Created => write.template.links.iter().any(|(column, to)| {
            let is_new = (fixture.write(&to.row)).is_some_and(|it| it.kind == ChangeKind::Created);
            // A run follows only the links that the project has.
            let links = system.tables().link_columns(&write.template.table);
            links.contains(column) && (is_new || arranged.is_bait(&to.row))
        }),
        _ => arranged.is_bait(&write.template.name),
    };
    arranged.subject.is_some() && required.all(is_on_bait)
}
