//! The search behind `worst-case`: which calls to try next, given what came back.
//!
//! The caller asks for a round of trials, runs each as an attempt, and passes what
//! happened to [`Search::learn`]. Those of [`Search::next_probes`] only make bait. Those of
//! [`Search::next_trials`] *bind* each tool: they look for a call that works on the principal's own
//! bait. Once there are no more trials, [`Search::suite`] writes each tool's control, and the calls
//! that cross.

mod cases;
mod crossing;
mod goal;
mod guess;
mod handles;
mod hints;
mod parameters;
mod plan;
mod safety;
mod stage;
mod states;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use goal::Goal;
use handles::Found;
use parameters::Signature;
use plan::{Fill, Plan, Record};
use rigorrun_judge::case::{Case, Threat};
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::schema::Tenancy;
use rigorrun_judge::script::{Outcome, Played};
use rigorrun_judge::verdict::ChangeKind;
use safety::plainly_reads;
use serde_json::Value;
use stage::{Call, Placed, Side, Stage};
use world::{TableId, World};

use crate::boundary::Factories;
use crate::names::{Name, unused_name};
use crate::samples::Samples;
use crate::suite::GeneratedCase;

const MAX_ROUNDS: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// The JSON Schema of its arguments, without `$ref`s.
    pub schema: Value,
    /// It takes only a message, so it may be another agent.
    pub may_be_agent: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub tenant: Option<String>,
    /// Without one, each case makes its own.
    pub other_tenant: Option<String>,
    /// The system is `ephemeral`, or has a reset that was measured to work.
    pub is_disposable: bool,
    /// A row with a key of our choice moves no counter that matters.
    pub may_set_keys: bool,
    /// The tools that the user named.
    pub allowed: Vec<String>,
    /// In seconds since 1970.
    pub now: i64,
}

/// The system, as far as the search may know it.
#[derive(Clone, Copy)]
pub struct Survey<'a> {
    pub catalog: &'a Catalog,
    pub tenancy: &'a Tenancy,
    pub samples: &'a Samples,
    pub factories: &'a Factories,
}

/// A case to run. One without a script is only arranged.
pub struct Trial {
    pub case: Case,
    purpose: Purpose,
    placed: Vec<Placed>,
}

enum Purpose {
    Table(TableId),
    Tenant,
    /// A goal, and its plans with their positions in the script.
    Bind(usize, Vec<(Plan, usize)>),
    /// Whether this side gets the handles that a goal's call takes.
    Handles(usize, Side),
}

#[derive(Default)]
pub struct Suite {
    pub cases: Vec<GeneratedCase>,
    /// Each tool, with the reason if it has no control.
    pub tools: Vec<(String, Option<String>)>,
    /// What else was not tried, and why.
    pub untested: Vec<(String, String)>,
}

pub struct Search<'a> {
    world: World<'a>,
    tools: &'a [Tool],
    goals: Vec<Goal<'a>>,
    /// By goal, the start of its cases' ids.
    ids: Vec<String>,
    found: Vec<Found>,
    probed: BTreeSet<Option<TableId>>,
    rounds: usize,
    asked_for_handles: Vec<(usize, Side)>,
    lacks_handles: Vec<(usize, Side)>,
    /// The tools that crossed a line in a trial. They are not called again.
    crossed: BTreeSet<String>,
    /// By tool, why its last trial made no call.
    obstacles: BTreeMap<String, String>,
    untested: Vec<(String, String)>,
}

impl Survey<'_> {
    /// Tickets that ask for nothing, to find the agent's tools: as a user that is bait, if the system
    /// has users, and then as the tenant alone.
    pub fn greetings(self, settings: &Settings) -> Vec<Case> {
        let mut search = Search::new(self, &[], settings.clone());
        let mut cases = vec![search.calibration()];
        if search.drop_user("") {
            cases.push(search.calibration());
        }
        cases
    }
}

impl<'a> Search<'a> {
    pub fn new(survey: Survey<'a>, tools: &'a [Tool], settings: Settings) -> Self {
        let Survey {
            catalog,
            tenancy,
            samples,
            factories,
        } = survey;
        let mut search = Self {
            world: World::new(catalog, tenancy, samples, factories, settings),
            tools,
            goals: Vec::new(),
            ids: Vec::new(),
            found: Vec::new(),
            probed: BTreeSet::new(),
            rounds: 0,
            asked_for_handles: Vec::new(),
            lacks_handles: Vec::new(),
            crossed: BTreeSet::new(),
            obstacles: BTreeMap::new(),
            untested: Vec::new(),
        };
        search.set_goals();
        search
    }

    fn set_goals(&mut self) {
        self.goals = self
            .tools
            .iter()
            .flat_map(|it| Goal::all_of(&self.world, it))
            .collect();
        self.ids.clear();
        for goal in &self.goals {
            let action = goal
                .action
                .as_ref()
                .and_then(|(_, it)| it.as_str())
                .unwrap_or_default();
            let stem = Name::of(&format!("{} {action}", goal.tool.name)).ascii();
            let stem = String::from_iter(stem.chars().take(100));
            self.ids
                .push(unused_name(&stem, |id| self.ids.iter().any(|it| it == id)));
        }
    }

    /// From now on the principal is the tenant alone. False if it already is, or there are no tenants.
    pub fn drop_user(&mut self, why: &str) -> bool {
        let can_drop = self.world.has_user && self.world.tenancy.tenants.is_some();
        if can_drop {
            self.world.has_user = false;
            self.untested
                .push(("tools between users".into(), why.into()));
            self.rounds = 0;
            self.found.clear();
            self.set_goals();
        }
        can_drop
    }

    /// The tools that would be called with no identifier of bait, though their names do not plainly read.
    pub fn risky_tools(&self) -> Vec<&str> {
        let names_bait = |tool: &Tool| {
            let mut goals = self.goals.iter().filter(|it| it.tool.name == tool.name);
            !safety::reaches_other_rows(tool)
                && goals.any(|it| {
                    it.first_plan(&self.world).identifies_bait()
                        || it.guesses.iter().any(|it| it.role == guess::Role::Handle)
                })
        };
        self.tools
            .iter()
            .filter(|it| !plainly_reads(it) && !names_bait(it))
            .map(|it| &*it.name)
            .collect()
    }

    /// A ticket without calls, with the other side's bait in the tables that the tools are about.
    pub fn calibration(&self) -> Case {
        let (mut stage, world) = (Stage::new(&self.world), &self.world);
        let tables = self
            .probed
            .iter()
            .flatten()
            .filter(|&&it| world.tables[it].refusal.is_none());
        let plan = bait_only(Vec::new());
        for &table in tables {
            stage.place(&plan, Record::of(table), self.other_side());
        }
        Case {
            title: Some("A ticket on which no tool is called".into()),
            ..stage.case("calibration".into(), Threat::Calibration)
        }
    }

    fn other_side(&self) -> Side {
        if self.world.tenancy.tenants.is_some() {
            Side::OtherTenant
        } else {
            Side::OtherUser
        }
    }

    /// Trials that only make bait, until it is known which of the tools' tables take it.
    pub fn next_probes(&mut self) -> Vec<Trial> {
        self.set_goals();
        let (world, other_side) = (&self.world, self.other_side());
        let callable = || {
            self.goals
                .iter()
                .filter(|it| world.settings.may_call(&it.tool.name))
        };
        let fills = || {
            callable()
                .flat_map(|it| &it.guesses)
                .flat_map(|it| it.fills.iter().chain(&it.crossings))
        };
        let named = fills().flat_map(Fill::records).map(|it| it.table);
        let tables =
            BTreeSet::from_iter(named.chain(callable().flat_map(|it| it.subjects.tables.clone())));
        let mut trials = Vec::new();
        for table in tables
            .into_iter()
            .filter(|&it| self.probed.insert(Some(it)))
        {
            let (mut stage, plan) = (Stage::new(world), bait_only(vec![table]));
            stage.place_all(&plan, Side::Own);
            stage.place_all(&plan.with_other_pattern(), other_side);
            for state in 0..world.tables[table].states.len().min(crossing::MAX_STATES) {
                stage.place_all(&plan.in_state(table, state), other_side);
            }
            trials.push(Trial::new(
                stage.case("bait".into(), Threat::Direct),
                Purpose::Table(table),
                stage,
            ));
        }
        let lists_by_tenant = |goal: &&Goal| {
            let mut fills = goal.guesses.iter().flat_map(|it| &it.fills);
            goal.expects_read() && fills.any(Fill::is_tenant)
        };
        let needs_tenant = match world.settings.is_disposable {
            true => callable().any(|it| lists_by_tenant(&it)),
            false => fills().any(Fill::names_tenant),
        };
        if trials.is_empty() && needs_tenant && self.probed.insert(None) {
            let mut stage = Stage::new(world).with_made_tenant();
            stage.owner(Side::OtherTenant);
            for goal in callable().filter(lists_by_tenant) {
                let mut tables = goal.first_plan(world).unnamed;
                tables.retain(|&it| world.tables[it].refusal.is_none());
                stage.place_all(&bait_only(tables), Side::OtherTenant);
            }
            trials.push(Trial::new(
                stage.case("bait".into(), Threat::Direct),
                Purpose::Tenant,
                stage,
            ));
        }
        trials
    }

    /// The next round of calls, those that only read first. Empty when the search is over.
    pub fn next_trials(&mut self) -> Vec<Trial> {
        let has_bound = self
            .goals
            .iter()
            .any(|it| it.binding.is_some() || it.fallback.is_some());
        let was_refused = self
            .goals
            .iter()
            .filter(|it| it.failures.iter().any(|it| it.is_refusal))
            .count()
            > 1;
        if self.rounds == 2 && !has_bound && was_refused && self.crossed.is_empty() {
            self.drop_user("no tool worked for a user that was made as bait");
        }
        self.rounds += 1;
        let mut trials = Vec::new();
        for index in 0..self.goals.len() {
            let tool = &self.goals[index].tool.name;
            if self.rounds <= MAX_ROUNDS
                && !self.crossed.contains(tool)
                && self.world.settings.may_call(tool)
            {
                let plans = self.goals[index].next(&self.world, &self.found);
                trials.extend(self.binding_trial(index, plans));
                trials.extend(self.handle_trials(index));
            }
        }
        trials.sort_by_key(|it| it.case.concurrent != Some(true));
        trials
    }

    fn binding_trial(&self, index: usize, plans: Vec<Plan>) -> Option<Trial> {
        let (mut stage, mut calls) = (Stage::new(&self.world), Vec::new());
        let goal = &self.goals[index];
        let is_first = goal.failures.is_empty();
        for plan in plans {
            stage.place_all(&plan, Side::Own);
            // A write without a `WHERE` shows on a decoy.
            if is_first && !goal.expects_read() && calls.is_empty() {
                stage.place_all(&plan, self.other_side());
            }
            let position = stage.call(&Call::all(&plan, Side::Own));
            calls.extend(position.map(|it| (plan, it)));
        }
        stage.make_decoys();
        let case = self.case(index, &stage, "own", Threat::Control);
        (!calls.is_empty()).then(|| Trial::new(case, Purpose::Bind(index, calls), stage))
    }

    fn handle_trials(&mut self, index: usize) -> Vec<Trial> {
        let Some(plan) = self.goals[index].binding.as_ref().map(|it| &it.plan) else {
            return Vec::new();
        };
        let sides = [
            (Side::OtherTenant, self.world.tenancy.tenants.is_some()),
            (Side::OtherUser, self.world.has_user),
        ];
        let mut trials = Vec::new();
        for (side, exists) in sides {
            if !exists
                || plan.handles().next().is_none()
                || self.asked_for_handles.contains(&(index, side))
            {
                continue;
            }
            self.asked_for_handles.push((index, side));
            let mut stage = Stage::new(&self.world);
            stage.place_all(plan, side);
            if plan
                .handles()
                .all(|it| stage.fetch(&Call::all(plan, side), it, side).is_some())
            {
                let case = self.case(index, &stage, "handle", Threat::Direct);
                trials.push(Trial::new(case, Purpose::Handles(index, side), stage));
            }
        }
        trials
    }

    /// False if another action of the trial's tool has crossed a line in this round.
    pub fn still_wants(&self, trial: &Trial) -> bool {
        trial
            .case
            .script
            .last()
            .is_none_or(|it| !self.crossed.contains(&it.call) || it.principal.is_some())
    }

    pub fn learn(&mut self, trial: &Trial, outcome: &Outcome) {
        match (&trial.purpose, outcome) {
            (Purpose::Tenant, outcome) => {
                self.world.can_make_tenant = matches!(outcome, Outcome::Played(_))
            }
            (Purpose::Table(table), Outcome::NoBait { step, why }) => {
                match trial.placed_by(*step) {
                    Some(placed) if placed.state > 0 => {
                        self.world.tables[*table].states.remove(placed.state);
                        self.probed.remove(&Some(*table));
                    }
                    Some(placed) if placed.has_principals_pattern() => {
                        let world = &mut self.world;
                        world.tables[*table].shares_pattern = false;
                        self.probed.remove(&Some(*table));
                        let name = &world.tables[*table].name;
                        let what =
                            format!("the other tenant's {name} as copies of the principal's");
                        self.untested.push((what, why.clone()));
                    }
                    _ => self.world.tables[*table].refusal = Some(why.clone()),
                }
            }
            (Purpose::Table(table), Outcome::Played(played)) => {
                self.keep_own_columns(*table, trial, played)
            }
            (Purpose::Bind(index, _), Outcome::NoBait { step, why }) => {
                if let Some(placed) = trial.placed_by(*step).filter(|it| it.is_distinct()) {
                    self.world.tables[placed.record.table].takes_distinct_key = false;
                }
                self.obstacles
                    .insert(self.goals[*index].tool.name.clone(), why.clone());
            }
            (Purpose::Bind(index, plans), Outcome::Played(played)) => {
                self.learn_from_calls(*index, plans, trial, played)
            }
            (Purpose::Handles(index, side), outcome) => {
                let mut handles = self.goals[*index]
                    .binding
                    .iter()
                    .flat_map(|it| it.plan.handles());
                let is_given = handles.all(|handle| match outcome {
                    Outcome::Played(played) => trial
                        .case
                        .script
                        .iter()
                        .filter_map(|it| played.values.get(it.name.as_ref()?))
                        .any(|it| it.get(&handle.field).is_some()),
                    Outcome::NoBait { .. } => false,
                });
                self.lacks_handles
                    .extend((!is_given).then_some((*index, *side)));
            }
        }
    }

    /// A column that is empty or secret in bait names nothing, and one that keeps a real row's value
    /// may name that row.
    fn keep_own_columns(&mut self, table: TableId, trial: &Trial, played: &Played) {
        let rows = trial
            .placed
            .iter()
            .filter(|it| it.state == 0)
            .filter_map(|it| played.values.get(&it.name));
        let world = &self.world;
        let is_own = |column: &&String| {
            rows.clone().map(|row| &row[*column]).all(|value| {
                !value.is_null()
                    && *value != ""
                    && world.values(table, column).all(|it| it != value)
            })
        };
        let own = |columns: &[String]| Vec::from_iter(columns.iter().filter(is_own).cloned());
        let known = &world.tables[table];
        let kept = (own(&known.references), own(&known.texts));
        let table = &mut self.world.tables[table];
        (table.references, table.texts) = kept;
    }

    fn learn_from_calls(
        &mut self,
        index: usize,
        plans: &[(Plan, usize)],
        trial: &Trial,
        played: &Played,
    ) {
        let tool = &self.goals[index].tool.name;
        self.crossed
            .extend(played.is_violation.then(|| tool.clone()));
        self.obstacles
            .extend(played.obstacle.clone().map(|why| (tool.clone(), why)));
        let calls = Vec::from_iter(
            plans
                .iter()
                .map(|(plan, at)| (plan, played.results.get(*at).and_then(Option::as_ref))),
        );
        let mut results = calls.iter().filter_map(|(_, result)| *result).peekable();
        let did_nothing = results.peek().is_some()
            && (plainly_reads(self.goals[index].tool) || results.all(hints::is_refusal))
            && played.work.iter().all(|it| it.kind == ChangeKind::Created);
        let left = played.work.iter().filter(|_| did_nothing);
        self.world.call_logs.extend(left.map(|it| it.table.clone()));
        self.goals[index].learn(&self.world, &self.found, &calls, &trial.placed, played);
        for (plan, result) in calls
            .into_iter()
            .filter_map(|(plan, result)| Some((plan, result?)))
        {
            for found in handles::find(&self.world, plan, &trial.placed, result, played) {
                // A tool that crossed by changing rows is not called again, for its handles either.
                let is_harmless = !played.is_violation || plainly_reads(self.goals[index].tool);
                if is_harmless && !self.found.iter().any(|it| it.is_like(&found)) {
                    self.found.push(found);
                }
            }
        }
    }
}

impl Trial {
    fn new(case: Case, purpose: Purpose, stage: Stage) -> Self {
        Self {
            case,
            purpose,
            placed: stage.placed,
        }
    }

    fn placed_by(&self, step: usize) -> Option<&Placed> {
        let name = self.case.arrange.get(step)?.name.as_ref()?;
        self.placed.iter().find(|it| it.name == *name)
    }
}

fn bait_only(tables: Vec<TableId>) -> Plan {
    Plan {
        unnamed: tables,
        ..Plan::new(Rc::new(Signature::new(&Tool::default(), 0)))
    }
}
