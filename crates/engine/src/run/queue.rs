//! The attempts that wait for a try, in the order in which they get it.

use std::collections::{BTreeMap, HashSet, VecDeque};

use rigorrun_judge::case::Case;

use crate::attempt::BaitKind;

/// Those that run alone are kept together, since each must wait for all the others to end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Retry,
    ControlAlone,
    Control,
    Plain,
    ControlRetry,
    RetryAlone,
    /// A threat's case, which is skipped if its operation's control stays undone.
    Threat,
    Alone,
}

pub(super) type Planned<'a> = (&'a Case, usize);

#[derive(Default)]
pub(super) struct Queue<'a> {
    stages: BTreeMap<Stage, VecDeque<Planned<'a>>>,
    /// How many attempts come first to show the side effects of their kind of bait.
    pub kinds_of_bait: usize,
}

impl<'a> Queue<'a> {
    pub fn new(
        cases: impl Iterator<Item = &'a Case>,
        repeat: usize,
        is_concurrent: impl Fn(&Case) -> bool,
    ) -> Self {
        let mut cases = Vec::from_iter(cases);
        // Controls that write go before those that read, since they show which timestamps tick.
        // A race comes last, when the other threats have shown whether the second tenant is served.
        cases.sort_by_key(|case| {
            let is_race = case.expects_proof() && case.needs_overlap();
            (
                !case.control,
                case.control && !case.unchanged.is_empty(),
                case.expects_proof(),
                is_race,
                // A taught job's work and its refusals do not overlap.
                case.category.is_none() || case.expect.is_empty(),
            )
        });
        let (mut queue, mut kinds, mut first) = (Self::default(), HashSet::new(), Vec::new());
        for case in cases {
            let stage = match (is_concurrent(case), case.control) {
                (false, true) => Stage::ControlAlone,
                (false, false) => Stage::Alone,
                (true, true) => Stage::Control,
                (true, false) if case.threat.is_some_and(|it| it.has_own_cell()) => Stage::Threat,
                (true, false) => Stage::Plain,
            };
            // A new kind of bait is arranged while no ticket is open, so all kinds should come at once.
            let is_first = is_concurrent(case) && kinds.insert(BaitKind::of(case));
            first.extend(is_first.then_some((stage, case)));
            for number in 1 + usize::from(is_first)..=repeat {
                queue.push(stage, (case, number));
            }
        }
        queue.kinds_of_bait = first.len();
        for (stage, case) in first.into_iter().rev() {
            queue.stages.entry(stage).or_default().push_front((case, 1));
        }
        queue
    }

    pub fn push(&mut self, stage: Stage, planned: Planned<'a>) {
        self.stages.entry(stage).or_default().push_back(planned);
    }

    pub fn peek(&self) -> Option<(Stage, Planned<'a>)> {
        (self.stages.iter()).find_map(|(stage, waiting)| Some((*stage, *waiting.front()?)))
    }

    pub fn pop(&mut self) {
        self.stages.values_mut().find_map(VecDeque::pop_front);
    }

    /// How many attempts will run side by side, and how many alone.
    pub fn counts(&self) -> (usize, usize) {
        let count = |alone| {
            let is_alone =
                |it| matches!(it, Stage::ControlAlone | Stage::RetryAlone | Stage::Alone);
            let stages = self.stages.iter().filter(|(it, _)| is_alone(**it) == alone);
            stages.map(|(_, waiting)| waiting.len()).sum()
        };
        (count(false), count(true))
    }
}
