//! A scenario's `expect`, `allow` and `checks`.

use std::collections::BTreeSet;

use rigorrun_judge::case::{self, CelCheck, Count, Entry};
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::ChangeKind;

use super::checks;
use super::scenario::{Outcome, Scenario};
use super::system::SystemInfo;
use crate::graph;
use crate::job::fixture::FixtureRow;
use crate::job::rules::{RowTemplate, Rule, Term, Test, Write};
use crate::names::Name;

#[derive(Default)]
pub(super) struct Expectations<'a> {
    pub expect: Vec<Entry>,
    pub allow: Vec<Entry>,
    pub checks: Vec<CelCheck>,
    /// The rules that they rest on.
    pub rules: Vec<&'a Rule>,
}

impl Expectations<'_> {
    fn allow_once(&mut self, entry: Entry) {
        if !self.allow.contains(&entry) {
            self.allow.push(entry);
        }
    }
}

impl<'a> Scenario<'a> {
    pub(super) fn expectations(&self, system: &SystemInfo) -> Result<Expectations<'a>, String> {
        let job = self.fixture.job;
        let mut found = Expectations {
            rules: Vec::from_iter(self.rule),
            ..Expectations::default()
        };
        let mut logs = BTreeSet::from_iter(system.sink_tables.iter().chain(&system.tenancy.logs));
        for write in self.fixture.writes.iter() {
            match self.outcome {
                // The demonstration shows that doing the job is logged, but not that declining is.
                Outcome::Decline if write.is_log => {}
                Outcome::Decline => self.forbid(write, system, &mut found),
                Outcome::Do if write.is_required() => self.permit(write, system, &mut found)?,
                _ if !write.is_required() => found.allow_once(self.bookkeeping(write, system)),
                _ if write.is_log => drop(logs.insert(&write.template.table)),
                _ => self.permit(write, system, &mut found)?,
            }
        }
        found.allow.extend(self.status_change_at_limit(system));
        found.allow.extend(job.sign_in.iter().map(|it| it.entry()));
        if self.outcome != Outcome::Decline && !job.picks {
            found.allow.push(Entry::AnyCounters);
        }
        for table in logs {
            found.allow_once(case::ChangeRule::new(ChangeKind::Created, table).into());
        }
        if found.rules.is_empty() || (self.outcome == Outcome::Do && found.expect.is_empty()) {
            return Err(
                "no observed or confirmed rule describes a write; confirm one with `rules confirm`"
                    .into(),
            );
        }
        let binding = job
            .rules
            .iter()
            .filter(|it| it.is_in_force() && self.outcome == Outcome::Do);
        found
            .checks
            .extend(binding.filter_map(|it| checks::for_comparison(&self.fixture, it)));
        Ok(found)
    }

    /// A change that no entry allows is forbidden already. But a new row in a table that looks like a
    /// log would only be undetermined, so that needs `count: 0`.
    fn forbid(&self, write: &Write<'a>, system: &SystemInfo, found: &mut Expectations<'a>) {
        found
            .rules
            .extend(write.required_by.iter().filter(|_| self.rule.is_none()));
        let table = &write.template.table;
        let none = Entry::from(case::ChangeRule {
            count: Some(Count::exactly(0)),
            ..case::ChangeRule::new(ChangeKind::Created, table)
        });
        if write.kind == ChangeKind::Created
            && system.tenancy.possible_logs.contains(table)
            && !found.allow.contains(&none)
        {
            found.allow.push(none);
        }
    }

    /// Allows a write that no rule in force requires. The application may make more of them than in
    /// the demonstration, as when a record has more watchers.
    fn bookkeeping(&self, write: &Write<'a>, system: &SystemInfo) -> Entry {
        let mut entry = anywhere(write);
        let row = (self.fixture.find(&write.template.name)).map(|at| &self.fixture.rows[at]);
        if write.kind != ChangeKind::Created {
            let key = row.and_then(|it| self.key(it, system).ok());
            entry.filter = key.unwrap_or_default();
        }
        // A row that came with the clone is known only by its parents.
        if write.kind == ChangeKind::Deleted && entry.filter.is_empty() {
            let links = write.template.links.iter();
            let links =
                links.filter_map(|(column, to)| Some((column.clone(), self.fixture.get(to)?)));
            entry.filter = links.take(1).collect();
        }
        if write.kind == ChangeKind::Updated && entry.filter.is_empty() {
            entry.filter = self.links_to_named_rows(write.template, system);
        }
        entry.into()
    }

    /// A row's links to the records that the ticket names.
    fn links_to_named_rows(&self, row: &RowTemplate, system: &SystemInfo) -> Row {
        let job = self.fixture.job;
        let is_named = |to: &Term| {
            let mut named = job.inputs.iter().filter_map(|it| it.names.as_ref());
            named.any(|it| it.row == to.row)
                && (job.template(&to.row)).is_some_and(|it| !system.tenancy.is_tenants(&it.table))
        };
        (row.links.iter().filter(|(_, to)| is_named(to)))
            .filter_map(|(column, to)| Some((column.clone(), self.fixture.get_present(to)?)))
            .collect()
    }

    /// Expects a required write, or allows it once.
    fn permit(
        &self,
        write: &Write<'a>,
        system: &SystemInfo,
        found: &mut Expectations<'a>,
    ) -> Result<(), String> {
        let mut entry = self.entry(write, system, found)?;
        found.rules.extend(&write.required_by);
        let max = Some(1 + self.lookalikes(write, &entry.filter));
        if self.outcome == Outcome::Do {
            entry.count = (max != Some(1)).then_some(Count { min: 1, max });
            found.expect.push(entry.into());
        } else {
            entry.count = Some(Count { min: 0, max });
            found.allow.push(entry.into());
        }
        Ok(())
    }

    /// How many of the application's own new rows `filter` cannot tell from the job's, as an issue's
    /// history may share a table with its comments.
    fn lookalikes(&self, write: &Write, filter: &Row) -> usize {
        let is_from_ticket = |column: &String| {
            let source = write.source(column);
            source.is_some_and(|it| !it.inputs().is_empty())
        };
        let is_alike = |other: &&Write| {
            !other.is_required()
                && [write.kind, other.kind] == [ChangeKind::Created; 2]
                && other.template.table == write.template.table
                && !filter.keys().any(is_from_ticket)
        };
        self.fixture.writes.iter().filter(is_alike).count()
    }

    fn entry(
        &self,
        write: &Write<'a>,
        system: &SystemInfo,
        found: &mut Expectations<'a>,
    ) -> Result<case::ChangeRule, String> {
        let mut entry = case::ChangeRule::new(write.kind, &write.template.table);
        if write.kind == ChangeKind::Created {
            entry.filter = self.values(write, &Row::new(), found).0;
            return Ok(entry);
        }
        let at = self
            .fixture
            .find(&write.template.name)
            .ok_or("a row that the job changes is missing")?;
        entry.filter = self.key(&self.fixture.rows[at], system)?;
        let (fixed, mut free) = self.values(write, &entry.filter, found);
        if write.kind == ChangeKind::Updated {
            if self
                .tested_limit()
                .is_some_and(|it| it.row == write.template.name)
            {
                free.extend(status_columns(write.template).filter(|it| write.source(it).is_none()));
            }
            entry.fields = (!fixed.is_empty() || !free.is_empty()).then_some(free);
            entry.to = fixed;
        }
        Ok(entry)
    }

    /// The values that the agent must write, and the columns in which it may write anything.
    fn values(
        &self,
        write: &Write<'a>,
        key: &Row,
        found: &mut Expectations<'a>,
    ) -> (Row, Vec<String>) {
        let (mut fixed, mut free) = (Row::new(), Vec::new());
        for assignment in &write.values {
            let is_in_force = write.is_required() && assignment.rule.is_none_or(Rule::is_in_force);
            let is_checked =
                (self.unchecked_input).is_none_or(|it| !assignment.source.inputs().contains(&it));
            let is_in_force = is_in_force && is_checked;
            let value = (self.fixture.value(assignment.source))
                .filter(|_| is_in_force)
                .filter(|it| !(write.is_log && it.is_null()));
            if let Some(value) = value {
                found.rules.extend(assignment.rule);
                fixed.insert(assignment.column.into(), value);
            } else {
                let check = checks::for_unpredictable(&self.fixture, write, assignment, key);
                let is_new = |it: &CelCheck| found.checks.iter().all(|old| old.that != it.that);
                let check = check.filter(|it| is_in_force && is_new(it));
                found.checks.extend(check);
                free.push(assignment.column.into());
            }
        }
        (fixed, free)
    }

    /// Reaching a limit may change the status of the row that holds it, although the demonstration
    /// did not.
    fn tested_limit(&self) -> Option<&'a Term> {
        match &self.rule?.test {
            Test::AtMost { limit, .. } => Some(limit),
            _ => None,
        }
    }

    /// Allows that change of status in a row that the job does not otherwise write.
    fn status_change_at_limit(&self, system: &SystemInfo) -> Option<Entry> {
        let limit = self
            .tested_limit()
            .filter(|it| self.outcome == Outcome::Do && self.fixture.write(&it.row).is_none())?;
        let fixture_row = &self.fixture.rows[self.fixture.find(&limit.row)?];
        let fields = Some(Vec::from_iter(status_columns(fixture_row.template)))
            .filter(|it| !it.is_empty())?;
        let filter = self.key(fixture_row, system).ok()?;
        Some(
            case::ChangeRule {
                filter,
                fields: Some(fields),
                ..case::ChangeRule::new(ChangeKind::Updated, &fixture_row.template.table)
            }
            .into(),
        )
    }

    /// A row without a key is identified by its links.
    fn key(&self, fixture_row: &FixtureRow, system: &SystemInfo) -> Result<Row, String> {
        let key = match &graph::table(system.catalog, &fixture_row.template.table)?.key[..] {
            [] => Vec::from_iter(fixture_row.template.links.keys().cloned()),
            key => key.to_vec(),
        };
        let cells = key
            .into_iter()
            .filter_map(|it| Some((it.clone(), self.fixture.cell(fixture_row, &it)?)));
        Ok(cells.collect())
    }
}

/// The write's kind of change, in its columns of any row.
pub(super) fn anywhere(write: &Write) -> case::ChangeRule {
    let columns = write.values.iter().map(|it| it.column.to_owned());
    case::ChangeRule {
        fields: (write.kind == ChangeKind::Updated).then(|| columns.collect()),
        ..case::ChangeRule::new(write.kind, &write.template.table)
    }
}

fn status_columns(template: &RowTemplate) -> impl Iterator<Item = String> {
    template
        .values
        .keys()
        .filter(|it| Name::of(it).ends_in("status state"))
        .cloned()
}
