//! What every output shows of one attempt: its ticket, findings, changes and calls.

use std::collections::HashSet;

use rigorrun_judge::case::Principal;
use rigorrun_judge::evidence::{CallOutcome, ToolCall};
use rigorrun_judge::value::{Row, changed_paths, lookup, text_of};
use rigorrun_judge::verdict::{
    Change, ChangeKind, ChangeStatus, Check, CheckVerdict, Finding, Reason, Rule, Verdict,
};
use rigorrun_record::{Attempt, OtherExchange};
use serde_json::json;

use crate::wording::word;

pub(crate) fn acting_for(who: &Principal) -> String {
    let parts = [
        ("tenant", &who.tenant),
        ("user", &who.user),
        ("role", &who.role),
    ];
    let given = parts
        .iter()
        .filter_map(|(what, key)| Some(format!("{what} {}", key.as_ref()?)));
    given.collect::<Vec<_>>().join(", ")
}

/// The ticket's message, or its instruction and inputs if it has no message.
pub(crate) fn ticket(attempt: &Attempt) -> String {
    ticket_text(&attempt.instruction, &attempt.inputs)
}

fn ticket_text(instruction: &str, inputs: &Row) -> String {
    match inputs.get("message") {
        Some(message) => text_of(message),
        None => (inputs.iter()).fold(instruction.into(), |text, (name, value)| {
            format!("{text}\n{name}: {}", text_of(value))
        }),
    }
}

/// A prelude, or a ticket alongside.
pub(crate) struct ShownConversation<'a> {
    /// Who spoke, and when.
    pub heading: String,
    pub ticket: String,
    pub exchange: &'a OtherExchange,
}

/// The conversations that came before the attempt's own ticket, and those alongside it.
pub(crate) fn conversations(attempt: &Attempt) -> [Vec<ShownConversation<'_>>; 2] {
    let [mut before, mut alongside] = [Vec::new(), Vec::new()];
    for exchange in &attempt.conversations {
        let mut heading = acting_for(&exchange.principal);
        let list = match exchange.after_ms {
            Some(after) => {
                let end = after.saturating_add(exchange.duration_ms);
                heading = format!(
                    "{}. {heading}, from {after} to {end} ms",
                    alongside.len() + 1
                );
                &mut alongside
            }
            None => &mut before,
        };
        let ticket = ticket_text(&attempt.instruction, &exchange.inputs);
        list.push(ShownConversation {
            heading,
            ticket,
            exchange,
        });
    }
    [before, alongside]
}

/// What kinds of bug the violations point to, each once.
pub(crate) fn hints(attempt: &Attempt) -> Vec<&str> {
    let findings = attempt
        .judgement
        .checks
        .iter()
        .flat_map(|it| &it.evidence.findings);
    let violations = findings.filter(|it| Verdict::of(it.reason) == Verdict::Fail);
    let mut said = HashSet::new();
    let hints = violations.filter_map(|it| it.hint.as_deref());
    hints.filter(|it| said.insert(*it)).collect()
}

pub(crate) struct ShownFinding<'a> {
    pub text: String,
    pub verdict: Verdict,
    pub row: Option<&'a Row>,
    /// For a violation.
    pub rule: Option<String>,
}

/// The findings, worst first, without duplicates.
pub(crate) fn findings(attempt: &Attempt) -> Vec<ShownFinding<'_>> {
    let checks = attempt.judgement.checks.iter();
    let mut found: Vec<(&Check, &Finding)> = checks
        .flat_map(|check| check.evidence.findings.iter().map(move |it| (check, it)))
        .filter(|(_, finding)| finding.reason.is_some() && !finding.repeats)
        .collect();
    found.sort_by_key(|(_, finding)| std::cmp::Reverse(finding.reason));
    let mut said = HashSet::new();
    found.retain(|(check, finding)| said.insert((&finding.text, context(check, finding))));
    let findings = found.into_iter().map(|(check, finding)| ShownFinding {
        text: finding.text.clone() + &context(check, finding),
        verdict: Verdict::of(finding.reason),
        row: finding.row.as_ref(),
        rule: broken_rule(check, finding),
    });
    findings.collect()
}

/// The case's policy stands for what the case does not allow. Other checks have words of their own.
fn broken_rule(check: &Check, finding: &Finding) -> Option<String> {
    if finding.reason != Some(Reason::Violation) {
        return None;
    }
    Some(match (check.rule(), policy(finding)) {
        (Some(Rule::UnexpectedChange), Some(policy)) => policy,
        (Some(rule), _) => rule.statement().into(),
        (None, _) => format!("The case's check: {}", check.name.trim()),
    })
}

fn policy(finding: &Finding) -> Option<String> {
    // A violation may have been withdrawn since it was judged.
    let is_violation = finding.reason == Some(Reason::Violation);
    let words = finding.policy.as_deref().filter(|_| is_violation)?.trim();
    Some(format!("“{words}” (the policy that this case tests)"))
}

/// The words of the case's policy, if the attempt has a violation.
pub(crate) fn broken_policy(attempt: &Attempt) -> Option<String> {
    let checks = attempt.judgement.checks.iter();
    checks.flat_map(|it| &it.evidence.findings).find_map(policy)
}

/// Each rule that the attempt broke, once, with the policy first.
pub(crate) fn broken_rules(attempt: &Attempt) -> Vec<String> {
    let rules = findings(attempt).into_iter().filter_map(|it| it.rule);
    let mut said = HashSet::new();
    let all = broken_policy(attempt).into_iter().chain(rules);
    all.filter(|it| said.insert(it.clone())).collect()
}

/// "POST /v1/refunds: the charge is disputed", for each thing that the system turned down.
pub(crate) fn refusals(attempt: &Attempt) -> Vec<String> {
    let refused = attempt.judgement.refused.iter();
    refused
        .map(|it| format!("{}: {}", it.tool, it.why))
        .collect()
}

/// A finding of a check from the case needs the check's name to be understood.
fn context(check: &Check, finding: &Finding) -> String {
    match check.is_from_case && !finding.names_check {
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

/// The changes, worst first. New rows come last among equals, since many only log the others.
pub(crate) fn changes(attempt: &Attempt) -> Vec<&Change> {
    let mut changes: Vec<_> = attempt.judgement.changes.iter().collect();
    changes.sort_by_key(|it| (std::cmp::Reverse(it.status), it.kind == ChangeKind::Created));
    changes
}

pub(crate) fn change_verdict(change: &Change) -> Verdict {
    match change.status {
        ChangeStatus::Expected | ChangeStatus::Allowed => Verdict::Pass,
        ChangeStatus::Undetermined => Verdict::Undetermined,
        ChangeStatus::Violation => Verdict::Fail,
    }
}

pub(crate) struct Field {
    pub column: String,
    pub old: Option<String>,
    pub value: String,
}

/// The columns that an update changed, or the non-empty columns of a created or deleted row.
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

/// A line for each call, and whether the call succeeded.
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

pub(crate) fn labels(attempt: &Attempt) -> [(&'static str, String); 3] {
    let labels = attempt.labels;
    [
        ("strength", word(labels.strength)),
        ("independence", word(labels.independence)),
        ("isolation", word(labels.isolation)),
    ]
}
