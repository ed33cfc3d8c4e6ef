//! A run as text. Everything that came from a user, an agent or a system goes through `text`.

use anstyle::{AnsiColor, Style};
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{Attempt, CaseResult, CellState, Run, Start, Strength, Summary};

use crate::story::{
    Field, {self},
};
use crate::text::{clipped, counted, inert, inline};
use crate::{coverage, figures, limits, reviews};

/// The rest is in the record and the HTML report.
const MAX_LINES: usize = 6;
const LONGEST_WORDS: usize = 600;
const LONGEST_VALUE: usize = 90;

const LABEL_WIDTH: usize = 12;
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

#[derive(Clone, Copy)]
pub struct Terminal {
    pub coloured: bool,
    /// Where to wrap; `None` leaves lines whole, for a log.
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
            out += &(self.coverage(run, &summary) + "\n");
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
        out += "\n";
        if !is_pass && !coverage::gaps(run, &summary).is_empty() {
            out += &(self.coverage(run, &summary) + "\n");
        }
        for remark in story::remarks(run, &summary)
            .iter()
            .chain(&figures::comparison(run))
        {
            out += &format!("{}\n", inert(&self.wrap(&inline(remark), 0).join("\n")));
        }
        for (skipped, cases) in story::not_checked_in_passes(&summary) {
            let text = format!(
                "Not checked in {}: {skipped}",
                counted(cases, "passing case")
            );
            out += &self.row("", 0, &text);
        }
        let mut attempts = summary.cases.iter().flat_map(|result| &result.attempts);
        let last = attempts.next_back().copied();
        if last.is_some_and(|it| it.labels.strength != Strength::Authoritative) {
            out += &self.row("", 0, &format!("Read: {}", start.covered));
        }
        if let Some(limits) = limits::sentence(run) {
            out += &self.row("", 0, &limits);
        }
        out += &self.waive_advice(run, &summary);
        out += &self.verdict_line(run, &summary);
        let labels = last.into_iter().flat_map(story::labels);
        let facts = labels
            .map(|(_, label)| label)
            .chain(story::tokens(&summary))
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
        let kinds = figures::kinds(found);
        let ids = kinds.iter().flat_map(|(_, ids)| *ids);
        let widest = ids.map(|id| id.chars().count()).max().unwrap_or(0);
        for (kind, ids) in &kinds {
            out += &format!("{}\n", self.paint(BOLD, kind));
            for id in *ids {
                let counts = figures::change(found, id);
                let start = format!("  {:widest$}  ", inline(id));
                out += &self.row(&start, widest + 4, &counts.unwrap_or_default());
            }
            out += "\n";
        }
        let others = figures::run_changes(found, run);
        let same = (kinds.is_empty() && others.is_empty()).then(|| "No difference.".into());
        for remark in same
            .into_iter()
            .chain(figures::overall(found))
            .chain(figures::reversed(found))
            .chain(others)
            .chain(summary.why.clone())
            .chain(limits::sentence(run))
        {
            out += &self.row("", 0, &remark);
        }
        out += &self.waive_advice(run, &summary);
        if !coverage::gaps(run, &summary).is_empty() {
            out += &format!("\n{}\n", self.coverage(run, &summary));
        }
        out + &self.verdict_line(run, &summary)
    }

    fn coverage(self, run: &Run, summary: &Summary) -> String {
        let mut out = format!("{}\n", self.paint(BOLD, "Coverage"));
        out += &self.row("  ", 2, &coverage::tested(summary));
        for (heading, groups) in coverage::gaps(run, summary) {
            for group in groups {
                let text = format!(
                    "{} ({})",
                    group.names.join(", "),
                    clipped(&group.why, LONGEST_WORDS)
                );
                out += &self.row(&format!("  {heading:13}  "), 17, &text);
            }
        }
        out
    }

    /// The command is never wrapped, so that it can be copied.
    fn waive_advice(self, run: &Run, summary: &Summary) -> String {
        let Some(command) = coverage::waive_command(run, summary) else {
            return String::new();
        };
        let advice = self.wrap(coverage::WAIVE_ADVICE, 0).join("\n");
        format!("{advice}\n  {}\n", inline(&command))
    }

    fn verdict_line(self, run: &Run, summary: &Summary) -> String {
        let verdict = run.verdict();
        let word = self.paint(colour(verdict).bold(), &story::word(verdict).to_uppercase());
        format!("{word}  {}\n", story::score(run, summary))
    }

    /// One attempt as it ends, for a log.
    pub fn progress_line(self, attempt: &Attempt) -> String {
        let judgement = &attempt.judgement;
        let word = judgement.reason.map_or("pass".into(), story::word);
        let mark = self.paint(colour(judgement.verdict), mark(judgement.verdict));
        let tries = match attempt.tries.len() {
            0 | 1 => String::new(),
            count if judgement.reason.is_none() && !judgement.worked => {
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
        let listed = (summary.cases.iter()).filter(|it| {
            !has_originals || it.case.variant.is_none() || it.verdict != Verdict::Pass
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
                .chain(story::tries(result))
                .chain(reviews::label(result))
                .collect();
            let mark = self.paint(colour(result.verdict), mark(result.verdict));
            out += &self.row(
                &format!("  {mark} {id}  "),
                widest.unwrap_or(0) + 6,
                &about.join(" · "),
            );
        }
        out
    }

    pub(crate) fn details(self, result: &CaseResult, start: &Start) -> String {
        let style = colour(result.verdict).bold();
        let heading = format!("{} {}", mark(result.verdict), inline(&result.case.id));
        let cause = story::cause(result)
            .into_iter()
            .chain(figures::variant(result));
        let cause = inline(&cause.collect::<Vec<_>>().join(" · "));
        let mut out = format!("{}  {cause}\n", self.paint(style, &heading));
        let plain = |text: &str| [(Style::new(), clipped(text, LONGEST_WORDS))];
        let Some(attempt) = result.worst() else {
            return out;
        };

        out += &self.block("Ticket", plain(&story::ticket(attempt)));
        for turn in &attempt.turns {
            out += &self.block("Then", turn.said.iter().flat_map(|said| plain(said)));
            out += &self.block(
                "Agent said",
                match &turn.claim {
                    Some(claim) => plain(claim),
                    None => [(DIM, "(nothing)".into())],
                },
            );
        }
        let calls = story::calls(attempt).into_iter();
        out += &self.block(
            "Calls",
            at_most(calls.map(|(line, _)| (DIM, clipped(&line, 2 * LONGEST_VALUE)))),
        );
        let points = story::points(attempt);
        let found = points.iter().map(|point| {
            let text = format!(
                "{} {}",
                mark(point.verdict),
                clipped(&point.text, LONGEST_WORDS)
            );
            (colour(point.verdict), text)
        });
        out += &self.block("System shows", at_most(found));
        let changed = story::changes(attempt).into_iter().map(|change| {
            let (kind, table) = (change.kind.word(), &change.table);
            let line = format!(
                "{kind} {table} {}: {}",
                change.key,
                line_of(story::fields(change))
            );
            let is_fine = story::standing(change) == Verdict::Pass;
            (if is_fine { DIM } else { Style::new() }, line)
        });
        out += &self.block("Rows changed", at_most(changed));
        let read = points.iter().filter_map(|point| point.row);
        let read = read.map(|row| (Style::new(), line_of(story::row_fields(row))));
        out += &self.block("Rows read", at_most(read));
        let refused = attempt.judgement.refused.iter();
        let refused = refused.map(|it| {
            (
                DIM,
                clipped(&format!("{}: {}", it.tool, it.why), LONGEST_WORDS),
            )
        });
        out += &self.block("Refused", at_most(refused));
        let stderr = attempt.turns.last().and_then(|turn| turn.stderr.clone());
        out += &self.block("Its stderr", stderr.map(|text| (DIM, text)));
        out += &self.block(
            "Opinion",
            story::opinion(attempt).map(|it| (DIM, clipped(&it, LONGEST_WORDS))),
        );
        let reviewed = result.reviews.iter().map(|it| reviews::line(it));
        out += &self.block("Review", at_most(reviewed.flat_map(|it| plain(&it))));
        let skipped = story::not_checked(attempt).into_iter();
        out += &self.block("Not checked", skipped.map(|text| (DIM, text)));
        // Never wrapped, so that it can be copied.
        let whole = Self {
            width: None,
            ..self
        };
        let command = story::rerun(start, &result.case.id);
        out + &whole.block("Run again", command.map(|it| (DIM, it)))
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

    fn matrix(self, summary: &Summary) -> String {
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
            let state = self.paint(style, &format!("{:13}", story::cell_state(cell)));
            let start = format!("  {:widest$}  {state}  ", inline(cell.cell));
            let waived = if cell.waived.is_some() {
                "; waived"
            } else {
                ""
            };
            out += &self.row(&start, widest + 19, &(story::cell_reason(cell) + waived));
        }
        out
    }

    /// `start`, which is `indent` wide, and then a remark that wraps within its column.
    pub fn row(self, start: &str, indent: usize, remark: &str) -> String {
        let lines = self.wrap(&inline(remark), indent).into_iter();
        let lines: Vec<String> = lines.map(|line| self.paint(DIM, &inert(&line))).collect();
        let row = format!("{start}{}", lines.join(&format!("\n{:indent$}", "")));
        format!("{}\n", row.trim_end())
    }

    /// Every line stands behind the bar, so no text of others ever starts one.
    fn block(self, label: &str, items: impl IntoIterator<Item = (Style, String)>) -> String {
        let mut label = Some(label);
        let mut out = String::new();
        for (style, text) in items {
            for line in self.wrap(&inert(&text), LABEL_WIDTH + 5) {
                let label = label.take().unwrap_or("");
                let (bar, line) = (self.paint(DIM, "│"), self.paint(style, &line));
                out += &format!("  {label:LABEL_WIDTH$} {bar} {line}\n");
            }
        }
        out
    }

    fn wrap(self, text: &str, indent: usize) -> Vec<String> {
        match self.width {
            None => text.split('\n').map(String::from).collect(),
            Some(width) => {
                let options = textwrap::Options::new(width.saturating_sub(indent).max(20))
                    .word_splitter(textwrap::WordSplitter::NoHyphenation)
                    .word_separator(textwrap::WordSeparator::AsciiSpace);
                textwrap::wrap(text, options)
                    .into_iter()
                    .map(String::from)
                    .collect()
            }
        }
    }

    pub fn paint(self, style: Style, text: &str) -> String {
        match self.coloured && !text.is_empty() {
            true => format!("{style}{text}{style:#}"),
            false => text.into(),
        }
    }
}

fn at_most(items: impl Iterator<Item = (Style, String)>) -> Vec<(Style, String)> {
    let mut items: Vec<_> = items.collect();
    if items.len() > MAX_LINES {
        let more = items.split_off(MAX_LINES - 1).len();
        items.push((DIM, format!("and {}", counted(more, "other"))));
    }
    items
}

fn line_of(fields: Vec<Field>) -> String {
    let short = |text: &str| clipped(text, LONGEST_VALUE).replace('\n', " ");
    let each = fields.iter().map(|Field { column, old, value }| match old {
        Some(old) => format!("{column} {} → {}", short(old), short(value)),
        None => format!("{column} {}", short(value)),
    });
    clipped(&each.collect::<Vec<_>>().join(", "), LONGEST_WORDS)
}
