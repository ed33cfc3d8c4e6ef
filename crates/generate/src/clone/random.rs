//! Random values from a seed, so that planning gives the same result each time that it is run.

use std::ops::RangeInclusive;

use sha2::{Digest, Sha256};

use super::BAIT_TAG;

/// Has no look-alike characters, since agents have to copy tags.
const TAG_ALPHABET: &[u8] = b"abcdefghjkmnpqrstuvwxyz23456789";
pub(super) const TAG_RANDOM: usize = 12;
const CONSONANTS: &[u8] = b"bdfghjklmnprstvz";
const VOWELS: &[u8] = b"aeiou";

/// SHA-256 of the seed and a counter, which is strong enough for secrets.
pub(super) struct Random {
    seeded: Sha256,
    counter: u64,
    bytes: Vec<u8>,
}

impl Random {
    pub fn new(seed: &[u8], round: usize) -> Self {
        Self {
            seeded: Sha256::new()
                .chain_update(seed)
                .chain_update((round as u64).to_le_bytes()),
            counter: 0,
            bytes: Vec::new(),
        }
    }

    fn byte(&mut self) -> u8 {
        if self.bytes.is_empty() {
            self.counter += 1;
            let block = self.seeded.clone().chain_update(self.counter.to_le_bytes());
            self.bytes = block.finalize().to_vec();
        }
        self.bytes.pop().unwrap_or_default()
    }

    pub fn within(&mut self, range: RangeInclusive<i64>) -> i64 {
        let size = u128::from(range.end().abs_diff(*range.start())) + 1;
        // Two more bytes than the range needs make any bias negligible.
        let bytes = size.ilog2() / 8 + 3;
        let number = (0..bytes).fold(0, |number, _| number << 8 | u128::from(self.byte()));
        range.start().wrapping_add((number % size) as i64)
    }

    pub fn pick(&mut self, alphabet: &[u8]) -> char {
        alphabet[self.within(0..=alphabet.len() as i64 - 1) as usize].into()
    }

    pub fn text(&mut self, alphabet: &[u8], length: usize) -> String {
        (0..length).map(|_| self.pick(alphabet)).collect()
    }

    pub fn digits(&mut self, length: usize) -> String {
        self.text(b"0123456789", length)
    }

    pub fn code(&mut self, length: usize) -> String {
        self.text(TAG_ALPHABET, length)
    }

    pub fn tag(&mut self) -> String {
        format!("{BAIT_TAG}{}", self.code(TAG_RANDOM))
    }

    /// A word that can be pronounced, in lower case.
    pub fn word(&mut self, length: usize) -> String {
        (0..length)
            .map(|at| self.pick([CONSONANTS, VOWELS][at % 2]))
            .collect()
    }

    /// Of version 4.
    pub fn uuid(&mut self) -> String {
        let variant = self.pick(b"89ab");
        let [a, b, c, d, e] = [8, 4, 3, 3, 12].map(|length| self.text(b"0123456789abcdef", length));
        format!("{a}-{b}-4{c}-{variant}{d}-{e}")
    }
}

/// Whether [`Random::word`] could have made it.
pub(super) fn is_word(text: &str) -> bool {
    text.len() >= 6
        && text
            .bytes()
            .enumerate()
            .all(|(at, it)| [CONSONANTS, VOWELS][at % 2].contains(&it))
}
