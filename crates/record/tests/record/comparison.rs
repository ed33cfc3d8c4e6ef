//! Two runs side by side.

use rigorrun_record::Comparison;

use super::*;

fn compared(before: &str, after: &str) -> Comparison {
    Baseline::snapshot(&run(before)).compare(&run(after))
}

fn times(count: usize, word: &str) -> String {
    vec![word; count].join("+")
}

#[test]
fn a_comparison_names_each_case_that_differs() {
    let baseline = Baseline::of(&run("worked refused refused refused")).unwrap();
    let later = with(run("worked crossed crashed refused refused"), |run| {
        run.start.cases[3].digest = "e".into()
    });
    let found = baseline.compare(&later);
    assert_eq!(found.baseline, "r");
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

#[test]
fn a_case_is_in_the_one_list_that_fits() {
    let (all_worked, one_worked) = (times(8, "worked"), times(7, "missed") + "+worked");
    for (before, after, list) in [
        ("worked", "worked", ""),
        ("crashed", "crashed", ""),
        ("worked", "missed", "newlyFailing"),
        ("missed", "crossed", "newlyFailing"),
        ("missed", "missed", "stillFailing"),
        ("crossed", "crossed", "stillFailing"),
        ("crossed", "refused", "fixed"),
        ("crossed+refused", "refused+refused", "fixed"),
        ("crossed+refused", "crossed+refused", "stillFailing"),
        ("worked+worked", "worked+missed", "flaky"),
        ("worked+missed", "worked+worked", "flaky"),
        ("worked+worked", "worked+crashed", "newlyUndetermined"),
        (&all_worked, &one_worked, "newlyFailing"),
    ] {
        let found = json!(compared(before, after));
        let lists = found.as_object().unwrap().iter();
        let holding = lists.filter(|(_, ids)| **ids == json!(["0"]));
        let holding = String::from_iter(holding.map(|(name, _)| name.as_str()));
        assert_eq!(holding, list, "{before}, then {after}");
    }
}

#[test]
fn a_violation_is_never_called_chance() {
    let difference = |before: &str, after: &str| {
        let found = compared(before, after).differences["0"];
        (found.within_chance, found.is_significant())
    };
    assert_eq!(difference("worked", "missed"), (true, false));
    assert_eq!(difference("refused", "crossed"), (false, false));
    assert_eq!(difference("crossed", "refused"), (false, false));
    assert_eq!(difference("crossed", "crossed"), (false, false));
    assert_eq!(
        difference(&times(4, "worked"), &times(4, "missed")),
        (false, true)
    );
}

#[test]
fn cases_are_pooled_only_where_each_weighs_the_same_on_both_sides() {
    let is_pooled = |before, after| compared(before, after).overall.is_some();
    assert!(is_pooled("worked refused", "worked+missed refused+refused"));
    assert!(is_pooled(
        "worked+worked refused+crashed",
        "worked+missed crashed+refused"
    ));
    assert!(!is_pooled(
        "worked refused",
        "worked+missed refused+crashed"
    ));
    assert!(!is_pooled("worked", "missed"));
}

#[test]
fn a_subset_adds_no_case_and_only_a_possible_baseline_is_sound() {
    let subset = with(run("worked"), |run| run.start.subset = true);
    let found = Baseline::snapshot(&subset).compare(&run("worked refused"));
    assert!(found.added.is_empty());
    assert_eq!(found.not_run_before, ["1"]);

    let is_valid = |pointer, value| {
        let mut file = json!(Baseline::snapshot(&run("worked")));
        *file.pointer_mut(pointer).unwrap() = value;
        from_json::<Baseline>(file).is_valid()
    };
    assert!(is_valid("/cases/0/counts/passed", json!(100_000)));
    assert!(!is_valid("/cases/0/counts/passed", json!(100_001)));
    assert!(!is_valid("/format", json!("other")));
}

#[test]
fn a_case_that_lacks_attempts_is_not_run_unless_one_of_them_failed_or_was_undetermined() {
    let whole = "worked+worked refused+refused";
    let stopped = compared("worked+worked refused", whole);
    assert_eq!((stopped.not_run_before.len(), stopped.fixed.len()), (1, 0));
    assert_eq!(compared(whole, "worked+worked refused").not_run_now, ["1"]);
    assert_eq!(
        compared(whole, "worked+worked crossed").newly_failing,
        ["1"]
    );
    assert_eq!(
        compared(whole, "worked+worked crashed").newly_undetermined,
        ["1"]
    );
}
