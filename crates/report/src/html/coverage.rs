//! What a run tested, and what it did not.

use maud::{Markup, html};
use rigorrun_record::{Run, Summary};

use super::parts::{folded, words};
use crate::advice::{Advice, advice};
use crate::coverage::{Group, gaps, tested};

pub(super) fn coverage(run: &Run, summary: &Summary) -> Markup {
    html! {
        div.coverage {
            p { strong { (words(&tested(summary))) } }
            @let gaps = gaps(summary);
            @if !gaps.is_empty() {
                dl.facts { @for (heading, groups) in &gaps {
                    dt { (heading) }
                    dd { (folded(groups, list)) }
                } }
            }
            @if let Some(Advice { text, command }) = advice(run, summary) {
                p { (text) }
                pre.command { (words(&command)) }
            }
        }
    }
}

fn list(groups: &[Group]) -> Markup {
    html! {
        ul.remarks { @for group in groups {
            li { code { (words(&group.names.join(", "))) } " " span.quiet { (words(&group.why)) } }
        } }
    }
}
