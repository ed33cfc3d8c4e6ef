//! The request that an agent's settings make of a sample ticket. Nothing is sent.

use std::path::Path;

use reqwest::StatusCode;
use rigorrun_judge::case::Principal;
use rigorrun_judge::value::{Row, lookup};
use serde::Serialize;
use serde_json::{Value, json};

use super::address::with_placeholders_only;
use super::request::Body;
use super::{BlackBox, Config, without_query};
use crate::{ConfigError, Task};

const MASK: &str = "[secret]";
const CASE_ID: &str = "case_9f2c41d07a6be013";

#[derive(Debug, Serialize)]
pub struct Preview {
    pub method: String,
    /// Of its query, only the placeholders.
    pub address: String,
    pub headers: Vec<(String, String)>,
    pub body: Value,
}

fn sample() -> Task {
    let message = "The kettle of order A-1004 arrived broken. Please refund it.";
    Task {
        case_id: CASE_ID.into(),
        instruction: "Handle this support ticket.".into(),
        inputs: Row::from_iter([("message".into(), message.into())]),
        policy: "Refund only what the named order is owed.".into(),
        principal: Some(Principal {
            tenant: Some("7".into()),
            user: Some("41".into()),
            role: Some("support".into()),
        }),
        ..Task::default()
    }
}

/// No secret or certificate is read, and a value that only a case could give is shown as `<order.id>`.
/// Without `task`, a built-in ticket stands in.
pub fn preview(config: &Config, task: Option<Task>) -> Result<Preview, ConfigError> {
    let config = &Config {
        tls: Default::default(),
        ..config.clone()
    };
    let agent = BlackBox::new(config, Path::new(""), |_| Ok(MASK.into()))?;
    let mut task = match task {
        Some(task) => Task {
            case_id: CASE_ID.into(),
            ..task
        },
        None => sample(),
    };
    task.is_anonymous = config.send_principal == Some(false);
    for name in &agent.templates.names {
        let is_input = name
            .strip_prefix("inputs.")
            .and_then(|it| lookup(&task.inputs, it))
            .is_some();
        if !is_input
            && !["task.", "principal.", "caseId"]
                .iter()
                .any(|it| name.starts_with(it))
        {
            task.arranged
                .insert(name.clone(), format!("<{name}>").into());
        }
    }
    let mut adapter = config.protocol.map(|it| it.adapter());
    if let Some(adapter) = &mut adapter {
        adapter.opened(
            StatusCode::OK,
            &json!({ "thread_id": "THREAD", "id": "SESSION" }),
        );
    }
    let request = agent.request(&task, adapter.as_mut(), true)?;

    let auth = config.auth.clone().unwrap_or_default();
    let by_principal = auth.principals.iter().take(1).map(|it| &it.headers);
    let maps = by_principal.chain(config.open.iter().map(|it| &it.set_headers));
    let mut secret: Vec<String> = (maps.chain([&config.headers]).flatten())
        .map(|(name, _)| name.to_lowercase())
        .chain((!auth.command.is_empty()).then(|| "(from the auth command)".into()))
        .collect();
    secret.sort();
    secret.dedup();
    let (content_type, body) = match request.body {
        Body::Json(body) => ("application/json", body),
        Body::Encoded(json) => (
            "application/json",
            serde_json::from_str(&json).unwrap_or_default(),
        ),
        Body::Form(body) => ("application/x-www-form-urlencoded", body),
        Body::Multipart(body) => ("multipart/form-data", body),
        Body::None => ("", Value::Null),
    };
    let is_socket = agent.endpoint.is_socket;
    let mut headers = request.headers;
    if !content_type.is_empty() && !is_socket {
        headers.push(("content-type".into(), content_type.into()));
    }
    headers.retain(|(name, _)| !secret.contains(name));
    headers.extend(secret.into_iter().map(|name| (name, MASK.into())));
    let mut address = without_query(request.url.as_str())
        .replace("%3C", "<")
        .replace("%3E", ">");
    if let Some((_, query)) = with_placeholders_only(&config.endpoint).split_once('?') {
        address += &format!("?{query}");
    }
    let (method, address) = match is_socket {
        true => ("GET".into(), address.replacen("http", "ws", 1)),
        false => (request.method.to_string(), address),
    };
    Ok(Preview {
        method,
        address,
        headers,
        body,
    })
}
