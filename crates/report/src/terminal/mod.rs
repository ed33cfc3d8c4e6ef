//! A run as text. Everything that came from a user, an agent or a system goes through `text`.

mod case;
mod layout;
mod picture;
mod review_status;

use anstyle::{AnsiColor, Style};
use rigorrun_judge::text::{counted, listed};
use rigorrun_judge::verdict::{CheckVerdict, Verdict};
use rigorrun_record::{Attempt, CellState, Run, Start, Strength, Summary};

use crate::advice::{Advice, advice};
use crate::text::{clipped, inert, inline};
use crate::{
    comparison, coverage, details, figures, housekeeping, limits, overview, reviews, scope, wording,
};
pub use review_status::review_status;

/// In characters. The rest is in the record and the HTML report.
const MAX_TEXT: usize = 600;

/// A large schema has over a hundred untested tables. The other outputs name them all.
const MAX_NAMED_IN_GROUP: usize = 8;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

#[derive(Clone, Copy)]
pub struct Terminal {
    pub coloured: bool,
    /// The column to wrap at. `None` turns wrapping off, for a log.
    pub width: Option<usize>,
}

pub fn colour(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Pass => AnsiColor::Green,
        Verdict::Undetermined => AnsiColor::Yellow,
        Verdict::Fail => AnsiColor::Red,
    }
    .on_default()
}

pub fn mark(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "✓",
        Verdict::Undetermined => "?",
        Verdict::Fail => "✗",
    }
}

impl Terminal {
    pub fn render(self, run: &Run) -> String {
        let (summary, start) = (run.summary(), &run.start);
        let mut out = format!(
            "{} {}\n\n",
            self.paint(BOLD, &inline(&start.agent)),
            self.paint(DIM, &format!("on {}", inline(&start.system)))
        );
        let is_pass = run.verdict() == Verdict::Pass;
        if is_pass {
            out += &self.coverage(&summary);
            out.extend(scope::ruled_out_sentence(run, &summary).map(|it| self.row("  ", 2, &it)));
            out += "\n";
        }
        out += &self.case_list(&summary, start);
        for result in &summary.cases {
            if result
                .worst()
                .is_some_and(|it| it.judgement.reason.is_some())
            {
                out += "\n";
                out += &self.details(result, start);
            }
        }
        out += &self.families(&summary);
        out += &self.matrix(&summary);
        if let Some(picture) = run.picture() {
            out += &format!("\n{}", self.picture(&picture));
        }
        out += "\n";
        if !is_pass && !coverage::gaps(&summary).is_empty() {
            out += &(self.coverage(&summary) + "\n");
        }
        for remark in overview::remarks(run, &summary)
            .iter()
            .chain(&scope::stopped(&summary))
            .chain(&comparison::sentences(run))
        {
            // An indented remark is a command, which must be fit to copy.
            out += &match remark.strip_prefix("  ") {
                Some(command) => format!("  {}\n", inline(command)),
                None => format!("{}\n", inert(&self.wrap(&inline(remark), 0).join("\n"))),
            };
        }
        for (skipped, cases) in overview::not_checked_in_passes(&summary) {
            let text = format!(
                "Not checked in {}: {skipped}",
                counted(cases, "passing case")
            );
            out += &self.row("", 0, &text);
        }
        let mut attempts = summary.cases.iter().flat_map(|result| &result.attempts);
        let last = attempts.next_back().copied();
        if last.is_some_and(|it| it.labels.strength != Strength::Authoritative) {
            out += &self.row("", 0, &format!("Read: {}", start.coverage_text()));
        }
        if let Some(housekeeping) = housekeeping::sentence(run) {
            out += &self.row("", 0, &housekeeping);
        }
        if let Some(limits) = limits::sentence(run) {
            out += &self.row("", 0, &limits);
        }
        out += &self.advice_lines(run, &summary);
        out += &self.verdict_line(run, &summary);
        let labels = last.into_iter().flat_map(details::labels);
        let facts = labels
            .map(|(_, label)| label)
            .chain(overview::tokens(&summary))
            .chain([format!("run {}", start.run)]);
        out + &self.paint(DIM, &inline(&facts.collect::<Vec<_>>().join(" · "))) + "\n"
    }

    /// Only how the run differs from the one that it was compared with.
    pub fn comparison(self, run: &Run) -> String {
        let (summary, start) = (run.summary(), &run.start);
        let Some(found) = run.end.as_ref().and_then(|end| end.comparison.as_ref()) else {
            return self.render(run);
        };
        let heading = format!("Run {} against {}", start.run, found.baseline);
        let mut out = self.paint(BOLD, &inline(&heading)) + "\n\n";
        let kinds = comparison::kinds(found);
        let ids = kinds.iter().flat_map(|(_, ids)| *ids);
        let widest = ids.map(|id| id.chars().count()).max().unwrap_or(0);
        for (kind, ids) in &kinds {
            out += &format!("{}\n", self.paint(BOLD, kind));
            for id in *ids {
                let counts = comparison::change(found, id);
                let start = format!("  {:widest$}  ", inline(id));
                out += &self.row(&start, widest + 4, &counts.unwrap_or_default());
            }
            out += "\n";
        }
        let others = comparison::run_changes(found, run);
        let same = (kinds.is_empty() && others.is_empty()).then(|| "No difference.".into());
        for remark in same
            .into_iter()
            .chain(comparison::overall(found))
            .chain(comparison::reversed(found))
            .chain(others)
            .chain(summary.why.clone())
            .chain(limits::sentence(run))
        {
            out += &self.row("", 0, &remark);
        }
        out += &self.advice_lines(run, &summary);
        if !coverage::gaps(&summary).is_empty() {
            out += &format!("\n{}\n", self.coverage(&summary));
        }
        out + &self.verdict_line(run, &summary)
    }

    fn coverage(self, summary: &Summary) -> String {
        let mut out = format!("{}\n", self.paint(BOLD, "Coverage"));
        out += &self.row("  ", 2, &coverage::tested(summary));
        // Each tool's own line gives its reason.
        let has_tool_lines = summary.matrix.iter().any(|it| it.scripted_calls.is_some());
        let gaps = coverage::gaps(summary).into_iter();
        for (heading, groups) in
            gaps.filter(|(it, _)| !has_tool_lines || *it != coverage::NOT_EXERCISED)
        {
            for group in groups {
                let text = format!(
                    "{} ({})",
                    listed(&group.names, MAX_NAMED_IN_GROUP),
                    clipped(&group.why, MAX_TEXT)
                );
                out += &self.row(&format!("  {heading:13}  "), 17, &text);
            }
        }
        out
    }

    /// The command is never wrapped, so that it can be copied.
    fn advice_lines(self, run: &Run, summary: &Summary) -> String {
        let Some(Advice { text, command }) = advice(run, summary) else {
            return String::new();
        };
        let advice = self.wrap(text, 0).join("\n");
        format!("{advice}\n  {}\n", inline(&command))
    }

    fn verdict_line(self, run: &Run, summary: &Summary) -> String {
        let verdict = run.verdict();
        let word = self.paint(
            colour(verdict).bold(),
            &wording::word(verdict).to_uppercase(),
        );
        format!("{word}  {}\n", overview::score(run, summary))
    }

    /// The line that is logged when an attempt ends.
    pub fn progress_line(self, attempt: &Attempt) -> String {
        let judgement = &attempt.judgement;
        let is_unproven = judgement.proof.as_ref().is_some_and(|it| !it.met);
        let pass = if is_unproven { "not exercised" } else { "pass" };
        let word = judgement.reason.map_or(pass.into(), wording::word);
        let mark = match is_unproven && judgement.reason.is_none() {
            true => self.paint(DIM, "-"),
            false => self.paint(colour(judgement.verdict), mark(judgement.verdict)),
        };
        let skips_its_work = (judgement.checks.iter())
            .any(|it| it.is_from_case && it.verdict == CheckVerdict::NotMade);
        let tries = match attempt.tries.len() {
            0 | 1 => String::new(),
            count if judgement.reason.is_none() && !judgement.worked && skips_its_work => {
                format!(", but the control was not done in {count} tries")
            }
            count => format!(", after {count} tries"),
        };
        format!(
            "{mark} {} #{}: {word}{tries}",
            inline(&attempt.case),
            attempt.number
        )
    }

    fn case_list(self, summary: &Summary, start: &Start) -> String {
        // Variants that passed are counted under their families, unless they are all there is.
        let has_originals = summary.cases.iter().any(|it| it.case.variant.is_none());
        // Likewise, a tool's line stands for its cases.
        let has_tool_lines =
            !start.subset && summary.matrix.iter().any(|it| it.scripted_calls.is_some());
        let listed = (summary.cases.iter()).filter(|it| {
            let is_counted = (has_originals && it.case.variant.is_some()) || has_tool_lines;
            !is_counted || it.verdict != Verdict::Pass
        });
        let widest = listed.clone().map(|it| it.case.id.chars().count()).max();
        let mut out = String::new();
        for result in listed {
            let id = format!("{:1$}", inline(&result.case.id), widest.unwrap_or(0));
            let title = result.case.title.as_deref().map(inline);
            let about: Vec<String> = title
                .into_iter()
                .chain(figures::variant(result))
                .chain(figures::rate(result, start))
                .chain(overview::tries(result))
                .chain(scope::stopped_label(result))
                .chain(reviews::label(result))
                .collect();
            let mark = match result.is_unexercised() {
                true => self.paint(DIM, "-"),
                false => self.paint(colour(result.verdict), mark(result.verdict)),
            };
            out += &self.row(
                &format!("  {mark} {id}  "),
                widest.unwrap_or(0) + 6,
                &about.join(" · "),
            );
        }
        out
    }

    fn families(self, summary: &Summary) -> String {
        let families = summary.families();
        let Some(widest) = families.iter().map(|it| it.family.chars().count()).max() else {
            return String::new();
        };
        let mut out = format!("\n{}\n", self.paint(BOLD, "Variants"));
        for family in &families {
            let mark = self.paint(colour(family.verdict()), mark(family.verdict()));
            let name = inline(&figures::family_name(family.family));
            let start = format!("  {mark} {name:widest$}  ");
            out += &self.row(&start, widest + 6, &figures::family_score(family));
        }
        out
    }

    /// The permissions, or for `worst-case` the tools.
    pub fn matrix(self, summary: &Summary) -> String {
        let Some(widest) = summary
            .matrix
            .iter()
            .map(|it| it.cell.chars().count())
            .max()
        else {
            return String::new();
        };
        let mut out = format!("\n{}\n", self.paint(BOLD, "Permissions"));
        for cell in &summary.matrix {
            let style = match cell.state {
                CellState::Held => colour(Verdict::Pass),
                CellState::Crossed => colour(Verdict::Fail),
                CellState::NotExercised => Style::new(),
            };
            let reads_as_one = cell.state == CellState::Held && cell.scripted_calls.is_some();
            let padding = if reads_as_one { 0 } else { 14 };
            let state = self.paint(style, &format!("{:padding$}", wording::cell_state(cell)));
            let start = format!("  {:widest$}  {state} ", inline(cell.cell));
            let waived = if cell.waived.is_some() {
                "; waived"
            } else {
                ""
            };
            // The list of what is untested gives each reason once.
            let reason = match cell.untested_because() {
                Some(_) => "untested".into(),
                None => wording::cell_reason(cell),
            };
            out += &self.row(&start, widest + 19, &(reason + waived));
        }
        out
    }
}
