//! Two runs side by side, the earlier first.

use axum::extract::Query;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use rigorrun_app::{baseline, history};
use rigorrun_engine::records;
use rigorrun_record::Run;
use rigorrun_report::html::Pair;

use super::paging::Paged;
use super::{Record, breadcrumbs, discard};
use crate::error::WebResult;
use crate::layout::{Page, Step};
use crate::project::{ProjectRef, url_encode};
use crate::work;

const PAGE: usize = 25;

pub fn url(before: &Record, after: &Record) -> String {
    let [a, b] = [before, after].map(|record| url_encode(&record.id));
    after.project.url(&format!("runs/compare?run={a}&run={b}"))
}

pub async fn page(
    project: ProjectRef,
    Query(query): Query<Vec<(String, String)>>,
) -> WebResult<Response> {
    let given = |key| query.iter().filter(move |it| it.0 == key).map(|it| &it.1);
    let page = given("page").find_map(|number| number.parse().ok());
    let mut ids: Vec<&String> = given("run").collect();
    ids.sort();
    ids.dedup();
    let mut both = match ids[..] {
        [one, other] => [Record::find(&project, one)?, Record::find(&project, other)?],
        [only] => {
            let choose = project.url(&format!("runs?with={}", url_encode(only)));
            return Ok(Redirect::to(&choose).into_response());
        }
        _ => {
            let why = format!("A comparison takes two, and you ticked {}.", ids.len());
            return Ok(refusal(&project, "Tick two runs", &why).into_response());
        }
    };
    history::sort_newest_first(&mut both, |it| &it.path);
    let [after, before] = both;
    let [earlier, later] = [&before, &after].map(|record| {
        let path = record.path.clone();
        work::call(async move || records::read_single(&path))
    });
    let runs = [earlier.await?, later.await?];
    if baseline::ensure_comparable(Some(&runs[0]), &runs[1]).is_err() {
        let why =
            "One is a run of the worst case, which tests the tools, and the other tests the model.";
        return Ok(refusal(&project, "Tick two runs of one kind", why).into_response());
    }
    let show = async move || {
        let page = after.page("Two runs", body([&before, &after], runs.each_ref(), page));
        runs.into_iter().for_each(discard);
        Ok(page)
    };
    Ok(work::call(show).await?.into_response())
}

fn body([before, after]: [&Record; 2], runs: [&Run; 2], page: Option<usize>) -> Markup {
    let pair = Pair::new(runs, Some([before, after]));
    let differing = pair.differing();
    let paged = Paged::of(&differing, PAGE, page);
    html! {
        (breadcrumbs(&after.project, &[]))
        (pair.overview())
        section #cases {
            (pair.cases(paged.items))
            (paged.pager("cases", |page| format!("{}&page={page}#cases", url(before, after))))
        }
    }
}

fn refusal(project: &ProjectRef, advice: &str, why: &str) -> Page {
    Page::new("Two runs")
        .within(project, Step::Runs)
        .body(html! {
            (breadcrumbs(project, &[]))
            h1 { "Two runs side by side" }
            section.empty {
                strong { (advice) }
                p { (why) }
                a.button href=(Step::Runs.url(project)) { "Back to the runs" }
            }
        })
}
