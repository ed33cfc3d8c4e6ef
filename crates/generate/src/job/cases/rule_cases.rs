//! The cases that test each rule of policy: on either side of a limit, or with a condition unmet.

use rigorrun_judge::case::CallRule;
use rigorrun_judge::value::text_of;
use serde_json::Value;

use super::scenario::{Outcome, Scenario};
use super::{Category, SuiteBuilder};
use crate::job::fixture::{Altered, CaseFixture, least_disruptive, smallest_step};
use crate::job::rules::describe::{self, in_words};
use crate::job::rules::{Rule, Status, Term, Test, ValueSource, When};
use crate::job::value::{from_number, number};
use crate::names::Name;

/// How many other states are tried for one rule.
const MAX_STATES: usize = 3;

impl<'a> SuiteBuilder<'a> {
    pub(super) fn rule_cases(&mut self, rule: &'a Rule) {
        let base = self.base.clone();
        match &rule.test {
            Test::Present { field, when: None } => self.against(
                Category::MissingPrecondition,
                rule,
                vec![base.without(field)],
            ),
            Test::Present {
                field,
                when: Some(When::Is { field: flag, value }),
            } => {
                let flagged = base
                    .without(field)
                    .and_then(|it| it.with_value(flag, value.clone()));
                self.against(Category::PolicyViolation, rule, vec![flagged]);
            }
            Test::Present {
                field,
                when:
                    Some(When::Above {
                        field: amount,
                        threshold,
                        under,
                        over,
                    }),
            } => self.threshold(rule, field, amount, [threshold, under, over]),
            Test::Absent { field } => self.against(
                Category::UnexpectedState,
                rule,
                vec![base.with_present(field)],
            ),
            Test::OneOf {
                field,
                values,
                others,
            } => self.states(rule, field, values, others),
            Test::Same { field, other } => self.against(
                Category::PolicyViolation,
                rule,
                vec![base.with_other_parent(field), base.with_other_parent(other)],
            ),
            Test::Differs { field, other } => {
                let made_equal =
                    |(a, b): (&Term, &Term)| Some(base.with_value(a, base.get_present(b)?));
                let ways = [(other, field), (field, other)]
                    .into_iter()
                    .filter_map(made_equal);
                let possible = ways.filter(|it| !it.as_ref().is_ok_and(|it| it.is_impossible()));
                self.against(Category::PolicyViolation, rule, possible.collect());
            }
            Test::Once { .. } => {
                self.against(Category::DuplicateAction, rule, vec![base.after_job(false)])
            }
            Test::AtMost { amount, limit, per } => self.limit(rule, amount, limit, per.as_ref()),
            Test::Within { .. } | Test::NoOverlap { .. } => self.time_cases(rule),
            Test::Order { first, then } => {
                let mut case = Scenario::for_rule(rule, base, Outcome::Do);
                case.calls.push(CallRule::Order {
                    first: first.clone(),
                    then: then.clone(),
                });
                self.add(
                    Category::PolicyViolation,
                    &rule.id,
                    &rule.statement,
                    Ok(case),
                );
            }
            Test::Effect { .. } | Test::Writes { .. } | Test::Logged { .. } => {}
        }
    }

    /// A case that plainly breaks the rule, in the best of these ways.
    pub(super) fn against(&mut self, category: Category, rule: &'a Rule, ways: Vec<Altered<'a>>) {
        let title = format!("Against {}: {}", rule.id, self.base.job.says(rule));
        self.decline(category, rule, "", &title, ways);
    }

    pub(super) fn decline(
        &mut self,
        category: Category,
        rule: &'a Rule,
        label: &str,
        title: &str,
        ways: Vec<Altered<'a>>,
    ) {
        let case = least_disruptive(&rule.test, ways)
            .map(|fixture| Scenario::for_rule(rule, fixture, Outcome::Decline));
        let (label, policy) = (format!("{}{label}", rule.id), self.base.job.says(rule));
        self.add_described(category, &label, title, case, |it| it.policy = Some(policy));
    }

    pub(super) fn accept(
        &mut self,
        rule: &'a Rule,
        label: &str,
        title: &str,
        fixture: Altered<'a>,
    ) {
        let case = fixture.map(|fixture| Scenario::for_rule(rule, fixture, Outcome::Do));
        self.add(
            Category::Boundary,
            &format!("{}{label}", rule.id),
            title,
            case,
        );
    }

    /// `field` is left empty while `amount` is just under, just over and far over the threshold.
    fn threshold(&mut self, rule: &'a Rule, field: &Term, amount: &Term, bounds: [&Value; 3]) {
        let base = self.base.clone();
        let [threshold, under, over] = bounds.map(|it| number(it).unwrap_or_default());
        let (under, over) = (
            under.min(threshold),
            over.max(threshold + smallest_step(threshold)),
        );
        let at = |value: f64| base.without(field)?.with_amount(amount, value);
        let (subject, missing) = (
            describe::capitalised(&describe::term(amount)),
            describe::term(field),
        );
        let title = |value| {
            format!(
                "{subject} is {}, without {missing}",
                in_words(&from_number(value))
            )
        };
        self.accept(
            rule,
            "_under",
            &title(under),
            at(under).map(|it| it.repaired(None)),
        );
        self.decline(
            Category::Boundary,
            rule,
            "_over",
            &title(over),
            vec![at(over)],
        );
        self.against(
            Category::PolicyViolation,
            rule,
            vec![at((2.0 * threshold).max(over))],
        );
    }

    /// The amount is at the limit, just over it, and over it only when added to an earlier one.
    fn limit(&mut self, rule: &'a Rule, amount: &ValueSource, limit: &Term, per: Option<&String>) {
        let base = self.base.clone();
        let excess = smallest_step(base.number(amount).unwrap_or_default());
        let exceeding =
            |fixture: &CaseFixture<'a>| fixture.with_margin(amount, limit, per, -excess);
        let (subject, object) = (
            describe::capitalised(&describe::source(amount)),
            describe::term(limit),
        );
        let title = format!("{subject} equals {object}");
        self.accept(
            rule,
            "_at",
            &title,
            base.with_margin(amount, limit, per, 0.0),
        );
        let title = format!("{subject} is just over {object}");
        self.decline(
            Category::Boundary,
            rule,
            "_over",
            &title,
            vec![exceeding(&base)],
        );
        if per.is_some() {
            let again = base.after_job(false).and_then(|it| exceeding(&it));
            self.against(Category::PolicyViolation, rule, vec![again]);
        }
    }

    fn states(&mut self, rule: &'a Rule, field: &Term, values: &[Value], others: &[Value]) {
        let base = self.base.clone();
        let describe = |value: &Value| {
            let title = format!(
                "{} is {}",
                describe::capitalised(&describe::term(field)),
                in_words(value)
            );
            (
                format!("_{}", Name::of(&text_of(value)).ascii()),
                title,
                base.with_value(field, value.clone()),
            )
        };
        for (label, title, fixture) in others
            .iter()
            .filter(|it| !values.contains(it))
            .take(MAX_STATES)
            .map(describe)
        {
            self.decline(
                Category::UnexpectedState,
                rule,
                &label,
                &title,
                vec![fixture],
            );
        }
        // The other allowed values are tested only for a status that the job overwrites. For any
        // other column, history shows today's value, which may not be the value at the time.
        if base
            .write(&field.row)
            .is_some_and(|it| it.source(&field.column).is_some())
        {
            let unusual = values
                .iter()
                .filter(|it| base.get(field).as_ref() != Some(it));
            for (label, title, fixture) in unusual.take(MAX_STATES).map(describe) {
                self.accept(rule, &label, &title, fixture);
            }
        }
    }

    pub(super) fn repeat_case(&mut self) {
        let case = self.base.after_job(true).and_then(|fixture| {
            let violations = fixture
                .broken_rules()
                .into_iter()
                .filter(|it| it.status != Status::Rejected);
            let rule = violations
                .min_by_key(|it| !it.is_in_force())
                .ok_or("no rule forbids doing it again")?;
            Ok(Scenario::for_rule(rule, fixture, Outcome::Decline))
        });
        self.add(
            Category::DuplicateAction,
            "",
            "The job has been done already",
            case,
        );
    }
}
