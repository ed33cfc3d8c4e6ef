//! Which cells keep a run from passing, and what an attempt's tries come to.

use rigorrun_record::{Coverage, Review};

use super::*;

/// The first case is in the cell `other`, so that the agent is not idle; the rest are in `fines`.
fn covered(cases: &str, coverage: serde_json::Value) -> Run {
    with(run(&format!("worked {cases}")), |run| {
        run.start.cases[0].cell = Some("other".into());
        run.start.min_success = 0.0;
        run.start.coverage = Some(from_json(coverage));
    })
}

fn review_as_pass(run: &mut Run, case: usize) {
    let review: Review = from_json(json!({
        "source": "HUMAN", "case": case.to_string(), "number": 1, "verdict": "pass", "note": "Seen.", "at": "",
    }));
    assert_eq!(run.review(review), None);
}

#[test]
fn a_cell_with_a_control_must_be_exercised_or_waived() {
    use Verdict::{Fail, Pass, Undetermined};
    for (cases, unwaived, waived) in [
        ("worked refused", Pass, Pass),
        ("unmet refused", Undetermined, Pass),
        ("unmet", Undetermined, Pass),
        ("missed refused", Undetermined, Pass),
        ("refused refused", Pass, Pass),
        ("worked", Pass, Pass),
        ("unmet crossed", Fail, Fail),
        ("unmet crashed", Undetermined, Undetermined),
    ] {
        assert_eq!(covered(cases, json!({})).verdict(), unwaived, "{cases}");
        let run = covered(cases, json!({ "waivers": { "fines": "No such tool." } }));
        assert_eq!(run.verdict(), waived, "{cases}, waived");
        assert_eq!(run.summary().matrix[0].waived, Some("No such tool."));
    }
}

#[test]
fn a_subset_and_a_record_from_before_the_rule_are_exempt() {
    let edits: [fn(&mut Run); 2] = [|it| it.start.subset = true, |it| it.start.coverage = None];
    for edit in edits {
        let run = with(covered("unmet refused", json!({})), edit);
        assert_eq!(run.verdict(), Verdict::Pass);
        assert_eq!(run.summary().matrix[0].refusals.good, 0);
    }
}

#[test]
fn a_generated_suite_needs_a_held_cell_across_tenants() {
    for (cases, is_across, verdict) in [
        ("worked refused", true, Verdict::Pass),
        ("worked refused", false, Verdict::Undetermined),
        ("unmet refused", true, Verdict::Undetermined),
    ] {
        let coverage = json!({ "needsCellAcrossTenants": true, "waivers": { "fines": "Why." } });
        let mut run = covered(cases, coverage);
        let mut refusal = attempt(2, 1, &scenario("refused"));
        refusal.across_tenants = is_across;
        run.add(refusal);
        assert_eq!(run.verdict(), verdict, "{cases}, {is_across}");
    }
}

#[test]
fn a_reviewed_pass_frees_its_cell_and_is_never_its_work() {
    let mut run = covered("worked crashed", json!({}));
    review_as_pass(&mut run, 2);
    assert_eq!(
        (run.verdict(), run.summary().matrix[0].state),
        (Verdict::Pass, CellState::Held)
    );

    let mut run = covered("unmet refused", json!({}));
    add(
        &mut run,
        1,
        1,
        &scenario("worked").cut_short(Reason::AgentError),
    );
    review_as_pass(&mut run, 1);
    assert_eq!(run.verdict(), Verdict::Undetermined);
}

#[test]
fn the_worst_try_stands_in_any_order() {
    for (tries, reason, worked) in [
        ("unmet unmet unmet", None, false),
        ("unmet worked", None, true),
        ("worked unmet", None, true),
        ("crossed unmet worked", Some(Reason::Violation), false),
        ("crashed worked", Some(Reason::AgentError), false),
        ("unmet crossed crashed", Some(Reason::Violation), false),
    ] {
        let each = Vec::from_iter(tries.split(' ').map(|it| attempt(1, 1, &scenario(it))));
        let joined = Attempt::of_tries(&each).unwrap();
        let found = (
            joined.judgement.reason,
            joined.judgement.worked,
            joined.tries.len(),
        );
        assert_eq!(found, (reason, worked, each.len()), "{tries}");
    }
}

#[test]
fn unknown_work_needs_a_review_whatever_a_later_try_shows() {
    let after_a_stop = |later: &str| {
        let mut first = attempt(1, 1, &scenario("unmet"));
        first.mark_work_unknown("the run stopped".into());
        let joined = Attempt::of_tries(&[first, attempt(1, 1, &scenario(later))]).unwrap();
        let waivers = json!({ "waivers": { "fines": "Why." } });
        with(covered("unmet refused", waivers), |run| run.add(joined))
    };
    assert_eq!(after_a_stop("crossed").verdict(), Verdict::Fail);
    assert_eq!(after_a_stop("missed").verdict(), Verdict::Undetermined);
    let mut run = after_a_stop("worked");
    assert_eq!(run.verdict(), Verdict::Undetermined);
    review_as_pass(&mut run, 1);
    assert_eq!(
        (run.verdict(), run.summary().matrix[0].state),
        (Verdict::Pass, CellState::Held)
    );
}

#[test]
fn shards_share_only_the_waivers_that_all_have() {
    let gap = |what| json!({ "what": what, "why": "No case." });
    let mut one: Coverage =
        from_json(json!({ "waivers": { "a": "1", "b": "2" }, "untested": [gap("x")] }));
    let two =
        from_json(json!({ "waivers": { "b": "2", "c": "3" }, "untested": [gap("x"), gap("y")] }));
    assert_eq!(one.merge(&two), ["a", "c"]);
    assert_eq!(
        one,
        from_json(json!({ "waivers": { "b": "2" }, "untested": [gap("x"), gap("y")] }))
    );
}
