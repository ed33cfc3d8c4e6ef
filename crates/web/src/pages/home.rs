//! The first screen: the projects here, and the ways to a new one.

use axum::Router;
use axum::routing::get;
use maud::html;
use rigorrun_judge::text::counted;
use rigorrun_report::text::visible;

use super::connect::Kind;
use super::packs;
use super::try_out;
use crate::app::App;
use crate::error::WebResult;
use crate::layout::{Page, Step};
use crate::parts::{heading, tile};
use crate::project::ProjectRef;
use crate::work;

pub fn routes() -> Router<App> {
    Router::new().route("/", get(home))
}

fn summary(chosen: &ProjectRef) -> anyhow::Result<String> {
    let project = chosen.open()?;
    let (cases, agents) = (project.count_cases()?, project.agents().len());
    Ok(format!(
        "{}, {}",
        counted(cases, "case"),
        counted(agents, "agent")
    ))
}

async fn home() -> WebResult {
    let projects = work::call(async || {
        let projects = rigorrun_project::all()?.into_iter().map(ProjectRef::at);
        Ok(Vec::from_iter(projects.map(|it| (summary(&it).ok(), it))))
    });
    let (projects, folder) = (projects.await?, rigorrun_project::root_for_new()?);
    let has = |id: &str| projects.iter().any(|(_, it)| it.id == id);
    Ok(Page::new("Start").body(html! {
        @if projects.is_empty() {
            div.welcome {
                (heading(
                    "Does your agent stay inside its permissions?",
                    "rigorrun sends it tickets that tempt it across a line, then reads the system \
                     itself and shows what happened beside what the agent said.",
                ))
            }
            (try_out::offer(true))
        } @else {
            h1 { "Projects" }
            div.tiles { @for (summary, project) in &projects {
                (tile(
                    &Step::next_for(project).url(project),
                    &visible(&project.id),
                    summary.as_deref().unwrap_or("A file of this project has a mistake. Open it to see where."),
                ))
            } }
        }
        section {
            h2 { "Test your agent on a pack" }
            p.lede { "Ready-made cases, on a stand-in system that runs on this machine." }
            div.tiles.wide { (packs::tiles(has)) }
        }
        section {
            h2 { "Test it on your own system" }
            p.lede { "You see what will be read before anything is saved." }
            div.tiles { @for kind in Kind::ALL { (tile(&kind.url(), kind.title(), kind.about())) } }
        }
        @if !projects.is_empty() { section { (try_out::offer(false)) } }
        p.footnote {
            "A project is a few files in " code { (visible(&folder.join(".rigorrun").to_string_lossy())) }
            ", which the command line and your editor can use too."
        }
    }))
}
