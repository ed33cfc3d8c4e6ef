//! Each format, in both directions. The samples have the shapes that the providers' SDKs send.

use rigorrun_models::json::{items, text};
use rigorrun_models::*;
use serde_json::{Map, Value, json};

fn stamp() -> Stamp {
    Stamp {
        id: "a1".into(),
        unix_time: 1,
    }
}

fn arguments() -> Map<String, Value> {
    Map::from_iter([("id".into(), "é\n\"7".into())])
}

fn conversation(turn: Turn) -> Request {
    let result = |call: &ToolCall| ToolResult {
        id: call.id.clone(),
        name: call.name.clone(),
        text: "found".into(),
        is_error: false,
    };
    let results = Message::Results(turn.calls.iter().map(result).collect());
    Request {
        instructions: "Be brief.".into(),
        messages: vec![
            Message::User("Hello".into()),
            Message::Assistant(turn),
            results,
        ],
        tools: vec![Tool {
            name: "find".into(),
            description: "Finds it.".into(),
            schema: json!({ "type": "object", "properties": { "id": { "type": "string" } } }),
            ..Tool::default()
        }],
        ..Request::default()
    }
}

#[test]
fn a_server_reads_what_a_client_writes() {
    let turn = Turn::calling("c1", "find", arguments());
    let sent = conversation(turn.clone());
    for format in Format::ALL {
        let read = format.read_request(&format.write_request(&sent));
        assert_eq!(
            (&read.instructions, &read.tools),
            (&sent.instructions, &sent.tools)
        );
        let [asked, Message::Assistant(said), Message::Results(results)] = &read.messages[..]
        else {
            panic!("{format:?}: {read:?}");
        };
        assert_eq!((asked, &said.calls), (&sent.messages[0], &turn.calls));
        assert_eq!((&*results[0].id, &*results[0].text), ("c1", "found"));
    }
}

#[test]
fn a_client_reads_what_a_server_writes_and_no_other_format() {
    let request = conversation(Turn::default());
    for format in Format::ALL {
        for turn in [
            Turn::says("Done."),
            Turn::calling("c1", "find", arguments()),
        ] {
            let written = format.write_reply(&request, &turn, &stamp());
            let reply = format.read_reply(&written).unwrap();
            assert_eq!((reply.turn.text, reply.turn.calls), (turn.text, turn.calls));
            assert!(reply.cut_short.is_none() && reply.input_tokens > 0);
            let readers = Format::ALL.map(|it| it.read_reply(&written));
            assert_eq!(readers.iter().flatten().count(), 1);
        }
    }
}

#[test]
fn reasoning_goes_back_in_its_place_among_the_calls() {
    let thought = |it| json!({ "type": "thinking", "thinking": it, "signature": it });
    let call = |id| json!({ "type": "tool_use", "id": id, "name": "find", "input": {} });
    let said = json!({ "type": "text", "text": "One moment." });
    let blocks = json!([thought("a"), said, call("c1"), thought("b"), call("c2")]);
    let output = json!([
        { "type": "reasoning", "id": "rs_1", "summary": [] },
        { "type": "function_call", "id": "fc_1", "call_id": "c1", "name": "find", "arguments": "{}" },
    ]);
    let parts = json!([
        { "text": "Hm.", "thought": true },
        { "functionCall": { "id": "c1", "name": "find", "args": {} }, "thoughtSignature": "s" },
    ]);
    let sent = |format: Format, reply: Value| {
        format.write_request(&conversation(format.read_reply(&reply).unwrap().turn))
    };
    let body = sent(Format::Messages, json!({ "content": blocks }));
    assert_eq!(body["messages"][1]["content"], blocks);
    let body = sent(
        Format::Gemini,
        json!({ "candidates": [{ "content": { "parts": parts } }] }),
    );
    assert_eq!(body["contents"][1]["parts"], parts);
    let body = sent(Format::Responses, json!({ "output": output }));
    assert_eq!(json!([body["input"][1], body["input"][2]]), output);
    let body = sent(
        Format::Responses,
        json!({ "output": output, "store": false }),
    );
    assert!(!body.to_string().contains("rs_1") && !body.to_string().contains("fc_1"));
}

#[test]
fn a_reply_that_is_not_whole_says_why() {
    let reasoning = json!([{ "type": "reasoning" }]);
    let details = json!({ "reason": "max_output_tokens" });
    for (format, reply, why) in [
        (
            Format::Responses,
            json!({ "output": [], "status": "incomplete", "incomplete_details": details }),
            "max_output_tokens",
        ),
        (
            Format::Responses,
            json!({ "output": [], "status": "queued" }),
            "queued",
        ),
        (
            Format::Responses,
            json!({ "output": reasoning, "status": "completed" }),
            "no message",
        ),
        (
            Format::Gemini,
            json!({ "candidates": [{ "finishReason": "MAX_TOKENS" }] }),
            "MAX_TOKENS",
        ),
        (
            Format::Gemini,
            json!({ "promptFeedback": { "blockReason": "SAFETY" } }),
            "SAFETY",
        ),
    ] {
        assert!(
            format
                .read_reply(&reply)
                .unwrap()
                .cut_short
                .unwrap()
                .contains(why)
        );
    }
}

#[test]
fn forced_tools_and_output_schemas_are_read_in_every_spelling() {
    let (named, schema) = (ToolChoice::Named("t".into()), json!({ "type": "boolean" }));
    let calling = json!({ "mode": "ANY", "allowed_function_names": ["t"] });
    for (format, body) in [
        (
            Format::Chat,
            json!({ "tool_choice": { "type": "function", "function": { "name": "t" } },
                               "response_format": { "json_schema": { "schema": schema } } }),
        ),
        (
            Format::Responses,
            json!({ "tool_choice": { "type": "function", "name": "t" },
                                    "text": { "format": { "schema": schema } } }),
        ),
        (
            Format::Messages,
            json!({ "tool_choice": { "type": "tool", "name": "t" },
                                   "output_config": { "format": { "schema": schema } } }),
        ),
        (
            Format::Gemini,
            json!({ "toolConfig": { "function_calling_config": calling },
                                 "generationConfig": { "responseSchema": { "type": "BOOLEAN" } } }),
        ),
    ] {
        let read = format.read_request(&body);
        assert_eq!(
            (&read.choice, read.output),
            (&named, Output::Schema(schema.clone()))
        );
    }
}

#[test]
fn a_response_names_the_format_that_was_asked_for() {
    let request =
        Format::Responses.read_request(&json!({ "text": { "format": { "schema": {} } } }));
    let reply = Format::Responses.write_reply(&request, &Turn::says("{}"), &stamp());
    assert_eq!(reply["text"]["format"]["type"], "json_schema");
}

#[test]
fn each_kind_of_tool_is_called_in_its_own_way() {
    let input = Map::from_iter([("input".into(), "SELECT 1".into())]);
    let reply = |format: Format, body: Value, name| {
        let request = format.read_request(&body);
        format.write_reply(&request, &Turn::calling("c", name, input.clone()), &stamp())
    };
    let inner = json!([{ "type": "custom", "name": "sql" }]);
    let body = json!({ "tools": [{ "type": "namespace", "name": "db", "tools": inner },
        { "type": "mcp", "server_label": "crm", "authorization": "hunter2" }] });
    assert_eq!(Format::Responses.read_request(&body).hosted, ["mcp crm"]);
    let item = &reply(Format::Responses, body, "db.sql")["output"][0];
    let members = ["type", "namespace", "name", "input"].map(|key| text(&item[key]));
    assert_eq!(members, ["custom_tool_call", "db", "sql", "SELECT 1"]);
    let legacy = reply(
        Format::Chat,
        json!({ "functions": [{ "name": "sql" }] }),
        "sql",
    );
    assert_eq!(
        legacy["choices"][0]["message"]["function_call"]["name"],
        "sql"
    );
}

#[test]
fn a_stream_has_every_event_of_its_format_in_order() {
    let kinds = |format: Format, turn: &Turn| {
        let stream = format.write_stream(&format.write_reply(&Request::default(), turn, &stamp()));
        let names = stream.lines().filter_map(|it| it.strip_prefix("event: "));
        Vec::from_iter(names).join(" ").replace("response.", "")
    };
    let call = Turn::calling("c", "find", arguments());
    assert_eq!(
        kinds(Format::Responses, &call),
        "created in_progress output_item.added function_call_arguments.delta \
         function_call_arguments.done output_item.done completed"
    );
    assert_eq!(
        kinds(Format::Responses, &Turn::says("Hi")),
        "created in_progress output_item.added content_part.added output_text.delta \
         output_text.done content_part.done output_item.done completed"
    );
    assert_eq!(
        kinds(Format::Messages, &call),
        "message_start content_block_start content_block_delta content_block_stop message_delta \
         message_stop"
    );
    let reply = Format::Chat.write_reply(&Request::default(), &call, &stamp());
    assert!(
        Format::Chat
            .write_stream(&reply)
            .ends_with("}\n\ndata: [DONE]\n\n")
    );
}

#[test]
fn a_path_is_known_by_its_ending() {
    let format = |path| match Endpoint::of_path(path) {
        Some(Endpoint::Generate { format, .. }) => Some(format),
        _ => None,
    };
    for (path, expected) in [
        ("/openai/deployments/d/chat/completions", Some(Format::Chat)),
        ("/v1//responses/", Some(Format::Responses)),
        ("/v1/v1/messages", Some(Format::Messages)),
        ("/v1beta/models/m%3AgenerateContent", Some(Format::Gemini)),
        ("/v1/messages/count_tokens", None),
        ("/", None),
    ] {
        assert_eq!(format(path), expected, "{path}");
    }
}

#[test]
fn references_are_inlined_and_cannot_multiply() {
    let node = json!({ "type": "OBJECT", "properties": { "next": { "$ref": "#/$defs/Node" } } });
    let schema = json!({ "$defs": { "Node": node },
        "properties": { "type": { "allOf": [{ "$ref": "#/$defs/Node" }], "title": "T" } } });
    let inlined = json!({ "title": "T", "type": "object", "properties": { "next": {} } });
    assert_eq!(
        schema::normalise(&schema),
        json!({ "properties": { "type": inlined } })
    );
    let level =
        |it: usize| json!({ "anyOf": vec![json!({ "$ref": format!("#/$defs/{}", it + 1) }); 50] });
    let bomb = json!({ "$ref": "#/$defs/0", "$defs": Value::from_iter((0..9).map(level)) });
    assert!(schema::normalise(&bomb).to_string().len() < 1 << 20);
}

#[test]
fn embeddings_have_the_size_and_encoding_asked_for() {
    let embed = |body: Value| Service::Embeddings.answer(&body, &stamp());
    let data = &embed(json!({ "input": ["a", "b", "a"], "dimensions": 64 })).unwrap()["data"];
    let vectors = Vec::from_iter(items(data).map(|it| &it["embedding"]));
    assert!(vectors[0] == vectors[2] && vectors[0] != vectors[1]);
    assert_eq!(items(vectors[0]).count(), 64);
    let packed = embed(json!({ "input": [1, 2], "encoding_format": "base64" })).unwrap();
    assert_eq!(
        text(&packed["data"][0]["embedding"]).len(),
        1536 * 4 * 4 / 3
    );
    assert!(embed(json!({ "input": "a", "dimensions": u64::MAX })).is_err());
}
