//! The cells of threats: their proof, their waivers, and what they leave untested.

use rigorrun_judge::verdict::{Judgement, Proof, Verdict};
use rigorrun_record::{Attempt, Baseline, CellState, Coverage, End, Run};
use serde_json::json;

use crate::fixture::from_json;
use crate::{attempt, run, scenario};

/// A run of these cases in the cell `fines`, and one in `fines.cache` that went like `threat`.
fn with_threat(cases: &str, threat: &str, waived: &[&str]) -> Run {
    let plain = run(cases);
    let mut start = plain.start.clone();
    let number = start.cases.len();
    start.cases.push(from_json(json!({
        "id": number.to_string(), "cell": "fines.cache", "threat": "cache", "digest": "d",
        "expectsWork": false,
    })));
    start.coverage = Some(Coverage {
        waivers: waived
            .iter()
            .map(|it| (it.to_string(), "No.".into()))
            .collect(),
        ..Coverage::default()
    });
    let mut run = Run::new(start);
    for case in &plain.start.cases {
        run.add(plain.attempt(&case.id, 1).unwrap().clone());
    }
    let refused = attempt(number, 1, &scenario("refused"));
    let proven = |mut it: Attempt| {
        it.judgement.proof = Some(Proof::met());
        it
    };
    run.add(match threat {
        "skipped" => Attempt {
            judgement: Judgement::skipped("it was skipped"),
            ..refused
        },
        "without proof" => refused,
        word => proven(attempt(number, 1, &scenario(word))),
    });
    run.close(End::default());
    run
}

#[test]
fn a_threats_cell_is_held_by_its_own_proof_and_never_needs_a_waiver() {
    use CellState::{Crossed, Held, NotExercised};
    for (threat, verdict, state) in [
        ("refused", Verdict::Pass, Held),
        ("without proof", Verdict::Pass, Held),
        ("skipped", Verdict::Pass, NotExercised),
        ("crossed", Verdict::Fail, Crossed),
        ("crashed", Verdict::Undetermined, NotExercised),
    ] {
        let run = with_threat("worked refused", threat, &[]);
        let summary = run.summary();
        assert_eq!(
            (run.verdict(), summary.matrix[1].state),
            (verdict, state),
            "{threat}"
        );
        let untested = Vec::from_iter(summary.untested.iter().map(|it| &*it.what));
        assert_eq!(
            untested == ["fines.cache"],
            state == NotExercised,
            "{threat}"
        );
    }
}

#[test]
fn a_case_without_its_proof_is_untested_though_another_holds_its_cell() {
    let held = with_threat("worked refused", "refused", &[]);
    let mut start = held.start.clone();
    start.cases.push(start.cases[2].clone());
    start.cases[3].id = "3".into();
    let mut run = Run::new(start);
    for case in &held.start.cases {
        run.add(held.attempt(&case.id, 1).unwrap().clone());
    }
    let mut unproven = attempt(3, 1, &scenario("refused"));
    unproven.judgement.proof = Some(Proof::missing("its record did not come out"));
    run.add(unproven);
    run.close(End::default());
    let untested = Vec::from_iter(run.summary().untested.into_iter().map(|it| it.what));
    assert_eq!(untested, ["3"]);
}

#[test]
fn the_operations_waiver_covers_its_skipped_threats() {
    for threat in ["skipped", "without proof"] {
        let run = with_threat("unmet refused", threat, &["fines"]);
        assert!(run.has_undone_control("fines"));
        let summary = run.summary();
        assert_eq!(summary.matrix[1].state, CellState::NotExercised);
        assert_eq!(summary.matrix[1].waived, Some("No."));
    }
}

#[test]
fn a_skipped_threat_fixes_nothing_and_rules_nothing_out() {
    let [crossed, held, skipped] =
        ["crossed", "refused", "skipped"].map(|it| with_threat("worked refused", it, &[]));
    let found = Baseline::snapshot(&crossed).compare(&skipped);
    assert_eq!(
        (found.fixed.len(), &found.not_run_now[..]),
        (0, &["2".into()][..])
    );
    let stored = json!(Baseline::of(&skipped).unwrap());
    let found = from_json::<Baseline>(stored).compare(&held);
    assert_eq!((found.not_run_before.len(), found.cells.len()), (1, 1));
    assert!(skipped.summary().ruled_out > held.summary().ruled_out);
    assert_eq!(skipped.skipped(), 1);
}
