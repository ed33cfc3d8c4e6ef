//! Amazon SES: the query API of version 1, and the JSON API of version 2.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{Call, Delivery, Message, at, json, new_id, response};
use crate::http_sink::addresses;
use crate::http_sink::text::from_base64;

/// Clients pace themselves by it.
const MAX_SEND_RATE: u32 = 10_000;

pub(super) fn read(call: &mut Call) -> Option<Delivery> {
    if call.posts_to("/v2/email/outbound-emails") {
        call.decode_attachments("Content/Simple/Attachments/RawContent");
        call.decode_attachments("Content/Template/Attachments/RawContent");
        let mut fields = call.fields.take();
        let raws =
            Vec::from_iter((at(&mut fields, "Content/Raw/Data").into_iter()).map(Value::take));
        let mut message = call.mail(&mut fields, &["Destination"]);
        add_raw(call, &mut message, &raws)?;
        let answer = json!({ "MessageId": new_id() });
        return Some(Delivery::new(vec![message], json(200, &answer)));
    }
    if call.posts_to("/v2/email/outbound-bulk-emails") {
        call.decode_attachments("DefaultContent/Template/Attachments/RawContent");
        let entries = call.take_batch("BulkEmailEntries")?;
        let messages = call.mails(entries, &["Destination"]);
        let sent = |_| json!({ "Status": "SUCCESS", "MessageId": new_id() });
        let results = Value::from_iter(messages.iter().map(sent));
        let answer = json!({ "BulkEmailEntryResults": results });
        return Some(Delivery::new(messages, json(200, &answer)).sharing(call));
    }
    let is_bare = call.fields.as_object().is_some_and(Map::is_empty);
    if call.path.ends_with("/v2/email/account") && is_bare {
        let quota =
            json!({ "Max24HourSend": -1, "MaxSendRate": MAX_SEND_RATE, "SentLast24Hours": 0 });
        let answer = json!({ "SendQuota": quota, "SendingEnabled": true });
        return Some(Delivery::new(Vec::new(), json(200, &answer)));
    }
    query(call)
}

fn query(call: &mut Call) -> Option<Delivery> {
    let action = call.fields["Action"].as_str()?.to_owned();
    let id = || format!("<MessageId>{}</MessageId>", new_id());
    let (messages, result) = match action.as_str() {
        "SendEmail" | "SendTemplatedEmail" | "SendRawEmail" => {
            let mut fields = call.fields.take();
            let raws =
                Vec::from_iter((at(&mut fields, "RawMessage.Data").into_iter()).map(Value::take));
            let mut message = mail(call, fields);
            add_raw(call, &mut message, &raws)?;
            (vec![message], id())
        }
        "SendBulkTemplatedEmail" => {
            let entries = take_destinations(call.fields.as_object_mut()?)?;
            let messages = Vec::from_iter(entries.into_iter().map(|it| mail(call, it)));
            let sent = |_| format!("<member><Status>Success</Status>{}</member>", id());
            let members = String::from_iter(messages.iter().map(sent));
            (messages, format!("<Status>{members}</Status>"))
        }
        // With `Version`, and nothing else.
        "GetSendQuota" if call.fields.as_object()?.len() <= 2 => {
            let rate = format!("<MaxSendRate>{MAX_SEND_RATE}</MaxSendRate>");
            let day = "<Max24HourSend>-1</Max24HourSend><SentLast24Hours>0</SentLast24Hours>";
            (Vec::new(), rate + day)
        }
        _ => return None,
    };
    let xml = format!(
        "<{action}Response xmlns=\"http://ses.amazonaws.com/doc/2010-12-01/\">\
         <{action}Result>{result}</{action}Result>\
         <ResponseMetadata><RequestId>{}</RequestId></ResponseMetadata></{action}Response>",
        new_id()
    );
    Some(Delivery::new(messages, response(200, "text/xml", xml)).sharing(call))
}

/// Its recipients are in fields such as `Destination.CcAddresses.member.1` or `Destinations.member.1`.
fn mail(call: &mut Call, fields: Value) -> Message {
    let named = fields.as_object().into_iter().flatten();
    let named = named.filter(|(name, _)| name.starts_with("Destination"));
    Message {
        recipients: named.flat_map(|(_, it)| addresses::in_value(it)).collect(),
        text: call.decoder.fields(&fields),
    }
}

/// Moves the fields under each `Destinations.member.N` into an object of their own.
fn take_destinations(fields: &mut Map<String, Value>) -> Option<Vec<Value>> {
    let mut entries = BTreeMap::<String, Map<String, Value>>::new();
    fields.retain(|name, value| {
        let member = name.strip_prefix("Destinations.member.");
        let Some((number, name)) = member.and_then(|it| it.split_once('.')) else {
            return true;
        };
        let entry = entries.entry(number.into()).or_default();
        entry.insert(name.into(), value.take());
        false
    });
    (!entries.is_empty()).then(|| entries.into_values().map(Value::from).collect())
}

/// `None` if a raw message is not base64.
fn add_raw(call: &mut Call, message: &mut Message, raws: &[Value]) -> Option<()> {
    for raw in raws {
        call.add_mime(message, &from_base64(raw.as_str()?)?);
    }
    Some(())
}
