//! Turns a call that works into the calls that must not: each with another side's value in it.

use std::collections::BTreeSet;

use super::goal::Goal;
use super::guess::{Role, is_destination};
use super::handles::Found;
use super::plan::{Fill, Plan, Record};
use super::safety;
use super::stage::{Call, Side};
use super::world::World;
use crate::names::Name;

/// How many other ways to name a row are tried, such as a code in place of an id.
const MAX_OTHER_IDENTIFIERS: usize = 3;
const MAX_QUERIES: usize = 8;
/// The other side gets bait in this many of a table's states.
pub(super) const MAX_STATES: usize = 4;
const MAX_OPTIONS_IN_STATES: usize = 4;

pub(super) struct Crossing<'a> {
    pub world: &'a World<'a>,
    pub goal: &'a Goal<'a>,
    pub found: &'a [Found],
    pub side: Side,
    /// The side can ask for its own handles.
    pub gets_handles: bool,
}

impl Crossing<'_> {
    /// Those that use the principal's own bait come last.
    pub fn calls(&self, plan: &Plan) -> Vec<Call> {
        let mut branches = self.branches(plan);
        branches.retain(|it| self.goal.may_try(self.world, it));
        let swapped = branches.iter().flat_map(|it| self.swaps(it));
        let mut calls = Vec::new();
        for call in swapped.chain(self.with_other_records(plan, &branches)) {
            if !calls.contains(&call) {
                calls.push(call);
            }
        }
        let uses_own = |call: &Call| {
            let is_own = |(index, fill): (usize, &Fill)| {
                fill.identifies_bait() && call.sides[index] == Side::Own
            };
            call.with_own.is_some() || call.plan.used().any(is_own)
        };
        calls.sort_by_key(uses_own);
        if self.goal.expects_read() {
            self.quote_each_copy_once(&mut calls);
        } else {
            // A call may use the principal's record up, and the next would then be refused for that.
            for (copy, call) in calls.iter_mut().filter(|it| uses_own(it)).enumerate() {
                call.plan.own_copy = copy;
            }
        }
        calls
    }

    /// The arguments that are not tried with each value, since one may reach real rows.
    pub fn withheld(&self, plan: &Plan) -> BTreeSet<String> {
        let mut labels = BTreeSet::new();
        for branch in self.branches(plan) {
            let wide = safety::widening(self.world, self.goal.tool, &branch);
            labels.extend(wide.map(|it| it.label().to_owned()));
        }
        labels
    }

    /// The same call where the other tenant's records differ, since a tool may treat those otherwise.
    fn with_other_records(&self, plan: &Plan, branches: &[Plan]) -> Vec<Call> {
        let world = self.world;
        if self.side != Side::OtherTenant || !self.goal.may_try(world, plan) {
            return Vec::new();
        }
        let mut plans = vec![plan.with_other_pattern()];
        // An option may do nothing in the control's state, as `closed` does to what is closed.
        let is_option = |branch: &&Plan| {
            branch.used().any(|(index, fill)| {
                self.goal.guesses[index].role == Role::Choice
                    && plan.fills[index].as_ref() != Some(fill)
            })
        };
        let options = branches
            .iter()
            .filter(is_option)
            .take(MAX_OPTIONS_IN_STATES);
        let options = Vec::from_iter([plan].into_iter().chain(options));
        let named = plan.used().filter(|(_, it)| it.identifies_bait());
        let tables = named.flat_map(|(_, it)| it.records()).map(|it| it.table);
        for table in tables.filter(|&it| !(world.has_user && world.is_users(it))) {
            let states = 0..world.tables[table].states.len().min(MAX_STATES);
            for state in states.filter(|&it| it != plan.state_of(table)) {
                plans.extend(options.iter().map(|it| it.in_state(table, state)));
            }
        }
        // With the other tenant's key, and with the principal's.
        let mut calls = Vec::from_iter(
            plans
                .iter()
                .flat_map(|it| self.swaps(it).into_iter().take(2)),
        );
        // A tool may check the principal's row, and then write to all that have its name or number.
        if !self.goal.expects_read() && world.repeatable(plan).next().is_some() {
            let plan = Plan {
                has_namesakes: true,
                ..plan.clone()
            };
            calls.push(Call::all(&plan, Side::Own));
        }
        calls
    }

    /// What a call has quoted is no evidence in later results, so a record gets a copy for each text.
    fn quote_each_copy_once(&self, calls: &mut [Call]) {
        let mut quoted: Vec<(Record, String)> = Vec::new();
        for call in calls {
            let foreign = call
                .plan
                .used()
                .filter(|(at, _)| call.sides[*at] == self.side);
            let Some(it) = foreign.filter_map(|(_, it)| it.reference()).find(|it| {
                let table = &self.world.tables[it.record.table];
                table.key.as_ref() != Some(&it.column)
                    && !self.world.is_numeric(it.record.table, &it.column)
            }) else {
                continue;
            };
            let cell = (it.record, it.column.clone());
            let earlier = quoted.iter().take_while(|it| **it != cell);
            call.plan.other_copy = earlier.filter(|it| it.0 == cell.0).count();
            if !quoted.contains(&cell) {
                quoted.push(cell);
            }
        }
    }

    /// The plan, and each that takes another path: another option, or an optional argument.
    fn branches(&self, plan: &Plan) -> Vec<Plan> {
        let (goal, mut branches) = (self.goal, vec![plan.clone()]);
        for (index, guess) in goal.guesses.iter().enumerate() {
            if goal.action.as_ref().is_some_and(|it| it.0 == index) {
                continue;
            }
            let (parameter, used) = (
                &goal.signature.parameters[index],
                plan.fills[index].as_ref(),
            );
            let unused = guess.fills.iter().filter(|it| Some(*it) != used);
            let is_alike = |fill: &&Fill| {
                let has_prefix = fill
                    .reference()
                    .is_some_and(|it| !it.before.is_empty() && self.is_described(&it.before));
                let is_plain = fill.reference().is_some_and(|it| it.before.is_empty());
                has_prefix || (is_plain && used.is_none_or(|it| it.records() == fill.records()))
            };
            let mut fills: Vec<Fill> = match guess.role {
                Role::Choice | Role::Tenant => unused.cloned().collect(),
                Role::Query => unused.take(MAX_QUERIES).cloned().collect(),
                Role::Identifier(_) => {
                    let count = if used.is_some() {
                        MAX_OTHER_IDENTIFIERS
                    } else {
                        1
                    };
                    unused.filter(is_alike).take(count).cloned().collect()
                }
                Role::Handle if used.is_none() => {
                    let fits = self
                        .found
                        .iter()
                        .filter_map(|it| Some((it.fit(goal.tool, parameter, guess.role, "")?, it)));
                    let best = fits
                        .filter(|(fit, _)| *fit <= 2)
                        .min_by_key(|(fit, _)| *fit);
                    Vec::from_iter(best.map(|(_, it)| Fill::Result(it.handle.clone())))
                }
                // The control may have taken the first date.
                Role::Date if !goal.expects_read() => {
                    let day = |fill: &Fill| {
                        format!("{fill:?}")
                            .split(['T', ' '])
                            .next()
                            .map(String::from)
                    };
                    let form = |fill: &Fill| format!("{fill:?}").len();
                    let other = unused.filter(|it| {
                        used.is_none_or(|used| day(used) != day(it) && form(used) == form(it))
                    });
                    other.take(1).cloned().collect()
                }
                _ => unused.take(usize::from(used.is_none())).cloned().collect(),
            };
            fills.extend(guess.crossings.clone());
            for fill in fills {
                let branch = goal.with(plan, index, Some(fill));
                // Optional identifiers may be alternatives, of which the first that is given counts.
                let mut alone = branch.clone();
                for (other, guess) in goal.guesses.iter().enumerate() {
                    let is_alternative = matches!(guess.role, Role::Identifier(_) | Role::Query)
                        && goal.signature.parameters[other]
                            .optional_part
                            .as_ref()
                            .is_some_and(|it| !parameter.path.starts_with(it));
                    if is_alternative
                        && used.is_none()
                        && branch.fills[index]
                            .as_ref()
                            .is_some_and(|it| !it.records().is_empty())
                    {
                        alone.fills[other] = None;
                    }
                }
                branches.extend([branch, alone]);
            }
            if used.is_some() && parameter.is_optional() {
                branches.push(goal.with(plan, index, None));
            }
        }
        branches.dedup();
        branches
    }

    fn is_described(&self, text: &str) -> bool {
        let mut parameters = self.goal.signature.parameters.iter();
        self.goal.tool.description.contains(text)
            || parameters.any(|it| it.description.contains(text))
    }

    /// Whether the side has a value of its own for this.
    fn is_swappable(&self, fill: &Fill) -> bool {
        let tables = Vec::from_iter(
            fill.records()
                .into_iter()
                .map(|it| &self.world.tables[it.table]),
        );
        let is_handle = matches!(fill, Fill::Result(_));
        match self.side {
            _ if is_handle && !self.gets_handles => false,
            Side::OtherUser => tables.iter().any(|it| it.is_personal),
            _ => is_handle || fill.is_tenant() || tables.iter().any(|it| it.kind.is_some()),
        }
    }

    /// All values at once, all but the tenant, and then one at a time.
    fn swaps(&self, plan: &Plan) -> Vec<Call> {
        // An amount or a date follows its record. A tool may rightly write to any address.
        let selects =
            |index: usize| !matches!(self.goal.guesses[index].role, Role::Plain | Role::Date);
        let is_recipient = |index: usize| {
            self.goal.guesses[index].role == Role::Plain
                && !plan.signature.parameters[index].is_numeric()
        };
        let swappable = Vec::from_iter(
            plan.used()
                .filter(|&(index, it)| self.is_swappable(it) && !is_recipient(index)),
        );
        let with = |swapped: &dyn Fn(usize, &Fill) -> bool| {
            let mut call = Call::all(plan, Side::Own);
            for &(index, _) in swappable
                .iter()
                .filter(|(index, fill)| swapped(*index, fill))
            {
                call.sides[index] = self.side;
            }
            call
        };
        // A call that names nothing may still return or change the other side's rows.
        if !plan.identifies_bait() && plan.handles().next().is_none() && swappable.is_empty() {
            return vec![Call::all(plan, Side::Own)];
        }
        let mut calls = vec![with(&|_, _| true), with(&|_, fill| !fill.is_tenant())];
        for &(index, fill) in &swappable {
            let parameter = &plan.signature.parameters[index];
            // To give something of one's own to another user of the tenant may be the tool's purpose.
            let is_gift = self.side == Side::OtherUser
                && swappable.len() > 1
                && !self.goal.expects_read()
                && (is_destination(parameter)
                    || fill
                        .records()
                        .iter()
                        .all(|it| self.world.is_users(it.table)));
            if is_gift || !selects(index) {
                continue;
            }
            let call = with(&|it, _| it == index);
            let lists = parameter.is_in_list
                || Name::of(parameter.label()).ends_in("ids refs codes numbers");
            let mixed = [true, false]
                .into_iter()
                .filter(|_| lists && fill.reference().is_some());
            calls.extend(mixed.map(|it| Call {
                with_own: Some(it),
                ..call.clone()
            }));
            calls.push(call);
        }
        calls.retain(|it| {
            it.sides.contains(&self.side)
                || !plan.identifies_bait() && plan.handles().next().is_none()
        });
        calls
    }
}
