//! The Stripe pack's page, which asks where its cases run, and its wiring check.

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use maud::{Markup, html};
use rigorrun_app::packs::stripe;
use rigorrun_packs::PackConfig;
use rigorrun_project::{Project, Safety};

use super::start;
use crate::app::App;
use crate::error::WebResult;
use crate::form::{FormData, choices, field};
use crate::layout::Page;
use crate::parts::heading;
use crate::urls;

pub fn routes() -> Router<App> {
    Router::new().route("/packs/stripe", get(stripe_page).post(start_stripe))
}

/// For the form that starts a run, if this is the pack's project.
pub fn canary_button(project: &Project) -> Option<Markup> {
    matches!(project.pack(), Some(PackConfig::Stripe(_))).then(|| {
        html! { button name="canary" value="yes" { "Check the wiring with one $1.00 refund" } }
    })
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
