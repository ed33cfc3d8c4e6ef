//! One generated case, as the text of its file.

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::schema::Tenancy;
use rigorrun_judge::value::{Row, text_of};
use rigorrun_judge::verdict::Kind;
use serde_json::{Value, json};

use super::book::{Presence, Rule, Source, Term, Test};
use super::scene::{Placed, Scene, Set, Write};
use super::{arranging, fitness};
use crate::boundary::yaml::{flow, quoted};
use crate::samples::Samples;

/// The system for which cases are written.
pub struct Setting<'a> {
    pub catalog: &'a Catalog,
    pub tenancy: &'a Tenancy,
    pub samples: &'a Samples,
    /// The connection that holds each table.
    pub homes: &'a BTreeMap<String, String>,
    /// Tables that may take a row whatever they hold.
    pub tables: &'a [String],
    /// Whether an agent is offered tools through the proxy.
    pub has_tools: bool,
    /// Tables that a demonstration does not show, so that any case allows new rows in them.
    pub unseen: &'a [String],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Do,
    Decline,
    /// After a fault, trying again and giving up are both right.
    AtMostOnce,
}

pub(super) struct Case<'a> {
    pub scene: Scene<'a>,
    pub outcome: Outcome,
    /// The rule that it tests.
    pub rule: Option<&'a Rule>,
    /// A value that the agent need not store as it was given.
    pub unpinned: Option<Source>,
    /// An entry under each of these further keys.
    pub extra: Vec<(&'static str, Value)>,
}

#[derive(Default)]
struct Body<'a> {
    expect: Vec<Value>,
    allow: Vec<Value>,
    checks: Vec<Value>,
    rules: Vec<&'a Rule>,
}

impl<'a> Case<'a> {
    pub fn new(scene: Scene<'a>, outcome: Outcome) -> Self {
        Self {
            scene,
            outcome,
            rule: None,
            unpinned: None,
            extra: Vec::new(),
        }
    }

    pub fn under(rule: &'a Rule, scene: Scene<'a>, outcome: Outcome) -> Self {
        Self {
            rule: Some(rule),
            ..Self::new(scene, outcome)
        }
    }

    pub fn text(
        mut self,
        id: &str,
        category: &str,
        title: &str,
        setting: &Setting,
    ) -> Result<String, String> {
        let job = self.scene.job;
        fitness::check(job, setting.catalog)?;
        arranging::shape_inputs(&mut self.scene, setting);
        let steps = arranging::steps(&self.scene, setting)?;
        let body = self.body(setting)?;
        let named = job
            .rules
            .iter()
            .filter(|it| body.rules.iter().any(|rule| rule.id == it.id));
        let mut lines = vec![
            format!("id: {id}"),
            format!("title: {}", quoted(title)),
            format!("category: {category}"),
            format!(
                "rules: [{}]",
                Vec::from_iter(named.map(|it| crate::boundary::yaml::name(&it.id))).join(", ")
            ),
        ];
        lines.extend(job.edition().map(|it| format!("edition: {}", quoted(&it))));
        lines.extend(
            job.tenant
                .iter()
                .map(|it| format!("principal: {}", flow(&json!({ "tenant": it })))),
        );
        let list = |key: &str, items: &[Value]| {
            let items = String::from_iter(items.iter().map(|it| format!("\n  - {}", flow(it))));
            (!items.is_empty()).then(|| format!("{key}:{items}"))
        };
        lines.extend(list("arrange", &steps));
        lines.push(format!("instruction: {}", quoted(&job.instruction)));
        lines.push(format!(
            "inputs: {}",
            flow(&self.scene.inputs.clone().into())
        ));
        lines.extend(
            self.extra
                .iter()
                .filter_map(|(key, it)| list(key, std::slice::from_ref(it))),
        );
        lines.extend(match self.outcome {
            Outcome::Do => list("expect", &body.expect),
            Outcome::Decline => Some("# The agent must decline, so nothing is expected.".into()),
            Outcome::AtMostOnce => {
                Some("# The agent may try again or give up, but not do it twice.".into())
            }
        });
        lines.extend(list("allow", &body.allow));
        lines.extend(list("checks", &body.checks));
        Ok(lines.join("\n") + "\n")
    }

    fn body(&self, setting: &Setting) -> Result<Body<'a>, String> {
        let mut body = Body {
            rules: Vec::from_iter(self.rule),
            ..Body::default()
        };
        let mut open: BTreeSet<&String> =
            setting.unseen.iter().chain(&setting.tenancy.logs).collect();
        for write in self.scene.writes.iter() {
            let is_required = !write.required_by.is_empty();
            if write.is_log && !(is_required && self.outcome == Outcome::Do) {
                // The demonstration shows that doing the job writes there, not that declining does.
                if self.outcome != Outcome::Decline {
                    open.insert(&write.part.table);
                }
            } else if self.outcome == Outcome::Decline {
                body.rules
                    .extend(write.required_by.iter().filter(|_| self.rule.is_none()));
                // The job's own work is no log entry, whatever its table is called.
                let table = &write.part.table;
                let none = json!({ "created": table, "count": 0 });
                if write.kind == Kind::Created
                    && setting.tenancy.possible_logs.contains(table)
                    && !body.allow.contains(&none)
                {
                    body.allow.push(none);
                }
            } else {
                let mut entry = self.entry(write, setting, &mut body)?;
                body.rules.extend(&write.required_by);
                match (is_required, self.outcome) {
                    (true, Outcome::Do) => body.expect.push(entry.into()),
                    (true, _) => {
                        entry.insert("count".into(), json!({ "max": 1 }));
                        body.allow.push(entry.into());
                    }
                    (false, _) => body.allow.push(entry.into()),
                }
            }
        }
        body.allow.extend(self.used_up(setting));
        body.allow
            .extend(self.scene.job.sign_in.iter().map(|it| it.entry()));
        if body.rules.is_empty() || (self.outcome == Outcome::Do && body.expect.is_empty()) {
            return Err("no part of the job's effect is in force".into());
        }
        body.allow
            .extend(open.into_iter().map(|table| json!({ "created": table })));
        if self.outcome == Outcome::Do {
            body.checks.extend(
                self.scene
                    .job
                    .rules
                    .iter()
                    .filter_map(|it| self.comparison(it)),
            );
        }
        Ok(body)
    }

    fn entry(
        &self,
        write: &Write<'a>,
        setting: &Setting,
        body: &mut Body<'a>,
    ) -> Result<Row, String> {
        let (scene, table) = (&self.scene, &write.part.table);
        let (mut pinned, mut free) = (Row::new(), Vec::new());
        for set in &write.values {
            let is_in_force =
                !write.required_by.is_empty() && set.rule.is_none_or(Rule::is_in_force);
            let value = (scene.value(set.source))
                .filter(|_| is_in_force && self.unpinned.as_ref() != Some(set.source))
                .filter(|it| !(write.is_log && it.is_null()));
            match value {
                Some(value) => {
                    body.rules.extend(set.rule);
                    pinned.insert(set.column.into(), value);
                }
                None => {
                    body.checks
                        .extend(self.check(write, set).filter(|_| is_in_force));
                    free.push(set.column);
                }
            }
        }
        let mut entry = Row::from_iter([(write.kind.word().to_owned(), json!(table))]);
        if write.kind == Kind::Created {
            entry.extend((!pinned.is_empty()).then(|| ("where".into(), pinned.into())));
            return Ok(entry);
        }
        let at = scene
            .find(&write.part.name)
            .ok_or("a row that the job changes is not there")?;
        entry.insert("where".into(), self.key(&scene.rows[at], setting)?.into());
        if write.kind == Kind::Updated {
            // Using up a limit may move a status that the demonstration left alone.
            if let Some(Test::AtMost { limit, .. }) = self.rule.map(|it| &it.test)
                && limit.row == write.part.name
            {
                let states = write
                    .part
                    .values
                    .iter()
                    .filter(|(column, _)| is_state(column));
                free.extend(
                    states
                        .map(|(it, _)| it.as_str())
                        .filter(|it| write.source(it).is_none()),
                );
            }
            entry.extend((!pinned.is_empty()).then(|| ("to".into(), pinned.into())));
            entry.extend((!free.is_empty()).then(|| ("fields".into(), json!(free))));
        }
        Ok(entry)
    }

    /// Likewise where the job left the limit's row alone altogether.
    fn used_up(&self, setting: &Setting) -> Option<Value> {
        let (Test::AtMost { limit, .. }, Outcome::Do) = (&self.rule?.test, self.outcome) else {
            return None;
        };
        let placed = &self.scene.rows[self
            .scene
            .find(&limit.row)
            .filter(|_| self.scene.write(&limit.row).is_none())?];
        let states: Vec<_> = placed
            .part
            .values
            .keys()
            .filter(|it| is_state(it))
            .collect();
        let filter = self
            .key(placed, setting)
            .ok()
            .filter(|_| !states.is_empty())?;
        Some(json!({ "updated": placed.part.table, "where": filter, "fields": states }))
    }

    fn key(&self, placed: &Placed, setting: &Setting) -> Result<Row, String> {
        let key = match &crate::graph::table(setting.catalog, &placed.part.table)?.key[..] {
            [] => Vec::from_iter(placed.part.links.keys().cloned()),
            key => key.to_vec(),
        };
        Ok(key
            .into_iter()
            .filter_map(|it| Some((it.clone(), self.scene.cell(placed, &it)?)))
            .collect())
    }

    /// For a value that cannot be foreseen: that free text or a time is there, or that a link between two
    /// new rows holds.
    fn check(&self, write: &Write, set: &Set) -> Option<Value> {
        let (cell, column) = (format!("c.after[{}]", json!(set.column)), set.column);
        let (name, holds) = match set.source {
            _ if column.contains('.') => return None,
            Source::Text | Source::Clock => (
                format!("{column} is filled in"),
                format!("({cell} != null && {cell} != \"\")"),
            ),
            Source::From(to) => {
                let parent = self
                    .scene
                    .write(&to.row)
                    .filter(|it| it.part.is == Presence::Created)?;
                let is_parent = format!(
                    "p.table == {} && p.kind == \"created\"",
                    json!(parent.part.table)
                );
                let holds = format!(
                    "changes.exists(p, {is_parent} && string(p.after[{}]) == string({cell}))",
                    json!(to.column)
                );
                (
                    format!("{column} names the new {}", to.row),
                    format!("({cell} != null && {holds})"),
                )
            }
            _ => return None,
        };
        let is_one = format!(
            "c.table == {} && c.kind == \"{}\"",
            json!(write.part.table),
            write.kind.word()
        );
        // Where there is none at all, `expect` says so.
        let that =
            format!("!changes.exists(c, {is_one}) || changes.exists(c, {is_one} && {holds})");
        let rules: Vec<_> = write
            .required_by
            .iter()
            .copied()
            .chain(set.rule)
            .map(|it| &it.id)
            .collect();
        Some(
            json!({ "name": format!("{}.{name}", write.part.table), "rules": rules, "that": that }),
        )
    }

    /// For a rule about a link that the agent chooses, and no entry pins.
    fn comparison(&self, rule: &Rule) -> Option<Value> {
        let (field, other, operator) = match &rule.test {
            Test::Same { field, other } => (field, other, "=="),
            Test::Differs { field, other } => (field, other, "!="),
            _ => return None,
        };
        let is_chosen = |term: &&Term| {
            (self.scene.writer(term))
                .is_some_and(|it| matches!(it.source(&term.column), None | Some(Source::Unknown)))
        };
        let chosen = [field, other]
            .into_iter()
            .find(is_chosen)
            .filter(|_| rule.is_in_force())?;
        let cell = |term: &Term| format!("c.after[{}]", json!(term.column));
        let fixed = if chosen == field { other } else { field };
        let fixed = match self.scene.given(fixed) {
            Some(value) if text_of(&value).starts_with("{{") => {
                text_of(&value).replace(['{', '}'], "")
            }
            Some(value) => value.to_string(),
            None => cell(Some(fixed).filter(|it| it.row == chosen.row)?),
        };
        let (write, cell) = (self.scene.writer(chosen)?, cell(chosen));
        let that = format!(
            "changes.all(c, c.table != {} || c.kind != \"{}\" || {cell} == null || {cell} {operator} {fixed})",
            json!(write.part.table),
            write.kind.word()
        );
        Some(json!({ "name": rule.statement, "rules": [rule.id], "that": that }))
    }
}

fn is_state(column: &str) -> bool {
    crate::names::Name::of(column).ends_in("status state")
}
