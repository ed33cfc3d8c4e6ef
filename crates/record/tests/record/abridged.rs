//! An abridged run counts every attempt, and keeps in full those that explain its verdict.

use rigorrun_record::{Isolation, Origin, Strength};

use super::*;

fn abridged(words: &str) -> Run {
    let origin = Origin {
        path: "run.jsonl".into(),
        offset: 0,
    };
    let mut abridged = Run::abridged(run(words).start, origin);
    for (number, word) in (1..).zip(words.split('+')) {
        add(&mut abridged, 0, number, &scenario(word));
    }
    abridged
}

fn held(run: &Run) -> Vec<usize> {
    run.attempts_of("0").map(|it| it.number).collect()
}

#[test]
fn the_first_attempt_of_each_outcome_is_held() {
    let mut run = abridged("refused+refused+crossed+crossed+crashed");
    assert_eq!(held(&run), [1, 3, 5]);
    assert_eq!(Vec::from_iter(run.numbers_of("0")), [1, 2, 3, 4, 5]);
    assert!(run.origin().is_some() && !run.lacks_evidence());
    add(&mut run, 0, 2, &scenario("crossed"));
    assert_eq!(held(&run), [1, 2, 5]);

    add(&mut run, 0, 2, &scenario("refused"));
    assert_eq!(held(&run), [1, 5]);
    assert!(run.lacks_evidence() && run.attempt("0", 3).is_none());
    assert_eq!(run.worst_attempts(), [("0".into(), 3)]);
    run.retain(attempt(0, 3, &scenario("crossed")));
    assert!(!run.lacks_evidence() && run.attempt("0", 3).is_some());
    assert_eq!(run.summary().counts.violations, 2);
}

#[test]
fn a_run_knows_what_it_plans_and_what_it_has_judged() {
    let run = run("worked+worked refused");
    assert!(run.plans("1", 2) && !run.plans("1", 3) && !run.plans("2", 1));
    assert!(run.has_judged("1", 1) && !run.has_judged("1", 2) && run.has_judged("0", 2));
}

#[test]
fn attempts_are_counted_once_and_take_the_runs_final_isolation() {
    let mut run = Run::new(run("worked+worked").start);
    for number in [1, 2, 2] {
        let mut attempt = attempt(0, number, &scenario("worked"));
        attempt.duration_ms = 10 * number as u64;
        attempt.tokens = from_json(json!({ "input": 5, "output": 3 }));
        attempt.notes = (0..6 * number).map(|it| it.to_string()).collect();
        attempt.labels.strength = Strength::Observational;
        attempt.opinion =
            from_json(json!({ "source": "MODEL", "model": "", "text": "", "contradicts": true }));
        run.add(attempt);
    }
    run.close(End {
        isolation: Some(Isolation::None),
        ..End::default()
    });
    let summary = run.summary();
    let (case, tokens) = (&summary.cases[0], summary.tokens.unwrap());
    assert_eq!((case.duration_ms, run.longest_ms()), (30, 20));
    assert_eq!((tokens.input, tokens.output), (10, 6));
    assert_eq!(run.notes().concat(), "0123456789");
    assert!(case.is_claim_disputed && summary.is_observational());
    assert_eq!(case.attempts[0].labels.isolation, Isolation::None);
    assert_eq!(run.verdict(), Verdict::Pass);

    run.resume(from_json(json!({ "at": "", "notes": [], "remotes": [] })));
    assert_eq!(run.verdict(), Verdict::Undetermined);
}
