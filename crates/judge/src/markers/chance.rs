//! Decides whether a fragment of a marker is evidence: it must be unlikely to occur by chance.
//!
//! The probability of a false match is at most the number of positions in the text, times the
//! number of fragments searched for, divided by the number of possible fragments of that length.

/// Per decoding of one text. A run of 10,000 attempts then has well under a 1% chance of a false
/// match.
const MAX_CHANCE: f64 = 1e-7;

/// The assumed number of other attempts' markers. It is fixed, so that judging an attempt again
/// later in the run gives the same verdict.
pub(super) const MARKERS_IN_A_LONG_RUN: usize = 100_000;

const MAX_RANDOM_LENGTH: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Alphabet {
    Digits,
    /// Letters and digits, without those that look alike.
    Letters,
}

/// Counts the positions at which a fragment could start, in a text's longest decoding.
#[derive(Clone, Default)]
pub(super) struct StartCounts {
    all: usize,
    /// The number of all-digit windows, by length.
    digits: [usize; MAX_RANDOM_LENGTH + 1],
}

impl StartCounts {
    pub fn add_decoding(&mut self, folded: &[u8]) {
        let mut digits = [0; MAX_RANDOM_LENGTH + 1];
        for run in folded.split(|byte| !byte.is_ascii_digit()) {
            for (length, count) in digits.iter_mut().enumerate().take(run.len() + 1).skip(1) {
                *count += run.len() + 1 - length;
            }
        }
        self.all = self.all.max(folded.len());
        for (most, count) in self.digits.iter_mut().zip(digits) {
            *most = count.max(*most);
        }
    }

    pub fn count(&self, alphabet: Alphabet, length: usize) -> f64 {
        match alphabet {
            Alphabet::Digits => self.digits[length.min(MAX_RANDOM_LENGTH)] as f64,
            Alphabet::Letters => self.all as f64,
        }
    }
}

/// Whether `length` random characters are unlikely to match in this many `tries`.
pub(super) fn is_unguessable(alphabet: Alphabet, length: usize, tries: f64) -> bool {
    let symbols: f64 = match alphabet {
        Alphabet::Digits => 10.0,
        Alphabet::Letters => 31.0,
    };
    tries <= MAX_CHANCE * symbols.powi(length as i32)
}
