//! Finds short substrings of many values in one pass over a text.

use std::collections::HashMap;

use foldhash::fast::FixedState;

const FILTER_BITS: u32 = 12;

/// Maps each window of `N` characters (at most eight) to the values that contain it, with its
/// offset in each.
#[derive(Default)]
pub(super) struct Index<const N: usize> {
    /// The latest of `holders` for each window.
    windows: HashMap<u64, u32, FixedState>,
    holders: Vec<Holder>,
    /// A Bloom-style filter over the windows, which avoids most map look-ups.
    filter: Vec<bool>,
}

/// Small, since a long run has hundreds of thousands.
struct Holder {
    position: u32,
    offset: u32,
    /// The one before it with the same window.
    previous: Option<u32>,
}

impl<const N: usize> Index<N> {
    /// With a `step` of 3, any `N + 2` characters of the value have a hit.
    pub fn add(&mut self, position: usize, value: &[u8], step: usize) {
        for (offset, window) in value.windows(N).enumerate().step_by(step) {
            let key = (window.iter()).fold(0, |key, &byte| key << 8 | u64::from(byte));
            let previous = self.windows.insert(key, self.holders.len() as u32);
            self.holders.push(Holder {
                position: position as u32,
                offset: offset as u32,
                previous,
            });
            self.filter.resize(1 << FILTER_BITS, false);
            self.filter[slot(key)] = true;
        }
    }

    /// Yields (offset in the text, the value's position, offset in the value). The text must not
    /// contain a zero byte.
    pub fn hits<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = (usize, usize, usize)> + 'a {
        let filter = &self.filter[..];
        let (mut key, mut end) = (0, if filter.is_empty() { text.len() } else { 0 });
        let next_window = move || {
            while end < text.len() {
                key = (key << 8 | u64::from(text[end])) & (u64::MAX >> (64 - 8 * N));
                end += 1;
                if filter[slot(key)]
                    && let Some(&latest) = self.windows.get(&key)
                {
                    return Some((end - N, latest));
                }
            }
            None
        };
        let holder = |number: u32| &self.holders[number as usize];
        std::iter::from_fn(next_window).flat_map(move |(at, latest)| {
            std::iter::successors(Some(holder(latest)), move |it| it.previous.map(holder))
                .map(move |it| (at, it.position as usize, it.offset as usize))
        })
    }
}

/// Fibonacci hashing.
fn slot(key: u64) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - FILTER_BITS)) as usize
}
