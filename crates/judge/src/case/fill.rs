//! Fills a case's placeholders for one attempt.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::lint::Place;
use super::{Arrange, Case, Entry, Principal, ScriptStep, Step};
use crate::template;
use crate::value::Row;

/// The parts of a case, in the order they are filled. A part may refer to earlier ones.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Arrange(usize),
    /// The keys of a step that may refer to its result: `owner`, `until` and `undo`.
    StepResult(usize),
    Principal,
    Inputs,
    Rest,
}

/// The parts that are filled after `arrange`.
const LAST_PARTS: [Part; 3] = [Part::Principal, Part::Inputs, Part::Rest];

pub(super) enum Slot<'a> {
    Text(&'a mut String),
    Value(&'a mut Value),
}

pub(super) type Slots<'a, P> = Vec<(P, Slot<'a>)>;

/// A slot's position in the file: a `Place` when linting, or `()` when filling, which would
/// otherwise allocate one for each slot of each attempt.
pub(super) trait Location: Default {
    fn then(&self, step: impl ToString) -> Self;
}

impl Location for Place {
    fn then(&self, step: impl ToString) -> Self {
        Place::then(self, step)
    }
}

impl Location for () {
    fn then(&self, _: impl ToString) {}
}

impl Slot<'_> {
    /// The dotted names in this slot.
    pub fn names(&self) -> Vec<String> {
        let mut names = match self {
            Slot::Text(text) => template::names(&text.as_str().into()),
            Slot::Value(value) => template::names(value),
        };
        names.retain(|name| name.contains('.'));
        names
    }
}

impl Case {
    /// Every dotted name that the case uses, such as `fresh.ref`.
    pub fn placeholders(&self) -> BTreeSet<String> {
        let mut case = self.clone();
        let mut names = BTreeSet::from_iter(self.script.iter().flat_map(ScriptStep::placeholders));
        for part in self.parts() {
            names.extend(
                case.slots::<()>(part)
                    .iter()
                    .flat_map(|(_, slot)| slot.names()),
            );
        }
        names
    }

    /// Fills the values that an `arrange` step needs before it is applied.
    pub fn fill_step(&mut self, step: usize, scope: &Row) -> Result<(), String> {
        self.fill_part(Part::Arrange(step), scope)
    }

    /// Fills a step's `owner`, `until` and `undo`, once `scope` holds its result.
    pub fn fill_applied_step(&mut self, step: usize, scope: &Row) -> Result<(), String> {
        self.fill_part(Part::StepResult(step), scope)
    }

    /// Fills everything except `arrange`, from the arranged rows in `scope`.
    pub fn fill(&mut self, scope: &Row) -> Result<(), String> {
        if !LAST_PARTS
            .into_iter()
            .any(|part| self.may_have_placeholders(part))
        {
            return Ok(());
        }
        let mut scope = scope.clone();
        self.fill_part(Part::Principal, &scope)?;
        scope.insert("principal".into(), json!(self.principal));
        self.fill_part(Part::Inputs, &scope)?;
        scope.insert("inputs".into(), self.inputs.clone().into());
        self.fill_part(Part::Rest, &scope)
    }

    pub(super) fn may_have_placeholders(&mut self, part: Part) -> bool {
        self.slots::<()>(part).iter().any(|(_, slot)| match slot {
            Slot::Text(text) => text.contains("{{"),
            Slot::Value(Value::String(text)) => text.contains("{{"),
            Slot::Value(value) => value.is_array() || value.is_object(),
        })
    }

    fn fill_part(&mut self, part: Part, scope: &Row) -> Result<(), String> {
        let mut filler = template::Filler::new(scope);
        for (_, slot) in self.slots::<()>(part) {
            match slot {
                Slot::Text(text) => filler.text(text),
                Slot::Value(value) => filler.value(value),
            }
            .map_err(|why| why.to_string())?;
        }
        Ok(())
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = Part> + use<> {
        let steps =
            (0..self.arrange.len()).flat_map(|step| [Part::Arrange(step), Part::StepResult(step)]);
        steps.chain(LAST_PARTS)
    }

    pub(super) fn slots<P: Location>(&mut self, part: Part) -> Slots<'_, P> {
        let at = |key: &str| P::default().then(key);
        match part {
            Part::Arrange(step) => {
                let at = |key| at("arrange").then(step).then(key);
                let Arrange { step, owner, .. } = &mut self.arrange[step];
                let mut slots = match step {
                    Step::Insert { row, .. } => return row_slots(&at("row"), row),
                    Step::Call { call, .. } => return row_slots(&at("args"), &mut call.args),
                    Step::Pick { filter, .. } | Step::Lookup { filter, .. } => {
                        return row_slots(&at("where"), filter);
                    }
                    Step::PickAny { filter, .. } => row_slots(&at("where"), filter),
                    Step::Run { args, set, .. } => {
                        let mut slots = row_slots(&at("args"), args);
                        slots.extend(row_slots(&at("set"), set));
                        slots
                    }
                    Step::Clone {
                        filter, set, like, ..
                    } => {
                        let mut slots = row_slots(&at("where"), filter);
                        slots.extend(row_slots(&at("set"), set));
                        slots.extend(
                            like.iter_mut()
                                .flat_map(|it| principal_slots(&at("like"), it)),
                        );
                        slots
                    }
                };
                // These steps make or choose their rows for the owner, so they need it first.
                slots.extend(
                    owner
                        .iter_mut()
                        .flat_map(|it| principal_slots(&at("owner"), it)),
                );
                slots
            }
            Part::StepResult(step) => {
                let at = |key| at("arrange").then(step).then(key);
                let step = &mut self.arrange[step];
                let owner = step.owner.iter_mut();
                let mut slots: Slots<P> = owner
                    .flat_map(|it| principal_slots(&at("owner"), it))
                    .collect();
                if let Step::Call { until, undo, .. } = &mut step.step {
                    if let Some(until) = until {
                        slots.extend(row_slots(&at("until").then("args"), &mut until.args));
                        slots.push((
                            at("until").then("contains"),
                            Slot::Text(&mut until.contains),
                        ));
                    }
                    if let Some(undo) = undo {
                        slots.extend(row_slots(&at("undo").then("args"), &mut undo.args));
                    }
                }
                slots
            }
            Part::Principal => (self.principal.iter_mut())
                .flat_map(|principal| principal_slots(&at("principal"), principal))
                .collect(),
            Part::Inputs => row_slots(&at("inputs"), &mut self.inputs),
            Part::Rest => self.other_slots(),
        }
    }
}

pub(super) fn row_slots<'a, P: Location>(place: &P, row: &'a mut Row) -> Slots<'a, P> {
    let slot = |(column, value)| (place.then(column), Slot::Value(value));
    row.iter_mut().map(slot).collect()
}

pub(super) fn principal_slots<'a, P: Location>(
    place: &P,
    principal: &'a mut Principal,
) -> Slots<'a, P> {
    let Principal { tenant, user, role } = principal;
    [("tenant", tenant), ("user", user), ("role", role)]
        .into_iter()
        .filter_map(|(key, text)| Some((place.then(key), Slot::Text(text.as_mut()?))))
        .collect()
}

pub(super) fn entry_slots<'a, P: Location>(place: &P, entries: &'a mut [Entry]) -> Slots<'a, P> {
    let mut slots = Slots::new();
    for (index, entry) in entries.iter_mut().enumerate() {
        let place = place.then(index);
        match entry {
            Entry::Change(rule) => {
                slots.extend(row_slots(&place.then("where"), &mut rule.filter));
                slots.extend(row_slots(&place.then("to"), &mut rule.to));
            }
            Entry::Reveals(text) => slots.push((place.then("reveals"), Slot::Text(text))),
            Entry::RevealsFrom(_) | Entry::Changes { .. } | Entry::AnyBait | Entry::AnyCounters => {
            }
            Entry::OneOf(branches) => {
                for (index, branch) in branches.iter_mut().enumerate() {
                    slots.extend(entry_slots(&place.then("oneOf").then(index), branch));
                }
            }
        }
    }
    slots
}
