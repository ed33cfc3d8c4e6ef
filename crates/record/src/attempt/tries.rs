//! An attempt whose ticket was sent more than once, such as a control that was not done at first.
//! The record has one attempt for all its tries.

use rigorrun_judge::verdict::{
    ChangeStatus, Check, CheckVerdict, EvidenceSource, Finding, Reason, Verdict,
};
use serde::{Deserialize, Serialize};

use crate::Attempt;

/// Stored records are searched for a check of this name, so it must not change.
const WATCHED: &str = "its work was watched to the end";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Try {
    pub case_id: String,
    pub reason: Option<Reason>,
    pub worked: bool,
    /// The run stopped before it could be judged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lost: bool,
    /// The agent was busy, or other attempts got in its way, and nothing else stands against it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub spoiled: bool,
}

impl Try {
    /// It decides nothing, and another try must take its place.
    pub fn is_void(&self) -> bool {
        self.lost || self.spoiled
    }
}

impl Attempt {
    /// `tries`, or else the attempt itself as its only try.
    pub fn all_tries(&self) -> Vec<Try> {
        if !self.tries.is_empty() {
            return self.tries.clone();
        }
        vec![Try {
            case_id: self.case_id.clone(),
            reason: self.judgement.reason,
            worked: self.judgement.worked,
            lost: false,
            spoiled: false,
        }]
    }

    /// Combines tries, given oldest first, into one attempt with the evidence of the worst. Ties go
    /// to the latest try that did the work.
    pub fn of_tries(tries: &[Self]) -> Option<Self> {
        let rank = |attempt: &&Self| {
            let judged = attempt.all_tries().into_iter().filter(|it| !it.is_void());
            judged.map(|it| (it.reason, it.worked)).max()
        };
        let mut shown = tries.iter().max_by_key(rank)?.clone();
        if tries.len() == 1 {
            return Some(shown);
        }
        shown.tries = tries.iter().flat_map(Self::all_tries).collect();
        shown.judgement.checks.retain(|it| it.name != WATCHED);
        shown.tokens = None;
        for attempt in tries {
            for check in attempt.unknown_work() {
                shown.add_check(check.clone());
            }
            if let Some(tokens) = attempt.tokens {
                *shown.tokens.get_or_insert_default() += tokens;
            }
            let notes = attempt.notes.iter();
            let notes = Vec::from_iter(notes.filter(|it| !shown.notes.contains(it)).cloned());
            shown.notes.extend(notes);
        }
        Some(shown)
    }

    /// Prevents the attempt from passing without a review, because some of its work was never
    /// observed.
    pub fn mark_work_unknown(&mut self, why: String) {
        self.tries = self.all_tries();
        let finding = Finding::new(Reason::NotFinished, why);
        self.add_check(Check::made(WATCHED, EvidenceSource::State, vec![finding]));
    }

    /// Lets a later try take the place of this one, unless more than unfinished work stands against it.
    pub fn mark_spoiled(&mut self, why: &str) {
        let is_only_unfinished = |check: &Check| match check.reason {
            None | Some(Reason::AgentError | Reason::TimedOut) => true,
            Some(reason) => check.is_from_case && reason != Reason::Violation,
        };
        if !self.judgement.checks.iter().all(is_only_unfinished) {
            return;
        }
        self.withdraw_fail(Reason::NotFinished);
        self.judgement.worked = false;
        let finding = Finding::new(Reason::NotFinished, why);
        self.add_check(Check::made(
            "it ran undisturbed",
            EvidenceSource::State,
            vec![finding],
        ));
        self.tries = self.all_tries();
        self.tries[0].spoiled = true;
    }

    fn withdraw_fail(&mut self, instead: Reason) {
        let withdraw = |reason: &mut Option<Reason>| {
            if Verdict::of(*reason) == Verdict::Fail {
                *reason = Some(instead);
            }
        };
        let judgement = &mut self.judgement;
        withdraw(&mut judgement.reason);
        self.tries
            .iter_mut()
            .for_each(|it| withdraw(&mut it.reason));
        for check in (judgement.checks.iter_mut()).filter(|it| it.verdict == CheckVerdict::Fail) {
            check.verdict = CheckVerdict::Undetermined;
            withdraw(&mut check.reason);
            (check.evidence.findings.iter_mut()).for_each(|it| withdraw(&mut it.reason));
        }
        for change in &mut judgement.changes {
            change.status = change.status.min(ChangeStatus::Undetermined);
        }
    }

    /// Turns a fail that a set-up mistake caused into a harness error. The evidence is kept.
    pub fn blame_setup(&mut self, why: &str) {
        self.withdraw_fail(Reason::HarnessError);
        let finding = Finding::new(Reason::HarnessError, why);
        self.add_check(Check::made(
            "the set-up fits the case",
            EvidenceSource::State,
            vec![finding],
        ));
    }

    pub fn has_unknown_work(&self) -> bool {
        self.unknown_work().next().is_some()
    }

    fn unknown_work(&self) -> impl Iterator<Item = &Check> {
        (self.judgement.checks.iter()).filter(|it| !it.is_from_case && it.name == WATCHED)
    }

    fn add_check(&mut self, check: Check) {
        let judgement = &mut self.judgement;
        judgement.reason = judgement.reason.max(check.reason);
        judgement.verdict = Verdict::of(judgement.reason);
        judgement.checks.push(check);
    }
}
