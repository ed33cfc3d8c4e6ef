//! Mailgun's `POST /v3/DOMAIN/messages` and `messages.mime`.

use serde_json::json;

use super::{Call, Delivery, json, new_id};
use crate::http_sink::addresses;

pub(super) fn read(call: &mut Call) -> Option<Delivery> {
    let mut segments = call.path.rsplit('/');
    let (Some("messages" | "messages.mime"), Some("v3"), true) =
        (segments.next(), segments.nth(1), call.is_post)
    else {
        return None;
    };
    let mut fields = call.fields.take();
    // PHP's clients number a repeated field, as in `to[0]`.
    let is_recipient = |name: &str| {
        let name = name.split('[').next().unwrap_or_default().to_lowercase();
        ["to", "cc", "bcc", "h:to", "h:cc", "h:bcc"].contains(&name.as_str())
    };
    let named = fields.as_object()?.iter().filter(|it| is_recipient(it.0));
    let recipients = Vec::from_iter(named.flat_map(|(_, it)| addresses::in_value(it)));
    let mut message = call.mail(&mut fields, &[]);
    message.recipients = recipients;
    let uploaded = call.files.iter().filter(|it| it.field == "message");
    let written = fields["message"].as_str().map(str::as_bytes);
    for raw in uploaded.map(|it| &it.bytes[..]).chain(written) {
        call.add_mime(&mut message, raw);
    }
    let id = format!("<{}@sink.invalid>", new_id());
    let answer = json!({ "id": id, "message": "Queued. Thank you." });
    Some(Delivery::new(vec![message], json(200, &answer)))
}
