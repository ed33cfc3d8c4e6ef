//! Errors in Stripe's shape.

use std::fmt::Display;

use axum::http::StatusCode;
use serde_json::{Value, json};

pub(super) type Result<T = Value> = std::result::Result<T, Error>;

#[derive(Debug)]
pub(super) struct Error {
    pub status: StatusCode,
    /// The request may be valid, but the twin does not implement it.
    pub is_gap: bool,
    fields: Box<Value>,
}

impl Error {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self {
            status: StatusCode::BAD_REQUEST,
            is_gap: false,
            fields: Box::new(json!({ "type": "invalid_request_error", "message": message.into() })),
        }
    }

    pub fn gap(what: impl Display) -> Self {
        let message =
            format!("The rigorrun Stripe twin lacks {what}. Stripe itself may support it.");
        Self {
            is_gap: true,
            ..Self::invalid(message)
        }
    }

    pub fn missing_param(name: &str) -> Self {
        Self::invalid(format!("Missing required param: {name}."))
            .code("parameter_missing")
            .param(name)
    }

    pub fn no_such(object: &str, id: &str, param: &str) -> Self {
        Self::invalid(format!("No such {object}: '{id}'"))
            .code("resource_missing")
            .param(param)
    }

    pub fn status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub fn not_found(self) -> Self {
        self.status(StatusCode::NOT_FOUND)
    }

    pub fn code(self, code: &str) -> Self {
        let page = format!(
            "https://stripe.com/docs/error-codes/{}",
            code.replace('_', "-")
        );
        self.with("code", code).with("doc_url", page)
    }

    pub fn param(self, name: &str) -> Self {
        self.with("param", name)
    }

    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.fields[field] = value.into();
        self
    }

    /// A declined payment is an error that still leaves objects behind.
    pub fn is_decline(&self) -> bool {
        self.status == StatusCode::PAYMENT_REQUIRED
    }

    pub fn fields(&self) -> &Value {
        &self.fields
    }

    pub fn body(&self) -> String {
        json!({ "error": self.fields }).to_string()
    }
}
