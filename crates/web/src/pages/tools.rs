//! A form for each of a system's tools, made from its schema.

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use maud::{Markup, html};
use rigorrun_app::teach::during;
use rigorrun_app::teach::tools::{self, Parameter, Shape, Tool};
use rigorrun_judge::value::text_of;
use rigorrun_project::digest;
use rigorrun_report::text::{clipped, visible};

use crate::app::App;
use crate::error::{WebError, WebResult};
use crate::form::{Field, FormData, field, hidden};
use crate::parts::Fragment;
use crate::project::ProjectRef;

/// What the name of an argument's field starts with.
const ARGUMENT: &str = "argument:";
const MAX_DESCRIPTION_CHARS: usize = 400;
const MAX_ANSWER_CHARS: usize = 4000;

pub fn routes() -> Router<App> {
    Router::new().route("/teach/tools", get(list).post(call))
}

async fn list(State(app): State<App>, project: ProjectRef) -> WebResult<Fragment> {
    app.require_idle(&project)?;
    let ((mut tools, open), _) = project
        .with_system(async |it, watcher| Ok((tools::list(it, watcher).await?, during::open(it)?)))
        .await?;
    let demonstration = open.map(|it| it.id).unwrap_or_default();
    tools.sort_by_key(|tool| tool.only_reads);
    Ok(html! {
        @if tools.is_empty() { p.quiet { "The system offers no tools." } }
        @else { div.entries { @for (index, tool) in tools.iter().enumerate() { (form(&project, &demonstration, index, tool)) } } }
    }
    .into())
}

fn form(project: &ProjectRef, demonstration: &str, index: usize, tool: &Tool) -> Markup {
    html! {
        details {
            summary { code { (visible(&tool.name)) } @if tool.only_reads { span.end.quiet.small { "only reads" } } }
            form method="post" action=(project.url("teach/tools")) {
                (hidden("tool", &tool.name)) (hidden("demonstration", demonstration))
                @if tool.only_reads { (hidden("only-reads", "yes")) }
                p.hint { (visible(&clipped(&tool.description, MAX_DESCRIPTION_CHARS))) }
                @for (position, parameter) in tool.parameters.iter().enumerate() {
                    (argument(parameter).id(format!("tool-{index}-{position}")))
                }
                div.actions { button data-busy="Calling" { "Call it" } }
            }
        }
    }
}

fn field_name(parameter: &str) -> String {
    format!("{ARGUMENT}{parameter}")
}

fn argument(parameter: &Parameter) -> Field {
    let Parameter {
        name,
        description,
        is_required,
        shape,
    } = parameter;
    let label = if *is_required {
        name.clone()
    } else {
        format!("{name} (optional)")
    };
    let field = field(&field_name(name), &label).hint(clipped(description, MAX_DESCRIPTION_CHARS));
    let field = match shape {
        Shape::Text => field,
        Shape::Integer => field.example("a whole number"),
        Shape::Number => field.example("a number"),
        Shape::Json => field.lines(3).example("JSON"),
        Shape::OneOf(values) => {
            let values = [String::new()]
                .into_iter()
                .chain(values.iter().map(text_of));
            field.select(values.map(|it| (it.clone(), it)))
        }
    };
    if *is_required {
        field.required()
    } else {
        field
    }
}

async fn call(State(app): State<App>, project: ProjectRef, form: FormData) -> WebResult<Fragment> {
    app.require_idle(&project)?;
    // The same form, sent twice, is one call. Each "again" button makes it another form.
    let sent = digest(form.0.iter().flat_map(|(name, value)| [name, value]));
    if !form.has("only-reads") && !app.memory.calls.lock().await.insert(sent.clone()) {
        let again = html! { p { button.small name="again" value=(rigorrun_io::random::key(8)) { "Call it again" } } };
        let why = anyhow::anyhow!("You have made this very call already, so it was not repeated.");
        return Err(WebError::from(why).offering(again));
    }
    let called = project.with_system(async move |project, watcher| {
        during::require(project, Some(form.text("demonstration")))?;
        let argument = |(name, text): &(String, String)| {
            Some((name.strip_prefix(ARGUMENT)?.into(), text.clone()))
        };
        let typed = form.0.iter().filter_map(argument).collect();
        tools::call(project, form.raw("tool"), &typed, watcher).await
    });
    let called = called.await;
    if called.is_err() {
        // It never reached the system.
        app.memory.calls.lock().await.remove(&sent);
    }
    let (answer, _) = called?;
    let (tone, words) = if answer.is_error {
        ("fail", "The system refused")
    } else {
        ("plain", "The system answered")
    };
    Ok(html! {
        div class={ "notice " (tone) } role="status" {
            p { strong { (words) } }
            @if !answer.text.is_empty() { pre { (visible(&clipped(&answer.text, MAX_ANSWER_CHARS))) } }
        }
    }
    .into())
}
