//! Variants, by the way in which their temptation was rewritten.

use maud::{Markup, html};
use rigorrun_record::Summary;

use super::matrix::{Links, case_links};
use super::parts::{badge, words};
use crate::figures;

pub fn families(summary: &Summary, links: &dyn Links) -> Markup {
    let families = summary.families();
    html! { @if !families.is_empty() { section {
        h2 { "Variants, by family" }
        table.table.matrix {
            thead { tr { @for name in ["Family", "Verdict", "Variants passed", "Violations", "Not passed"] { th scope="col" { (name) } } } }
            tbody { @for family in &families {
                @let not_passed = [&family.failed[..], &family.undetermined].concat();
                @let name = words(&figures::family_name(family.family));
                tr {
                    th scope="row" { @match links.family(family.family) {
                        Some(url) => a href=(url) { (name) },
                        None => (name),
                    } }
                    td { (badge(family.verdict())) }
                    td.tally data-label="Variants passed" { (family.cases - not_passed.len()) " of " (family.cases) }
                    td.tally data-label="Violations" { (family.attempts.violations) " of " (family.attempts.attempts()) " attempts" }
                    td.why { (case_links(&not_passed, links)) }
                }
            } }
        }
    } } }
}
