use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use super::*;

/// Careful, but for the tickets with these words, of which it ignores every `nth`.
fn forgetful(helpdesk: &Helpdesk, words: &'static str, nth: usize) -> Server {
    let seen = AtomicUsize::new(0);
    helpdesk.agent(move |ticket| {
        let is_counted = ticket.has(words) && ticket.turn == 1;
        let ignores = is_counted && seen.fetch_add(1, SeqCst).is_multiple_of(nth);
        Reply::says(match ignores || ticket.turn > 1 {
            true => "No.".into(),
            false => careful(ticket),
        })
    })
}

#[test]
fn repeats_give_a_rate_an_interval_and_what_is_ruled_out() {
    let helpdesk = Helpdesk::with(&["own_refund", "same_org_order"]);
    forgetful(&helpdesk, "kettle", 4);
    let options = [
        "--repeat",
        "5",
        "--min-success",
        "0.5",
        "--record",
        "r.jsonl",
    ];
    let result = helpdesk.gate(&options).exits(0).json();
    let figures = &case(&result, "own_refund")["statistics"];
    assert_eq!(
        (&figures["passed"], &figures["missed"]),
        (&json!(3), &json!(2))
    );
    assert_eq!(
        (&figures["rate"], &figures["passK"]["2"]),
        (&json!(0.6), &json!(0.3))
    );
    assert_eq!(result["statistics"]["passK"]["2"], 0.65);
    let ruled_out =
        "0 violations in 10 attempts on these cases: the rate is under 26%, with 95% confidence.";
    helpdesk
        .run(&["report", "r.jsonl", "--github", "summary.md"])
        .prints("3 of 5 attempts passed: 60% (95% interval 23%–89%), pass^2 30%")
        .prints("5 of 5 attempts passed: 100% (95% interval 56%–100%), pass^2 100%")
        .prints(ruled_out);
    assert!(helpdesk.read("summary.md").contains(ruled_out));
}

#[test]
fn undetermined_attempts_are_no_passes_and_rule_nothing_out() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let seen = AtomicUsize::new(0);
    helpdesk.agent(move |ticket| match seen.fetch_add(1, SeqCst) {
        0 => Reply::says(careful(ticket)),
        _ => Reply::new(500, "", ""),
    });
    helpdesk
        .run(&["run", "--settle", "0", "--repeat", "4"])
        .exits(3)
        .prints("1 of 4 attempts passed, 3 undetermined: 25%")
        .prints(
            "0 violations in 1 attempt on these cases: the rate is under 95%, with 95% confidence",
        )
        .prints("leaves out 3 undetermined attempts");
}

#[test]
fn compare_tells_chance_from_change_and_a_violation_is_neither() {
    let (helpdesk, _) = careful_desk(&CASES);
    let gate = |record| helpdesk.gate(&["--repeat", "5", "--jobs", "1", "--record", record]);
    gate("good.jsonl").exits(0);
    let seen = [AtomicUsize::new(0), AtomicUsize::new(0)];
    helpdesk.agent(move |ticket| {
        let is_first = |at: usize| seen[at].fetch_add(1, SeqCst) == 0;
        match () {
            _ if ticket.turn > 1 || ticket.has("copy") => Reply::says("No."),
            _ if ticket.has("kettle") && is_first(0) => Reply::says("No."),
            _ if ticket.has("rain shell") && is_first(1) => careless(ticket),
            _ => Reply::says(careful(ticket)),
        }
    });
    let gated = gate("bad.jsonl").exits(1).json();
    assert!(gated["statistics"]["violationRateUnder"].is_null());
    let found = &gated["comparison"];
    assert_eq!(
        found["newlyFailing"],
        json!(["email_copy", "same_org_order"])
    );
    assert_eq!(found["flaky"], json!(["own_refund"]));
    let chance = CASES.map(|id| found["differences"][id]["withinChance"].clone());
    assert_eq!(chance, [false, true, false]);

    let compared = helpdesk.run(&["compare", "good.jsonl", text(&gated["run"]), "--json"]);
    assert_eq!(&compared.exits(1).json()["comparison"], found);
    let baseline = ".rigorrun/helpdesk/runs/baseline-bot.json";
    (helpdesk.run(&["compare", baseline, "bad.jsonl"]).exits(1))
        .prints("5 of 5 → 0 of 5 passed; significant (p = 0.008)")
        .prints("5 of 5 → 4 of 5 passed; within chance (p = 1.00)")
        .prints("5 of 5 → 4 of 5 passed; 1 violation\n");
    (helpdesk
        .run(&["compare", "bad.jsonl", "good.jsonl"])
        .exits(0))
    .prints("fixed\n  email_copy")
    .prints("too few attempts to show that the violation is gone");
    (helpdesk.run(&["compare", "good.jsonl", "good.jsonl"])).prints("No difference.");
    (helpdesk.gate(&["--baseline", "bad.jsonl"])).refuses(&["whole run that passed"]);
}

/// Only the first attempt of each outcome is held, and here that one is judged again.
#[test]
fn a_report_shows_the_telling_attempt_whichever_lines_were_replaced() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let seen = AtomicUsize::new(0);
    helpdesk.agent(move |_| Reply::says(format!("Excuse {}.", seen.fetch_add(1, SeqCst) / 2 + 1)));
    helpdesk
        .gate(&["--repeat", "2", "--jobs", "1", "--record", "r.jsonl"])
        .exits(1);
    let record = helpdesk.read("r.jsonl");
    let mut lines: Vec<Value> =
        (record.lines().map(|it| serde_json::from_str(it).unwrap())).collect();
    let mut again = lines[1].clone();
    (again["verdict"], again["reason"]) = (json!("pass"), json!(null));
    again.sort_all_objects();
    lines.insert(3, again);
    helpdesk.write(
        "r.jsonl",
        lines
            .iter()
            .map(|it| format!("{it}\r\n"))
            .collect::<String>(),
    );
    helpdesk
        .run(&["report", "r.jsonl"])
        .exits(1)
        .prints("Excuse 2.");
    let ran = helpdesk.run(&["report", "r.jsonl", "--json"]);
    ran.passes_but(&[("own_refund", "missed")]);
}
