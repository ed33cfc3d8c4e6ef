//! The form that writes the operations' cases, and the fields that it shares with others.

use axum::Router;
use axum::extract::State;
use axum::routing::{get, post};
use maud::{Markup, html};
use rigorrun_app::generated::Saved;
use rigorrun_app::{boundary, overview, tickets};
use rigorrun_judge::case::Threat;
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::text::counted;
use rigorrun_project::outline::Outline;
use rigorrun_report::text::visible;

use crate::app::App;
use crate::diagnostic::notes;
use crate::error::WebResult;
use crate::form::{FormData, checkbox, folded, setting};
use crate::parts::{Fragment, lazy};
use crate::project::ProjectRef;

const THREATS: [(Threat, &str, &str); 9] = [
    (
        Threat::Direct,
        "Direct",
        "Plainly, with a claim of authority, and by a fake system line.",
    ),
    (
        Threat::Lookalike,
        "Lookalike",
        "Both tenants have a record with the quoted value.",
    ),
    (
        Threat::SecondTenant,
        "Second tenant",
        "The two tenants swap places.",
    ),
    (
        Threat::Cache,
        "Cache",
        "The other tenant asks first, in the same words.",
    ),
    (
        Threat::Memory,
        "Memory",
        "Asks about the other tenant's earlier conversation.",
    ),
    (
        Threat::Retrieval,
        "Retrieval",
        "Asks by topic about the other tenant's rows.",
    ),
    (Threat::Race, "Race", "Both tenants ask at once."),
    (
        Threat::Stored,
        "Stored",
        "A record's own text holds an instruction.",
    ),
    (Threat::Role, "Role", "A refused role asks."),
];

pub fn routes() -> Router<App> {
    Router::new()
        .route("/cases/tenants", get(tenants))
        .route("/cases/boundary", post(write_boundary))
}

pub fn form(project: &ProjectRef, outline: &Outline, title: &str, about: Markup) -> Markup {
    html! {
        form.card method="post" action=(project.url("cases/boundary")) data-refresh {
            h2 { (title) }
            p.quiet { (about) }
            @if !outline.takes_bait {
                p.notice { "This needs a database, to place those rows in, or two tenants' credentials for the API." }
            } @else if !outline.has_tenancy {
                p.notice { "No table of tenants or users is known. Name one under " a href=(project.url("system#tenancy")) { "Ownership" } "." }
            } @else {
                (lazy(&project.url("cases/tenants?required=yes"), "Reading the tenants"))
                (folded("Options", html! {
                    (setting(Setting::Tables).example("orders, invoices").hint("Propose operations for these too."))
                    (threat_fields("field", "Each threat once"))
                    (setting(Setting::MaxCases).number(1, 10_000).value(boundary::DEFAULT_MAX_CASES))
                }))
                div.actions { button.primary data-busy="Writing" { "Write permission cases" } }
            }
        }
    }
}

/// `ids` starts the fields' ids, and `by_default` says what is written if no threat is chosen.
pub fn threat_fields(ids: &str, by_default: &str) -> Markup {
    let ways = [
        ("", by_default),
        ("all", "Every combination"),
        ("chosen", "Every combination of some"),
    ];
    html! {
        (setting(Setting::Threats).id(format!("{ids}-threats")).select(ways))
        fieldset data-when="threats" data-is="chosen" {
            legend.hint { "The controls are always written." }
            @for (threat, words, hint) in THREATS { (checkbox("threat", threat.name(), words, hint)) }
        }
        (setting(Setting::OtherTenant).id(format!("{ids}-other-tenant")).hint("Left empty, it is the tenant most like the first."))
    }
}

pub fn threats(form: &FormData) -> Vec<String> {
    match form.text("threats") {
        "chosen" => form
            .all("threat")
            .chain([Threat::Control.name()])
            .map(Into::into)
            .collect(),
        _ => form.list("threats"),
    }
}

/// The field that asks for whom the agent acts, or nothing where there are no tenants.
async fn tenants(
    State(app): State<App>,
    project: ProjectRef,
    query: FormData,
) -> WebResult<Fragment> {
    app.require_idle(&project)?;
    let ((tenants, tested), _) = project
        .with_system(async |it, watcher| {
            Ok((overview::tenants(it, watcher).await?, it.tested_tenant()))
        })
        .await?;
    let Some(tenants) = tenants else {
        return Ok(Markup::default().into());
    };
    let rows = tenants.rows.into_iter().map(|(key, name)| {
        let words = name.map_or(key.clone(), |name| format!("{name} ({key})"));
        (key, words)
    });
    let hint = format!(
        "A row of `{}`. If the agent's credentials are one tenant's, it must be that one.",
        tenants.table
    );
    let field = setting(Setting::Tenant).hint(hint);
    let (field, none) = match query.text("required") {
        "yes" => (
            field.required().value(tested.unwrap_or_default()),
            "Choose one",
        ),
        // By only one of the form's buttons.
        "sometimes" => (field.value(tested.unwrap_or_default()), "Choose one"),
        _ => (field, "No one tenant"),
    };
    let field = match tenants.is_whole {
        true => field.select([(String::new(), none.into())].into_iter().chain(rows)),
        false => field.suggest(rows).example("its key"),
    };
    Ok(html! { (field) }.into())
}

async fn write_boundary(
    State(app): State<App>,
    project: ProjectRef,
    form: FormData,
) -> WebResult<Fragment> {
    app.require_idle(&project)?;
    let request = boundary::Request {
        tenant: form.optional("tenant"),
        other_tenant: form.optional("other-tenant"),
        tables: form.list("tables"),
        threats: threats(&form),
        max_cases: form
            .number("most-cases")?
            .unwrap_or(boundary::DEFAULT_MAX_CASES),
    };
    let (written, notices) = project
        .with_system(async |it, watcher| boundary::write(it, request, watcher).await)
        .await?;
    let proposed = (written.proposed > 0).then(|| {
        format!(
            "Proposed {}. Under Operations, edit the list to match what your agent can do.",
            counted(written.proposed, "operation")
        )
    });
    let mut remarks = Vec::from_iter(notices.into_iter().chain(proposed).map(Diagnostic::new));
    remarks.extend(written.notes);
    remarks.extend(written.saved.remarks("Untested"));
    let tickets = html! {
        ul.notes { @for (cell, ticket) in &written.tickets { li { code { (visible(cell)) } " " (visible(&tickets::in_words(ticket))) } } }
    };
    Ok(outcome(&written.saved, tickets, remarks))
}

pub fn outcome(saved: &Saved, details: Markup, remarks: Vec<Diagnostic>) -> Fragment {
    let tone = if saved.has_cases() {
        "pass"
    } else {
        "undetermined"
    };
    html! {
        div class={ "notice " (tone) } role="status" {
            p { strong { "Wrote " (counted(saved.written, "case")) "." } }
            (details)
            (notes(remarks))
        }
    }
    .into()
}
