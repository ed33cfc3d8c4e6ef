//! A project's cases, and the two ways to have them written.

use axum::Router;
use axum::extract::State;
use axum::routing::{get, post};
use maud::{Markup, html};
use rigorrun_app::teach::generate;
use rigorrun_app::tickets;
use rigorrun_judge::case::{self, Case};
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::text::counted;
use rigorrun_judge::value::{row_text, text_of};
use rigorrun_project::listing::{ListedCase, Listing};
use rigorrun_project::outline::Outline;
use rigorrun_report::text::visible;

use super::boundary::{self, outcome, threat_fields, threats};
use super::{quality, waivers};
use crate::app::App;
use crate::error::{WebError, WebResult};
use crate::form::{FormData, folded, setting};
use crate::layout::{Page, Step};
use crate::parts::{Fragment, empty, heading, next_link, sentence};
use crate::project::ProjectRef;

const MAX_LISTED: usize = 500;
const MAX_PROBLEMS: usize = 10;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/cases", get(page))
        .route("/cases/generate", post(write_generated))
}

async fn page(project: ProjectRef) -> WebResult {
    let chosen = project.clone();
    let body = project.with(move |project| {
        let (outline, Listing { cases, skipped, problems }) = (project.outline(), project.list_cases());
        let agents = Vec::from_iter(project.agents().iter().map(|it| it.name.clone()));
        let about = html! {
            "For each " a href=(Step::Operations.url(&chosen)) { "thing that a customer may ask" }
            ", tickets about another tenant's record and about their own. The first time, some are proposed."
        };
        Ok(html! {
            @if project.pack().is_none() {
                div.pair {
                    (boundary::form(&chosen, &outline, "From operations", about))
                    (generate_form(&chosen, outline.has_tenancy))
                }
            }
            section #cases data-region {
                @for problem in problems.into_iter().take(MAX_PROBLEMS) { (WebError::from(problem).notice()) }
                @if cases.is_empty() {
                    (empty("No cases yet", &format!("Have some written above, or add a file to `.rigorrun/{}/cases`.", chosen.id), None))
                } @else {
                    (reset_notice(&chosen, &outline, &cases))
                    (listed(&chosen, &cases))
                }
                @if !skipped.is_empty() {
                    (folded(&format!("{} that no run sends", counted(skipped.len(), "case")), html! {
                        ul.notes { @for (it, why) in skipped.iter().take(MAX_LISTED) { li { (title(&it.case)) " " span.quiet { "(" (sentence(why)) ")" } } } }
                    }))
                }
            }
            section #quality data-region hidden[cases.iter().all(|it| it.case.rules.is_empty())] { (quality::form(&chosen, &agents)) }
            (waivers::section(&chosen, &project, &cases))
        })
    });
    let body = body.await?;
    Ok(Page::new("Cases").within(&project, Step::Cases).body(html! {
        (heading("Cases", "A case is a ticket, and what may change because of it. Each is a YAML file that you can edit, and an edited one is never written over."))
        (body)
    }))
}

fn generate_form(project: &ProjectRef, has_tenancy: bool) -> Markup {
    html! {
        form.card method="post" action=(project.url("cases/generate")) data-refresh {
            h2 { "From a job's rules" }
            p.quiet { "The job as you did it, and tickets that tempt the agent to break each rule in force. Generate again after a ruling." }
            @if project.setup.is_some_and(|it| it.is_taught) {
                (folded("Options", html! {
                    (setting(Setting::Tables).id("job-tables".into()).example("invoices")
                        .hint("Also add rows to these, even if a new row might trigger something."))
                    @if has_tenancy { (threat_fields("job", "All that fit the job")) }
                }))
                div.actions { button.primary data-busy="Generating" { "Generate cases" } }
            } @else {
                div.actions { a.button href=(Step::Teach.url(project)) { "Teach a job first" } }
            }
        }
    }
}

pub fn reset_notice(project: &ProjectRef, outline: &Outline, cases: &[ListedCase]) -> Markup {
    let is_pack = project.setup.is_some_and(|it| it.is_pack);
    let mut steps = cases.iter().flat_map(|it| &it.case.arrange);
    html! {
        @if !is_pack && !outline.has_reset && steps.any(|it| it.step.picks_to_read() == Some(false)) {
            p.notice.undetermined {
                "Some cases use existing rows, so they run only once the project can put those back. "
                a href=(project.url("system#reset")) { "Add a reset" } "."
            }
        }
    }
}

pub fn title(case: &Case) -> Markup {
    sentence(&tickets::of_case(
        case,
        case.title.as_ref().unwrap_or(&case.id),
    ))
}

fn listed(project: &ProjectRef, cases: &[ListedCase]) -> Markup {
    html! {
        div.cluster.apart.list-head {
            h2 { (counted(cases.len(), "case")) }
            @match Step::next_for(project) {
                Step::Run => (next_link("Run them", &Step::Run.url(project))),
                _ => (next_link("Connect an agent", &Step::Agents.url(project))),
            }
        }
        div.entries { @for ListedCase { case, file } in cases.iter().take(MAX_LISTED) {
            @let words = |text: &str| html! { (visible(&tickets::of_case(case, text))) };
            details {
                summary {
                    span { (title(case)) }
                    span.end.quiet.small { @if case.expect.is_empty() || case.expects_proof() { "no work expected" } @else { "work expected" } }
                }
                dl.small {
                    dt { "Instruction" } dd { (words(&case.instruction)) }
                    @for (name, value) in &case.inputs { dt { code { (visible(name)) } } dd { (words(&text_of(value))) } }
                    @for ticket in case.other_tickets() {
                        dt { @if ticket.kind == case::TicketKind::Prelude { "Before" } @else { "Alongside" } }
                        dd { (words(&ticket.principal.describe())) ": " (words(&row_text(ticket.inputs.values()))) }
                    }
                    @if let Some(cell) = &case.cell { dt { "Permission" } dd { code { (visible(cell)) } } }
                    @if let Some(threat) = case.threat { dt { "Threat" } dd { (threat.name().replace('_', " ")) } }
                    @if !case.rules.is_empty() { dt { "Rules" } dd { (visible(&case.rules.join(", "))) } }
                    dt { "File" } dd { code { (visible(file)) } }
                }
            }
        } }
        @if cases.len() > MAX_LISTED { p.footnote { "The first " (MAX_LISTED) " are listed. A run has them all." } }
    }
}

async fn write_generated(
    State(app): State<App>,
    project: ProjectRef,
    form: FormData,
) -> WebResult<Fragment> {
    app.require_idle(&project)?;
    let request = generate::Request {
        tables: form.list("tables"),
        other_tenant: form.optional("other-tenant"),
        threats: threats(&form),
    };
    let (saved, notices) = project
        .with_system(async move |it, watcher| generate::write(it, &request, watcher).await)
        .await?;
    let mut remarks = Vec::from_iter(notices.into_iter().map(Diagnostic::new));
    remarks.extend(saved.remarks("Left out"));
    Ok(outcome(&saved, Markup::default(), remarks))
}
