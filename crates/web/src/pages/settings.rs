//! The forms for a project's policy, its reset, and where its ports listen.

use anyhow::{Error, Result};
use axum::Router;
use axum::extract::State;
use axum::routing::post;
use maud::{Markup, html};
use rigorrun_app::settings::check_edit;
use rigorrun_project::Project;
use rigorrun_project::form_edit::{FormEdit, Part, Shape};
use serde_json::Value;

use crate::app::App;
use crate::error::{WebError, WebResult};
use crate::form::{Binding, FormData, choices, field, folded_unless, hidden};
use crate::parts::{Fragment, saved};
use crate::project::ProjectRef;

const POLICY: [Binding; 1] = [("policy", "", Shape::Text)];
const LISTEN: [Binding; 2] = [
    ("listen-address", "address", Shape::Text),
    ("listen-hosts", "hosts", Shape::List),
];
const RESET_COMMAND: [Binding; 1] = [("reset", "command", Shape::Words)];
const RESET_CALL: [Binding; 2] = [
    ("reset", "call", Shape::Text),
    ("reset-args", "args", Shape::Yaml("Its arguments")),
];

pub fn routes() -> Router<App> {
    Router::new()
        .route(
            "/system/policy",
            post(|project, form| save("policy", &POLICY, project, form)),
        )
        .route(
            "/system/listen",
            post(|project, form| save("listen", &LISTEN, project, form)),
        )
        .route("/system/reset", post(save_reset))
}

pub fn forms(chosen: &ProjectRef, project: &Project) -> Result<Markup> {
    Ok(html! {
        (policy(chosen, &project.edit(Part::Key("policy"))?))
        @if project.pack().is_none() { (reset(chosen, &project.edit(Part::Key("reset"))?, project.has_tools())) }
        (listen(chosen, &project.edit(Part::Key("listen"))?))
    })
}

fn policy(chosen: &ProjectRef, edit: &FormEdit) -> Markup {
    html! {
        section #policy.setting data-region {
            div { h2 { "Policy" } p.hint { "The rules in force are added to it." } }
            form method="post" action=(chosen.url("system/policy")) data-refresh data-forget {
                (hidden("version", &edit.version()))
                (field("policy", "What the agent is told with every ticket").prose().lines(4).filled(&FormData::of(edit, "", &POLICY)))
                button #save-policy { "Save the policy" }
                div.answer {}
            }
        }
    }
}

fn reset(chosen: &ProjectRef, edit: &FormEdit, has_tools: bool) -> Markup {
    let ways = [
        ("command", "A command", ""),
        ("call", "One of the system's tools", ""),
    ];
    let is_a_call = !edit.value("call").is_null();
    let values = FormData::of(
        edit,
        "",
        if is_a_call {
            &RESET_CALL
        } else {
            &RESET_COMMAND
        },
    );
    html! {
        section #reset.setting data-region {
            div { h2 { "Reset" } p.hint { "Puts the system back before each attempt. A case that uses existing rows needs one; a case that adds its own does not." } }
            form method="post" action=(chosen.url("system/reset")) data-refresh data-forget {
                (hidden("version", &edit.version()))
                @if has_tools || is_a_call {
                    div.inline-choices { (choices("way", "It is", if is_a_call { "call" } else { "command" }, &ways)) }
                }
                (field("reset", "What resets it").filled(&values).example("make reset-db").hint("A command runs without a shell. Left empty, nothing is reset."))
                div data-when="way" data-is="call" {
                    (field("reset-args", "Its arguments").lines(2).filled(&values).example("seed: demo").hint("One `name: value` on each line."))
                }
                button #save-reset data-busy="Checking" { "Save the reset" }
                div.answer {}
            }
        }
    }
}

fn listen(chosen: &ProjectRef, edit: &FormEdit) -> Markup {
    let values = FormData::of(edit, "", &LISTEN);
    html! {
        section #listen.setting data-region {
            div { h2 { "Ports" } p.hint { "The twins, the sinks, the proxy and the model port listen on 127.0.0.1." } }
            form method="post" action=(chosen.url("system/listen")) data-refresh data-forget {
                (hidden("version", &edit.version()))
                (folded_unless(!edit.is_new(), "The agent is in a container", html! {
                    div.fields-row {
                        (field("listen-address", "Also listen on").filled(&values).example("172.17.0.1").hint("An IP address of this machine. Whoever reaches it reaches those ports."))
                        (field("listen-hosts", "Host names to answer to").filled(&values).example("host.docker.internal").hint("Agents are given the first."))
                    }
                    button #save-listen { "Save the ports" }
                }))
                div.answer {}
            }
        }
    }
}

/// For settings that are valid, but that the system did not confirm. It may be down, or not set up yet.
pub fn unchecked(error: Error) -> WebError {
    let offer = html! { p { button.small name="anyway" value="yes" { "Save it anyway" } } };
    WebError::from(error.context("Not saved")).offering(offer)
}

/// Saves an edit whose tool or program exists, or any if the user insists.
pub async fn save_checked(
    app: &App,
    project: &ProjectRef,
    edit: FormEdit,
    form: &FormData,
) -> WebResult<Fragment> {
    let (idle, insists) = (app.require_idle(project), form.has("anyway"));
    let outcome = project.with_system(async move |project, watcher| {
        project.with_edit(&edit)?;
        let check = async {
            idle?;
            check_edit(project, &edit, watcher).await
        };
        if !insists && let Err(error) = check.await {
            return Ok(Err(unchecked(error)));
        }
        project.save_edit(&edit).map(Ok)
    });
    outcome.await?.0?;
    Ok(saved())
}

async fn save(
    key: &'static str,
    bindings: &'static [Binding],
    project: ProjectRef,
    form: FormData,
) -> WebResult<Fragment> {
    let outcome = project.with(move |project| {
        let mut edit = project.edit_as_seen(Part::Key(key), form.text("version"))?;
        form.apply(&mut edit, "", bindings)?;
        project.save_edit(&edit)
    });
    outcome.await?;
    Ok(saved())
}

async fn save_reset(
    State(app): State<App>,
    project: ProjectRef,
    form: FormData,
) -> WebResult<Fragment> {
    let typed = form.clone();
    let edit = project.with(move |project| {
        let mut edit = project.edit_as_seen(Part::Key("reset"), typed.text("version"))?;
        let (bindings, other_way): (&[Binding], _) = match typed.text("way") {
            "call" => (&RESET_CALL, "command"),
            _ => (&RESET_COMMAND, "call"),
        };
        typed.apply(&mut edit, "", bindings)?;
        edit.set(other_way, Value::Null);
        if typed.text("reset").is_empty() {
            edit.remove();
        }
        Ok(edit)
    });
    save_checked(&app, &project, edit.await?, &form).await
}
