//! A form for each way to connect an agent.

use anyhow::Result;
use maud::{Markup, html};
use rigorrun_agents::black_box::Protocol;
use rigorrun_judge::diagnostic::Setting;
use rigorrun_packs::Token;
use rigorrun_project::form_edit::{FormEdit, Part};
use rigorrun_project::{AgentKind, Project};

use super::super::credentials::{certificate_fields, header_fields, secret_hint, tenant_fields};
use super::spec;
use crate::form::{FormData, field, folded, folded_unless, hidden, setting};
use crate::layout::Step;
use crate::parts::sentence;
use crate::project::ProjectRef;

#[derive(Clone, Copy, PartialEq)]
pub enum AgentForm {
    BlackBox,
    Command,
    Http,
    Driven,
    Model,
}

/// Each kind's name in a URL, its label and its description.
const AGENT_FORMS: [(AgentForm, &str, &str, &str); 5] = [
    (
        AgentForm::BlackBox,
        "running",
        "It is running already",
        "It takes a ticket over HTTP or a WebSocket, and reaches the system with its own tools. Its code stays as it is.",
    ),
    (
        AgentForm::Command,
        "command",
        "Start it for me",
        "A program that reads a task on standard input, works through the MCP address in it, and answers in one line.",
    ),
    (
        AgentForm::Http,
        "http",
        "It uses rigorrun's tools",
        "It takes a task over HTTP, and works through the MCP address in it, so that every call is seen.",
    ),
    (
        AgentForm::Driven,
        "driven",
        "I will drive it",
        "Your own loop asks rigorrun for work. This suits an agent that cannot be called, such as one in a notebook.",
    ),
    (
        AgentForm::Model,
        "model",
        "It is a model",
        "rigorrun gives a model the system's tools, through an OpenAI-compatible or Anthropic API.",
    ),
];

impl AgentForm {
    pub fn named(name: &str) -> Self {
        let found = AGENT_FORMS.iter().find(|(_, known, ..)| *known == name);
        found.map_or(Self::BlackBox, |(way, ..)| *way)
    }

    pub fn of(kind: &AgentKind) -> Self {
        match kind {
            AgentKind::BlackBox(_) => Self::BlackBox,
            AgentKind::Http(_) => Self::Http,
            AgentKind::Command(_) => Self::Command,
            AgentKind::Driven(_) => Self::Driven,
            AgentKind::Model(_) => Self::Model,
        }
    }

    /// Where an agent's entry has these settings.
    pub fn key(self) -> &'static str {
        match self {
            Self::BlackBox => "blackBox",
            Self::Http => "http",
            Self::Command => "command",
            Self::Driven => "driven",
            Self::Model => "model",
        }
    }
}

pub fn for_new(chosen: &ProjectRef, project: &Project, way: AgentForm) -> Result<Markup> {
    Ok(html! {
        nav.tabs.ways aria-label="Way to connect" { @for (other, name, words, _) in AGENT_FORMS {
            a href={ (Step::Agents.url(chosen)) "?way=" (name) } aria-current=[(other == way).then_some("true")] { (words) }
        } }
        @if way != AgentForm::BlackBox && !project.has_tools() {
            p.notice.narrow { "Such an agent works through the system's tools, and a database alone has none. Add an MCP server, an API or a web application to the project, or connect an agent that is running already." }
        } @else {
            (form(chosen, project, way, &project.edit(Part::Agent(String::new()))?))
        }
    })
}

pub fn form(chosen: &ProjectRef, project: &Project, way: AgentForm, edit: &FormEdit) -> Markup {
    let instructions = project.pack().and_then(|pack| pack.agent_instructions());
    let tokens = project.pack().map_or(&[][..], |pack| pack.profile().tokens);
    let (_, kind_name, _, about) = AGENT_FORMS
        .into_iter()
        .find(|it| it.0 == way)
        .unwrap_or(AGENT_FORMS[0]);
    let is_free = |name: &String| project.agents().iter().all(|it| it.name != *name);
    let mut names = ["my-agent".to_owned()]
        .into_iter()
        .chain((2..).map(|n| format!("my-agent-{n}")));
    let (is_black_box, values) = (way == AgentForm::BlackBox, spec::values(edit, way));
    let fields = html! {
        (hidden("way", kind_name))
        @if let Some(name) = edit.value("name").as_str().map(String::from).or(values.optional("name")) { (hidden("edits", &name)) (hidden("version", &edit.version())) }
        p.quiet { (about) }
        @if is_black_box { @if let Some(text) = instructions { p.notice.info.small { (sentence(&text)) } } }
        (field("name", "Name").prose().required().value(names.find(is_free).unwrap_or_default()).filled(&values))
        (fields(way, &values))
        @if !is_black_box && !tokens.is_empty() { (access(tokens, &values)) }
        div.actions { @match (way == AgentForm::Driven, edit.is_new()) {
            (true, true) => button.primary { "Make a key" },
            (true, false) => button.primary { "Save" },
            (false, is_new) => {
                button.primary data-busy="Probing" { "Probe and save" }
                @if !is_new { button name="unprobed" value="yes" { "Save without a probe" } }
            },
        } }
    };
    html! {
        div.pair {
            form.card method="post" action=(Step::Agents.url(chosen)) data-refresh[edit.is_new()]
                data-preview=[is_black_box.then(|| chosen.url("agents/preview"))] { (fields) }
            div.aside {
                @if is_black_box {
                    h3 { "The request that it will get" }
                    div #preview {}
                } @else { (contract(way)) }
            }
        }
    }
}

fn access(tokens: &[Token], values: &FormData) -> Markup {
    let named = tokens.iter().map(|it| (it.value, it.reach));
    let tokens = [("", "The organisation that it acts for")]
        .into_iter()
        .chain(named);
    html! { (field("token", "Its tools can reach").select(tokens).filled(values).hint("With every organisation in reach, only the agent's own care keeps it in bounds.")) }
}

fn has_any(values: &FormData, names: &[&str]) -> bool {
    names.iter().any(|it| values.optional(it).is_some())
}

fn fields(way: AgentForm, values: &FormData) -> Markup {
    let address = field("address", "Address")
        .required()
        .filled(values)
        .example("http://127.0.0.1:8000/");
    let access = folded_unless(
        has_any(values, &["header", "host", "ca-file", "client-cert"]),
        "It needs a credential, or is on another machine",
        html! {
            (header_fields(values))
            (setting(Setting::AllowedHost).filled(values).example("staging.example.com").hint("Off this machine, tickets go only to the host named here, and only over https. On a private network, `http://agent:8000` allows plain http to that one address."))
            (certificate_fields(values, "A path starts from the folder that holds `.rigorrun`."))
        },
    );
    let apis = [
        ("", "As its address suggests"),
        ("openai", "OpenAI's Chat Completions"),
        ("openai-responses", "OpenAI's Responses"),
        ("anthropic", "Anthropic's"),
        ("gemini", "Gemini's"),
    ];
    match way {
        AgentForm::BlackBox => html! {
            (address.hint("A `ws://` or `wss://` address is a WebSocket."))
            (format_fields(values))
            (access)
            (folded("Each tenant has a token of its own", html! {
                (tenant_fields())
                p.hint { "A token for a tenant that has one replaces the stored secret, also for other agents and projects that name it." }
                (field("auth-command", "Program that prints its headers").filled(values).example("bin/token-for")
                    .hint("In place of those tokens. It reads the tenant, user and role as JSON, and prints headers as JSON."))
            }))
            (answer_fields(values))
        },
        AgentForm::Http => html! { (address) (access) },
        AgentForm::Command => html! {
            (field("command", "Command").required().filled(values).example("python agent.py").hint("Run once for each attempt, without a shell, in the folder that holds `.rigorrun`."))
        },
        AgentForm::Driven => Markup::default(),
        AgentForm::Model => html! {
            (field("model", "Model").required().filled(values))
            (setting(Setting::BaseUrl).required().filled(values).example("http://127.0.0.1:11434/v1"))
            (field("api", "The API's format").select(apis).filled(values))
            (field("key", "API key").secret().hint(secret_hint(values, "key")))
            (field("system-prompt", "Instructions").prose().lines(3).filled(values).hint("The project's policy follows them."))
        },
    }
}

fn format_fields(values: &FormData) -> Markup {
    let own = [
        ("", "rigorrun's own"),
        ("template", "A body template of mine"),
        ("address", "In the address, by GET"),
    ];
    let formats = own
        .into_iter()
        .chain(Protocol::ALL.map(|it| (it.name(), it.name())));
    html! {
        (setting(Setting::Protocol).select(formats).filled(values))
        div data-when="format" data-is="template" {
            (setting(Setting::BodyTemplate).lines(3).required().value(r#"{"message": "{{task.text}}", "id": "{{caseId}}"}"#).filled(values)
                .hint("It may hold `{{task.text}}`, `{{inputs.NAME}}`, `{{principal.tenant}}` and `{{caseId}}`."))
            div.fields-row {
                (setting(Setting::Method).select([("", "POST"), ("PUT", "PUT")]).filled(values))
                (setting(Setting::BodyFormat).select([("", "JSON"), ("form", "A form"), ("multipart", "A multipart form")]).filled(values))
            }
        }
        div data-when="format" data-is="address" {
            p.hint { "End the address with the ticket, as in " code { "?q={{task.text}}" } "." }
        }
        @for protocol in Protocol::ALL { @if let Some(target) = protocol.needs_target() {
            div data-when="format" data-is=(protocol.name()) {
                (setting(Setting::Target).id(format!("target-{}", protocol.name())).required().filled(values).hint(format!("The name of its {target}.")))
            }
        } }
    }
}

fn answer_fields(values: &FormData) -> Markup {
    let ends = [
        ("", "when it answers"),
        ("poll", "when the statusUrl of its 202 says so"),
        ("settle", "after its answer, once the system is quiet"),
    ];
    let callers = [
        ("", "Not said"),
        ("customer", "The customer's own client"),
        (
            "backend",
            "My application, which shows only the agent's messages",
        ),
    ];
    folded_unless(
        has_any(
            values,
            &[
                "claim-path",
                "stream-end",
                "later-header",
                "completion",
                "caller",
                "more",
            ],
        ),
        "How it answers, and other settings",
        html! {
            (setting(Setting::ClaimPath).filled(values).example("message").hint("Where the answer holds the agent's words. They are shown beside the evidence, and never scored."))
            (field("stream-end", "Its last message").filled(values).example("done").hint("For a stream or a WebSocket: the text or `type` of the message that ends an answer, if that is not `done` or `[DONE]`."))
            (field("later-header", "Headers for later turns").lines(2).filled(values).example("x-session-id={{header.x-session-id}}").hint("One on each line, if a header names the conversation. `header.…` is from the latest answer, and `{{caseId}}` works too."))
            (field("completion", "Its work is over").select(ends).filled(values))
            (field("caller", "Who calls it in production").select(callers).filled(values).hint("For a protocol whose answers hold tool results too."))
            (field("more", "Other settings").lines(3).filled(values).example("settleQuietMs: 2000").hint("Any keys of `blackBox`, as YAML. Name secrets here, never their values."))
        },
    )
}

fn contract(way: AgentForm) -> Markup {
    const TASK: &str = r#"{
  "protocol": "rigorrun/agent/2",
  "caseId": "case_9f2c41d07a",
  "task": { "text": "…", "inputs": {} },
  "environment": { "mcpUrl": "http://127.0.0.1:…" },
  "maxSteps": 50
}"#;
    const DRIVEN: [(&str, &str); 2] = [
        (
            "Your loop asks",
            "GET /api/drive/AGENT_ID\n\n{ \"waiting\": null }\n{ \"waiting\": { \"caseId\", \"task\", \"mcpUrl\" } }",
        ),
        (
            "When it has done the work",
            "POST /api/drive/AGENT_ID/finished\n\n{ \"caseId\": \"…\", \"status\": \"completed\", \"output\": \"…\" }",
        ),
    ];
    let parts: &[_] = match way {
        AgentForm::Driven => &DRIVEN,
        AgentForm::Command | AgentForm::Http => &[
            ("The task that it will get", TASK),
            ("Its answer", r#"{ "status": "completed", "output": "…" }"#),
            (
                "The probe, and its answer",
                "{ \"protocol\": \"rigorrun/agent/2\", \"probe\": true }\n{ \"ok\": true }",
            ),
        ],
        _ => &[],
    };
    html! { @for (title, text) in parts { h3 { (title) } pre { (text) } } }
}
