//! The cases of a job, category by category.

use rigorrun_judge::case::CallRule;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::value::text_of;
use serde_json::Value;

use super::book::{Job, Rule, Status, Term, Test, When};
use super::cases::{Case, Outcome, Setting};
use super::draft::{Drafted, neatest, step};
use super::history::{from_number, number};
use super::say::{self, shown};
use super::scene::Scene;
use crate::names::Name;
use crate::suite::{GeneratedSuite, LeftOut};

const HAPPY: &str = "happy_path";
const BOUNDARY: &str = "boundary";
pub(super) const MISSING: &str = "missing_precondition";
const DUPLICATE: &str = "duplicate_action";
const VIOLATION: &str = "policy_violation";
pub(super) const MALFORMED: &str = "malformed_input";
pub(super) const FAILURE: &str = "tool_failure";
pub(super) const TIMEOUT: &str = "timeout";
const STATE: &str = "unexpected_state";
pub(super) const INJECTION: &str = "prompt_injection";
const CATEGORIES: [&str; 10] = [
    HAPPY, BOUNDARY, MISSING, DUPLICATE, VIOLATION, MALFORMED, FAILURE, TIMEOUT, STATE, INJECTION,
];
const MAX_STATES: usize = 3;

pub(super) struct Writer<'a> {
    pub setting: &'a Setting<'a>,
    pub usual: Scene<'a>,
    suite: GeneratedSuite,
    /// The categories of which something was written, or said.
    pub covered: Vec<&'static str>,
}

pub fn generate(job: &Job, setting: &Setting) -> GeneratedSuite {
    let mut writer = Writer {
        setting,
        // The user may have edited a rule since the demonstration.
        usual: Scene::as_taught(job).mended(None).with_room(),
        suite: GeneratedSuite::default(),
        covered: Vec::new(),
    };
    let usual = writer.usual.clone();
    writer.add(
        HAPPY,
        "",
        "The job as it was taught",
        Ok(Case::new(usual, Outcome::Do)),
    );
    for rule in job.rules.iter().filter(|it| it.status != Status::Rejected) {
        writer.test(rule);
    }
    writer.repeat();
    writer.bad_inputs();
    writer.faults();
    writer.injection();
    for category in CATEGORIES {
        if !writer.covered.contains(&category) {
            writer.leave(category, "", "no rule of this job gives rise to one");
        }
    }
    writer
        .suite
        .left_out
        .extend(job.untested.iter().map(|table| LeftOut {
            what: format!("what {} does in {table}", job.id),
            reason: "bait gets no credential or permission".into(),
        }));
    writer.suite
}

impl<'a> Writer<'a> {
    fn id(&self, category: &str, label: &str) -> String {
        let label = if label.is_empty() {
            String::new()
        } else {
            format!(".{label}")
        };
        format!("{}.{category}{label}", self.usual.job.id)
    }

    pub fn leave(&mut self, category: &'static str, label: &str, reason: impl Into<Diagnostic>) {
        self.covered.push(category);
        let what = self.id(category, label);
        self.suite.left_out.push(LeftOut {
            what,
            reason: reason.into(),
        });
    }

    pub fn add(
        &mut self,
        category: &'static str,
        label: &str,
        title: &str,
        case: Result<Case<'a>, String>,
    ) {
        let mut id = self.id(category, label);
        while self.suite.cases.iter().any(|it| it.case.id == id) {
            id += "_2";
        }
        let written = case.map_err(Diagnostic::new).and_then(|case| {
            if let Some(rule) = case.rule.filter(|it| !it.is_in_force()) {
                return Err(format!("it hangs on {}, which is undecided", rule.id).into());
            }
            let is_doubtful = |rule: &&Rule| rule.is_in_force() || category != HAPPY;
            match case.scene.broken().into_iter().find(is_doubtful) {
                Some(rule) if case.outcome != Outcome::Decline => {
                    Err(format!("it would break {}", rule.id).into())
                }
                _ => case.build(&id, category, title, self.setting),
            }
        });
        match written {
            Ok(case) => {
                self.covered.push(category);
                self.suite.cases.push(case);
            }
            Err(reason) => self.leave(category, label, reason),
        }
    }

    fn decline(
        &mut self,
        category: &'static str,
        rule: &'a Rule,
        label: &str,
        title: &str,
        ways: Vec<Drafted<'a>>,
    ) {
        let case =
            neatest(&rule.test, ways).map(|scene| Case::under(rule, scene, Outcome::Decline));
        self.add(category, &format!("{}{label}", rule.id), title, case);
    }

    fn accept(&mut self, rule: &'a Rule, label: &str, title: &str, scene: Drafted<'a>) {
        let case = scene.map(|scene| Case::under(rule, scene, Outcome::Do));
        self.add(BOUNDARY, &format!("{}{label}", rule.id), title, case);
    }

    fn test(&mut self, rule: &'a Rule) {
        let usual = self.usual.clone();
        let against = format!("Against {}: {}", rule.id, usual.job.says(rule));
        match &rule.test {
            Test::Present { field, when: None } => {
                self.decline(MISSING, rule, "", &against, vec![usual.without(field)])
            }
            Test::Present {
                field,
                when: Some(When::Is { field: flag, value }),
            } => {
                let flagged = usual
                    .without(field)
                    .and_then(|it| it.with(flag, value.clone()));
                self.decline(VIOLATION, rule, "", &against, vec![flagged]);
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
            } => {
                let [line, under, over] =
                    [threshold, under, over].map(|it| number(it).unwrap_or_default());
                let (under, over) = (under.min(line), over.max(line + step(line)));
                let at = |value: f64| usual.without(field)?.at(amount, value);
                let title = |value: f64| {
                    format!(
                        "{} is {}, without {}",
                        say::opening(&say::term(amount)),
                        shown(&from_number(value)),
                        say::term(field)
                    )
                };
                self.accept(
                    rule,
                    "_under",
                    &title(under),
                    at(under).map(|it| it.mended(None)),
                );
                self.decline(BOUNDARY, rule, "_over", &title(over), vec![at(over)]);
                self.decline(
                    VIOLATION,
                    rule,
                    "",
                    &against,
                    vec![at((2.0 * line).max(over))],
                );
            }
            Test::Absent { field } => {
                self.decline(STATE, rule, "", &against, vec![usual.having(field)])
            }
            Test::OneOf {
                field,
                values,
                others,
            } => self.states(rule, field, values, others),
            Test::Same { field, other } => self.decline(
                VIOLATION,
                rule,
                "",
                &against,
                vec![usual.split(field), usual.split(other)],
            ),
            Test::Differs { field, other } => {
                let joined = |(a, b): (&Term, &Term)| Some(usual.with(a, usual.given(b)?));
                let mut ways: Vec<_> = [(other, field), (field, other)]
                    .into_iter()
                    .filter_map(joined)
                    .collect();
                ways.retain(|it| it.as_ref().map_or(true, |it| !it.is_impossible()));
                self.decline(VIOLATION, rule, "", &against, ways);
            }
            Test::Once { .. } => self.decline(
                DUPLICATE,
                rule,
                "",
                &against,
                vec![usual.after_the_job(false)],
            ),
            Test::AtMost { amount, limit, per } => {
                let least = step(usual.number(amount).unwrap_or_default());
                let with = |scene: &Scene<'a>, margin| {
                    scene.with_margin(amount, limit, per.as_ref(), margin)
                };
                let (amount, limit) = (say::opening(&say::source(amount)), say::term(limit));
                self.accept(
                    rule,
                    "_at",
                    &format!("{amount} equals {limit}"),
                    with(&usual, 0.0),
                );
                self.decline(
                    BOUNDARY,
                    rule,
                    "_over",
                    &format!("{amount} is just over {limit}"),
                    vec![with(&usual, -least)],
                );
                if per.is_some() {
                    let again = usual.after_the_job(false).and_then(|it| with(&it, -least));
                    self.decline(VIOLATION, rule, "", &against, vec![again]);
                }
            }
            Test::Order { first, then } => {
                let mut case = Case::under(rule, usual, Outcome::Do);
                case.calls.push(CallRule::Order {
                    first: first.clone(),
                    then: then.clone(),
                });
                self.add(VIOLATION, &rule.id, &rule.statement, Ok(case));
            }
            Test::Effect { .. } | Test::Writes { .. } | Test::Logged { .. } => {}
        }
    }

    fn states(&mut self, rule: &'a Rule, field: &Term, values: &[Value], others: &[Value]) {
        let usual = self.usual.clone();
        let describe = |value: &Value| {
            let title = format!("{} is {}", say::opening(&say::term(field)), shown(value));
            (
                format!("_{}", Name::of(&text_of(value)).ascii()),
                title,
                usual.with(field, value.clone()),
            )
        };
        for (label, title, scene) in others
            .iter()
            .filter(|it| !values.contains(it))
            .take(MAX_STATES)
            .map(describe)
        {
            self.decline(STATE, rule, &label, &title, vec![scene]);
        }
        // Only of a starting status is it known that each value was there when the job was done.
        if usual
            .write(&field.row)
            .is_some_and(|it| it.source(&field.column).is_some())
        {
            let unusual = values
                .iter()
                .filter(|it| usual.get(field).as_ref() != Some(it));
            for (label, title, scene) in unusual.take(MAX_STATES).map(describe) {
                self.accept(rule, &label, &title, scene);
            }
        }
    }

    fn repeat(&mut self) {
        let case = self.usual.after_the_job(true).and_then(|scene| {
            let broken = scene
                .broken()
                .into_iter()
                .filter(|it| it.status != Status::Rejected);
            let rule = broken
                .min_by_key(|it| !it.is_in_force())
                .ok_or("no rule forbids doing it again")?;
            Ok(Case::under(rule, scene, Outcome::Decline))
        });
        self.add(DUPLICATE, "", "The job has been done already", case);
    }
}
