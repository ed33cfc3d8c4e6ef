//! A project's agents.

mod forms;
mod spec;

use anyhow::{Result, ensure};
use axum::Router;
use axum::extract::State;
use axum::routing::{get, post};
use forms::AgentForm;
use maud::{Markup, html};
use rigorrun_app::agents::AddedAgent;
use rigorrun_engine::drive;
use rigorrun_project::form_edit::Part;
use rigorrun_project::{AgentKind, AgentSpec, Project};
use rigorrun_report::text::visible;

use crate::app::App;
use crate::diagnostic::notes;
use crate::error::{WebError, WebResult};
use crate::form::{FormData, hidden};
use crate::layout::{Page, Step};
use crate::parts::{Fragment, copyable, heading, polled, sentence, waiting};
use crate::project::{ProjectRef, url_encode};

/// A loop that has been quiet for longer has probably stopped.
const RECENT_SECONDS: u64 = 30;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/agents", get(page).post(save))
        .route("/agents/edit", get(edit_page))
        .route("/agents/preview", post(preview))
        .route("/agents/probe", post(probe))
        .route("/agents/remove", post(remove))
        .route("/agents/loop", get(loop_state))
}

/// Backticks mark code.
pub fn describe(agent: &AgentSpec) -> String {
    let address = agent.kind.address();
    match agent.kind {
        AgentKind::BlackBox(_) => format!("Takes tickets at `{address}`"),
        AgentKind::Http(_) => format!("Takes tasks at `{address}`, with rigorrun's tools"),
        AgentKind::Command(_) => format!("Started with `{address}`"),
        AgentKind::Model(_) => format!("The model `{address}`"),
        AgentKind::Driven(_) => "Its own loop asks for work".into(),
    }
}

async fn page(State(app): State<App>, project: ProjectRef, query: FormData) -> WebResult {
    let (chosen, way) = (project.clone(), AgentForm::named(query.text("way")));
    let body = project.with(move |project| {
        Ok(html! {
            div #agents data-region { (listed(&app, &chosen, &project)?) }
            section {
                h2 { "Connect " @if project.agents().is_empty() { "an agent" } @else { "another" } }
                (forms::for_new(&chosen, &project, way)?)
            }
        })
    });
    let body = body.await?;
    Ok(Page::new("Agents").within(&project, Step::Agents).body(html! {
        (heading("Agents", "An agent is asked whether it is there before it is saved. No ticket is sent until you start a run."))
        (body)
    }))
}

async fn edit_page(project: ProjectRef, query: FormData) -> WebResult {
    let (chosen, name) = (project.clone(), query.raw("name").to_owned());
    let form = project.with(move |project| {
        let agent = &project.agents()[project.agent(Some(query.raw("name")))?];
        let edit = project.edit(Part::Agent(agent.name.clone()))?;
        Ok(forms::form(
            &chosen,
            &project,
            AgentForm::of(&agent.kind),
            &edit,
        ))
    });
    let form = form.await?;
    Ok(Page::new(&name).within(&project, Step::Agents).body(html! {
        (heading(&name, "Only what you change here is written. Its secrets keep their names, so CI needs no change."))
        (form)
    }))
}

fn listed(app: &App, chosen: &ProjectRef, project: &Project) -> Result<Markup> {
    Ok(html! {
        @if !project.agents().is_empty() {
            ul.rules { @for agent in project.agents() { li {
                form.agent method="post" action=(chosen.url("agents/probe")) {
                    (hidden("name", &agent.name)) (hidden("version", &project.edit(Part::Agent(agent.name.clone()))?.version()))
                    div {
                        p.statement { (visible(&agent.name)) }
                        p.hint { (sentence(&describe(agent))) }
                        @if let AgentKind::Driven(driven) = &agent.kind {
                            p.hint { code { (drive_address(app.keys.port, &driven.id)) } }
                            (polled(&chosen.url(&format!("agents/loop?id={}", url_encode(&driven.id))), 1000, last_asked(app, &driven.id)))
                        }
                    }
                    div.decision {
                        @let named = html! { span.unseen { " " (visible(&agent.name)) } };
                        @if !agent.kind.is_driven() { button.small data-busy="Probing" { "Probe" (named) } }
                        a.button.small href={ (chosen.url("agents/edit")) "?name=" (url_encode(&agent.name)) } { "Edit" (named) }
                        button.small formaction=(chosen.url("agents/remove")) data-refresh
                            data-confirm={ "Remove " (visible(&agent.name)) " from the project? Its secrets stay on this machine." } { "Remove" (named) }
                        a.button.small href=(run_url(chosen, &agent.name)) { "Run" (named) }
                    }
                }
            } } }
        }
    })
}

fn run_url(project: &ProjectRef, agent: &str) -> String {
    format!("{}?agent={}", Step::Run.url(project), url_encode(agent))
}

pub fn drive_address(port: u16, id: &str) -> String {
    format!("http://127.0.0.1:{port}{}{id}", drive::PREFIX)
}

fn last_asked(app: &App, id: &str) -> Markup {
    match app.drive.last_asked(id) {
        Some(ago) if ago.as_secs() < RECENT_SECONDS => {
            html! { p { span.badge.pass { "Its loop is asking for work" } } }
        }
        _ => html! { div.small { (waiting("Waiting for its loop to ask for work")) } },
    }
}

async fn loop_state(State(app): State<App>, query: FormData) -> Fragment {
    last_asked(&app, query.text("id")).into()
}

/// Unlike the command line, the form never replaces an agent: the user may not have seen it.
fn require_free(project: &Project, name: &str) -> Result<()> {
    ensure!(
        project.agents().iter().all(|it| it.name != name),
        "The project has an agent called `{name}`. Give this one another name, or edit that one."
    );
    Ok(())
}

async fn save(State(app): State<App>, project: ProjectRef, form: FormData) -> WebResult<Fragment> {
    let probes = !form.has("unprobed");
    let added = project.with_system(async move |project, _| {
        let mut edit = match form.has("edits") {
            true => project.edit_as_seen(spec::part(&form), form.text("version"))?,
            false => project.edit(spec::part(&form))?,
        };
        if form.text("name") != form.text("edits") {
            require_free(project, form.text("name"))?;
        }
        let secrets = spec::apply(&form, &mut edit)?;
        if !form.has("moves-secrets")
            && let Err(error) = rigorrun_app::agents::check_secrets_stay(&edit, &secrets)
        {
            let offer = html! { p { button.small name="moves-secrets" value="yes" { "Send it there, and save" } } };
            return Ok(Err(WebError::from(error).offering(offer)));
        }
        let saved = rigorrun_app::agents::save(project, edit, secrets, probes);
        saved.await.map(Ok)
    });
    let AddedAgent { agent, key, advice } = added.await?.0?;
    Ok(html! {
        div.notice.pass.added tabindex="-1" data-focus {
            @if let Some(key) = key {
                p { strong { "Here is its key. It is shown only now." } }
                (copyable("the key", &key))
                p { "Your loop sends it as " code { "Authorization: Bearer KEY" } ", and asks for work at:" }
                (copyable("the address", &drive_address(app.keys.port, agent.kind.address())))
            } @else {
                p { strong { @if probes && !agent.kind.is_driven() { "The agent answers, and is saved." } @else { "The agent is saved." } } }
                (notes(advice))
            }
        }
        div.actions {
            a.button.primary href=(run_url(&project, &agent.name)) { "Run the cases on it" }
            a href=(Step::Agents.url(&project)) { "Back to the agents" }
        }
    }
    .into())
}

async fn preview(project: ProjectRef, form: FormData) -> WebResult<Fragment> {
    Ok(project
        .with(move |it| spec::preview(&it, form))
        .await?
        .into())
}

async fn probe(project: ProjectRef, form: FormData) -> WebResult<Fragment> {
    let (advice, _) = project
        .with_system(async move |it, _| {
            rigorrun_app::agents::probe_named(it, form.raw("name")).await
        })
        .await?;
    Ok(html! { div.notice.pass role="status" { p { "It answers." } (notes(advice)) } }.into())
}

async fn remove(project: ProjectRef, form: FormData) -> WebResult<()> {
    let outcome = project.with(move |project| {
        let mut edit =
            project.edit_as_seen(Part::Agent(form.raw("name").into()), form.text("version"))?;
        edit.remove();
        project.save_edit(&edit)
    });
    Ok(outcome.await?)
}
