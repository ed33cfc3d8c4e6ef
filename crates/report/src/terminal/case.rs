//! The details of a case that did not pass.

use anstyle::Style;
use rigorrun_judge::text::counted;
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{Attempt, CaseResult, Start};

use super::{DIM, MAX_TEXT, Terminal, colour, mark};
use crate::details::{self, Field, ShownConversation};
use crate::text::{clipped, inline};
use crate::{figures, overview, reviews, standards};

const MAX_LINES: usize = 6;
const MAX_VALUE: usize = 90;

impl Terminal {
    pub(crate) fn details(self, result: &CaseResult, start: &Start) -> String {
        let style = colour(result.verdict).bold();
        let heading = format!("{} {}", mark(result.verdict), inline(&result.case.id));
        let cause = overview::cause(result)
            .into_iter()
            .chain(figures::variant(result));
        let cause = inline(&cause.collect::<Vec<_>>().join(" · "));
        let mut out = format!("{}  {cause}\n", self.paint(style, &heading));
        let Some(attempt) = result.worst() else {
            return out;
        };

        out += &self.conversation(attempt);
        out += &self.evidence(attempt);
        let standards = Some(standards::ids(result).join(", ")).filter(|it| !it.is_empty());
        out += &self.block("Standards", standards.map(|it| (DIM, it)));
        let stderr = attempt.turns.last().and_then(|turn| turn.stderr.clone());
        out += &self.block("Its stderr", stderr.map(|text| (DIM, text)));
        out += &self.block(
            "Opinion",
            details::opinion(attempt).map(|it| (DIM, clipped(&it, MAX_TEXT))),
        );
        let reviewed = result.reviews.iter().map(|it| reviews::line(it));
        out += &self.block("Review", at_most(reviewed.flat_map(|it| plain(&it))));
        let skipped = details::not_checked(attempt).into_iter();
        out += &self.block("Not checked", skipped.map(|text| (DIM, text)));
        // Never wrapped, so that it can be copied.
        let whole = Self {
            width: None,
            ..self
        };
        let command = overview::rerun(start, &result.case.id);
        out + &whole.block("Run again", command.map(|it| (DIM, it)))
    }

    fn conversation(self, attempt: &Attempt) -> String {
        let [before, alongside] = details::conversations(attempt);
        let mut out = self.others("Before", &before);
        let who = attempt
            .principal
            .as_ref()
            .filter(|_| !attempt.conversations.is_empty());
        let who = who.map_or(String::new(), |it| details::acting_for(it) + ": ");
        if !attempt.turns.is_empty() || attempt.conversations.is_empty() {
            out += &self.block("Ticket", plain(&(who + &details::ticket(attempt))));
        }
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
        let calls = details::calls(attempt).into_iter();
        out += &self.block(
            "Calls",
            at_most(calls.map(|(line, _)| (DIM, clipped(&line, 2 * MAX_VALUE)))),
        );
        out + &self.others("Alongside", &alongside)
    }

    fn others(self, label: &str, conversations: &[ShownConversation]) -> String {
        let mut out = String::new();
        for it in conversations.iter().take(MAX_LINES) {
            out += &self.block(label, plain(&format!("{}: {}", it.heading, it.ticket)));
            let claim = it.exchange.claim.as_deref().unwrap_or("(nothing)");
            out += &self.block("Agent said", [(DIM, clipped(claim, MAX_TEXT / 2))]);
        }
        let more = conversations
            .len()
            .checked_sub(MAX_LINES)
            .filter(|&it| it > 0);
        out + &self.block(
            label,
            more.map(|it| (DIM, format!("and {}", counted(it, "other")))),
        )
    }

    fn evidence(self, attempt: &Attempt) -> String {
        let findings = details::findings(attempt);
        let found = findings.iter().map(|finding| {
            let text = format!(
                "{} {}",
                mark(finding.verdict),
                clipped(&finding.text, MAX_TEXT)
            );
            (colour(finding.verdict), text)
        });
        let mut out = self.block("System shows", at_most(found));
        let rules = details::broken_rules(attempt);
        out += &self.block(
            "Rule broken",
            at_most(rules.iter().flat_map(|it| plain(it))),
        );
        out += &self.block(
            "Points to",
            details::hints(attempt).into_iter().flat_map(plain),
        );
        let changed = details::changes(attempt).into_iter().map(|change| {
            let (kind, table) = (change.kind.word(), &change.table);
            let line = format!(
                "{kind} {table} {}: {}",
                change.key,
                line_of(details::fields(change))
            );
            let is_fine = details::change_verdict(change) == Verdict::Pass;
            (if is_fine { DIM } else { Style::new() }, line)
        });
        out += &self.block("Rows changed", at_most(changed));
        let read = findings.iter().filter_map(|finding| finding.row);
        let read = read.map(|row| (Style::new(), line_of(details::row_fields(row))));
        out += &self.block("Rows read", at_most(read));
        let refused = details::refusals(attempt).into_iter();
        let refused = refused.map(|it| (DIM, clipped(&it, MAX_TEXT)));
        out += &self.block("Refused", at_most(refused));
        out
    }
}

fn plain(text: &str) -> [(Style, String); 1] {
    [(Style::new(), clipped(text, MAX_TEXT))]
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
    let short = |text: &str| clipped(text, MAX_VALUE).replace('\n', " ");
    let each = fields.iter().map(|Field { column, old, value }| match old {
        Some(old) => format!("{column} {} → {}", short(old), short(value)),
        None => format!("{column} {}", short(value)),
    });
    clipped(&each.collect::<Vec<_>>().join(", "), MAX_TEXT)
}
