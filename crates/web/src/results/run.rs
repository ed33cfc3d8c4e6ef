//! One run: its verdict, its matrix, and a page of its cases, the worst first.

use std::cmp::Reverse;

use axum::extract::{Query, State};
use axum::http::header;
use axum::response::{Html, IntoResponse};
use maud::{Markup, html};
use rigorrun_engine::records::read_start;
use rigorrun_judge::text::counted;
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{CaseResult, Run, Summary};
use rigorrun_report::html::{self as views, Card, Links, words};
use rigorrun_report::reviews;
use serde::Deserialize;

use super::paging::{Paged, tabs};
use super::{Record, breadcrumbs};
use crate::app::App;
use crate::error::WebResult;
use crate::options;
use crate::project::url_encode;

const PAGE: usize = 50;
const MAX_OPEN: usize = 5;
/// How many records are searched for the same agent's previous run.
const MAX_RECORDS_SEARCHED: usize = 10;

pub const VERDICTS: [(&str, &str, Option<Verdict>); 4] = [
    ("All", "", None),
    ("Failed", "&verdict=fail", Some(Verdict::Fail)),
    (
        "Undetermined",
        "&verdict=undetermined",
        Some(Verdict::Undetermined),
    ),
    ("Passed", "&verdict=pass", Some(Verdict::Pass)),
];

/// The query parameter that filters by a verdict.
pub fn verdict_query(verdict: Option<Verdict>) -> &'static str {
    let found = VERDICTS.iter().find(|(.., it)| *it == verdict);
    found.map_or("", |(_, query, _)| query)
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Params {
    verdict: Option<Verdict>,
    cell: String,
    family: String,
    /// Part of a case's id or title.
    find: String,
    page: Option<usize>,
}

impl Params {
    /// The cell or the family, where one is asked for.
    fn group(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let both = [("cell", &self.cell), ("family", &self.family)];
        both.into_iter().filter(|(_, name)| !name.is_empty())
    }

    fn url(&self, verdict: Option<Verdict>, page: usize) -> String {
        let mut url = format!("?page={page}{}", verdict_query(verdict));
        for (name, value) in self.group().chain([("find", &self.find)]) {
            if !value.is_empty() {
                url += &format!("&{name}={}", url_encode(value));
            }
        }
        url + "#cases"
    }

    fn matching<'a>(&self, summary: &'a Summary) -> Vec<&'a CaseResult<'a>> {
        let find = self.find.trim().to_lowercase();
        let matches = |result: &&CaseResult| {
            let case = result.case;
            let mut names = case.title.iter().chain([&case.id]);
            (self.cell.is_empty() || case.cell.as_ref() == Some(&self.cell))
                && (self.family.is_empty()
                    || case
                        .variant
                        .as_ref()
                        .is_some_and(|it| it.family == self.family))
                && names.any(|name| name.to_lowercase().contains(&find))
        };
        summary.cases.iter().filter(matches).collect()
    }
}

pub async fn page(
    State(app): State<App>,
    record: Record,
    Query(params): Query<Params>,
) -> WebResult {
    record.with(move |record, run| {
        if record.is_going(run) {
            let going = super::resume::going(record, run, app.runs.is_running(&record.project.id));
            return Ok(record.page(format!("Run {}", record.id), html! { (breadcrumbs(&record.project, &[])) (going) }));
        }
        let (summary, records) = (run.summary(), Record::all(&record.project)?);
        let earlier = records.iter().skip_while(|it| it.id != record.id).skip(1);
        let earlier = earlier.take(MAX_RECORDS_SEARCHED).find(|it| {
            read_start(&it.path).is_ok_and(|start| {
                let is_a_trial = start.subset && start.command.is_empty();
                !is_a_trial && start.agent == run.start.agent && start.run != run.start.run && start.is_worst_case() == run.start.is_worst_case()
            })
        });
        let remedies = [
            ("allow", "Allow changes that are normal here", super::allow::section(record, run)),
            ("between-users", "Say that the agent acts for a whole tenant", super::allow::between_users(record, &summary)),
            ("waive", "Waive work that the agent is not meant to do", super::waive::section(record, run, &summary)),
        ];
        let remedies = Vec::from_iter(remedies.iter().filter(|(.., section)| !section.0.is_empty()));
        let body = html! {
            (breadcrumbs(&record.project, &[]))
            article {
                header {
                    div.cluster.apart {
                        h1 { (words(&run.start.agent)) }
                        span.cluster {
                            @if let Some(earlier) = earlier {
                                a.button.small href=(super::compare::url(earlier, record)) { "Compare with its run before" }
                            }
                            a.button.small href={ (record.url()) "/report.html" } download { "Download the report" }
                            a.button.small href={ (record.url()) "/masked.html" } download { "Download a masked copy" }
                        }
                    }
                    (views::outcome(run, &summary))
                    (legend(run, &summary))
                    @if !remedies.is_empty() {
                        p.notice.info.cluster { @for (id, words, _) in &remedies { a href={ "#" (id) } { (words) } } }
                    }
                    (next_step(record, run))
                }
                (views::picture(run, record))
                (views::matrix(&summary, record))
                @for (.., section) in &remedies { (section) }
                (views::families(&summary, record))
                (cases(record, run, &summary, &params))
                (views::method(run, &summary))
            }
        };
        Ok(record.page(format!("Run {}", record.id), body))
    })
    .await
}

fn legend(run: &Run, summary: &Summary) -> Markup {
    let attempts = summary
        .cases
        .iter()
        .filter(|it| it.verdict != Verdict::Pass)
        .filter_map(|it| it.worst());
    let findings = Vec::from_iter(
        attempts
            .take(PAGE)
            .map(|it| serde_json::json!(it.judgement).to_string()),
    );
    let notes = run
        .end
        .iter()
        .flat_map(|it| &it.notes)
        .chain(run.notes())
        .chain(&summary.why);
    let reasons = summary.untested.iter().map(|it| &it.why);
    options::legend(notes.chain(reasons).chain(&findings).map(String::as_str))
}

fn next_step(record: &Record, run: &Run) -> Markup {
    let mut waiting = reviews::waiting(run);
    html! {
        (super::resume::offer(record, run))
        @if let Some((case, number, _)) = waiting.next() {
            p.notice.info {
                (counted(waiting.count() + 1, "undetermined attempt")) " can be settled by a person who looks at the system. "
                a href=(record.attempt_url(case, number)) { "Start the review" }
            }
        }
    }
}

fn cases(record: &Record, run: &Run, summary: &Summary, params: &Params) -> Markup {
    let mut results = params.matching(summary);
    let has = |verdict: Option<Verdict>, result: &CaseResult| {
        verdict.is_none_or(|it| it == result.verdict)
    };
    let choices = VERDICTS.map(|(name, _, verdict)| {
        let count = results.iter().filter(|it| has(verdict, it)).count();
        (
            name,
            count,
            params.url(verdict, 1),
            verdict == params.verdict,
        )
    });
    results.retain(|it| has(params.verdict, it));
    results.sort_by_key(|it| Reverse((it.verdict, it.machine_verdict)));
    let paged = Paged::of(&results, PAGE, params.page);
    html! {
        section #cases {
            h2 { "Cases" @for (_, name) in params.group() { " of " code { (words(name)) } " " a.quiet.small href="?#cases" { "Show all" } } }
            div.run-filters.cluster.apart {
                (tabs("Cases by verdict", choices))
                form.cluster method="get" action="#cases" role="search" {
                    @for (key, name) in params.group() { input type="hidden" name=(key) value=(name); }
                    input type="search" name="find" value=(params.find) aria-label="Find a case by its id or title" placeholder="Id or title";
                    button { "Find" }
                }
            }
            @for (index, result) in paged.items.iter().enumerate() {
                (Card {
                    result,
                    start: &run.start,
                    anchor: None,
                    is_open: results.len() == 1 || (index < MAX_OPEN && result.verdict != Verdict::Pass),
                    actions: actions(record, run, result),
                })
            }
            @if results.is_empty() {
                div.empty { strong { "No case matches" } a href="?#cases" { "Show all " (counted(summary.cases.len(), "case")) } }
            }
            (paged.pager("cases", |page| params.url(params.verdict, page)))
        }
    }
}

fn actions(record: &Record, run: &Run, result: &CaseResult) -> Markup {
    let id = &result.case.id;
    html! {
        p.cluster {
            a.button.small href=(record.case(id)) {
                @if run.start.repeat > 1 { "All " (run.start.repeat) " attempts" } @else { "Open on its own page" }
            }
            @if let Some((number, _)) = reviews::waiting_in(run, id).next() {
                a.button.small href={ (record.attempt_url(id, number)) "#review" } { "Review" }
            }
        }
    }
}

pub async fn report(record: Record) -> WebResult<impl IntoResponse> {
    record.with(|record, run| Ok(download(record, run))).await
}

pub async fn masked_report(record: Record) -> WebResult<impl IntoResponse> {
    (record.with(|record, run| Ok(download(record, &run.masked())))).await
}

/// The file that `--report` writes. It is saved and not shown, since its styles are inline.
fn download(record: &Record, run: &Run) -> impl IntoResponse + use<> {
    let id = url_encode(&record.id);
    let ending = if run.is_masked() { "-masked" } else { "" };
    let name = format!("attachment; filename=\"rigorrun-{id}{ending}.html\"");
    let file = Html(rigorrun_report::html(std::slice::from_ref(run)));
    ([(header::CONTENT_DISPOSITION, name)], file)
}
