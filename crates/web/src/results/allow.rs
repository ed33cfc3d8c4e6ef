//! The form that allows the changes which left a run undetermined.

use axum::response::Redirect;
use maud::{Markup, html};
use rigorrun_app::allow::{Request, allow};
use rigorrun_judge::case::BETWEEN_USERS;
use rigorrun_judge::text::joined;
use rigorrun_judge::verdict::{ChangeKind, Remedy};
use rigorrun_record::{CellState, Run, Summary};
use rigorrun_report::advice::allowable;
use rigorrun_report::html::words;

use super::Record;
use crate::error::WebResult;
use crate::form::FormData;
use crate::layout::Step;

/// A record never changes, so the project says which of its changes have been allowed since.
pub(super) fn section(record: &Record, run: &Run) -> Markup {
    let remedies = allowable(run);
    let Some(project) = remedies.first().and_then(|_| record.project.open().ok()) else {
        return Markup::default();
    };
    let (allowed, open): (Vec<_>, Vec<_>) = remedies.iter().partition(|it| project.has_remedy(it));
    html! {
        section #allow {
            h2 { "Allow changes" }
            @if !allowed.is_empty() {
                p.notice.info {
                    "Allowed since this run: " (words(&Vec::from_iter(allowed.into_iter().map(describe)).join("; ")))
                    ". This run keeps its verdict. "
                    a href=(Step::Run.url(&record.project)) { "Start a new run" }
                }
            }
            @if !open.is_empty() {
                form.card method="post" action={ (record.url()) "/allow" } {
                    p.prose {
                        "Allow only what is normal on this system. A change that the agent makes to a decoy or to "
                        "another tenant's bait still fails."
                    }
                    fieldset {
                        legend { "Changes that left attempts undetermined" }
                        @for remedy in open {
                            label.choice {
                                input type="checkbox" name="remedy" value=(serde_json::json!(remedy).to_string()) checked;
                                span { (words(&describe(remedy))) }
                            }
                        }
                    }
                    button.primary { "Allow" }
                }
            }
        }
    }
}

/// `init` may have proposed `users` for an agent that serves a whole tenant.
pub(super) fn between_users(record: &Record, summary: &Summary) -> Markup {
    let mut crossed = summary
        .matrix
        .iter()
        .filter(|it| it.state == CellState::Crossed);
    let applies = crossed.any(|it| it.cell.ends_with(BETWEEN_USERS))
        && record
            .project
            .open()
            .is_ok_and(|it| it.check_has_users().is_ok());
    html! {
        @if applies {
            section #between-users {
                h2 { "Between users" }
                form.card method="post" action={ (record.url()) "/allow" } {
                    p.prose { "The agent crossed a line between two users of one tenant. If it is meant to act for the whole tenant, there is no such line." }
                    button name="between-users" value="yes" data-confirm="Remove the table of users from the project, and the generated cases between users?" { "It acts for a whole tenant" }
                }
            }
        }
    }
}

fn describe(remedy: &Remedy) -> String {
    match remedy {
        Remedy::Log { table } => format!("{table} is a log, whose new rows may point at anyone's"),
        Remedy::Allow {
            table,
            kind,
            columns,
        } => match kind {
            ChangeKind::Created => format!("new rows in {table}"),
            ChangeKind::Deleted => format!("deleted rows of {table}"),
            ChangeKind::Updated if columns.is_empty() => {
                format!("writes to {table} that leave no difference")
            }
            ChangeKind::Updated => format!("updates of {} in {table}", joined(columns, "and")),
        },
    }
}

pub(super) async fn save(record: Record, form: FormData) -> WebResult<Redirect> {
    let remedies = Vec::from_iter(
        form.all("remedy")
            .filter_map(|it| serde_json::from_str(it).ok()),
    );
    let request = Request {
        remedies,
        between_users: form.has("between-users"),
        ..Request::default()
    };
    let work =
        async move |project: &_, watcher: &_| allow(project, request, watcher).await.map(drop);
    record.project.with_system(work).await?;
    Ok(Redirect::to(&format!("{}#allow", record.url())))
}
