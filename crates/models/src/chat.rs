//! OpenAI's Chat Completions. No sampling setting or token limit is sent: their names and allowed
//! values differ from one model to the next.

use serde_json::{Value, json};

use crate::conversation::{
    Message, Output, Reply, Request, Stamp, Tool, ToolCall, ToolChoice, ToolKind, ToolResult, Turn,
};
use crate::json::{count, items, text, text_content, whole_content};

/// Where servers put reasoning. Gemini signs each call instead, in its `extra_content`.
const REASONING: [&str; 2] = ["reasoning_content", "reasoning_details"];

/// The first choice of a reply or of a chunk, and its message or delta.
pub fn first_choice(body: &Value) -> Option<(&Value, &Value)> {
    let choice = items(&body["choices"]).find(|it| count(&it["index"]) == 0)?;
    let delta = choice.get("delta").filter(|it| it.is_object());
    Some((choice, delta.unwrap_or(&choice["message"])))
}

/// What a message or a delta says, a refusal included.
pub fn words(message: &Value) -> String {
    text_content(&message["content"]) + text(&message["refusal"])
}

pub(crate) fn write_request(request: &Request) -> Value {
    let mut sent = Vec::new();
    if !request.instructions.trim().is_empty() {
        sent.push(json!({ "role": "system", "content": request.instructions }));
    }
    for message in &request.messages {
        match message {
            Message::User(text) => sent.push(json!({ "role": "user", "content": text })),
            Message::Assistant(turn) => sent.push(write_turn(request, turn)),
            Message::Results(results) => sent.extend(results.iter().map(
                |it| json!({ "role": "tool", "tool_call_id": it.id, "content": it.labelled_text() }),
            )),
        }
    }
    let mut body = json!({ "model": request.model, "messages": sent });
    // An empty list is refused, here and in `tool_calls`.
    if !request.tools.is_empty() {
        let tool =
            |it: &Tool| json!({ "type": "function", "function": it.definition("parameters") });
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    body
}

fn write_turn(request: &Request, turn: &Turn) -> Value {
    let Some(first) = turn.calls.first() else {
        return json!({ "role": "assistant", "content": turn.text });
    };
    let content = Some(&turn.text).filter(|it| !it.is_empty());
    let mut message = json!({ "role": "assistant", "content": content });
    let function = |it: &ToolCall| json!({ "name": it.name, "arguments": it.object().to_string() });
    if request.kind_of(first) == ToolKind::Legacy {
        message["function_call"] = function(first);
        return message;
    }
    let call = |(index, call): (usize, &ToolCall)| {
        let mut written = match request.kind_of(call) {
            ToolKind::Custom => json!({ "id": call.id, "type": "custom",
                "custom": { "name": call.name, "input": call.bare_input() } }),
            _ => json!({ "id": call.id, "type": "function", "function": function(call) }),
        };
        if let Some(signature) = turn.original["tool_calls"][index].get("extra_content") {
            written["extra_content"] = signature.clone();
        }
        written
    };
    message["tool_calls"] = turn.calls.iter().enumerate().map(call).collect();
    for key in REASONING {
        if !turn.original[key].is_null() {
            message[key] = turn.original[key].clone();
        }
    }
    message
}

fn read_turn(message: &Value) -> Option<Turn> {
    let calls = match &message["tool_calls"] {
        Value::Null => &[][..],
        other => other.as_array()?,
    };
    let call = |id: &Value, it: &Value| ToolCall::read(id, &it["name"], &it["arguments"]);
    let calls = calls.iter().map(|it| match it["type"] == "custom" {
        true => call(&it["id"], &it["custom"]),
        false => call(&it["id"], &it["function"]),
    });
    let mut calls: Vec<_> = calls.collect::<Option<_>>()?;
    if calls.is_empty() {
        calls.extend(call(&Value::Null, &message["function_call"]));
    }
    Some(Turn {
        text: words(message),
        calls,
        original: message.clone(),
    })
}

pub(crate) fn read_request(body: &Value, request: &mut Request) {
    for message in items(&body["messages"]) {
        let content = whole_content(&message["content"]);
        match text(&message["role"]) {
            "system" | "developer" => request.instruct(&content),
            "assistant" => (request.messages).extend(read_turn(message).map(Message::Assistant)),
            "tool" | "function" => request.messages.push(Message::Results(vec![ToolResult {
                id: text(&message["tool_call_id"]).into(),
                name: text(&message["name"]).into(),
                text: content,
                is_error: false,
            }])),
            _ => request.messages.push(Message::User(content)),
        }
    }
    let read = |it: &Value, kind| Tool::read(it, &it["parameters"], kind);
    for tool in items(&body["tools"]) {
        match text(&tool["type"]) {
            "function" | "" => (request.tools).extend(read(&tool["function"], ToolKind::Function)),
            "custom" => (request.tools).extend(read(&tool["custom"], ToolKind::Custom)),
            other => request.hosted.push(other.into()),
        }
    }
    let legacy = items(&body["functions"]).filter_map(|it| read(it, ToolKind::Legacy));
    request.tools.extend(legacy);
    request.choice = ToolChoice::read(body.get("tool_choice").unwrap_or(&body["function_call"]));
    let format = &body["response_format"];
    let is_json = text(&format["type"]).starts_with("json");
    request.output = Output::read(&format["json_schema"]["schema"], is_json);
}

pub(crate) fn write_reply(request: &Request, turn: &Turn, stamp: &Stamp) -> Value {
    let mut message = write_turn(request, turn);
    let mut reasons = ["tool_calls", "function_call"].into_iter();
    let reason = reasons.find(|it| message.get(it).is_some());
    message["refusal"] = Value::Null;
    let (input, output) = (request.estimated_tokens(), turn.estimated_tokens());
    json!({
        "id": format!("chatcmpl-{}", stamp.id),
        "object": "chat.completion",
        "created": stamp.unix_time,
        "model": request.model,
        "choices": [{ "index": 0, "message": message, "logprobs": null,
                      "finish_reason": reason.unwrap_or("stop") }],
        "usage": {
            "prompt_tokens": input,
            "completion_tokens": output,
            "total_tokens": input + output,
            "prompt_tokens_details": { "cached_tokens": 0 },
            "completion_tokens_details": { "reasoning_tokens": 0 },
        },
    })
}

pub(crate) fn events(reply: &Value) -> Vec<Value> {
    let choice = &reply["choices"][0];
    let chunk = |delta: Value, reason: &Value, usage: &Value| {
        json!({ "id": reply["id"], "object": "chat.completion.chunk", "created": reply["created"],
                "model": reply["model"], "usage": usage,
                "choices": [{ "index": 0, "delta": delta, "logprobs": null,
                              "finish_reason": reason }] })
    };
    let mut delta = choice["message"].clone();
    let calls = delta.get_mut("tool_calls").and_then(Value::as_array_mut);
    for (index, call) in calls.into_iter().flatten().enumerate() {
        call["index"] = index.into();
    }
    vec![
        chunk(delta, &Value::Null, &Value::Null),
        chunk(json!({}), &choice["finish_reason"], &reply["usage"]),
    ]
}

pub(crate) fn read_reply(body: &Value) -> Option<Reply> {
    let choice = &body["choices"][0];
    let turn = read_turn(choice.get("message").filter(|it| it.is_object())?)?;
    Some(Reply {
        cut_short: turn.cut_short(choice, "finish_reason"),
        turn,
        input_tokens: count(&body["usage"]["prompt_tokens"]),
        output_tokens: count(&body["usage"]["completion_tokens"]),
    })
}
