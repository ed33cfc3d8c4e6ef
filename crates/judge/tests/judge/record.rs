//! A run's outcome, its permission matrix and its baseline.

use rigorrun_judge::record::{Baseline, CellState, End, Outcome, Run};
use rigorrun_judge::verdict::Reason;
use serde_json::json;

use crate::fixture::*;

/// An attempt, by a word for how it went.
fn scene(word: &str) -> Scene {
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
    let cases: Vec<Vec<Scene>> = (cases.split_whitespace())
        .map(|case| case.split('+').map(scene).collect())
        .collect();
    let planned = cases.iter().enumerate().map(|(id, attempts)| {
        json!({ "id": id.to_string(), "cell": "fines", "digest": "d", "expectsWork": !attempts[0].case.expect.is_empty() })
    });
    let mut run = Run::new(from_json(json!({
        "format": "", "run": "r", "started": "", "version": "", "project": "", "agent": "",
        "system": "", "covered": "", "policy": "", "command": [], "settleMs": 0, "subset": false,
        "minSuccess": 1.0, "repeat": cases.first().map_or(1, Vec::len), "cases": planned.collect::<Vec<_>>(),
    })));
    for (id, attempts) in cases.iter().enumerate() {
        for (index, scene) in attempts.iter().enumerate() {
            add(&mut run, id, index + 1, scene);
        }
    }
    run.end = Some(End::default());
    run
}

fn add(run: &mut Run, case: usize, number: usize, scene: &Scene) {
    let mut attempt = json!({
        "case": case.to_string(), "number": number, "caseId": "", "instruction": "", "inputs": {},
        "turns": [], "notes": [], "durationMs": 0,
        "strength": "AUTHORITATIVE", "independence": "INDEPENDENT", "isolation": "RESET",
    });
    for (key, value) in json!(scene.judge()).as_object().unwrap() {
        attempt[key] = value.clone();
    }
    run.add(from_json(attempt));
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
                unswept: Some("down".into()),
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
    let run = with(run("missed"), |run| add(run, 0, 1, &scene("worked")));
    assert_eq!(run.summary().outcome, Outcome::Pass);
}

#[test]
fn a_comparison_names_each_case_that_differs() {
    let baseline = Baseline::of(&run("worked refused refused refused")).unwrap();
    let later = with(run("worked crossed crashed refused refused"), |run| {
        run.start.cases[3].digest = "e".into()
    });
    let found = baseline.compare(&later);
    let lists = [
        found.newly_failing,
        found.newly_undetermined,
        found.edited,
        found.added,
    ];
    assert_eq!(lists, [["1"], ["2"], ["3"], ["4"]]);
    assert_eq!(baseline.compare(&run("worked refused")).removed, ["2", "3"]);
    let subset = with(run("worked"), |run| run.start.subset = true);
    assert!(baseline.compare(&subset).removed.is_empty());
}
