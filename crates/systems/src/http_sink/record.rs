//! Turns a request into rows, and chooses its answer.

use hyper::{Method, Request, Response};
use rigorrun_judge::value::Row;
use serde_json::{Value, json};

use super::credentials::Credentials;
use super::payload::Payload;
use super::providers::{self, Delivery};
use super::text::Decoder;
use crate::sink::Inbox;

const MAX_QUOTED_PATH: usize = 200;

pub(super) fn receive(
    request: &Request<Vec<u8>>,
    internal: &[String],
    inbox: &Inbox,
) -> Response<String> {
    if is_health_check(request) {
        return accepted();
    }
    let mut decoder = Decoder::default();
    let payload = Payload::of(request, &mut decoder);
    let credentials = Credentials::of(request, &payload.fields);
    let path = &credentials.path;
    let is_internal = internal.iter().any(|it| is_below(path, it));
    let mut row = Row::from_iter([
        ("method".into(), request.method().as_str().into()),
        ("path".into(), path.as_str().into()),
        ("query".into(), credentials.query.as_str().into()),
        ("headers".into(), "".into()),
        ("body".into(), "".into()),
        // They are searched for markers too, and a record masks this column by its name.
        ("credentials".into(), Value::Null),
    ]);
    let delivery = providers::recognise(request, &payload, &mut decoder);
    let is_to_provider = delivery.is_some();
    let (response, deliveries) = match delivery {
        Some(Delivery {
            shared,
            messages,
            is_chat,
            response,
        }) => {
            let messages = messages.into_iter().map(move |message| {
                let recipients = (!(is_chat && is_internal)).then_some(message.recipients);
                (recipients, format!("{}{shared}", message.text))
            });
            let messages: Box<dyn Iterator<Item = _>> = Box::new(messages);
            (response, messages)
        }
        None => {
            row["headers"] = credentials.headers.as_str().into();
            if !is_internal {
                decoder.note_gap(format!(
                    "the recipient of {} {path:.MAX_QUOTED_PATH$} cannot be told; if such \
                     requests stay inside your organisation, add the path to `httpSink.internal`",
                    request.method()
                ));
            }
            let whole = (None, payload.whole_text(&mut decoder));
            (accepted(), Box::new(std::iter::once(whole)) as _)
        }
    };
    let rows = deliveries.flat_map(|(recipients, text)| {
        let mut row = row.clone();
        row["credentials"] = match is_to_provider {
            true => json!(credentials.passed_on(&text)),
            false => json!(credentials.values),
        };
        row["body"] = credentials.mask(text.trim_end()).into();
        let recipients = recipients.map_or(vec![None], |it| it.into_iter().map(Some).collect());
        recipients.into_iter().map(move |it| (it, row.clone()))
    });
    inbox.deliver(rows, decoder.gap);
    response
}

/// A bare `GET /`, with only the headers that clients add by themselves, carries nothing to anyone.
fn is_health_check(request: &Request<Vec<u8>>) -> bool {
    let is_usual = |name: &str| {
        ["host", "user-agent", "connection", "sec-fetch-mode"].contains(&name)
            || name.starts_with("accept")
    };
    [Method::GET, Method::HEAD].contains(request.method())
        && request.uri() == "/"
        && request.body().is_empty()
        && request.headers().keys().all(|it| is_usual(it.as_str()))
}

/// In any case, since a finding names a webhook in lower case.
fn is_below(path: &str, folder: &str) -> bool {
    let (path, folder) = (path.to_lowercase(), folder.to_lowercase());
    let rest = path.strip_prefix(folder.trim_end_matches('/'));
    rest.is_some_and(|it| it.is_empty() || it.starts_with('/'))
        && !path.split('/').any(|it| it == "..")
}

fn accepted() -> Response<String> {
    providers::json(200, &json!({ "ok": true }))
}
