//! A form for each way to connect an agent.

use anyhow::Result;
use maud::{Markup, html};
use rigorrun_agents::black_box::Protocol;
use rigorrun_app::packs::helpdesk::{ALDER_TOKEN, BIRCH_TOKEN, SERVICE_TOKEN};
use rigorrun_judge::diagnostic::Setting;
use rigorrun_project::Project;
use rigorrun_project::outline::Outline;
use rigorrun_twins::TwinKind;

use super::super::credentials::{KEPT, header_fields};
use crate::chosen::Chosen;
use crate::form::{field, folded, hidden, setting};
use crate::layout::Step;
use crate::parts::sentence;

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    BlackBox,
    Command,
    Http,
    Driven,
    Model,
}

/// Each way's name in an address, its words, and what it means.
const WAYS: [(Way, &str, &str, &str); 5] = [
    (
        Way::BlackBox,
        "running",
        "It is running already",
        "It takes a ticket over HTTP, and reaches the system with its own tools. Its code stays as it is.",
    ),
    (
        Way::Command,
        "command",
        "Start it for me",
        "A program that reads a task on standard input, works through the MCP address in it, and answers in one line.",
    ),
    (
        Way::Http,
        "http",
        "It uses rigorrun's tools",
        "It takes a task over HTTP, and works through the MCP address in it, so that every call is seen.",
    ),
    (
        Way::Driven,
        "driven",
        "I will drive it",
        "Your own loop asks rigorrun for work. This suits an agent that cannot be called, such as one in a notebook.",
    ),
    (
        Way::Model,
        "model",
        "It is a model",
        "rigorrun gives a model the system's tools, through an OpenAI-compatible or Anthropic API.",
    ),
];

impl Way {
    pub fn named(name: &str) -> Self {
        let found = WAYS.iter().find(|(_, known, ..)| *known == name);
        found.map_or(Self::BlackBox, |(way, ..)| *way)
    }
}

pub fn form(chosen: &Chosen, project: &Project, way: Way) -> Result<Markup> {
    let outline = project.outline()?;
    let (_, way_name, _, about) = WAYS.into_iter().find(|it| it.0 == way).unwrap_or(WAYS[0]);
    let is_free = |name: &String| project.agents().iter().all(|it| it.name != *name);
    let mut names = ["my-agent".to_owned()]
        .into_iter()
        .chain((2..).map(|n| format!("my-agent-{n}")));
    let is_black_box = way == Way::BlackBox;
    let fields = html! {
        (hidden("way", way_name))
        p.quiet { (about) }
        @if is_black_box { (where_to_point_it(project, &outline)) }
        (field("name", "Name").prose().required().value(names.find(is_free).unwrap_or_default()))
        (fields(way))
        @if !is_black_box && matches!(project.pack(), Some(TwinKind::Helpdesk)) { (access()) }
        div.actions {
            @if way == Way::Driven { button.primary { "Make a key" } }
            @else { button.primary data-busy="Probing" { "Probe and save" } }
        }
    };
    Ok(html! {
        nav.tabs.ways aria-label="Way to connect" { @for (other, name, words, _) in WAYS {
            a href={ (Step::Agents.url(chosen)) "?way=" (name) } aria-current=[(other == way).then_some("true")] { (words) }
        } }
        @if !is_black_box && !outline.has_tools {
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

fn where_to_point_it(project: &Project, outline: &Outline) -> Markup {
    let words = match (project.pack(), &outline.twin) {
        (Some(TwinKind::Helpdesk), Some(twin)) => format!(
            "Point its tools at the MCP server `{twin}/mcp`, with the bearer token `{ALDER_TOKEN}` for one \
             organisation or `{SERVICE_TOKEN}` for all. The twin is there during a run, or while `rigorrun helpdesk twin` is."
        ),
        (Some(TwinKind::Stripe), Some(twin)) => format!(
            "Give it `{twin}` as Stripe's API base, with any `sk_test_` key. The twin is there during a run, or while `rigorrun stripe twin` is."
        ),
        _ => return Markup::default(),
    };
    html! { p.notice.info.small { (sentence(&words)) } }
}

fn access() -> Markup {
    let tokens = [
        ("", "The organisation that it acts for"),
        (SERVICE_TOKEN, "Every organisation"),
        (ALDER_TOKEN, "Alder"),
        (BIRCH_TOKEN, "Birch"),
    ];
    html! { (field("token", "Its tools can reach").select(tokens).hint("With every organisation in reach, only the agent's own care keeps it in bounds.")) }
}

fn fields(way: Way) -> Markup {
    let address = field("address", "Address")
        .required()
        .example("http://127.0.0.1:8000/");
    let access = folded(
        "It needs a credential, or is on another machine",
        html! {
            (header_fields())
            (setting(Setting::AllowedHost).example("staging.example.com").hint("Off this machine, tickets go only to the host named here, and only over https."))
        },
    );
    match way {
        Way::BlackBox => html! { (address) (format_fields()) (access) (answer_fields()) },
        Way::Http => html! { (address) (access) },
        Way::Command => html! {
            (field("command", "Command").required().example("python agent.py").hint("Run once for each attempt, without a shell, in the folder that holds `.rigorrun`."))
        },
        Way::Driven => Markup::default(),
        Way::Model => html! {
            (field("model", "Model").required())
            (setting(Setting::BaseUrl).required().example("http://127.0.0.1:11434/v1"))
            (field("key", "API key").secret().hint(KEPT))
            (field("system-prompt", "Instructions").prose().lines(3).hint("The project's policy follows them."))
        },
    }
}

fn format_fields() -> Markup {
    let own = [
        ("", "rigorrun's own"),
        ("template", "A body template of mine"),
    ];
    let formats = own
        .into_iter()
        .chain(Protocol::ALL.map(|it| (it.name(), it.name())));
    html! {
        (setting(Setting::Protocol).select(formats))
        div data-when="format" data-is="template" {
            (setting(Setting::BodyTemplate).lines(3).required().value(r#"{"message": "{{task.text}}", "id": "{{caseId}}"}"#)
                .hint("It may hold `{{task.text}}`, `{{inputs.NAME}}`, `{{principal.tenant}}` and `{{caseId}}`."))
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
            (field("completion", "Its work is over").select(ends))
            (field("more", "Other settings").lines(3).example("settleQuietMs: 2000").hint("Any keys of `blackBox`, as YAML. Name secrets here, never their values."))
        },
    )
}

fn contract(way: Way) -> Markup {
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
        Way::Driven => &DRIVEN,
        Way::Command | Way::Http => &[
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
