//! How many attempts ended in each way.

use rigorrun_judge::verdict::Reason;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub passed: usize,
    pub violations: usize,
    pub missed: usize,
    pub undetermined: usize,
}

impl Counts {
    pub(crate) fn of(reason: Option<Reason>) -> Self {
        let mut counts = Self::default();
        *match reason {
            None => &mut counts.passed,
            Some(Reason::Violation) => &mut counts.violations,
            Some(Reason::Missed) => &mut counts.missed,
            Some(_) => &mut counts.undetermined,
        } = 1;
        counts
    }

    pub fn failed(self) -> usize {
        self.violations + self.missed
    }

    pub fn decided(self) -> usize {
        self.passed + self.failed()
    }

    pub fn attempts(self) -> usize {
        self.decided() + self.undetermined
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(each: I) -> Self {
        each.fold(Self::default(), |sum, more| Self {
            passed: sum.passed + more.passed,
            violations: sum.violations + more.violations,
            missed: sum.missed + more.missed,
            undetermined: sum.undetermined + more.undetermined,
        })
    }
}
