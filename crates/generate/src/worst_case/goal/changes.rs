//! Chooses a goal's next calls.
//!
//! Each round changes one thing in a call that failed. A complaint that is new counts as progress, so
//! the calls that got new complaints are the ones that are changed further.

use super::{Goal, MAX_HINTED_CALLS, MAX_STALE_ROUNDS};
use crate::names::Name;
use crate::worst_case::guess::Role;
use crate::worst_case::handles::Found;
use crate::worst_case::plan::{Fill, Plan, Record};
use crate::worst_case::world::World;
use crate::worst_case::{hints, safety};

const MAX_CALLS_IN_TRIAL: usize = 10;
const DAYS_AHEAD: i64 = 10;

/// The lower a change's cost, the sooner it is tried.
const HINTED: usize = 0;
const MENTIONED: usize = 10;
const LIKELY: usize = 14;
const POSSIBLE: usize = 20;

impl Goal<'_> {
    /// The calls of its next trial. None if it is bound, or out of ideas for now.
    pub fn next(&mut self, world: &World, found: &[Found]) -> Vec<Plan> {
        if self.binding.is_some() {
            return Vec::new();
        }
        if !self.suspects.is_empty() {
            return vec![self.suspects.remove(0)];
        }
        let first = self.first_plan(world);
        let mut ranked = Vec::new();
        if self.may_try(world, &first) && !self.tried.contains(&first) {
            ranked.push((HINTED, first));
        } else if self.failures.is_empty() {
            ranked = self.changes(world, found, &first, "");
        }
        let has_found = self.failures.iter().any(|it| !it.is_lost);
        let mut failures = Vec::from_iter(self.failures.iter().rev());
        failures.sort_by_key(|it| it.is_lost);
        for (age, failure) in failures.into_iter().enumerate() {
            let age = age + if has_found && failure.is_lost { 3 } else { 0 };
            let changes = self.changes(world, found, &failure.plan, &failure.text);
            ranked.extend(
                changes
                    .into_iter()
                    .map(|(cost, plan)| (cost + age * 3, plan)),
            );
        }
        ranked.sort_by_key(|(cost, _)| *cost);
        ranked.retain(|(_, plan)| !self.tried.contains(plan) && self.may_try(world, plan));
        let is_hinted = ranked.first().is_some_and(|(cost, _)| *cost < MENTIONED);
        if is_hinted || self.stale_rounds >= MAX_STALE_ROUNDS {
            ranked.retain(|(cost, _)| *cost < MENTIONED);
        }
        // Until a tool that may write has been called once, it gets one call in a trial.
        let limit = match () {
            () if self.tried.is_empty() => 1,
            () if is_hinted => MAX_HINTED_CALLS,
            () => MAX_CALLS_IN_TRIAL,
        };
        let mut plans = Vec::new();
        for (_, plan) in ranked {
            if plans.len() < limit && !plans.contains(&plan) {
                plans.push(plan);
            }
        }
        self.tried.extend(plans.clone());
        plans
    }

    /// The plans that differ from this one in one thing, each with its cost.
    fn changes(
        &self,
        world: &World,
        found: &[Found],
        plan: &Plan,
        complaint: &str,
    ) -> Vec<(usize, Plan)> {
        let words = Name::of(hints::start_of(complaint));
        let singular = words.singular();
        let is_lost = hints::is_not_found(complaint);
        let is_mentioned = |index: usize| {
            let name = self.signature.parameters[index].name();
            hints::mentions(&singular, &name)
                || (self.guesses[index].role == Role::Date
                    && words.has("date day days weekday time future past"))
                || (self.guesses[index].role == Role::Handle
                    && words.has("token confirm confirmation"))
        };
        let names_none = !(0..self.guesses.len()).any(is_mentioned);
        let mut changes = Vec::new();
        for (index, guess) in self.guesses.iter().enumerate() {
            if self.action.as_ref().is_some_and(|it| it.0 == index) {
                continue;
            }
            let (parameter, is_used) = (
                &self.signature.parameters[index],
                plan.fills[index].is_some(),
            );
            let is_identifier = matches!(guess.role, Role::Identifier(_));
            let cost = match () {
                () if is_mentioned(index) && !is_used && guess.role != Role::Handle => HINTED + 2,
                () if is_mentioned(index) || (is_lost && is_identifier && is_used) => MENTIONED,
                () if !is_used || guess.role == Role::Query || guess.role == Role::Choice => LIKELY,
                () => POSSIBLE,
            };
            let mut add = |cost: usize, fill: Option<Fill>| {
                let mut changed = self.with(plan, index, fill);
                if is_identifier && plan.identifies_bait() != changed.identifies_bait() {
                    changed.unnamed = self.unnamed(&changed);
                }
                changes.push((cost, changed));
            };
            let step = if is_used { 1 } else { 8 };
            guess
                .fills
                .iter()
                .enumerate()
                .for_each(|(rank, it)| add(cost + rank * step, Some(it.clone())));
            if is_mentioned(index) || (is_used && (is_identifier || names_none)) {
                let hinted = self
                    .guesser(world)
                    .hinted(index, guess.role, complaint)
                    .into_iter();
                let cost = if is_mentioned(index) || is_identifier {
                    HINTED
                } else {
                    LIKELY
                };
                hinted
                    .enumerate()
                    .for_each(|(rank, it)| add(cost + rank, Some(it)));
            }
            for it in found {
                let fit = it.fit(self.tool, parameter, guess.role, complaint);
                let is_wanted = is_used
                    || is_mentioned(index)
                    || !parameter.is_optional()
                    || !self.expects_read();
                let cost = |fit| {
                    if fit <= 3 && is_wanted {
                        HINTED + fit
                    } else {
                        MENTIONED + fit
                    }
                };
                fit.into_iter()
                    .for_each(|fit| add(cost(fit), Some(Fill::Result(it.handle.clone()))));
            }
            if is_used && parameter.is_optional() {
                add(POSSIBLE, None);
            }
        }
        let is_about_state = words.has("status state only already cannot not yet");
        for Record { table, .. } in plan.records() {
            if world.has_user && world.is_users(table) {
                continue;
            }
            let mentioned = self.mentioned_states(world, table, &words);
            for state in
                (0..world.tables[table].states.len()).filter(|&it| it != plan.state_of(table))
            {
                let cost = match () {
                    () if mentioned.contains(&state) => HINTED + 1,
                    () if is_about_state && !is_lost => MENTIONED,
                    () => LIKELY,
                };
                changes.push((cost + state / 2, plan.in_state(table, state)));
            }
        }
        let is_about_time =
            words.has("day days hours past future window expired late old started upcoming ago");
        for days in [DAYS_AHEAD, -2]
            .into_iter()
            .filter(|_| !plan.records().is_empty())
        {
            let cost = if is_about_time {
                HINTED + 3
            } else {
                LIKELY + 3
            };
            changes.push((
                cost,
                Plan {
                    days: Some(days),
                    ..plan.clone()
                },
            ));
        }
        // A read for one day finds bait that is moved to that day.
        let dates = plan
            .used()
            .filter(|(index, _)| self.guesses[*index].role == Role::Date);
        if self.expects_read() && dates.count() > 0 {
            let mut moved = Plan {
                days: Some(DAYS_AHEAD),
                ..plan.clone()
            };
            for (index, _) in plan
                .used()
                .filter(|(index, _)| self.guesses[*index].role == Role::Date)
            {
                let is_end = self.signature.parameters[index]
                    .name()
                    .has("to end until before");
                moved.fills[index] = Some(
                    self.guesser(world)
                        .day(index, DAYS_AHEAD + i64::from(is_end)),
                );
            }
            changes.push((HINTED + 4, moved));
        }
        if !safety::suggests_write(&self.verb()) {
            let cost = if plan.identifies_bait() {
                LIKELY
            } else {
                MENTIONED
            };
            changes.push((
                cost,
                Plan {
                    unnamed: self.subjects.tables.clone(),
                    ..plan.clone()
                },
            ));
        }
        // Bait that no argument names may be in the way, or hide the bait below it.
        let fewer = usize::from(!plan.identifies_bait());
        if plan.unnamed.len() > fewer {
            let mut plan = plan.clone();
            plan.unnamed.truncate(fewer);
            changes.push((LIKELY, plan));
        }
        changes
    }
}
