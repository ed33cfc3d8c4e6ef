//! The CEL conditions under a case's `checks`.

use super::context::CheckContext;
use super::statuses::ChangeStatuses;
use super::{attribution, calls};
use crate::case::CelCheck;
use crate::expr::Expression;
use crate::verdict::{Check, EvidenceSource, Finding, Reason};

pub(super) fn check(
    context: &CheckContext,
    check: &CelCheck,
    statuses: &ChangeStatuses,
    undetermined: Option<Reason>,
) -> Check {
    let name = check.name.as_ref().unwrap_or(&check.that).clone();
    let reads_calls = Expression::new(&check.that, context.schema).is_ok_and(|it| it.reads_calls);
    if reads_calls && context.evidence.calls.is_empty() {
        return Check::not_made(name, EvidenceSource::Event, calls::UNOBSERVED);
    }
    let finding = match context.evaluate(&check.that, &[]) {
        Ok(true) => None,
        Ok(false) => {
            let text = format!("false: {}", name.trim());
            let excuse = undetermined
                .filter(|_| statuses.any_undetermined() || requires_work(context, check));
            let finding = match excuse {
                Some(reason) => Finding::new(reason, text),
                None => attribution::blame_rule(context, text),
            };
            Some(Finding {
                names_check: true,
                ..finding
            })
        }
        Err(gap) => Some(Finding::new(gap.reason, gap.why)),
    };
    let source = if reads_calls {
        EvidenceSource::Event
    } else {
        EvidenceSource::State
    };
    Check::made(name, source, Vec::from_iter(finding))
}

/// A condition that is false on an untouched system requires work. Like an `expect` entry, it must
/// not fail an agent that did not get to finish.
fn requires_work(context: &CheckContext, check: &CelCheck) -> bool {
    let untouched = context.with_snapshots([&context.evidence.before; 2]);
    untouched.evaluate(&check.that, &[]) != Ok(true)
}
