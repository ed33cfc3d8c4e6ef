//! Postmark's `POST /email`, with its templates, batches and bulk mail.

use serde_json::{Value, json};

use super::{Call, Delivery, Message, json, new_id, now};

pub(super) fn read(call: &mut Call) -> Option<Delivery> {
    let endings = [
        ("/email", ""),
        ("/email/withtemplate", ""),
        ("/email/batch", ""),
        ("/email/batchwithtemplates", "Messages"),
        ("/email/bulk", "Messages"),
    ];
    let (ending, list) = endings.into_iter().find(|(it, _)| call.posts_to(it))?;
    call.decode_attachments("Attachments/Content");
    call.decode_attachments("Messages/Attachments/Content");
    let mails = call.take_batch(list)?;
    let messages = call.mails(mails, &["To", "Cc", "Bcc"]);
    let sent = |message: &Message| {
        json!({ "To": message.recipients.first(), "SubmittedAt": now(), "MessageID": new_id(),
                "ErrorCode": 0, "Message": "OK" })
    };
    let answer = match ending {
        "/email/bulk" => json!({ "ID": new_id(), "Status": "Accepted", "SubmittedAt": now() }),
        _ if ending.contains("batch") => Value::from_iter(messages.iter().map(sent)),
        _ => sent(&messages[0]),
    };
    Some(Delivery::new(messages, json(200, &answer)).sharing(call))
}
