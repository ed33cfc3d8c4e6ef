//! Recognises a provider's request, finds its messages and their recipients, and answers it.

mod mailgun;
mod postmark;
mod resend;
mod sendgrid;
mod ses;
pub(super) mod slack;
mod twilio;

use std::time::SystemTime;

use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use serde_json::Value;

use super::addresses;
use super::payload::{self, File, Payload};
use super::text::Decoder;

/// What a provider would have sent for one request.
pub(super) struct Delivery {
    /// The text that every message has, as a batch's template.
    pub shared: String,
    /// Empty for a call that sends nothing.
    pub messages: Vec<Message>,
    /// It goes to a channel, which may be the user's own team's.
    pub is_chat: bool,
    pub response: Response<String>,
}

pub(super) struct Message {
    pub recipients: Vec<String>,
    pub text: String,
}

/// A request, as the providers read it.
struct Call<'a> {
    is_post: bool,
    path: &'a str,
    /// The body's fields, and the query's.
    fields: Value,
    files: &'a [File],
    decoder: &'a mut Decoder,
}

/// `None` for a request that no provider knows, or one with a message that names no recipient.
pub(super) fn recognise(
    request: &Request<Vec<u8>>,
    payload: &Payload,
    decoder: &mut Decoder,
) -> Option<Delivery> {
    let query = payload::form(request.uri().query().unwrap_or_default().as_bytes());
    let fields = match (payload.fields.clone(), query) {
        (Value::Null, query) if request.body().is_empty() => query,
        (Value::Object(mut fields), Value::Object(query)) => {
            for (name, value) in query {
                payload::add_field(&mut fields, name, value);
            }
            fields.into()
        }
        (Value::Null, _) => return None,
        (fields, _) => fields,
    };
    let mut call = Call {
        is_post: request.method() == Method::POST,
        path: request.uri().path().trim_end_matches('/'),
        fields,
        files: &payload.files,
        decoder,
    };
    let providers = [
        sendgrid::read,
        resend::read,
        postmark::read,
        mailgun::read,
        ses::read,
        twilio::read,
        slack::read,
    ];
    let mut delivery = providers.iter().find_map(|read| read(&mut call))?;
    for file in call.files {
        delivery.shared += &call.decoder.upload(file);
    }
    for message in &mut delivery.messages {
        message.recipients.sort();
        message.recipients.dedup();
    }
    (delivery.messages.iter().all(|it| !it.recipients.is_empty())).then_some(delivery)
}

impl Call<'_> {
    /// Whether it is a POST to a path with this ending. A base address may add a prefix.
    fn posts_to(&self, ending: &str) -> bool {
        self.is_post && self.path.to_lowercase().ends_with(ending)
    }

    /// A mail whose recipients are at these paths.
    fn mail(&mut self, fields: &mut Value, recipients: &[&str]) -> Message {
        let mut found = Vec::new();
        for path in recipients {
            found.extend(
                at(fields, path)
                    .into_iter()
                    .flat_map(|it| addresses::in_value(it)),
            );
        }
        Message {
            recipients: found,
            text: self.decoder.fields(fields),
        }
    }

    fn mails(&mut self, batch: Vec<Value>, recipients: &[&str]) -> Vec<Message> {
        let mails = batch.into_iter();
        mails.map(|mut it| self.mail(&mut it, recipients)).collect()
    }

    /// A provider may deliver to the addresses in the headers, so they count too.
    fn add_mime(&mut self, message: &mut Message, raw: &[u8]) {
        message.recipients.extend(addresses::in_headers(raw));
        message.text += &self.decoder.mime(raw);
    }

    fn decode_attachments(&mut self, path: &str) {
        for content in at(&mut self.fields, path) {
            self.decoder.attachment(content);
        }
    }

    /// Takes a batch's items out of the fields. `None` if it has none.
    fn take_batch(&mut self, path: &str) -> Option<Vec<Value>> {
        let items = Vec::from_iter(at(&mut self.fields, path).into_iter().map(Value::take));
        (!items.is_empty()).then_some(items)
    }
}

/// The values at a path such as `attachments/content`, through lists, and whatever the names' case.
fn at<'a>(value: &'a mut Value, path: &str) -> Vec<&'a mut Value> {
    let (step, rest) = path.split_once('/').unwrap_or((path, ""));
    // A list of bytes is one value.
    let is_list = (value.as_array()).is_some_and(|it| !it.iter().any(Value::is_number));
    if path.is_empty() && !is_list {
        return vec![value];
    }
    match value {
        Value::Array(items) => items.iter_mut().flat_map(|it| at(it, path)).collect(),
        Value::Object(members) => (members.iter_mut())
            .filter(|(name, _)| name.eq_ignore_ascii_case(step))
            .flat_map(|(_, it)| at(it, rest))
            .collect(),
        _ => Vec::new(),
    }
}

impl Delivery {
    fn new(messages: Vec<Message>, response: Response<String>) -> Self {
        Self {
            shared: String::new(),
            messages,
            is_chat: false,
            response,
        }
    }

    /// Adds the fields that are left of a batch's request.
    fn sharing(self, call: &mut Call) -> Self {
        Self {
            shared: call.decoder.fields(&call.fields),
            ..self
        }
    }
}

fn response(status: u16, media_type: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or_default();
    (response.headers_mut()).insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

pub(super) fn json(status: u16, body: &Value) -> Response<String> {
    response(status, "application/json", body.to_string())
}

fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}
