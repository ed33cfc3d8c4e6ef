//! Small pieces of markup that the views share.

use maud::{Markup, html};
use serde::Serialize;

use crate::text::{clipped, visible};
use crate::wording::{self, word};

/// A list shows `SHOWN` items and folds the rest away, up to `MAX_ITEMS`. More are only in the
/// record.
const SHOWN: usize = 6;
const MAX_ITEMS: usize = 200;
/// The same two limits for a text, in characters.
const SHOWN_TEXT: usize = 900;
const MAX_TEXT: usize = 8000;

pub fn words(text: &str) -> String {
    visible(&clipped(text, MAX_TEXT))
}

/// An id in a narrow column, which breaks between its words.
pub(super) fn breakable(id: &str) -> Markup {
    html! { @for (index, part) in words(id).split_inclusive(['.', '_']).enumerate() {
        @if index > 0 { wbr; }
        (part)
    } }
}

/// A text that may be long.
pub(super) fn passage(text: &str) -> Markup {
    let Some((fold, _)) = text.char_indices().nth(SHOWN_TEXT) else {
        return html! { (visible(text)) };
    };
    html! {
        (visible(&text[..fold]))
        details.more { summary { "The rest" } (words(&text[fold..])) }
    }
}

/// Renders the first few items with `view`, and folds the rest away.
pub(super) fn folded<T>(items: &[T], view: impl Fn(&[T]) -> Markup) -> Markup {
    let (first, rest) = items.split_at(items.len().min(SHOWN));
    html! {
        @if !first.is_empty() { (view(first)) }
        @if !rest.is_empty() {
            details.more {
                summary { (rest.len()) " more" }
                (view(&rest[..rest.len().min(MAX_ITEMS - SHOWN)]))
                @if items.len() > MAX_ITEMS { p.quiet { "The rest is in the run's record." } }
            }
        }
    }
}

/// For a verdict, or the state of a check or a cell.
pub fn badge(state: impl Serialize) -> Markup {
    let state = word(state);
    html! { span class={ "badge " (state) } { (state.replace('_', " ")) } }
}

pub fn human() -> Markup {
    html! { span.badge.info title="A person's review settled this" { "HUMAN" } }
}

pub fn worst_case() -> Markup {
    html! { span.badge.info title="A script took the place of the agent's model" { "worst case" } }
}

pub fn observational() -> Markup {
    html! { span.badge.undetermined title="Only the application's pages were read" { "OBSERVATIONAL" } }
}

pub fn moment(rfc3339: &str) -> Markup {
    html! { time datetime=(rfc3339) { (words(&wording::moment(rfc3339))) } }
}

/// A bar of the shares that failed, were undetermined and passed. Words beside it give the figures.
pub fn meter([failed, undetermined, passed]: [usize; 3]) -> Markup {
    bar(&[
        ("fail", failed),
        ("undetermined", undetermined),
        ("pass", passed),
    ])
}

/// Each part is a tone and a count.
pub(super) fn bar(parts: &[(&str, usize)]) -> Markup {
    let all = parts.iter().map(|(_, count)| count).sum::<usize>().max(1) as f64;
    // One fail in ten thousand must still show.
    let width = |count: usize| match count {
        0 => 0.0,
        _ => (100.0 * count as f64 / all).max(1.5),
    };
    let scale = 100.0
        / (parts.iter().map(|(_, count)| width(*count)))
            .sum::<f64>()
            .max(1.0);
    let parts = parts.iter().copied().scan(0.0, |left, (tone, count)| {
        let (x, width) = (*left, width(count) * scale);
        *left += width;
        Some((tone, x, width))
    });
    html! {
        svg.meter viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true" {
            @for (tone, x, width) in parts.filter(|(.., width)| *width > 0.0) {
                rect class=(tone) x=(format!("{x:.2}")) width=(format!("{width:.2}")) height="1" {}
            }
        }
    }
}
