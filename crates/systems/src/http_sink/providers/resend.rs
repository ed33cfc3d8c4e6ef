//! Resend's `POST /emails` and `/emails/batch`.

use serde_json::{Value, json};

use super::{Call, Delivery, json, new_id};

pub(super) fn read(call: &mut Call) -> Option<Delivery> {
    let is_batch = call.posts_to("/emails/batch");
    if !is_batch && !call.posts_to("/emails") {
        return None;
    }
    call.decode_attachments("attachments/content");
    let mails = call.take_batch("")?;
    let messages = call.mails(mails, &["to", "cc", "bcc"]);
    let sent = || json!({ "id": new_id() });
    let answer = match is_batch {
        true => json!({ "data": Value::from_iter(messages.iter().map(|_| sent())) }),
        false => sent(),
    };
    Some(Delivery::new(messages, json(200, &answer)))
}
