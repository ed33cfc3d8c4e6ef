//! From a form to an agent's settings.

use std::collections::BTreeMap;

use anyhow::Result;
use maud::{Markup, html};
use rigorrun_agents::black_box::{Config, preview as preview_request};
use rigorrun_project::revise::{command_words, settings};
use rigorrun_project::{AgentKind, AgentSpec};
use rigorrun_report::text::visible;
use serde_json::{Value, json};

use super::super::credentials::Credentials;
use super::forms::AgentForm;
use crate::form::FormData;

pub fn of(form: &FormData, secrets: &mut Credentials) -> Result<AgentSpec> {
    let name = form.required("name")?;
    let kind = match AgentForm::named(form.text("way")) {
        AgentForm::BlackBox => {
            let headers = secrets.headers(form, &name)?;
            let mut config = black_box(form, &form.required("address")?, headers)?;
            let tls = secrets.tls(form, &name)?;
            // Otherwise they may be among the other settings.
            if !tls.is_empty() {
                config.tls = tls;
            }
            AgentKind::BlackBox(config.into())
        }
        AgentForm::Http => {
            let headers = secrets.headers(form, &name)?;
            let mut settings = endpoint(form, &form.required("address")?, headers);
            settings["tls"] = json!(secrets.tls(form, &name)?);
            AgentKind::Http(serde_json::from_value(settings)?)
        }
        AgentForm::Command => AgentKind::Command(command_words(&form.required("command")?)?),
        AgentForm::Driven => AgentKind::new_driven(),
        AgentForm::Model => AgentKind::Model(serde_json::from_value(json!({
            "name": form.required("model")?,
            "baseUrl": form.required("base-url")?,
            "key": secrets.take(form, "key", &format!("{name} api key"))?,
            "systemPrompt": form.optional("system-prompt"),
        }))?),
    };
    Ok(AgentSpec {
        name,
        kind,
        token: form.optional("token"),
        proxy: None,
    })
}

fn endpoint(form: &FormData, address: &str, headers: BTreeMap<String, String>) -> Value {
    json!({ "endpoint": address, "allowedHosts": form.list("host"), "headers": headers })
}

fn black_box(form: &FormData, address: &str, headers: BTreeMap<String, String>) -> Result<Config> {
    let mut given = endpoint(form, address, headers);
    let (protocol, method) = match form.text("format") {
        "address" => (None, Some("GET".into())),
        "template" => (None, form.optional("http-method")),
        _ => (form.optional("format"), None),
    };
    if let Some(header) = form.optional("later-header") {
        let (name, value) = header.split_once('=').unwrap_or((&header, ""));
        given["laterHeaders"] = json!({ name.trim(): value.trim() });
    }
    for (key, value) in [
        ("protocol", protocol),
        ("method", method),
        ("bodyFormat", form.optional("body-format")),
        ("streamEnd", form.optional("stream-end")),
        ("target", form.optional("target")),
        ("bodyTemplate", form.optional("template")),
        ("claimPath", form.optional("claim-path")),
        ("completion", form.optional("completion")),
    ] {
        given[key] = value.into();
    }
    settings(given, "Other settings", form.raw("more"))
}

/// It stores nothing, and the script sends it no secret's value.
pub fn preview(form: &FormData) -> Result<Markup> {
    let address = form
        .optional("address")
        .unwrap_or("http://127.0.0.1:8000/".into());
    let header = form
        .optional("header")
        .filter(|_| form.optional("header-value").is_some());
    let headers = header
        .map(|name| (name, "SECRET".into()))
        .into_iter()
        .collect();
    let request =
        preview_request(&black_box(form, &address, headers)?).map_err(|error| error.message)?;
    let mut text = format!("{} {}\n", request.method, request.address);
    for (name, value) in &request.headers {
        text += &format!("{name}: {value}\n");
    }
    if !request.body.is_null() {
        text += &format!("\n{:#}", request.body);
    }
    Ok(html! {
        pre { (visible(&text)) }
        p.hint { "A sample ticket stands in for the cases' own." }
    })
}
