//! What went wrong, as a page of its own or beside the form that was sent.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use maud::{Markup, html};
use rigorrun_judge::diagnostic::Diagnostic;

use crate::layout::Page;
use crate::{diagnostic, place};

pub type Answer<T = Page> = Result<T, Problem>;

#[derive(Clone)]
pub struct Problem {
    status: StatusCode,
    title: &'static str,
    message: Diagnostic,
}

impl<E: Into<anyhow::Error>> From<E> for Problem {
    fn from(error: E) -> Self {
        Self {
            status: StatusCode::UNPROCESSABLE_ENTITY,
            title: "This cannot be shown",
            message: Diagnostic::from_error(error.into().as_ref()).masked(),
        }
    }
}

impl Problem {
    pub fn missing(message: impl Into<Diagnostic>) -> Self {
        Self {
            status: StatusCode::NOT_FOUND,
            title: "Not found",
            message: message.into(),
        }
    }

    pub fn locked_out(status: StatusCode) -> Self {
        Self {
            status,
            title: "Open the address in your terminal",
            message: "rigorrun printed an address with a token when it started, and makes a new \
                      token each time. The token keeps other programs and sites out."
                .into(),
        }
    }

    pub fn notice(&self) -> Markup {
        html! {
            div.notice.fail.problem role="alert" {
                p { (diagnostic::message(&self.message)) }
                @if let Some(location) = &self.message.location { (diagnostic::location(location)) }
            }
        }
    }

    /// A mistake in a form is an ordinary answer to it.
    pub fn beside_a_form(&self) -> Response {
        let notice = Html(self.notice().into_string());
        ([("rigorrun-problem", "true")], notice).into_response()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let is_locked_out = matches!(self.status.as_u16(), 401 | 403);
        let page = Page::new(self.title).public(is_locked_out).body(html! {
            h1 { (self.title) }
            @if is_locked_out { p.lede { (self.message) } } @else {
                (self.notice())
                p { a href=(place::root()) { "Back to your projects" } }
            }
        });
        let mut response = (self.status, page).into_response();
        response.extensions_mut().insert(self);
        response
    }
}
