//! An error, shown as a page of its own or beside the submitted form.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use maud::{Markup, html};
use rigorrun_judge::diagnostic::Diagnostic;

use crate::layout::{Page, Step};
use crate::project::ProjectRef;
use crate::{diagnostic, urls};

pub type WebResult<T = Page> = Result<T, WebError>;

#[derive(Clone)]
pub struct WebError {
    status: StatusCode,
    title: &'static str,
    message: Diagnostic,
    /// A way to go on, shown below it.
    offer: Markup,
}

impl<E: Into<anyhow::Error>> From<E> for WebError {
    fn from(error: E) -> Self {
        Self {
            status: StatusCode::UNPROCESSABLE_ENTITY,
            title: "This cannot be shown",
            message: Diagnostic::from_error(error.into().as_ref()).masked(),
            offer: Markup::default(),
        }
    }
}

impl WebError {
    pub fn missing(message: impl Into<Diagnostic>) -> Self {
        Self {
            status: StatusCode::NOT_FOUND,
            title: "Not found",
            message: message.into(),
            offer: Markup::default(),
        }
    }

    pub fn unauthorized(status: StatusCode) -> Self {
        Self {
            status,
            title: "Open the address in your terminal",
            message: "rigorrun printed an address with a token when it started, and makes a new \
                      token each time. The token keeps other programs and sites out."
                .into(),
            offer: Markup::default(),
        }
    }

    pub fn offering(self, offer: Markup) -> Self {
        Self { offer, ..self }
    }

    pub fn notice(&self) -> Markup {
        html! {
            div.notice.fail.problem role="alert" {
                p { (diagnostic::message(&self.message)) }
                @if let Some(location) = &self.message.location { (diagnostic::location(location)) }
                (diagnostic::legend([&self.message]))
                (self.offer)
            }
        }
    }

    /// Has status 200, since invalid input is an expected outcome of a form.
    pub fn inline_response(&self) -> Response {
        let notice = Html(self.notice().into_string());
        ([("rigorrun-problem", "true")], notice).into_response()
    }

    pub fn page(self, project: Option<&ProjectRef>) -> Response {
        let is_unauthorized = matches!(self.status.as_u16(), 401 | 403);
        let page = Page::new(self.title).public(is_unauthorized).beside(project).body(html! {
            h1 { (self.title) }
            @if is_unauthorized { p.lede { (self.message) } } @else {
                (self.notice())
                @match project.filter(|it| it.setup.is_none()) {
                    Some(broken) => p { a href={ (Step::System.url(broken)) "#file" } { "Mend the project's file" } },
                    None => p { a href=(urls::root()) { "Back to your projects" } },
                }
            }
        });
        let mut response = (self.status, page).into_response();
        response.extensions_mut().insert(self);
        response
    }
}

impl IntoResponse for WebError {
    fn into_response(self) -> Response {
        self.page(None)
    }
}
