//! The HTML report.

use maud::{Markup, html};
use rigorrun_judge::text::counted;
use rigorrun_report::text::{clipped, visible};

use crate::result::{ToolFinding, ToolVerdict, Verification};

fn tone(verdict: ToolVerdict) -> &'static str {
    match verdict {
        ToolVerdict::Conforms => "pass",
        ToolVerdict::Contradicted => "fail",
        ToolVerdict::Undetermined => "undetermined",
    }
}

pub fn html(found: &Verification) -> String {
    let (identity, verdict) = (&found.identity, found.verdict());
    let groups = [
        (ToolVerdict::Contradicted, "Contradicted"),
        (ToolVerdict::Undetermined, "Undetermined"),
        (ToolVerdict::Conforms, "Conforming"),
    ];
    let body = html! { article {
        header {
            p.kicker { "rigorrun annotation check" }
            h1 { (visible(&identity.package)) }
            p.outcome {
                span class={ "badge large " (tone(verdict)) } { (found.headline()) } (found.score())
            }
            @for remark in found.remarks() { p.remark { (visible(&remark)) } }
        }
        @for (verdict, heading) in groups {
            @if found.count(verdict) > 0 {
                section {
                    h2 { (heading) " " span.quiet { (found.count(verdict)) } }
                    @for tool in found.tools.iter().filter(|it| it.verdict == verdict) { (card(tool)) }
                }
            }
        }
        section.method {
            h2 { "How this was decided" }
            p {
                "Each tool was called in a sandbox with no network, and watched through the files, "
                "the system calls and the server's own read tools. What the server also does without "
                "the call, or on every call, is set aside. This is evidence about these calls: a tool "
                "may act differently on other arguments, or where it can tell that it is not being watched."
            }
            dl.facts {
                dt { "Digest" } dd { code { (visible(&identity.integrity)) } }
                dt { "Sandbox" } dd { (found.sandbox) }
            }
            @if !identity.tree.is_empty() {
                details.more {
                    summary { "The resolved tree: " (counted(identity.tree.len(), "package")) }
                    dl.fields { @for it in &identity.tree {
                        dt { (visible(&it.name)) " " (visible(&it.version)) }
                        dd { (visible(&it.integrity)) }
                    } }
                }
            }
        }
    } };
    rigorrun_report::page(&format!("Annotation check: {}", identity.package), &body)
}

fn card(tool: &ToolFinding) -> Markup {
    html! {
        details class={ "case " (tone(tool.verdict)) } open[tool.reason.is_some()] {
            summary {
                span.badge { (tool.verdict.word()) }
                span.title { (visible(&tool.name)) }
                span.cause { (tool.declared()) }
            }
            div.body {
                @if let Some(reason) = &tool.reason { h3 { "Why" } p.point { (visible(reason)) } }
                h3 { "After " (counted(tool.calls, "call")) }
                @if tool.effects.is_empty() { p.quiet { "No effect was seen." } }
                dl { @for effect in &tool.effects {
                    dt { (effect.label()) }
                    dd {
                        (visible(&effect.describe())) " "
                        @if !effect.arguments.is_null() {
                            code.quiet { (visible(&clipped(&effect.arguments.to_string(), 300))) }
                        }
                    }
                } }
            }
        }
    }
}
