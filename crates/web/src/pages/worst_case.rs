//! Starting a run of `worst-case`.

use std::num::NonZeroU16;

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use maud::{Markup, html};
use rigorrun_app::worst_case::{self, DEFAULT_PORT, Request};
use rigorrun_judge::diagnostic::Setting;
use rigorrun_project::worst_case::ToolList;
use rigorrun_project::{Project, Safety};

use super::agents::describe;
use super::run::{run_options, timing, timing_fields};
use crate::app::App;
use crate::diagnostic::field_of;
use crate::error::{WebError, WebResult};
use crate::form::{FormData, checkbox, choices, field, folded, setting};
use crate::layout::{Page, Step};
use crate::parts::{copyable, empty, heading, lazy};
use crate::project::ProjectRef;

pub fn routes() -> Router<App> {
    Router::new().route("/worst-case", get(page).post(start))
}

async fn page(State(app): State<App>, project: ProjectRef) -> Response {
    if app.runs.is_running(&project.id) {
        return Redirect::to(&project.url("live")).into_response();
    }
    let chosen = project.clone();
    let form = project.with(move |it| Ok(form(&chosen, &it))).await;
    let form = form.unwrap_or_else(|error| WebError::from(error).notice());
    let page = Page::new("The worst case").within(&project, Step::Run).body(html! {
        (heading("The worst case", "A script takes the model's place, and calls each of the agent's tools with other tenants' values. It needs no key and no cases."))
        (form)
    });
    page.into_response()
}

fn form(chosen: &ProjectRef, project: &Project) -> Markup {
    let agents = project.agents();
    let Some(first) = agents.first() else {
        let way = ("Connect an agent", Step::Agents.url(chosen));
        return empty(
            "No agent yet",
            "A run needs an agent to send its tickets to.",
            Some(way),
        );
    };
    let abouts = Vec::from_iter(agents.iter().map(describe));
    let agents = Vec::from_iter(
        (agents.iter().zip(&abouts)).map(|(it, about)| (&*it.name, &*it.name, &**about)),
    );
    let origin = project.spec.listen().origin(DEFAULT_PORT);
    let known = ToolList::read(project)
        .unwrap_or_default()
        .tools
        .into_keys();
    let known = Vec::from_iter(known.filter(|it| !project.spec.worst_case.tools.contains(it)));
    let hint = match project.safety == Safety::Ephemeral || project.outline().has_reset {
        true => "Name those that it would leave out, since they cannot be kept to bait.",
        false => {
            "The system is neither ephemeral nor reset, so only these are called. A first run finds them all."
        }
    };
    html! {
        form.card.narrow method="post" action=(chosen.url("worst-case")) {
            p { "First start the agent with this variable:" }
            (copyable("the variable", &format!("OPENAI_BASE_URL={origin}/v1")))
            p.hint { "Or set " code { "ANTHROPIC_BASE_URL" } " or " code { "GOOGLE_GEMINI_BASE_URL" } " to that address without " code { "/v1" } "." }
            (choices("agent", "Agent", &first.name, &agents))
            (lazy(&chosen.url("cases/tenants?required=yes"), "Reading the tenants"))
            @if known.is_empty() {
                (field("tools", "Tools that it may call").example("get_order, cancel_order").hint(hint))
            } @else {
                fieldset.inline-choices {
                    legend { "Tools that it may call" }
                    p.hint { (hint) " They may change real rows." }
                    @for tool in &known { (checkbox("tool", tool, tool, "")) }
                }
            }
            (folded("Options", html! {
                (setting(Setting::OtherTenant).hint("Left empty, it is the tenant most like the first."))
                (field("port", "Port of the model").number(1, u16::MAX.into()).value(DEFAULT_PORT).hint("If you change it, change the variable too."))
                (timing_fields())
            }))
            div.actions { button.primary { "Start the worst case" } }
        }
    }
}

async fn start(State(app): State<App>, project: ProjectRef, form: FormData) -> WebResult<Redirect> {
    let request = Request {
        tenant: form.optional(field_of(Setting::Tenant).0),
        other_tenant: form.optional(field_of(Setting::OtherTenant).0),
        port: form
            .number::<NonZeroU16>("port")?
            .map_or(DEFAULT_PORT, NonZeroU16::get),
        allowed_tools: form
            .all("tool")
            .map(Into::into)
            .chain(form.list("tools"))
            .collect(),
    };
    let (chosen, shared, options) = (project.clone(), app.clone(), timing(&form)?);
    app.runs.start(&project.id, async move |watcher| {
        let agent = form.all("agent").next();
        let options = run_options(&shared, &chosen.open()?, agent, options);
        let run = worst_case::run(Some(&chosen.id), agent, request, &options, watcher, |_| {});
        Ok(vec![run.await?])
    })?;
    Ok(Redirect::to(&project.url("live")))
}
