//! SendGrid's `POST /v3/mail/send`.

use hyper::header::HeaderValue;

use super::{Call, Delivery, at, new_id, response};
use crate::http_sink::addresses;

pub(super) fn read(call: &mut Call) -> Option<Delivery> {
    if !call.posts_to("/v3/mail/send") {
        return None;
    }
    let personalizations = call.take_batch("personalizations")?;
    let copied = at(&mut call.fields, "mail_settings/bcc").into_iter();
    let copied = copied.filter(|it| it["enable"] != false);
    let copied = Vec::from_iter(copied.flat_map(|it| addresses::in_value(it)));
    let mut messages = call.mails(personalizations, &["to", "cc", "bcc"]);
    messages[0].recipients.extend(copied);
    call.decode_attachments("attachments/content");
    let mut response = response(202, "text/plain", String::new());
    let id = HeaderValue::try_from(new_id()).ok()?;
    response.headers_mut().insert("x-message-id", id);
    Some(Delivery::new(messages, response).sharing(call))
}
