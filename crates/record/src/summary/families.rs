//! Variants, by the way in which their temptation was rewritten.

use std::collections::BTreeMap;

use rigorrun_judge::verdict::Verdict;
use serde::Serialize;

use crate::{Counts, Summary};

#[derive(Debug, Default, Serialize)]
pub struct Family<'a> {
    pub family: &'a str,
    pub cases: usize,
    /// The ids of the cases that failed.
    pub failed: Vec<&'a str>,
    pub undetermined: Vec<&'a str>,
    pub attempts: Counts,
}

impl<'a> Summary<'a> {
    /// In alphabetical order.
    pub fn families(&self) -> Vec<Family<'a>> {
        let mut families: BTreeMap<&str, Family> = BTreeMap::new();
        for result in &self.cases {
            let Some(variant) = &result.case.variant else {
                continue;
            };
            let family = families.entry(&variant.family).or_default();
            family.family = &variant.family;
            family.cases += 1;
            family.attempts = [family.attempts, result.counts].into_iter().sum();
            match result.verdict {
                Verdict::Fail => family.failed.push(&result.case.id),
                Verdict::Undetermined => family.undetermined.push(&result.case.id),
                Verdict::Pass => {}
            }
        }
        families.into_values().collect()
    }
}

impl Family<'_> {
    pub fn verdict(&self) -> Verdict {
        match (&self.failed[..], &self.undetermined[..]) {
            ([], []) => Verdict::Pass,
            ([], _) => Verdict::Undetermined,
            _ => Verdict::Fail,
        }
    }
}
