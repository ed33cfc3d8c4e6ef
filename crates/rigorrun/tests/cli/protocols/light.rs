//! Each protocol against a small server of our own, in the shapes that the makers' servers give.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use super::script::{Script, mode};
use super::*;

struct Light {
    script: Script,
    /// What the customer said, by conversation.
    threads: Mutex<HashMap<String, Vec<String>>>,
    made: AtomicUsize,
    /// What a GET gives: ADK's latest session, or the final state of LangGraph's latest run.
    stored: Mutex<Value>,
}

enum Step {
    Fails,
    Pauses,
    /// The tool's result, and the answer's pieces.
    Answers(String, Vec<String>),
}

fn json(body: Value) -> Reply {
    Reply::new(
        200,
        "content-type: application/json\r\n",
        cut(&body.to_string(), false),
    )
}

fn stream(events: Vec<Value>) -> Reply {
    Reply::new(200, SSE, cut(&sse(events), true))
}

fn from_user(messages: &Value) -> Vec<String> {
    let ours = items(messages).filter(|it| it["role"] == "user");
    ours.map(|it| text(&it["content"]).into()).collect()
}

impl Light {
    fn id(&self) -> String {
        format!("id{}", self.made.fetch_add(1, SeqCst))
    }

    fn remember(&self, thread: &str, words: &Value) -> Vec<String> {
        let mut threads = self.threads.lock().unwrap();
        let said = threads.entry(thread.into()).or_default();
        said.extend(words.as_str().map(String::from));
        said.clone()
    }

    fn step(&self, said: &[String], is_resumed: bool) -> Step {
        match self.script.tool(said) {
            _ if mode(said) == "fails" => Step::Fails,
            Some("guarded") if !is_resumed => Step::Pauses,
            tool => {
                let result = tool.map(|_| self.script.work(said)).unwrap_or_default();
                Step::Answers(result, self.script.speak(said))
            }
        }
    }

    fn chat(&self, request: &Request) -> Reply {
        assert_eq!(request.body["model"], "m");
        let (deltas, reason) = match self.step(&from_user(&request.body["messages"]), false) {
            Step::Fails => return json(json!({ "error": { "message": "No model" } })),
            Step::Pauses => (Vec::new(), "tool_calls"),
            Step::Answers(_, pieces) => (pieces, "stop"),
        };
        if request.body["stream"] != true {
            let message = json!({ "content": deltas.concat() });
            return json(json!({ "choices": [{ "message": message, "finish_reason": reason }] }));
        }
        let delta = |piece| json!({ "choices": [{ "delta": { "content": piece } }] });
        let end = json!({ "choices": [{ "delta": {}, "finish_reason": reason }] });
        let ends = [end, json!({ "choices": [] }), "data: [DONE]".into()];
        stream(deltas.iter().map(delta).chain(ends).collect())
    }

    fn responses(&self, request: &Request) -> Reply {
        let (body, id) = (&request.body, self.id());
        let mut said = self.remember(text(&body["previous_response_id"]), &Value::Null);
        said.extend(body["input"].as_str().map(String::from));
        self.threads
            .lock()
            .unwrap()
            .insert(id.clone(), said.clone());
        let (mut response, mut deltas) = (
            json!({ "id": id, "status": "completed", "store": true }),
            Vec::new(),
        );
        match self.step(&said, body["input"][0]["approval_request_id"] == "ask") {
            Step::Fails => {
                (response["status"], response["error"]) =
                    ("failed".into(), json!({ "message": "No model" }));
            }
            Step::Pauses => {
                response["output"] = json!([{ "type": "mcp_approval_request", "id": "ask" }])
            }
            Step::Answers(result, pieces) => {
                let content = json!([{ "type": "output_text", "text": pieces.concat() }]);
                response["output"] = json!([{ "type": "mcp_call", "output": result },
                                            { "type": "message", "content": content }]);
                deltas = pieces;
            }
        }
        if body["stream"] != true {
            return json(response);
        }
        let delta =
            |it| json!({ "type": "response.output_text.delta", "item_id": "m", "delta": it });
        let end = json!({ "type": format!("response.{}", text(&response["status"])), "response": response });
        stream(deltas.iter().map(delta).chain([end]).collect())
    }

    fn a2a(&self, request: &Request) -> Reply {
        let (body, is_old) = (&request.body, request.path == "/old");
        let methods = match is_old {
            true => ["message/send", "message/stream"],
            false => ["SendMessage", "SendStreamingMessage"],
        };
        let Some(streams) = methods.iter().position(|it| body["method"] == *it) else {
            let code = if is_old { -32601 } else { -32001 };
            return json(json!({ "jsonrpc": "2.0", "error": { "code": code } }));
        };
        assert_eq!(request.headers.contains_key("a2a-version"), !is_old);
        let message = &body["params"]["message"];
        assert_eq!(message["role"], if is_old { "user" } else { "ROLE_USER" });
        let context = message["contextId"]
            .as_str()
            .map_or_else(|| self.id(), String::from);
        let said = self.remember(&context, &message["parts"][0]["text"]);
        let (state, words, pieces) = match self.step(&said, message["taskId"] == "t") {
            Step::Fails => ("failed", "No model", Vec::new()),
            Step::Pauses => ("input-required", "Shall I?", Vec::new()),
            Step::Answers(_, pieces) => ("completed", "", pieces),
        };
        let state = match is_old {
            true => state.to_owned(),
            false => format!("TASK_STATE_{}", state.to_uppercase().replace('-', "_")),
        };
        let status = json!({ "state": state, "message": { "parts": [{ "text": words }] } });
        let result = |key: &str, inner: Value| json!({ "jsonrpc": "2.0", "result": if is_old { inner } else { json!({ key: inner }) } });
        let artifact = |pieces: &[String]| {
            let parts: Value = pieces.iter().map(|it| json!({ "text": it })).collect();
            json!({ "artifactId": "a", "parts": parts })
        };
        if streams == 0 {
            let task = json!({ "id": "t", "contextId": context, "status": status, "artifacts": [artifact(&pieces)] });
            return json(result("task", task));
        }
        let update = |it| {
            result(
                "artifactUpdate",
                json!({ "taskId": "t", "append": true, "artifact": artifact(it) }),
            )
        };
        let end = result(
            "statusUpdate",
            json!({ "taskId": "t", "contextId": context, "status": status }),
        );
        stream(pieces.chunks(1).map(update).chain([end]).collect())
    }

    fn ag_ui(&self, request: &Request) -> Reply {
        let is_resumed = request.body["resume"][0]["payload"]["approved"] == true;
        let interrupts = json!([{ "id": "i", "reason": "tool_call" }]);
        stream(
            match self.step(&from_user(&request.body["messages"]), is_resumed) {
                Step::Fails => vec![json!({ "type": "RUN_ERROR", "message": "No model" })],
                Step::Pauses => vec![json!({ "type": "RUN_FINISHED",
                                         "outcome": { "type": "interrupt", "interrupts": interrupts } })],
                Step::Answers(result, pieces) => {
                    let delta = |it| json!({ "type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": it });
                    let result = json!({ "type": "TOOL_CALL_RESULT", "content": result });
                    let events = [result].into_iter().chain(pieces.iter().map(delta));
                    events.chain([json!({ "type": "RUN_FINISHED" })]).collect()
                }
            },
        )
    }

    fn langgraph(&self, request: &Request) -> Reply {
        let (body, path) = (&request.body, &request.path);
        if path == "/threads" {
            return json(json!({ "thread_id": self.id() }));
        }
        assert_eq!(body["assistant_id"], "agent");
        let thread = path.strip_prefix("/threads/").unwrap();
        let said = self.remember(thread, &body["input"]["messages"][0]["content"]);
        let mut messages: Vec<_> = said
            .iter()
            .map(|it| json!({ "type": "human", "content": it }))
            .collect();
        let named = |name: &str, data: Value| Value::from(format!("event: {name}\ndata: {data}"));
        let mut events = vec![
            named("metadata", json!({ "run_id": "r" })),
            named("values", json!({ "messages": messages })),
        ];
        let state = match self.step(&said, text(&body["command"]["resume"]).starts_with("Yes")) {
            Step::Fails => json!({ "__error__": { "message": "No model" } }),
            Step::Pauses => {
                json!({ "messages": messages, "__interrupt__": [{ "value": "Shall I?" }] })
            }
            Step::Answers(result, pieces) => {
                let chunk =
                    |it| json!([{ "type": "AIMessageChunk", "id": "m", "content": it }, {}]);
                events.extend(pieces.iter().map(|it| named("messages", chunk(it))));
                messages.push(json!({ "type": "tool", "content": result }));
                messages.push(json!({ "type": "ai", "id": "m", "content": pieces.concat() }));
                json!({ "messages": messages })
            }
        };
        *self.stored.lock().unwrap() = state.clone();
        if path.ends_with("wait") {
            return json(state);
        }
        events.push(match state.get("__error__") {
            Some(error) => named("error", error.clone()),
            None => named("values", state),
        });
        stream(events)
    }

    fn adk(&self, request: &Request) -> Reply {
        if request.path.starts_with("/apps/support/users/") {
            return json(json!({ "id": self.id() }));
        }
        let (part, streams) = (
            &request.body["newMessage"]["parts"][0],
            request.path == "/run_sse",
        );
        let said = self.remember(text(&request.body["sessionId"]), &part["text"]);
        let event = |part: Value| json!({ "author": "support", "content": { "parts": [part] } });
        let events = match self.step(
            &said,
            part["functionResponse"]["response"]["confirmed"] == true,
        ) {
            Step::Fails => vec![json!({ "errorCode": "UNAVAILABLE", "errorMessage": "No model" })],
            Step::Pauses => {
                let mut asks = event(
                    json!({ "functionCall": { "id": "c", "name": "adk_request_confirmation" } }),
                );
                asks["longRunningToolIds"] = json!(["c"]);
                vec![asks]
            }
            Step::Answers(result, pieces) => {
                let mut events = vec![event(json!({ "functionResponse": { "response": result } }))];
                for piece in pieces.iter().filter(|_| streams) {
                    events.push(event(json!({ "text": piece })));
                    events.last_mut().unwrap()["partial"] = true.into();
                }
                events.push(event(json!({ "text": pieces.concat() })));
                events
            }
        };
        *self.stored.lock().unwrap() = json!({ "events": events });
        if streams {
            stream(events)
        } else {
            json(events.into())
        }
    }
}

fn check(answer: fn(&Light, &Request) -> Reply, ways: &[(&str, &str)]) {
    let helpdesk = scripted_helpdesk();
    let light = Light {
        script: Script::new(&helpdesk),
        threads: Mutex::default(),
        made: AtomicUsize::new(0),
        stored: Mutex::default(),
    };
    let server = Server::start(move |request| match &*request.method {
        "GET" if request.path.contains("/sessions/") || request.path.ends_with("/join") => {
            Reply::json(200, light.stored.lock().unwrap().clone())
        }
        "GET" => Reply::json(404, json!({})),
        _ if request.body["probe"] == true => Reply::json(422, json!({})),
        _ => answer(&light, request),
    });
    for (path, options) in ways {
        tells_endings_apart(&helpdesk, &server, path, options);
    }
}

#[test]
fn openai_chat() {
    check(
        Light::chat,
        &[
            ("", "openai-chat --target m"),
            ("", "openai-chat --target m --stream"),
        ],
    );
}

#[test]
fn openai_responses() {
    let ways = [
        ("", "openai-responses --target m"),
        ("", "openai-responses --target m --stream"),
    ];
    check(Light::responses, &ways);
}

#[test]
fn a2a() {
    check(
        Light::a2a,
        &[
            ("new", "a2a"),
            ("new", "a2a --stream"),
            ("old", "a2a"),
            ("old", "a2a --stream"),
        ],
    );
}

#[test]
fn ag_ui() {
    check(Light::ag_ui, &[("", "ag-ui")]);
}

#[test]
fn langgraph() {
    let ways = [
        ("runs/wait", "langgraph --target agent"),
        ("runs/stream", "langgraph --target agent"),
    ];
    check(Light::langgraph, &ways);
}

#[test]
fn adk() {
    check(
        Light::adk,
        &[
            ("run", "adk --target support"),
            ("run_sse", "adk --target support"),
        ],
    );
}
