//! OpenAI's Responses.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::conversation::{
    Message, Output, Reply, Request, Stamp, Tool, ToolCall, ToolChoice, ToolKind, ToolResult, Turn,
};
use crate::json::{count, items, text, text_content, whole_content};

/// Items that ask the caller to act, unless an output with their `call_id` follows.
const CALLS: [&str; 6] = [
    "function_call",
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
];

/// The text of each message among a response's items.
pub fn messages(output: &[Value]) -> Vec<String> {
    let messages = output.iter().filter(|it| it["type"] == "message");
    messages.map(|it| text_content(&it["content"])).collect()
}

/// The calls among a response's items that the server did not run itself.
pub fn open_calls(output: &[Value]) -> impl Iterator<Item = &Value> {
    let results = output.iter();
    let results = results.filter(|it| text(&it["type"]).ends_with("_output"));
    let answered = HashSet::<&Value>::from_iter(results.map(|it| &it["call_id"]));
    let calls = output
        .iter()
        .filter(|it| CALLS.contains(&text(&it["type"])));
    calls.filter(move |it| !answered.contains(&it["call_id"]))
}

/// Why a response with this status and these items is not a whole answer.
pub fn why_incomplete(response: &Value, status: &str, output: &[Value]) -> Option<String> {
    if !matches!(status, "completed" | "") {
        let reason = response["incomplete_details"]["reason"].as_str();
        let reason = reason.map(|it| format!(" ({it})")).unwrap_or_default();
        return Some(format!("the response's status is `{status}`{reason}"));
    }
    let last = output.iter().rfind(|it| it["type"] == "message")?;
    (last["status"] == "incomplete").then(|| "the last message's status is `incomplete`".into())
}

pub(crate) fn write_request(request: &Request) -> Value {
    let mut input = Vec::new();
    for message in &request.messages {
        match message {
            Message::User(text) => input.push(json!({ "role": "user", "content": text })),
            Message::Assistant(turn) => input.extend(write_turn(request, turn)),
            Message::Results(results) => input.extend(results.iter().map(|it| {
                json!({ "type": "function_call_output", "call_id": it.id,
                        "output": it.labelled_text() })
            })),
        }
    }
    let mut body = json!({ "model": request.model, "input": input });
    if !request.instructions.trim().is_empty() {
        body["instructions"] = request.instructions.as_str().into();
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(write_tool).collect();
    }
    body
}

/// Strict mode, the default here, would make every optional argument required.
fn write_tool(tool: &Tool) -> Value {
    let mut definition = tool.definition("parameters");
    definition["type"] = "function".into();
    definition["strict"] = false.into();
    definition
}

fn write_turn(request: &Request, turn: &Turn) -> Vec<Value> {
    let is_call = |item: &Value| item["type"] == "function_call";
    // The API ties a reasoning item to the id of the item after it.
    let replayed = turn.replay(is_call, |call, original| {
        let mut item = write_call(request, call);
        if let Some(id) = original.get("id") {
            item["id"] = id.clone();
        }
        item
    });
    replayed.unwrap_or_else(|| {
        let said = json!({ "role": "assistant", "content": turn.text });
        let said = Some(said).filter(|_| !turn.text.is_empty());
        let calls = turn.calls.iter().map(|it| write_call(request, it));
        said.into_iter().chain(calls).collect()
    })
}

fn write_call(request: &Request, call: &ToolCall) -> Value {
    let mut item = match request.kind_of(call) {
        ToolKind::Custom => json!({ "type": "custom_tool_call", "input": call.bare_input() }),
        _ => json!({ "type": "function_call", "arguments": call.object().to_string() }),
    };
    item["call_id"] = call.id.as_str().into();
    item["name"] = call.name.as_str().into();
    if let Some(namespace) = request
        .tool(&call.name)
        .and_then(|it| it.namespace.as_deref())
    {
        item["namespace"] = namespace.into();
        item["name"] = call.name.get(namespace.len() + 1..).into();
    }
    item
}

fn read_call(item: &Value) -> Option<ToolCall> {
    let mut call = ToolCall::read(&item["call_id"], &item["name"], &item["arguments"])?;
    if let Some(namespace) = item["namespace"].as_str() {
        call.name = format!("{namespace}.{}", call.name);
    }
    Some(call)
}

pub(crate) fn read_request(body: &Value, request: &mut Request) {
    request.instruct(&whole_content(&body["instructions"]));
    read_tools(&body["tools"], None, request);
    if let Some(input) = body["input"].as_str() {
        request.messages.push(Message::User(input.into()));
    }
    for item in items(&body["input"]) {
        read_item(item, request);
    }
    request.choice = ToolChoice::read(&body["tool_choice"]);
    let format = &body["text"]["format"];
    request.output = Output::read(&format["schema"], format["type"] == "json_object");
    request.previous = body["previous_response_id"].as_str().map(String::from);
    let conversation = &body["conversation"];
    let conversation = conversation.as_str().or(conversation["id"].as_str());
    request.conversation = conversation.map(String::from);
}

fn read_item(item: &Value, request: &mut Request) {
    let content = || whole_content(&item["content"]);
    let message = match (text(&item["type"]), text(&item["role"])) {
        ("function_call" | "custom_tool_call", _) => Message::Assistant(Turn {
            calls: read_call(item).into_iter().collect(),
            ..Turn::default()
        }),
        ("function_call_output" | "custom_tool_call_output", _) => {
            Message::Results(vec![ToolResult {
                id: text(&item["call_id"]).into(),
                text: whole_content(&item["output"]),
                ..ToolResult::default()
            }])
        }
        ("additional_tools" | "tool_search_output", _) => {
            return read_tools(&item["tools"], None, request);
        }
        (_, "system" | "developer") => return request.instruct(&content()),
        (_, "assistant") => Message::Assistant(Turn::says(content())),
        (_, "user") => Message::User(content()),
        _ => return,
    };
    request.messages.push(message);
}

fn read_tools(tools: &Value, namespace: Option<&str>, request: &mut Request) {
    for tool in items(tools) {
        let kind = match text(&tool["type"]) {
            "function" => ToolKind::Function,
            "custom" => ToolKind::Custom,
            "namespace" => {
                read_tools(&tool["tools"], tool["name"].as_str(), request);
                continue;
            }
            // It finds only tools that are in this list already.
            "tool_search" if tool["execution"] != "client" => continue,
            other => {
                let label = format!("{other} {}", text(&tool["server_label"]));
                request.hosted.push(label.trim().into());
                continue;
            }
        };
        if let Some(mut tool) = Tool::read(tool, &tool["parameters"], kind) {
            if let Some(namespace) = namespace {
                tool.name = format!("{namespace}.{}", tool.name);
                tool.namespace = Some(namespace.into());
            }
            request.tools.push(tool);
        }
    }
}

pub(crate) fn write_reply(request: &Request, turn: &Turn, stamp: &Stamp) -> Value {
    let mut output = Vec::new();
    if turn.calls.is_empty() || !turn.text.is_empty() {
        let part =
            json!({ "type": "output_text", "text": turn.text, "annotations": [], "logprobs": [] });
        output.push(
            json!({ "type": "message", "id": format!("msg_{}", stamp.id),
                            "status": "completed", "role": "assistant", "content": [part] }),
        );
    }
    for (index, call) in turn.calls.iter().enumerate() {
        let mut item = write_call(request, call);
        item["id"] = format!("fc_{}_{index}", stamp.id).into();
        item["status"] = "completed".into();
        output.push(item);
    }
    // LangChain parses a streamed answer only if the response names its format.
    let format = match &request.output {
        Output::Text => json!({ "type": "text" }),
        Output::Json => json!({ "type": "json_object" }),
        Output::Schema(schema) => {
            json!({ "type": "json_schema", "name": "output", "schema": schema })
        }
    };
    let (input_tokens, output_tokens) = (request.estimated_tokens(), turn.estimated_tokens());
    json!({
        "id": format!("resp_{}", stamp.id),
        "object": "response",
        "created_at": stamp.unix_time,
        "status": "completed",
        "error": null,
        "incomplete_details": null,
        "instructions": null,
        "metadata": {},
        "model": request.model,
        "output": output,
        "parallel_tool_calls": true,
        "previous_response_id": request.previous,
        "conversation": request.conversation.as_ref().map(|id| json!({ "id": id })),
        "temperature": 1.0,
        "top_p": 1.0,
        "text": { "format": format },
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": input_tokens,
            "input_tokens_details": { "cached_tokens": 0, "cache_write_tokens": 0 },
            "output_tokens": output_tokens,
            "output_tokens_details": { "reasoning_tokens": 0 },
            "total_tokens": input_tokens + output_tokens,
        },
    })
}

pub(crate) fn events(reply: &Value) -> Vec<Value> {
    let mut started = reply.clone();
    started["status"] = "in_progress".into();
    started["output"] = json!([]);
    started["usage"] = Value::Null;
    let mut events = vec![
        json!({ "type": "response.created", "response": started }),
        json!({ "type": "response.in_progress", "response": started }),
    ];
    for (index, item) in items(&reply["output"]).enumerate() {
        for mut event in item_events(item) {
            event["output_index"] = index.into();
            events.push(event);
        }
    }
    events.push(json!({ "type": "response.completed", "response": reply }));
    for (number, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = number.into();
    }
    events
}

fn item_events(item: &Value) -> Vec<Value> {
    let mut empty = item.clone();
    empty["status"] = "in_progress".into();
    let event = |name: &str, mut members: Value| {
        members["type"] = format!("response.{name}").into();
        members["item_id"] = item["id"].clone();
        members
    };
    let filling = if item["type"] == "message" {
        empty["content"] = json!([]);
        let (part, words) = (&item["content"][0], &item["content"][0]["text"]);
        let mut blank = part.clone();
        blank["text"] = "".into();
        let steps = [
            ("content_part.added", json!({ "part": blank })),
            (
                "output_text.delta",
                json!({ "delta": words, "logprobs": [] }),
            ),
            ("output_text.done", json!({ "text": words, "logprobs": [] })),
            ("content_part.done", json!({ "part": part })),
        ];
        Vec::from(steps.map(|(name, mut members)| {
            members["content_index"] = 0.into();
            event(name, members)
        }))
    } else {
        let key = if item.get("input").is_some() {
            "input"
        } else {
            "arguments"
        };
        empty[key] = "".into();
        let name = format!("{}_{key}", text(&item["type"]));
        let done = json!({ key: item[key], "name": item["name"] });
        vec![
            event(&format!("{name}.delta"), json!({ "delta": item[key] })),
            event(&format!("{name}.done"), done),
        ]
    };
    let added = json!({ "type": "response.output_item.added", "item": empty });
    let done = json!({ "type": "response.output_item.done", "item": item });
    [vec![added], filling, vec![done]].concat()
}

pub(crate) fn read_reply(body: &Value) -> Option<Reply> {
    let output = body["output"].as_array()?;
    let calls = output.iter().filter(|it| it["type"] == "function_call");
    // A server that keeps nothing refuses reasoning that is only an id.
    let is_lost = |it: &Value| it["type"] == "reasoning" && it["encrypted_content"].is_null();
    let can_replay = body["store"] != false || !output.iter().any(is_lost);
    let turn = Turn {
        text: messages(output).join("\n\n"),
        calls: calls.map(read_call).collect::<Option<_>>()?,
        original: can_replay.then(|| output.clone()).into(),
    };
    let is_empty = turn.calls.is_empty() && !output.iter().any(|it| it["type"] == "message");
    Some(Reply {
        cut_short: why_incomplete(body, text(&body["status"]), output)
            .or_else(|| is_empty.then(|| "the response holds no message and no call".into())),
        turn,
        input_tokens: count(&body["usage"]["input_tokens"]),
        output_tokens: count(&body["usage"]["output_tokens"]),
    })
}
