//! The inferred rules, each beside its evidence.

use axum::Router;
use axum::response::Redirect;
use axum::routing::{get, post};
use maud::{Markup, html};
use rigorrun_judge::text::counted;
use rigorrun_project::rules::{self, Job, Rule, RulesFile, Status};
use rigorrun_report::text::visible;

use crate::app::App;
use crate::error::WebResult;
use crate::form::{FormData, hidden};
use crate::layout::{Page, Step};
use crate::parts::{empty, heading, sentence};
use crate::project::ProjectRef;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/rules", get(page).post(decide))
        .route("/rules/forget", post(forget))
}

async fn page(project: ProjectRef) -> WebResult {
    let file = project.with(|it| rules::read(&it)).await?;
    Ok(Page::new("Rules").within(&project, Step::Rules).body(html! {
        (heading("Rules", "An observed rule is in force. The others are inferred from your data and may be chance, so none of them can fail an agent until you confirm it."))
        @if file.jobs.is_empty() {
            (empty(
                "No rules yet",
                "Do a job once, and rigorrun works out its rules from the rows that changed.",
                Some(("Teach a job", Step::Teach.url(&project))),
            ))
        } @else {
            div #rules data-region { (listed(&project, &file)) }
        }
    }))
}

fn listed(project: &ProjectRef, file: &RulesFile) -> Markup {
    let undecided = file
        .rules()
        .filter(|(_, it)| it.status == Status::Inferred)
        .count();
    html! {
        @for job in &file.jobs {
            section {
                form.cluster.apart method="post" action=(project.url("rules/forget")) {
                    (hidden("job", &job.id))
                    h2 { (visible(&job.instruction)) " " span.quiet.small { (counted(job.demonstrations, "demonstration")) } }
                    button.small data-confirm="Remove this job, its rules, and its cases that you have not edited?" { "Remove the job" span.unseen { " " (visible(&job.id)) } }
                }
                ul.small { @for (input, tie) in job.ties() { li { code { (visible(input)) } " " (sentence(&tie)) "." } } }
                @if let Some(advice) = job.advice() { p.notice { (sentence(&advice)) } }
                @for (title, is_effect) in [("What it does", true), ("When it may be done", false)] {
                    @let rules = Vec::from_iter(rules::ranked(job).into_iter().filter(|it| it.is_effect() == is_effect));
                    h3 { (title) }
                    @if rules.is_empty() { p.quiet { "Nothing was found. More history, or another demonstration, may show more." } }
                    @else { ul.rules { @for rule in rules { (rule_form(project, job, rule)) } } }
                }
            }
        }
        div.actions.sticky {
            a #onward.button.primary href=(Step::Cases.url(project)) { "On to the cases" span aria-hidden="true" { " →" } }
            span.quiet role="status" {
                @if undecided == 0 { "Every rule is decided." }
                @else { (counted(undecided, "rule")) " undecided, which no case will test." }
            }
        }
    }
}

fn rule_form(project: &ProjectRef, job: &Job, rule: &Rule) -> Markup {
    let (tone, status) = match rule.status {
        Status::Observed => ("info", "observed"),
        Status::Inferred => ("undetermined", "undecided"),
        Status::Confirmed => ("pass", "confirmed"),
        Status::Rejected => ("plain", "rejected"),
    };
    let button = |words: &str, status: Status| {
        html! {
            button.small id={ (status) "-" (rule.id) } name="status" value=(status)
                aria-pressed=(rule.status == status) { (words) span.unseen { " " (visible(&rule.id)) } }
        }
    };
    html! {
        li { form.rule.rejected[rule.status == Status::Rejected] method="post" action=(Step::Rules.url(project)) data-refresh {
            (hidden("rule", &rule.id)) (hidden("version", &rules::version(rule)))
            div {
                p.statement { (sentence(&job.says(rule))) }
                p.small { span class={ "badge " (tone) } { (status) } " " code.quiet { (visible(&rule.id)) } }
            }
            dl.small {
                dt { "Evidence" } dd { (sentence(&rule.evidence)) }
                @if !rule.exceptions.is_empty() { dt { "Exceptions" } dd { (visible(&rule.exceptions.join(", "))) } }
                dt { "Check" } dd { (sentence(&rule.check())) }
            }
            div.decision { (button("Confirm", Status::Confirmed)) (button("Reject", Status::Rejected))
                (button("Not sure", Status::Inferred))
            }
        } }
    }
}

async fn decide(project: ProjectRef, form: FormData) -> WebResult<()> {
    let decided = project.with(move |project| {
        let status = serde_json::from_value(form.text("status").into())?;
        rules::decide_as_seen(&project, form.raw("rule"), form.text("version"), status)
    });
    Ok(decided.await?)
}

async fn forget(project: ProjectRef, form: FormData) -> WebResult<Redirect> {
    project
        .with(move |it| rules::forget(&it, form.raw("job")))
        .await?;
    Ok(Redirect::to(&Step::Rules.url(&project)))
}
