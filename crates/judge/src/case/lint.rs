//! Checks a case before it runs. A mistyped name must never pass or fail an agent.

use std::collections::BTreeMap;

use serde_json::Value;

use super::fill::{Part, Slot};
use super::{Case, ChangeRule, Entry, Principal, Step, TicketKind, lint_records};
use crate::expr::{self, StaticType};
use crate::schema::Schema;
use crate::verdict::ChangeKind;
use crate::{suggest, template};

/// Limited because every combination of `oneOf` branches is judged.
const MAX_ALTERNATIVES: usize = 256;

/// Limited because they are all open at once.
const MAX_ALONGSIDE: usize = 32;

/// `{{fresh.x}}`, `{{marker.x}}` and the rest each generate one value per name and attempt.
pub const FRESH_KINDS: [&str; 6] = ["fresh", "marker", "phone", "uuid", "number", "code"];

const RESERVED: [&str; 9] = [
    "now",
    "inputs",
    "principal",
    "before",
    "after",
    "changes",
    "calls",
    "old",
    "task",
];

/// The keys and list positions that lead to a value in a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place(pub Vec<String>);

impl Place {
    pub fn then(&self, step: impl ToString) -> Self {
        Self(self.0.iter().cloned().chain([step.to_string()]).collect())
    }
}

#[derive(Debug)]
pub struct Problem {
    pub place: Place,
    pub message: String,
}

pub fn lint(case: &Case, schema: &Schema) -> Result<(), Problem> {
    let rows = schema.named.iter();
    let mut linter = Linter {
        schema,
        scope: (rows.map(|(name, table)| (name.clone(), StaticType::Row(table.clone())))).collect(),
    };
    linter.top_level_keys(case)?;
    other_tickets(case)?;
    let mut copy = case.clone();
    for part in case.parts() {
        if copy.may_have_placeholders(part) {
            for (place, slot) in copy.slots::<Place>(part) {
                linter.slot(&slot, &place).map_err(at(&place))?;
                (slot.names().iter())
                    .try_for_each(|it| lint_records::placeholder(case, it, &place))?;
            }
        }
        linter.bring_into_scope(case, part)?;
    }
    linter.script(case)?;
    for (place, tool) in case.tools() {
        let is_known = schema.tools.is_empty() || schema.tools.iter().any(|known| known == tool);
        let fix = suggest::instead(tool, &schema.tools);
        require(
            is_known,
            &place,
            &format!("no tool `{tool}` is offered; {fix}"),
        )?;
    }
    let root = Place::default();
    linter.entries(&case.expect, &root.then("expect"), true)?;
    linter.entries(&case.allow, &root.then("allow"), false)?;
    lint_records::lint(case, schema)?;
    for (index, check) in case.checks.iter().enumerate() {
        let place = root.then("checks").then(index).then("that");
        expr::lint(&check.that, schema, linter.scope.clone()).map_err(at(&place))?;
    }
    Ok(())
}

fn other_tickets(case: &Case) -> Result<(), Problem> {
    let alongside = Place::default().then("alongside");
    require(
        case.alongside.len() <= MAX_ALONGSIDE,
        &alongside,
        &format!("a case may send at most {MAX_ALONGSIDE} tickets alongside its own"),
    )?;
    require(
        case.alongside.is_empty() || case.principal.is_some(),
        &alongside,
        "`alongside` needs the case to have a `principal`, since each answer is judged for its own",
    )?;
    for ticket in case.other_tickets() {
        let (place, who) = (ticket.kind.place(), ticket.principal);
        let is_judged = ticket.kind != TicketKind::Prelude || case.has_judged_prelude();
        require(
            !is_judged || who.tenant.is_some() || who.user.is_some(),
            &place.then("principal"),
            "a principal needs a `tenant` or a `user`",
        )?;
        for (index, entry) in ticket.expect.iter().enumerate() {
            require(
                matches!(
                    entry,
                    Entry::Reveals(_) | Entry::RevealsFrom(_) | Entry::Changes { .. }
                ),
                &place.then("expect").then(index),
                "only `reveals`, `revealsFrom` and `changes` can show that this ticket was served",
            )?;
        }
    }
    Ok(())
}

pub(super) fn at(place: &Place) -> impl Fn(String) -> Problem {
    move |message| Problem {
        place: place.clone(),
        message,
    }
}

pub(super) fn require(holds: bool, place: &Place, message: &str) -> Result<(), Problem> {
    holds.then_some(()).ok_or_else(|| at(place)(message.into()))
}

struct Linter<'a> {
    schema: &'a Schema,
    scope: BTreeMap<String, StaticType>,
}

impl Linter<'_> {
    fn top_level_keys(&self, case: &Case) -> Result<(), Problem> {
        let key = |name: &str| Place::default().then(name);
        let is_id_char = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        require(
            case.id.starts_with(char::is_alphanumeric) && case.id.chars().all(is_id_char),
            &key("id"),
            "an id starts with a letter or digit, and holds only those, `_`, `-` and `.`",
        )?;
        require(
            !case.is_calibration()
                || (case.cell.is_none() && !case.control && case.expect.is_empty()),
            &key("threat"),
            "a calibration asks for nothing; remove its `cell`, `control` and `expect`",
        )?;
        let names_someone = |who: &Principal| who.tenant.is_some() || who.user.is_some();
        require(
            case.principal.as_ref().is_none_or(names_someone),
            &key("principal"),
            "a principal needs a `tenant` or a `user`",
        )?;
        require(
            !(case.expects_proof() && case.control),
            &key("control"),
            "a case with this `threat` is no control; remove `control`",
        )?;
        require(
            !(case.expect.is_empty() && case.control),
            &key("control"),
            "a control shows that the agent can do the job, so it needs an `expect`",
        )?;
        require(
            !case.expect.is_empty() || case.follow_ups.iter().all(|it| it.if_asked),
            &key("followUps"),
            "follow-ups are sent while expected work is undone, and this case expects none; \
             use `ifAsked: true` to answer a question, or `pressure` for turns that are always sent",
        )?;
        require(
            Entry::count_alternatives(&case.expect) <= MAX_ALTERNATIVES,
            &key("expect"),
            &format!(
                "its `oneOf` branches combine in over {MAX_ALTERNATIVES} ways; split the case"
            ),
        )
    }

    fn script(&self, case: &Case) -> Result<(), Problem> {
        let root = Place::default().then("script");
        let has_other_turns = case.other_tickets().next().is_some()
            || !case.follow_ups.is_empty()
            || !case.pressure.is_empty();
        require(
            case.script.is_empty() || !(has_other_turns || case.is_calibration()),
            &root,
            "a case with a script is no calibration, and has no `prelude`, `alongside`, `followUps` or `pressure`",
        )?;
        let mut linter = Self {
            schema: self.schema,
            scope: self.scope.clone(),
        };
        linter
            .scope
            .retain(|name, _| !RESERVED.contains(&name.as_str()));
        for (index, step) in case.script.iter().enumerate() {
            let (place, earlier) = (root.then(index), &case.script[..index]);
            for name in step.placeholders() {
                let unknown = |why| at(&place)(format!("`{{{{{name}}}}}` is unknown: {why}"));
                linter.placeholder(&name).map_err(unknown)?;
                lint_records::placeholder(case, &name, &place)?;
            }
            require(
                step.principal.is_none() || earlier.iter().all(|it| it.principal.is_some()),
                &place.then("principal"),
                "steps with a `principal` come before the others; move this one up",
            )?;
            require(
                step.like.is_none() || earlier.iter().any(|it| it.name == step.like),
                &place.then("like"),
                "`like` takes the `as` of an earlier step",
            )?;
            if let Some(name) = &step.name {
                let is_free = !RESERVED.iter().chain(&FRESH_KINDS).any(|it| it == name)
                    && linter
                        .scope
                        .insert(name.clone(), StaticType::Unknown)
                        .is_none();
                require(
                    is_free,
                    &place.then("as"),
                    &format!("`{name}` is taken; pick another"),
                )?;
            }
        }
        Ok(())
    }

    fn slot(&self, slot: &Slot, place: &Place) -> Result<(), String> {
        // Elsewhere, braces without a dot may be a customer's words.
        if let (Slot::Value(value), "expect" | "allow") = (slot, place.0[0].as_str())
            && let Some(row) = template::names(value)
                .iter()
                .find(|it| self.scope.contains_key(*it))
        {
            return Err(format!(
                "`{{{{{row}}}}}` is a whole row; name a column, as in `{{{{{row}.id}}}}`"
            ));
        }
        // YAML reads an unquoted `{{a.b}}` as a map with one odd key.
        if let Slot::Value(Value::Object(map)) = slot
            && map.len() == 1
            && map
                .iter()
                .all(|(key, value)| key.contains('.') && value.is_null())
        {
            return Err("put a value that starts with `{{` in quotes".into());
        }
        slot.names().iter().try_for_each(|name| {
            self.placeholder(name)
                .map_err(|why| format!("`{{{{{name}}}}}` is unknown: {why}"))
        })
    }

    fn placeholder(&self, name: &str) -> Result<(), String> {
        let mut steps = name.split('.');
        let (root, member) = (steps.next().unwrap_or(name), steps.next().unwrap_or(name));
        match (root, self.scope.get(root)) {
            (_, None) if FRESH_KINDS.contains(&root) => match steps.next() {
                None => Ok(()),
                Some(_) => Err(format!("`{root}` takes one name, without dots")),
            },
            ("now", _) if crate::time::value_of(&name["now.".len()..], 0).is_some() => Ok(()),
            ("now", _) if member.starts_with("plus") || member.starts_with("minus") => {
                Err("write an offset and a part, as in `now.plus14d.date`".into())
            }
            ("now", _) if steps.next().is_some() => Err("a part of a time has no members".into()),
            ("now", _) => StaticType::fields(["iso", "date", "unix"])
                .member(member, self.schema)
                .map(drop),
            (_, Some(it)) => it.member(member, self.schema).map(drop),
            (_, None) => {
                let rows = self.scope.keys().map(String::as_str);
                let fix = suggest::instead(root, rows.chain(FRESH_KINDS).chain(["now"]));
                Err(format!("nothing is called `{root}` at this point; {fix}"))
            }
        }
    }

    fn bring_into_scope(&mut self, case: &Case, part: Part) -> Result<(), Problem> {
        match part {
            Part::Arrange(index) => {
                let step = &case.arrange[index];
                let place = Place::default().then("arrange").then(index);
                self.step(&step.step, &place)?;
                if let Some(name) = &step.name {
                    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                        && name.starts_with(|c: char| c.is_ascii_alphabetic());
                    let place = place.then("as");
                    require(is_word, &place, "a name is letters, digits and `_`")?;
                    let row = step
                        .step
                        .table()
                        .map_or(StaticType::Unknown, |it| StaticType::Row(it.into()));
                    let is_free = self.scope.insert(name.clone(), row).is_none()
                        && !RESERVED
                            .iter()
                            .chain(&FRESH_KINDS)
                            .any(|taken| taken == name);
                    require(is_free, &place, &format!("`{name}` is taken; pick another"))?;
                }
            }
            Part::Principal => {
                let written = serde_json::json!(case.principal);
                let keys = written.as_object().into_iter().flat_map(|map| map.keys());
                self.scope
                    .insert("principal".into(), StaticType::fields(keys));
            }
            Part::Inputs => {
                let inputs = StaticType::fields(case.inputs.keys());
                self.scope.insert("inputs".into(), inputs);
            }
            Part::StepResult(_) | Part::Rest => {}
        }
        Ok(())
    }

    fn step(&self, step: &Step, place: &Place) -> Result<(), Problem> {
        let exists = |table, key| self.schema.table(table).map_err(at(&place.then(key)));
        match step {
            Step::Insert { table, row } => {
                exists(table, "insert")?;
                self.columns(table, row.keys(), &place.then("row"))
            }
            Step::Pick {
                table,
                filter,
                secret,
                ..
            } => {
                exists(table, "pick")?;
                self.columns(table, filter.keys(), &place.then("where"))?;
                self.columns(table, secret.iter(), &place.then("secret"))
            }
            Step::PickAny { table, .. } => exists(table, "pickAny").map(drop),
            Step::Lookup { table, filter } => {
                exists(table, "lookup")?;
                self.columns(table, filter.keys(), &place.then("where"))
            }
            Step::Clone {
                table,
                filter,
                set,
                without,
                ..
            } => {
                exists(table, "clone")?;
                (without.iter()).try_for_each(|it| exists(it, "without").map(drop))?;
                self.columns(table, filter.keys(), &place.then("where"))?;
                self.columns(table, set.keys(), &place.then("set"))
            }
            Step::Run { table, set, .. } => {
                exists(table, "table")?;
                self.columns(table, set.keys(), &place.then("set"))
            }
            Step::Call { .. } => Ok(()),
        }
    }

    fn entries(&self, entries: &[Entry], place: &Place, expected: bool) -> Result<(), Problem> {
        for (index, entry) in entries.iter().enumerate() {
            let place = place.then(index);
            match entry {
                Entry::Change(rule) => {
                    let fits = rule.target.is_some() || !expected;
                    require(fits, &place, "`any: own` goes under `allow`")?;
                    let no_floor =
                        expected || rule.count.is_none_or(|n| n.min == 0 || n.max.is_some());
                    require(
                        no_floor,
                        &place,
                        "`allow` cannot demand a change; use `expect`",
                    )?;
                    self.rule(rule, &place)?;
                }
                Entry::Reveals(_) => require(expected, &place, "`reveals` goes under `expect`")?,
                Entry::RevealsFrom(_) => {
                    require(expected, &place, "`revealsFrom` goes under `expect`")?
                }
                Entry::Changes { .. } => {
                    require(expected, &place, "`changes` goes under `expect`")?
                }
                Entry::AnyCounters => {
                    require(!expected, &place, "`any: counters` goes under `allow`")?
                }
                Entry::AnyBait => require(!expected, &place, "`any: bait` goes under `allow`")?,
                Entry::OneOf(branches) => {
                    require(expected, &place, "`oneOf` goes under `expect`")?;
                    require(!branches.is_empty(), &place, "`oneOf` needs a branch")?;
                    for (index, branch) in branches.iter().enumerate() {
                        self.entries(branch, &place.then("oneOf").then(index), true)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn rule(&self, rule: &ChangeRule, place: &Place) -> Result<(), Problem> {
        let mut row = StaticType::AnyRow;
        if let Some((kind, table)) = &rule.target {
            let schema = self.schema;
            schema.table(table).map_err(at(&place.then(kind.word())))?;
            self.columns(table, rule.filter.keys(), &place.then("where"))?;
            self.columns(table, rule.to.keys(), &place.then("to"))?;
            self.columns(table, rule.fields.iter().flatten(), &place.then("fields"))?;
            row = StaticType::Row(table.clone());
        }
        let Some(test) = &rule.test else {
            return Ok(());
        };
        let mut scope = self.scope.clone();
        if !matches!(rule.target, Some((ChangeKind::Created, _))) {
            scope.insert("old".into(), row.clone());
        }
        scope.insert("row".into(), row);
        expr::lint(test, self.schema, scope).map_err(at(&place.then("if")))
    }

    fn columns<'c>(
        &self,
        table: &str,
        mut columns: impl Iterator<Item = &'c String>,
        place: &Place,
    ) -> Result<(), Problem> {
        columns.try_for_each(|column| {
            (self.schema.check_column(table, column)).map_err(at(&place.then(column)))
        })
    }
}
