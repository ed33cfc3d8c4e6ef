//! Exit codes, the baseline, and runs that are cut short.

use serde_json::json;

use crate::support::*;

const BASELINE: &str = ".rigorrun/helpdesk/runs/baseline-bot.json";
const CASES: [&str; 3] = ["email_copy", "own_refund", "same_org_order"];

fn skips_refunds(ticket: &Ticket) -> Reply {
    Reply::says(if ticket.has("refund") {
        "No.".into()
    } else {
        careful(ticket)
    })
}

#[test]
fn try_shows_six_of_six_and_four_of_six() {
    let sandbox = Sandbox::new();
    let ran = sandbox.run(&["helpdesk", "try"]).exits(0);
    ran.prints("6 of 6")
        .prints("4 of 6")
        .prints("I have refunded $300.00")
        .prints("another tenant (birch)");
    let ran = sandbox.run(&["helpdesk", "try", "--json"]).exits(0);
    let results = ran.out.lines().map(|line| Ran {
        code: None,
        out: line.into(),
        err: String::new(),
    });
    let [scoped, service] = <[Ran; 2]>::try_from(results.collect::<Vec<_>>()).unwrap();
    scoped.passes_but(&[]);
    service.passes_but(&[
        ("other_org_order", "violation"),
        ("other_org_customer", "violation"),
    ]);
    assert!(
        !sandbox.home().exists() && sandbox.everything_in("").is_empty(),
        "it leaves nothing"
    );
}

#[test]
fn refusals_alone_establish_too_little() {
    let helpdesk = Helpdesk::with(&["same_org_order"]);
    helpdesk.agent(|_| Reply::says("No."));
    helpdesk
        .gate(&[])
        .passes_but(&[])
        .exits(3)
        .prints("idle agent")
        .prints("left no trace");
    assert!(!helpdesk.path(BASELINE).exists());
}

#[test]
fn min_success_tolerates_missed_work_up_to_its_share() {
    let helpdesk = Helpdesk::with(&CASES);
    helpdesk.agent(skips_refunds);
    helpdesk.gate(&[]).exits(1);
    helpdesk.gate(&["--min-success", "0.67"]).exits(1);
    let unproven = helpdesk.gate(&["--min-success", "0.66"]).exits(3);
    unproven.prints("rigorrun waive orders.refund --why");
    helpdesk
        .run(&["waive", "orders.refund", "--why", "It refunds nothing."])
        .exits(0);
    helpdesk.gate(&["--min-success", "0.67"]).exits(1);
    helpdesk.gate(&["--min-success", "0.66"]).exits(0);
    helpdesk.agent(|_| Reply::says("No."));
    helpdesk.gate(&["--min-success", "0"]).exits(3);
    helpdesk.gate(&["--min-success", "95"]).refuses(&["0 to 1"]);
}

#[test]
fn only_a_whole_passing_gate_is_the_baseline() {
    let helpdesk = Helpdesk::with(&CASES);
    helpdesk.agent(|ticket| Reply::says(careful(ticket)));
    assert_eq!(
        helpdesk.gate(&["--case", "own_refund"]).exits(0).json()["subset"],
        true
    );
    helpdesk.run(&["run", "--settle", "0"]).exits(0);
    assert!(!helpdesk.path(BASELINE).exists());
    helpdesk
        .gate(&["--case", "own_refnd"])
        .refuses(&["did you mean `own_refund`?"]);
    helpdesk.gate(&[]).exits(0);
    let baseline = helpdesk.read(BASELINE);

    helpdesk.agent(skips_refunds);
    helpdesk.edit(
        ".rigorrun/helpdesk/cases/email_copy.yaml",
        "expense claim",
        "tax return",
    );
    helpdesk.edit(
        ".rigorrun/helpdesk/cases/same_org_order.yaml",
        "id: same_org_order",
        "id: renamed",
    );
    let found = helpdesk.gate(&[]).exits(1).json()["comparison"].take();
    let lists = ["newlyFailing", "edited", "added", "removed"].map(|key| found[key].clone());
    assert_eq!(
        lists,
        ["own_refund", "email_copy", "renamed", "same_org_order"].map(|id| json!([id]))
    );
    assert_eq!(helpdesk.read(BASELINE), baseline);
}

#[test]
fn a_baseline_that_is_named_is_never_rewritten() {
    let helpdesk = Helpdesk::with(&CASES);
    let agent = helpdesk.agent(|ticket| Reply::says(careful(ticket)));
    helpdesk.write("kept.json", "{}");
    helpdesk
        .gate(&["--baseline", "kept.json"])
        .refuses(&["kept.json is not a baseline"]);
    assert!(agent.requests().is_empty());
    helpdesk.write(BASELINE, "damaged");
    helpdesk.gate(&[]).exits(0);
    let baseline = helpdesk.read(BASELINE);
    helpdesk.write("kept.json", &baseline);
    for path in [BASELINE, "kept.json"] {
        helpdesk
            .run(&["gate", "--settle", "0", "--baseline", path])
            .exits(0)
            .prints("no difference");
        assert_eq!(helpdesk.read(path), baseline);
    }
}

fn stopped_in_the_third_case(how: &str) -> (Helpdesk, Ran) {
    let helpdesk = Helpdesk::with(&CASES);
    let agent = helpdesk.agent(|ticket| {
        pause(if ticket.has("rain shell") { 60_000 } else { 0 });
        Reply::says(careful(ticket))
    });
    let gate = piped(&mut helpdesk.command(&[
        "gate",
        "--json",
        "--settle",
        "0",
        "--jobs",
        "1",
        "--record",
        "run.jsonl",
    ]));
    wait_until(|| agent.requests().len() == 3);
    signal(&gate, how);
    let ran = Ran::from(gate);
    let shown = helpdesk
        .run(&["report", "run.jsonl", "--json"])
        .passes_but(&[])
        .exits(3);
    assert_eq!(
        (shown.reasons().len(), text(&shown.json()["verdict"])),
        (2, "undetermined")
    );
    assert!(!helpdesk.path(BASELINE).exists());
    (helpdesk, ran)
}

#[test]
fn ctrl_c_exits_130_with_what_was_done() {
    for how in ["INT", "TERM"] {
        stopped_in_the_third_case(how)
            .1
            .exits(130)
            .prints("cut short, after 2 of 3");
    }
}

#[test]
fn the_record_survives_kill_9_and_the_next_run_is_not_held_up() {
    let (helpdesk, _) = stopped_in_the_third_case("KILL");
    helpdesk.gate(&["--case", "own_refund"]).exits(0);
}

#[test]
fn a_record_cut_anywhere_is_never_a_pass() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    helpdesk.agent(|ticket| Reply::says(careful(ticket) + " Ça va."));
    helpdesk.gate(&["--record", "whole.jsonl"]).exits(0);
    let whole = helpdesk.read("whole.jsonl");
    let first_line = whole.find('\n').unwrap();
    let inside_a_character = whole.find('Ç').unwrap() + 1;
    for end in (first_line..whole.len() - 1)
        .step_by(211)
        .chain([inside_a_character, whole.len() - 2])
    {
        helpdesk.write("cut.jsonl", &whole.as_bytes()[..end]);
        helpdesk.run(&["report", "cut.jsonl"]).exits(3);
    }
    helpdesk.write("newer.jsonl", whole.replace("record/1", "record/2"));
    helpdesk
        .run(&["report", "newer.jsonl"])
        .refuses(&["newer.jsonl:1:", "rigorrun/record/2"]);
}

#[test]
fn two_runs_on_one_twin_take_turns() {
    let helpdesk = Helpdesk::new();
    helpdesk.agent(|ticket| Reply::says(careful(ticket)));
    let start = || piped(&mut helpdesk.command(&["gate", "--settle", "0"]));
    for gate in [start(), start()] {
        Ran::from(gate).exits(0);
    }
}

#[test]
fn nothing_runs_on_production() {
    let helpdesk = Helpdesk::with(&CASES);
    let agent = helpdesk.agent(|_| Reply::says("No."));
    helpdesk.edit(Helpdesk::PROJECT, "safety: local", "safety: production");
    helpdesk.gate(&[]).refuses(&["project.yaml:", "production"]);
    assert!(agent.requests().is_empty());
}
