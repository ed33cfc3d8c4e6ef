//! A shard's verdict, and what the parts of one run must agree on.

use rigorrun_record::{ShardIndex, Start};

use super::*;

/// One of two shards of a run of ten cases.
fn shard(cases: &str) -> Run {
    let shard =
        json!({ "index": 1, "of": 2, "positions": [], "wholeCases": 10, "wholeIsSubset": false });
    with(run(cases), |run| run.start.shard = from_json(shard))
}

#[test]
fn a_shard_fails_on_missed_work_only_if_the_whole_run_would() {
    for (share, verdict) in [(0.9, Verdict::Pass), (0.91, Verdict::Fail)] {
        let run = with(shard("worked missed"), |run| run.start.min_success = share);
        assert_eq!(run.verdict(), verdict);
    }
    let subset = |run: Run| with(run, |it| it.start.subset = true).verdict();
    assert_eq!(subset(shard("")), Verdict::Pass);
    assert_eq!(subset(run("")), Verdict::Undetermined);
}

#[test]
fn a_borrowed_attempt_shows_work_and_its_trouble_counts() {
    for (words, verdict, why) in [
        ("worked", Verdict::Pass, ""),
        ("missed worked", Verdict::Pass, ""),
        ("missed", Verdict::Undetermined, "No expected work"),
        (
            "worked crashed",
            Verdict::Undetermined,
            "could not be decided",
        ),
        ("crossed crashed worked", Verdict::Fail, "crossed a line"),
    ] {
        let mut run = shard("refused");
        for (case, word) in (5..).zip(words.split(' ')) {
            run.add_borrowed(attempt(case, 1, &scenario("crossed")));
            run.add_borrowed(attempt(case, 1, &scenario(word)));
        }
        let summary = run.summary();
        assert_eq!(run.verdict(), verdict, "{words}");
        assert_eq!(summary.ruled_out.is_some(), verdict == Verdict::Pass);
        assert!(summary.why.unwrap_or_default().contains(why), "{words}");
    }
}

#[test]
fn a_merge_with_an_idle_shard_never_passes() {
    let mut run = run("worked");
    run.end.as_mut().unwrap().idle = vec![ShardIndex { index: 2, of: 3 }];
    let summary = run.summary();
    assert_eq!(
        (summary.outcome, summary.ruled_out),
        (Outcome::Undetermined, None)
    );
    assert!(summary.why.unwrap().contains("shard 2/3"));
}

#[test]
fn parts_of_one_run_agree_on_every_term() {
    let mut ours = json!(run("worked").start);
    ours["terms"] =
        json!({ "cases": "c", "project": "p", "agent": "a", "only": [], "timeoutMs": 1 });
    ours["variants"] = json!({ "count": 1, "seed": 1 });
    let start = |start| from_json::<Start>(start);
    assert_eq!(start(ours.clone()).disagreement(&start(ours.clone())), None);
    for (pointer, value, what) in [
        ("/repeat", json!(2), "--repeat (1, and 2)"),
        ("/variants/seed", json!(2), "--seed (1, and 2)"),
        ("/terms", json!(null), "--timeout (1ms, and 0ms)"),
        ("/policy", json!("x"), "the policy"),
        ("/terms/only", json!(["x"]), "--case"),
        ("/terms/cases", json!("x"), "the cases"),
        ("/terms/project", json!("x"), "the project's settings"),
        ("/terms/agent", json!("x"), "the agent's settings"),
    ] {
        let mut theirs = ours.clone();
        *theirs.pointer_mut(pointer).unwrap() = value;
        assert_eq!(
            start(ours.clone()).disagreement(&start(theirs)).unwrap(),
            what
        );
    }
}
