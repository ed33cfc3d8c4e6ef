//! Doing a job once, and watching the rows change.

use axum::Router;
use axum::extract::State;
use axum::response::Redirect;
use axum::routing::{get, post};
use maud::{Markup, html};
use rigorrun_app::teach::during::{self, Open, Watched};
use rigorrun_app::{browser, teach};
use rigorrun_judge::diagnostic::Setting;
use rigorrun_judge::text::counted;
use rigorrun_judge::value::text_of;
use rigorrun_project::outline::Outline;
use rigorrun_report::text::visible;

use crate::app::App;
use crate::error::WebResult;
use crate::form::{FormData, field, hidden, setting};
use crate::layout::{Page, Step};
use crate::parts::{Fragment, empty, heading, lazy, polled, waiting};
use crate::project::ProjectRef;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/teach", get(page).post(start))
        .route("/teach/changes", get(changes))
        .route("/teach/window", post(window))
        .route("/teach/finish", post(finish))
        .route("/teach/abandon", post(abandon))
}

async fn page(project: ProjectRef) -> WebResult {
    let chosen = project.clone();
    let body = project.with(move |project| {
        let outline = project.outline();
        Ok(match during::open(&project)? {
            _ if project.pack().is_some() => html! {
                h1 { "Teach a job" }
                (empty("A pack brings its cases", "Jobs are taught on your own system.", Some(("See the cases", Step::Cases.url(&chosen)))))
            },
            None => start_form(&chosen, &outline),
            Some(open) => demonstration(&chosen, &open, &outline, browser::is_in(&project)),
        })
    });
    Ok(Page::new("Teach a job")
        .within(&project, Step::Teach)
        .body(body.await?))
}

fn start_form(project: &ProjectRef, outline: &Outline) -> Markup {
    html! {
        (heading("Teach a job", "Do it once yourself. rigorrun sees which rows change, and works out what the job is and when it may be done."))
        form.card.narrow method="post" action=(Step::Teach.url(project)) {
            (setting(Setting::Instruction).prose().required().example("Refund the order.").hint("What you would tell an agent to do."))
            (setting(Setting::Input).lines(3).example("order=A-1001\namount=4500")
                .hint("One `name=value` on each line, with the values that you are about to use."))
            @if outline.has_tenancy { (lazy(&project.url("cases/tenants"), "Reading the tenants")) }
            div.actions { button.primary data-busy="Reading the system" { "Start" } span.quiet { "This only reads." } }
        }
    }
}

fn demonstration(
    project: &ProjectRef,
    open: &Open,
    outline: &Outline,
    is_a_web_application: bool,
) -> Markup {
    html! {
        (heading("Now do the job, once", "Use your own app, a script or anything else. The rows appear here as they change."))
        div.pair {
            div {
                h2 { "The job" }
                dl.card {
                    dt { "Instruction" } dd { (visible(&open.instruction)) }
                    @for (name, value) in &open.inputs { dt { code { (visible(name)) } } dd { (visible(&text_of(value))) } }
                    @if let Some(tenant) = &open.tenant { dt { "For tenant" } dd { (visible(tenant)) } }
                }
                @if is_a_web_application {
                    form.actions method="post" action=(project.url("teach/window")) {
                        @if browser::has_display() {
                            button data-busy="The window is open" { "Open the application in a window" }
                        } @else {
                            p.quiet { "There is no display here to open a window on, so do the job in any browser." }
                        }
                    }
                } @else if outline.has_tools {
                    section { h2 { "Or call its tools" } (lazy(&project.url("teach/tools"), "Listing the tools")) }
                }
                form.actions method="post" action=(project.url("teach/abandon")) {
                    (hidden("demonstration", &open.id))
                    button { "Start over" } span.hint { "What you did to the system stays." }
                }
            }
            form.watching method="post" action=(project.url("teach/finish")) {
                (hidden("demonstration", &open.id))
                h2 { "What has changed" }
                (polled(&project.url("teach/changes"), 1500, unchanged()))
                details {
                    summary { "Correct the inputs" }
                    (setting(Setting::Input).lines(2).hint("One `name=value` on each line, for those that you add or change."))
                    (setting(Setting::Unchecked).hint("Names, separated by commas, of inputs that match nothing in the system."))
                    @if outline.has_tools {
                        (field("calls", "Tools that you called").hint("In order, separated by commas, if you called them elsewhere than on this page."))
                    }
                }
            }
        }
    }
}

fn unchanged() -> Markup {
    html! { div.empty { (waiting("Nothing yet. Watching the system")) } }
}

async fn changes(State(app): State<App>, project: ProjectRef) -> WebResult<Fragment> {
    app.require_idle(&project)?;
    let read = project.with_system(async |project, watcher| {
        Ok((
            during::watch(project, watcher).await?,
            during::open(project)?,
        ))
    });
    let (
        (
            Watched {
                changes,
                covered,
                servers,
            },
            open,
        ),
        _,
    ) = read.await?;
    if changes.is_empty() {
        return Ok(html! {
            (unchanged())
            p.hint.caption { (visible(&covered)) }
            @for (name, url) in &servers {
                p.hint.caption { code { (visible(name)) } " is kept running. Call its tools here, or connect an MCP client to " code { (url) } }
            }
        }.into());
    }
    let calls = open.map(|it| it.calls).unwrap_or_default();
    Ok(html! {
        (rigorrun_report::html::changes(&Vec::from_iter(&changes)))
        @if !calls.is_empty() { p.hint.caption { "Calls, in order: " code { (visible(&calls.join(", "))) } } }
        div.actions {
            button #finish.primary data-busy="Working out the rules" { "That is the whole job" }
            span.quiet role="status" { (counted(changes.len(), "row")) " changed" }
        }
    }
    .into())
}

fn inputs(form: &FormData) -> Vec<String> {
    let lines = form
        .text("inputs")
        .lines()
        .filter(|it| !it.trim().is_empty());
    let input = |line: &str| Vec::from_iter(line.splitn(2, '=').map(str::trim)).join("=");
    lines.map(input).collect()
}

async fn start(State(app): State<App>, project: ProjectRef, form: FormData) -> WebResult<Redirect> {
    app.require_idle(&project)?;
    let request = teach::Request {
        instruction: form.required("instruction")?,
        inputs: inputs(&form),
        tenant: form.optional("tenant"),
    };
    project
        .with_system(async |it, watcher| {
            // Unlike the command line, the form never replaces one: the user may not have seen it.
            during::require(it, None)?;
            teach::start(it, request, watcher).await
        })
        .await?;
    Ok(Redirect::to(&Step::Teach.url(&project)))
}

/// Answers when the window is closed. Leaving the page closes it.
async fn window(project: ProjectRef) -> WebResult<()> {
    project
        .with_system(async |it, _| browser::window(it).await)
        .await?;
    Ok(())
}

async fn finish(
    State(app): State<App>,
    project: ProjectRef,
    form: FormData,
) -> WebResult<Redirect> {
    app.require_idle(&project)?;

    let request = teach::Finish {
        inputs: inputs(&form),
        unchecked: form.list("unchecked"),
        calls: form.list("calls"),
        ..teach::Finish::default()
    };
    project
        .with_system(async move |it, watcher| {
            during::require(it, Some(form.text("demonstration")))?;
            teach::finish(it, request, watcher).await.map(drop)
        })
        .await?;
    Ok(Redirect::to(&Step::Rules.url(&project)))
}

async fn abandon(project: ProjectRef, form: FormData) -> WebResult<Redirect> {
    project
        .with_system(async move |it, _| {
            during::require(it, Some(form.text("demonstration")))?;
            during::abandon(it).await
        })
        .await?;
    Ok(Redirect::to(&Step::Teach.url(&project)))
}
