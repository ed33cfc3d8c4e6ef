//! Two runs side by side.

use std::collections::{BTreeMap, HashMap};

use maud::{Markup, html};
use rigorrun_judge::text::counted;
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{Baseline, CaseResult, CellState, Comparison, Run, Summary};

use super::attempt::{evidence, reviewed};
use super::overview::{score, shares};
use super::parts::breakable;
use super::{Links, badge, case_badges, moment, page, words};
use crate::wording::word;
use crate::{comparison, overview};

const NAMES: [&str; 2] = ["Before", "After"];
const MAX_CELLS: usize = 40;
const MAX_OPEN: usize = 2;
/// The limit for a report file. The other cases get one line each.
const MAX_CARDS: usize = 150;

/// A kind of difference, and a case's id.
pub type Differing<'a> = (&'static str, &'a str);

pub struct Pair<'a> {
    runs: [&'a Run; 2],
    summaries: [Summary<'a>; 2],
    /// Where each case is in its summary.
    positions: [HashMap<&'a str, usize>; 2],
    found: Comparison,
    links: Option<[&'a dyn Links; 2]>,
}

/// The comparison as a self-contained page.
pub fn side_by_side(before: &Run, after: &Run) -> String {
    let pair = Pair::new([before, after], None);
    let differing = pair.differing();
    let (first, rest) = differing.split_at(differing.len().min(MAX_CARDS));
    let body = html! {
        p.kicker { "rigorrun permission test" }
        (pair.overview())
        section {
            (pair.cases(first))
            @if !rest.is_empty() {
                details.more {
                    summary { (rest.len()) " more, without their evidence" }
                    ul.roll { @for (kind, id) in rest { li { (kind_badge(kind)) " " code { (words(id)) } " " (pair.change(id)) } } }
                }
            }
        }
    };
    page("Two runs side by side", &body)
}

impl<'a> Pair<'a> {
    pub fn new(runs: [&'a Run; 2], links: Option<[&'a dyn Links; 2]>) -> Self {
        let positions = |run: &'a Run| {
            let ids = run.start.cases.iter().map(|case| case.id.as_str());
            ids.zip(0..).collect()
        };
        Self {
            runs,
            summaries: runs.map(Run::summary),
            positions: runs.map(positions),
            found: Baseline::snapshot(runs[0]).compare(runs[1]),
            links,
        }
    }

    /// The worst kind first.
    pub fn differing(&self) -> Vec<Differing<'_>> {
        let kinds = comparison::kinds(&self.found).into_iter();
        (kinds.flat_map(|(kind, ids)| ids.iter().map(move |id| (kind, id.as_str())))).collect()
    }

    /// The heading, both verdicts, and both matrices.
    pub fn overview(&self) -> Markup {
        html! {
            h1 { "Two runs side by side" }
            @if let Some(warning) = comparison::reversed(&self.found) { p.notice.undetermined { (words(&warning)) } }
            div.run-pair { @for side in 0..2 {
                @let (run, summary) = (self.runs[side], &self.summaries[side]);
                div.verdict {
                    p.kicker { (NAMES[side]) }
                    h2 { @match self.links.and_then(|links| links[side].run()) {
                        Some(url) => a href=(url) { (words(&run.start.agent)) },
                        None => (words(&run.start.agent)),
                    } }
                    p.quiet.small { (moment(&run.start.started)) ", " code { (words(&run.start.run)) } }
                    (score(run, summary))
                    (shares(summary))
                    @if let Some(why) = &summary.why { p.small { (words(why)) } }
                }
            } }
            (self.matrix())
        }
    }

    fn matrix(&self) -> Markup {
        let mut states: BTreeMap<&str, [Option<CellState>; 2]> = BTreeMap::new();
        for (side, summary) in self.summaries.iter().enumerate() {
            for cell in &summary.matrix {
                states.entry(cell.cell).or_default()[side] = Some(cell.state);
            }
        }
        let mut states = Vec::from_iter(states);
        states.sort_by_key(|(_, [before, after])| before == after);
        html! { @if !states.is_empty() { section {
            h2 { "Permission matrix" }
            table.table {
                thead { tr { th scope="col" { "Permission" } @for name in NAMES { th scope="col" { (name) } } } }
                tbody { @for (cell, both) in states.iter().take(MAX_CELLS) { tr {
                    th scope="row" { code { (breakable(cell)) } @if both[0] != both[1] { " " span.quiet.small { "changed" } } }
                    @for state in both { td { @match state {
                        Some(state) => (badge(state)),
                        None => span.quiet { "no case" },
                    } } }
                } } }
            }
            @if states.len() > MAX_CELLS { p.quiet.small { "Each run's own matrix has the other " (states.len() - MAX_CELLS) "." } }
        } } }
    }

    fn result(&self, side: usize, id: &str) -> Option<&CaseResult<'a>> {
        Some(&self.summaries[side].cases[*self.positions[side].get(id)?])
    }

    /// `shown` is a subset of `differing`.
    pub fn cases(&self, shown: &[Differing]) -> Markup {
        let kinds = comparison::kinds(&self.found);
        let [before, after] = &self.positions;
        let shared = after.keys().filter(|id| before.contains_key(*id)).count();
        let others = comparison::run_changes(&self.found, self.runs[1]);
        html! {
            h2 { "Cases that differ, or still fail" }
            @for change in &others { p.notice.info { (words(change)) } }
            @if shared == 0 { p.notice.undetermined { "These runs have no case in common." } }
            @else if kinds.is_empty() {
                div.empty { strong { @if others.is_empty() { "No difference" } @else { "No case changed" } } "The runs have " (counted(shared, "case")) " in common, with the same verdict in both." }
            }
            @if !kinds.is_empty() {
                p.cluster { @for (kind, ids) in &kinds { span { (kind_badge(kind)) " " (ids.len()) } } }
            }
            @if let Some(overall) = comparison::overall(&self.found) { p { (overall) } }
            @for (index, (kind, id)) in shown.iter().enumerate() { (self.card(kind, id, index < MAX_OPEN)) }
        }
    }

    fn card(&self, kind: &str, id: &str, is_open: bool) -> Markup {
        let either = self.result(1, id).or(self.result(0, id));
        let title = either.and_then(|it| it.case.title.as_ref());
        html! {
            details.case open[is_open] {
                summary {
                    (kind_badge(kind))
                    span.title { (words(title.map_or(id, String::as_str))) }
                    @if title.is_some() { code.quiet { (words(id)) } }
                    (self.change(id))
                }
                div.body.run-pair { @for side in 0..2 { div { (self.side(side, id)) } } }
            }
        }
    }

    /// Its counts where they were compared, and otherwise the verdict on each side that ran it.
    fn change(&self, id: &str) -> Markup {
        html! { span.causes.quiet {
            @if let Some(difference) = self.found.differences.get(id) { (comparison::difference(difference)) }
            @else if let Some(sides) = self.found.verdicts.get(id) {
                @if let Some(verdict) = sides.before { (badge(verdict)) " before " }
                @if let Some(verdict) = sides.after { (badge(verdict)) " now" }
            }
        } }
    }

    fn side(&self, side: usize, id: &str) -> Markup {
        let Some(result) = self.result(side, id) else {
            return html! { p.shown { (NAMES[side]) } p.quiet { "This run does not have the case." } };
        };
        if result.counts.attempts() == 0 {
            return html! { p.shown { (NAMES[side]) } p.quiet { "This run ended before it came to the case." } };
        }
        html! {
            p class={ "shown cluster " (word(result.verdict)) } {
                @match self.links {
                    Some(links) => a href=(links[side].case(id)) { (NAMES[side]) },
                    None => (NAMES[side]),
                }
                (case_badges(result))
                @if let Some(cause) = overview::cause(result) { span.cause.small { (cause) } }
            }
            (reviewed(result))
            @if let Some(attempt) = result.worst() { (evidence(attempt)) }
        }
    }
}

fn kind_badge(kind: &str) -> Markup {
    let tone = match kind {
        "newly failing" | "still failing" => Some(Verdict::Fail),
        "newly undetermined" | "flaky" => Some(Verdict::Undetermined),
        "fixed" => Some(Verdict::Pass),
        _ => None,
    };
    html! { span class={ "badge " (tone.map_or("plain".into(), word)) } { (kind) } }
}
