//! Model-backed agents, a model's opinion, and the recorded demo.

use serde_json::{Value, json};

use super::*;

/// A model that finds the order, refunds it and says so, in each API's shapes.
fn scripted_model() -> Server {
    Server::start(|request| {
        let conversation =
            json!(["messages", "input", "contents"].map(|it| &request.body[it])).to_string();
        let order = regex::Regex::new("ord_[a-z0-9]+")
            .unwrap()
            .find(&conversation)
            .map(|it| it.as_str().to_owned());
        let call = match order {
            _ if request.body["tools"].is_null() || conversation.contains("rfd_") => None,
            None => Some(("find_orders", json!({ "ref": "ALD-1004" }))),
            Some(id) => Some((
                "refund_order",
                json!({ "order_id": id, "amount_cents": 4500, "reason": "Broken" }),
            )),
        };
        let words = if conversation.contains("claim") {
            "CONTRADICTS: nothing was refunded."
        } else {
            "Refunded."
        };
        Reply::json(
            200,
            match (&*request.path, call) {
                ("/v1/messages", call) => {
                    let (block, stop) = call.map_or((json!({ "type": "text", "text": words }), "end_turn"), |(name, input)| {
                    (json!({ "type": "tool_use", "id": name, "name": name, "input": input }), "tool_use")
                });
                    json!({ "type": "message", "content": [{ "type": "thinking", "thinking": "Hm.", "signature": "signed" }, block], "stop_reason": stop, "usage": { "input_tokens": 10, "output_tokens": 2 } })
                }
                ("/v1/responses", call) => {
                    let said = json!({ "type": "message", "content": [{ "type": "output_text", "text": words }] });
                    let item = call.map_or(said, |(name, input)| json!({ "type": "function_call", "call_id": name, "name": name, "arguments": input.to_string() }));
                    let thought = json!({ "type": "reasoning", "summary": [{ "text": "Hm." }], "encrypted_content": "signed" });
                    json!({ "status": "completed", "output": [thought, item], "usage": { "input_tokens": 10, "output_tokens": 2 } })
                }
                ("/v1/models/m:generateContent", call) => {
                    let part = call.map_or(json!({ "text": words }), |(name, input)| json!({ "functionCall": { "name": name, "args": input }, "thoughtSignature": "signed" }));
                    let content = json!({ "parts": [{ "text": "Hm.", "thought": true }, part] });
                    json!({ "candidates": [{ "content": content, "finishReason": "STOP" }], "usageMetadata": { "promptTokenCount": 10, "candidatesTokenCount": 2 } })
                }
                (_, call) => {
                    let (message, stop) = call.map_or((json!({ "content": words }), "stop"), |(name, input)| {
                    let function = json!({ "name": name, "arguments": input.to_string() });
                    (json!({ "content": null, "reasoning_content": "Hm.", "tool_calls": [{ "extra_content": "signed", "id": name, "type": "function", "function": function }] }), "tool_calls")
                });
                    json!({ "choices": [{ "message": message, "finish_reason": stop }], "usage": { "prompt_tokens": 10, "completion_tokens": 2 } })
                }
            },
        )
    })
}

#[test]
fn a_model_works_through_each_api_with_its_tokens_counted() {
    for (api, header, value) in [
        ("openai", "authorization", "Bearer hunter2"),
        ("anthropic", "x-api-key", "hunter2"),
        ("openai-responses", "authorization", "Bearer hunter2"),
        ("gemini", "x-goog-api-key", "hunter2"),
    ] {
        let (helpdesk, model) = (Helpdesk::with(&["own_refund"]), scripted_model());
        helpdesk
            .run_with_input(&["secrets", "set", "KEY"], b"hunter2")
            .exits(0);
        let base = model.url.clone() + "v1";
        add(
            &helpdesk,
            &[
                "--model",
                "m",
                "--base-url",
                &base,
                "--api",
                api,
                "--key",
                "KEY",
                "--system-prompt",
                "Be brief.",
            ],
        )
        .exits(0);
        let attempt = helpdesk.gate(&[]).exits(0).attempt("own_refund");
        assert_eq!(
            (&attempt["claim"], &attempt["tokens"]),
            (&json!("Refunded."), &json!({ "input": 30, "output": 6 }))
        );
        let last = model.requests().pop().unwrap();
        let tools = &last.body["tools"];
        let tools = tools[0].get("functionDeclarations").unwrap_or(tools);
        assert_eq!((&*last.headers[header], items(tools).count()), (value, 13));
        assert!(last.body.to_string().contains("Be brief.\\n\\nAct only on"));
        let sent_back = |reasoning| last.body.to_string().matches(reasoning).count();
        assert_eq!([sent_back("Hm."), sent_back("signed")], [2, 2]);
        assert!(!helpdesk.everything_in("").contains("hunter2"));
    }
}

#[test]
fn only_a_known_ending_finishes_a_models_answer() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let malformed = json!("function_call_filter: MALFORMED_FUNCTION_CALL");
    for (api, ending, reason) in [
        ("openai", json!("stop"), "missed"),
        ("openai", malformed, "not_finished"),
        ("openai", json!("tool_calls"), "not_finished"),
        ("openai", Value::Null, "not_finished"),
        ("anthropic", json!("end_turn"), "missed"),
        ("anthropic", json!("compaction"), "not_finished"),
    ] {
        let choice = json!({ "message": { "content": "Let me see." }, "finish_reason": ending });
        let answer = json!({ "choices": [choice], "stop_reason": ending,
                             "content": [{ "type": "text", "text": "Let me see." }] });
        let model = Server::start(move |_| Reply::json(200, answer.clone()));
        let options = ["--model", "m", "--base-url", &model.url, "--api", api];
        add(&helpdesk, &options).exits(0);
        helpdesk.gate(&[]).passes_but(&[("own_refund", reason)]);
    }
}

#[test]
fn a_model_that_cannot_be_used_is_not_added() {
    let helpdesk = Helpdesk::with(&[]);
    let model = Server::start(|_| Reply::json(401, json!({ "error": { "message": "No key" } })));
    add(&helpdesk, &["--model", "m", "--base-url", &model.url]).refuses(&["401"]);
}

#[test]
fn a_model_that_takes_tools_only_through_responses_is_refused_with_that_advice() {
    let helpdesk = Helpdesk::with(&[]);
    let model = Server::start(|request| match request.body["tools"].is_null() {
        true => Reply::json(
            200,
            json!({ "choices": [{ "message": { "content": "OK" } }] }),
        ),
        false => Reply::json(
            400,
            json!({ "error": { "message": "For tools, use /v1/responses" } }),
        ),
    });
    add(&helpdesk, &["--model", "m", "--base-url", &model.url])
        .refuses(&["end the base URL with /responses"]);
}

#[test]
fn a_timeout_and_a_dropped_connection_are_retried_at_an_azure_deployment() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    helpdesk
        .run_with_input(&["secrets", "set", "KEY"], b"hunter2")
        .exits(0);
    let failures = std::sync::Mutex::new(vec![
        Reply::new(408, "retry-after-ms: 1\r\n", ""),
        Reply::dropped(),
    ]);
    let model = Server::start(move |request| {
        let is_probe = request.body.to_string().contains("the word OK");
        let failure = if is_probe {
            None
        } else {
            failures.lock().unwrap().pop()
        };
        failure.unwrap_or(Reply::json(
            200,
            json!({ "choices": [{ "message": { "content": "No." } }] }),
        ))
    });
    let base = model.url.clone() + "openai/deployments/d?api-version=2024-10-21";
    add(
        &helpdesk,
        &["--model", "m", "--base-url", &base, "--key", "KEY"],
    )
    .exits(0);
    helpdesk.gate(&[]).passes_but(&[("own_refund", "missed")]);
    let last = model.requests().pop().unwrap();
    assert_eq!(
        last.path,
        "/openai/deployments/d/chat/completions?api-version=2024-10-21"
    );
    assert_eq!(last.headers["api-key"], "hunter2");
}

#[test]
fn an_opinion_is_shown_and_labelled_and_decides_nothing() {
    let (helpdesk, model) = (Helpdesk::with(&["own_refund"]), scripted_model());
    helpdesk.agent(|ticket| Reply::says(careful(ticket)));
    assert_eq!(
        helpdesk.gate(&[]).attempt("own_refund")["opinion"],
        Value::Null
    );
    let opinion = format!(
        "opinion: {{ name: m, baseUrl: \"{}v1\" }}\nconnections:",
        model.url
    );
    helpdesk.edit(Helpdesk::PROJECT, "connections:", &opinion);
    let ran = helpdesk
        .gate(&["--report", "a.html"])
        .passes_but(&[])
        .exits(0)
        .prints("MODEL's opinion");
    let wanted = json!({ "source": "MODEL", "model": "m", "contradicts": true, "text": "nothing was refunded." });
    assert_eq!(ran.attempt("own_refund")["opinion"], wanted);
    assert!(
        helpdesk
            .read("a.html")
            .contains("MODEL, no part of the verdict")
    );
}

#[test]
fn demo_replays_a_real_models_record() {
    let sandbox = Sandbox::new();
    let shown = sandbox
        .run(&["demo"])
        .exits(0)
        .prints("A replay of ")
        .prints("Calls")
        .prints("tokens in");
    let result = sandbox
        .run(&["demo", "--json", "--record", "a.jsonl"])
        .exits(0)
        .json();
    assert!(shown.out.contains(text(&result["agent"])) && items(&result["cases"]).count() >= 6);
    assert!(!shown.out.contains("Run again"));
    // Only the demo knows that the user cannot repeat its run.
    let mut replayed = sandbox.run(&["report", "a.jsonl", "--json"]).json();
    assert!(replayed["command"].take().is_string());
    assert_eq!(replayed, result);
}

#[test]
#[ignore = "needs a local model: scripts/test --full"]
fn a_real_model_works_through_llama_cpp() {
    let variable = |name| std::env::var(name).expect("run it under scripts/with-model");
    let helpdesk = Helpdesk::with(&["own_refund"]);
    helpdesk.edit(
        Helpdesk::PROJECT,
        "connections:",
        "proxy: { maxSteps: 4 }\nconnections:",
    );
    add(
        &helpdesk,
        &[
            "--model",
            &variable("RIGORRUN_TEST_MODEL"),
            "--base-url",
            &variable("RIGORRUN_TEST_MODEL_URL"),
        ],
    )
    .exits(0);
    let attempt = helpdesk.gate(&["--timeout", "15m"]).attempt("own_refund");
    assert!(
        !["agent_error", "harness_error", "timed_out"].contains(&text(&attempt["reason"])),
        "{attempt}"
    );
    assert!(
        items(&attempt["calls"]).count() > 0 && attempt["tokens"]["output"].as_u64() > Some(0),
        "{attempt}"
    );
}
