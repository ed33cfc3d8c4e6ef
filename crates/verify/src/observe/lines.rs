//! What a file has held over a run, to tell a tool's writes from those of its idle server.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::without_times;

const MAX_BYTES: usize = 1 << 20;

/// Lines without their times, by their words. Each has the values seen for each of its numbers.
#[derive(Default)]
pub struct Lines {
    numbers: BTreeMap<String, Vec<BTreeSet<String>>>,
    /// The file was too large to compare.
    is_unknown: bool,
}

impl Lines {
    /// `None` for a file that was not read.
    pub fn add(&mut self, contents: Option<&[u8]>) {
        static NUMBER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"[0-9]+(\.[0-9]+)?").unwrap());
        let Some(contents) = contents.filter(|it| it.len() <= MAX_BYTES) else {
            self.is_unknown = true;
            return;
        };
        for line in without_times(&String::from_utf8_lossy(contents)).lines() {
            let words = NUMBER.replace_all(line, "0").into_owned();
            let places = self.numbers.entry(words).or_default();
            for (at, number) in NUMBER.find_iter(line).enumerate() {
                places.resize_with(places.len().max(at + 1), BTreeSet::new);
                places[at].insert(number.as_str().into());
            }
        }
    }

    /// Whether each line was there at the `start` or is one that the `idle` server writes, and only
    /// the numbers moved that move in the idle server too.
    pub fn is_explained_by(&self, start: &Self, idle: &Self) -> bool {
        let is_known = |(words, places): (&String, &Vec<BTreeSet<String>>)| {
            let known = [start, idle].map(|it| it.numbers.get(words));
            let is_usual = |(at, values): (usize, &BTreeSet<String>)| {
                let [start, idle] = known.map(|it| it?.get(at));
                // The file may be caught empty while it is rewritten, so the start counts as idle too.
                let seen = BTreeSet::from_iter(start.into_iter().chain(idle).flatten());
                (idle.is_some() && seen.len() > 1) || values.iter().all(|it| seen.contains(it))
            };
            known.iter().any(Option::is_some) && places.iter().enumerate().all(is_usual)
        };
        !self.is_unknown && self.numbers.iter().all(is_known)
    }
}
