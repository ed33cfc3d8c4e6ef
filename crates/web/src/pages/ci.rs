//! The lines that make a project a gate in CI.

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use maud::{Markup, html};
use rigorrun_app::ci::Job;
use rigorrun_engine::DEFAULT_DRIVE_PORT;
use rigorrun_project::{AgentSpec, Project};
use rigorrun_report::text::visible;

use super::agents::drive_address;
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

async fn page(State(app): State<App>, project: ProjectRef, query: FormData) -> WebResult {
    let chosen = project.clone();
    let body = project.with(move |project| {
        let agents = project.agents();
        let wanted = agents.iter().find(|it| it.name == query.raw("agent"));
        match wanted.or(agents.first()) {
            Some(agent) => snippets(&chosen, &project, agent, app.keys.port),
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
        (heading("Gate a release", "Commit the `.rigorrun` folder, start your agent in an earlier step, and add one of these. Each runs from the repository's root."))
        (body)
    }))
}

/// `port` is the interface's, at which a driven agent's loop was told to ask.
fn snippets(
    chosen: &ProjectRef,
    project: &Project,
    agent: &AgentSpec,
    port: u16,
) -> anyhow::Result<Markup> {
    let job = Job::new(project, agent)?;
    let asks_at = |port| html! { code { (drive_address(port, agent.kind.address())) } };
    Ok(html! {
        @if project.agents().len() > 1 {
            nav.tabs aria-label="Agent" { @for other in project.agents() {
                a href={ (Step::Ci.url(chosen)) "?agent=" (url_encode(&other.name)) }
                    aria-current=[(other.name == agent.name).then_some("true")] { (visible(&other.name)) }
            } }
        }
        section {
            h2 { "Any CI system" }
            (copyable("the command", &job.command(port)?))
            @if job.is_driven {
                p.hint { "The gate listens for this agent's loop itself, at " (asks_at(port)) ". To try it on this machine, first stop the interface, which holds that port." }
            }
            @if !job.variables.is_empty() {
                p { "Set these variables from its secrets:" }
                ul { @for (variable, _) in &job.variables { li { code { (variable) } } } }
            }
        }
        section {
            h2 { "GitHub Actions" }
            (copyable("the step", &job.github_step()))
            @if job.is_driven { p.hint { "With this step, the loop must ask at " (asks_at(DEFAULT_DRIVE_PORT)) "." } }
            p.hint { (sentence("For `OWNER/rigorrun@REF`, put the repository and release that you got rigorrun from. The step writes a job summary and uploads the report.")) }
        }
        section {
            h2 { "Exit codes" }
            dl { @for (code, meaning) in EXITS { dt { code { (code) } } dd { (meaning) } } }
        }
    })
}
