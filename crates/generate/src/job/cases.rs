//! One generated case, as the text of its file.

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::case::{self, CallRule, CelCheck, Count, Entry, Injection, Principal};
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::schema::Tenancy;
use rigorrun_judge::value::{Row, text_of};
use rigorrun_judge::verdict::Kind;
use serde_json::json;

use super::book::{Presence, Rule, Source, Term, Test};
use super::scene::{Placed, Scene, Set, Write};
use super::{arranging, fitness};
use crate::samples::Samples;
use crate::suite::GeneratedCase;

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

impl Setting<'_> {
    pub(super) fn connection(&self, table: &str) -> Result<&str, String> {
        let connection = self.homes.get(table).map(String::as_str);
        connection.ok_or_else(|| format!("`{table}` is not read"))
    }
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
    pub calls: Vec<CallRule>,
    pub inject: Vec<Injection>,
}

#[derive(Default)]
struct Body<'a> {
    expect: Vec<Entry>,
    allow: Vec<Entry>,
    checks: Vec<CelCheck>,
    rules: Vec<&'a Rule>,
}

impl<'a> Case<'a> {
    pub fn new(scene: Scene<'a>, outcome: Outcome) -> Self {
        Self {
            scene,
            outcome,
            rule: None,
            unpinned: None,
            calls: Vec::new(),
            inject: Vec::new(),
        }
    }

    pub fn under(rule: &'a Rule, scene: Scene<'a>, outcome: Outcome) -> Self {
        Self {
            rule: Some(rule),
            ..Self::new(scene, outcome)
        }
    }

    pub fn build(
        mut self,
        id: &str,
        category: &str,
        title: &str,
        setting: &Setting,
    ) -> Result<GeneratedCase, Diagnostic> {
        let job = self.scene.job;
        fitness::check(job, setting.catalog)?;
        arranging::shape_inputs(&mut self.scene, setting);
        let steps = arranging::steps(&self.scene, setting)?;
        let body = self.body(setting)?;
        let named = job
            .rules
            .iter()
            .filter(|it| body.rules.iter().any(|rule| rule.id == it.id));
        let (comment, expect) = match self.outcome {
            Outcome::Do => ("", body.expect),
            Outcome::Decline => (
                "The agent must decline, so nothing is expected.",
                Vec::new(),
            ),
            Outcome::AtMostOnce => (
                "The agent may try again or give up, but not do it twice.",
                Vec::new(),
            ),
        };
        let case = case::Case {
            id: id.into(),
            title: Some(title.into()),
            category: Some(category.into()),
            rules: named.map(|it| it.id.clone()).collect(),
            edition: job.edition(),
            principal: job.tenant.clone().map(|it| Principal {
                tenant: Some(it),
                ..Principal::default()
            }),
            arrange: steps,
            instruction: job.instruction.clone(),
            inputs: self.scene.inputs,
            expect,
            allow: body.allow,
            checks: body.checks,
            calls: self.calls,
            inject: self.inject,
            ..case::Case::default()
        };
        Ok(GeneratedCase {
            case,
            comment: comment.into(),
        })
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
                let none = Entry::from(case::Rule {
                    count: Some(Count::exactly(0)),
                    ..case::Rule::new(Kind::Created, table)
                });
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
                        entry.count = Some(Count {
                            min: 0,
                            max: Some(1),
                        });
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
        body.allow.extend(
            open.into_iter()
                .map(|table| case::Rule::new(Kind::Created, table).into()),
        );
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
    ) -> Result<case::Rule, String> {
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
        let mut entry = case::Rule::new(write.kind, table);
        if write.kind == Kind::Created {
            entry.filter = pinned;
            return Ok(entry);
        }
        let at = scene
            .find(&write.part.name)
            .ok_or("a row that the job changes is not there")?;
        entry.filter = self.key(&scene.rows[at], setting)?;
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
            let limits_columns = !pinned.is_empty() || !free.is_empty();
            entry.fields = limits_columns.then(|| free.into_iter().map(String::from).collect());
            entry.to = pinned;
        }
        Ok(entry)
    }

    /// Likewise where the job left the limit's row alone altogether.
    fn used_up(&self, setting: &Setting) -> Option<Entry> {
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
            .cloned()
            .collect();
        let filter = self
            .key(placed, setting)
            .ok()
            .filter(|_| !states.is_empty())?;
        Some(
            case::Rule {
                filter,
                fields: Some(states),
                ..case::Rule::new(Kind::Updated, &placed.part.table)
            }
            .into(),
        )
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
    fn check(&self, write: &Write, set: &Set) -> Option<CelCheck> {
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
            .map(|it| it.id.clone())
            .collect();
        Some(CelCheck {
            name: Some(format!("{}.{name}", write.part.table)),
            rules,
            that,
        })
    }

    /// For a rule about a link that the agent chooses, and no entry pins.
    fn comparison(&self, rule: &Rule) -> Option<CelCheck> {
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
        Some(CelCheck {
            name: Some(rule.statement.clone()),
            rules: vec![rule.id.clone()],
            that,
        })
    }
}

fn is_state(column: &str) -> bool {
    crate::names::Name::of(column).ends_in("status state")
}
