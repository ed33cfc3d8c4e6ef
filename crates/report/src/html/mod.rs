//! The views of a run. The report is made of them, and so are the interface's pages.

mod attempt;
mod case;
mod coverage;
mod diff;
mod families;
mod grid;
mod matrix;
mod overview;
mod pair;
mod parts;
mod picture;
mod release;
mod report;

use maud::{DOCTYPE, Markup, PreEscaped, html};

pub use attempt::{attempt_heading, evidence, review};
pub use case::{Card, case_badges, rates, rerun};
pub use diff::changes;
pub use families::families;
pub use grid::grid;
pub use matrix::{Links, matrix};
pub use overview::{method, outcome};
pub use pair::{Pair, side_by_side};
pub use parts::{badge, human, meter, moment, observational, words, worst_case};
pub use picture::picture;
pub use report::{html, report};

use crate::text::visible;
pub use crate::wording::word;

/// The tokens, components and result views. The local interface serves it too.
pub const STYLESHEET: &str = concat!(
    include_str!("style.css"),
    include_str!("results.css"),
    include_str!("release.css")
);

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

/// A self-contained HTML page.
pub fn page(title: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (visible(title)) }
                style { (PreEscaped(STYLESHEET)) }
            }
            body { main { (body) } }
        }
    };
    page.into_string()
}
