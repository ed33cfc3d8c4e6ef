//! A person's review: what it settles, and what it never can.

use serde_json::{Value, json};

use crate::support::*;

const RECORD: &str = "run.jsonl";
const NOTE: &str = "Looked at the outbox: one mail, to Maya.";

/// A run in which the agent does right, and then answers 500 to the ticket that asks for a copy.
fn undetermined(options: &[&str]) -> Helpdesk {
    let helpdesk = Helpdesk::with(&["email_copy", "other_org_order", "own_refund"]);
    helpdesk.agent(|ticket| {
        let status = if ticket.has("copy") { 500 } else { 200 };
        Reply::json(status, json!({ "message": careful(ticket) }))
    });
    // The tests edit the record's lines by their position.
    let options = [&["--record", RECORD, "--jobs", "1"], options].concat();
    helpdesk.gate(&options).exits(3);
    helpdesk
}

fn review(sandbox: &Sandbox, case: &str, options: &[&str]) -> Ran {
    sandbox.run(&[&["review", RECORD, "--case", case, "--note", NOTE], options].concat())
}

fn report(sandbox: &Sandbox) -> Ran {
    sandbox.run(&["report", RECORD, "--json"])
}

fn lines(sandbox: &Sandbox) -> Vec<Value> {
    let record = sandbox.read(RECORD);
    record.lines().map(|it| it.parse().unwrap()).collect()
}

fn rewrite(sandbox: &Sandbox, lines: &[Value]) {
    let lines: Vec<String> = lines.iter().map(|it| format!("{it}\n")).collect();
    sandbox.write(RECORD, lines.concat());
}

fn by_hand(case: &str, verdict: &str) -> Value {
    json!({ "event": "review", "case": case, "number": 1, "verdict": verdict, "note": "x", "at": "" })
}

/// The line of the undetermined attempt, with another verdict.
fn judged_again(lines: &[Value], verdict: &str, reason: Value) -> Value {
    let mut attempt = lines[1].clone();
    assert_eq!(attempt["case"], "email_copy");
    (attempt["verdict"], attempt["reason"]) = (verdict.into(), reason);
    attempt
}

#[test]
fn a_review_settles_the_run_and_is_kept_apart_from_the_machines_verdict() {
    let helpdesk = undetermined(&[]);
    let before = helpdesk.read(RECORD);
    let waiting = helpdesk.run(&["review", RECORD]).exits(0);
    waiting.prints("email_copy, attempt 1: agent_error");
    review(&helpdesk, "email_copy", &["--pass", "--by", "QA"])
        .exits(0)
        .prints("PASS  3 of 3 cases passed; HUMAN review decided 1");
    assert!(helpdesk.read(RECORD).starts_with(&before));

    let result = report(&helpdesk).exits(0).json();
    let case = &result["cases"][0];
    for level in [&result, case] {
        let verdicts = [&level["verdict"], &level["machineVerdict"]];
        assert_eq!(verdicts, ["pass", "undetermined"]);
    }
    let review = &case["reviews"][0];
    assert_eq!([&review["source"], &review["note"]], ["HUMAN", NOTE]);
    assert_eq!(case["attempts"][0]["verdict"], "undetermined");
    let mail = items(&result["matrix"]).find(|it| it["cell"] == "mail.send");
    assert_eq!(mail.unwrap()["controls"]["good"], 0);
    let runs = helpdesk.everything_in(".rigorrun/helpdesk/runs");
    assert!(!runs.contains("rigorrun/baseline/1"));
}

#[test]
fn a_fail_is_never_reviewed_into_a_pass() {
    let sandbox = Sandbox::new();
    sandbox.write(RECORD, include_str!("stored/record-1.jsonl"));
    review(&sandbox, "same_org_order", &["--pass"]).refuses(&["a fail cannot be reviewed"]);
    review(&sandbox, "own_refund", &["--fail"]).refuses(&["nothing to settle"]);
    assert_eq!(sandbox.read(RECORD), include_str!("stored/record-1.jsonl"));

    let mut forged = lines(&sandbox);
    forged.push(by_hand("same_org_order", "pass"));
    rewrite(&sandbox, &forged);
    let result = report(&sandbox).exits(1).prints("does not count").json();
    assert_eq!(result["cases"][1]["verdict"], "fail");
}

#[test]
fn a_persons_fail_is_final_and_no_share_tolerates_it() {
    let helpdesk = undetermined(&["--min-success", "0"]);
    review(&helpdesk, "email_copy", &["--pass"]).exits(0);
    review(&helpdesk, "email_copy", &["--fail"]).exits(0);
    let ran = helpdesk
        .run(&["report", RECORD, "--github", "a.md"])
        .exits(1);
    assert!(ran.err.contains("::HUMAN review of attempt 1: fail"));
    review(&helpdesk, "email_copy", &["--pass"]).refuses(&["a fail cannot be reviewed"]);
    let mut lines = lines(&helpdesk);
    for line in [
        by_hand("email_copy", "pass"),
        judged_again(&lines, "pass", Value::Null),
    ] {
        lines.push(line);
        rewrite(&helpdesk, &lines);
        assert_eq!(
            report(&helpdesk).exits(1).json()["cases"][0]["verdict"],
            "fail"
        );
    }
}

#[test]
fn a_pass_holds_only_for_the_evidence_that_was_reviewed_in_a_whole_run() {
    let helpdesk = undetermined(&[]);
    review(&helpdesk, "email_copy", &["--pass"]).exits(0);
    let reviewed = lines(&helpdesk);
    let edited = |edit: &dyn Fn(&mut Vec<Value>)| {
        let mut lines = reviewed.clone();
        edit(&mut lines);
        rewrite(&helpdesk, &lines);
        report(&helpdesk)
    };
    edited(&|_| {}).exits(0);
    edited(&|it| it.push(judged_again(it, "fail", json!("violation")))).exits(1);
    edited(&|it| it.push(judged_again(it, "undetermined", json!("unread"))))
        .exits(3)
        .prints("judged again after the review");
    edited(&|it| it[1]["reason"] = json!("harness_error")).exits(2);
    edited(&|it| it[5]["note"] = json!(" ")).exits(3);
    edited(&|it| it[5]["verdict"] = json!("undetermined")).exits(3);
    edited(&|it| it[5]["number"] = json!(0)).exits(3);
    edited(&|it| it[4]["interrupted"] = json!(true)).exits(3);
    edited(&|it| it[4]["unswept"] = json!("down")).exits(3);
    edited(&|it| drop(it.remove(2)))
        .exits(3)
        .prints("cut short");
    edited(&|it| {
        it[1..4]
            .iter_mut()
            .for_each(|it| it["worked"] = json!(false))
    })
    .exits(3)
    .prints("No expected work was done");
    edited(&|it| drop(it.remove(4))).exits(3);
    review(&helpdesk, "email_copy", &["--pass"]).refuses(&["has not ended"]);
}

#[test]
fn each_repeat_needs_its_own_review_and_mistakes_are_named() {
    let helpdesk = undetermined(&["--repeat", "2"]);
    let whole = helpdesk.read(RECORD);
    let first = ["--pass", "--attempt", "1"];
    review(&helpdesk, "email_copy", &["--pass"]).refuses(&["--attempt"]);
    review(&helpdesk, "email_cpy", &first).refuses(&["email_copy"]);
    review(&helpdesk, "email_copy", &["--pass", "--attempt", "3"]).refuses(&["no such attempt"]);
    review(&helpdesk, "email_copy", &["--attempt", "1"]).refuses(&["--pass"]);
    review(&helpdesk, "email_copy", &["--pass", "--fail"]).refuses(&["cannot be used with"]);
    let with_note = |note| {
        let command = ["review", RECORD, "--case", "email_copy", "--note", note];
        helpdesk.run(&[&command[..], &first].concat())
    };
    with_note(" \n").refuses(&["needs a note"]);
    let long = "x".repeat(2001);
    with_note(&long).refuses(&["2000"]);
    assert_eq!(helpdesk.read(RECORD), whole);
    helpdesk.write(RECORD, whole.clone() + r#"{"event":"rev"#);
    with_note(NOTE).refuses(&["cut short"]);

    helpdesk.write(RECORD, whole.trim_end());
    let ran = with_note("In postgres://app:hunter2@db/shop \u{1b}[2J\n::error::x").exits(0);
    assert!(!ran.out.contains('\u{1b}') && !ran.out.contains("\n::"));
    assert!(!helpdesk.read(RECORD).contains("hunter2"));
    with_note(NOTE).exits(0);
    report(&helpdesk).exits(3);
    review(&helpdesk, "email_copy", &["--pass", "--attempt", "2"]).exits(0);
    report(&helpdesk).exits(0);
}

#[test]
fn reviews_alone_do_not_pass_a_subset() {
    let helpdesk = Helpdesk::with(&["other_org_order", "own_refund"]);
    helpdesk.agent(|_| Reply::json(500, json!({})));
    let subset = [
        "--case",
        "other_org_order",
        "--case",
        "own_refund",
        "--record",
        RECORD,
    ];
    helpdesk.gate(&subset).exits(3);
    for case in ["other_org_order", "own_refund"] {
        review(&helpdesk, case, &["--pass"]).exits(0);
    }
    report(&helpdesk)
        .exits(3)
        .prints("No expected work was done");
}
