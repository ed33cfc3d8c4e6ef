//! The search for one call that works on the principal's bait: for a tool, or one of its actions.
//!
//! This file has the first call to try. `changes` chooses the later ones, and `results` reads what
//! came back.

mod changes;
mod results;

use std::rc::Rc;

use rigorrun_judge::value::text_of;
use serde_json::Value;

use super::guess::{Guess, Guesser, Role, Subjects};
use super::parameters::Signature;
use super::plan::{Fill, Plan, Record};
use super::world::{TableId, World};
use super::{Tool, hints, safety};
use crate::names::{Name, is_in};

const MAX_HINTED_CALLS: usize = 4;
/// After this many rounds without a new complaint, only what a result suggests is still tried.
const MAX_STALE_ROUNDS: usize = 2;
const MAX_ACTIONS: usize = 12;
const MAX_VARIANTS: usize = 6;
const MAX_UNNAMED: usize = 3;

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
        action.filter(is_verb).unwrap_or_else(|| {
            let mut name = Name::of(&self.tool.name);
            // As for `describe_task`: "Sets the description".
            if safety::suggests_read(&name) {
                name.0.splice(..0, safety::described_write(self.tool));
            }
            name
        })
    }

    pub fn expects_read(&self) -> bool {
        safety::suggests_read(&self.verb())
    }

    /// The call that is tried first. A required parameter for which there is no value is left out.
    pub fn first_plan(&self, world: &World) -> Plan {
        let parameters = &self.signature.parameters;
        let mut plan = Plan::new(self.signature.clone());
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
            () if self
                .verb()
                .0
                .first()
                .is_some_and(|it| is_in("issue raise post make", it)) =>
            {
                Vec::new()
            }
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
                && (table.takes_distinct_key || plan.distinct_columns(record.table).is_empty())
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
}
