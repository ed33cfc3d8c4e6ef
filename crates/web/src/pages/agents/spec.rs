//! From an agent's settings to its form, and back.

use anyhow::{Result, ensure};
use maud::{Markup, html};
use rigorrun_agents::black_box::{Protocol, check_secret_name};
use rigorrun_app::agents::{self, TypedSecret};
use rigorrun_project::form_edit::{FormEdit, Part, Shape};
use rigorrun_project::{AgentKind, Project};
use rigorrun_report::text::visible;
use serde_json::{Value, json};

use super::super::credentials::{header_name, tenant_tokens};
use super::forms::AgentForm;
use crate::form::{Binding, FormData};

const AGENT: [Binding; 2] = [
    ("name", "name", Shape::Text),
    ("token", "token", Shape::Text),
];
const COMMAND: [Binding; 1] = [("command", "", Shape::Words)];
const MODEL: [Binding; 4] = [
    ("model", "name", Shape::Text),
    ("base-url", "baseUrl", Shape::Text),
    ("api", "api", Shape::Text),
    ("system-prompt", "systemPrompt", Shape::Text),
];
const NETWORK: [Binding; 4] = [
    ("address", "endpoint", Shape::Text),
    ("host", "allowedHosts", Shape::List),
    ("ca-file", "tls/caFile", Shape::Text),
    ("client-cert", "tls/clientCert", Shape::Text),
];
const BLACK_BOX: [Binding; 6] = [
    ("claim-path", "claimPath", Shape::Text),
    ("stream-end", "streamEnd", Shape::Text),
    ("later-header", "laterHeaders", Shape::Pairs),
    ("completion", "completion", Shape::Text),
    ("caller", "caller", Shape::Text),
    ("auth-command", "auth/command", Shape::Words),
];
const TEMPLATE: [Binding; 3] = [
    ("template", "bodyTemplate", Shape::Text),
    ("http-method", "method", Shape::Text),
    ("body-format", "bodyFormat", Shape::Text),
];
const TARGET: [Binding; 1] = [("target", "target", Shape::Text)];

/// The fields that the form shows for this way and, for a black box, this request format.
fn bindings(way: AgentForm, format: &str) -> Vec<Binding> {
    let needs_target = |it: &Protocol| it.name() == format && it.needs_target().is_some();
    let of_format: &[Binding] = match format {
        "template" => &TEMPLATE,
        _ if Protocol::ALL.iter().any(needs_target) => &TARGET,
        _ => &[],
    };
    match way {
        AgentForm::BlackBox => [&NETWORK[..], &BLACK_BOX, of_format].concat(),
        AgentForm::Http => NETWORK.into(),
        AgentForm::Command => COMMAND.into(),
        AgentForm::Driven => Vec::new(),
        AgentForm::Model => MODEL.into(),
    }
}

/// What the form makes of an agent's settings as they are saved.
struct Saved {
    format: String,
    /// The one header that has fields.
    header: Option<String>,
    /// The paths that have a field. The others are under "Other settings".
    shown: Vec<String>,
}

impl Saved {
    fn of(edit: &FormEdit, way: AgentForm) -> Self {
        let key = way.key();
        let text = |path: &str| edit.text(&format!("{key}/{path}"), Shape::Text);
        let format = match text("protocol") {
            protocol if !protocol.is_empty() => protocol,
            _ if text("method") == "GET" => "address".into(),
            _ if !text("bodyTemplate").is_empty() => "template".into(),
            none => none,
        };
        let headers = edit.value(&format!("{key}/headers")).as_object();
        let header = headers.and_then(|it| it.keys().next()).cloned();
        let paths = bindings(way, &format).into_iter().map(|(_, path, _)| path);
        let paths = paths
            .chain(["protocol", "tls/clientKey"])
            .chain((format == "address").then_some("method"));
        let mut shown = Vec::from_iter(paths.map(|it| format!("{key}/{it}")));
        shown.extend(header.iter().map(|it| format!("{key}/headers/{it}")));
        Self {
            format,
            header,
            shown,
        }
    }
}

/// What an agent's form starts with. A secret's field gets its name, for the hint.
pub fn values(edit: &FormEdit, way: AgentForm) -> FormData {
    let (
        key,
        Saved {
            format,
            header,
            shown,
        },
    ) = (way.key(), Saved::of(edit, way));
    let mut values = FormData::of(edit, key, &bindings(way, &format));
    values.0.extend(FormData::of(edit, "", &AGENT).0);
    values.set("format", format);
    values.set("more", edit.rest_text(key, &shown));
    let header_path = format!("headers/{}", header.as_deref().unwrap_or("-"));
    values.set("header", header.unwrap_or_default());
    for (field, path) in [
        ("header-value", &*header_path),
        ("client-key", "tls/clientKey"),
        ("key", "key"),
    ] {
        let name = edit.text(&format!("{key}/{path}"), Shape::Text);
        // The user may have written the value in place of its name.
        if check_secret_name(&name).is_ok() {
            values.set(field, name);
        }
    }
    values
}

/// The agent that the form edits. A new one has no name there.
pub fn part(form: &FormData) -> Part {
    Part::Agent(form.raw("edits").into())
}

/// Applies the form to `edit`, and returns the secrets that were typed.
pub fn apply(form: &FormData, edit: &mut FormEdit) -> Result<Vec<TypedSecret>> {
    let way = AgentForm::named(form.text("way"));
    let (key, name, saved) = (way.key(), form.required("name")?, Saved::of(edit, way));
    form.apply(edit, "", &AGENT)?;
    if way == AgentForm::BlackBox && form.has("more") {
        edit.set_rest(key, &saved.shown, "Other settings", form.raw("more"))?;
    }
    let format = form.text("format");
    if way == AgentForm::BlackBox && format != saved.format {
        change_format(edit, &saved.format, format);
    }
    form.apply(edit, key, &bindings(way, format))?;

    let mut secrets = Vec::new();
    let mut add = |path: String, purpose: &str, value| {
        let purpose = format!("{name} {purpose}");
        secrets.push(TypedSecret {
            path,
            purpose,
            value,
        });
    };
    match way {
        AgentForm::Driven if edit.is_new() => {
            edit.set(key, json!(AgentKind::new_driven())[key].take())
        }
        AgentForm::Model => form
            .secret("key")
            .into_iter()
            .for_each(|it| add("model/key".into(), "api key", it)),
        AgentForm::BlackBox | AgentForm::Http => {
            let header = rename_header(edit, key, saved.header, form)?;
            if let Some(value) = form.secret("header-value") {
                ensure!(!header.is_empty(), "fill in the header's name");
                add(format!("{key}/headers/{header}"), &header, value);
            }
            let client_key = format!("{key}/tls/clientKey");
            if edit.value(&format!("{key}/tls/clientCert")).is_null() {
                edit.set(&client_key, Value::Null);
            }
            if let Some(value) = form.secret("client-key") {
                add(client_key, "client key", value);
            }
            for token in tenant_tokens(form)? {
                let path = agents::tenant_header(edit, &token.tenant, &token.header);
                add(path, &format!("tenant {}", token.tenant), token.value);
            }
        }
        _ => {}
    }
    Ok(secrets)
}

/// Takes away what only the old format had.
fn change_format(edit: &mut FormEdit, old: &str, new: &str) {
    let kept = bindings(AgentForm::BlackBox, new);
    for (_, path, _) in bindings(AgentForm::BlackBox, old) {
        if kept.iter().all(|it| it.1 != path) {
            edit.set(&format!("blackBox/{path}"), Value::Null);
        }
    }
    if old == "address" || new == "address" {
        edit.set(
            "blackBox/method",
            (new == "address").then_some("GET").into(),
        );
    }
    let is_protocol = !["", "template", "address"].contains(&new);
    edit.set("blackBox/protocol", is_protocol.then_some(new).into());
}

/// A renamed header keeps its secret. Returns the header's name as the settings have it.
fn rename_header(
    edit: &mut FormEdit,
    key: &str,
    old: Option<String>,
    form: &FormData,
) -> Result<String> {
    let new = header_name(form, "header");
    match old {
        Some(old) if !form.has("header") || old.eq_ignore_ascii_case(&new) => return Ok(old),
        Some(old) => {
            let path = |header: &str| format!("{key}/headers/{header}");
            let headers = edit.value(&format!("{key}/headers")).as_object();
            let mut names = headers.into_iter().flat_map(|it| it.keys());
            ensure!(
                !names.any(|it| it.eq_ignore_ascii_case(&new)),
                "it has a header `{new}` already; give this one another name"
            );
            if !new.is_empty() {
                edit.set(&path(&new), edit.value(&path(&old)).clone());
            }
            edit.set(&path(&old), Value::Null);
        }
        None => {}
    }
    Ok(new)
}

/// It stores nothing, and the script sends it no secret's value.
pub fn preview(project: &Project, mut form: FormData) -> Result<Markup> {
    form.set("name", "the agent in the preview");
    if form.optional("address").is_none() {
        form.set("address", "http://127.0.0.1:8000/");
    }
    let mut edit = project.edit(part(&form))?;
    let secrets = apply(&form, &mut edit)?;
    let (request, case) = agents::preview(project, edit, &secrets)?;
    let mut text = format!("{} {}\n", request.method, request.address);
    for (name, value) in &request.headers {
        text += &format!("{name}: {value}\n");
    }
    if !request.body.is_null() {
        text += &format!("\n{:#}", request.body);
    }
    Ok(html! {
        pre { (visible(&text)) }
        p.hint { @match case {
            Some(title) => { "The ticket is that of the case “" (visible(&title)) "”." },
            None => "A sample ticket stands in, until the project has cases.",
        } }
    })
}
