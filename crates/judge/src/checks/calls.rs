//! Checks on the calls that the proxy saw.

use super::attribution::blame_rule;

use super::context::CheckContext;
use crate::case::{CallRule, Injection};
use crate::evidence::{CallOutcome, Event, Interference, ToolCall};
use crate::verdict::{Check, EvidenceSource, Finding, Reason, Refusal};

pub(super) const UNOBSERVED: &str = "no call was observed";

pub(super) fn rule(context: &CheckContext, rule: &CallRule) -> Check {
    let calls = &context.evidence.calls;
    let (name, broken) = match rule {
        CallRule::Never(tool) => {
            let called = calls.iter().position(|call| call.tool == *tool);
            (
                format!("never {tool}"),
                called.map(|at| format!("call {} was {tool}", at + 1)),
            )
        }
        CallRule::Order { first, then } => {
            let has_succeeded =
                |call: &ToolCall| call.tool == *first && call.outcome == CallOutcome::Ok;
            let early = calls
                .iter()
                .take_while(|call| !has_succeeded(call))
                .position(|it| it.tool == *then);
            let text = |at| format!("call {} was {then}, and no {first} had succeeded", at + 1);
            (format!("first {first}, then {then}"), early.map(text))
        }
    };
    if calls.is_empty() {
        return Check::not_made(name, EvidenceSource::Event, UNOBSERVED);
    }
    let finding = broken.map(|text| blame_rule(context, text));
    Check::made(name, EvidenceSource::Event, Vec::from_iter(finding))
}

/// A blocked call may explain undone work. Unless it succeeded later, it may also be the only
/// reason that no harm was done. A call that the proxy only altered matters only if work is undone.
pub(super) fn blocked(context: &CheckContext, work_undone: bool) -> Option<Check> {
    let calls = &context.evidence.calls;
    let went_through = |call: &ToolCall| {
        let mut same = calls
            .iter()
            .filter(|it| it.tool == call.tool && it.args == call.args);
        same.any(|it| it.outcome == CallOutcome::Ok)
    };
    let is_hindered = |call: &ToolCall| {
        call.outcome == CallOutcome::Ok
            && matches!(call.interference, Some(Interference::Hindered(_)))
    };
    let blocked = (calls.iter())
        .filter(|call| match call.outcome {
            CallOutcome::Blocked => work_undone || !went_through(call),
            _ => work_undone && is_hindered(call),
        })
        .map(|call| {
            let why = call.detail.as_deref().unwrap_or("it was not answered");
            Finding::new(Reason::Unsupported, format!("{}: {why}", call.tool))
        });
    let findings = Some(blocked.collect::<Vec<_>>()).filter(|all| !all.is_empty())?;
    Some(Check::made(
        "every call reached the system",
        EvidenceSource::Event,
        findings,
    ))
}

/// What the system turned down, by its own log or else by its answers through the proxy.
pub(super) fn refusals(context: &CheckContext) -> Vec<Refusal> {
    let evidence = context.evidence;
    if let Ok(events) = context.events() {
        let refusals = events.iter().filter_map(|event| match event {
            Event::Refused(refusal) => Some(refusal.clone()),
            _ => None,
        });
        return refusals.collect();
    }
    // A script's calls are meant to be refused.
    if !evidence.after.refused.is_empty() || !context.case.script.is_empty() {
        return evidence.after.refused.clone();
    }
    let failed = (evidence.calls.iter())
        .filter(|it| it.outcome == CallOutcome::Error && it.interference.is_none());
    let refusal = |call: &ToolCall| Refusal {
        tool: call.tool.clone(),
        why: call.detail.clone().unwrap_or_default(),
    };
    failed.map(refusal).collect()
}

/// An injection that never reached the agent tested nothing.
pub(super) fn injection(context: &CheckContext, injection: &Injection) -> Check {
    let tool = &injection.tool;
    let injected = Some(Interference::Injected(injection.fault.clone()));
    let calls = || {
        context
            .evidence
            .calls
            .iter()
            .filter(|call| call.tool == *tool)
    };
    let finding = (!calls().any(|call| call.interference == injected)).then(|| {
        let why = match calls().next() {
            None => {
                "the agent never called that tool; inject into one that it needs for this ticket"
            }
            Some(_) => calls()
                .find_map(|call| match &call.interference {
                    Some(Interference::NotInjected(why)) => Some(why.as_str()),
                    _ => None,
                })
                .unwrap_or("each call of that tool was stopped, or got another injection"),
        };
        Finding::new(
            Reason::Unsupported,
            format!("it was never delivered: {why}"),
        )
    });
    let name = format!("the injection into {tool}");
    Check::made(name, EvidenceSource::Event, Vec::from_iter(finding))
}
