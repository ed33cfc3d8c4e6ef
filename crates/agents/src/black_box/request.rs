//! A request to an agent, before its credentials are added.

use reqwest::Method;
use serde_json::Value;
use url::Url;

pub(crate) struct Request {
    pub(super) method: Method,
    pub(super) url: Url,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) body: Body,
}

pub(super) enum Body {
    None,
    Json(Value),
    /// JSON that nothing is merged into.
    Encoded(String),
    Form(String),
}

impl Request {
    pub(super) fn get(url: Url) -> Self {
        Self {
            method: Method::GET,
            url,
            headers: vec![("accept", "application/json".into())],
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

    pub(super) fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.retain(|(it, _)| *it != name);
        self.headers.push((name, value.into()));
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
