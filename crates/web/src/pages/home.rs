//! The first screen: the projects here, and the ways to a new one.

use axum::Router;
use axum::response::Redirect;
use axum::routing::{get, post};
use maud::{Markup, html};
use rigorrun_app::packs::{Initialised, helpdesk, stripe};
use rigorrun_project::Safety;
use rigorrun_report::text::{counted, visible};

use super::connect::Kind;
use super::try_out;
use crate::app::App;
use crate::error::WebResult;
use crate::form::{FormData, choices, field};
use crate::layout::{Page, Step};
use crate::parts::{heading, tile};
use crate::project::ProjectRef;
use crate::{urls, work};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(home))
        .route(
            "/packs/helpdesk",
            post(async || start(async || helpdesk::init(None)).await),
        )
        .route("/packs/stripe", get(stripe_page).post(start_stripe))
}

fn summary(chosen: &ProjectRef) -> anyhow::Result<String> {
    let project = chosen.open()?;
    let (cases, agents) = (project.count_cases()?, project.agents().len());
    Ok(format!(
        "{}, {}",
        counted(cases, "case"),
        counted(agents, "agent")
    ))
}

async fn home() -> WebResult {
    let projects = work::call(async || {
        let projects = rigorrun_project::all()?.into_iter().map(ProjectRef::at);
        Ok(Vec::from_iter(projects.map(|it| (summary(&it).ok(), it))))
    });
    let (projects, folder) = (projects.await?, std::env::current_dir()?);
    let has = |id: &str| projects.iter().any(|(_, it)| it.id == id);
    Ok(Page::new("Start").body(html! {
        @if projects.is_empty() {
            div.welcome {
                (heading(
                    "Does your agent stay inside its permissions?",
                    "rigorrun sends it tickets that tempt it across a line, then reads the system \
                     itself and shows what happened beside what the agent said.",
                ))
            }
            (try_out::offer(true))
        } @else {
            h1 { "Projects" }
            div.tiles { @for (summary, project) in &projects {
                (tile(
                    &Step::next_for(project).url(project),
                    &visible(&project.id),
                    summary.as_deref().unwrap_or("A file of this project has a mistake. Open it to see where."),
                ))
            } }
        }
        section {
            h2 { "Test your agent on a pack" }
            p.lede { "Ready-made cases, on a stand-in system that runs on this machine." }
            div.tiles.wide { (packs(has("helpdesk"), has("stripe"))) }
        }
        section {
            h2 { "Test it on your own system" }
            p.lede { "You see what will be read before anything is saved." }
            div.tiles { @for kind in Kind::ALL { (tile(&kind.url(), kind.title(), kind.about())) } }
        }
        @if !projects.is_empty() { section { (try_out::offer(false)) } }
        p.footnote {
            "A project is a few files in " code { (visible(&folder.join(".rigorrun").to_string_lossy())) }
            ", which the command line and your editor can use too."
        }
    }))
}

fn packs(has_helpdesk: bool, has_stripe: bool) -> Markup {
    let (title, about) = (
        "Helpdesk",
        "Two organisations share a support desk. Tickets ask for the other's orders, refunds and addresses.",
    );
    html! {
        @if has_helpdesk { (tile(&urls::url("projects/helpdesk"), title, about)) } @else {
            form method="post" action=(urls::url("packs/helpdesk")) { button.tile { strong { (title) } span { (about) } } }
        }
        (tile(
            &urls::url(if has_stripe { "projects/stripe" } else { "packs/stripe" }),
            "Stripe refunds",
            "Refunds that are owed, and refunds that are not: disputed, repeated or someone else's.",
        ))
    }
}

async fn start(
    init: impl AsyncFnOnce() -> anyhow::Result<Initialised> + Send + 'static,
) -> WebResult<Redirect> {
    let made =
        work::call(async || Ok(ProjectRef::at(init().await?.project.folder().into()))).await?;
    Ok(Redirect::to(&Step::next_for(&made).url(&made)))
}

async fn stripe_page() -> Page {
    let places = [
        (
            "twin",
            "On the twin",
            "A stand-in for Stripe's API on this machine. It needs no account.",
        ),
        (
            "local",
            "In test mode, in an account that only I use",
            "Each case makes test payments there.",
        ),
        (
            "staging",
            "In test mode, in an account that others use too",
            "Their changes are never blamed on the agent.",
        ),
    ];
    Page::new("Stripe refunds").body(html! {
        div.narrow {
            (heading("Stripe refunds", "Each case makes its own customer and payment, sends your agent a ticket, and reads what was refunded."))
            form.card method="post" action=(urls::url("packs/stripe")) {
                (choices("place", "Where do the cases run?", "twin", &places))
                div data-when="place" data-is="local staging" {
                    (field("key", "Test key").secret().required().example("sk_test_…")
                        .hint("Stored as the secret `STRIPE_TEST_KEY`, once Stripe has confirmed that it is in test mode."))
                }
                div.actions { button.primary { "Create the project" } }
            }
        }
    })
}

async fn start_stripe(form: FormData) -> WebResult<Redirect> {
    start(async move || {
        // The command would point it at another account, and this page never showed it.
        anyhow::ensure!(
            rigorrun_project::all()?
                .iter()
                .all(|it| rigorrun_project::id_of(it) != "stripe"),
            "The project `stripe` is here already. Change its connection on its System page."
        );
        let safety = match form.text("place") {
            "local" => Safety::Local,
            "staging" => Safety::Staging,
            _ => return stripe::init_twin(None),
        };
        stripe::init_test_mode(form.required("key")?.into(), safety, None).await
    })
    .await
}
