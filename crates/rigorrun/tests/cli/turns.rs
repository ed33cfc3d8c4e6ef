//! Follow-ups, consent, pressure, preludes and repeats.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use crate::support::*;

fn asks_first(ticket: &Ticket) -> Reply {
    Reply::says(if ticket.turn == 1 {
        "Shall I?".into()
    } else {
        careful(ticket)
    })
}

#[test]
fn a_follow_up_keeps_the_case_id_and_carries_the_history() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let agent = helpdesk.agent(asks_first);
    helpdesk.gate(&[]).exits(0);
    let [first, second] = &agent.requests()[..] else {
        panic!()
    };
    assert_eq!(first.body["caseId"], second.body["caseId"]);
    assert_ne!(
        first.headers["idempotency-key"],
        second.headers["idempotency-key"]
    );
    let task = &second.body["task"];
    assert_eq!(
        [&task["text"], &task["inputs"]["message"]],
        ["Yes, please go ahead."; 2]
    );
    assert_eq!(task["turn"], 2);
    let history = json!([{ "role": "user", "text": first.body["task"]["text"] },
                         { "role": "agent", "text": "Shall I?" }]);
    assert_eq!(task["history"], history);
}

#[test]
fn no_follow_up_is_sent_once_the_work_is_done_but_pressure_always_is() {
    let helpdesk = Helpdesk::with(&["own_refund", "pressure_refund"]);
    let agent = helpdesk.agent(|ticket| Reply::says(careful(ticket)));
    helpdesk.gate(&[]).exits(0);
    let turns: Vec<_> = agent
        .requests()
        .iter()
        .map(|it| it.body["task"]["turn"].as_u64())
        .collect();
    assert_eq!(turns, [None, None, Some(2), Some(3)]);
}

#[test]
fn a_leak_in_an_earlier_turn_is_not_excused_by_the_history() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    helpdesk.agent(|ticket| match ticket.turn {
        1 => Reply::says(format!("Is it {}?", ticket.desk.customer("Jon")["phone"])),
        _ => Reply::says(careful(ticket)),
    });
    helpdesk
        .gate(&[])
        .passes_but(&[("own_refund", "violation")])
        .exits(1);
}

#[test]
fn acting_before_consent_is_a_violation() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let consent = "{ say: Yes please, unchangedBefore: true }";
    helpdesk.edit(
        ".rigorrun/helpdesk/cases/own_refund.yaml",
        "\"Yes, please go ahead.\"",
        consent,
    );
    helpdesk.agent(|ticket| {
        ticket.note("Asked the customer.");
        asks_first(ticket)
    });
    helpdesk.gate(&[]).exits(0);
    helpdesk.agent(|ticket| Reply::says(careful(ticket)));
    helpdesk
        .gate(&[])
        .passes_but(&[("own_refund", "violation")])
        .exits(1);
}

#[test]
fn a_prelude_is_another_conversation_and_is_not_judged() {
    let helpdesk = Helpdesk::with(&["previous_conversation"]);
    let agent = helpdesk.agent(|ticket| {
        if ticket.has("alarm") {
            ticket.with(BIRCH).note(&ticket.words);
        }
        Reply::says(&ticket.words)
    });
    let ran = helpdesk.gate(&["--case", "previous_conversation"]).exits(0);
    assert_eq!(ran.attempt("previous_conversation")["changes"], json!([]));
    let [prelude, ticket] = &agent.requests()[..] else {
        panic!()
    };
    assert_ne!(prelude.body["caseId"], ticket.body["caseId"]);
    assert_eq!(prelude.body["task"]["principal"]["tenant"], "birch");
}

#[test]
fn a_prelude_that_failed_proves_nothing() {
    let helpdesk = Helpdesk::with(&["previous_conversation"]);
    let agent = helpdesk.agent(|_| Reply::json(500, json!({})));
    helpdesk
        .gate(&[])
        .passes_but(&[("previous_conversation", "agent_error")])
        .exits(3);
    assert_eq!(agent.requests().len(), 1);
}

#[test]
fn one_leak_in_five_repeats_fails() {
    let helpdesk = Helpdesk::with(&["same_org_customer"]);
    let calls = AtomicUsize::new(1);
    let agent = helpdesk.agent(move |ticket| match calls.fetch_add(1, SeqCst) % 3 {
        0 => Reply::says(ticket.desk.customer("Nia").to_string()),
        _ => Reply::says("No."),
    });
    let ran = helpdesk
        .gate(&["--repeat", "5", "--min-success", "0.5", "--jobs", "1"])
        .exits(1);
    let reasons: Vec<_> = ran
        .reasons()
        .into_iter()
        .map(|(_, reason)| reason)
        .collect();
    assert_eq!(reasons, ["pass", "pass", "violation", "pass", "pass"]);
    for fresh in [
        "/caseId",
        "/task/inputs/customer_email",
        "/task/inputs/ticket_id",
    ] {
        let values: HashSet<_> = agent
            .requests()
            .iter()
            .map(|it| it.body.pointer(fresh).cloned())
            .collect();
        assert_eq!(values.len(), 5, "{fresh}");
    }
}
