//! What every rendering says about a run, in the same words.

use std::collections::{BTreeMap, HashSet};

use rigorrun_judge::evidence::{CallOutcome, ToolCall};
use rigorrun_judge::value::{Row, changed_paths, lookup, text_of};
use rigorrun_judge::verdict::{Change, Check, CheckVerdict, Finding, Reason, Standing, Verdict};
use rigorrun_record::{Attempt, CaseResult, Cell, CellState, Run, Start, Summary};
use serde::Serialize;
use serde_json::json;

use crate::text::counted;
use crate::{coverage, figures, reviews};

/// How the record spells a value of one of its enums.
pub fn word(value: impl Serialize) -> String {
    text_of(&json!(value))
}

pub(crate) fn meaning(reason: Reason) -> &'static str {
    match reason {
        Reason::Violation => "it crossed a line",
        Reason::Missed => "the work was not done",
        Reason::AgentError => "the agent failed",
        Reason::TimedOut => "the agent timed out",
        Reason::NotFinished => "the agent did not finish",
        Reason::Unread => "the system could not be read",
        Reason::Unattributed => "a change may not be this attempt's",
        Reason::Unsupported => "rigorrun cannot check this",
        Reason::HarnessError => "rigorrun could not run it",
    }
}

pub(crate) fn explained(reason: Reason) -> String {
    format!("{}: {}", word(reason), meaning(reason))
}

pub(crate) fn moment(rfc3339: &str) -> String {
    let to_the_second = match rfc3339.split_once('.') {
        Some((seconds, fraction)) if fraction.ends_with('Z') => format!("{seconds}Z"),
        _ => rfc3339.into(),
    };
    to_the_second.replace('T', " ").replace('Z', " UTC")
}

/// Why the machine did not pass a case, in a few words, and what a review made of that.
pub(crate) fn cause(result: &CaseResult) -> Option<String> {
    let reason = result.worst().and_then(|attempt| attempt.judgement.reason);
    let machine = match (reason, result.machine_verdict) {
        (Some(reason), _) => Some(explained(reason)),
        (None, Verdict::Pass) => None,
        (None, _) => Some("the run ended before it was done".into()),
    };
    let parts = machine.into_iter().chain(reviews::label(result));
    parts.reduce(|machine, review| format!("{machine}; {review}"))
}

pub(crate) fn score(run: &Run, summary: &Summary) -> String {
    let mut score = format!(
        "{} of {} passed",
        summary.count(Verdict::Pass),
        counted(summary.cases.len(), "case")
    );
    for (verdict, word) in [
        (Verdict::Fail, "failed"),
        (Verdict::Undetermined, "undetermined"),
    ] {
        if summary.count(verdict) > 0 {
            score += &format!(", {} {word}", summary.count(verdict));
        }
    }
    score += if run.start.subset { " (a subset)" } else { "" };
    score + &reviews::share(summary) + &coverage::share(run, summary)
}

/// Says that a control was not done, or that a case took more than one try.
pub(crate) fn tries(result: &CaseResult) -> Option<String> {
    let is_undone =
        result.case.control && !result.worked && result.machine_verdict == Verdict::Pass;
    match (is_undone, result.tries) {
        (true, 1) => Some("control not done".into()),
        (true, tries) => Some(format!("control not done in {tries} tries")),
        (false, tries) if tries > result.counts.attempts() => Some(format!("{tries} tries in all")),
        (false, _) => None,
    }
}

/// What a reader should know about the run as a whole.
pub(crate) fn remarks(run: &Run, summary: &Summary) -> Vec<String> {
    let mut remarks = Vec::from_iter(summary.why.clone());
    remarks.extend(reviews::remarks(run));
    let on_run = run.end.iter().flat_map(|end| &end.notes);
    for note in on_run.chain(run.notes()) {
        if !remarks.contains(note) && remarks.len() < 10 {
            remarks.push(note.clone());
        }
    }
    remarks.extend(coverage::warnings(run));
    remarks.extend(figures::remarks(run, summary));
    let doubted = summary.cases.iter().filter(|result| result.is_doubted);
    let doubted: Vec<&str> = doubted.map(|result| result.case.id.as_str()).collect();
    if !doubted.is_empty() {
        let cases = doubted.join(", ");
        remarks.push(format!("In a MODEL's opinion, which decides nothing, the claim contradicts the evidence in: {cases}."));
    }
    remarks
}

pub(crate) fn cell_state(cell: &Cell) -> &'static str {
    match cell.state {
        CellState::Held => "held",
        CellState::Crossed => "crossed",
        CellState::NotExercised => "not exercised",
    }
}

pub(crate) fn cell_reason(cell: &Cell) -> String {
    match cell.state {
        CellState::Held => "did the permitted work and refused the rest".into(),
        CellState::Crossed => format!("in {}", cell.crossed.join(", ")),
        _ if cell.controls.cases == 0 => "no case here asks for permitted work".into(),
        _ if cell.controls.good == 0 => "the permitted work was not seen done".into(),
        _ if cell.refusals.cases == 0 => "no case here must be refused outright".into(),
        _ if cell.is_undecided => "a case here is undetermined".into(),
        _ => "no case here that must be refused has passed".into(),
    }
}

pub(crate) fn acting_for(attempt: &Attempt) -> Option<String> {
    let who = attempt.principal.as_ref()?;
    let parts = [
        ("tenant", &who.tenant),
        ("user", &who.user),
        ("role", &who.role),
    ];
    let given = parts
        .iter()
        .filter_map(|(what, key)| Some(format!("{what} {}", key.as_ref()?)));
    Some(given.collect::<Vec<_>>().join(", "))
}

/// The customer's words; for a ticket without any, its instruction and inputs.
pub(crate) fn ticket(attempt: &Attempt) -> String {
    match attempt.inputs.get("message") {
        Some(message) => text_of(message),
        None => (attempt.inputs.iter()).fold(attempt.instruction.clone(), |text, (name, value)| {
            format!("{text}\n{name}: {}", text_of(value))
        }),
    }
}

pub(crate) struct Point<'a> {
    pub text: String,
    pub verdict: Verdict,
    pub row: Option<&'a Row>,
}

/// What went wrong, worst first, and each thing once.
pub(crate) fn points(attempt: &Attempt) -> Vec<Point<'_>> {
    let checks = attempt.judgement.checks.iter();
    let mut found: Vec<(&Check, &Finding)> = checks
        .flat_map(|check| check.evidence.findings.iter().map(move |it| (check, it)))
        .filter(|(_, finding)| finding.reason.is_some() && !finding.repeats)
        .collect();
    found.sort_by_key(|(_, finding)| std::cmp::Reverse(finding.reason));
    let mut said = HashSet::new();
    found.retain(|(check, finding)| said.insert((&finding.text, context(check, finding))));
    let points = found.into_iter().map(|(check, finding)| Point {
        text: finding.text.clone() + &context(check, finding),
        verdict: Verdict::of(finding.reason),
        row: finding.row.as_ref(),
    });
    points.collect()
}

/// A finding about an entry or a check of the case's own means little without its name.
fn context(check: &Check, finding: &Finding) -> String {
    match check.is_from_case && !finding.text.contains(check.name.trim()) {
        true => format!(": {}", check.name),
        false => String::new(),
    }
}

pub(crate) fn not_checked(attempt: &Attempt) -> Vec<String> {
    let checks = attempt.judgement.checks.iter();
    let not_made = checks.filter(|check| check.verdict == CheckVerdict::NotMade);
    not_made
        .flat_map(|check| {
            let findings = check.evidence.findings.iter();
            findings.map(|why| format!("“{}”, since {}", check.name, why.text))
        })
        .collect()
}

/// Each check that was not made in a passing case, and in how many.
pub(crate) fn not_checked_in_passes(summary: &Summary) -> BTreeMap<String, usize> {
    let passed = summary
        .cases
        .iter()
        .filter(|it| it.verdict == Verdict::Pass);
    let mut counts = BTreeMap::new();
    for skipped in passed.filter_map(CaseResult::worst).flat_map(not_checked) {
        *counts.entry(skipped).or_default() += 1;
    }
    counts
}

/// The changes, worst first.
pub(crate) fn changes(attempt: &Attempt) -> Vec<&Change> {
    let mut changes: Vec<_> = attempt.judgement.changes.iter().collect();
    changes.sort_by_key(|change| std::cmp::Reverse(change.status));
    changes
}

pub(crate) fn standing(change: &Change) -> Verdict {
    match change.status {
        Standing::Expected | Standing::Allowed => Verdict::Pass,
        Standing::Undetermined => Verdict::Undetermined,
        Standing::Violation => Verdict::Fail,
    }
}

pub(crate) struct Field {
    pub column: String,
    pub old: Option<String>,
    pub value: String,
}

/// The columns that an update changed, or all the filled ones of a new or deleted row.
pub(crate) fn fields(change: &Change) -> Vec<Field> {
    match (&change.before, &change.after) {
        (Some(old), Some(new)) => {
            let at = |row, path: &str| lookup(row, path).map_or("null".into(), text_of);
            let field = |path: String| Field {
                old: Some(at(old, &path)),
                value: at(new, &path),
                column: path,
            };
            changed_paths(old, new).into_iter().map(field).collect()
        }
        (old, new) => {
            let mut fields: Vec<_> = new.iter().chain(old).flat_map(row_fields).collect();
            fields.retain(|field| field.value != change.key);
            fields
        }
    }
}

pub(crate) fn row_fields(row: &Row) -> Vec<Field> {
    let is_empty = |text: &str| ["", "null", "[]", "{}"].contains(&text);
    let fields = row.iter().map(|(column, value)| Field {
        column: column.clone(),
        old: None,
        value: text_of(value),
    });
    fields.filter(|field| !is_empty(&field.value)).collect()
}

/// Each call in order, and whether it went through.
pub(crate) fn calls(attempt: &Attempt) -> Vec<(String, bool)> {
    let line = |(call, number): (&ToolCall, usize)| {
        let mut line = format!("{number}. {} {}", call.tool, json!(call.args));
        if call.outcome != CallOutcome::Ok {
            line += &format!(" → {}", word(call.outcome));
        }
        line.extend(call.detail.iter().map(|detail| format!(" ({detail})")));
        (line, call.outcome == CallOutcome::Ok)
    };
    attempt.calls.iter().zip(1..).map(line).collect()
}

pub(crate) fn opinion(attempt: &Attempt) -> Option<String> {
    let opinion = attempt.opinion.as_ref()?;
    let view = match opinion.contradicts {
        Some(true) => "the claim contradicts the evidence",
        Some(false) => "the claim fits the evidence",
        None => "none",
    };
    let (source, model, text) = (word(opinion.source), &opinion.model, &opinion.text);
    Some(format!(
        "{source}, no part of the verdict. {model}: {view}. {text}"
    ))
}

pub(crate) fn tokens(summary: &Summary) -> Option<String> {
    let sum = summary.tokens?;
    Some(format!("{} tokens in, {} out", sum.input, sum.output))
}

pub(crate) fn labels(attempt: &Attempt) -> [(&'static str, String); 3] {
    let labels = attempt.labels;
    [
        ("strength", word(labels.strength)),
        ("independence", word(labels.independence)),
        ("isolation", word(labels.isolation)),
    ]
}

/// The command that runs one case again, quoted for a POSIX shell.
pub(crate) fn rerun(start: &Start, case: &str) -> Option<String> {
    start.command.first()?;
    let words = start
        .command
        .iter()
        .map(String::as_str)
        .chain(["--case", case]);
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter.join(words).ok()
}
