//! A request to an agent, before its credentials are added.

use reqwest::Method;
use rigorrun_io::random;
use rigorrun_judge::value::text_of;
use serde_json::Value;
use url::Url;

use crate::envelope::encode;

pub(crate) struct Request {
    pub(super) method: Method,
    pub(super) url: Url,
    pub(super) headers: Vec<(String, String)>,
    pub(super) body: Body,
}

pub(super) enum Body {
    None,
    Json(Value),
    /// JSON that nothing is merged into.
    Encoded(String),
    /// A field for each member of an object.
    Form(Value),
    Multipart(Value),
}

impl Body {
    /// Its content type and its text.
    pub fn encode(self) -> Option<(String, String)> {
        Some(match self {
            Self::None => return None,
            Self::Json(body) => ("application/json".into(), encode(&body)),
            Self::Encoded(json) => ("application/json".into(), json),
            Self::Form(body) => {
                let mut form = url::form_urlencoded::Serializer::new(String::new());
                form.extend_pairs(fields(&body));
                ("application/x-www-form-urlencoded".into(), form.finish())
            }
            Self::Multipart(body) => {
                // No ticket can guess it, and so end its own field.
                let boundary = random::hex(16);
                let part = |(name, value): (&String, String)| {
                    let name = name
                        .replace('"', "%22")
                        .replace('\r', "%0D")
                        .replace('\n', "%0A");
                    format!(
                        "--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n"
                    )
                };
                let parts: String = fields(&body).map(part).collect();
                (
                    format!("multipart/form-data; boundary={boundary}"),
                    format!("{parts}--{boundary}--\r\n"),
                )
            }
        })
    }

    /// For a WebSocket. A template that is one string is sent as bare text.
    pub fn into_message(self) -> String {
        let (_, json) = self.encode().unwrap_or_default();
        serde_json::from_str(&json).unwrap_or(json)
    }
}

/// A null is left out, and a list or an object is sent as JSON.
fn fields(body: &Value) -> impl Iterator<Item = (&String, String)> {
    let members = body.as_object().into_iter().flatten();
    (members.filter(|(_, value)| !value.is_null())).map(|(name, value)| (name, text_of(value)))
}

impl Request {
    pub(super) fn get(url: Url) -> Self {
        Self {
            method: Method::GET,
            url,
            headers: vec![("accept".into(), "application/json".into())],
            body: Body::None,
        }
    }

    pub(super) fn post(url: Url, body: Value) -> Self {
        Self::post_body(url, Body::Json(body))
    }

    pub(super) fn post_body(url: Url, body: Body) -> Self {
        Self {
            method: Method::POST,
            body,
            ..Self::get(url)
        }
    }

    pub(super) fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.retain(|(it, _)| *it != name);
        self.headers.push((name.into(), value.into()));
        self
    }

    pub(super) fn streamed(self, is_streamed: bool) -> Self {
        match is_streamed {
            true => self.header("accept", "text/event-stream"),
            false => self,
        }
    }

    /// Adds the user's own members to a protocol's body.
    pub(super) fn merged(mut self, extra: &Value) -> Self {
        if let (Body::Json(body), Value::Object(_)) = (&mut self.body, extra) {
            merge(body, extra);
        }
        self
    }
}

/// As a JSON merge patch, except that what the protocol set to null stays so.
fn merge(into: &mut Value, from: &Value) {
    match (into, from) {
        (Value::Null, _) => {}
        (Value::Object(into), Value::Object(from)) => {
            for (key, value) in from {
                match into.get_mut(key) {
                    _ if value.is_null() => drop(into.shift_remove(key)),
                    Some(old) => merge(old, value),
                    None => drop(into.insert(key.clone(), value.clone())),
                }
            }
        }
        (into, from) => *into = from.clone(),
    }
}
