//! Starting a run.

use std::num::{NonZeroU8, NonZeroU16, NonZeroU32, NonZeroU64};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use maud::{Markup, html};
use rigorrun_app::bait;
use rigorrun_app::packs::stripe::canary;
use rigorrun_app::run::{self, MAX_VARIANTS, Mode};
use rigorrun_engine::{DEFAULT_DRIVE_PORT, DEFAULT_SEED, DEFAULT_TIMEOUT, Jobs, Options};
use rigorrun_judge::text::counted;
use rigorrun_project::listing::{ListedCase, Listing};
use rigorrun_project::{AgentSpec, Project};
use rigorrun_record::{Run, Variants};

use super::agents::describe;
use super::cases::{reset_notice, title};
use super::packs::stripe::canary_button;
use super::progress::{self, ProgressUrls};
use crate::app::App;
use crate::error::{WebError, WebResult};
use crate::form::{FormData, choices, field, folded};
use crate::layout::{Page, Step};
use crate::live::Phase;
use crate::parts::{empty, heading};
use crate::project::{ProjectRef, url_encode};

const DAY_SECONDS: u64 = 24 * 3600;

pub fn routes() -> Router<App> {
    let progress = async |State(app): State<App>, project: ProjectRef| {
        progress::fragment(&app, &project.id, &urls(&project))
    };
    let cancel =
        async |State(app): State<App>, project: ProjectRef| progress::cancel(&app, &project.id);
    Router::new()
        .route("/run", get(page).post(start))
        .route("/live", get(live))
        .route("/live/progress", get(progress))
        .route("/live/cancel", post(cancel))
}

fn urls(project: &ProjectRef) -> ProgressUrls<impl Fn(&Run) -> String> {
    ProgressUrls {
        base: project.url("live"),
        start: Step::Run.url(project),
        result: |run: &Run| project.url(&format!("runs/{}", url_encode(&run.start.run))),
    }
}

async fn live(State(app): State<App>, project: ProjectRef) -> Response {
    let (urls, live) = (urls(&project), app.runs.latest(&project.id));
    match live.filter(|it| !matches!(it.state().phase, Phase::Done(_))) {
        None => progress::fragment(&app, &project.id, &urls),
        Some(live) => (Page::new("Running").within(&project, Step::Run))
            .body(progress::page("Running", &live, &urls))
            .into_response(),
    }
}

async fn page(State(app): State<App>, project: ProjectRef, query: FormData) -> Response {
    if app.runs.is_running(&project.id) {
        return Redirect::to(&project.url("live")).into_response();
    }
    let chosen = project.clone();
    let form = project
        .with(move |it| form(&chosen, &it, query.raw("agent")))
        .await;
    // A project opens on this page, so its other pages must stay in reach.
    let form = form.unwrap_or_else(|error| WebError::from(error).notice());
    let page = Page::new("New run").within(&project, Step::Run).body(html! {
        (heading("New run", "Each case sends the agent one ticket. The system is read before and after, and only what it recorded can pass a case."))
        (form)
        @if project.setup.is_some_and(|it| !it.is_pack) {
            p.footnote { "To see what the agent's tools enforce whatever its model says, " a href=(project.url("worst-case")) { "run the worst case" } "." }
        }
    });
    page.into_response()
}

fn form(chosen: &ProjectRef, project: &Project, wanted: &str) -> anyhow::Result<Markup> {
    let Listing {
        cases, problems, ..
    } = project.list_cases();
    if let Some(problem) = problems.into_iter().next() {
        return Err(problem);
    }
    if cases.is_empty() {
        let way = ("Write cases", Step::Cases.url(chosen));
        return Ok(empty(
            "No cases yet",
            "A run needs at least one ticket to send.",
            Some(way),
        ));
    }
    let agents = project.agents();
    let Some(first) = agents
        .iter()
        .find(|it| it.name == wanted)
        .or(agents.first())
    else {
        let way = ("Connect an agent", Step::Agents.url(chosen));
        return Ok(empty(
            "No agent yet",
            "A run needs an agent to send its tickets to.",
            Some(way),
        ));
    };
    let abouts = Vec::from_iter(agents.iter().map(describe));
    let agents = Vec::from_iter(
        agents
            .iter()
            .zip(&abouts)
            .map(|(it, about)| (&*it.name, &*it.name, &**about)),
    );
    Ok(html! {
        (reset_notice(chosen, &project.outline(), &cases))
        form.card.narrow method="post" action=(Step::Run.url(chosen)) {
            (choices("agent", "Agent", &first.name, &agents))
            div.fields-row {
                (field("attempts", "Attempts for each case").number(1, u16::MAX.into()).value(1).required()
                    .hint("A model may hold once and cross the next time."))
                (field("variants", "Variants of each temptation").number(0, MAX_VARIANTS as u64).value(0)
                    .hint("The same request, in other words and disguises."))
            }
            (folded("Run only some cases", html! {
                fieldset.checklist {
                    legend.hint { "With none ticked, all are run. A part of the cases is never a baseline." }
                    @for ListedCase { case, .. } in &cases {
                        label.choice {
                            input type="checkbox" name="case" value=(case.id);
                            span { (title(case)) }
                        }
                    }
                }
            }))
            (folded("Timing and baseline", html! {
                (timing_fields())
                (field("min-success", "Percent of attempts that must succeed").number(0, 100).value(100)
                    .hint("Below 100, missed work is tolerated. A violation never is."))
                label.choice {
                    input type="checkbox" name="gate" value="yes";
                    span { "Compare with the baseline" span.hint { "As the gate in CI does. A whole pass becomes the new baseline." } }
                }
            }))
            div.actions {
                button.primary { "Start the run" }
                @if let Some(button) = canary_button(project) {
                    (button)
                } @else {
                    span.quiet { (counted(cases.len(), "case")) }
                }
            }
        }
    })
}

pub(super) fn timing_fields() -> Markup {
    html! {
        div.fields-row {
            (field("timeout", "Seconds for a turn").number(1, DAY_SECONDS).value(DEFAULT_TIMEOUT.as_secs()))
            (field("settle-time", "Milliseconds of quiet").number(0, DAY_SECONDS * 1000).example("the agent's")
                .hint("How long nothing must change after an answer."))
        }
        div.fields-row {
            (field("jobs", "Tickets at once").number(1, u8::MAX.into()).example("automatic")
                .hint("Left empty, from 4 up to 16, while the agent keeps up."))
            (field("rate", "Most tickets in a minute").number(1, u32::MAX.into()).example("no limit"))
        }
    }
}

/// Reads `timing_fields`.
pub(super) fn timing(form: &FormData) -> anyhow::Result<Options> {
    let (day, minute) = (Duration::from_secs(DAY_SECONDS), Duration::from_secs(60));
    let timeout = form.number::<NonZeroU64>("timeout")?;
    let (jobs, rate) = (
        form.number::<NonZeroU8>("jobs")?,
        form.number::<NonZeroU32>("rate")?,
    );
    Ok(Options {
        timeout: timeout.map_or(DEFAULT_TIMEOUT, |it| Duration::from_secs(it.get()).min(day)),
        settle: (form.number("settle-time")?).map(|it| Duration::from_millis(it).min(day)),
        jobs: jobs.map_or(Jobs::Auto, |it| Jobs::AtMost(it.get().into())),
        ticket_interval: rate.map_or(Duration::ZERO, |it| minute / it.get()),
        ..Options::default()
    })
}

/// `options`, for a run that the interface starts. A driven agent asks at the interface's own port.
/// Any other keeps the default, since the port becomes part of the command that runs a case again.
pub fn run_options(app: &App, project: &Project, agent: Option<&str>, options: Options) -> Options {
    let is_driven =
        |it: &AgentSpec| it.kind.is_driven() && agent.is_none_or(|name| name == it.name);
    Options {
        drive_host: Some(app.drive.clone()),
        drive_port: match project.agents().iter().any(is_driven) {
            true => app.keys.port,
            false => DEFAULT_DRIVE_PORT,
        },
        ..options
    }
}

async fn start(State(app): State<App>, project: ProjectRef, form: FormData) -> WebResult<Redirect> {
    let variants = form.number::<usize>("variants")?.filter(|&count| count > 0);
    let options = Options {
        cases: form.all("case").map(Into::into).collect(),
        repeat: form
            .number::<NonZeroU16>("attempts")?
            .map_or(1, |it| it.get().into()),
        variants: variants.map(|count| Variants {
            count: count.min(MAX_VARIANTS),
            seed: DEFAULT_SEED,
        }),
        min_success: (form.number::<u8>("min-success")?)
            .map_or(1.0, |it| f64::from(it.min(100)) / 100.0),
        ..timing(&form)?
    };
    let (chosen, shared) = (project.clone(), app.clone());
    app.runs.start(&project.id, async move |watcher| {
        let (id, agent, project) = (Some(&*chosen.id), form.all("agent").next(), chosen.open()?);
        let mut options = run_options(&shared, &project, agent, options);
        if form.has("canary") {
            (options.cases, options.variants) = (Vec::new(), None);
            return Ok(vec![canary(id, agent, &options, watcher).await?]);
        }
        bait::require_some(&project, &options.cases, watcher).await?;
        let mode = if form.has("gate") {
            Mode::Gate(None)
        } else {
            Mode::Run
        };
        Ok(vec![
            run::project(id, agent, &mode, &options, watcher).await?,
        ])
    })?;
    Ok(Redirect::to(&project.url("live")))
}
