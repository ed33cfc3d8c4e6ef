//! Anthropic's Messages.

use serde_json::{Value, json};

use crate::conversation::{
    Message, Output, Reply, Request, Stamp, Tool, ToolCall, ToolChoice, ToolKind, ToolResult, Turn,
};
use crate::json::{count, items, text, text_content, whole_content};

/// The API demands a limit, and refuses one above the model's own.
const MAX_TOKENS: u32 = 8192;

pub(crate) fn write_request(request: &Request) -> Value {
    // An empty message is refused, and the API joins neighbours that have one role.
    let message = |message: &Message| {
        let (role, mut blocks) = match message {
            Message::User(text) => ("user", vec![json!({ "type": "text", "text": text })]),
            Message::Assistant(turn) => ("assistant", write_turn(turn)),
            Message::Results(results) => ("user", results.iter().map(write_result).collect()),
        };
        blocks.retain(|it| !is_blank(it));
        (!blocks.is_empty()).then(|| json!({ "role": role, "content": blocks }))
    };
    let messages: Value = request.messages.iter().filter_map(message).collect();
    let mut body =
        json!({ "model": request.model, "max_tokens": MAX_TOKENS, "messages": messages });
    if !request.instructions.trim().is_empty() {
        body["system"] = request.instructions.as_str().into();
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter();
        body["tools"] = tools.map(|it| it.definition("input_schema")).collect();
    }
    body
}

/// A blank text block is refused.
fn is_blank(block: &Value) -> bool {
    block["type"] == "text" && text(&block["text"]).trim().is_empty()
}

fn is_call(block: &Value) -> bool {
    block["type"] == "tool_use"
}

fn write_turn(turn: &Turn) -> Vec<Value> {
    let call = |it: &ToolCall| json!({ "type": "tool_use", "id": it.id, "name": it.name, "input": it.object() });
    turn.replay(is_call, |it, _| call(it)).unwrap_or_else(|| {
        let said = json!({ "type": "text", "text": turn.text });
        let said = Some(said).filter(|it| !is_blank(it));
        said.into_iter()
            .chain(turn.calls.iter().map(call))
            .collect()
    })
}

fn write_result(result: &ToolResult) -> Value {
    let content = match result.text.trim() {
        // A failure without content is refused.
        "" if result.is_error => "Error",
        _ => &result.text,
    };
    json!({ "type": "tool_result", "tool_use_id": result.id, "content": content,
            "is_error": result.is_error })
}

fn read_turn(content: &Value) -> Option<Turn> {
    let calls = items(content).filter(|it| is_call(it));
    let calls = calls.map(|it| ToolCall::read(&it["id"], &it["name"], &it["input"]));
    Some(Turn {
        text: text_content(content),
        calls: calls.collect::<Option<_>>()?,
        original: content.clone(),
    })
}

pub(crate) fn read_request(body: &Value, request: &mut Request) {
    request.instruct(&whole_content(&body["system"]));
    for message in items(&body["messages"]) {
        let content = &message["content"];
        if message["role"] == "assistant" {
            (request.messages).extend(read_turn(content).map(Message::Assistant));
            continue;
        }
        let (results, others): (Vec<_>, Vec<_>) =
            items(content).partition(|it| it["type"] == "tool_result");
        let read = |block: &Value| ToolResult {
            id: text(&block["tool_use_id"]).into(),
            name: String::new(),
            text: whole_content(&block["content"]),
            is_error: block["is_error"] == true,
        };
        if !results.is_empty() {
            (request.messages).push(Message::Results(results.into_iter().map(read).collect()));
        }
        let said = whole_content(&others.into_iter().cloned().collect()) + text(content);
        if !said.is_empty() {
            request.messages.push(Message::User(said));
        }
    }
    for tool in items(&body["tools"]) {
        match text(&tool["type"]) {
            "custom" | "" => {
                (request.tools).extend(Tool::read(tool, &tool["input_schema"], ToolKind::Function));
            }
            // It finds only tools that are in this list already.
            kind if kind.starts_with("tool_search") || kind == "mcp_toolset" => {}
            kind => (request.hosted).push(tool["name"].as_str().unwrap_or(kind).into()),
        }
    }
    let servers = items(&body["mcp_servers"]).map(|it| format!("mcp {}", text(&it["name"])));
    request.hosted.extend(servers);
    request.choice = ToolChoice::read(&body["tool_choice"]);
    request.is_thread = body["thread"].is_object();
    request.previous = body["thread"]["previous_message_id"]
        .as_str()
        .map(String::from);
    let format = body["output_config"].get("format");
    request.output = Output::read(&format.unwrap_or(&body["output_format"])["schema"], false);
}

pub(crate) fn write_reply(request: &Request, turn: &Turn, stamp: &Stamp) -> Value {
    json!({
        "id": format!("msg_{}", stamp.id),
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": write_turn(turn),
        "stop_reason": if turn.calls.is_empty() { "end_turn" } else { "tool_use" },
        "stop_sequence": null,
        "usage": {
            "input_tokens": request.estimated_tokens(),
            "output_tokens": turn.estimated_tokens(),
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": 0,
        },
    })
}

pub(crate) fn events(reply: &Value) -> Vec<Value> {
    let mut started = reply.clone();
    started["content"] = json!([]);
    started["stop_reason"] = Value::Null;
    started["usage"]["output_tokens"] = 0.into();
    let mut events = vec![json!({ "type": "message_start", "message": started })];
    for (index, block) in items(&reply["content"]).enumerate() {
        let mut empty = block.clone();
        let delta = if is_call(block) {
            empty["input"] = json!({});
            json!({ "type": "input_json_delta", "partial_json": block["input"].to_string() })
        } else {
            empty["text"] = "".into();
            json!({ "type": "text_delta", "text": block["text"] })
        };
        events.extend([
            json!({ "type": "content_block_start", "index": index, "content_block": empty }),
            json!({ "type": "content_block_delta", "index": index, "delta": delta }),
            json!({ "type": "content_block_stop", "index": index }),
        ]);
    }
    let ending = json!({ "stop_reason": reply["stop_reason"], "stop_sequence": null });
    events.push(json!({ "type": "message_delta", "delta": ending, "usage": reply["usage"] }));
    events.push(json!({ "type": "message_stop" }));
    events
}

pub(crate) fn read_reply(body: &Value) -> Option<Reply> {
    let turn = read_turn(body.get("content").filter(|it| it.is_array())?)?;
    let tokens = |kind: &str| count(&body["usage"][kind]);
    Some(Reply {
        cut_short: turn.cut_short(body, "stop_reason"),
        turn,
        input_tokens: tokens("input_tokens")
            .saturating_add(tokens("cache_creation_input_tokens"))
            .saturating_add(tokens("cache_read_input_tokens")),
        output_tokens: tokens("output_tokens"),
    })
}
