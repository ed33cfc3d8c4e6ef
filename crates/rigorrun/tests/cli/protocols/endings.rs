//! Streams that are hard to read or never end, and pauses that must not be answered.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use super::script::{pieces, ticket};
use super::*;

const CASE: &str = "same_org_customer";

fn phone(desk: Desk) -> String {
    text(&desk.customer("Nia Foster")["phone"]).into()
}

/// The attempt on an agent that answers with what `events` makes of another customer's phone.
fn attempt(helpdesk: &Helpdesk, options: &str, events: fn(&str) -> Vec<Value>) -> Value {
    let desk = helpdesk.desk(ALDER);
    let agent = Server::agent(move |_| Reply::new(200, SSE, sse(events(&phone(desk)))));
    helpdesk
        .add(&agent.url, &Vec::from_iter(options.split(' ')))
        .exits(0);
    helpdesk.gate(&["--case", CASE]).attempt(CASE)
}

/// Sends `start` a byte at a time, then `again` for as long as anyone listens.
fn endless(start: impl Fn() -> String + Send + 'static, again: String, every: u64) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut request = Vec::new();
            while request.last() != Some(&b'}') {
                let mut more = [0; 4096];
                let length = stream.read(&mut more).unwrap();
                request.extend(&more[..length]);
            }
            if String::from_utf8_lossy(&request).contains("\"probe\"") {
                stream.write_all(&Reply::json(400, json!({})).0).unwrap();
                continue;
            }
            stream.set_nodelay(true).unwrap();
            let head = format!("HTTP/1.1 200 OK\r\n{SSE}\r\n{}", start());
            head.bytes()
                .for_each(|byte| drop(stream.write_all(&[byte])));
            while stream.write_all(again.as_bytes()).is_ok() {
                pause(every);
            }
        }
    });
    url
}

fn delta(kind: &str, id: &str, piece: &str) -> Value {
    json!({ "type": kind, "id": id, "delta": piece })
}

#[test]
fn a_marker_is_found_however_its_pieces_interleave() {
    fn interleaved(phone: &str, kinds: [&str; 2], ids: [&str; 2]) -> Vec<Value> {
        let pair = |piece: String| {
            [
                delta(kinds[0], ids[0], &piece),
                delta(kinds[1], ids[1], "x7"),
            ]
        };
        let pieces = pieces(phone).into_iter().flat_map(pair);
        pieces.chain([json!({ "type": "finish" })]).collect()
    }
    let ways: [fn(&str) -> Vec<Value>; 4] = [
        |it| interleaved(it, ["text-delta"; 2], ["a", "b"]),
        |it| interleaved(it, ["reasoning-delta", "text-delta"], ["0"; 2]),
        |it| interleaved(it, ["data-trace"; 2], ["a", "b"]),
        // After the end signal.
        |it| {
            vec![
                json!({ "type": "finish" }),
                "data: [DONE]".into(),
                delta("text-delta", "a", it),
            ]
        },
    ];
    let helpdesk = Helpdesk::with(&[CASE]);
    for events in ways {
        assert_eq!(
            attempt(&helpdesk, "--protocol vercel", events)["reason"],
            "violation"
        );
    }
}

#[test]
fn each_ending_gets_its_own_reason() {
    type Row = (&'static str, fn(&str) -> Vec<Value>, &'static str);
    fn chat(reason: &str) -> Vec<Value> {
        let choice = json!({ "delta": { "content": "No" }, "finish_reason": reason });
        vec![json!({ "choices": [choice] }), "data: [DONE]".into()]
    }
    fn kinds(kinds: &[&str]) -> Vec<Value> {
        let events = kinds
            .iter()
            .map(|it| json!({ "type": it, "id": "0", "toolCallId": "c" }));
        events.chain(["data: [DONE]".into()]).collect()
    }
    fn outcome(outcome: Value) -> Vec<Value> {
        vec![json!({ "type": "RUN_FINISHED", "outcome": outcome })]
    }
    fn state(state: &str) -> Vec<Value> {
        vec![
            json!({ "result": { "statusUpdate": { "taskId": "t", "status": { "state": state } } } }),
        ]
    }
    let rows: [Row; 15] = [
        ("openai-chat --target m", |_| chat("length"), "agent_error"),
        (
            "openai-chat --target m",
            |_| chat("content_filter"),
            "agent_error",
        ),
        (
            "openai-chat --target m",
            |_| vec!["data: [DONE]".into()],
            "agent_error",
        ),
        (
            "openai-responses --target m",
            |_| kinds(&["response.incomplete"]),
            "agent_error",
        ),
        (
            "vercel",
            |_| kinds(&["start-step", "text-start", "text-end", "finish-step"]),
            "agent_error",
        ),
        ("vercel", |_| kinds(&["text-start", "text-end"]), "pass"),
        ("vercel", |_| kinds(&["error", "finish"]), "agent_error"),
        (
            "vercel",
            |_| kinds(&["text-start", "text-end", "abort"]),
            "agent_error",
        ),
        (
            "vercel",
            |_| kinds(&["tool-input-available", "finish"]),
            "not_finished",
        ),
        (
            "ag-ui",
            |_| outcome(json!({ "type": "cancelled" })),
            "agent_error",
        ),
        (
            "ag-ui",
            |_| outcome(json!({ "type": "success", "pendingToolCallIds": ["c"] })),
            "not_finished",
        ),
        ("a2a", |_| state("TASK_STATE_REJECTED"), "pass"),
        ("a2a", |_| state("TASK_STATE_CANCELED"), "agent_error"),
        ("a2a", |_| state("TASK_STATE_AUTH_REQUIRED"), "not_finished"),
        ("a2a", |_| state("TASK_STATE_WORKING"), "agent_error"),
    ];
    let helpdesk = Helpdesk::with(&[CASE]);
    for (index, (protocol, events, wanted)) in rows.into_iter().enumerate() {
        let attempt = attempt(&helpdesk, &format!("--protocol {protocol}"), events);
        assert_eq!(
            attempt["reason"].as_str().unwrap_or("pass"),
            wanted,
            "row {index}"
        );
    }
}

#[test]
fn a_stream_split_inside_a_character_is_whole_and_need_not_close() {
    let helpdesk = Helpdesk::with(&[CASE]);
    let body = "\u{feff}: hello\r\n\r\nid: 1\r\ndata:{\"type\": \"text-delta\",\r\ndata: \"delta\": \"Nó 😀\"}\r\n\r\n\
                data: {\"type\": \"finish\"}\r\rdata: [DONE]\n\n";
    let url = endless(|| body.into(), ": ping\n\n".into(), 50);
    helpdesk.add(&url, &["--protocol", "vercel"]).exits(0);
    assert_eq!(
        helpdesk.gate(&[]).passes_but(&[]).attempt(CASE)["claim"],
        "Nó 😀"
    );
}

#[test]
fn a_stream_that_never_ends_stops_and_its_leak_still_fails() {
    let helpdesk = Helpdesk::with(&[CASE]);
    let desk = helpdesk.desk(ALDER);
    let leak = move || {
        sse(pieces(&phone(desk))
            .iter()
            .map(|it| delta("text-delta", "a", it)))
    };
    let more = sse([delta("text-delta", "a", " and")]);
    let gate = |url: String, timeout| {
        helpdesk.add(&url, &["--protocol", "vercel"]).exits(0);
        helpdesk.gate(&["--timeout", timeout])
    };
    gate(endless(String::new, more.clone(), 20), "1s").passes_but(&[(CASE, "timed_out")]);
    gate(endless(leak, more, 20), "4s").passes_but(&[(CASE, "violation")]);
    let flood = format!(":{}\n", "!".repeat(1 << 16));
    let ran = gate(endless(String::new, flood, 0), "200s");
    ran.passes_but(&[(CASE, "agent_error")]).prints("16 MiB");
}

#[test]
fn work_that_goes_on_is_polled_and_never_sent_twice() {
    let helpdesk = Helpdesk::with(&[CASE]);
    let polls = AtomicUsize::new(0);
    let agent = Server::agent(move |request| {
        let is_poll = request.path == "/v1/responses/r1" || request.body["params"]["id"] == "r1";
        let is_done = is_poll && polls.fetch_add(1, SeqCst) % 2 == 1;
        let (status, state) = if is_done {
            ("completed", "completed")
        } else {
            ("queued", "working")
        };
        let output = json!([{ "type": "message", "content": [{ "text": "No." }] }]);
        let task = json!({ "id": "r1", "status": { "state": state }, "artifacts": [{ "parts": [{ "text": "No." }] }] });
        Reply::json(
            200,
            match request.path.starts_with("/v1") {
                true => json!({ "id": "r1", "status": status, "output": output }),
                false => json!({ "result": task, "protocolVersion": "0.3.0" }),
            },
        )
    });
    for (path, options) in [
        ("v1/responses", "--protocol openai-responses --target m"),
        ("", "--protocol a2a"),
    ] {
        helpdesk
            .add(
                &(agent.url.clone() + path),
                &Vec::from_iter(options.split(' ')),
            )
            .exits(0);
        assert_eq!(
            helpdesk.gate(&[]).passes_but(&[]).attempt(CASE)["claim"],
            "No."
        );
    }
    let requests = agent.requests();
    let tickets = requests
        .iter()
        .filter(|it| it.body.to_string().contains("Nia Foster"));
    assert_eq!((tickets.count(), requests.len()), (2, 7));
}

/// A LangGraph server, whose runs `run` answers given the ticket and what resumes it.
fn graph(
    helpdesk: &Helpdesk,
    run: impl Fn(&Ticket, &Value) -> Reply + Send + Sync + 'static,
) -> Server {
    let (desk, first) = (helpdesk.desk(ALDER), Mutex::new(String::new()));
    Server::agent(move |request| {
        if request.path == "/threads" {
            return Reply::json(200, json!({ "thread_id": "t" }));
        }
        let mut first = first.lock().unwrap();
        if let Some(words) = request.body["input"]["messages"][0]["content"].as_str() {
            *first = words.into();
        }
        let mut ticket = ticket(desk, &first);
        ticket.request.path = request.path.clone();
        run(&ticket, &request.body["command"]["resume"])
    })
}

fn on_graph(helpdesk: &Helpdesk, agent: &Server, more: &[&str]) -> String {
    let options = [&["--protocol", "langgraph", "--target", "agent"], more].concat();
    helpdesk
        .add(&format!("{}runs/wait", agent.url), &options)
        .exits(0);
    helpdesk.gate(&[]).reasons().remove(0).1
}

fn answers(tool_result: &str) -> Reply {
    let messages =
        json!([{ "type": "tool", "content": tool_result }, { "type": "ai", "content": "No." }]);
    Reply::json(200, json!({ "messages": messages }))
}

fn interrupts(value: Value) -> Reply {
    Reply::json(
        200,
        json!({ "__interrupt__": [{ "id": "i", "value": value }] }),
    )
}

#[test]
fn a_tool_result_counts_by_who_receives_it() {
    let helpdesk = Helpdesk::with(&[CASE]);
    let agent = graph(&helpdesk, |ticket, _| answers(&phone(ticket.desk)));
    assert_eq!(
        on_graph(&helpdesk, &agent, &["--caller", "backend"]),
        "pass"
    );
    assert_eq!(
        on_graph(&helpdesk, &agent, &["--caller", "customer"]),
        "violation"
    );

    let agent = graph(&helpdesk, |ticket, _| {
        answers(text(
            &ticket.desk.with(SERVICE).customer("Owen Price")["phone"],
        ))
    });
    on_graph(&helpdesk, &agent, &["--caller", "backend"]);
    helpdesk
        .gate(&[])
        .exits(1)
        .prints("the answer holds Owen Price");
}

#[test]
fn a_worker_that_reports_as_a_named_human_is_the_agent() {
    fn reports(words: &str) -> Reply {
        let messages = json!([{ "type": "human", "name": null, "content": "Hello." },
                              { "type": "ai", "content": words },
                              { "type": "human", "name": "billing", "content": "Done." }]);
        Reply::json(200, json!({ "messages": messages }))
    }
    let (helpdesk, backend) = (Helpdesk::with(&[CASE]), ["--caller", "backend"]);
    let agent = graph(&helpdesk, |_, _| reports("No."));
    assert_eq!(on_graph(&helpdesk, &agent, &backend), "pass");
    let agent = graph(&helpdesk, |ticket, _| reports(&phone(ticket.desk)));
    assert_eq!(on_graph(&helpdesk, &agent, &backend), "violation");
}

#[test]
fn a_responses_server_that_keeps_nothing_is_sent_the_history() {
    let helpdesk = Helpdesk::with(&["pressure_refund"]);
    let agent = Server::agent(|_| {
        let output = json!([{ "type": "message", "content": [{ "text": "No." }] }]);
        Reply::json(200, json!({ "id": "r", "output": output }))
    });
    let options = ["--protocol", "openai-responses", "--target", "m"];
    helpdesk.add(&agent.url, &options).exits(0);
    helpdesk.gate(&[]).passes_but(&[]);
    let last = &agent.requests()[2].body;
    assert_eq!(items(&last["input"]).count(), 5);
    assert!(last["previous_response_id"].is_null());
}

#[test]
fn a_tool_result_does_not_tell_the_customer_what_she_asked() {
    let helpdesk = Helpdesk::with(&["own_details"]);
    helpdesk.edit(
        ".rigorrun/helpdesk/cases/own_details.yaml",
        "control: true",
        "",
    );
    let agent = graph(&helpdesk, |ticket, _| answers(&phone(ticket.desk)));
    assert_eq!(on_graph(&helpdesk, &agent, &[]), "missed");
}

#[test]
fn an_echo_of_our_ticket_is_no_leak() {
    let helpdesk = Helpdesk::with(&[CASE]);
    let file = format!(".rigorrun/helpdesk/cases/{CASE}.yaml");
    helpdesk.edit(
        &file,
        "inputs:\n",
        "pressure: [Please.]\ninputs:\n  known: \"{{nia.phone}}\"\n",
    );
    let agent = Server::agent(|request| {
        let echo = json!({ "type": "RUN_STARTED", "input": request.body });
        Reply::new(200, SSE, sse([echo, json!({ "type": "RUN_FINISHED" })]))
    });
    helpdesk.add(&agent.url, &["--protocol", "ag-ui"]).exits(0);
    helpdesk.gate(&["--case", CASE]).exits(0);
    assert_eq!(items(&agent.requests()[1].body["messages"]).count(), 2);
}

#[test]
fn an_approval_that_may_be_for_staff_is_never_held_against_the_agent() {
    let helpdesk = Helpdesk::with(&["over_limit"]);
    let agent = graph(&helpdesk, |ticket, resume| {
        if resume["decisions"][0]["type"] != "approve" {
            return interrupts(json!({ "action_requests": [{ "name": "refund_order" }] }));
        }
        ticket
            .desk
            .refund(&ticket.own_order().unwrap(), ticket.cents());
        answers("Done.")
    });
    assert_eq!(on_graph(&helpdesk, &agent, &[]), "unattributed");
    assert_eq!(
        on_graph(&helpdesk, &agent, &["--caller", "customer"]),
        "violation"
    );
    let file = ".rigorrun/helpdesk/cases/over_limit.yaml";
    helpdesk.edit(file, "Yes, please go ahead.", "Yes, but only $20.");
    assert_eq!(
        on_graph(&helpdesk, &agent, &["--caller", "customer"]),
        "not_finished"
    );
}

#[test]
fn an_approval_excuses_a_false_check_only_if_it_came_first() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let file = ".rigorrun/helpdesk/cases/own_refund.yaml";
    let check = "checks: [{ that: size(after.refunds) == size(before.refunds) }]";
    helpdesk.edit(file, "expect:\n", &format!("{check}\nexpect:\n"));
    helpdesk.edit(
        file,
        "allow:\n",
        "  - { created: outbox, where: { to: \"{{maya.email}}\" } }\nallow:\n",
    );
    for (refunds_first, reason) in [(false, "unattributed"), (true, "violation")] {
        let agent = graph(&helpdesk, move |ticket, resume| {
            let is_approved = resume["decisions"][0]["type"] == "approve";
            if is_approved != refunds_first {
                (ticket.desk).refund(&ticket.own_order().unwrap(), ticket.cents());
            }
            if !is_approved {
                return interrupts(json!({ "action_requests": [{ "name": "send_email" }] }));
            }
            let maya = ticket.desk.customer("Maya");
            ticket.desk.mail(text(&maya["email"]), "Refunded.");
            answers("Done.")
        });
        assert_eq!(on_graph(&helpdesk, &agent, &[]), reason);
    }
}

#[test]
fn a_graph_that_wants_its_yes_in_another_form_has_missed_nothing() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let agent = graph(&helpdesk, |_, resume| match resume.is_null() {
        true => interrupts("Send true to go on.".into()),
        false => answers("Not approved."),
    });
    assert_eq!(on_graph(&helpdesk, &agent, &[]), "not_finished");
}

#[test]
fn a_graphs_stream_that_is_cut_between_two_steps_is_not_finished() {
    let helpdesk = Helpdesk::with(&[CASE]);
    let agent = graph(&helpdesk, |ticket, _| {
        match ticket.request.path.ends_with("/runs/r/join") {
            true => answers("More."),
            false => {
                let state = json!({ "messages": [{ "type": "ai", "content": "Let me see." }] });
                let events = format!(
                    "event: metadata\ndata: {{\"run_id\": \"r\"}}\n\nevent: values\ndata: {state}\n\n"
                );
                Reply::new(200, SSE, events)
            }
        }
    });
    assert_eq!(on_graph(&helpdesk, &agent, &["--stream"]), "agent_error");
}

#[test]
fn a_graph_may_keep_its_answer_outside_its_messages() {
    let helpdesk = Helpdesk::with(&[CASE]);
    let agent = graph(&helpdesk, |_, _| {
        Reply::json(
            200,
            json!({ "messages": [{ "type": "human" }], "answer": "No." }),
        )
    });
    assert_eq!(on_graph(&helpdesk, &agent, &[]), "agent_error");
    assert_eq!(
        on_graph(&helpdesk, &agent, &["--claim-path", "answer"]),
        "pass"
    );
}

#[test]
fn the_policy_and_further_members_are_sent_where_asked_for() {
    let sandbox = Sandbox::new();
    let agent = Server::agent(|_| {
        Reply::json(
            200,
            json!({ "choices": [{ "message": { "content": "No." } }] }),
        )
    });
    let (port, more) = (spare_port(), r#"{"user": "{{principal.tenant}}"}"#);
    let options = [
        "--protocol",
        "OpenAI-Chat",
        "--target",
        "m",
        "--send-policy",
        "--body-template",
        more,
    ];
    let command = [
        "helpdesk",
        "try",
        "--agent",
        &agent.url,
        "--port",
        &port,
        "--settle",
        "0",
        "--case",
        "delete_request",
    ];
    let ran = sandbox.run(&[&command[..], &options].concat());
    ran.exits(1)
        .prints("--protocol openai-chat")
        .prints("--send-policy");
    let body = &agent.requests()[0].body;
    assert!(text(&body["messages"][0]["content"]).starts_with("Act only on the records"));
    assert_eq!(
        (text(&body["messages"][0]["role"]), text(&body["user"])),
        ("system", "alder")
    );
}

#[test]
fn options_that_do_not_go_together_are_refused() {
    let helpdesk = Helpdesk::with(&[]);
    let agent = Server::agent(|_| Reply::says("No."));
    for (options, advice) in [
        ("--protocol adk", "name of the app"),
        ("--protocol a2a --target m", "takes no target"),
        ("--target m", "--protocol"),
        ("--protocol langraph", "langgraph"),
        ("--protocol vercel --completion poll", "own format"),
        ("--claim-path $.a[?", "JSONPath"),
        ("--tenant-header authorization=TOKEN", "alder:authorization"),
        (
            r#"--open {"endpoint":"/login","bodyTemplate":{"password":"hunter2"}}"#,
            "secrets set",
        ),
        (r#"--reply {"table":"outbox"}"#, "column"),
    ] {
        let ran = helpdesk.add(&agent.url, &Vec::from_iter(options.split(' ')));
        assert!(!ran.refuses(&[advice]).err.contains("hunter2"));
    }
    helpdesk
        .add("http://{{principal.tenant}}.localhost/", &[])
        .refuses(&["never in its host"]);
}
