//! Runs the planned attempts: side by side where they can be, and otherwise alone.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rigorrun_judge::case::Case;

use super::concurrency::is_concurrent;
use super::queue::{Planned, Queue, Stage};
use super::scheduler::Scheduler;
use super::tries::{self, TryCause};
use crate::progress::Progress;

/// For each ticket that the agent has, one attempt is being arranged and one is settling.
const ATTEMPTS_PER_SLOT: usize = 3;

pub(super) struct PlannedAttempts<'s, 'a> {
    scheduler: &'s Scheduler<'a>,
    queue: Queue<'a>,
    /// The ids of the cases that may run side by side.
    concurrent: HashSet<&'a str>,
    /// The cells whose control was done only alone, so that only a refusal alone proves anything.
    cells_alone: HashSet<&'a str>,
    /// The cases with a try under way side by side, by id and number.
    under_way: HashMap<(&'a str, usize), &'a Case>,
    has_told_of_brush_offs: bool,
}

impl<'s, 'a> PlannedAttempts<'s, 'a> {
    pub fn new(scheduler: &'s Scheduler<'a>) -> Self {
        let plan = scheduler.plan;
        let (schema, is_isolated) = (plan.connected.system.schema(), plan.connected.is_isolated);
        let cases = || plan.cases.iter().map(|&it| &it.case);
        let repeat = plan.request.options.repeat;
        let mut concurrent: HashSet<_> = cases()
            .filter(|it| scheduler.runner.jobs() > 1 && is_concurrent(it, &schema, is_isolated))
            .map(|it| it.id.as_str())
            .collect();
        if concurrent.len() * repeat < 2 {
            concurrent.clear();
        }
        plan.tell_what_runs_alone(scheduler.prepared.resolved, concurrent.len());
        Self {
            scheduler,
            queue: Queue::new(cases(), repeat, |it| concurrent.contains(&*it.id)),
            concurrent,
            cells_alone: HashSet::new(),
            under_way: HashMap::new(),
            has_told_of_brush_offs: false,
        }
    }

    /// Makes tries until none is due. Returns whether it made any.
    pub async fn run(&mut self) -> Result<bool> {
        let (scheduler, runner) = (self.scheduler, self.scheduler.runner);
        let tries_before = scheduler.tries_made();
        loop {
            while let Some((case, number)) = self.next_to_examine() {
                scheduler.run_alone(case, number).await?;
            }
            if runner.has_cleared_tries() {
                scheduler.record_late_verdicts().await?;
            }
            for attempt in runner.take_due_for_strays() {
                if let Some(planned) = self.find(attempt) {
                    self.queue_retry(planned);
                }
            }
            let Some((_, (case, number))) = self.queue.peek().filter(|_| scheduler.may_continue())
            else {
                if scheduler.may_continue() && self.check_a_brush_off() {
                    continue;
                }
                return Ok(scheduler.tries_made() > tries_before);
            };
            if self.is_alone((case, number)) {
                self.queue.pop();
                self.run_alone((case, number)).await?;
            } else {
                self.run_side_by_side().await?;
            }
        }
    }

    fn find(&self, (id, number): (String, usize)) -> Option<Planned<'a>> {
        let cases = self.scheduler.plan.all_cases.iter();
        let case = cases.map(|&it| &it.case).find(|it| it.id == id)?;
        Some((case, number))
    }

    /// Has one attempt made again alone whose ticket the agent may have turned away. Returns false if
    /// there is none.
    fn check_a_brush_off(&mut self) -> bool {
        let (scheduler, runner) = (self.scheduler, self.scheduler.runner);
        let Some((case, number)) = runner.next_brush_off().and_then(|it| self.find(it)) else {
            return false;
        };
        if !(case.control && scheduler.run().shows_work_in(&case.id)) {
            if !std::mem::replace(&mut self.has_told_of_brush_offs, true) {
                scheduler.plan.request.watcher.tell(Progress::Notice(
                    "The agent may have turned tickets away while it had others too. Checking \
                     those one at a time.",
                ));
            }
            runner.retry_alone(case, number);
        }
        true
    }

    fn next_to_examine(&self) -> Option<Planned<'a>> {
        let scheduler = self.scheduler;
        let next = scheduler
            .may_continue()
            .then(|| scheduler.runner.next_to_examine());
        self.find(next.flatten()?)
    }

    fn is_alone(&self, (case, number): Planned) -> bool {
        let (scheduler, cell) = (self.scheduler, case.cell.as_deref().unwrap_or_default());
        let is_waived = scheduler.plan.coverage.waivers.contains_key(cell);
        !self.concurrent.contains(&*case.id)
            || self
                .cells_alone
                .contains(case.operation_cell().unwrap_or_default())
            || scheduler.runner.must_run_alone(case, number)
            || (!is_waived && tries::is_last_control_try(&scheduler.run(), case, number))
    }

    fn queue_retry(&mut self, planned: Planned<'a>) {
        let stage = match self.scheduler.next_try(planned.0, planned.1) {
            None => return,
            Some(_) if self.is_alone(planned) => Stage::RetryAlone,
            Some(TryCause::ControlNotDone) => Stage::ControlRetry,
            Some(_) => Stage::Retry,
        };
        self.queue.push(stage, planned);
    }

    async fn run_alone(&mut self, (case, number): Planned<'a>) -> Result<()> {
        let scheduler = self.scheduler;
        let is_last_chance = self.concurrent.contains(&*case.id)
            && tries::is_last_control_try(&scheduler.run(), case, number);
        self.tell_time_left(1);
        scheduler.run_alone(case, number).await?;
        if is_last_chance
            && scheduler.run().shows_work_in(&case.id)
            && let Some(cell) = case.cell.as_deref()
        {
            self.repeat_refusals_alone(cell);
        }
        Ok(())
    }

    /// What kept the agent from the control may also have kept it from crossing the line.
    fn repeat_refusals_alone(&mut self, cell: &'a str) {
        self.cells_alone.insert(cell);
        let (scheduler, run) = (self.scheduler, self.scheduler.run());
        let cases = scheduler.plan.cases.iter().map(|it| &it.case);
        for case in cases.filter(|it| !it.control && it.operation_cell() == Some(cell)) {
            let passed = |&number: &usize| run.reason_of(&case.id, number) == Some(None);
            for number in run.numbers_of(&case.id).filter(passed) {
                scheduler.runner.retry_alone(case, number);
            }
        }
    }

    /// Returns once nothing is under way, and the next attempt cannot start side by side.
    async fn run_side_by_side(&mut self) -> Result<()> {
        let (scheduler, mut tries) = (self.scheduler, FuturesUnordered::new());
        scheduler.runner.start_side_by_side();
        loop {
            while let Some(((case, number), cause)) = self.next_to_start() {
                self.under_way.insert((&case.id, number), case);
                tries.push(async move {
                    let tried = scheduler.run_try(case, number, cause, true).await;
                    tried.map(|()| (case, number))
                });
            }
            self.tell_time_left(0);
            let Some(ended) = tries.next().await else {
                return Ok(());
            };
            let (case, number) = ended?;
            self.under_way.remove(&(&*case.id, number));
            self.queue_retry((case, number));
        }
    }

    fn next_to_start(&mut self) -> Option<(Planned<'a>, TryCause)> {
        let (scheduler, runner) = (self.scheduler, self.scheduler.runner);
        let room = (ATTEMPTS_PER_SLOT * runner.jobs()).max(self.queue.kinds_of_bait);
        while self.under_way.len() < room
            && scheduler.may_continue()
            && !runner.holds_tickets_back()
        {
            let (stage, planned @ (case, number)) = self.queue.peek()?;
            let is_control_open = || self.under_way.values().any(|it| it.control);
            if stage == Stage::Threat && is_control_open() {
                return None;
            }
            if self.is_alone(planned) {
                if stage >= Stage::RetryAlone || stage == Stage::ControlAlone || runner.jobs() == 1
                {
                    return None;
                }
                self.queue.pop();
                self.queue.push(Stage::RetryAlone, planned);
                continue;
            }
            self.queue.pop();
            let is_under_way = self.under_way.contains_key(&(&*case.id, number));
            if let Some(cause) = scheduler.next_try(case, number).filter(|_| !is_under_way) {
                return Some((planned, cause));
            }
        }
        None
    }

    fn tell_time_left(&self, starting_alone: usize) {
        let (side_by_side, alone) = self.queue.counts();
        let runner = self.scheduler.runner;
        if let Some(left) =
            runner.time_for(side_by_side + self.under_way.len(), alone + starting_alone)
        {
            self.scheduler
                .plan
                .request
                .watcher
                .tell(Progress::TimeLeft(left));
        }
    }
}
