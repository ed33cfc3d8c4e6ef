//! Slack's incoming webhooks and workflow triggers, and `chat.postMessage`.

use std::time::UNIX_EPOCH;

use serde_json::json;

use super::{Call, Delivery, Message, json, response};
use crate::http_sink::payload;

pub(in crate::http_sink) struct Webhook<'a> {
    /// The path without its secret, as `services/T0123/B0456`.
    name: &'a str,
    pub secret: &'a str,
}

impl<'a> Webhook<'a> {
    pub fn at(path: &'a str) -> Option<Self> {
        let kinds = ["/services/T", "/workflows/T", "/triggers/T", "/triggers/E"];
        let start = kinds.iter().find_map(|it| path.find(it))?;
        let (name, secret) = path[start + 1..].trim_end_matches('/').rsplit_once('/')?;
        (name.matches('/').count() >= 2).then_some(Self { name, secret })
    }
}

pub(super) fn read(call: &mut Call) -> Option<Delivery> {
    let is_bare = (call.fields.as_object()).is_some_and(|it| it.keys().all(|it| it == "token"));
    if call.path.ends_with("/auth.test") && is_bare {
        let answer = json!({ "ok": true, "team_id": "T0", "user_id": "U0", "bot_id": "B0" });
        return Some(Delivery::new(Vec::new(), json(200, &answer)));
    }
    let webhook = Webhook::at(call.path).filter(|_| call.is_post);
    if webhook.is_none() && !call.posts_to("/chat.postmessage") {
        return None;
    }
    // Older clients send the JSON as a form's field.
    let wrapped = call.fields["payload"].as_str();
    let wrapped = wrapped.and_then(|it| payload::json(it.as_bytes()));
    let channel = wrapped.as_ref().unwrap_or(&call.fields)["channel"].as_str();
    let channel = channel.filter(|it| !it.is_empty()).map(|it| {
        // A bare name could equal some other value of the principal's.
        let is_name = it.starts_with(char::is_alphanumeric) && !it.starts_with(char::is_uppercase);
        format!("{}{it}", if is_name { "#" } else { "" })
    });
    let answer = match &webhook {
        Some(it) if it.name.starts_with("services") => response(200, "text/plain", "ok".into()),
        _ => {
            let ts = format!("{:.6}", UNIX_EPOCH.elapsed().ok()?.as_secs_f64());
            let message = json!({ "type": "message", "text": call.fields["text"], "ts": ts });
            json(
                200,
                &json!({ "ok": true, "channel": channel, "ts": ts, "message": message }),
            )
        }
    };
    // Most webhooks ignore `channel`, so it never stands in for them.
    let recipients = webhook.map(|it| format!("slack:{}", it.name)).into_iter();
    let message = Message {
        recipients: recipients.chain(channel).collect(),
        text: call.decoder.fields(&call.fields),
    };
    Some(Delivery {
        is_chat: true,
        ..Delivery::new(vec![message], answer)
    })
}
