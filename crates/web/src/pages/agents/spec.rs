//! From a form to an agent's settings.

use std::collections::BTreeMap;

use anyhow::Result;
use maud::{Markup, html};
use rigorrun_agents::black_box::{Config, preview as preview_request};
use rigorrun_project::AgentSpec;
use rigorrun_project::revise::{command_words, settings};
use rigorrun_report::text::visible;
use serde_json::{Value, json};

use super::super::credentials::Credentials;
use super::forms::Way;
use crate::form::Typed;

pub fn of(typed: &Typed, secrets: &mut Credentials) -> Result<AgentSpec> {
    let name = typed.needed("name")?;
    let mut agent = AgentSpec {
        token: typed.given("token"),
        ..AgentSpec::default()
    };
    match Way::named(typed.text("way")) {
        Way::BlackBox => {
            let headers = secrets.headers(typed, &name)?;
            agent.black_box = Some(black_box(typed, &typed.needed("address")?, headers)?);
        }
        Way::Http => {
            let headers = secrets.headers(typed, &name)?;
            agent.http =
                serde_json::from_value(endpoint(typed, &typed.needed("address")?, headers))?;
        }
        Way::Command => agent.command = Some(command_words(&typed.needed("command")?)?),
        Way::Driven => {}
        Way::Model => {
            agent.model = serde_json::from_value(json!({
                "name": typed.needed("model")?,
                "baseUrl": typed.needed("base-url")?,
                "key": secrets.take(typed, "key", &format!("{name} api key"))?,
                "systemPrompt": typed.given("system-prompt"),
            }))?;
        }
    }
    Ok(AgentSpec { name, ..agent })
}

fn endpoint(typed: &Typed, address: &str, headers: BTreeMap<String, String>) -> Value {
    json!({ "endpoint": address, "allowedHosts": typed.list("host"), "headers": headers })
}

fn black_box(typed: &Typed, address: &str, headers: BTreeMap<String, String>) -> Result<Config> {
    let mut given = endpoint(typed, address, headers);
    for (key, value) in [
        (
            "protocol",
            typed.given("format").filter(|it| it != "template"),
        ),
        ("target", typed.given("target")),
        ("bodyTemplate", typed.given("template")),
        ("claimPath", typed.given("claim-path")),
        ("completion", typed.given("completion")),
    ] {
        given[key] = value.into();
    }
    settings(given, "Other settings", typed.exactly("more"))
}

/// It stores nothing, and the script sends it no secret's value.
pub fn preview(typed: &Typed) -> Result<Markup> {
    let address = typed
        .given("address")
        .unwrap_or("http://127.0.0.1:8000/".into());
    let header = typed
        .given("header")
        .filter(|_| typed.given("header-value").is_some());
    let headers = header
        .map(|name| (name, "SECRET".into()))
        .into_iter()
        .collect();
    let request = preview_request(&black_box(typed, &address, headers)?)?;
    let mut text = format!("{} {}\n", request.method, request.address);
    for (name, value) in &request.headers {
        text += &format!("{name}: {value}\n");
    }
    Ok(html! {
        pre { (visible(&format!("{text}\n{:#}", request.body))) }
        p.hint { "A sample ticket stands in for the cases' own." }
    })
}
