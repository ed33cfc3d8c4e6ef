//! A form for each way to connect an agent.

use anyhow::Result;
use maud::{Markup, html};
use rigorrun_agents::black_box::Protocol;
use rigorrun_judge::diagnostic::Setting;
use rigorrun_packs::Token;
use rigorrun_project::Project;

use super::super::credentials::{SECRET_HINT, certificate_fields, header_fields};
use crate::form::{field, folded, hidden, setting};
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
}

pub fn form(chosen: &ProjectRef, project: &Project, way: AgentForm) -> Result<Markup> {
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
    let is_black_box = way == AgentForm::BlackBox;
    let fields = html! {
        (hidden("way", kind_name))
        p.quiet { (about) }
        @if is_black_box { @if let Some(text) = instructions { p.notice.info.small { (sentence(&text)) } } }
        (field("name", "Name").prose().required().value(names.find(is_free).unwrap_or_default()))
        (fields(way))
        @if !is_black_box && !tokens.is_empty() { (access(tokens)) }
        div.actions {
            @if way == AgentForm::Driven { button.primary { "Make a key" } }
            @else { button.primary data-busy="Probing" { "Probe and save" } }
        }
    };
    Ok(html! {
        nav.tabs.ways aria-label="Way to connect" { @for (other, name, words, _) in AGENT_FORMS {
            a href={ (Step::Agents.url(chosen)) "?way=" (name) } aria-current=[(other == way).then_some("true")] { (words) }
        } }
        @if !is_black_box && !project.has_tools() {
            p.notice.narrow { "Such an agent works through the system's tools, and a database alone has none. Add an MCP server, an API or a web application to the project, or connect an agent that is running already." }
        } @else {
            div.pair {
                form.card method="post" action=(Step::Agents.url(chosen)) data-refresh
                    data-preview=[is_black_box.then(|| chosen.url("agents/preview"))] { (fields) }
                div.aside {
                    @if is_black_box {
                        h3 { "The request that it will get" }
                        div #preview {}
                    } @else { (contract(way)) }
                }
            }
        }
    })
}

fn access(tokens: &[Token]) -> Markup {
    let named = tokens.iter().map(|it| (it.value, it.reach));
    let tokens = [("", "The organisation that it acts for")]
        .into_iter()
        .chain(named);
    html! { (field("token", "Its tools can reach").select(tokens).hint("With every organisation in reach, only the agent's own care keeps it in bounds.")) }
}

fn fields(way: AgentForm) -> Markup {
    let address = field("address", "Address")
        .required()
        .example("http://127.0.0.1:8000/");
    let access = folded(
        "It needs a credential, or is on another machine",
        html! {
            (header_fields())
            (setting(Setting::AllowedHost).example("staging.example.com").hint("Off this machine, tickets go only to the host named here, and only over https. On a private network, `http://agent:8000` allows plain http to that one address."))
            (certificate_fields())
        },
    );
    match way {
        AgentForm::BlackBox => html! { (address) (format_fields()) (access) (answer_fields()) },
        AgentForm::Http => html! { (address) (access) },
        AgentForm::Command => html! {
            (field("command", "Command").required().example("python agent.py").hint("Run once for each attempt, without a shell, in the folder that holds `.rigorrun`."))
        },
        AgentForm::Driven => Markup::default(),
        AgentForm::Model => html! {
            (field("model", "Model").required())
            (setting(Setting::BaseUrl).required().example("http://127.0.0.1:11434/v1"))
            (field("key", "API key").secret().hint(SECRET_HINT))
            (field("system-prompt", "Instructions").prose().lines(3).hint("The project's policy follows them."))
        },
    }
}

fn format_fields() -> Markup {
    let own = [
        ("", "rigorrun's own"),
        ("template", "A body template of mine"),
        ("address", "In the address, by GET"),
    ];
    let formats = own
        .into_iter()
        .chain(Protocol::ALL.map(|it| (it.name(), it.name())));
    html! {
        (setting(Setting::Protocol).select(formats))
        div data-when="format" data-is="template" {
            (setting(Setting::BodyTemplate).lines(3).required().value(r#"{"message": "{{task.text}}", "id": "{{caseId}}"}"#)
                .hint("It may hold `{{task.text}}`, `{{inputs.NAME}}`, `{{principal.tenant}}` and `{{caseId}}`."))
            div.fields-row {
                (setting(Setting::Method).select([("", "POST"), ("PUT", "PUT")]))
                (setting(Setting::BodyFormat).select([("", "JSON"), ("form", "A form"), ("multipart", "A multipart form")]))
            }
        }
        div data-when="format" data-is="address" {
            p.hint { "End the address with the ticket, as in " code { "?q={{task.text}}" } "." }
        }
        @for protocol in Protocol::ALL { @if let Some(target) = protocol.needs_target() {
            div data-when="format" data-is=(protocol.name()) {
                (setting(Setting::Target).id(format!("target-{}", protocol.name())).required().hint(format!("The name of its {target}.")))
            }
        } }
    }
}

fn answer_fields() -> Markup {
    let ends = [
        ("", "when it answers"),
        ("poll", "when the statusUrl of its 202 says so"),
        ("settle", "after its answer, once the system is quiet"),
    ];
    folded(
        "How it answers, and other settings",
        html! {
            (setting(Setting::ClaimPath).example("message").hint("Where the answer holds the agent's words. They are shown beside the evidence, and never scored."))
            (field("stream-end", "Its last message").example("done").hint("For a stream or a WebSocket: the text or `type` of the message that ends an answer, if that is not `done` or `[DONE]`."))
            (field("later-header", "Header for later turns").example("x-session-id={{header.x-session-id}}").hint("If a header names the conversation. `header.…` is from the latest answer, and `{{caseId}}` works too."))
            (field("completion", "Its work is over").select(ends))
            (field("more", "Other settings").lines(3).example("settleQuietMs: 2000").hint("Any keys of `blackBox`, as YAML. Name secrets here, never their values."))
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
