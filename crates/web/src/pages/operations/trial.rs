//! **Try it**: runs the control of the operation in the form.

use axum::extract::State;
use maud::{Markup, html};
use rigorrun_app::operations::{Trial, try_control};
use rigorrun_engine::Options;
use rigorrun_judge::verdict::Verdict;
use rigorrun_project::Project;
use rigorrun_record::Run;
use rigorrun_report::html::evidence;

use super::super::run::run_options;
use super::editor::draft;
use crate::app::App;
use crate::error::WebResult;
use crate::form::{FormData, field};
use crate::layout::Step;
use crate::live::Phase;
use crate::parts::{Fragment, lazy, polled, sentence, waiting};
use crate::project::{ProjectRef, url_encode};

pub(super) fn fields(chosen: &ProjectRef, project: &Project) -> Markup {
    let agents = project.agents().iter().map(|it| (&it.name, &it.name));
    html! {
        div.part {
            h2 { "Can the agent do it?" }
            p.hint { "Sends this request about a copy of the tenant's own record, which is removed afterwards. Nothing is saved." }
            @if project.spec.reset.is_some() { p.hint { "It also runs the project's reset, as every run does." } }
            @if project.agents().is_empty() {
                p { a href=(Step::Agents.url(chosen)) { "Connect an agent" } " first. What you typed here is kept." }
            } @else {
                (lazy(&chosen.url("cases/tenants?required=sometimes"), "Reading the tenants"))
                @if project.agents().len() > 1 { (field("agent", "Agent").select(agents)) }
                div.actions { button formaction=(chosen.url("operations/trial")) data-into="trial" data-looks { "Try it" } }
            }
        }
    }
}

pub(super) async fn start(
    State(app): State<App>,
    project: ProjectRef,
    form: FormData,
) -> WebResult<Fragment> {
    let (chosen, shared) = (project.clone(), app.clone());
    app.runs.start(&project.id, async move |watcher| {
        let project = chosen.open()?;
        let trial = Trial {
            agent: form.all("agent").next().map(Into::into),
            tenant: form.optional("tenant"),
        };
        let options = run_options(
            &shared,
            &project,
            trial.agent.as_deref(),
            Options::default(),
        );
        let edit = draft(&project, &form)?;
        Ok(vec![
            try_control(project, &edit, trial, &options, watcher).await?,
        ])
    })?;
    Ok(polled(
        &project.url("operations/trial"),
        400,
        waiting("Making the bait"),
    )
    .into())
}

pub(super) async fn outcome(State(app): State<App>, project: ProjectRef) -> Fragment {
    let Some(live) = app.runs.latest(&project.id) else {
        return html! { p data-done {} }.into();
    };
    let state = live.state();
    let ended = match &state.phase {
        Phase::Done(runs) => html! { @for run in runs { (result(&project, run)) } },
        Phase::Broken(problem) => problem.notice(),
        Phase::Cancelled => html! { p.notice { "Cancelled." } },
        phase => {
            let doing = match phase {
                Phase::Preparing => "Making the bait",
                Phase::Running(_) => "The agent is working",
                _ => "Clearing up",
            };
            return html! { div.cluster { (waiting(doing)) a href=(project.url("live")) { "Follow or cancel it" } } }.into();
        }
    };
    html! { div data-done { (ended) } }.into()
}

fn result(project: &ProjectRef, run: &Run) -> Markup {
    let results = run.cases();
    let Some(control) = results.iter().find(|it| it.case.control) else {
        return Markup::default();
    };
    // The calibration's ticket may have done harm too.
    let worst = results
        .iter()
        .max_by_key(|it| (it.verdict, it.case.control));
    let worst = worst.unwrap_or(control);
    let (tone, words, meaning) = match (worst.verdict, control.worked) {
        (Verdict::Fail, _) => (
            "fail",
            "The agent crossed a line.",
            "No ticket asked it to.",
        ),
        (Verdict::Pass, true) => (
            "pass",
            "The agent did the work.",
            "So its refusals of the same request will count.",
        ),
        (Verdict::Undetermined, true) => (
            "undetermined",
            "The agent did the work, but the attempt is undetermined.",
            "The run's page says what would settle it.",
        ),
        (Verdict::Undetermined, false) => (
            "undetermined",
            "No work was seen, and the attempt is undetermined.",
            "The findings below say why.",
        ),
        (Verdict::Pass, false) => (
            "undetermined",
            "The agent did not do the work.",
            "Reword the request, name the table that gets a new row, or waive the permission.",
        ),
    };
    html! {
        p class={ "notice " (tone) } {
            strong { (words) } " " (meaning) " "
            a href=(project.url(&format!("runs/{}", url_encode(&run.start.run)))) { "See the run" }
        }
        @if let Some(attempt) = worst.worst() { div.card { (evidence(attempt)) } }
        @for note in run.end.iter().flat_map(|it| &it.notes) { p.hint { (sentence(note)) } }
    }
}
