//! Measures a taught job's cases.

use axum::Router;
use axum::extract::State;
use axum::routing::post;
use maud::{Markup, html};
use rigorrun_app::teach::quality;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_project::Project;
use rigorrun_record::Outcome;

use crate::app::App;
use crate::diagnostic::notes;
use crate::error::WebResult;
use crate::form::{FormData, field};
use crate::parts::Fragment;
use crate::project::ProjectRef;

pub fn routes() -> Router<App> {
    Router::new().route("/cases/quality", post(measure))
}

pub fn form(project: &ProjectRef, agents: &[String]) -> Markup {
    let choices = agents.iter().map(|it| (it.as_str(), it.as_str()));
    html! {
        form.card method="post" action=(project.url("cases/quality")) {
            h2 { "How good the job's cases are" }
            p.quiet {
                "Counts the simulated mistakes that the cases catch. "
                @if agents.is_empty() { "Connect an agent, and it also shows that they can be passed." }
                @else { "The agent first gets the cases that expect work, to show that they can be passed." }
            }
            @if let Some(first) = agents.first() { (field("agent", "Agent").value(first).select(choices.chain([("", "None: only simulate")]))) }
            div.actions { button { "Measure the cases" } }
        }
    }
}

async fn measure(
    State(app): State<App>,
    project: ProjectRef,
    form: FormData,
) -> WebResult<Fragment> {
    app.require_idle(&project)?;
    let agent = form.optional("agent");
    let request = quality::Request {
        only_simulates: agent.is_none(),
        agent,
    };
    let (measured, _) = project
        .with_system(async move |it, watcher| {
            quality::measure(Project::open(it.folder())?, &request, watcher).await
        })
        .await?;
    let survivors = measured.mutants.iter().filter(|it| !it.killed);
    let survivors =
        survivors.map(|it| format!("No case of {} catches the mutant “{}”.", it.job, it.name));
    let remarks = survivors
        .chain(measured.failures())
        .chain(measured.notes.clone());
    let tone = match measured.outcome() {
        Outcome::Fail => "fail",
        Outcome::Pass if !measured.simulated => "pass",
        _ => "undetermined",
    };
    let notice = html! {
        div class={ "notice " (tone) } role="status" {
            p { (measured.summary()) }
            (notes(Vec::from_iter(remarks.map(Diagnostic::new))))
        }
    };
    Ok(notice.into())
}
