//! The frame around every page.

use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use rigorrun_report::text::visible;

use crate::project::ProjectRef;
use crate::urls;

/// A project's pages, in the order in which a new user needs them.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    System,
    Operations,
    Teach,
    Rules,
    Cases,
    Agents,
    Run,
    Runs,
    Ci,
}

impl Step {
    fn path_and_name(self) -> (&'static str, &'static str) {
        match self {
            Self::System => ("system", "System"),
            Self::Operations => ("operations", "Operations"),
            Self::Teach => ("teach", "Teach a job"),
            Self::Rules => ("rules", "Rules"),
            Self::Cases => ("cases", "Cases"),
            Self::Agents => ("agents", "Agents"),
            Self::Run => ("run", "New run"),
            Self::Runs => ("runs", "Runs"),
            Self::Ci => ("ci", "CI"),
        }
    }

    pub fn url(self, project: &ProjectRef) -> String {
        project.url(self.path_and_name().0)
    }

    /// Where someone who opens the project most likely wants to be.
    pub fn next_for(project: &ProjectRef) -> Self {
        match project.setup {
            None => Self::System,
            Some(it) if !it.has_cases => Self::Cases,
            Some(it) if !it.has_agents => Self::Agents,
            Some(_) => Self::Run,
        }
    }

    /// A pack brings its cases, so nothing is taught.
    fn applies_to(self, project: &ProjectRef) -> bool {
        project.setup.is_none_or(|it| match self {
            Self::Operations => it.takes_bait,
            Self::Teach | Self::Rules => !it.is_pack,
            _ => true,
        })
    }

    fn is_done_in(self, project: &ProjectRef) -> bool {
        project.setup.is_some_and(|it| match self {
            Self::System => true,
            Self::Operations => it.has_operations,
            Self::Teach => it.is_taught,
            Self::Rules => it.is_taught && it.has_decided_all_rules,
            Self::Cases => it.has_cases,
            Self::Agents => it.has_agents,
            _ => false,
        })
    }
}

pub struct Page {
    title: String,
    place: Option<(ProjectRef, Option<Step>)>,
    body: Markup,
    is_public: bool,
}

impl Page {
    pub fn new(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            place: None,
            body: Markup::default(),
            is_public: false,
        }
    }

    /// Shows the project's steps beside the page.
    pub fn within(self, project: &ProjectRef, step: Step) -> Self {
        let place = Some((project.clone(), Some(step)));
        Self { place, ..self }
    }

    /// Like `within`, for a page that is none of the steps.
    pub fn beside(self, project: Option<&ProjectRef>) -> Self {
        let place = project.map(|it| (it.clone(), None));
        Self { place, ..self }
    }

    /// A public page needs no token, so it must not reveal the random root path.
    pub fn public(self, is_public: bool) -> Self {
        Self { is_public, ..self }
    }

    /// The body includes its own `h1`.
    pub fn body(self, body: Markup) -> Self {
        Self { body, ..self }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        let project = self.place.as_ref().map(|(it, _)| visible(&it.id));
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (visible(&self.title)) @if let Some(id) = &project { " · " (id) } " · rigorrun" }
                    link rel="icon" href="/assets/icon.svg";
                    link rel="stylesheet" href="/assets/base.css";
                    link rel="stylesheet" href="/assets/interface.css";
                    script type="module" src="/assets/interface.js" {}
                }
                body {
                    a.skip href="#content" { "Skip to the content" }
                    header.masthead {
                        a.brand href=[(!self.is_public).then(urls::root)] { img src="/assets/icon.svg" alt="" width="20" height="20"; "rigorrun" }
                        @if let Some(id) = &project { span.crumb { (id) } }
                    }
                    div.frame {
                        @if let Some((project, current)) = &self.place { (steps(project, *current)) }
                        main #content {
                            noscript { p.notice.fail { "The forms on these pages need JavaScript." } }
                            (self.body)
                        }
                    }
                }
            }
        };
        Html(page.into_string()).into_response()
    }
}

fn steps(project: &ProjectRef, current: Option<Step>) -> Markup {
    let group = |name: &str, steps: &[Step]| {
        html! {
            p.kicker { (name) }
            @for step in steps.iter().filter(|it| it.applies_to(project)) {
                a.done[step.is_done_in(project)] href=(step.url(project))
                    aria-current=[(Some(*step) == current).then_some("page")] { (step.path_and_name().1) }
            }
        }
    };
    html! {
        nav #steps.steps data-region aria-label="Project" {
            (group("Set up", &[Step::System, Step::Operations, Step::Teach, Step::Rules, Step::Cases, Step::Agents]))
            (group("Test", &[Step::Run, Step::Runs, Step::Ci]))
        }
    }
}
