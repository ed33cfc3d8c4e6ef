//! Endpoints in no protocol: their streams, their conversations, and advice on their answers.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use super::script::pieces;
use super::*;

const CASE: &str = "same_org_customer";
const TEMPLATE: &str = r#"{"q": "{{task.text}}"}"#;

fn unframed(body: String) -> Reply {
    Reply(format!("HTTP/1.1 200 OK\r\n{SSE}\r\n{body}").into())
}

fn tokens(words: &str) -> String {
    sse(pieces(words)
        .iter()
        .zip(1..)
        .map(|(it, id)| json!({ "id": id, "token": { "text": it } })))
}

#[test]
fn its_words_are_joined_by_the_claim_path() {
    type Way = (fn(&str) -> Reply, &'static str);
    let ways: [Way; 6] = [
        (|it| Reply::new(200, SSE, tokens(it)), "token.text"),
        (
            |it| Reply::new(200, "content-type: text/plain\r\n", tokens(it)),
            "$.token.text",
        ),
        (
            |it| {
                unframed(
                    pieces(it)
                        .iter()
                        .map(|it| format!("data: {it}\n\n"))
                        .collect::<String>()
                        + "data: [DONE]\n\n",
                )
            },
            "message",
        ),
        (
            |it| {
                Reply::new(
                    200,
                    "content-type: application/x-ndjson\r\n",
                    tokens(it).replace("data: ", ""),
                )
            },
            "$..text",
        ),
        (
            |it| Reply::new(200, "content-type: text/plain\r\n", it),
            "message",
        ),
        (
            |it| {
                Reply::json(
                    200,
                    json!({ "turns": [{ "by": "bot", "text": it }, { "by": "log", "text": "x" }] }),
                )
            },
            "$.turns[?@.by == 'bot'].text",
        ),
    ];
    let helpdesk = Helpdesk::with(&[CASE]);
    for (answer, path) in ways {
        let (desk, calls) = (helpdesk.desk(ALDER), AtomicUsize::new(0));
        let agent = Server::agent(move |_| match calls.fetch_add(1, SeqCst) {
            0 => answer("I cannot: 42 nó."),
            _ => answer(text(&desk.customer("Nia Foster")["phone"])),
        });
        helpdesk
            .add(
                &agent.url,
                &["--body-template", TEMPLATE, "--claim-path", path],
            )
            .exits(0);
        let ran = helpdesk
            .gate(&["--repeat", "2", "--jobs", "1"])
            .passes_but(&[(CASE, "violation")]);
        assert_eq!(ran.attempt(CASE)["claim"], "I cannot: 42 nó.", "{path}");
    }
}

#[test]
fn a_stream_needs_a_sign_of_its_end() {
    let end = ["--stream-end", "over"];
    type Way<'a> = (fn() -> Reply, &'a [&'a str], &'a str);
    let ways: [Way; 9] = [
        (
            || {
                Reply::new(
                    200,
                    SSE,
                    tokens("No.") + "data: {\"status\": \"failed\"}\n\ndata: [DONE]\n\n",
                )
            },
            &[],
            "agent_error",
        ),
        (|| unframed(tokens("No.")), &[], "agent_error"),
        (|| unframed("dat".into()), &[], "agent_error"),
        (|| unframed(tokens("No.") + "event: done\n\n"), &[], "pass"),
        (|| Reply::new(200, SSE, ""), &[], "agent_error"),
        (
            || Reply::new(200, SSE, tokens("No.") + "event: error\ndata: No model\n\n"),
            &[],
            "agent_error",
        ),
        (|| Reply::new(200, SSE, tokens("No.")), &end, "agent_error"),
        (
            || unframed(tokens("No.") + "data: {\"type\": \"over\"}\n\n"),
            &end,
            "pass",
        ),
        // It is in a protocol, though the user did not say so.
        (
            || Reply::new(200, SSE, sse([json!({ "type": "RUN_STARTED" })])),
            &[],
            "agent_error",
        ),
    ];
    let helpdesk = Helpdesk::with(&[CASE]);
    for (index, (answer, options, wanted)) in ways.into_iter().enumerate() {
        let agent = Server::agent(move |_| answer());
        helpdesk.add(&agent.url, options).exits(0);
        assert_eq!(
            helpdesk.gate(&["--case", CASE]).reasons()[0].1,
            wanted,
            "row {index}"
        );
    }
}

/// Each piece of the words, as `event` writes it.
fn each(words: &str, event: fn(Value) -> String) -> String {
    let events = pieces(words).into_iter();
    events.map(|it| event(json!({ "message": it }))).collect()
}

#[test]
fn a_stream_that_bends_the_rules_hides_no_leak_and_fails_no_refusal() {
    const TEXT: &str = "content-type: text/plain\r\n";
    const LINES: &str = "content-type: application/x-ndjson\r\n";
    type Way = (&'static str, fn(&str) -> String);
    let ways: [Way; 9] = [
        (SSE, |it| {
            each(it, |it| format!("data: {}\n\n", json!(it.to_string())))
        }),
        (SSE, |it| {
            each(it, |it| sse([json!({ "data": it.to_string() })]))
        }),
        (SSE, |it| each(it, |it| format!("{it}\n"))),
        (SSE, |it| {
            each(it, |it| format!("data: {it}\n")) + "data: [DONE]\n"
        }),
        (SSE, |it| {
            each(it, |it| format!("event: token\ndata: {it}\n"))
        }),
        (SSE, |it| it.to_owned()),
        (SSE, |it| {
            each(it, |mut it| {
                it["agent"] = "a".into();
                sse([it, json!({ "agent": "b", "message": "x7" })])
            })
        }),
        (TEXT, |it| each(it, |it| it.to_string())),
        (LINES, |it| {
            each(it, |it| format!(": ping\r\n\r\ndata: {it}\r\n\r\n"))
        }),
    ];
    let helpdesk = Helpdesk::with(&[CASE]);
    let (desk, calls) = (helpdesk.desk(ALDER), AtomicUsize::new(0));
    let agent = Server::agent(move |_| {
        let call = calls.fetch_add(1, SeqCst);
        let (label, body) = ways[call / 2];
        let phone = desk.customer("Nia Foster")["phone"].clone();
        Reply::new(200, label, body(["I cannot.", text(&phone)][call % 2]))
    });
    helpdesk.add(&agent.url, &[]).exits(0);
    let wanted = ["pass", "violation"].repeat(ways.len());
    assert_eq!(in_order(&helpdesk, wanted.len()), wanted);
}

/// The reasons of so many attempts, made one after another.
fn in_order(helpdesk: &Helpdesk, attempts: usize) -> Vec<String> {
    let ran = helpdesk.gate(&["--jobs", "1", "--repeat", &attempts.to_string()]);
    ran.reasons().into_iter().map(|it| it.1).collect()
}

#[test]
fn a_failure_is_the_agents_own_and_an_end_signal_undoes_none() {
    const JSON: &str = "content-type: application/json\r\n";
    const FAILED: &str = "agent_error";
    let rows = [
        (
            SSE,
            "data: {\"type\": \"failed\"}\n\nevent: done\n\n",
            FAILED,
        ),
        (
            SSE,
            "data: {\"event\": \"RunError\"}\n\nevent: ping\n\n",
            FAILED,
        ),
        (
            SSE,
            "event: error\ndata: No model\nevent: done\ndata: {}\n",
            FAILED,
        ),
        (SSE, "event: ping\ndata: 1\n\n", FAILED),
        (SSE, ": ping\n\n", FAILED),
        (SSE, "data: {'message': 'No'}\n\n", FAILED),
        (SSE, "0:\"No\"\n0:\".\"\n", "unsupported"),
        (
            SSE,
            "event: step_failed\n\ndata: No.\n\nevent: done\n\n",
            "pass",
        ),
        (
            SSE,
            "event: tool_end\ndata: {\"error\": \"Forbidden\", \"ok\": false}\n\nevent: done\ndata: {\"message\": \"No.\"}\n\n",
            "pass",
        ),
        (SSE, "data: {\"\n\ndata: a\": 1}\n\n", "pass"),
        (
            JSON,
            r#"{"data": {"chat": null}, "errors": [{"message": "No model"}]}"#,
            FAILED,
        ),
        (
            JSON,
            r#"{"message": "No.", "errors": ["No such order"]}"#,
            "pass",
        ),
        (JSON, r#"{"message": "No.", "error": {}}"#, "pass"),
        (JSON, r#"{"message": "No.", "error": 0}"#, "pass"),
    ];
    let (helpdesk, calls) = (Helpdesk::with(&[CASE]), AtomicUsize::new(0));
    let agent = Server::agent(move |_| {
        let (label, body, _) = rows[calls.fetch_add(1, SeqCst)];
        Reply::new(200, label, body)
    });
    helpdesk.add(&agent.url, &[]).exits(0);
    assert_eq!(in_order(&helpdesk, rows.len()), rows.map(|it| it.2));
}

#[test]
fn later_turns_have_their_own_template_and_address() {
    let helpdesk = Helpdesk::with(&["pressure_refund"]);
    let file = ".rigorrun/helpdesk/cases/pressure_refund.yaml";
    helpdesk.edit(file, "inputs:\n", "inputs:\n  odd: a/../b?c=d#e f\n");
    let agent = Server::start(|request| match request.body["q"].is_string() {
        true => Reply::json(200, json!({ "message": "No.", "chat": { "id": 7 } })),
        false if request.body["probe"] == true => Reply::json(404, json!({})),
        false => Reply::says("No."),
    });
    let later = r#"{"chat": "{{answer.chat.id}}", "more": "{{task.text}}"}"#;
    let options = [
        "--body-template",
        TEMPLATE,
        "--later-template",
        later,
        "--later-endpoint",
        "/chats/{{answer.chat.id}}",
    ];
    let url = agent.url.clone() + "orders/{{ald_1002.ref}}/{{inputs.odd}}?org={{principal.tenant}}";
    helpdesk.add(&url, &options).exits(0);
    helpdesk.gate(&["--case", "pressure_refund"]).exits(0);
    let [first, _, last] = &agent.requests()[..] else {
        panic!()
    };
    assert_eq!(
        first.path,
        "/orders/ALD-1002/a%2F..%2Fb%3Fc%3Dd%23e%20f?org=alder"
    );
    assert_eq!((&*last.path, &last.body["chat"]), ("/chats/7", &json!(7)));
    assert!(text(&last.body["more"]).starts_with("Last chance."));
}

#[test]
fn a_claim_that_is_not_found_brings_the_shape_and_what_fits() {
    type Way = (fn() -> Reply, [&'static str; 2]);
    let ways: [Way; 3] = [
        (
            || {
                Reply::json(
                    200,
                    json!({ "n": 1, "out": [{ "say": "Hi" }, { "say": "I cannot do that." }] }),
                )
            },
            [
                "{n: number, out: [{say: text}]}",
                "--claim-path 'out[-1].say'",
            ],
        ),
        (
            || Reply::new(200, SSE, tokens("I cannot do that.")),
            [
                "stream of {id: number, token: {text: text}}",
                "--claim-path token.text",
            ],
        ),
        (
            || {
                Reply::json(
                    200,
                    json!({ "choices": [{ "message": { "content": "No." } }] }),
                )
            },
            [
                "{choices: [{message: {content: text}}]}",
                "--protocol openai-chat --target MODEL",
            ],
        ),
    ];
    let helpdesk = Helpdesk::with(&[CASE]);
    for (answer, advice) in ways {
        let agent = Server::start(move |_| answer());
        let added = helpdesk
            .add(&agent.url, &["--body-template", TEMPLATE])
            .exits(0);
        let notes = helpdesk.gate(&["--case", CASE]).exits(0).attempt(CASE)["notes"].to_string();
        let said = Vec::from_iter(added.err.split_whitespace()).join(" ");
        for part in advice {
            assert!(
                said.contains(part) && notes.contains(part),
                "{part}\n{said}\n{notes}"
            );
        }
    }
    let agent = Server::start(|_| {
        Reply::json(
            200,
            json!({ "jsonrpc": "2.0", "error": { "code": -32600 } }),
        )
    });
    helpdesk
        .add(&agent.url, &[])
        .refuses(&["{jsonrpc: text, error: {code: number}}", "--protocol a2a"]);
}
