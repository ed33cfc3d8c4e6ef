//! Two runs side by side, the earlier first.

use axum::extract::Query;
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use rigorrun_report::html::Pair;
use rigorrun_runner::review;

use super::paging::Paged;
use super::{Record, crumbs};
use crate::chosen::{Chosen, encoded};
use crate::layout::{Page, Step};
use crate::problem::Answer;

const PAGE: usize = 25;

pub fn url(before: &Record, after: &Record) -> String {
    let [a, b] = [before, after].map(|record| encoded(&record.id));
    after.project.url(&format!("runs/compare?run={a}&run={b}"))
}

pub async fn page(project: Chosen, Query(query): Query<Vec<(String, String)>>) -> Answer<Response> {
    let given = |key| query.iter().filter(move |it| it.0 == key).map(|it| &it.1);
    let page = given("page").find_map(|number| number.parse().ok());
    let mut ids: Vec<&String> = given("run").collect();
    ids.sort();
    ids.dedup();
    let (before, after) = match ids[..] {
        [before, after] => (before, after),
        [only] => {
            let choose = project.url(&format!("runs?with={}", encoded(only)));
            return Ok(Redirect::to(&choose).into_response());
        }
        _ => return Ok(not_two(&project, ids.len()).into_response()),
    };
    let (before, after) = (
        Record::find(&project, before)?,
        Record::find(&project, after)?,
    );
    after.with(move |after, later| {
        let earlier = review::open(&before.path)?;
        let pair = Pair::new([&earlier, later], Some([&before, after]));
        let differing = pair.differing();
        let paged = Paged::of(&differing, PAGE, page);
        let body = html! {
            (crumbs(&project, &[]))
            (pair.overview())
            section #cases {
                (pair.cases(paged.items))
                (paged.pager("cases", |page| format!("{}&page={page}#cases", url(&before, after))))
            }
        };
        Ok(after.page("Two runs", body).into_response())
    })
    .await
}

fn not_two(project: &Chosen, ticked: usize) -> Page {
    Page::new("Two runs")
        .within(project, Step::Runs)
        .body(html! {
            (crumbs(project, &[]))
            h1 { "Two runs side by side" }
            section.empty {
                strong { "Tick two runs" }
                p { "A comparison takes two, and you ticked " (ticked) "." }
                a.button href=(Step::Runs.url(project)) { "Back to the runs" }
            }
        })
}
