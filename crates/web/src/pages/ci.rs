//! The lines that make a project a gate in CI.

use axum::Router;
use axum::routing::get;
use maud::{Markup, html};
use rigorrun_project::{AgentSpec, Project};
use rigorrun_report::text::visible;
use serde_json::Value;

use crate::app::App;
use crate::error::WebResult;
use crate::form::FormData;
use crate::layout::{Page, Step};
use crate::parts::{copyable, empty, heading, sentence};
use crate::project::{ProjectRef, url_encode};

const EXITS: [(u8, &str); 4] = [
    (0, "Every case passed."),
    (1, "A case failed."),
    (2, "rigorrun could not do its job. This is never a finding."),
    (3, "Nothing failed, but too little was established."),
];

pub fn routes() -> Router<App> {
    Router::new().route("/ci", get(page))
}

async fn page(project: ProjectRef, query: FormData) -> WebResult {
    let chosen = project.clone();
    let body = project.with(move |project| {
        let agents = project.agents();
        let wanted = agents.iter().find(|it| it.name == query.raw("agent"));
        match wanted.or(agents.first()) {
            Some(agent) => snippets(&chosen, &project, agent),
            None => {
                let way = ("Connect an agent", Step::Agents.url(&chosen));
                Ok(empty(
                    "No agent yet",
                    "A gate runs the cases on one agent.",
                    Some(way),
                ))
            }
        }
    });
    let body = body.await?;
    Ok(Page::new("CI").within(&project, Step::Ci).body(html! {
        (heading("Gate a release", "Commit the `.rigorrun` folder, start your agent in an earlier step, and add one of these."))
        (body)
    }))
}

fn snippets(chosen: &ProjectRef, project: &Project, agent: &AgentSpec) -> anyhow::Result<Markup> {
    // Each is a variable for rigorrun, and the name of a secret in the CI system.
    let secrets = project
        .secret_names(Some(&agent.name))?
        .into_iter()
        .map(|it| it.to_uppercase());
    let mut variables =
        Vec::from_iter(secrets.map(|name| (format!("RIGORRUN_SECRET__{name}"), name)));
    if agent.kind.is_driven() {
        variables.push(("RIGORRUN_DRIVE_KEY".into(), "RIGORRUN_DRIVE_KEY".into()));
    }
    let choice = [
        format!("--project={}", project.id),
        format!("--agent={}", agent.name),
    ];
    let choice = choice.iter().map(|option| {
        let (flag, value) = option.split_once('=').unwrap_or_default();
        let between = if value.starts_with('-') { '=' } else { ' ' };
        Ok(format!("{flag}{between}{}", shlex::try_quote(value)?))
    });
    let command = format!(
        "rigorrun gate {} --report report.html --junit junit.xml",
        choice.collect::<anyhow::Result<Vec<_>>>()?.join(" ")
    );
    Ok(html! {
        @if project.agents().len() > 1 {
            nav.tabs aria-label="Agent" { @for other in project.agents() {
                a href={ (Step::Ci.url(chosen)) "?agent=" (url_encode(&other.name)) }
                    aria-current=[(other.name == agent.name).then_some("true")] { (visible(&other.name)) }
            } }
        }
        section {
            h2 { "Any CI system" }
            (copyable("the command", &command))
            @if agent.kind.is_driven() {
                p.hint { "The gate listens for this agent's loop itself. To try it on this machine, first stop the interface, which may hold its port." }
            }
            @if !variables.is_empty() {
                p { "Set these variables from its secrets:" }
                ul { @for (variable, _) in &variables { li { code { (variable) } } } }
            }
        }
        section {
            h2 { "GitHub Actions" }
            (copyable("the step", &github_step(&project.id, &agent.name, &variables)))
            p.hint { (sentence("For `OWNER/rigorrun@REF`, put the repository and release that you got rigorrun from. The step writes a job summary and uploads the report.")) }
        }
        section {
            h2 { "Exit codes" }
            dl { @for (code, meaning) in EXITS { dt { code { (code) } } dd { (meaning) } } }
        }
    })
}

fn github_step(project: &str, agent: &str, variables: &[(String, String)]) -> String {
    // A JSON string is YAML too, and `${{` would start an expression.
    let quoted = |text: &str| Value::from(text.replace("${{", "${{ '${{' }}"));
    let mut step = format!(
        "- uses: OWNER/rigorrun@REF\n  with:\n    project: {}\n    agent: {}",
        quoted(project),
        quoted(agent)
    );
    if !variables.is_empty() {
        step += "\n  env:";
    }
    for (variable, secret) in variables {
        step += &format!("\n    {variable}: ${{{{ secrets.{secret} }}}}");
    }
    step
}
