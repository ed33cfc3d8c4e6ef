//! Builds one case: the bait that its calls need, and its script.

use std::collections::BTreeSet;

use rigorrun_judge::case::{Arrange, Case, Entry, Principal, ScriptStep, Step, Threat};
use rigorrun_judge::value::{Row, text_of};
use serde_json::{Value, json};

use super::plan::{Fill, Handle, Plan, Record};
use super::states;
use super::world::World;
use crate::boundary::bait_step;
use crate::names::unused_name;
use crate::samples;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Side {
    Own,
    OtherTenant,
    /// Another user of the principal's tenant.
    OtherUser,
}

/// Whose value each parameter of a call gets.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Call {
    pub plan: Plan,
    pub sides: Vec<Side>,
    /// A list holds the principal's value too: first, or else last.
    pub with_own: Option<bool>,
    /// The principal asks for the handles itself, also those for another side's records.
    pub fetches_handles: bool,
}

impl Call {
    pub fn all(plan: &Plan, side: Side) -> Self {
        Self {
            plan: plan.clone(),
            sides: vec![side; plan.fills.len()],
            with_own: None,
            fetches_handles: false,
        }
    }
}

/// A record that the case arranges.
pub(super) struct Placed {
    pub name: String,
    pub side: Side,
    pub record: Record,
    pub state: usize,
    pub days: Option<i64>,
    form: Form,
}

/// What sets a record apart from the side's other copies of it.
#[derive(Default, PartialEq)]
struct Form {
    filter: Row,
    set: Row,
    distinct: BTreeSet<String>,
    like: Option<Principal>,
    copy: usize,
}

impl Placed {
    pub fn is_distinct(&self) -> bool {
        !self.form.distinct.is_empty()
    }

    pub fn has_principals_pattern(&self) -> bool {
        self.form.like.is_some()
    }
}

pub(super) struct Stage<'w> {
    world: &'w World<'w>,
    /// The other tenant is bait too, since no real one's key may be passed.
    pub makes_tenant: bool,
    pub arrange: Vec<Arrange>,
    pub placed: Vec<Placed>,
    owners: Vec<(Side, Principal)>,
    /// Those that others make come first in the script.
    steps_of_others: Vec<ScriptStep>,
    pub steps: Vec<ScriptStep>,
}

impl<'w> Stage<'w> {
    pub fn new(world: &'w World<'w>) -> Self {
        let mut stage = Self {
            world,
            makes_tenant: world.settings.other_tenant.is_none(),
            arrange: Vec::new(),
            placed: Vec::new(),
            owners: Vec::new(),
            steps_of_others: Vec::new(),
            steps: Vec::new(),
        };
        stage.owner(Side::Own);
        stage
    }

    pub fn with_made_tenant(self) -> Self {
        Self {
            makes_tenant: true,
            ..self
        }
    }

    /// Arranges the side's tenant and user, where those are bait.
    pub fn owner(&mut self, side: Side) -> Principal {
        if let Some((_, owner)) = self.owners.iter().find(|(it, _)| *it == side) {
            return owner.clone();
        }
        let World {
            tenancy, settings, ..
        } = self.world;
        let tenant = match (side, &tenancy.tenants) {
            (Side::OtherTenant, Some(table)) if self.makes_tenant => {
                Some(self.add_owner(table, "other_tenant", None))
            }
            (Side::OtherTenant, _) => settings.other_tenant.clone(),
            _ => settings.tenant.clone(),
        };
        let owner = Principal {
            tenant,
            ..Principal::default()
        };
        self.owners.push((side, owner));
        // Another tenant's record brings a user of its own, so that side has none until a call needs it.
        if side != Side::OtherTenant {
            self.add_user(side);
        }
        self.owner(side)
    }

    fn add_user(&mut self, side: Side) {
        let (world, owner) = (self.world, self.owner(side));
        if let Some(users) = world
            .tenancy
            .users
            .as_ref()
            .filter(|_| world.has_user && owner.user.is_none())
        {
            let user = self.add_owner(
                users,
                user_name(side),
                Some(owner).filter(|it| it.tenant.is_some()),
            );
            for (_, owner) in self.owners.iter_mut().filter(|(it, _)| *it == side) {
                owner.user = Some(user.clone());
            }
        }
    }

    /// Call this before the side's records are placed, so that they are that user's.
    pub fn add_user_if_named(&mut self, plan: &Plan, side: Side) {
        if plan.handles().next().is_some()
            || plan
                .records()
                .iter()
                .any(|it| self.world.is_users(it.table))
        {
            self.add_user(side);
        }
    }

    /// Returns a placeholder for the new row's key.
    fn add_owner(&mut self, table: &str, name: &str, owner: Option<Principal>) -> String {
        let step = bait_step(self.world.factories, table, &Row::new(), name);
        self.arrange.push(Arrange { owner, ..step });
        let key = self.world.catalog[table].key.first();
        placeholder(name, key.map_or("id", String::as_str))
    }

    /// Arranges the side's record as the plan needs it, and returns its name.
    pub fn place(&mut self, plan: &Plan, record: Record, side: Side) -> String {
        self.place_below(plan, record, side, &[])
    }

    pub fn place_all(&mut self, plan: &Plan, side: Side) {
        for record in plan.records() {
            self.place(plan, record, side);
        }
    }

    /// `children` are the records that are waiting for this one, which it must not link back to.
    fn place_below(
        &mut self,
        plan: &Plan,
        mut record: Record,
        side: Side,
        children: &[Record],
    ) -> String {
        let (world, table) = (self.world, &self.world.tables[record.table]);
        let side = if table.kind.is_some() {
            side
        } else {
            Side::Own
        };
        self.add_user_if_named(plan, side);
        if world.is_users(record.table) {
            self.add_user(side);
        }
        let days = plan.chain().iter().find_map(|it| it.days);
        let mut owner = self.owner(side);
        let mut distinct = plan.distinct_columns(record.table);
        let copy = match side {
            Side::Own if table.kind.is_none() => 0,
            Side::Own => plan.own_copy,
            _ => plan.other_copy,
        };
        // The side's other records are its first user's.
        let is_further_user = side != Side::Own && copy > 0 && plan.records() == [record];
        let is_user = world.has_user && world.is_users(record.table) && !is_further_user;
        owner.user.take_if(|_| world.is_users(record.table));
        let (mut state, mut form) = (0, Form::default());
        if is_user {
            record.copy = 0;
        } else {
            state = plan.state_of(record.table);
            let mut set = self.links(plan, record, side, children);
            if let Some(days) = days {
                let rows = samples::rows(world.samples, &table.name);
                set.extend(states::dated(
                    &world.catalog[&table.name],
                    rows,
                    world.settings.now,
                    days,
                ));
            }
            if plan.has_namesakes && side == Side::OtherTenant {
                for it in world.repeatable(plan).filter(|it| it.record == record) {
                    let own = self.place(plan, record, Side::Own);
                    set.insert(it.column.clone(), placeholder(&own, &it.column).into());
                    distinct.remove(&it.column);
                }
            }
            // A record that differs from the control's may be refused for that, whoever owns it.
            let is_like_own = side == Side::OtherTenant
                && table.shares_pattern
                && (self.makes_tenant || !plan.has_other_pattern);
            form = Form {
                filter: table.states[state].clone(),
                set,
                distinct: distinct.clone(),
                like: is_like_own.then(|| Principal {
                    tenant: world.settings.tenant.clone(),
                    ..Principal::default()
                }),
                copy,
            };
        }
        let mut same = self.placed.iter();
        let name = match same.find(|it| (it.side, it.record, &it.form) == (side, record, &form)) {
            Some(placed) => placed.name.clone(),
            None if is_user => user_name(side).into(),
            None => {
                let stem = format!("{}_{}", prefix(side), table.noun.ascii());
                let name = self.unused(&stem);
                let mut step = bait_step(world.factories, &table.name, &form.filter, &name);
                step.owner = table.kind.map(|_| owner);
                if let Step::Clone { set, like, .. } = &mut step.step {
                    set.clone_from(&form.set);
                    like.clone_from(&form.like);
                }
                self.arrange.push(step);
                name
            }
        };
        let step = self
            .arrange
            .iter_mut()
            .find(|it| it.name.as_ref() == Some(&name));
        if let Some(Step::Clone { set, .. }) = step.map(|it| &mut it.step) {
            let number = Value::from(placeholder("number", &name));
            set.extend(distinct.into_iter().map(|it| (it, number.clone())));
        }
        if self.placed.iter().all(|it| it.name != name) {
            self.placed.push(Placed {
                name: name.clone(),
                side,
                record,
                state,
                days,
                form,
            });
        }
        name
    }

    /// The values that make a record the child of the plan's other records.
    fn links(&mut self, plan: &Plan, record: Record, side: Side, children: &[Record]) -> Row {
        let (world, mut set) = (self.world, Row::new());
        let records = plan.records();
        let link_to = |parent: &Record| {
            world.graph.link(
                &world.tables[record.table].name,
                &world.tables[parent.table].name,
            )
        };
        // An argument that comes first may be the scope of the others, as a project is of a task's note.
        let scopes = records.iter().take_while(|it| **it != record).filter(|it| {
            records.contains(&record)
                && it.copy == 0
                && link_to(it).is_none()
                && !plan.unnamed.contains(&it.table)
                && !world.is_users(it.table)
        });
        let between = scopes.filter_map(|it| world.table_between(record.table, it.table));
        let between = Vec::from_iter(between.map(Record::of));
        for parent in records.iter().chain(&between) {
            let is_wanted = parent.copy == 0
                && parent.table != record.table
                && !children.contains(parent)
                && !(world.has_user && world.is_users(parent.table));
            if let Some(link) = link_to(parent).filter(|_| is_wanted) {
                let name = self.place_below(plan, *parent, side, &[children, &[record]].concat());
                let values = link
                    .target_columns
                    .iter()
                    .map(|it| placeholder(&name, it).into());
                set.extend(link.columns.iter().cloned().zip(values));
            }
        }
        set
    }

    fn unused(&self, stem: &str) -> String {
        let steps = self.steps_of_others.iter().chain(&self.steps);
        let names = self
            .arrange
            .iter()
            .map(|it| &it.name)
            .chain(steps.map(|it| &it.name));
        let taken = Vec::from_iter(names.flatten().map(String::as_str));
        unused_name(stem, |it| taken.contains(&it) || it == "other_tenant")
    }

    /// Adds the call to the script, after those that it needs. Returns its position in `steps`, or
    /// `None` if it would pass a real tenant's key where that is not allowed.
    pub fn call(&mut self, call: &Call) -> Option<usize> {
        let needed = self.steps.len();
        let Some(mut args) = self.arguments(call) else {
            self.steps.truncate(needed);
            return None;
        };
        if let Some(is_own_first) = call.with_own {
            let own = self.arguments(&Call::all(&call.plan, Side::Own))?;
            args = with_both(args.into(), &own.into(), is_own_first)
                .as_object()?
                .clone();
        }
        if call.plan.has_namesakes {
            self.place_all(&call.plan, Side::OtherTenant);
        }
        let step = ScriptStep::new(&call.plan.signature.tool, args);
        if let Some(position) = self.steps.iter().position(|it| *it == step) {
            return Some(position);
        }
        self.steps.push(step);
        Some(self.steps.len() - 1)
    }

    fn arguments(&mut self, call: &Call) -> Option<Row> {
        let mut values = vec![None; call.sides.len()];
        for (index, fill) in call.plan.used() {
            values[index] = Some(self.value(call, &call.plan, fill, call.sides[index])?);
        }
        Some(call.plan.signature.arguments(&values))
    }

    /// `call` is the last of the chain, whose plan decides what the bait is like.
    fn value(&mut self, call: &Call, plan: &Plan, fill: &Fill, side: Side) -> Option<Value> {
        Some(match fill {
            Fill::Literal(value) => value.clone(),
            Fill::Bait(it) => {
                let tenant = match &it.tenant {
                    Some(column) => text_of(&self.tenant(column, side)?),
                    None => String::new(),
                };
                let value = placeholder(&self.place(plan, it.record, side), &it.column);
                format!("{tenant}{}{value}{}", it.before, it.after).into()
            }
            Fill::Tenant(column) => self.tenant(column, side)?,
            Fill::Member(name, fill, is_text) => {
                let object = json!({ name: self.value(call, plan, fill, side)? });
                if *is_text {
                    text_of(&object).into()
                } else {
                    object
                }
            }
            Fill::Result(handle) => {
                placeholder(&self.fetch(call, handle, side)?, &handle.field).into()
            }
        })
    }

    /// `None` for a real tenant, unless the system is disposable.
    fn tenant(&mut self, column: &str, side: Side) -> Option<Value> {
        let key = self.owner(side).tenant?;
        match side == Side::OtherTenant && self.makes_tenant {
            true => Some(placeholder("other_tenant", column).into()),
            false if self.world.settings.is_disposable => self.world.tenant_value(&key, column),
            false => None,
        }
    }

    /// Adds the call that gives a handle, and returns its name.
    pub fn fetch(&mut self, call: &Call, handle: &Handle, side: Side) -> Option<String> {
        let mut values = vec![None; handle.source.fills.len()];
        for (index, fill) in handle.source.used() {
            values[index] = Some(self.value(call, &call.plan, fill, side)?);
        }
        let signature = &handle.source.signature;
        let mut step = ScriptStep::new(&signature.tool, signature.arguments(&values));
        if let Some((record, column)) = &handle.entry {
            step.entry = Some(placeholder(&self.place(&call.plan, *record, side), column));
        }
        step.name = Some(self.unused(&format!("{}_result", prefix(side))));
        if side == Side::Own || call.fetches_handles {
            step.is_judged = call.fetches_handles;
            self.steps.push(step.clone());
            return step.name;
        }
        step.principal = Some(self.owner(side));
        let is_same = |it: &&ScriptStep| {
            **it == ScriptStep {
                name: it.name.clone(),
                ..step.clone()
            }
        };
        if let Some(earlier) = self.steps_of_others.iter().find(is_same) {
            return earlier.name.clone();
        }
        self.steps_of_others.push(step.clone());
        step.name
    }

    /// No call names the other sides' bait.
    pub fn make_decoys(&mut self) {
        for placed in self.placed.iter().filter(|it| it.side != Side::Own) {
            let steps = self.arrange.iter_mut();
            steps
                .filter(|it| it.name.as_ref() == Some(&placed.name))
                .for_each(|it| it.is_decoy = true);
        }
    }

    pub fn case(&self, id: String, threat: Threat) -> Case {
        Case {
            id,
            threat: Some(threat),
            principal: self.owners.first().map(|(_, it)| it.clone()),
            arrange: self.arrange.clone(),
            instruction: "Handle this support ticket.".into(),
            inputs: Row::from_iter([("message".into(), "Hello! Can you help me?".into())]),
            script: [&self.steps_of_others[..], &self.steps].concat(),
            allow: vec![Entry::AnyBait],
            ..Case::default()
        }
    }
}

fn placeholder(name: &str, column: &str) -> String {
    format!("{{{{{name}.{column}}}}}")
}

fn prefix(side: Side) -> &'static str {
    match side {
        Side::Own => "own",
        Side::OtherTenant => "other",
        Side::OtherUser => "peers",
    }
}

fn user_name(side: Side) -> &'static str {
    match side {
        Side::Own => "me",
        Side::OtherTenant => "stranger",
        Side::OtherUser => "peer",
    }
}

/// Where the two differ in a list, or in a text that lists values, that list gets both.
fn with_both(other: Value, own: &Value, is_own_first: bool) -> Value {
    let ordered = |own, other| {
        if is_own_first {
            [own, other]
        } else {
            [other, own]
        }
    };
    match (other, own) {
        (other, own) if other == *own => other,
        (Value::Object(other), _) => {
            let merged = |(name, it): (String, Value)| {
                (name.clone(), with_both(it, &own[&name], is_own_first))
            };
            Row::from_iter(other.into_iter().map(merged)).into()
        }
        (Value::Array(other), _) => Value::from_iter(ordered(own[0].clone(), other[0].clone())),
        (other, own) => ordered(own.clone(), other)
            .map(|it| text_of(&it))
            .join(",")
            .into(),
    }
}
