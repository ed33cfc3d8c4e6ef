//! Gemini's `generateContent`.

use serde_json::{Value, json};

use crate::conversation::{
    Message, Output, Reply, Request, Stamp, Tool, ToolCall, ToolChoice, ToolKind, ToolResult, Turn,
};
use crate::json::{count, either_case, items, text, text_content, whole_content};

pub(crate) fn write_request(request: &Request) -> Value {
    let content = |message: &Message| {
        let (role, parts) = match message {
            Message::User(text) => ("user", vec![json!({ "text": text })]),
            Message::Assistant(turn) => ("model", write_turn(turn)),
            Message::Results(results) => ("user", results.iter().map(write_result).collect()),
        };
        (!parts.is_empty()).then(|| json!({ "role": role, "parts": parts }))
    };
    let contents: Value = request.messages.iter().filter_map(content).collect();
    let mut body = json!({ "contents": contents });
    if !request.instructions.trim().is_empty() {
        body["systemInstruction"] = json!({ "parts": [{ "text": request.instructions }] });
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter();
        let declarations: Value = tools
            .map(|it| it.definition("parametersJsonSchema"))
            .collect();
        body["tools"] = json!([{ "functionDeclarations": declarations }]);
    }
    body
}

fn is_call(part: &Value) -> bool {
    either_case(part, "functionCall").is_object()
}

fn write_turn(turn: &Turn) -> Vec<Value> {
    let call = |call: &ToolCall, original: &Value| {
        let mut part =
            json!({ "functionCall": { "id": call.id, "name": call.name, "args": call.object() } });
        if let Some(signature) = original.get("thoughtSignature") {
            part["thoughtSignature"] = signature.clone();
        }
        part
    };
    turn.replay(is_call, call).unwrap_or_else(|| {
        let said = (!turn.text.is_empty()).then(|| json!({ "text": turn.text }));
        let calls = turn.calls.iter().map(|it| call(it, &Value::Null));
        said.into_iter().chain(calls).collect()
    })
}

fn write_result(result: &ToolResult) -> Value {
    let key = if result.is_error { "error" } else { "output" };
    json!({ "functionResponse": { "id": result.id, "name": result.name,
                                  "response": { key: result.text } } })
}

fn read_turn(parts: &Value) -> Option<Turn> {
    let calls = items(parts).filter(|it| is_call(it));
    let calls = calls.map(|it| either_case(it, "functionCall"));
    let calls = calls.map(|it| ToolCall::read(&it["id"], &it["name"], &it["args"]));
    Some(Turn {
        text: text_content(parts),
        calls: calls.collect::<Option<_>>()?,
        original: parts.clone(),
    })
}

/// A result must be an object, so each client wraps any other value in a member of its choice.
fn read_result(result: &Value) -> ToolResult {
    let response = &result["response"];
    let members = response.as_object().into_iter().flatten();
    let is_echo = |key: &str, value: &Value| key == "name" && *value == result["name"];
    let members = Vec::from_iter(members.filter(|(key, value)| !is_echo(key, value)));
    let wrappers = ["result", "output", "return_value", "content", "error"];
    let (key, value) = match members[..] {
        [(key, value)] if wrappers.contains(&key.as_str()) => (key.as_str(), value),
        _ => ("", response),
    };
    let mut shown = value
        .as_str()
        .map_or_else(|| value.to_string(), String::from);
    if items(&result["parts"]).next().is_some() {
        shown = format!("{shown}\n{}", whole_content(&result["parts"]));
    }
    ToolResult {
        id: text(&result["id"]).into(),
        name: text(&result["name"]).into(),
        text: shown,
        is_error: key == "error" && !value.is_null(),
    }
}

/// The REST API takes one object where it documents a list.
fn one_or_more(value: &Value) -> impl Iterator<Item = &Value> {
    items(value).chain(value.is_object().then_some(value))
}

pub(crate) fn read_request(body: &Value, request: &mut Request) {
    let instruction = either_case(body, "systemInstruction");
    request.instruct(&whole_content(
        instruction.get("parts").unwrap_or(instruction),
    ));
    for content in one_or_more(&body["contents"]) {
        if content["role"] == "model" {
            (request.messages).extend(read_turn(&content["parts"]).map(Message::Assistant));
            continue;
        }
        for part in one_or_more(&content["parts"]) {
            request
                .messages
                .push(match either_case(part, "functionResponse") {
                    Value::Null => Message::User(text(&part["text"]).into()),
                    result => Message::Results(vec![read_result(result)]),
                });
        }
    }
    for tool in one_or_more(&body["tools"]) {
        for declaration in items(either_case(tool, "functionDeclarations")) {
            let schema = any_schema(declaration, ["parametersJsonSchema", "parameters"]);
            (request.tools).extend(Tool::read(declaration, schema, ToolKind::Function));
        }
        let members = tool.as_object().into_iter().flatten();
        let hosted = members.filter(|(key, it)| !key.starts_with("function") && !it.is_null());
        request.hosted.extend(hosted.map(|(key, _)| key.clone()));
    }
    let calling = either_case(either_case(body, "toolConfig"), "functionCallingConfig");
    let allowed = Vec::from_iter(items(either_case(calling, "allowedFunctionNames")));
    request.choice = match (ToolChoice::read(calling), &allowed[..]) {
        (ToolChoice::Required, [name]) => ToolChoice::Named(text(name).into()),
        (choice, _) => choice,
    };
    let config = either_case(body, "generationConfig");
    request.output = Output::read(
        any_schema(config, ["responseJsonSchema", "responseSchema"]),
        either_case(config, "responseMimeType") == "application/json",
    );
}

/// A JSON Schema, or else one in Google's own dialect.
fn any_schema<'a>(holder: &'a Value, keys: [&str; 2]) -> &'a Value {
    let [standard, own] = keys.map(|key| either_case(holder, key));
    if standard.is_object() { standard } else { own }
}

pub(crate) fn write_reply(request: &Request, turn: &Turn, stamp: &Stamp) -> Value {
    let (input, output) = (request.estimated_tokens(), turn.estimated_tokens());
    json!({
        "candidates": [{ "content": { "role": "model", "parts": write_turn(turn) },
                         "finishReason": "STOP", "index": 0 }],
        "usageMetadata": { "promptTokenCount": input, "candidatesTokenCount": output,
                           "totalTokenCount": input + output },
        "modelVersion": request.model,
        "responseId": stamp.id,
    })
}

pub(crate) fn read_reply(body: &Value) -> Option<Reply> {
    let (feedback, usage) = (&body["promptFeedback"], &body["usageMetadata"]);
    let (ending, member) = match body["candidates"].get(0) {
        Some(candidate) => (candidate, "finishReason"),
        None if feedback["blockReason"].is_string() => (feedback, "blockReason"),
        None => return None,
    };
    let turn = read_turn(&ending["content"]["parts"])?;
    Some(Reply {
        cut_short: turn.cut_short(ending, member),
        turn,
        input_tokens: count(&usage["promptTokenCount"]),
        output_tokens: count(&usage["candidatesTokenCount"])
            .saturating_add(count(&usage["thoughtsTokenCount"])),
    })
}
