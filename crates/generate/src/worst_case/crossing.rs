//! Turns a call that works into the calls that must not: each with another side's value in it.

use super::goal::Goal;
use super::guess::{Role, is_destination};
use super::handles::Found;
use super::plan::{Fill, Plan};
use super::stage::{Call, Side};
use super::world::World;
use crate::names::Name;

/// How many other ways to name a row are tried, such as a code in place of an id.
const MAX_OTHER_IDENTIFIERS: usize = 3;
const MAX_QUERIES: usize = 8;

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
        let mut calls = Vec::new();
        for call in self.branches(plan).iter().flat_map(|it| self.swaps(it)) {
            if !calls.contains(&call) {
                calls.push(call);
            }
        }
        if self.side == Side::OtherTenant && self.goal.may_try(self.world, plan) {
            calls.extend(self.swaps(&plan.with_other_pattern()).into_iter().take(1));
        }
        let uses_own = |call: &Call| {
            let is_own = |(index, fill): (usize, &Fill)| {
                fill.identifies_bait() && call.sides[index] == Side::Own
            };
            call.with_own.is_some() || call.plan.used().any(is_own)
        };
        calls.sort_by_key(uses_own);
        // A call may use the principal's record up, and the next would then be refused for that.
        if !self.goal.expects_read() {
            for (copy, call) in calls.iter_mut().filter(|it| uses_own(it)).enumerate() {
                call.plan.own_copy = copy;
            }
        }
        calls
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
        branches.retain(|it| goal.may_try(self.world, it));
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
