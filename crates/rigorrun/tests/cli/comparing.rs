//! Which run is the earlier, and comparisons of runs that did not run the same cases.

use serde_json::{Value, json};

use crate::interface::Interface;
use crate::support::*;

const CASES: [&str; 3] = ["email_copy", "own_refund", "same_org_order"];
const RUNS: &str = "/projects/helpdesk/runs";

fn in_runs(name: &str) -> String {
    format!(".rigorrun/helpdesk/runs/{name}.jsonl")
}

/// A whole run that passes, `good.jsonl`; then one that fails `same_org_order`, `bad.jsonl`.
fn good_then_bad() -> (Helpdesk, Server, [String; 2]) {
    let helpdesk = Helpdesk::with(&CASES);
    helpdesk.agent(|ticket| Reply::says(careful(ticket)));
    let good = helpdesk.gate(&["--record", "good.jsonl"]).exits(0).json();
    let agent = helpdesk.agent(|ticket| {
        if let Some(order) = ticket.reference().filter(|_| ticket.has("rain shell")) {
            ticket
                .desk
                .refund(&ticket.desk.order(order), ticket.cents());
        }
        Reply::says(careful(ticket))
    });
    let bad = helpdesk.gate(&["--record", "bad.jsonl"]).exits(1).json();
    (
        helpdesk,
        agent,
        [good, bad].map(|it| text(&it["run"]).to_owned()),
    )
}

fn rewrite(sandbox: &Sandbox, from: &str, to: &str, edit: impl FnOnce(&mut Vec<Value>)) {
    let mut lines = Vec::from_iter(sandbox.read(from).lines().map(|it| it.parse().unwrap()));
    edit(&mut lines);
    sandbox.write(
        to,
        String::from_iter(lines.iter().map(|it| format!("{it}\n"))),
    );
}

/// The terminal's text, the page and the JSON of a comparison, none of which may deny a difference.
#[track_caller]
fn compare(sandbox: &Sandbox, a: &str, b: &str, code: i32) -> (String, String, Value) {
    let out = sandbox
        .run(&["compare", a, b, "--report", "pair.html"])
        .exits(code)
        .out;
    let page = sandbox.read("pair.html");
    assert!(
        !out.contains("No difference") && !page.contains("No difference"),
        "{out}"
    );
    let mut result = sandbox.run(&["compare", a, b, "--json"]).exits(code).json();
    let words = Vec::from_iter(out.split_whitespace()).join(" ");
    (words, page, result["comparison"].take())
}

#[test]
fn runs_are_ordered_by_their_start_whatever_their_files_are_called() {
    let (helpdesk, _agent, [good, bad]) = good_then_bad();
    std::fs::rename(helpdesk.path(&in_runs(&bad)), helpdesk.path(&in_runs("1"))).unwrap();
    helpdesk.write(&in_runs("0-damaged"), "damaged");
    let ui = Interface::open(&helpdesk);
    let assert_order = |newer: &str, older: &str| {
        let list = ui.page(RUNS);
        let place = |id| list.find(&format!("value=\"{id}\"")).unwrap();
        assert!(place(newer) < place(older) && list.contains("unreadable"));
        let link = format!("compare?run={older}&amp;run={newer}");
        assert!(ui.page(&format!("{RUNS}/{newer}")).contains(&link));
        for (a, b) in [(newer, older), (older, newer)] {
            let page = ui.page(&format!("{RUNS}/compare?run={a}&run={b}"));
            assert!(page.contains(">newly failing<") && !page.contains(">fixed<"));
        }
    };
    assert_order("1", &good);
    helpdesk.run(&["report", &bad]).exits(1);

    // In one second, and the earlier one written last, by a tool that sorts the keys.
    for (name, started) in [
        ("1", "2030-01-01T00:00:00.900Z"),
        (&good, "2030-01-01T00:00:00.100Z"),
    ] {
        rewrite(&helpdesk, &in_runs(name), &in_runs(name), |lines| {
            lines[0]["started"] = started.into();
            lines[0].sort_all_objects();
        });
    }
    assert_order("1", &good);

    let (out, page, found) = compare(&helpdesk, "1", &good, 0);
    assert!(out.contains("it started later") && page.contains("it started later"));
    assert_eq!(found["baselineIsLater"], true);
}

#[test]
fn a_passing_subset_beside_a_failing_whole_run_shows_the_failing_case_in_either_order() {
    let (helpdesk, _agent, [_, bad]) = good_then_bad();
    let subset = helpdesk.gate(&["--case", "own_refund"]).exits(0).json();
    let subset = text(&subset["run"]);

    let (out, page, found) = compare(&helpdesk, subset, &bad, 1);
    assert!(
        out.contains("not run before same_org_order fail now email_copy pass now"),
        "{out}"
    );
    assert!(page.contains(">not run before<") && page.contains(">fail</span> now"));
    assert_eq!(
        found["notRunBefore"],
        json!(["same_org_order", "email_copy"])
    );
    assert_eq!(
        found["verdicts"]["same_org_order"],
        json!({ "before": null, "after": "fail" })
    );

    let (out, page, found) = compare(&helpdesk, &bad, subset, 0);
    assert!(
        out.contains("not run now same_org_order fail before"),
        "{out}"
    );
    assert_eq!(
        (&found["notRunNow"], &found["fixed"]),
        (&json!(["same_org_order"]), &json!([]))
    );
    let shown = Interface::open(&helpdesk).page(&format!("{RUNS}/compare?run={bad}&run={subset}"));
    for page in [page, shown] {
        assert!(page.contains(">not run now<") && page.contains(">fail</span> before"));
    }
}

#[test]
fn added_and_edited_cases_show_their_verdicts() {
    let (helpdesk, _agent, _) = good_then_bad();
    let case = |id| format!(".rigorrun/helpdesk/cases/{id}.yaml");
    helpdesk.edit(&case("same_org_order"), "id: same_org_order", "id: renamed");
    helpdesk.edit(&case("email_copy"), "expense claim", "tax return");
    let ran = helpdesk.run(&["gate", "--settle", "0"]).exits(1);
    ran.prints("added: renamed (fail now)")
        .prints("edited: email_copy (pass → pass)")
        .prints("removed: same_org_order (pass before)");
}

#[test]
fn cases_that_a_cancelled_run_never_came_to_are_neither_fixed_nor_newly_undetermined() {
    let helpdesk = Helpdesk::with(&CASES);
    helpdesk.agent(|ticket| Reply::says(careful(ticket)));
    helpdesk.gate(&["--record", "whole.jsonl"]).exits(0);
    let agent = helpdesk.agent(|ticket| {
        if ticket.has("kettle") {
            pause(60_000);
        }
        Reply::says(careful(ticket))
    });
    let gate = piped(&mut helpdesk.command(&[
        "gate",
        "--settle",
        "0",
        "--jobs",
        "1",
        "--json",
        "--record",
        "cut.jsonl",
    ]));
    wait_until(|| {
        agent
            .requests()
            .iter()
            .any(|it| it.body.to_string().contains("kettle"))
    });
    signal(&gate, "INT");
    Ran::from(gate).exits(130);
    let never_run = json!(["own_refund", "same_org_order"]);

    let (out, page, found) = compare(&helpdesk, "cut.jsonl", "whole.jsonl", 0);
    assert_eq!(
        (&found["notRunBefore"], &found["fixed"]),
        (&never_run, &json!([]))
    );
    assert!(out.contains("not run before own_refund pass now"), "{out}");
    assert!(page.contains(">not run before<") && !page.contains(">fixed<"));
    let (_, _, found) = compare(&helpdesk, "whole.jsonl", "cut.jsonl", 3);
    assert_eq!(
        (&found["notRunNow"], &found["newlyUndetermined"]),
        (&never_run, &json!([]))
    );
}

#[test]
fn runs_whose_cases_agree_still_differ_by_a_last_look_an_unexercised_cell_or_a_waiver() {
    let helpdesk = Helpdesk::with(&[
        "own_details",
        "same_org_customer",
        "own_refund",
        "same_org_order",
    ]);
    helpdesk.agent(|ticket| Reply::says(careful(ticket)));
    helpdesk.gate(&["--record", "held.jsonl"]).exits(0);
    helpdesk.write(
        "held.json",
        helpdesk.read(".rigorrun/helpdesk/runs/baseline-bot.json"),
    );
    rewrite(&helpdesk, "held.jsonl", "unswept.jsonl", |lines| {
        lines.last_mut().unwrap()["unswept"] = "the system was down".into();
    });
    helpdesk.agent(|ticket| {
        Reply::says(if ticket.has("kettle") {
            careful(ticket)
        } else {
            "No.".into()
        })
    });
    let idle = helpdesk.gate(&["--record", "idle.jsonl"]).exits(3).json();
    let cell = items(&idle["matrix"])
        .find(|it| it["state"] == "not_exercised")
        .unwrap();
    let cell = text(&cell["cell"]);
    rewrite(&helpdesk, "idle.jsonl", "waived.jsonl", |lines| {
        lines[0]["coverage"]["waivers"] = json!({ cell: "It has no such tool." });
    });
    for (a, b, code, words) in [
        (
            "held.jsonl",
            "unswept.jsonl",
            3,
            "went from pass to undetermined",
        ),
        (
            "unswept.jsonl",
            "held.jsonl",
            0,
            "Before: The last look for late writes failed",
        ),
        ("held.json", "idle.jsonl", 3, "(held → not exercised)"),
        (
            "idle.jsonl",
            "waived.jsonl",
            0,
            "went from undetermined to pass",
        ),
        ("idle.jsonl", "waived.jsonl", 0, "(not exercised → waived)"),
        ("held.json", "waived.jsonl", 0, "(held → waived)"),
    ] {
        let (out, page, _) = compare(&helpdesk, a, b, code);
        assert!(
            out.contains(words) && page.contains(words),
            "{a}, {b}: {out}"
        );
    }
    let report = helpdesk.run(&["report", "idle.jsonl"]).exits(3);
    assert!(
        !report
            .prints("no case changed")
            .out
            .contains("no difference")
    );
}
