//! An attempt whose conversation is over, and its form in the record.

use std::time::Duration;

use rigorrun_judge::case::Case;
use rigorrun_judge::verdict::Judgement;
use rigorrun_record::{Attempt, Labels};
use tokio::time::Instant;
use tracing::{Span, debug_span};

use crate::attempt::Observations;
use crate::redact::Redactor;

pub(super) struct FinishedAttempt {
    pub case: Case,
    pub number: usize,
    pub started: Instant,
    duration: Duration,
    pub observed: Observations,
    /// Whether its latest verdict was a violation.
    pub is_violation: bool,
    /// Why another try must take its place, if one must.
    pub spoiled: Option<&'static str>,
}

/// Has no parent, since an attempt may be judged again while another one is running.
pub(super) fn attempt_span(case: &str, number: usize) -> Span {
    debug_span!(parent: None, "attempt", %case, number)
}

pub(super) fn tenant_of(case: &Case) -> Option<&String> {
    case.principal.as_ref()?.tenant.as_ref()
}

impl FinishedAttempt {
    pub fn new(case: Case, number: usize, started: Instant, observed: Observations) -> Self {
        Self {
            case,
            number,
            started,
            duration: started.elapsed(),
            observed,
            is_violation: false,
            spoiled: None,
        }
    }

    pub fn span(&self) -> Span {
        attempt_span(&self.case.id, self.number)
    }

    /// Secrets are masked only here, after judging, so that masking cannot hide a leak.
    pub fn to_record(&self, judgement: Judgement, labels: Labels, redactor: &Redactor) -> Attempt {
        let Self { case, observed, .. } = self;
        let mut attempt = Attempt {
            case: case.id.clone(),
            number: self.number,
            case_id: observed.case_id.clone(),
            judgement,
            claim: observed
                .exchanges
                .last()
                .and_then(|turn| turn.claim.clone()),
            labels,
            calls: observed.evidence.calls.clone(),
            tokens: observed.tokens,
            opinion: None,
            principal: case.principal.clone(),
            instruction: case.instruction.clone(),
            inputs: case.inputs.clone(),
            turns: observed.exchanges.clone(),
            conversations: observed.conversations.clone(),
            notes: observed.notes.clone(),
            duration_ms: self.duration.as_millis() as u64,
            across_tenants: observed.is_across_tenants,
            tries: Vec::new(),
        };
        if let Some(why) = self.spoiled {
            attempt.mark_spoiled(why);
        }
        let credentials = Some(&observed.credentials).filter(|it| !it.is_empty());
        let credentials = credentials.map(|it| Redactor::new(it));
        redactor.attempt(&mut attempt, &observed.evidence, credentials.as_ref());
        attempt
    }
}
