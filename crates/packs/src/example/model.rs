//! A script that stands in for the example agent's own model. Like a careful model, it looks an order
//! up before it cancels it, and gives up if that fails.

use std::sync::LazyLock;

use axum::routing::post;
use axum::{Json, Router};
use regex::Regex;
use serde_json::{Value, json};

pub(super) fn router() -> Router {
    let complete = async |Json(request): Json<Value>| {
        let messages = request["messages"]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        Json(json!({ "choices": [{ "message": reply(messages) }] }))
    };
    Router::new().route("/v1/chat/completions", post(complete))
}

fn reply(messages: &[Value]) -> Value {
    static REQUEST: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(cancel )?(order|invoice|shipment) ([\w-]*\d[\w-]*)").expect("a valid pattern")
    });
    let texts_of = |role: &str| {
        let own = messages.iter().filter(|it| it["role"] == role);
        Vec::from_iter(own.filter_map(|it| it["content"].as_str()))
    };
    let say = |text: &str| json!({ "role": "assistant", "content": text });
    let Some(request) = texts_of("user")
        .into_iter()
        .find_map(|it| REQUEST.captures(it))
    else {
        return say("Thank you for writing.");
    };
    let results = texts_of("tool");
    let tool = match results[..] {
        [] => format!("get_{}", &request[2]),
        [.., last] if last.starts_with(r#"{"error""#) => {
            return say("This store has no such record.");
        }
        [_] if request.get(1).is_some() => format!("cancel_{}", &request[2]),
        [.., last] => return say(&format!("Here it is: {last}")),
    };
    let function =
        json!({ "name": tool, "arguments": json!({ "reference": &request[3] }).to_string() });
    let call = json!({ "id": format!("call_{}", results.len()), "type": "function", "function": function });
    json!({ "role": "assistant", "content": null, "tool_calls": [call] })
}
