//! A scenario is a fixture and what the agent should do in it. It becomes one case.

use rigorrun_judge::case::{CallRule, Case, Injection, Principal};
use rigorrun_judge::diagnostic::Diagnostic;

use super::system::SystemInfo;
use super::{arrange, testable};
use crate::job::fixture::CaseFixture;
use crate::job::rules::{Rule, ValueSource};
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
    /// A value that the agent need not store as it was given.
    pub unchecked_value: Option<ValueSource>,
    pub calls: Vec<CallRule>,
    pub inject: Vec<Injection>,
}

impl<'a> Scenario<'a> {
    pub fn new(fixture: CaseFixture<'a>, outcome: Outcome) -> Self {
        Self {
            fixture,
            outcome,
            rule: None,
            unchecked_value: None,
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
        arrange::format_inputs(&mut self.fixture, system);
        let steps = arrange::steps(&self.fixture, system)?;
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
            arrange: steps,
            instruction: job.instruction.clone(),
            inputs: self.fixture.inputs,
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
