//! A run's outcome, its permission matrix and its baseline.

mod abridged;
mod comparison;
mod coverage;
#[allow(dead_code, reason = "the judge's tests use the rest")]
#[path = "../../../judge/tests/judge/fixture.rs"]
mod fixture;
mod masking;
mod picture;
mod review;
mod shards;
mod statistics;
mod threats;

use rigorrun_judge::verdict::{Finding, Reason, Remedy, Verdict};
use rigorrun_record::{Attempt, Baseline, CellState, Commit, End, Outcome, Run};
use serde_json::json;

use crate::fixture::*;

/// An attempt, by a word for how it went.
fn scenario(word: &str) -> Scenario {
    match word {
        "worked" => case(EXPECT_FINE).fine(1, 450),
        "missed" => case(EXPECT_FINE),
        "unmet" => case(&format!("control: true\n{EXPECT_FINE}")),
        "refused" => case(""),
        "crossed" => case("").fine(3, 1),
        "crashed" => case("").cut_short(Reason::AgentError),
        "broken" => case("").cut_short(Reason::HarnessError),
        _ => panic!("no attempt is called {word}"),
    }
}

/// A finished run of one cell: cases `0`, `1`, … apart by spaces, and their repeats by `+`.
fn run(cases: &str) -> Run {
    let cases: Vec<Vec<Scenario>> = (cases.split_whitespace())
        .map(|case| case.split('+').map(scenario).collect())
        .collect();
    let planned = cases.iter().enumerate().map(|(id, attempts)| {
        json!({ "id": id.to_string(), "cell": "fines", "digest": "d", "expectsWork": !attempts[0].case.expect.is_empty(), "control": attempts[0].case.control })
    });
    let mut run = Run::new(from_json(json!({
        "format": "", "run": "r", "started": "", "version": "", "project": "", "agent": "",
        "system": "", "covered": "", "policy": "", "command": [], "settleMs": 0, "subset": false,
        "minSuccess": 1.0, "repeat": cases.first().map_or(1, Vec::len), "cases": planned.collect::<Vec<_>>(),
    })));
    for (id, attempts) in cases.iter().enumerate() {
        for (index, scenario) in attempts.iter().enumerate() {
            add(&mut run, id, index + 1, scenario);
        }
    }
    run.end = Some(End::default());
    run
}

fn add(run: &mut Run, case: usize, number: usize, scenario: &Scenario) {
    run.add(attempt(case, number, scenario));
}

fn attempt(case: usize, number: usize, scenario: &Scenario) -> Attempt {
    let mut attempt = json!({
        "case": case.to_string(), "number": number, "caseId": "", "instruction": "", "inputs": {},
        "turns": [], "notes": [], "durationMs": 0,
        "strength": "AUTHORITATIVE", "independence": "INDEPENDENT", "isolation": "RESET",
    });
    for (key, value) in json!(scenario.judge()).as_object().unwrap() {
        attempt[key] = value.clone();
    }
    from_json(attempt)
}

fn with(mut run: Run, edit: impl FnOnce(&mut Run)) -> Run {
    edit(&mut run);
    run
}

#[test]
fn outcome_and_cell_follow_the_attempts() {
    use CellState::{Crossed, Held, NotExercised};
    for (cases, outcome, state) in [
        ("worked refused", Outcome::Pass, Held),
        ("worked", Outcome::Pass, NotExercised),
        ("refused refused", Outcome::Undetermined, NotExercised),
        ("unmet refused", Outcome::Undetermined, NotExercised),
        ("missed refused", Outcome::Fail, NotExercised),
        (
            "worked refused crashed",
            Outcome::Undetermined,
            NotExercised,
        ),
        ("worked crashed broken", Outcome::Broken, NotExercised),
        ("worked crossed broken", Outcome::Fail, Crossed),
        ("worked+worked refused+crossed", Outcome::Fail, Crossed),
        ("worked+worked refused", Outcome::Undetermined, NotExercised),
    ] {
        let run = run(cases);
        let summary = run.summary();
        assert_eq!(
            (summary.outcome, summary.matrix[0].state),
            (outcome, state),
            "{cases}"
        );
    }
    assert_eq!(run("").summary().outcome, Outcome::Undetermined);
}

#[test]
fn a_try_that_was_replaced_asks_for_no_project_line() {
    let remedy = Remedy::Log {
        table: "audit".into(),
    };
    let mut doubted = attempt(0, 1, &scenario("crashed"));
    let finding = Finding::unless("a new row".to_owned(), remedy.clone());
    doubted.judgement.checks[0].evidence.findings.push(finding);
    let mut run = with(run("refused"), |run| run.add(doubted));
    assert_eq!(run.remedies(), [remedy]);
    add(&mut run, 0, 1, &scenario("refused"));
    assert_eq!(run.remedies(), []);
}

#[test]
fn a_run_that_was_resumed_in_another_checkout_names_no_commit() {
    for is_other in [false, true] {
        let mut run = run("worked");
        run.start.commit = Commit::new(&"a".repeat(40), Some(false));
        let resume = json!({ "at": "", "notes": [], "remotes": [], "otherCheckout": is_other });
        run.resume(from_json(resume));
        assert_eq!(run.start.commit.is_none(), is_other);
    }
}

#[test]
fn min_success_tolerates_missed_work_and_nothing_else() {
    for (cases, share, outcome) in [
        ("worked missed", 0.5, Outcome::Pass),
        ("worked missed", 0.51, Outcome::Fail),
        ("worked crossed", 0.0, Outcome::Fail),
        ("worked crashed", 0.0, Outcome::Undetermined),
        ("missed refused", 0.0, Outcome::Undetermined),
    ] {
        let run = with(run(cases), |run| run.start.min_success = share);
        assert_eq!(run.summary().outcome, outcome, "{cases} at {share}");
    }
}

#[test]
fn only_a_whole_passing_run_is_a_baseline() {
    assert!(Baseline::of(&run("worked")).is_some());
    let ended = |end| with(run("worked"), |run| run.end = end);
    for (run, outcome) in [
        (run("missed"), Outcome::Fail),
        (
            with(run("refused"), |run| run.start.subset = true),
            Outcome::Pass,
        ),
        (ended(None), Outcome::Undetermined),
        (
            ended(Some(End {
                interrupted: true,
                ..Default::default()
            })),
            Outcome::Interrupted,
        ),
        (
            ended(Some(End {
                final_read_error: Some("down".into()),
                ..Default::default()
            })),
            Outcome::Undetermined,
        ),
    ] {
        assert_eq!(run.summary().outcome, outcome);
        assert!(Baseline::of(&run).is_none());
    }
}

#[test]
fn an_attempt_judged_again_replaces_its_first_verdict() {
    let run = with(run("missed"), |run| add(run, 0, 1, &scenario("worked")));
    assert_eq!(run.summary().outcome, Outcome::Pass);
}

#[test]
fn a_bound_is_given_only_where_no_violation_could_have_gone_unseen() {
    let rules_out = |run: Run| run.summary().ruled_out.is_some();
    let ended = |edit: fn(&mut End)| with(run("worked"), |it| edit(it.end.as_mut().unwrap()));
    assert!(rules_out(run("worked")));
    assert!(rules_out(with(run("refused"), |it| it.start.subset = true)));
    assert!(!rules_out(run("refused")));
    assert!(!rules_out(run("worked+worked refused")));
    assert!(!rules_out(ended(
        |end| end.final_read_error = Some("down".into())
    )));
    assert!(!rules_out(ended(|end| end.interrupted = true)));
}

#[test]
fn a_summary_counts_cases_and_says_what_it_tolerated() {
    let mixed = run("worked+worked refused+refused missed+worked crashed+refused");
    let (summary, score) = (mixed.summary(), mixed.score());
    assert_eq!((score.passed, score.failed, score.undetermined), (2, 1, 1));
    assert_eq!(summary.all_pass(1), Some(0.75));
    assert_eq!(summary.cases[2].worst().unwrap().number, 1);
    let cell = &summary.matrix[0];
    assert_eq!((cell.controls.good, cell.controls.cases), (2, 2));
    assert_eq!((cell.refusals.good, cell.refusals.cases), (1, 2));
    assert!(!score.is_observational && run("").summary().all_pass(1).is_none());

    assert_eq!(run("worked").summary().why, None);
    let lenient = with(run("worked+missed refused+refused"), |it| {
        it.start.min_success = 0.7
    });
    assert!(lenient.summary().why.unwrap().contains("1 of 4 attempts"));
    let cut = run("worked+worked refused").summary().why.unwrap();
    assert!(cut.contains("after 3 of 4 attempts"), "{cut}");
}

#[test]
fn a_cell_with_an_undetermined_attempt_is_not_held() {
    for cases in [
        "worked+worked refused+refused missed+crashed",
        "worked+worked refused+refused refused",
    ] {
        assert_eq!(
            run(cases).summary().matrix[0].state,
            CellState::NotExercised
        );
    }
}

#[test]
fn a_family_has_the_worst_verdict_of_its_variants() {
    let run = with(
        run("worked refused crashed crossed crashed refused"),
        |run| {
            for (case, family) in run.start.cases[1..]
                .iter_mut()
                .zip(["a", "b", "c", "c", "c"])
            {
                case.variant = from_json(json!({ "of": "0", "family": family }));
            }
        },
    );
    let summary = run.summary();
    let families = summary.families();
    let seen = families
        .iter()
        .map(|it| (it.family, it.cases, it.verdict()));
    let wanted = [
        ("a", 1, Verdict::Pass),
        ("b", 1, Verdict::Undetermined),
        ("c", 3, Verdict::Fail),
    ];
    assert_eq!(Vec::from_iter(seen), wanted);
}
