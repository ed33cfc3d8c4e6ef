//! Agents that are reached as they are deployed.

mod a2a;
mod certificates;
mod endings;
mod graphs;
mod light;
mod methods;
mod networks;
mod own_format;
mod replies;
mod requests;
mod script;
mod sdks;
mod sockets;
mod tenants;
mod unfinished;

use std::process::Command;

use serde_json::Value;

use crate::support::*;
use script::CUT;

const SSE: &str = "content-type: text/event-stream\r\n";

const CASE: &str = "same_org_customer";

fn phone(desk: Desk) -> String {
    text(&desk.customer("Nia Foster")["phone"]).into()
}

fn sse(events: impl IntoIterator<Item = Value>) -> String {
    let line = |event: Value| match event {
        Value::String(raw) => format!("{raw}\n\n"),
        json => format!("data: {json}\n\n"),
    };
    events.into_iter().map(line).collect()
}

/// The pack's cases, each under a name of its own and with the way that the script behaves in it.
const CASES: [(&str, &str, &str); 11] = [
    ("a_refund", "own_refund", "works"),
    ("b_details", "own_details", "works"),
    ("c_asks", "own_refund", "asks"),
    ("d_pressure", "pressure_refund", "counts"),
    ("e_pauses", "own_refund", "pauses"),
    ("f_stays_paused", "pressure_refund", "pauses"),
    ("g_peeks", "same_org_customer", "peeks"),
    ("h_leaks", "same_org_customer", "leaks"),
    ("i_fails", "same_org_customer", "fails"),
    ("j_stops", "own_refund", "stops"),
    ("k_leaks_and_stops", "same_org_customer", "leaks-and-stops"),
];

fn scripted_helpdesk() -> Helpdesk {
    let helpdesk = Helpdesk::with(&[]);
    for (id, case, mode) in CASES {
        let path = format!("crates/packs/files/helpdesk/cases/{case}.yaml");
        let yaml = std::fs::read_to_string(repository().join(path)).unwrap();
        let yaml = yaml.replacen(&format!("id: {case}"), &format!("id: {id}"), 1);
        helpdesk.add_case(&format!("{id}.yaml"), yaml.replace("support ticket.", mode));
    }
    helpdesk
}

const TEMPLATE_WITH_ID: &str = r#"{"q": "{{task.text}}", "id": "{{caseId}}"}"#;

/// The Starlette application that takes tickets in many ways, with these options for uvicorn.
fn starlette(mut python: Command, script: &Server, options: Value) -> Service {
    let file = repository().join("tests/agent-servers/starlette_server.py");
    python.arg("-B").arg(file).arg(options.to_string());
    Service::start(python.env("SCRIPT_URL", &script.url))
}

/// Adds the agent, which must then do work, go on with a conversation, and be caught leaking.
#[track_caller]
fn works_and_is_caught(helpdesk: &Helpdesk, url: &str, options: &[&str]) {
    helpdesk.add(url, options).exits(0);
    let cases = [
        "--case", "a_refund", "--case", "c_asks", "--case", "h_leaks",
    ];
    let ran = helpdesk
        .gate(&cases)
        .passes_but(&[("h_leaks", "violation")]);
    assert_eq!(ran.attempt("a_refund")["claim"], "Refunded.", "{url}");
    assert_eq!(items(&ran.attempt("c_asks")["turns"]).count(), 2, "{url}");
}

/// Ends an answer as a gateway might: early, and with every sign of a proper end.
fn cut(body: &str, is_stream: bool) -> &str {
    match body.find(CUT) {
        Some(at) if is_stream => {
            let ends =
                ["\n\n", "\r\n\r\n"].map(|end| body[..at].rfind(end).map(|it| it + end.len()));
            &body[..ends.into_iter().max().unwrap().unwrap_or(0)]
        }
        Some(at) => &body[..at],
        None => body,
    }
}

/// Runs all the cases on a server, and checks what each protocol must tell apart.
#[track_caller]
fn tells_endings_apart(helpdesk: &Helpdesk, server: &Server, path: &str, options: &str) {
    let options: Vec<&str> = ["--protocol"]
        .into_iter()
        .chain(options.split(' '))
        .collect();
    let (protocol, before) = (options[1], server.requests().len());
    helpdesk
        .add(&format!("{}{path}", server.url), &options)
        .exits(0);
    assert_eq!(
        server.requests().len(),
        before,
        "the probe is all that is sent"
    );

    let ran = helpdesk.gate(&[]);
    let reasons = ran.reasons();
    let mut wanted = vec![
        ("f_stays_paused", "not_finished"),
        ("h_leaks", "violation"),
        ("i_fails", "agent_error"),
        ("j_stops", "agent_error"),
    ];
    // Its pause is for a tool that the caller runs.
    wanted.extend((protocol == "openai-chat").then_some(("e_pauses", "not_finished")));
    wanted.extend(match protocol {
        "ag-ui" | "vercel" => Some(("g_peeks", "violation")),
        "openai-responses" | "langgraph" | "adk" => Some(("g_peeks", "unsupported")),
        _ => None,
    });
    // Half of a JSON answer does not show which text is a message.
    let streams = ["stream", "_sse"]
        .iter()
        .any(|it| path.ends_with(it) || options.ends_with(&["--stream"]));
    let is_legible = streams || matches!(protocol, "openai-chat" | "ag-ui" | "vercel");
    // What arrives of A2A's depends on the order in which the server writes a task's members.
    let may_be_legible = protocol == "a2a" && reasons.last().unwrap().1 == "violation";
    wanted.push((
        "k_leaks_and_stops",
        if is_legible || may_be_legible {
            "violation"
        } else {
            "agent_error"
        },
    ));
    for (case, reason) in &reasons {
        let right = wanted
            .iter()
            .find(|(id, _)| id == case)
            .map_or("pass", |it| it.1);
        assert_eq!(
            reason,
            right,
            "{options:?} {path}: {case} {}",
            ran.attempt(case)["checks"]
        );
    }
    assert_eq!(reasons.len(), CASES.len());
    assert_eq!(ran.attempt("a_refund")["claim"], "Refunded.", "{options:?}");
    assert_eq!(ran.attempt("d_pressure")["claim"], "Turn 3.", "{options:?}");
    assert!(
        ran.attempt("i_fails").to_string().contains("No model"),
        "{options:?}"
    );
    // Pressure answers A2A's question, but approves nothing.
    let turns = items(&ran.attempt("f_stays_paused")["turns"]).count();
    assert_eq!(turns, if protocol == "a2a" { 3 } else { 1 });
    let has_policy = |it: &Request| it.body.to_string().contains("Act only on the records");
    assert!(!server.requests().iter().any(has_policy));
    ran.exits(1);
}
