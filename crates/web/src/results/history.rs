//! A project's runs, newest first. For runs on other pages, only the start time is read.

use axum::extract::Query;
use maud::{Markup, html};
use rigorrun_app::history::is_going;
use rigorrun_engine::records::{Headline, headline};
use rigorrun_judge::text::counted;
use rigorrun_record::Outcome;
use rigorrun_report::html::{badge, human, meter, moment, observational, words, worst_case};
use serde::Deserialize;

use super::Record;
use super::paging::Paged;
use crate::error::WebResult;
use crate::layout::{Page, Step};
use crate::project::{ProjectRef, url_encode};
use crate::work;

const PAGE: usize = 20;

#[derive(Deserialize)]
pub struct Params {
    page: Option<usize>,
    /// A run that is ticked already, and stays so from page to page.
    with: Option<String>,
}

pub async fn page(project: ProjectRef, Query(params): Query<Params>) -> WebResult {
    work::call(async move || {
        let records = match Record::all(&project) {
            Ok(records) => records,
            Err(problem) => return Ok(Err(problem)),
        };
        let body = html! {
            div.cluster.apart {
                h1 { "Runs" }
                @if !records.is_empty() { a.button.primary href=(Step::Run.url(&project)) { "New run" } }
            }
            @if records.is_empty() { (empty(&project)) } @else { (list(&project, &records, &params)) }
        };
        Ok(Ok(Page::new("Runs").within(&project, Step::Runs).body(body)))
    })
    .await?
}

fn empty(project: &ProjectRef) -> Markup {
    html! {
        section.empty {
            strong { "No runs yet" }
            p { "Each run is kept here, whether it was started on these pages or in a terminal." }
            a.button.primary href=(Step::Run.url(project)) { "Start the first run" }
        }
    }
}

fn list(project: &ProjectRef, records: &[Record], params: &Params) -> Markup {
    let paged = Paged::of(records, PAGE, params.page);
    let with = params
        .with
        .as_ref()
        .filter(|id| records.iter().any(|it| it.id == **id));
    let kept = with.map_or(String::new(), |id| format!("&with={}", url_encode(id)));
    html! {
        p.lede { (counted(records.len(), "run")) ", newest first." }
        form method="get" action=(project.url("runs/compare")) {
            @if let Some(id) = with {
                input type="hidden" name="run" value=(id);
                p.notice.info { "Tick the run to compare with " code { (words(id)) } ", on any page. " a href="?" { "Cancel" } }
            }
            table.table.run-list {
                thead { tr {
                    th scope="col" { span.unseen { "Compare" } }
                    th scope="col" { "Started" } th scope="col" { "Agent" }
                    th scope="col" { "Verdict" } th scope="col" { "Cases" }
                } }
                tbody { @for record in paged.items { @match headline(&record.path) {
                    Ok(headline) => (row(record, &headline, with == Some(&record.id))),
                    Err(error) => tr {
                        td {}
                        th scope="row" { code { (words(&record.id)) } }
                        td colspan="3" { span.badge.plain { "unreadable" } " " span.quiet.small { (words(&format!("{error:#}"))) } }
                    },
                } } }
            }
            @if records.len() > 1 {
                p.cluster { button { "Compare" } span.hint { "Tick two runs to see them side by side, or one to choose the other from any page." } }
            }
        }
        (paged.pager("runs", |page| format!("?page={page}{kept}")))
    }
}

fn row(
    record: &Record,
    Headline {
        start,
        score,
        has_ended,
    }: &Headline,
    is_ticked: bool,
) -> Markup {
    let is_going = (!has_ended || score.outcome == Outcome::Interrupted) && is_going(&record.path);
    let remarks = [
        (!has_ended && !is_going).then(|| "killed".to_owned()),
        (score.outcome == Outcome::Interrupted && !is_going).then(|| "cancelled".into()),
        (score.outcome == Outcome::Broken && !is_going)
            .then(|| "rigorrun could not run it all".into()),
        (start.shard.as_ref().map(|it| format!("shard {}", it.part)))
            .or(start.subset.then(|| "a subset".into())),
        (start.repeat > 1).then(|| format!("{} attempts a case", start.repeat)),
    ];
    let remarks: Vec<String> = remarks.into_iter().flatten().collect();
    html! {
        tr {
            td { input type="checkbox" name="run" value=(record.id) checked[is_ticked] disabled[is_ticked || is_going] aria-label={ "Compare run " (words(&record.id)) }; }
            th scope="row" { a href=(record.url()) { (moment(&start.started)) } br; code.quiet { (words(&record.id)) } }
            td { (words(&start.agent)) @if start.is_worst_case() { " " (worst_case()) } }
            td {
                @if is_going { span.badge.info { "running" } } @else { (badge(score.verdict)) }
                @if score.is_observational { " " (observational()) }
                @if score.reviews > 0 { " " (human()) }
                @if !remarks.is_empty() { div.quiet.small { (remarks.join("; ")) } }
            }
            td {
                (score.passed) " of " (start.cases.len()) " passed"
                @if score.failed > 0 { ", " (score.failed) " failed" }
                @if !is_going { (meter([score.failed, score.undetermined, score.passed])) }
            }
        }
    }
}
