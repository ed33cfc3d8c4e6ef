//! The attempts at one case: a compact summary of each, and some of them in full.

use rigorrun_judge::verdict::{Judgement, Reason, Verdict};

use crate::{Attempt, Counts, Tokens, Try};

/// One case's attempts.
#[derive(Clone, Debug, Default)]
pub(crate) struct CaseAttempts {
    /// By number, from 1.
    pub(super) summaries: Vec<Option<AttemptSummary>>,
    /// By number. Empty for an agent that reports no tokens.
    tokens: Vec<Option<Tokens>>,
    /// The attempts that are kept in full, ordered by number.
    pub retained: Vec<Attempt>,
    pub duration_ms: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct AttemptSummary {
    pub reason: Option<Reason>,
    /// Some try showed the expected work.
    pub worked: bool,
    /// Some try showed the expected work and passed.
    pub passed_with_work: bool,
    /// Whether a threat's test took place. `None` if the attempt has no proof of its own.
    pub is_proven: Option<bool>,
    pub is_skipped: bool,
    pub was_stopped: bool,
    pub is_across_tenants: bool,
    /// It is undetermined, and for more than changes that a line of the project would settle.
    pub stays_undetermined: bool,
    pub tried: TryCounts,
    /// In a model's opinion, the claim contradicts the evidence.
    pub is_claim_disputed: bool,
}

/// What became of an attempt's tries.
#[derive(Clone, Copy, Debug, Default)]
pub struct TryCounts {
    pub count: u16,
    /// How many of them passed without doing the expected work.
    pub idle: u16,
    /// How many decide nothing; see `Try::is_void`.
    pub void: u16,
    pub last_is_void: bool,
    pub has_unknown_work: bool,
}

impl AttemptSummary {
    pub(super) fn of(attempt: &Attempt) -> Self {
        let (tries, opinion) = (attempt.all_tries(), attempt.opinion.as_ref());
        let count = |holds: fn(&Try) -> bool| {
            let count = tries.iter().filter(|it| holds(it)).count();
            u16::try_from(count).unwrap_or(u16::MAX)
        };
        Self {
            reason: attempt.judgement.reason,
            worked: count(|it| it.worked) > 0,
            passed_with_work: count(|it| it.worked && it.reason.is_none()) > 0,
            is_proven: attempt.judgement.proof.as_ref().map(|it| it.met),
            is_skipped: attempt.is_skipped(),
            was_stopped: attempt.judgement.was_stopped(),
            is_across_tenants: attempt.across_tenants,
            stays_undetermined: stays_undetermined(&attempt.judgement),
            tried: TryCounts {
                count: count(|_| true),
                idle: count(|it| !it.worked && it.reason.is_none()),
                void: count(Try::is_void),
                last_is_void: tries.last().is_some_and(Try::is_void),
                has_unknown_work: attempt.has_unknown_work(),
            },
            is_claim_disputed: opinion.is_some_and(|it| it.contradicts == Some(true)),
        }
    }
}

/// A case's own checks are left out, since undone work takes the reason of what else is undetermined.
fn stays_undetermined(judgement: &Judgement) -> bool {
    let checks = judgement.checks.iter().filter(|it| !it.is_from_case);
    let mut findings = checks.flat_map(|it| &it.evidence.findings);
    judgement.verdict == Verdict::Undetermined
        && (judgement.reason != Some(Reason::Unattributed)
            || judgement.remedies().next().is_none()
            || findings.any(|it| it.reason.is_some() && it.remedy.is_none()))
}

impl CaseAttempts {
    pub(super) fn count(&mut self, attempt: &Attempt) {
        if put(
            &mut self.summaries,
            attempt.number,
            AttemptSummary::of(attempt),
        )
        .is_none()
        {
            self.duration_ms = self.duration_ms.saturating_add(attempt.duration_ms);
        }
        if let Some(tokens) = attempt.tokens {
            put(&mut self.tokens, attempt.number, tokens);
        }
    }

    pub(super) fn retain(&mut self, attempt: Attempt) {
        let place = (self.retained).binary_search_by_key(&attempt.number, |it| it.number);
        match place {
            Ok(at) => self.retained[at] = attempt,
            Err(at) => {
                // Most cases only ever keep one, and a vector would allocate room for four.
                self.retained
                    .reserve_exact(usize::from(self.retained.is_empty()));
                self.retained.insert(at, attempt);
            }
        }
    }

    /// The number of the first of the worst attempts.
    pub(super) fn worst(&self) -> Option<usize> {
        let judged = self.summaries.iter().enumerate().rev();
        let judged = judged.filter_map(|(index, summary)| Some((index + 1, (*summary)?)));
        Some(judged.max_by_key(|(_, it)| (it.reason, it.was_stopped))?.0)
    }

    pub fn summaries(&self) -> impl Iterator<Item = AttemptSummary> {
        self.summaries.iter().flatten().copied()
    }

    pub fn counts(&self) -> Counts {
        self.summaries().map(|it| Counts::of(it.reason)).sum()
    }

    pub fn tokens(&self) -> impl Iterator<Item = Tokens> {
        self.tokens.iter().flatten().copied()
    }
}

fn put<T: Clone>(slots: &mut Vec<Option<T>>, number: usize, value: T) -> Option<T> {
    slots.resize(slots.len().max(number), None);
    slots[number - 1].replace(value)
}
