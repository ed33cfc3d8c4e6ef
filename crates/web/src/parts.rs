//! Small pieces of markup that pages share.

use axum::response::{Html, IntoResponse, Response};
use maud::{Markup, html};
use rigorrun_report::text::visible;

/// A part of a page, for the script to put in its place.
pub struct Fragment(Markup);

impl From<Markup> for Fragment {
    fn from(markup: Markup) -> Self {
        Self(markup)
    }
}

impl IntoResponse for Fragment {
    fn into_response(self) -> Response {
        Html(self.0.into_string()).into_response()
    }
}

/// One of our own messages, in which backticks mark code.
pub fn sentence(text: &str) -> Markup {
    let text = visible(text);
    if text.matches('`').count() % 2 == 1 {
        return html! { (text) };
    }
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

pub fn heading(title: &str, lede: &str) -> Markup {
    html! { h1 { (visible(title)) } p.lede { (sentence(lede)) } }
}

pub fn saved() -> Fragment {
    html! { p.saved role="status" { "Saved." } }.into()
}

pub fn waiting(words: &str) -> Markup {
    html! { p.waiting { (sentence(words)) } }
}

/// The script fills this from `source`, once the page is shown.
pub fn lazy(source: &str, meanwhile: &str) -> Markup {
    html! { div data-source=(source) aria-live="polite" { (waiting(meanwhile)) } }
}

/// The script refreshes this from `source` every `pause_ms`, until it holds a `data-done`.
pub fn polled(source: &str, pause_ms: u32, first: Markup) -> Markup {
    html! { div data-source=(source) data-follow=(pause_ms) { (first) } }
}

/// An empty state: what is missing, why it matters, and a link to add it.
pub fn empty(title: &str, why: &str, way: Option<(&str, String)>) -> Markup {
    html! {
        div.empty {
            strong { (title) }
            p { (sentence(why)) }
            @if let Some((words, url)) = way { a.button.primary href=(url) { (words) } }
        }
    }
}

pub fn next_link(words: &str, url: &str) -> Markup {
    html! { p.onward { a.button.primary href=(url) { (words) span aria-hidden="true" { " →" } } } }
}

/// `what` labels the button for screen readers.
pub fn copyable(what: &str, text: &str) -> Markup {
    html! {
        div.copyable {
            pre { (visible(text)) }
            button.small type="button" data-copy aria-live="polite" { "Copy" span.unseen { " " (what) } }
        }
    }
}

/// A link as large as a card.
pub fn tile(url: &str, title: &str, about: &str) -> Markup {
    html! { a.tile href=(url) { strong { (title) } span { (sentence(about)) } } }
}
