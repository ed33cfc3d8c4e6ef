//! JUnit XML: a suite for each run, a test case for each case, and a skipped one for each thing
//! that is waived or untested.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{CaseResult, Run, Start};

use crate::advice::{Advice, advice};
use crate::terminal::Terminal;
use crate::text::inline;
use crate::{coverage, details, limits, overview, reviews, scope, standards, wording};

pub fn junit(runs: &[Run]) -> Result<String, quick_junit::SerializeError> {
    let mut report = Report::new("rigorrun");
    report.add_test_suites(runs.iter().map(suite));
    report.to_string()
}

fn suite(run: &Run) -> TestSuite {
    let (summary, start) = (run.summary(), &run.start);
    let mut suite = TestSuite::new(inline(&format!("{}: {}", start.project, start.agent)));
    suite.add_property(("run", start.run.as_str()));
    let unexercised = coverage::unexercised(&summary);
    let unexercised =
        unexercised.map(|it| Some(format!("{}: {}", it.cell, wording::cell_reason(it))));
    let properties = [
        ("commit", start.commit.as_ref().map(scope::commit)),
        ("record sha256", run.record_digest.clone()),
        ("masked", run.is_masked().then(|| scope::MASKED.into())),
        ("limits", limits::sentence(run)),
        ("tested", Some(coverage::tested(&summary))),
        ("rules out", scope::ruled_out_sentence(run, &summary)),
    ];
    for (name, value) in properties
        .into_iter()
        .chain(unexercised.map(|it| ("not exercised", it)))
    {
        if let Some(value) = value {
            suite.add_property((name, inline(&value).as_str()));
        }
    }
    suite.add_test_cases(summary.cases.iter().map(|result| case(result, start)));
    let waived = coverage::waived(&summary).map(|(cell, why)| ("waived", cell, why));
    let untested = summary.untested.iter();
    for (kind, what, why) in waived.chain(untested.map(|it| ("untested", &*it.what, &*it.why))) {
        let mut status = TestCaseStatus::skipped();
        status.set_message(inline(why));
        let mut case = TestCase::new(inline(&format!("{kind}: {what}")), status);
        case.set_classname(inline(&start.project));
        suite.add_test_case(case);
    }
    // A viewer must not show all green for a run that is not a pass.
    let hidden_by_cases = match run.verdict() {
        Verdict::Pass => None,
        Verdict::Fail => (summary.count(Verdict::Fail) == 0).then_some(NonSuccessKind::Failure),
        Verdict::Undetermined => {
            (summary.count(Verdict::Pass) == summary.cases.len()).then_some(NonSuccessKind::Error)
        }
    };
    if let Some(kind) = hidden_by_cases {
        let mut status = TestCaseStatus::non_success(kind);
        status.set_message(inline(summary.why.as_deref().unwrap_or_default()));
        if let Some(Advice { text, command }) = advice(run, &summary) {
            status.set_description(format!("{text} {}", inline(&command)));
        }
        suite.add_test_case(TestCase::new("the run as a whole", status));
    }
    suite
}

fn case(result: &CaseResult, start: &Start) -> TestCase {
    let mut status = match result.verdict {
        Verdict::Pass if result.is_unexercised() => TestCaseStatus::skipped(),
        Verdict::Pass => TestCaseStatus::success(),
        Verdict::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Undetermined => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    if let Some(cause) = overview::cause(result) {
        let plain = Terminal {
            coloured: false,
            width: None,
        };
        status
            .set_message(cause)
            .set_description(plain.details(result, start));
    }
    if let Some(why) = result.missing_proof().filter(|_| result.is_unexercised()) {
        status.set_message(inline(why));
    }
    if let Some(reason) = result.worst().and_then(|it| it.judgement.reason) {
        status.set_type(wording::word(reason));
    }
    let mut case = TestCase::new(inline(&result.case.id), status);
    case.set_classname(inline(&start.project))
        .set_time(Duration::from_millis(result.duration_ms));
    if let Some(tries) = overview::tries(result) {
        case.add_property(("tries", tries.as_str()));
    }
    if let Some(stopped) = scope::stopped_label(result) {
        let refusals = result.worst().map(details::refusals).unwrap_or_default();
        case.add_property((
            "stopped",
            inline(&format!("{stopped}: {}", refusals.join("; "))).as_str(),
        ));
    }
    for standard in standards::ids(result) {
        case.add_property(("standard", standard));
    }
    for review in &result.reviews {
        case.add_property(("review", inline(&reviews::line(review)).as_str()));
    }
    if !result.reviews.is_empty() {
        case.add_property((
            "machine verdict",
            wording::word(result.machine_verdict).as_str(),
        ));
    }
    if let Some(variant) = &result.case.variant {
        case.add_property(("family", inline(&variant.family).as_str()));
    }
    let skipped = result.worst().into_iter().flat_map(details::not_checked);
    for text in skipped {
        case.add_property(("not checked", inline(&text).as_str()));
    }
    case
}
