//! Masks an attempt. What was said, sent or stored is replaced whole; its shape remains.

use rigorrun_judge::case::Principal;
use rigorrun_judge::evidence::{CallOutcome, ToolCall};
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::{Change, Check, Finding, Judgement, Refusal, Remedy, Verdict};
use serde_json::Value;

use super::{MASK, SafeWords, hide, hide_json_keys};
use crate::{Attempt, Exchange, OtherExchange};

const CHANGED: &str = "[masked, changed]";
const ANOTHER: &str = "[masked, another]";

impl SafeWords {
    pub(crate) fn mask_attempt(&self, attempt: &mut Attempt) {
        let Attempt {
            case: _,
            number: _,
            case_id: _,
            judgement,
            claim,
            labels: _,
            principal,
            instruction,
            inputs,
            turns,
            conversations,
            calls,
            tokens: _,
            opinion,
            notes,
            duration_ms: _,
            across_tenants: _,
            tries: _,
        } = attempt;
        self.mask_judgement(judgement, calls);
        claim.iter_mut().chain([instruction]).for_each(hide);
        opinion.iter_mut().for_each(|it| hide(&mut it.text));
        self.filter_each(notes);
        mask_row(inputs);
        calls.iter_mut().for_each(mask_call);
        for Exchange {
            said,
            claim,
            stderr,
        } in turns
        {
            [said, claim, stderr].into_iter().flatten().for_each(hide);
        }
        let own = principal.clone().unwrap_or_default();
        principal.iter_mut().for_each(|it| mask_principal(it, &own));
        for OtherExchange {
            case_id: _,
            principal,
            inputs,
            claim,
            calls,
            after_ms: _,
            duration_ms: _,
        } in conversations
        {
            mask_principal(principal, &own);
            mask_row(inputs);
            claim.iter_mut().for_each(hide);
            calls.iter_mut().for_each(mask_call);
        }
    }

    fn mask_judgement(&self, judgement: &mut Judgement, calls: &[ToolCall]) {
        let Judgement {
            verdict: _,
            reason: _,
            worked: _,
            proof,
            checks,
            changes,
            refused,
        } = judgement;
        self.filter_each(proof.iter_mut().flat_map(|it| &mut it.why));
        checks.iter_mut().for_each(|it| self.mask_check(it));
        changes.iter_mut().for_each(mask_change);
        for Refusal { tool, why } in refused {
            if !calls.iter().any(|it| it.tool == *tool && has_real_tool(it)) {
                hide(tool);
            }
            hide(why);
        }
    }

    /// A finding may quote any value, so it gives way to the name of its check.
    fn mask_check(&self, check: &mut Check) {
        if check.is_from_case {
            check.name = MASK.into();
        } else if check.rule().is_none() {
            check.name = self.filter(&check.name).into();
        }
        let subject = match check.is_from_case {
            true => "a check of the case".into(),
            false => format!("“{}”", check.name),
        };
        for Finding {
            text,
            reason,
            row,
            repeats: _,
            remedy,
            hint,
            policy,
            names_check,
        } in &mut check.evidence.findings
        {
            *text = match Verdict::of(*reason) {
                Verdict::Fail => format!("{subject} failed: {MASK}"),
                Verdict::Undetermined => format!("{subject} is undetermined: {MASK}"),
                Verdict::Pass if check.is_from_case => MASK.into(),
                Verdict::Pass => self.filter(text),
            };
            (*policy, *names_check) = (None, true);
            row.iter_mut().for_each(mask_row);
            remedy.iter_mut().for_each(mask_remedy);
            self.filter_each(hint);
        }
    }
}

pub(crate) fn mask_remedy(remedy: &mut Remedy) {
    match remedy {
        Remedy::Allow { columns, .. } => hide_json_keys(columns),
        Remedy::Log { table: _ } => {}
    }
}

fn mask_principal(principal: &mut Principal, own: &Principal) {
    let Principal { tenant, user, role } = principal;
    for (key, own) in [(tenant, &own.tenant), (user, &own.user), (role, &own.role)] {
        if key.is_some() {
            *key = Some(if *key == *own { MASK } else { ANOTHER }.into());
        }
    }
}

/// Otherwise its name is whatever the agent made up.
fn has_real_tool(call: &ToolCall) -> bool {
    matches!(call.outcome, CallOutcome::Ok | CallOutcome::Error)
}

/// The agent chooses the arguments' names too, so they go with the values.
fn mask_call(call: &mut ToolCall) {
    if !has_real_tool(call) {
        hide(&mut call.tool);
    }
    if !call.args.is_empty() {
        call.args = Row::from_iter([("arguments".into(), MASK.into())]);
    }
    call.detail.iter_mut().for_each(hide);
    (call.result, call.interference) = Default::default();
}

/// A list or a map is replaced whole, since its keys may be data.
fn mask_row(row: &mut Row) {
    let values = row.values_mut().filter(|it| !it.is_null());
    values.for_each(|it| *it = MASK.into());
}

/// An update still shows which columns changed.
fn mask_change(change: &mut Change) {
    let Change {
        table: _,
        key,
        kind: _,
        owner,
        status: _,
        before,
        after,
    } = change;
    *key = "[masked key]".into();
    owner.iter_mut().for_each(hide);
    for (column, value) in after.iter_mut().flatten().filter(|(_, it)| !it.is_null()) {
        let old = before.as_ref().and_then(|it| it.get(column));
        let is_changed = old.is_some_and(|it| *it != *value && *it != Value::Null);
        *value = if is_changed { CHANGED } else { MASK }.into();
    }
    before.iter_mut().for_each(mask_row);
}
