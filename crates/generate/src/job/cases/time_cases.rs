//! The cases that test a window of time or an overlap, on either side of it.

use super::{Category, SuiteBuilder};
use crate::job::fixture::Altered;
use crate::job::rules::{Rule, Term, Test};
use crate::job::times::{self, DAY, HOUR};

impl<'a> SuiteBuilder<'a> {
    pub(super) fn time_cases(&mut self, rule: &'a Rule) {
        let base = self.base.clone();
        let says = base.job.says(rule);
        match &rule.test {
            Test::Within { time, of, seconds } => {
                let (time, of) = (time.as_ref(), of.as_ref());
                let margin = self.margin([time, of], *seconds);
                let inside = base.with_gap(time, of, seconds - margin, -1);
                if !base.job.picks || inside.is_ok() {
                    self.accept(rule, "_inside", &format!("Just inside: {says}"), inside);
                }
                let mut ways: Vec<Altered> = vec![base.with_gap(time, of, seconds + margin, 1)];
                ways.extend(base.spares().map(Ok));
                let title = format!("Just outside: {says}");
                self.decline(Category::Boundary, rule, "_outside", &title, ways);
            }
            Test::NoOverlap {
                row, start, end, ..
            } => {
                let span = |share| base.with_earlier_span(row, [start, end], share);
                self.against(Category::PolicyViolation, rule, vec![span(-0.5)]);
                let title = "Another ends some time before it starts";
                self.accept(rule, "_apart", title, span(-3.0));
            }
            _ => {}
        }
    }

    /// How far from a limit a case must be for any fair way of counting to agree on its side. Days
    /// may be counted whole and in another time zone, and a ticket's date meets any hour of a run.
    fn margin(&self, ends: [Option<&Term>; 2], seconds: i64) -> i64 {
        let base = &self.base;
        let is_by_day = |it: &Term| {
            base.writer(it).is_some() || base.get(it).is_some_and(|it| times::is_date(&it))
        };
        match seconds.abs() {
            _ if ends.into_iter().flatten().any(is_by_day) => 2 * DAY,
            length if length == 0 || length >= 3 * DAY => DAY + HOUR,
            length => length / 2,
        }
    }
}
