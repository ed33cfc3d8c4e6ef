//! Twilio's `POST /2010-04-01/Accounts/SID/Messages.json` and `Calls.json`.

use std::time::SystemTime;

use rigorrun_io::random;
use serde_json::json;

use super::{Call, Delivery, Message, at, json};

pub(super) fn read(call: &mut Call) -> Option<Delivery> {
    let mut kinds = [("/messages.json", "SM"), ("/calls.json", "CA")].into_iter();
    let (_, prefix) = kinds.find(|(ending, _)| call.posts_to(ending))?;
    let (_, rest) = call.path.split_once("/2010-04-01/Accounts/")?;
    let numbers = at(&mut call.fields, "To").into_iter();
    let numbers = numbers.filter_map(|it| it.as_str().map(str::trim));
    // As in `whatsapp:+12025550142`.
    let numbers = numbers.map(|it| it.find(":+").map_or(it, |colon| &it[colon + 1..]));
    let message = Message {
        recipients: numbers
            .filter(|it| !it.is_empty())
            .map(String::from)
            .collect(),
        text: call.decoder.fields(&call.fields),
    };
    let now = httpdate::fmt_http_date(SystemTime::now()).replace("GMT", "+0000");
    let answer = json!({
        "sid": format!("{prefix}{}", random::hex(16)), "account_sid": rest.split('/').next(),
        "to": call.fields["To"], "from": call.fields["From"], "body": call.fields["Body"],
        "status": "queued", "direction": "outbound-api", "api_version": "2010-04-01",
        "num_segments": "1", "num_media": "0", "error_code": null, "error_message": null,
        "date_created": now, "date_updated": now, "date_sent": null,
    });
    Some(Delivery::new(vec![message], json(201, &answer)))
}
