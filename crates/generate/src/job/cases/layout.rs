//! Decides which of a fixture's rows become bait.
//!
//! A case makes the rows that its ticket names, that the job changes and that a rule tests. Their other
//! parents are left to the clone, which shares an event or a repository with the real records.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rigorrun_judge::template;
use rigorrun_judge::value::text_of;
use rigorrun_judge::verdict::ChangeKind;
use serde_json::{Value, json};

use super::calendars::booked_rows;
use super::system::SystemInfo;
use crate::clone::Kind;
use crate::job::fixture::CaseFixture;
use crate::job::rules::{Presence, RowTemplate, Status, Term, ValueSource, Write};
use crate::samples;

/// Positions in the fixture's rows.
type Rows = BTreeSet<usize>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// The rules name it by its key.
    Real,
    Bait,
    /// The demonstration's own entry of a list that nobody owns.
    Listed,
    /// It is whichever row the one at this position links to.
    ParentOf(usize),
    /// The case neither makes nor names it.
    Unused,
}

/// A column of one row that holds the `key` of another.
pub(super) struct ParentLink {
    pub column: String,
    pub parent: usize,
    pub key: String,
    /// Whether every real row has it, so that any clone does.
    is_always_set: bool,
}

pub(super) struct Layout<'f, 'a> {
    pub fixture: &'f CaseFixture<'a>,
    pub system: &'f SystemInfo<'f>,
    taught: CaseFixture<'a>,
    /// For each row.
    pub links: Vec<Vec<ParentLink>>,
    pub roles: Vec<Role>,
    /// The rows that the ticket names, less those that are parents of others.
    roots: Rows,
    /// The record that the ticket is about.
    pub subject: Option<usize>,
}

/// How a case may be laid out.
#[derive(Clone, Copy)]
pub(super) struct Choices {
    /// A shared parent is used as it is even if a rule tests it. The case then checks that it complies.
    pub reuses_parents: bool,
    /// The agent must decline because of an altered row, so the ticket has to lead there.
    pub shows_alterations: bool,
}

impl<'f, 'a> Layout<'f, 'a> {
    pub fn new(
        fixture: &'f CaseFixture<'a>,
        system: &'f SystemInfo<'f>,
        choices: Choices,
    ) -> Result<Self, String> {
        let rows = 0..fixture.rows.len();
        let role = |at: usize| match fixture.rows[at].is_real {
            true => Role::Real,
            false => Role::Unused,
        };
        let mut layout = Self {
            fixture,
            system,
            taught: CaseFixture::as_taught(fixture.job),
            links: rows.clone().map(|at| links(fixture, system, at)).collect(),
            roles: rows.map(role).collect(),
            roots: Rows::new(),
            subject: None,
        };
        let named = layout.named_rows();
        layout.roots = &named - &layout.ancestors(&named);
        layout.make_bait(layout.roots.clone());
        let tenant = layout.rows_in(&json!(fixture.job.tenant));
        layout.make_bait(tenant);
        let written = layout.add_written_rows();
        layout.subject = layout.choose_subject(&written);
        layout.add_altered_rows(choices)?;
        let booked = Rows::from_iter(booked_rows(&layout));
        layout.make_bait(booked.clone());
        let tested = layout.add_tested_rows(choices);
        layout.add_parents_of_new_rows();
        layout.add_parents(&(&named | &tested) | &layout.rows_that_are_read());
        for at in (0..layout.roles.len()).filter(|it| !booked.contains(it)) {
            if layout.can_stay_listed(at) {
                layout.roles[at] = Role::Listed;
            }
        }
        Ok(layout)
    }

    /// Whether the case needs nothing of a list's entry that the real one may lack.
    fn can_stay_listed(&self, at: usize) -> bool {
        let (fixture, row) = (self.fixture, &self.fixture.rows[at]);
        let tested = tested_terms(fixture);
        let is_needed_part = |part: &RowTemplate| {
            let link = part.links.iter().find(|(_, to)| to.row == row.name);
            let is_needed = self
                .position(&part.name)
                .is_some_and(|it| self.roles[it] == Role::Bait)
                || tested
                    .iter()
                    .any(|(it, is_in_force)| *is_in_force && it.row == part.name);
            // The record that the job moves from one entry to another is no part of either.
            let is_moved = |column| {
                fixture
                    .write(&part.name)
                    .is_some_and(|it| it.source(column).is_some())
            };
            link.is_some_and(|(column, _)| is_needed && !is_moved(column))
        };
        !row.template.listed.is_empty()
            && row.name == row.template.name
            && self.subject != Some(at)
            && self.is_shared(at)
            && !row.row.keys().any(|it| self.is_altered(at, it))
            && !fixture.job.rows.iter().any(is_needed_part)
    }

    pub fn is_placed(&self, at: usize) -> bool {
        matches!(
            self.roles[at],
            Role::Bait | Role::Listed | Role::ParentOf(_)
        )
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.fixture.rows.iter().position(|it| it.name == name)
    }

    pub fn table(&self, at: usize) -> &'a str {
        &self.fixture.rows[at].template.table
    }

    /// Whether the case gives the column another value than the demonstration had.
    pub fn is_altered(&self, at: usize, column: &str) -> bool {
        let row = &self.fixture.rows[at];
        let taught = (self.taught.rows.iter()).find(|it| it.name == row.template.name);
        let taught = taught.map_or(&row.template.values, |it| &it.row);
        row.row.get(column) != taught.get(column)
    }

    /// The rows that placeholders in `value` name.
    pub fn rows_in(&self, value: &Value) -> Rows {
        let names = template::names(value);
        let roots = names.iter().filter_map(|it| it.split_once('.'));
        roots.filter_map(|(row, _)| self.position(row)).collect()
    }

    /// The bait, each row after the bait that it links to.
    pub fn bait_in_order(&self) -> Vec<usize> {
        let (mut left, mut order) = (self.bait(), Vec::new());
        // The record goes early, so that other bait is put under the shared parents of its pattern.
        let subject = Rows::from_iter(self.subject);
        let first = &self.ancestors(&subject) | &subject;
        let rank = |&at: &usize, left: &Rows| {
            let waits = self
                .ancestors(&[at].into())
                .iter()
                .any(|it| *it != at && left.contains(it));
            let is_tenant = self.system.tenancy.is_tenants(self.table(at));
            (waits, !is_tenant, !first.contains(&at))
        };
        while let Some(next) = left.iter().copied().min_by_key(|at| rank(at, &left)) {
            left.remove(&next);
            order.push(next);
        }
        order
    }

    pub fn ancestors(&self, rows: &Rows) -> Rows {
        let (mut found, mut open) = (Rows::new(), Vec::from_iter(rows.iter().copied()));
        while let Some(at) = open.pop() {
            let parents = self.links[at].iter().map(|it| it.parent);
            open.extend(parents.filter(|&it| self.roles[it] != Role::Real && found.insert(it)));
        }
        found
    }

    fn bait(&self) -> Rows {
        let rows = 0..self.roles.len();
        rows.filter(|&at| self.roles[at] == Role::Bait).collect()
    }

    fn make_bait(&mut self, rows: impl IntoIterator<Item = usize>) {
        for at in rows {
            if self.roles[at] != Role::Real {
                self.roles[at] = Role::Bait;
            }
        }
    }

    /// Whether a clone would link to the real row, and not to a copy.
    pub fn is_shared(&self, at: usize) -> bool {
        let (tables, table) = (self.system.tables(), self.table(at));
        !matches!(tables.kind(table), Kind::Person | Kind::Record)
            || tables.forbidden(table).is_some()
    }

    fn named_rows(&self) -> Rows {
        let (fixture, job) = (self.fixture, self.fixture.job);
        let mut named = self.rows_in(&json!([job.instruction, fixture.inputs]));
        let terms = job.inputs.iter().filter_map(|it| it.names.as_ref());
        named.extend(terms.filter_map(|it| self.position(&it.row)));
        named.retain(|&at| self.roles[at] != Role::Real);
        named
    }

    /// The rows whose values or keys the job's expectations and rules use.
    fn rows_that_are_read(&self) -> Rows {
        let required = self.fixture.writes.iter().filter(|it| it.is_required());
        let sources = required.flat_map(|it| &it.values).map(|it| it.source);
        let mut terms = Vec::from_iter(sources.flat_map(ValueSource::terms).cloned());
        let rules = self.fixture.job.rules.iter();
        let rules = rules.filter(|it| it.status != Status::Rejected && !it.is_effect());
        terms.extend(rules.flat_map(|it| it.test.terms()));
        let mut rows = Rows::new();
        for term in terms {
            let Some(at) = self.position(&term.row) else {
                continue;
            };
            let links = self.links[at].iter().filter(|it| it.column == term.column);
            let is_compared = self.roles[at] == Role::Bait;
            rows.extend(links.map(|it| it.parent).filter(|_| is_compared));
        }
        let required = self.fixture.writes.iter().filter(|it| it.is_required());
        let values = required.flat_map(|it| &it.values);
        let in_force = values.filter(|it| it.rule.is_none_or(|rule| rule.is_in_force()));
        let terms = in_force.flat_map(|it| it.source.terms());
        rows.extend(terms.filter_map(|it| self.position(&it.row)));
        rows
    }

    fn add_written_rows(&mut self) -> Vec<usize> {
        let writes = self.fixture.writes.iter();
        let writes = writes.filter(|it| it.is_required() && it.kind != ChangeKind::Created);
        let written = Vec::from_iter(writes.filter_map(|it| self.position(&it.template.name)));
        for &at in &written {
            let path = self.path_to_ticket(at, true);
            self.make_bait(path.unwrap_or(vec![at]));
            // The agent may find the row by two of its links, as it finds a product's stock in a warehouse.
            let above = self.ancestors(&self.roots);
            for parent in Vec::from_iter(self.links[at].iter().map(|it| it.parent)) {
                let path = self.path(parent, &self.roots, Some(at));
                let is_below = |path: &Vec<usize>| path.iter().all(|it| !above.contains(it));
                self.make_bait(path.filter(is_below).into_iter().flatten());
            }
        }
        written
    }

    /// A new row that links to bait and to a real row is removed only if that bait links there too.
    /// Otherwise it would stay, and keep the bait with it.
    fn add_parents_of_new_rows(&mut self) {
        let (fixture, above) = (self.fixture, self.ancestors(&self.roots));
        let is_new = |it: &&Write| it.is_required() && !it.is_log && it.kind == ChangeKind::Created;
        for write in fixture.writes.iter().filter(is_new) {
            let links = write.template.links.values();
            let parents = Rows::from_iter(links.filter_map(|it| self.position(&it.row)));
            let bait = &parents & &self.bait();
            let mut others = &(&parents & &above) - &self.ancestors(&bait);
            others.retain(|&at| {
                let (tables, table) = (self.system.tables(), self.table(at));
                !bait.is_empty()
                    && !matches!(tables.kind(table), Kind::Person | Kind::Tenant)
                    && tables.forbidden(table).is_none()
            });
            self.make_bait(others);
        }
    }

    fn choose_subject(&self, written: &[usize]) -> Option<usize> {
        let rank = |&at: &usize| {
            let is_record = self.system.tables().kind(self.table(at)) == Kind::Record;
            (!written.contains(&at), !is_record, self.is_shared(at))
        };
        self.roots.iter().copied().min_by_key(rank)
    }

    fn add_altered_rows(&mut self, choices: Choices) -> Result<(), String> {
        let mut altered = Rows::new();
        for (at, row) in self.fixture.rows.iter().enumerate() {
            if row.name != row.template.name {
                let path = self.path(at, &self.roots, None).unwrap_or_default();
                let above = self.ancestors(&self.roots);
                self.make_bait(
                    path.into_iter()
                        .take_while(|it| !above.contains(it))
                        .chain([at]),
                );
            } else if row.template.is == Presence::Absent
                || row.row.keys().any(|it| self.is_altered(at, it))
            {
                altered.insert(at);
            }
        }
        let removed = (self.taught.rows.iter()).filter(|it| self.position(&it.name).is_none());
        for row in removed {
            altered.extend(self.nearest_parent(&row.name));
        }
        for at in altered {
            match self.path_to_ticket(at, true) {
                Some(path) => self.make_bait(path),
                None if choices.shows_alterations => {
                    return Err(format!(
                        "no input leads to the row of `{}` that would have to differ",
                        self.table(at)
                    ));
                }
                None => {}
            }
        }
        Ok(())
    }

    /// Of the parents of a row that the fixture lacks, the one nearest to the ticket.
    fn nearest_parent(&self, name: &str) -> Option<usize> {
        let links = self.fixture.job.template(name)?.links.values();
        let parents = links.filter_map(|it| self.position(&it.row));
        parents.min_by_key(|&at| (!self.roots.contains(&at), self.is_shared(at)))
    }

    /// Returns the shared parents that a rule in force tests, and that are used as they are.
    fn add_tested_rows(&mut self, choices: Choices) -> Rows {
        let (above, mut reused) = (self.ancestors(&self.roots), Rows::new());
        for (term, is_in_force) in tested_terms(self.fixture) {
            let is_absent = |it: &&str| {
                (self.fixture.job.template(it)).is_some_and(|it| it.is == Presence::Absent)
            };
            let own = self.position(&term.row);
            let parent = || self.nearest_parent(Some(term.row.as_str()).filter(is_absent)?);
            let Some(at) = own
                .or_else(parent)
                .filter(|&at| self.roles[at] == Role::Unused)
            else {
                continue;
            };
            if above.contains(&at) && self.is_shared(at) {
                let value = self.fixture.rows[at].row.get(&term.column);
                let is_checkable = own.is_some() && !value.is_some_and(moves_with_the_run);
                match (is_in_force, choices.reuses_parents && is_checkable) {
                    (true, true) => drop(reused.insert(at)),
                    (true, false) => self.make_bait([at]),
                    (false, _) => {}
                }
                continue;
            }
            let path = self.path_to_ticket(at, is_in_force).unwrap_or_default();
            if path
                .iter()
                .all(|&it| self.system.tables().forbidden(self.table(it)).is_none())
            {
                self.make_bait(path);
            }
        }
        reused
    }

    /// The rows by which an agent gets from the ticket to this one. Passing a shared parent of the
    /// ticket's record makes bait of that parent, so it is the last resort.
    fn path_to_ticket(&self, from: usize, may_pass_shared: bool) -> Option<Vec<usize>> {
        let all = &self.ancestors(&self.roots) | &self.roots;
        let mut own = all.clone();
        own.retain(|at| self.roots.contains(at) || !self.is_shared(*at));
        if all.contains(&from) {
            return Some(vec![from]);
        }
        let direct = self.path(from, &own, None);
        let direct =
            direct.filter(|path| path.iter().all(|it| own.contains(it) || !all.contains(it)));
        direct.or_else(|| self.path(from, &all, None).filter(|_| may_pass_shared))
    }

    /// The shortest way along links in either direction, with both its ends.
    fn path(&self, from: usize, goals: &Rows, avoided: Option<usize>) -> Option<Vec<usize>> {
        let mut open = VecDeque::from([vec![from]]);
        let mut seen = Rows::from_iter([from].into_iter().chain(avoided));
        while let Some(path) = open.pop_front() {
            let at = *path.last()?;
            if self.roles[at] == Role::Real {
                continue;
            }
            if goals.contains(&at) {
                return Some(path);
            }
            let links_to = |a: usize, b: usize| self.links[a].iter().any(|it| it.parent == b);
            let next = (0..self.roles.len()).filter(|&it| links_to(at, it) || links_to(it, at));
            for next in next.filter(|&it| seen.insert(it)) {
                open.push_back([&path[..], &[next]].concat());
            }
        }
        None
    }

    /// Names the `needed` parents of the bait, and those that two rows of bait have in common.
    fn add_parents(&mut self, mut needed: Rows) {
        let children = loop {
            let bait = self.bait();
            let above = self.ancestors(&bait);
            let is_between = |at: &usize| !self.ancestors(&[*at].into()).is_disjoint(&bait);
            let is_common = |at: &&usize| {
                let links_to_it = |it: &&usize| self.links[**it].iter().any(|it| it.parent == **at);
                bait.iter().filter(links_to_it).count() > 1
            };
            needed.extend(above.iter().filter(is_common));
            let children = self.sure_children();
            // A clone might lack such a parent, so the case makes one.
            let is_unsure = |at: &usize| {
                needed.contains(at)
                    && !children.contains_key(at)
                    && self.system.tables().forbidden(self.table(*at)).is_none()
            };
            let new = Vec::from_iter(
                (&above - &bait)
                    .into_iter()
                    .filter(|it| is_between(it) || is_unsure(it)),
            );
            if new.is_empty() {
                break children;
            }
            self.make_bait(new);
        };
        // Naming the row of a counter narrows what the case allows.
        let changed = self.fixture.writes.iter().map(|it| &it.template.name);
        needed.extend(changed.filter_map(|it| self.position(it)));
        for mut at in needed {
            while let Some(&child) = children.get(&at) {
                self.roles[at] = Role::ParentOf(child);
                at = child;
            }
        }
    }

    /// For each row that any clone of the bait leads to, the row that links to it.
    fn sure_children(&self) -> BTreeMap<usize, usize> {
        let mut children = BTreeMap::new();
        for bait in self.bait_in_order() {
            let mut open = VecDeque::from([bait]);
            while let Some(at) = open.pop_front() {
                for link in self.links[at].iter().filter(|it| it.is_always_set) {
                    if self.roles[link.parent] == Role::Unused
                        && !children.contains_key(&link.parent)
                    {
                        children.insert(link.parent, at);
                        open.push_back(link.parent);
                    }
                }
            }
        }
        children
    }
}

/// The columns whose values decide whether the job may be done, or what it works out, each with
/// whether that is in force.
pub(super) fn tested_terms(fixture: &CaseFixture) -> Vec<(Term, bool)> {
    let rules = fixture.job.rules.iter();
    let rules = rules.filter(|it| it.status != Status::Rejected && !it.is_effect());
    let mut terms = Vec::new();
    for rule in rules {
        for term in rule.test.terms() {
            let source = fixture.writer(&term).and_then(|it| it.source(&term.column));
            let read = source.into_iter().flat_map(ValueSource::terms).cloned();
            terms.extend(read.chain([term]).map(|it| (it, rule.is_in_force())));
        }
    }
    let required = fixture.writes.iter().filter(|it| it.is_required());
    for assignment in required.flat_map(|it| &it.values) {
        if !matches!(assignment.source, ValueSource::From(_)) {
            let is_in_force = assignment.rule.is_none_or(|it| it.is_in_force());
            terms.extend(
                (assignment.source.terms().into_iter()).map(|it| (it.clone(), is_in_force)),
            );
        }
    }
    terms
}

pub(super) fn moves_with_the_run(value: &Value) -> bool {
    value.as_str().is_some_and(|it| it.contains("{{now."))
}

fn links(fixture: &CaseFixture, system: &SystemInfo, at: usize) -> Vec<ParentLink> {
    let row = &fixture.rows[at];
    let real = samples::rows(system.samples, &row.template.table);
    let link = |(column, value): (&String, &Value)| {
        let text = text_of(value);
        let (name, key) = text
            .strip_prefix("{{")?
            .strip_suffix("}}")?
            .split_once('.')?;
        let parent = fixture.rows.iter().position(|it| it.name == name)?;
        let is_link = row.template.links.contains_key(column)
            || (system.tables().link_columns(&row.template.table)).contains(column);
        let is_set = |it| samples::cell(it, column).is_some_and(|it| *it != 0);
        (is_link && parent != at).then(|| ParentLink {
            column: column.clone(),
            parent,
            key: key.into(),
            is_always_set: !real.is_empty() && real.iter().all(is_set),
        })
    };
    row.row.iter().filter_map(link).collect()
}
