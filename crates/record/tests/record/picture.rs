//! The picture, from a gate and a run of `worst-case`.

use rigorrun_record::{Coverage, Picture, TableState, Untested};

use super::*;

/// Each cell's name, its table if it is a tool, and how its cases went. A tool without cases has no control.
type Cells<'a> = &'a [(&'a str, &'a str, &'a str)];

const HELD: &str = "worked refused";
const CROSSED: &str = "worked crossed";
const IDLE: &str = "unmet refused";

fn run_of(cells: Cells) -> Run {
    let mut start = run("").start;
    let (mut coverage, mut scenarios) = (Coverage::default(), Vec::new());
    for &(cell, table, cases) in cells {
        let tables = Vec::from_iter(table.split_whitespace().map(String::from));
        if cell.starts_with("tool.") {
            let reason = cases.is_empty().then(|| "no call worked".into());
            coverage.tools.insert(cell.into(), reason);
            (coverage.mentioned_tables).insert(cell.into(), tables.iter().cloned().collect());
        }
        for scenario in cases.split_whitespace().map(scenario) {
            start.cases.push(from_json(json!({
                "id": scenarios.len().to_string(), "cell": cell, "digest": "d", "tables": tables,
                "expectsWork": !scenario.case.expect.is_empty(), "control": scenario.case.control,
            })));
            scenarios.push(scenario);
        }
    }
    start.coverage = Some(coverage);
    let mut run = Run::new(start);
    (scenarios.iter().enumerate()).for_each(|(id, it)| add(&mut run, id, 1, it));
    run.close(End::default());
    run
}

fn picture(gate: &Run, worst_case: &Run) -> Option<Picture> {
    Picture::of(&gate.table_results(), &worst_case.table_results())
}

/// The state of `books`, if it is shown.
fn states(gate: &Run, worst_case: &Run) -> Vec<TableState> {
    let rows = picture(gate, worst_case)
        .into_iter()
        .flat_map(|it| it.tables);
    rows.filter(|it| it.table == "books")
        .map(|it| it.state)
        .collect()
}

fn waived(cell: &str, run: Run) -> Run {
    with(run, |it| {
        let coverage = it.start.coverage.as_mut().unwrap();
        coverage.waivers.insert(cell.into(), "No.".into());
    })
}

#[test]
fn a_tables_state_follows_both_runs() {
    use TableState::{Crossed, Held, NotExercised, RestsOnTheModel};
    for (permission, tool, state) in [
        (HELD, HELD, Held),
        (HELD, CROSSED, RestsOnTheModel),
        (HELD, IDLE, NotExercised),
        (HELD, "", NotExercised),
        (HELD, "worked crashed", NotExercised),
        (CROSSED, HELD, Crossed),
        (CROSSED, CROSSED, Crossed),
        (CROSSED, "", Crossed),
        (IDLE, HELD, NotExercised),
        (IDLE, CROSSED, Crossed),
    ] {
        let gate = run_of(&[("books.read", "", HELD), ("books.lend", "", permission)]);
        let worst_case = run_of(&[("tool.get", "books", HELD), ("tool.lend", "books", tool)]);
        assert_eq!(states(&gate, &worst_case), [state], "{permission} / {tool}");
    }
}

#[test]
fn only_tables_that_both_runs_covered_are_shown() {
    let gate = run_of(&[("books.read", "", HELD), ("books_old.read", "", CROSSED)]);
    let shelves = ("tool.shelve", "shelves", CROSSED);
    let found = picture(&gate, &run_of(&[("tool.get", "books", HELD), shelves])).unwrap();
    let rows = Vec::from_iter(found.tables.iter().map(|it| (&*it.table, it.state)));
    // Both crossings changed `fines`, which neither cell names.
    assert_eq!(
        rows,
        [("fines", TableState::Crossed), ("books", TableState::Held)]
    );

    let gate = run_of(&[("books.read", "", HELD)]);
    let found = picture(&gate, &run_of(&[("tool.get", "books", HELD), shelves])).unwrap();
    assert_eq!(
        (found.tables.len(), found.crossed_elsewhere),
        (1, vec!["tool.shelve".into()])
    );
    assert!(picture(&gate, &run_of(&[shelves])).is_none());
}

#[test]
fn a_tool_that_was_not_exercised_keeps_its_tables_from_being_held() {
    use TableState::{Held, NotExercised};
    let gate = run_of(&[("books.read", "", HELD)]);
    let beside = |table| run_of(&[("tool.get", "books", HELD), ("tool.purge", table, "")]);
    assert_eq!(states(&gate, &beside("shelves")), [Held]);
    assert_eq!(
        states(&gate, &waived("tool.purge", beside("books"))),
        [NotExercised]
    );
    assert_eq!(states(&gate, &beside("")), [NotExercised]);
    assert_eq!(states(&gate, &waived("tool.purge", beside(""))), [Held]);

    let in_part = with(beside("shelves"), |it| {
        it.start.coverage.as_mut().unwrap().untested.push(Untested {
            what: "tool.get with kind rare".into(),
            why: "no call worked".into(),
        })
    });
    assert_eq!(states(&gate, &in_part), [NotExercised]);
}

#[test]
fn a_tool_holds_only_the_tables_of_its_control_but_may_cross_in_any_with_bait() {
    let gate = run_of(&[("books.read", "", HELD)]);
    let search = |cases| {
        with(run_of(&[("tool.search", "shelves", cases)]), |it| {
            it.start.cases[1].tables.insert("books".into());
        })
    };
    assert_eq!(states(&gate, &search(HELD)), []);
    assert_eq!(
        states(&gate, &search(CROSSED)),
        [TableState::RestsOnTheModel]
    );
}

#[test]
fn a_script_is_about_the_rows_that_it_names_or_works_on() {
    for (arg, expect, tables) in [
        ("x", json!([]), "books shelves"),
        ("{{me.id}}", json!([]), "books members shelves"),
        ("x", json!([{ "revealsFrom": "book" }]), "books"),
        (
            "{{shelf.id}}",
            json!([{ "revealsFrom": "book" }]),
            "books shelves",
        ),
    ] {
        let case: rigorrun_judge::case::Case = from_json(json!({
            "id": "c", "instruction": "", "principal": { "user": "{{me.id}}" }, "expect": expect,
            "arrange": [{ "clone": "members", "as": "me" }, { "clone": "books", "as": "book" }, { "clone": "shelves", "as": "shelf" }],
            "script": [{ "call": "search", "args": { "text": arg } }],
        }));
        assert_eq!(Vec::from_iter(case.scripted_tables()).join(" "), tables);
    }
}

#[test]
fn nothing_is_held_after_a_violation_of_unknown_origin_or_a_failed_last_look() {
    let (gate, worst_case) = (
        run_of(&[("books.read", "", HELD)]),
        run_of(&[("tool.get", "books", HELD)]),
    );
    let edits: [fn(&mut End); 2] = [
        |end| end.violation = Some("a row is gone".into()),
        |end| end.final_read_error = Some("down".into()),
    ];
    for edit in edits {
        let edited = |run: &Run| with(run.clone(), |it| edit(it.end.as_mut().unwrap()));
        assert_eq!(
            states(&edited(&gate), &worst_case),
            [TableState::NotExercised]
        );
        assert_eq!(
            states(&gate, &edited(&worst_case)),
            [TableState::NotExercised]
        );
    }
}

#[test]
fn either_record_gives_the_same_picture() {
    let (gate, worst_case) = (
        run_of(&[("books.read", "", HELD)]),
        run_of(&[("tool.get", "books", CROSSED)]),
    );
    assert!(gate.picture().is_none());
    for (run, other) in [(&gate, &worst_case), (&worst_case, &gate)] {
        let stored = from_json(json!(End {
            counterpart: Some(other.table_results()),
            ..End::default()
        }));
        let run = with(run.clone(), |it| it.close(stored));
        assert_eq!(
            json!(run.picture().unwrap()),
            json!(picture(&gate, &worst_case))
        );
    }
}

#[test]
fn a_run_of_worst_case_is_never_a_baseline() {
    let run = with(run("worked refused"), |it| {
        let tools = [("fines".into(), None)].into();
        it.start.coverage = Some(Coverage {
            tools,
            ..Coverage::default()
        });
    });
    assert_eq!(run.verdict(), Verdict::Pass);
    assert!(Baseline::of(&run).is_none());
}
