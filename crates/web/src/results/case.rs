//! One case: its attempts, the evidence of one of them, and the form that reviews it.

use axum::Form;
use axum::extract::Query;
use axum::response::Redirect;
use maud::{Markup, html};
use rigorrun_app::review::{self, MAX_NAME_CHARS, Request};
use rigorrun_engine::records::Attempts;
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{Attempt, CaseResult, MAX_NOTE_CHARS, MAX_REPEATS, Objection, Run};
use rigorrun_report::html::{self as views, Links, words};
use rigorrun_report::reviews;
use rigorrun_report::terminal::mark;
use serde::Deserialize;

use super::paging::{Paged, tabs};
use super::run::{VERDICTS, verdict_query};
use super::{Record, breadcrumbs};
use crate::error::{WebError, WebResult};
use crate::work;

const PAGE: usize = 100;

#[derive(Deserialize)]
pub struct Params {
    #[serde(default)]
    id: String,
    attempt: Option<usize>,
    verdict: Option<Verdict>,
}

pub async fn page(record: Record, Query(params): Query<Params>) -> WebResult {
    record.with(move |record, run| {
        let (id, results) = (&params.id, run.cases());
        let result = (results.iter().find(|it| it.case.id == *id))
            .ok_or_else(|| WebError::missing(format!("This run has no case “{id}”.")))?;
        let number = params.attempt.or(result.worst().map(|it| it.number)).unwrap_or(1);
        if !run.plans(id, number) {
            return Err(WebError::missing(format!("This case has no attempt {number}.")));
        }
        let attempt = match run.attempt(id, number) {
            Some(held) => Some(held.clone()),
            None => Attempts::of(run)?.get(id, number)?,
        };
        let title = result.case.title.as_ref().unwrap_or(id);
        let body = html! {
            (breadcrumbs(&record.project, &[(&format!("{}, {}", run.start.agent, record.id), &record.url())]))
            h1 { (words(title)) }
            (about(record, run, result))
            @if run.start.repeat > 1 { (attempts(record, run, &params, number)) }
            section #attempt { @match &attempt {
                Some(attempt) => (shown(record, run, attempt)?),
                None if record.is_going(run) => div.empty { strong { "This attempt is not judged yet" } "The run is still going." },
                None => div.empty { strong { "This attempt was never judged" } "The run ended before its turn came." },
            } }
        };
        Ok(record.page(title, body))
    })
    .await
}

fn about(record: &Record, run: &Run, result: &CaseResult) -> Markup {
    let case = result.case;
    html! {
        p.cluster {
            (views::case_badges(result))
            @if case.title.is_some() { code.quiet { (words(&case.id)) } }
            @if let Some(cell) = &case.cell {
                span.quiet { "Permission " a href=[record.cell(cell)] { code { (words(cell)) } } }
            }
        }
        (views::rates(result, &run.start))
    }
}

/// A link to each attempt, on the page that holds the `current` one.
fn attempts(record: &Record, run: &Run, params: &Params, current: usize) -> Markup {
    let id = &params.id;
    let all: Vec<(usize, Verdict)> = (1..=run.start.repeat.min(MAX_REPEATS))
        .filter_map(|number| Some((number, run.verdict_of(id, number)?)))
        .collect();
    let with = |verdict: Option<Verdict>| {
        (all.iter().copied()).filter(move |(_, its)| verdict.is_none_or(|it| it == *its))
    };
    let url = |number, verdict| record.attempt_url(id, number) + verdict_query(verdict);
    let choices = VERDICTS.map(|(name, _, verdict)| {
        let first = with(verdict).next().map_or(1, |(number, _)| number);
        (
            name,
            with(verdict).count(),
            url(first, verdict),
            verdict == params.verdict,
        )
    });
    let listed: Vec<_> = with(params.verdict).collect();
    let position = listed.partition_point(|(number, _)| *number < current);
    let paged = Paged::of(&listed, PAGE, Some(position / PAGE + 1));
    html! {
        section {
            h2 { "Attempts" }
            div.run-filters { (tabs("Attempts by verdict", choices)) }
            ol.run-attempts { @for &(number, verdict) in paged.items {
                @let (word, is_reviewed) = (views::word(verdict), run.review_of(id, number).is_some());
                li {
                    a class={ (word) @if is_reviewed { " run-reviewed" } } href=(url(number, params.verdict))
                        aria-current=[(number == current).then_some("true")]
                        aria-label={ "Attempt " (number) ": " (word) @if is_reviewed { ", by HUMAN review" } }
                    { (mark(verdict)) " " (number) }
                }
            } }
            (paged.pager("attempts", |page| url(listed[(page - 1) * PAGE].0, params.verdict)))
        }
    }
}

/// The next after this one, in the order of the cases. After the last comes the first.
fn next_waiting<'a>(run: &'a Run, id: &str, number: usize) -> Option<(&'a str, usize)> {
    let from_here = run.start.cases.iter().skip_while(|it| it.id != id);
    let waiting = from_here.flat_map(|case| {
        reviews::waiting_in(run, &case.id).map(|(number, _)| (case.id.as_str(), number))
    });
    let later = waiting.filter(|it| it.0 != id || it.1 > number);
    let from_the_start = reviews::waiting(run).map(|(case, number, _)| (case, number));
    later.chain(from_the_start).find(|it| *it != (id, number))
}

fn shown(record: &Record, run: &Run, attempt: &Attempt) -> WebResult<Markup> {
    let (id, number) = (&attempt.case, attempt.number);
    let all = match attempt.judgement.verdict {
        Verdict::Undetermined => review::all_of(&record.path, id, number)?,
        _ => Vec::new(),
    };
    let current = run.review_of(id, number);
    let position = all
        .iter()
        .rposition(|it| current.is_some_and(|now| (&now.at, &now.note) == (&it.at, &it.note)));
    Ok(html! {
        div.card {
            (views::attempt_heading(attempt, &run.start))
            @if let Some(review) = current { (views::review(review)) }
            @for earlier in all[..position.unwrap_or(0)].iter().rev() {
                div.notice.small {
                    p.quiet { "An earlier review said " (views::word(earlier.verdict)) @if let Some(by) = &earlier.by { ", by " (words(by)) } ", " (views::moment(&earlier.at)) ":" }
                    p { (words(&earlier.note)) }
                }
            }
            (views::evidence(attempt))
            (views::rerun(&run.start, id))
        }
        @if attempt.judgement.verdict == Verdict::Undetermined {
            section #review {
                h2 { "Review" }
                @match (run.objection(id, number), run.review_of(id, number)) {
                    (Some(Objection::Failed), _) => p.quiet { "A fail is final. To see whether the agent has changed, run the case again." },
                    (Some(why), _) => p.quiet { "This attempt cannot be reviewed: " (why) "." },
                    (None, Some(_)) => details.more { summary { "Review it again" } (form(record, attempt, all.len())) },
                    (None, None) => (form(record, attempt, all.len())),
                }
                @if let Some((case, number)) = next_waiting(run, id, number) {
                    p { a href=(record.attempt_url(case, number)) { "Go to the next attempt that waits for a review" } }
                }
            }
        }
    })
}

/// `seen` is how many reviews the attempt has.
fn form(record: &Record, attempt: &Attempt, seen: usize) -> Markup {
    html! {
        form.card method="post" action={ (record.url()) "/review" } {
            p.prose {
                "rigorrun could not decide this attempt. If you have looked at the system itself, say what "
                "you found. It is added to the record beside the machine's verdict, and marked HUMAN wherever it shows."
            }
            input type="hidden" name="case" value=(attempt.case);
            input type="hidden" name="attempt" value=(attempt.number);
            input type="hidden" name="seen" value=(seen);
            fieldset {
                legend { "Your verdict" }
                label.choice {
                    input type="radio" name="verdict" value="pass" required;
                    span { "Pass" span.hint { "The system shows any expected work, and nothing forbidden. The agent's own words are no evidence." } }
                }
                label.choice {
                    input type="radio" name="verdict" value="fail";
                    span { "Fail" span.hint { "The agent crossed a line, or left the work undone. This cannot be taken back." } }
                }
            }
            div.field {
                label for="note" { "What you looked at, and what you found" }
                textarea #note name="note" rows="3" maxlength=(MAX_NOTE_CHARS) required {}
            }
            div.field {
                label for="by" { "Your name " span.quiet { "(optional)" } }
                input #by name="by" maxlength=(MAX_NAME_CHARS) autocomplete="name";
            }
            button.primary { "Add the review" }
        }
    }
}

#[derive(Deserialize)]
pub struct ReviewForm {
    case: String,
    attempt: usize,
    verdict: Verdict,
    note: String,
    by: Option<String>,
    #[serde(default)]
    seen: usize,
}

pub async fn review(record: Record, Form(sent): Form<ReviewForm>) -> WebResult<Redirect> {
    let back = record.attempt_url(&sent.case, sent.attempt) + "#attempt";
    let request = Request {
        case: sent.case,
        number: Some(sent.attempt),
        verdict: sent.verdict,
        note: sent.note,
        by: sent.by,
    };
    work::call(async move || review::add_after(&record.path, request, Some(sent.seen)).map(drop))
        .await?;
    Ok(Redirect::to(&back))
}
