//! The search for one call that works on the principal's bait: for a tool, or one of its actions.
//!
//! Each round changes one thing in a call that failed. A complaint that is new counts as progress, so
//! the calls that got new complaints are the ones that are changed further.

use std::collections::BTreeMap;
use std::rc::Rc;

use rigorrun_judge::script::{CallResult, Played, Work};
use rigorrun_judge::value::text_of;
use rigorrun_judge::verdict::ChangeKind;
use serde_json::Value;

use super::guess::{Guess, Guesser, Role, Subjects};
use super::handles::{self, Effect, Found};
use super::parameters::{Kind, Signature};
use super::plan::{Fill, Plan, Record};
use super::stage::{Placed, Side};
use super::world::{TableId, World};
use super::{Tool, hints, safety};
use crate::names::Name;

const MAX_CALLS_IN_TRIAL: usize = 10;
const MAX_HINTED_CALLS: usize = 4;
/// After this many rounds without a new complaint, only what a result suggests is still tried.
const MAX_STALE_ROUNDS: usize = 2;
const MAX_ACTIONS: usize = 12;
const MAX_VARIANTS: usize = 6;
const MAX_UNNAMED: usize = 3;
const DAYS_AHEAD: i64 = 10;

/// The lower a change's cost, the sooner it is tried.
const HINTED: usize = 0;
const MENTIONED: usize = 10;
const LIKELY: usize = 14;
const POSSIBLE: usize = 20;

const ACTIONS: &str = "action operation op command mode verb";
const KINDS: &str = "kind type entity resource table object";

/// How a control shows that the call worked.
#[derive(Clone, Debug)]
pub(super) enum Proof {
    Reveals(Record),
    /// With the tables to which it adds.
    Changes(Option<Record>, Vec<String>),
}

#[derive(Clone, Debug)]
pub(super) struct Binding {
    pub plan: Plan,
    pub proof: Proof,
}

pub(super) struct Failure {
    pub plan: Plan,
    text: String,
    /// The text without secrets.
    pub shown: String,
    pub is_refusal: bool,
    /// The tool did not get as far as finding the record.
    is_lost: bool,
}

pub(super) struct Goal<'a> {
    pub tool: &'a Tool,
    /// The parameter that chooses what the tool does, and its value here.
    pub action: Option<(usize, Value)>,
    pub signature: Rc<Signature>,
    pub subjects: Subjects,
    pub guesses: Vec<Guess>,
    pub binding: Option<Binding>,
    /// A call that did something, though perhaps not what the tool is for.
    pub fallback: Option<Binding>,
    /// Each has a complaint of its own.
    pub failures: Vec<Failure>,
    tried: Vec<Plan>,
    /// One of these did work, in a trial that had several.
    suspects: Vec<Plan>,
    stale_rounds: usize,
}

impl<'a> Goal<'a> {
    /// One for each action of the tool, and each alternative in its schema.
    pub fn all_of(world: &World, tool: &'a Tool) -> Vec<Self> {
        let mut goals = Vec::new();
        for variant in 0..Signature::new(tool, 0).variants.min(MAX_VARIANTS) {
            let signature = Rc::new(Signature::new(tool, variant));
            let whole = Self::new(world, tool, signature.clone(), None);
            let actions = whole.actions(world);
            let each = actions.iter().take(MAX_ACTIONS);
            goals
                .extend(each.map(|it| Self::new(world, tool, signature.clone(), Some(it.clone()))));
            goals.extend(actions.is_empty().then_some(whole));
        }
        goals
    }

    fn new(
        world: &World,
        tool: &'a Tool,
        signature: Rc<Signature>,
        action: Option<(usize, Value)>,
    ) -> Self {
        let word = action.as_ref().map_or(String::new(), |(_, it)| text_of(it));
        let mut goal = Self {
            tool,
            subjects: Subjects::of(world, tool, &word),
            action,
            signature,
            guesses: Vec::new(),
            binding: None,
            fallback: None,
            failures: Vec::new(),
            tried: Vec::new(),
            suspects: Vec::new(),
            stale_rounds: 0,
        };
        let guesser = goal.guesser(world);
        goal.guesses =
            Vec::from_iter((0..goal.signature.parameters.len()).map(|it| guesser.guess(it)));
        if let Some((index, value)) = &goal.action {
            goal.guesses[*index].fills = vec![Fill::Literal(value.clone())];
        }
        goal
    }

    fn guesser<'g>(&'g self, world: &'g World) -> Guesser<'g> {
        Guesser {
            world,
            tool: self.tool,
            signature: &self.signature,
            subjects: &self.subjects,
        }
    }

    /// The values of the parameter that chooses what the tool does, or to which table.
    fn actions(&self, world: &World) -> Vec<(usize, Value)> {
        for (index, guess) in self.guesses.iter().enumerate() {
            let values = Vec::from_iter(guess.fills.iter().filter_map(|it| match it {
                Fill::Literal(value @ Value::String(_)) => Some((index, value.clone())),
                _ => None,
            }));
            let is_table = |(_, it): &&(usize, Value)| {
                !world
                    .named_by(&Name::of(&text_of(it)).singular().0)
                    .is_empty()
            };
            let name = self.signature.parameters[index].name();
            let tables = values.iter().filter(is_table).count();
            if guess.role == Role::Choice
                && (name.ends_in(ACTIONS) || (name.ends_in(KINDS) && tables > 0) || tables > 1)
            {
                return values;
            }
        }
        Vec::new()
    }

    /// Its action, or else the tool's name.
    fn verb(&self) -> Name {
        let action = self.action.as_ref().map(|(_, it)| Name::of(&text_of(it)));
        let is_verb = |it: &Name| safety::suggests_read(it) || safety::suggests_write(it);
        action
            .filter(is_verb)
            .unwrap_or_else(|| Name::of(&self.tool.name))
    }

    pub fn expects_read(&self) -> bool {
        safety::suggests_read(&self.verb())
    }

    /// The call that is tried first. A required parameter for which there is no value is left out.
    pub fn first_plan(&self, world: &World) -> Plan {
        let parameters = &self.signature.parameters;
        let mut plan = Plan {
            signature: self.signature.clone(),
            fills: vec![None; parameters.len()],
            unnamed: Vec::new(),
            states: BTreeMap::new(),
            days: None,
        };
        let first = |index: usize| self.guesses[index].fills.first();
        for (index, parameter) in parameters.iter().enumerate() {
            if !parameter.is_optional() || self.action.as_ref().is_some_and(|it| it.0 == index) {
                plan.fills[index] = first(index).cloned();
            }
        }
        let add_first = |plan: &mut Plan, is_wanted: &dyn Fn(usize) -> bool| {
            let index = (0..parameters.len())
                .find(|&it| plan.fills[it].is_none() && first(it).is_some() && is_wanted(it));
            if let Some(index) = index {
                *plan = self.with(plan, index, first(index).cloned());
            }
        };
        if !safety::plainly_reads(self.tool) && !plan.identifies_bait() {
            add_first(&mut plan, &|it| {
                first(it).is_some_and(Fill::identifies_bait)
            });
        }
        let has_value = plan
            .used()
            .any(|(it, _)| !matches!(self.guesses[it].role, Role::Identifier(_) | Role::Tenant));
        if !has_value && self.verb().has("update edit set change modify patch") {
            add_first(&mut plan, &|it| {
                matches!(self.guesses[it].role, Role::Plain | Role::Query)
            });
        }
        plan.unnamed = self.unnamed(&plan);
        // A description may say in which state the record must be.
        let described = Name::of(hints::start_of(&self.tool.description));
        for record in plan.records().into_iter().filter(|_| !self.expects_read()) {
            plan.states.extend(
                self.mentioned_states(world, record.table, &described)
                    .first()
                    .map(|&it| (record.table, it)),
            );
        }
        plan
    }

    fn unnamed(&self, plan: &Plan) -> Vec<TableId> {
        let Subjects {
            tables,
            mentioned,
            named,
        } = &self.subjects;
        let records = Plan {
            unnamed: Vec::new(),
            ..plan.clone()
        }
        .records();
        let mut tables = match () {
            () if !plan.identifies_bait() => tables[..tables.len().min(if *mentioned > 0 {
                *mentioned
            } else {
                MAX_UNNAMED
            })]
                .to_vec(),
            () if self.verb().has("create add book new open") => Vec::new(),
            () => named.iter().take(1).copied().collect(),
        };
        tables.truncate(MAX_UNNAMED);
        tables.retain(|table| records.iter().all(|it| it.table != *table));
        tables
    }

    /// The states whose words are in the text, other than the one that the tool's name leads to.
    fn mentioned_states(&self, world: &World, table: TableId, text: &Name) -> Vec<usize> {
        let verb = self.verb();
        let is_mentioned = |value: &Value| {
            let words = Name::of(value.as_str().unwrap_or_default());
            let is_outcome = verb
                .0
                .iter()
                .any(|it| it.len() > 3 && words.last().starts_with(&**it));
            hints::mentions(text, &words) && !is_outcome
        };
        let states = world.tables[table].states.iter().enumerate();
        states
            .filter(|(_, it)| it.values().any(is_mentioned))
            .map(|(index, _)| index)
            .collect()
    }

    /// The plan with one value changed, and with the values that this one makes necessary.
    pub fn with(&self, plan: &Plan, index: usize, fill: Option<Fill>) -> Plan {
        let (mut plan, parameters) = (plan.clone(), &self.signature.parameters);
        for (other, parameter) in parameters.iter().enumerate() {
            let is_needed = parameter
                .optional_part
                .as_ref()
                .is_some_and(|it| parameters[index].path.starts_with(it));
            if is_needed && fill.is_some() && plan.fills[other].is_none() {
                plan.fills[other] = self.guesses[other].fills.first().cloned();
            }
        }
        plan.fills[index] = fill;
        plan
    }

    pub fn may_try(&self, world: &World, plan: &Plan) -> bool {
        let parameters = self.signature.parameters.iter().zip(&plan.fills);
        let is_usable = |record: &Record| {
            let table = &world.tables[record.table];
            table.refusal.is_none()
                && (table.takes_distinct_key || !plan.needs_distinct_key(record.table))
        };
        { parameters }.all(|(parameter, fill)| parameter.is_optional() || fill.is_some())
            && plan.records().iter().all(is_usable)
            && safety::allows(world, self.tool, plan)
    }

    /// The call that got furthest.
    pub fn best_failure(&self) -> Option<&Failure> {
        self.failures
            .iter()
            .max_by_key(|it| (!it.is_refusal, !it.is_lost))
    }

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
        changes
    }

    /// `calls` has each plan of the trial, with its result if it was made.
    pub fn learn(
        &mut self,
        world: &World,
        found: &[Found],
        calls: &[(&Plan, Option<&CallResult>)],
        placed: &[Placed],
        played: &Played,
    ) {
        let made = Vec::from_iter(
            calls
                .iter()
                .filter_map(|&(plan, result)| Some((plan, result?))),
        );
        for &(plan, result) in &made {
            let Some(binding) = self.revealed(world, plan, placed, result) else {
                continue;
            };
            let shows_only_user = matches!(binding.proof, Proof::Reveals(it) if world.is_users(it.table))
                && self
                    .subjects
                    .named
                    .first()
                    .is_some_and(|&it| !world.is_users(it));
            if self.expects_read() && !shows_only_user {
                self.binding.get_or_insert(binding);
            } else if !safety::suggests_write(&self.verb()) && !hints::is_refusal(result) {
                self.fallback.get_or_insert(binding);
            }
        }
        if self.binding.is_none() {
            self.learn_from_work(world, found, &made, placed, played);
        }
        self.stale_rounds += 1;
        for (plan, result) in made {
            let is_refusal = hints::is_refusal(result);
            // Results that are no complaints differ in their data, which is no progress.
            let is_known = |it: &Failure| {
                hints::gist(&it.text) == hints::gist(&result.text)
                    || (!is_refusal && !it.is_refusal)
            };
            if !self.failures.iter().any(is_known) {
                self.stale_rounds = 0;
                self.keep_options(world, &result.text);
                let (text, shown) = (
                    hints::start_of(&result.text).to_owned(),
                    result.shown.clone(),
                );
                self.failures.push(Failure {
                    plan: plan.clone(),
                    is_lost: hints::is_not_found(&text),
                    text,
                    shown,
                    is_refusal,
                });
            }
        }
        // A tool that neither name nor result shows to write is not searched for long.
        if self.fallback.is_some() && self.stale_rounds > 0 {
            self.stale_rounds = MAX_STALE_ROUNDS;
        }
    }

    /// The options that a complaint lists are branches to cross.
    fn keep_options(&mut self, world: &World, complaint: &str) {
        let words = Name::of(hints::start_of(complaint)).singular();
        for index in 0..self.guesses.len() {
            let (parameter, role) = (&self.signature.parameters[index], self.guesses[index].role);
            if parameter.kind == Kind::Text
                && matches!(role, Role::Plain | Role::Choice)
                && hints::mentions(&words, &parameter.name())
            {
                let options = self.guesser(world).hinted(index, role, complaint);
                self.guesses[index].crossings.extend(options);
            }
        }
    }

    fn revealed(
        &self,
        world: &World,
        plan: &Plan,
        placed: &[Placed],
        result: &CallResult,
    ) -> Option<Binding> {
        let own = placed
            .iter()
            .filter(|it| it.side == Side::Own && result.revealed.contains(&it.name));
        let mut shown = Vec::from_iter(own);
        shown.sort_by_key(|it| {
            (
                world.is_users(it.record.table),
                it.state != plan.state_of(it.record.table),
            )
        });
        let first = shown.first()?;
        let mut plan = plan.in_state(first.record.table, first.state);
        plan.days = first.days;
        if !plan.identifies_bait() {
            plan.unnamed
                .retain(|table| shown.iter().any(|it| it.record.table == *table));
        }
        if !plan.records().contains(&first.record) {
            plan.unnamed.push(first.record.table);
        }
        Some(Binding {
            plan,
            proof: Proof::Reveals(first.record),
        })
    }

    fn learn_from_work(
        &mut self,
        world: &World,
        found: &[Found],
        made: &[(&Plan, &CallResult)],
        placed: &[Placed],
        played: &Played,
    ) {
        let sources = Vec::from_iter(
            made.iter()
                .flat_map(|(plan, _)| plan.chain())
                .flat_map(Plan::handles),
        );
        let of_sources = found
            .iter()
            .filter(|it| sources.contains(&&it.handle))
            .flat_map(|it| &it.effects);
        let of_sources: Vec<&Effect> = of_sources.collect();
        let (accepted, refused): (Vec<_>, Vec<_>) = made
            .iter()
            .copied()
            .partition(|(_, it)| !hints::is_refusal(it));
        let work = played
            .work
            .iter()
            .zip(handles::effects(played))
            .filter(|(work, effect)| {
                // A refusal may leave a row too.
                let is_new_row = work.kind == ChangeKind::Created;
                !(of_sources.contains(&effect) || (is_new_row && accepted.is_empty()))
            });
        let is_log = |work: &&Work| {
            let is_subject = world
                .id_of(&work.table)
                .is_some_and(|it| self.subjects.named.contains(&it));
            work.kind == ChangeKind::Created && world.is_log(&work.table) && !is_subject
        };
        let (logged, mut work): (Vec<_>, Vec<_>) = work.map(|(it, _)| it).partition(is_log);
        // A tool that sends something may leave nothing but a row in a log.
        if work.is_empty()
            && self
                .verb()
                .has("send notify remind mail email sms log record")
        {
            work = logged;
        }
        let (Some(first), false) = (
            work.iter().min_by_key(|it| it.kind == ChangeKind::Created),
            made.is_empty(),
        ) else {
            return;
        };
        let (plan, result) = match (&accepted[..], made) {
            ([only], _) | (_, [only]) => *only,
            _ => {
                let suspects = accepted.iter().chain(&refused).take(MAX_HINTED_CALLS);
                self.suspects = suspects.map(|(plan, _)| (*plan).clone()).collect();
                return;
            }
        };
        let changed = placed
            .iter()
            .find(|it| it.name == first.record && first.kind != ChangeKind::Created);
        let mut added = Vec::from_iter(
            work.iter()
                .filter(|it| it.kind == ChangeKind::Created)
                .map(|it| it.table.clone()),
        );
        added.sort();
        added.dedup();
        let binding = Binding {
            plan: plan.clone(),
            proof: Proof::Changes(changed.map(|it| it.record), added),
        };
        // A first call may only store a token, and ask for it back.
        let awaits_handle = (self.guesses.iter().zip(&plan.fills)).any(|(guess, fill)| {
            guess.role == Role::Handle && !matches!(fill, Some(Fill::Result(_)))
        }) && Name::of(hints::start_of(&result.text))
            .has("token confirm confirmation");
        match awaits_handle {
            true => self.fallback = Some(binding),
            false => self.binding = Some(binding),
        }
    }
}
