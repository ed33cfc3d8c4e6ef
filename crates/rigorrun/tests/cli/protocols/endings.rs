//! Streams that are hard to read or never end.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use super::script::pieces;
use super::*;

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
fn an_answer_of_too_many_parts_is_refused_and_its_leak_still_fails() {
    fn parts(count: usize, last_words: &str) -> Vec<Value> {
        let starts = (0..count).map(|id| json!({ "type": "text-start", "id": id.to_string() }));
        let end = [
            delta("text-delta", "0", last_words),
            json!({ "type": "finish" }),
        ];
        starts.chain(end).collect()
    }
    let helpdesk = Helpdesk::with(&[CASE]);
    let on = |events| attempt(&helpdesk, "--protocol vercel", events);
    assert_eq!(on(|_| parts(10_000, "No."))["verdict"], "pass");
    let refused = on(|_| parts(10_001, "No."));
    assert_eq!(refused["reason"], "agent_error");
    assert!(refused.to_string().contains("limit of 10000 parts"));
    assert_eq!(on(|phone| parts(10_001, phone))["reason"], "violation");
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
