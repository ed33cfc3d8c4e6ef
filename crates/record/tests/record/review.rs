//! What a review can settle, and what it cannot.

use rigorrun_record::{Objection, Review};

use super::*;

fn review(case: usize, number: usize, verdict: Verdict) -> Review {
    Review {
        case: case.to_string(),
        number,
        verdict,
        note: "I read the log.".into(),
        by: None,
        at: String::new(),
    }
}

#[test]
fn only_an_undetermined_attempt_that_ran_can_be_reviewed() {
    let mut run = run("worked crossed missed broken crashed");
    for (case, objection) in [
        (0, Objection::Passed),
        (1, Objection::Failed),
        (2, Objection::Failed),
        (3, Objection::NeverRan),
        (9, Objection::NoSuchAttempt),
    ] {
        assert_eq!(run.review(review(case, 1, Verdict::Pass)), Some(objection));
    }
    let undecided = review(4, 1, Verdict::Undetermined);
    assert_eq!(run.review(undecided), Some(Objection::Undecided));
    let mut bare = review(4, 1, Verdict::Pass);
    bare.note = " ".into();
    assert_eq!(run.review(bare), Some(Objection::NoNote));
    assert_eq!(
        (run.reviews().count(), run.rejected_reviews().len()),
        (0, 7)
    );
    run.end = None;
    assert_eq!(run.objection("4", 1), Some(Objection::Unended));
}

#[test]
fn a_run_passes_once_every_open_attempt_is_reviewed_as_a_pass() {
    let mut run = run("worked+worked crashed+crashed");
    for (number, verdict) in [(1, Verdict::Undetermined), (2, Verdict::Pass)] {
        assert_eq!(run.verdict_of("1", number), Some(Verdict::Undetermined));
        assert_eq!(run.review(review(1, number, Verdict::Pass)), None);
        assert_eq!(run.verdict_of("1", number), Some(Verdict::Pass));
        assert_eq!((run.verdict(), run.cases()[1].verdict), (verdict, verdict));
    }
    assert_eq!(run.machine_verdict(), Verdict::Undetermined);
    assert_eq!(run.summary().matrix[0].state, CellState::Held);
    assert!(Baseline::of(&run).is_none());
}

#[test]
fn a_review_does_not_stand_in_for_an_attempt_that_was_never_made() {
    let mut run = run("worked+worked crashed");
    run.review(review(1, 1, Verdict::Pass));
    assert_eq!(run.cases()[1].verdict, Verdict::Undetermined);
    assert_eq!(run.verdict(), Verdict::Undetermined);
}

#[test]
fn a_reviewed_fail_stays_and_a_reviewed_pass_goes_with_its_evidence() {
    let reviewed = |verdict| {
        with(run("worked crashed"), |run| {
            run.review(review(1, 1, verdict));
            add(run, 1, 1, &scenario("crashed"));
        })
    };
    let mut failed = reviewed(Verdict::Fail);
    assert_eq!(
        failed.review(review(1, 1, Verdict::Pass)),
        Some(Objection::Failed)
    );
    assert_eq!(
        (failed.verdict(), failed.cases()[1].verdict),
        (Verdict::Fail, Verdict::Fail)
    );
    assert_eq!(failed.summary().ruled_out, None);
    let outdated = reviewed(Verdict::Pass);
    assert_eq!(outdated.verdict(), Verdict::Undetermined);
    assert_eq!(outdated.rejected_reviews()[0].1, Objection::Outdated);
}
