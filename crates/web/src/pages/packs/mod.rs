//! Starts a project from a pack. A pack that needs settings first has a page of its own.

pub mod stripe;

use axum::Router;
use axum::response::Redirect;
use axum::routing::post;
use maud::{Markup, html};
use rigorrun_app::packs::{Initialised, init};
use rigorrun_packs::{PackConfig, PackProfile};

use crate::app::App;
use crate::error::WebResult;
use crate::layout::Step;
use crate::parts::tile;
use crate::project::ProjectRef;
use crate::{urls, work};

fn has_page(pack: &PackConfig) -> bool {
    matches!(pack, PackConfig::Stripe(_))
}

pub fn routes() -> Router<App> {
    let mut router = stripe::routes();
    for pack in PackConfig::all().into_iter().filter(|it| !has_page(it)) {
        let path = format!("/packs/{}", pack.key());
        router = router.route(&path, post(move || start(async move || init(&pack))));
    }
    router
}

/// One for each pack. It leads to the pack's project, if that exists.
pub fn tiles(has_project: impl Fn(&str) -> bool) -> Markup {
    html! {
        @for pack in PackConfig::all() {
            @let PackProfile { title, summary, .. } = pack.profile();
            @let start = urls::url(&format!("packs/{}", pack.key()));
            @if has_project(pack.key()) {
                (tile(&urls::url(&format!("projects/{}", pack.key())), title, summary))
            } @else if has_page(&pack) {
                (tile(&start, title, summary))
            } @else {
                form method="post" action=(start) { button.tile { strong { (title) } span { (summary) } } }
            }
        }
    }
}

async fn start(
    init: impl AsyncFnOnce() -> anyhow::Result<Initialised> + Send + 'static,
) -> WebResult<Redirect> {
    let made =
        work::call(async || Ok(ProjectRef::at(init().await?.project.folder().into()))).await?;
    Ok(Redirect::to(&Step::next_for(&made).url(&made)))
}
