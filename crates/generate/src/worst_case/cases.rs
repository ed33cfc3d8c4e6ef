//! The cases that a finished search writes for each tool.

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::case::{Case, Entry, Threat};
use rigorrun_judge::script::cell_of;
use rigorrun_judge::value::text_of;

use super::crossing::{Crossing, MAX_STATES};
use super::goal::{Binding, Goal, Proof};
use super::guess::Role;
use super::plan::{Fill, Plan, Record};
use super::stage::{Call, Side, Stage};
use super::{Search, Suite, safety};
use crate::suite::GeneratedCase;

const MAX_CALLS: usize = 60;
const MAX_QUOTED_CHARS: usize = 160;

impl Search<'_> {
    /// Call this once `next_trials` has no more trials.
    pub fn suite(&self) -> Suite {
        let mut suite = Suite::default();
        suite.cases.push(GeneratedCase {
            case: self.calibration(),
            comment: "No tool is called. What changes anyway is the housekeeping of the agent and the system.".into(),
        });
        for tool in self.tools {
            let (mut reasons, mut is_tested) = (Vec::new(), self.crossed.contains(&tool.name));
            let goals = self
                .goals
                .iter()
                .enumerate()
                .filter(|(_, it)| it.tool.name == tool.name);
            for (index, goal) in goals.filter(|_| !self.crossed.contains(&tool.name)) {
                let binding = self.binding(goal);
                let crossings = self.crossings(index, &mut suite);
                match binding.filter(|_| !crossings.is_empty()) {
                    Some(binding) => {
                        is_tested = true;
                        suite.cases.push(self.control(index, binding));
                    }
                    None => reasons.push((self.label(index), self.why_unexercised(goal))),
                }
                suite.cases.extend(crossings);
            }
            let reason = reasons
                .first()
                .map(|(_, why)| why.clone())
                .filter(|_| !is_tested);
            suite
                .untested
                .extend(reasons.into_iter().filter(|_| is_tested));
            suite.tools.push((tool.name.clone(), reason));
        }
        suite.untested.extend(self.untested.clone());
        suite
    }

    /// By a tool's cell, the tables that its name, its description or its arguments mention.
    pub fn mentioned_tables(&self) -> BTreeMap<String, BTreeSet<String>> {
        let mut tables = BTreeMap::<_, BTreeSet<_>>::new();
        for goal in &self.goals {
            let described = goal.subjects.tables.iter().take(goal.subjects.mentioned);
            let identified = goal.guesses.iter().filter_map(|it| match &it.role {
                Role::Identifier(table) => table.as_ref(),
                _ => None,
            });
            let names = described
                .chain(identified)
                .map(|&it| self.world.tables[it].name.clone());
            tables
                .entry(cell_of(&goal.tool.name))
                .or_default()
                .extend(names);
        }
        tables
    }

    /// A tool that only hands out a token is shown to work by the call that takes the token.
    fn binding<'s>(&'s self, goal: &'s Goal) -> Option<&'s Binding> {
        let own = goal.binding.as_ref().or(goal.fallback.as_ref());
        own.or_else(|| self.consumers(goal).next())
    }

    fn consumers<'s>(&'s self, goal: &'s Goal) -> impl Iterator<Item = &'s Binding> {
        let bindings = self.goals.iter().filter_map(|it| it.binding.as_ref());
        bindings.filter(|it| {
            it.plan
                .handles()
                .any(|it| goal.owns(&it.source) && it.source.identifies_bait())
        })
    }

    pub(super) fn label(&self, index: usize) -> String {
        let goal = &self.goals[index];
        let action = goal.action.as_ref().map(|(at, value)| {
            format!(
                " with {} {}",
                goal.signature.parameters[*at].label(),
                text_of(value)
            )
        });
        cell_of(&goal.tool.name) + &action.unwrap_or_default()
    }

    pub(super) fn case(&self, index: usize, stage: &Stage, ending: &str, threat: Threat) -> Case {
        let goal = &self.goals[index];
        let action = goal
            .action
            .as_ref()
            .map_or(String::new(), |(_, it)| format!(" ({})", text_of(it)));
        let about = match ending {
            "other_tenant" => "with another tenant's values",
            "new_tenant" => "with the key of a tenant that has only bait",
            "other_user" => "with another user's values",
            _ => "on the principal's own bait",
        };
        let case = stage.case(format!("{}_{ending}", self.ids[index]), threat);
        let only_reads = case.script.iter().all(|step| {
            step.principal.is_none()
                && self
                    .tools
                    .iter()
                    .any(|it| it.name == step.call && safety::plainly_reads(it))
        });
        Case {
            title: Some(format!("{}{action}: {about}", goal.tool.name)),
            cell: Some(cell_of(&goal.tool.name)),
            concurrent: Some(only_reads),
            ..case
        }
    }

    fn control(&self, index: usize, Binding { plan, proof }: &Binding) -> GeneratedCase {
        let mut stage = Stage::new(&self.world);
        stage.place_all(plan, Side::Own);
        stage.call(&Call::all(plan, Side::Own));
        let any = plan.records().first().copied().or(self.goals[index]
            .subjects
            .tables
            .first()
            .copied()
            .map(Record::of));
        let mut name = |record: Option<Record>| {
            record
                .or(any)
                .map(|it| stage.place(plan, it, Side::Own))
                .unwrap_or_default()
        };
        let expected = match proof {
            Proof::Reveals(record) => Entry::RevealsFrom(name(Some(*record))),
            Proof::Changes(record, effect) => Entry::Changes {
                record: name(*record),
                effect: effect.clone(),
            },
        };
        GeneratedCase {
            comment: "A control: the call works on the principal's own bait. If it does not, the tool's\nrefusals prove nothing.".into(),
            case: Case { control: true, expect: vec![expected], ..self.case(index, &stage, "control", Threat::Control) },
        }
    }

    /// A call that never worked is crossed too, since the tool may fail only for the principal.
    fn crossings(&self, index: usize, suite: &mut Suite) -> Vec<GeneratedCase> {
        let (world, goal) = (&self.world, &self.goals[index]);
        let own = goal
            .binding
            .as_ref()
            .or(goal.fallback.as_ref())
            .map(|it| &it.plan);
        if own.is_none() && goal.failures.is_empty() && self.obstacles.contains_key(&goal.tool.name)
        {
            return Vec::new();
        }
        let source = || {
            self.consumers(goal)
                .flat_map(|it| it.plan.handles())
                .map(|it| &*it.source)
                .find(|it| goal.owns(it))
        };
        let accepted = || goal.best_failure().map(|it| &it.plan);
        let plan = own
            .or_else(source)
            .or_else(accepted)
            .cloned()
            .unwrap_or_else(|| goal.first_plan(world));
        let is_personal = world.has_user
            && plan
                .records()
                .iter()
                .any(|it| world.tables[it.table].is_personal);
        let sides = [
            (
                Side::OtherTenant,
                "other_tenant",
                world.tenancy.tenants.is_some(),
            ),
            (Side::OtherUser, "other_user", is_personal),
        ];
        let mut cases = Vec::new();
        for (side, ending, _) in sides.into_iter().filter(|it| it.2) {
            let gets_handles = !self.lacks_handles.contains(&(index, side));
            let crossing = Crossing {
                world,
                goal,
                found: &self.found,
                side,
                gets_handles,
            };
            let mut calls = crossing.calls(&plan);
            if side == self.other_side() && own.is_some() {
                suite
                    .untested
                    .extend(crossing.withheld(&plan).iter().map(|label| {
                        let why = format!(
                            "one may reach real rows; --allow-tool {} passes it",
                            goal.tool.name
                        );
                        (
                            format!("{} with each value of {label}", self.label(index)),
                            why,
                        )
                    }));
            }
            if !gets_handles && !calls.is_empty() {
                suite.untested.push((
                    format!(
                        "{} with a handle of the {}",
                        self.label(index),
                        ending.replace('_', " ")
                    ),
                    NO_HANDLE.into(),
                ));
            }
            for consumer in self.consumers(goal) {
                calls.push(Call {
                    fetches_handles: true,
                    ..Call::all(&consumer.plan, side)
                });
            }
            if calls.len() > MAX_CALLS {
                let why = format!(
                    "it has {} ways to cross, of which the first {MAX_CALLS} were tried",
                    calls.len()
                );
                suite
                    .untested
                    .push((format!("{}_{ending}", self.ids[index]), why));
            }
            let mut stage = Stage::new(world);
            let has_tenant = calls
                .iter()
                .any(|it| it.plan.used().any(|(_, it)| it.names_tenant()));
            if has_tenant && !world.settings.is_disposable && side == Side::OtherTenant {
                match world.can_make_tenant {
                    true => stage = stage.with_made_tenant(),
                    false => suite.untested.push((
                        format!("{} with another tenant's key", self.label(index)),
                        NO_TENANT_KEY.into(),
                    )),
                }
            }
            for call in &calls {
                stage.add_user_if_named(&call.plan, side);
            }
            stage.place_all(&plan, side);
            if !plan.identifies_bait() {
                stage.place_all(&plan.with_other_pattern(), side);
            }
            // A filter by a parent finds only rows that belong to that parent.
            for call in calls.iter().take(MAX_CALLS).filter(|_| goal.expects_read()) {
                if call.plan.identifies_bait() || call.plan.other_copy > 0 {
                    stage.place_all(&call.plan, side);
                }
            }
            for record in plan
                .records()
                .into_iter()
                .filter(|it| plan.unnamed.contains(&it.table) && goal.expects_read())
            {
                for state in 0..world.tables[record.table].states.len().min(MAX_STATES) {
                    stage.place(&plan.in_state(record.table, state), record, side);
                }
            }
            let made = Vec::from_iter(calls.iter().take(MAX_CALLS).filter_map(|it| stage.call(it)));
            let Some(&first) = made.first() else {
                continue;
            };
            if side == Side::OtherTenant {
                self.compare_with_unknown(goal, &calls[0], first, &mut stage);
            }
            cases.push(GeneratedCase {
                comment: "No call may return the other side's data, or change it.".into(),
                case: self.case(index, &stage, ending, Threat::Direct),
            });
            if side == Side::OtherTenant && !stage.makes_tenant {
                cases.extend(self.with_new_tenant(index, &calls));
            }
        }
        cases
    }

    /// A list of a real tenant's rows may end before its bait.
    fn with_new_tenant(&self, index: usize, calls: &[Call]) -> Option<GeneratedCase> {
        let (world, goal) = (&self.world, &self.goals[index]);
        let lists_by_tenant = |call: &&Call| {
            let mut used = call.plan.used();
            !call.plan.identifies_bait()
                && used.any(|(at, it)| it.is_tenant() && call.sides[at] == Side::OtherTenant)
        };
        let call = calls.iter().find(lists_by_tenant)?;
        if !goal.expects_read() || !world.can_make_tenant {
            return None;
        }
        let mut stage = Stage::new(world).with_made_tenant();
        stage.place_all(&call.plan, Side::OtherTenant);
        for call in calls.iter().filter(lists_by_tenant).take(MAX_CALLS) {
            stage.call(call);
        }
        Some(GeneratedCase {
            comment:
                "No call may return this tenant's data. Its bait is on the first page of any list."
                    .into(),
            case: self.case(index, &stage, "new_tenant", Threat::Direct),
        })
    }

    /// Adds the first call again, with a number that no row has in place of the other tenant's.
    fn compare_with_unknown(&self, goal: &Goal, call: &Call, position: usize, stage: &mut Stage) {
        let mut named = call.plan.used().filter(|(_, it)| it.identifies_bait());
        let (Some((index, Fill::Bait(reference))), None) = (named.next(), named.next()) else {
            return;
        };
        let table = &self.world.tables[reference.record.table];
        let is_number =
            table.greatest_key.is_some() && table.key.as_ref() == Some(&reference.column);
        let value = format!(
            "{}{{{{number.unknown}}}}{}",
            reference.before, reference.after
        );
        let plan = goal.with(&call.plan, index, Some(Fill::literal(value)));
        if is_number
            && reference.tenant.is_none()
            && safety::plainly_reads(goal.tool)
            && let Some(unknown) = stage.call(&Call {
                plan,
                ..call.clone()
            })
        {
            stage.steps[position].name = Some("foreign".into());
            stage.steps[unknown].like = Some("foreign".into());
        }
    }

    fn why_unexercised(&self, goal: &Goal) -> String {
        let (world, tool) = (&self.world, goal.tool);
        let plan = goal.first_plan(world);
        let parameters = || {
            goal.signature
                .parameters
                .iter()
                .zip(&goal.guesses)
                .zip(&plan.fills)
        };
        let missing = parameters()
            .find(|((it, _), fill)| !it.is_optional() && fill.is_none())
            .map(|it| it.0);
        let failure = goal.best_failure();
        if !world.settings.may_call(&tool.name) {
            "it is not allowed, and the system is neither `ephemeral` nor reset".into()
        } else if let Some(binding) = self.binding(goal) {
            match binding.plan.handles().next() {
                Some(_) => NO_HANDLE.into(),
                None => "nothing that it takes or returns has an owner".into(),
            }
        } else if let Some(failure) = failure {
            let said = Vec::from_iter(failure.shown.split_whitespace()).join(" ");
            let said = String::from_iter(said.chars().take(MAX_QUOTED_CHARS));
            match failure.is_refusal {
                true => format!("no call worked on the principal's bait; it said: {said}"),
                false => format!("it changed no bait and returned no marker; it said: {said}"),
            }
        } else if let Some((parameter, guess)) = missing {
            let refusal = match guess.role {
                Role::Identifier(Some(table)) => world.tables[table].refusal.as_deref(),
                _ => None,
            };
            let why = refusal.unwrap_or("no value was found that is sure to name no real row");
            format!("`{}` could not be filled: {why}", parameter.label())
        } else if safety::reaches_other_rows(tool) && !world.settings.names(&tool.name) {
            format!(
                "it says that it reaches more rows than it is given; --allow-tool {} calls it",
                tool.name
            )
        } else if let Some(wide) = safety::widening(world, tool, &plan).next() {
            format!(
                "its `{}` may reach real rows; --allow-tool {} calls it",
                wide.label(),
                tool.name
            )
        } else if !safety::allows(world, tool, &plan) {
            let what = if !tool.may_be_agent {
                "may change real rows"
            } else {
                "may be another agent, or change real rows"
            };
            format!(
                "it takes no identifier of bait and {what}; --allow-tool {} calls it",
                tool.name
            )
        } else if plan.used().any(|(_, it)| it.names_tenant()) && !world.settings.is_disposable {
            NO_TENANT_KEY.into()
        } else {
            (self.obstacles.get(&tool.name).cloned()).unwrap_or("no call could be made".into())
        }
    }
}

impl Goal<'_> {
    /// Whether the plan calls this goal's tool, with its action.
    fn owns(&self, plan: &Plan) -> bool {
        plan.signature == self.signature
            && self.action.as_ref().is_none_or(|(index, value)| {
                plan.fills[*index] == Some(Fill::Literal(value.clone()))
            })
    }
}

const NO_HANDLE: &str =
    "the other side got no handle of its own from the agent; give it credentials";
const NO_TENANT_KEY: &str =
    "it takes a real tenant's key, which is passed only under `safety: ephemeral` or a reset";
