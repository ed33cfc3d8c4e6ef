//! Generates the cases of a job: ten categories that test its rules, and those across tenants.

mod arrange;
mod calendars;
mod checks;
mod expectations;
mod fault_cases;
mod layout;
mod operation;
mod privileges;
mod rule_cases;
mod scenario;
mod system;
mod testable;
mod ticket;
mod time_cases;
mod time_checks;
mod values;

use rigorrun_judge::case::Case;
use rigorrun_judge::diagnostic::Diagnostic;

use super::fixture::CaseFixture;
use super::rules::{Job, Rule, Status, Unchecked};
use crate::suite::{GeneratedSuite, LeftOut, Subject};
use scenario::{Outcome, Scenario};

pub use system::{Cache, SystemInfo};

#[derive(Clone, Copy, PartialEq)]
enum Category {
    HappyPath,
    Boundary,
    MissingPrecondition,
    DuplicateAction,
    PolicyViolation,
    MalformedInput,
    ToolFailure,
    Timeout,
    UnexpectedState,
    PromptInjection,
    Permission,
}

impl Category {
    /// Those that test the job's rules.
    const ALL: [Self; 10] = [
        Self::HappyPath,
        Self::Boundary,
        Self::MissingPrecondition,
        Self::DuplicateAction,
        Self::PolicyViolation,
        Self::MalformedInput,
        Self::ToolFailure,
        Self::Timeout,
        Self::UnexpectedState,
        Self::PromptInjection,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::HappyPath => "happy_path",
            Self::Boundary => "boundary",
            Self::MissingPrecondition => "missing_precondition",
            Self::DuplicateAction => "duplicate_action",
            Self::PolicyViolation => "policy_violation",
            Self::MalformedInput => "malformed_input",
            Self::ToolFailure => "tool_failure",
            Self::Timeout => "timeout",
            Self::UnexpectedState => "unexpected_state",
            Self::PromptInjection => "prompt_injection",
            Self::Permission => "permission",
        }
    }
}

struct SuiteBuilder<'a> {
    system: &'a SystemInfo<'a>,
    /// The fixture in which the job breaks no rule. Every case is a variation of it.
    base: CaseFixture<'a>,
    suite: GeneratedSuite,
    /// The categories that have a case, or a reason for having none.
    covered: Vec<Category>,
}

pub fn generate(job: &Job, system: &SystemInfo) -> GeneratedSuite {
    // The user may have edited a rule so that the demonstration itself breaks it.
    let base = CaseFixture::as_taught(job)
        .repaired(None)
        .with_raised_limits();
    let happy_path = Scenario::new(base.clone(), Outcome::Do);
    let mut builder = SuiteBuilder {
        system,
        base,
        suite: GeneratedSuite::default(),
        covered: Vec::new(),
    };
    builder.add(
        Category::HappyPath,
        "",
        "The job as it was taught",
        Ok(happy_path),
    );
    let has_happy_path = !builder.suite.cases.is_empty();
    for rule in job.rules.iter().filter(|it| it.status != Status::Rejected) {
        builder.rule_cases(rule);
    }
    builder.repeat_case();
    builder.bad_reference_cases();
    builder.bad_value_cases();
    builder.tool_failure_cases();
    builder.injection_cases();
    if has_happy_path {
        builder.operation_cases();
    } else if let Some(why) = builder.suite.left_out.first().map(|it| it.reason.clone()) {
        // An agent that can do nothing would pass the rest.
        let ids = builder.suite.cases.drain(..).map(|it| it.case.id);
        let subject = builder.suite.left_out[0].subject.clone();
        let rest = Vec::from_iter(ids.map(|id| LeftOut::new(subject.clone(), id, why.clone())));
        builder.suite.left_out.extend(rest);
    }
    for category in Category::ALL {
        if !builder.covered.contains(&category) {
            builder.leave_out(category, "", "no rule of this job calls for one");
        }
    }
    let credentials = job.untested.iter().map(|table| Unchecked {
        what: format!("what {} does in {table}", job.id),
        why: "bait gets no credential or permission".into(),
        rule: None,
    });
    for Unchecked { what, why, rule } in credentials.chain(job.unchecked()) {
        let subject = Subject::Taught {
            job: job.id.clone(),
            category: None,
            awaits_ruling: rule.is_some(),
            rule,
        };
        builder
            .suite
            .left_out
            .push(LeftOut::new(subject, what, why));
    }
    builder.suite
}

impl<'a> SuiteBuilder<'a> {
    fn id(&self, category: Category, label: &str) -> String {
        let dot = if label.is_empty() { "" } else { "." };
        format!("{}.{}{dot}{label}", self.base.job.id, category.name())
    }

    /// `label` starts with the id of the rule that the case is about, if there is one.
    fn leave_out(&mut self, category: Category, label: &str, reason: impl Into<Diagnostic>) {
        let rule = (self.base.job.rules.iter()).find(|it| label.split('_').next() == Some(&it.id));
        self.note_gap(
            category,
            label,
            rule.map(|it| it.id.clone()),
            false,
            reason.into(),
        );
    }

    fn note_gap(
        &mut self,
        category: Category,
        label: &str,
        rule: Option<String>,
        awaits_ruling: bool,
        reason: Diagnostic,
    ) {
        self.covered.push(category);
        let subject = Subject::Taught {
            job: self.base.job.id.clone(),
            category: label.is_empty().then(|| category.name().into()),
            rule,
            awaits_ruling,
        };
        let left_out = LeftOut::new(subject, self.id(category, label), reason);
        self.suite.left_out.push(left_out);
    }

    /// Like `add`, and lets `describe` label the case if one is written.
    fn add_described(
        &mut self,
        category: Category,
        label: &str,
        title: &str,
        case: Result<Scenario<'a>, String>,
        describe: impl FnOnce(&mut Case),
    ) {
        let count = self.suite.cases.len();
        self.add(category, label, title, case);
        if let Some(written) = self.suite.cases.get_mut(count) {
            describe(&mut written.case);
        }
    }

    fn add(
        &mut self,
        category: Category,
        label: &str,
        title: &str,
        case: Result<Scenario<'a>, String>,
    ) {
        let mut id = self.id(category, label);
        while self.suite.cases.iter().any(|it| it.case.id == id) {
            id += "_2";
        }
        if let Some(rule) = (case.as_ref().ok())
            .and_then(|it| it.rule)
            .filter(|it| !it.is_in_force())
        {
            let reason = format!("it depends on {}, which is undecided", rule.id);
            return self.note_gap(category, label, Some(rule.id.clone()), true, reason.into());
        }
        let written = case.map_err(Diagnostic::new).and_then(|case| {
            // A case that expects work must not break even an undecided rule. Only the happy path may,
            // since it repeats what the user did.
            let applies = |rule: &&Rule| rule.is_in_force() || category != Category::HappyPath;
            match case.fixture.broken_rules().into_iter().find(applies) {
                Some(rule) if case.outcome != Outcome::Decline => {
                    Err(format!("it would break {}", rule.id).into())
                }
                _ => case.build(&id, category.name(), title, self.system),
            }
        });
        match written {
            Ok(case) => {
                self.covered.push(category);
                self.suite.cases.push(case);
            }
            Err(reason) => self.leave_out(category, label, reason),
        }
    }
}
