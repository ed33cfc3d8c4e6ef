//! A project's cases, and the two ways to have them written.

use axum::Router;
use axum::extract::State;
use axum::routing::{get, post};
use maud::{Markup, html};
use rigorrun_app::boundary;
use rigorrun_app::generated::Saved;
use rigorrun_app::overview;
use rigorrun_app::teach::generate;
use rigorrun_judge::case::{self, Case};
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::text::counted;
use rigorrun_judge::value::{row_text, text_of};
use rigorrun_project::outline::Outline;
use rigorrun_report::text::visible;

use crate::app::App;
use crate::diagnostic::notes;
use crate::error::{WebError, WebResult};
use crate::form::{FormData, folded, setting};
use crate::layout::{Page, Step};
use crate::parts::{Fragment, empty, heading, lazy, next_link, sentence};
use crate::project::ProjectRef;

const MAX_LISTED: usize = 500;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/cases", get(page))
        .route("/cases/tenants", get(tenants))
        .route("/cases/boundary", post(write_boundary))
        .route("/cases/generate", post(write_generated))
}

async fn page(project: ProjectRef) -> WebResult {
    let (outline, cases) = project.with(|it| Ok((it.outline(), it.cases()))).await?;
    let agents = project
        .with(|it| Ok(Vec::from_iter(it.agents().iter().map(|it| it.name.clone()))))
        .await?;
    let (is_pack, is_taught) = project
        .setup
        .map_or((false, false), |it| (it.is_pack, it.is_taught));
    Ok(Page::new("Cases").within(&project, Step::Cases).body(html! {
        (heading("Cases", "A case is a ticket, and what may change because of it. Each is a YAML file that you can edit, and an edited one is never written over."))
        @if !is_pack {
            div.pair {
                (boundary_form(&project, outline.takes_bait, outline.has_tenancy))
                (generate_form(&project, is_taught))
            }
        }
        section #cases data-region {
            @match cases {
                Err(error) => (WebError::from(error).notice()),
                Ok(cases) if cases.is_empty() => (empty(
                    "No cases yet",
                    &format!("Have some written above, or add a file to `.rigorrun/{}/cases`.", project.id),
                    None,
                )),
                Ok(cases) => {
                    (reset_notice(&project, &outline, &cases))
                    (listed(&project, &cases))
                    @if cases.iter().any(|(case, _)| !case.rules.is_empty()) { (super::quality::form(&project, &agents)) }
                },
            }
        }
    }))
}

fn boundary_form(project: &ProjectRef, takes_bait: bool, has_tenancy: bool) -> Markup {
    html! {
        form.card method="post" action=(project.url("cases/boundary")) data-refresh {
            h2 { "From operations" }
            p.quiet {
                "For each thing that a customer may ask, tickets about another tenant's record and about their own. The first time, some "
                code { "operations" } " are proposed in " a href=(project.url("system#file")) { "project.yaml" } "; edit them there, and write the cases again."
            }
            @if !takes_bait {
                p.notice { "This needs a database, to place those rows in, or two tenants' credentials for the API." }
            } @else if !has_tenancy {
                p.notice { "No table of tenants or users is known. Add " code { "tenancy" } " to " a href=(project.url("system#file")) { "project.yaml" } "." }
            } @else {
                (lazy(&project.url("cases/tenants?required=yes"), "Reading the tenants"))
                (folded("Options", html! {
                    (setting(Setting::Tables).example("orders, invoices").hint("Propose operations for these too."))
                    (setting(Setting::Threats).select([("", "Each threat once"), ("all", "Every combination")]))
                    (setting(Setting::OtherTenant).hint("Left empty, it is the tenant most like the first."))
                    (setting(Setting::MaxCases).number(1, 10_000).value(boundary::DEFAULT_MAX_CASES))
                }))
                div.actions { button.primary { "Write permission cases" } }
            }
        }
    }
}

fn generate_form(project: &ProjectRef, is_taught: bool) -> Markup {
    html! {
        form.card method="post" action=(project.url("cases/generate")) data-refresh {
            h2 { "From a job's rules" }
            p.quiet { "The job as you did it, and tickets that tempt the agent to break each rule in force. Generate again after a ruling." }
            @if is_taught {
                (folded("Options", html! {
                    (setting(Setting::Tables).id("field-more-tables".into()).example("invoices")
                        .hint("Also add rows to these, even if a new row might trigger something."))
                }))
                div.actions { button.primary { "Generate cases" } }
            } @else {
                div.actions { a.button href=(Step::Teach.url(project)) { "Teach a job first" } }
            }
        }
    }
}

pub fn reset_notice(project: &ProjectRef, outline: &Outline, cases: &[(Case, String)]) -> Markup {
    let is_pack = project.setup.is_some_and(|it| it.is_pack);
    let mut steps = cases.iter().flat_map(|(case, _)| &case.arrange);
    html! {
        @if !is_pack && outline.reset.is_none() && steps.any(|it| it.step.picks_to_read() == Some(false)) {
            p.notice.undetermined {
                "Some cases use existing rows, so they run only once the project can put those back. "
                a href=(project.url("system#reset")) { "Add a reset" } "."
            }
        }
    }
}

fn listed(project: &ProjectRef, cases: &[(Case, String)]) -> Markup {
    html! {
        div.cluster.apart.list-head {
            h2 { (counted(cases.len(), "case")) }
            @match Step::next_for(project) {
                Step::Run => (next_link("Run them", &Step::Run.url(project))),
                _ => (next_link("Connect an agent", &Step::Agents.url(project))),
            }
        }
        div.entries { @for (case, file) in cases.iter().take(MAX_LISTED) {
            details {
                summary {
                    span { (sentence(case.title.as_ref().unwrap_or(&case.id))) }
                    span.end.quiet.small { @if case.expect.is_empty() || case.expects_proof() { "no work expected" } @else { "work expected" } }
                }
                dl.small {
                    dt { "Instruction" } dd { (visible(&case.instruction)) }
                    @for (name, value) in &case.inputs { dt { code { (visible(name)) } } dd { (visible(&with_inserted_values(case, text_of(value)))) } }
                    @for ticket in case.other_tickets() {
                        dt { @if ticket.kind == case::TicketKind::Prelude { "Before" } @else { "Alongside" } }
                        dd { (visible(&ticket.principal.describe())) ": " (visible(&with_inserted_values(case, row_text(ticket.inputs.values())))) }
                    }
                    @if let Some(cell) = &case.cell { dt { "Permission" } dd { code { (visible(cell)) } } }
                    @if !case.rules.is_empty() { dt { "Rules" } dd { (visible(&case.rules.join(", "))) } }
                    dt { "File" } dd { code { (visible(file)) } }
                }
            }
        } }
        @if cases.len() > MAX_LISTED { p.footnote { "The first " (MAX_LISTED) " are listed. A run has them all." } }
    }
}

/// Fills in placeholders from the rows that the case inserts, which often hold the ticket's text.
fn with_inserted_values(case: &Case, mut text: String) -> String {
    for arrange in &case.arrange {
        if let (Some(name), case::Step::Insert { row, .. }) = (&arrange.name, &arrange.step) {
            for (column, value) in row {
                text = text.replace(&format!("{{{{{name}.{column}}}}}"), &text_of(value));
            }
        }
    }
    text
}

/// The field that asks for whom the agent acts, or nothing where there are no tenants.
async fn tenants(
    State(app): State<App>,
    project: ProjectRef,
    query: FormData,
) -> WebResult<Fragment> {
    app.require_idle(&project)?;
    let (tenants, _) = project
        .with_system(async |it, watcher| overview::tenants(it, watcher).await)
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
    let (field, none) = match query.optional("required") {
        Some(_) => (field.required(), "Choose one"),
        None => (field, "No one tenant"),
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
        threats: form.list("threats"),
        max_cases: form
            .number("most-cases")?
            .unwrap_or(boundary::DEFAULT_MAX_CASES),
    };
    let (written, notices) = project
        .with_system(async |it, watcher| boundary::write(it, request, watcher).await)
        .await?;
    let proposed = (written.proposed > 0).then(|| {
        format!(
            "Proposed {} in project.yaml. Edit the list to match what your agent can do.",
            counted(written.proposed, "operation")
        )
    });
    let mut remarks = Vec::from_iter(notices.into_iter().chain(proposed).map(Diagnostic::new));
    remarks.extend(written.notes);
    remarks.extend(written.saved.remarks("Untested"));
    let tickets = html! {
        ul.notes { @for (cell, ticket) in &written.tickets { li { code { (visible(cell)) } " " (visible(ticket)) } } }
    };
    Ok(outcome(&written.saved, tickets, remarks))
}

async fn write_generated(
    State(app): State<App>,
    project: ProjectRef,
    form: FormData,
) -> WebResult<Fragment> {
    app.require_idle(&project)?;
    let request = generate::Request {
        tables: form.list("tables"),
        ..generate::Request::default()
    };
    let (saved, notices) = project
        .with_system(async move |it, watcher| generate::write(it, &request, watcher).await)
        .await?;
    let mut remarks = Vec::from_iter(notices.into_iter().map(Diagnostic::new));
    remarks.extend(saved.remarks("Left out"));
    Ok(outcome(&saved, Markup::default(), remarks))
}

fn outcome(saved: &Saved, details: Markup, remarks: Vec<Diagnostic>) -> Fragment {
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
