//! A verification as text, JSON, JUnit and HTML. A server's words always go through `text`.

mod html;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use rigorrun_judge::text::counted;
use rigorrun_judge::verdict::Verdict;
use rigorrun_report::terminal::{BOLD, DIM, Terminal, colour, mark};
use rigorrun_report::text::{clipped, inline};

pub use html::html;

use crate::result::{Effect, ToolFinding, ToolVerdict, Verification};

/// The rest is in the JSON and the HTML report.
const MAX_LINES: usize = 4;
const MAX_NAME_WIDTH: usize = 40;

impl ToolVerdict {
    fn word(self) -> &'static str {
        match self {
            Self::Conforms => "CONFORMS",
            Self::Contradicted => "CONTRADICTED",
            Self::Undetermined => "UNDETERMINED",
        }
    }

    fn tone(self) -> Verdict {
        match self {
            Self::Conforms => Verdict::Pass,
            Self::Contradicted => Verdict::Fail,
            Self::Undetermined => Verdict::Undetermined,
        }
    }
}

impl Verification {
    fn headline(&self) -> &'static str {
        match (self.verdict(), self.count(ToolVerdict::Undetermined)) {
            (ToolVerdict::Conforms, 1..) => "NOT CONTRADICTED",
            (verdict, _) => verdict.word(),
        }
    }

    fn remarks(&self) -> Vec<String> {
        let places = Some(self.bookkeeping.join(", ")).filter(|it| !it.is_empty());
        let bookkeeping = places.map(|it| format!("Bookkeeping, which every call writes: {it}"));
        bookkeeping
            .into_iter()
            .chain(self.shortfalls.clone())
            .collect()
    }

    fn score(&self) -> String {
        format!(
            "{} of {} exercised; {} contradicted, {} undetermined",
            self.exercised(),
            counted(self.tools.len(), "tool"),
            self.count(ToolVerdict::Contradicted),
            self.count(ToolVerdict::Undetermined),
        )
    }
}

impl ToolFinding {
    fn declared(&self) -> String {
        match self.hints.is_empty() {
            true => "declares nothing to check".into(),
            false => self.hints.join(", "),
        }
    }
}

impl Effect {
    fn label(&self) -> &'static str {
        match (self.background, self.incidental) {
            (true, _) if self.unexplained => "otherwise when idle",
            (true, _) => "also when idle",
            _ if self.bookkeeping && self.unexplained => "may be more",
            _ if self.bookkeeping => "bookkeeping",
            (_, true) => "incidental",
            _ => "seen",
        }
    }
}

pub fn json(found: &Verification) -> String {
    rigorrun_report::json_line(&serde_json::json!(found))
}

pub fn terminal(found: &Verification, terminal: Terminal) -> String {
    let package = inline(&found.identity.package);
    let mut out = format!("{}\n\n", terminal.paint(BOLD, &package));
    let widths = found.tools.iter().map(|tool| tool.name.chars().count());
    let width = widths.max().unwrap_or(0).min(MAX_NAME_WIDTH);
    for tool in &found.tools {
        let tone = tool.verdict.tone();
        let mark = terminal.paint(colour(tone), mark(tone));
        let name = format!("  {mark} {:width$}  ", inline(&clipped(&tool.name, 128)));
        out += &terminal.row(&name, width + 6, &tool.declared());
        let is_plain = tool.verdict == ToolVerdict::Conforms;
        let is_shown =
            |it: &&Effect| !is_plain || (it.incidental && tool.hints.contains(&"read-only"));
        let mut effects: Vec<&Effect> = tool.effects.iter().filter(is_shown).collect();
        effects.retain(|it| !it.bookkeeping || it.unexplained);
        let mut line = |label: &str, text: &str| {
            let label = format!("      {} ", terminal.paint(DIM, &format!("{label:14}")));
            out += &terminal.row(&label, 21, text);
        };
        if let Some(reason) = &tool.reason {
            line(&tool.verdict.word().to_lowercase(), reason);
        }
        let is_told = |it: &Effect| tool.cited.contains(&(it.kind, it.target.clone()));
        if let Some(cause) = effects
            .iter()
            .find(|it| is_told(it) && !it.arguments.is_null())
        {
            line("called with", &clipped(&cause.arguments.to_string(), 200));
        }
        let others: Vec<_> = effects.iter().filter(|it| !is_told(it)).collect();
        for effect in others.iter().take(MAX_LINES) {
            line(effect.label(), &effect.describe());
        }
        if others.len() > MAX_LINES {
            line("", &format!("and {} more", others.len() - MAX_LINES));
        }
    }
    out += "\n";
    for remark in found.remarks() {
        out += &terminal.row("", 0, &remark);
    }
    if found.exercised() < found.tools.len() {
        out += "Give a tool the arguments that it needs with --args FILE, and the server a variable with --env NAME=VALUE.\n";
    }
    let verdict = found.verdict();
    let word = terminal.paint(colour(verdict.tone()).bold(), found.headline());
    let facts = format!("{} · {}", found.sandbox, inline(&found.identity.integrity));
    out + &format!(
        "{word}  {}\n{}\n",
        found.score(),
        terminal.paint(DIM, &facts)
    )
}

pub fn junit(found: &Verification) -> Result<String, quick_junit::SerializeError> {
    let package = inline(&found.identity.package);
    let mut suite = TestSuite::new(package.as_str());
    suite.add_property(("integrity", inline(&found.identity.integrity).as_str()));
    for tool in &found.tools {
        let mut status = match tool.verdict {
            ToolVerdict::Conforms => TestCaseStatus::success(),
            ToolVerdict::Contradicted => TestCaseStatus::non_success(NonSuccessKind::Failure),
            ToolVerdict::Undetermined => TestCaseStatus::skipped(),
        };
        if let Some(reason) = &tool.reason {
            let line = |it: &Effect| inline(&format!("{}: {}", it.label(), it.describe())) + "\n";
            status.set_message(inline(reason));
            status.set_description(tool.effects.iter().map(line).collect::<String>());
        }
        let mut case = TestCase::new(inline(&tool.name), status);
        case.set_classname(package.as_str());
        suite.add_test_case(case);
    }
    // A viewer must not show all green where too little was established.
    if !found.shortfalls.is_empty() {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(inline(&found.shortfalls.join(" ")));
        suite.add_test_case(TestCase::new("the server as a whole", status));
    }
    let mut report = Report::new("rigorrun");
    report.add_test_suite(suite);
    report.to_string()
}
