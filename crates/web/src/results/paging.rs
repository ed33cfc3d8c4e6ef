//! Long lists, a page at a time.

use maud::{Markup, html};

pub struct Paged<'a, T> {
    pub items: &'a [T],
    /// From 1.
    number: usize,
    size: usize,
    total: usize,
}

impl<'a, T> Paged<'a, T> {
    /// A page past the end is the last.
    pub fn of(all: &'a [T], size: usize, params: Option<usize>) -> Self {
        let total = all.len();
        let number = params.unwrap_or(1).clamp(1, total.div_ceil(size).max(1));
        Self {
            items: &all[(number - 1) * size..total.min(number * size)],
            number,
            size,
            total,
        }
    }

    /// `what` names the items, and `url` gives a page's address.
    pub fn pager(&self, what: &str, url: impl Fn(usize) -> String) -> Markup {
        let (number, last) = (self.number, self.total.div_ceil(self.size));
        let before = (number - 1) * self.size;
        let steps = [
            ("First", 1, number > 2),
            ("Previous", number - 1, number > 1),
            ("Next", number + 1, number < last),
            ("Last", last, number + 1 < last),
        ];
        html! {
            @if last > 1 {
                nav.pager.cluster.apart aria-label={ "Pages of " (what) } {
                    span { (before + 1) "–" (before + self.items.len()) " of " (self.total) " " (what) }
                    span.cluster { @for (name, page, is_offered) in steps {
                        @if is_offered { a.button.small href=(url(page)) { (name) } }
                    } }
                }
            }
        }
    }
}

/// Links that narrow a list: each with its name, its count, its address, and whether it is chosen.
pub fn tabs(
    label: &str,
    tabs: impl IntoIterator<Item = (&'static str, usize, String, bool)>,
) -> Markup {
    html! {
        nav.tabs aria-label=(label) { @for (name, count, url, is_chosen) in tabs {
            @if count > 0 || is_chosen {
                a href=(url) aria-current=[is_chosen.then_some("true")] { (name) " " span.quiet { (count) } }
            }
        } }
    }
}
