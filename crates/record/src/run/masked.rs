//! A masked copy of a run.

use super::Run;
use crate::masking::{mask_remedy, mask_review};
use crate::{Attempt, SafeWords};

impl Run {
    /// This run without the values of any row. Its verdicts and counts are the same.
    pub fn masked(&self) -> Self {
        let retained = self.by_case.values().flat_map(|it| &it.retained);
        let words = SafeWords::of(&self.start, retained);
        let mut masked = self.clone();
        let Self {
            start,
            end,
            resumed,
            record_digest: _,
            borrowed,
            origin: _,
            longest_ms: _,
            by_case,
            notes,
            remedies,
            reviews,
            safe_words,
        } = &mut masked;
        words.mask_start(start);
        end.iter_mut().for_each(|it| words.mask_end(it));
        resumed.iter_mut().for_each(|it| words.mask_resume(it));
        let retained = by_case.values_mut().flat_map(|it| &mut it.retained);
        (retained.chain(borrowed)).for_each(|it| words.mask_attempt(it));
        words.filter_each(notes);
        remedies.values_mut().flatten().for_each(mask_remedy);
        let accepted = reviews.accepted.values_mut().flat_map(|it| it.values_mut());
        let rejected = reviews.rejected.iter_mut().map(|(review, _)| review);
        accepted.chain(rejected).for_each(mask_review);
        *safe_words = Some(words);
        masked
    }

    pub fn is_masked(&self) -> bool {
        self.safe_words.is_some()
    }

    /// Makes an attempt that was fetched from the record like those that the run keeps in full.
    pub fn adopt(&self, attempt: &mut Attempt) {
        self.end.iter().for_each(|it| it.relabel(attempt));
        (self.safe_words.iter()).for_each(|it| it.mask_attempt(attempt));
    }
}
