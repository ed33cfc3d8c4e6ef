//! The `arrange` steps that put a fixture's rows in place.

use std::collections::BTreeSet;

use rigorrun_judge::case::{Arrange, Principal, Step};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::value::{Row, text_of};
use rigorrun_judge::verdict::ChangeKind;
use serde_json::{Value, json};

use super::layout::{Choices, Layout, ParentLink, Role, tested_terms};
use super::system::SystemInfo;
use super::values::{self, StepValues};
use crate::boundary::bait_step;
use crate::job::fixture::{CaseFixture, FixtureRow};
use crate::job::rules::{Presence, Term};
use crate::{graph, hazard};

const MAX_STEPS: usize = 100;

pub(super) struct Arranged<'a> {
    pub steps: Vec<Arrange>,
    /// It holds only the values that the steps make sure of. Placeholders stand for the rest.
    pub fixture: CaseFixture<'a>,
    /// The name of the record that the ticket is about, if that is bait.
    pub subject: Option<String>,
}

impl Arranged<'_> {
    pub fn is_bait(&self, name: &str) -> bool {
        let makes_it = |it: &Arrange| matches!(it.step, Step::Clone { .. } | Step::Run { .. });
        (self.steps.iter()).any(|it| it.name.as_deref() == Some(name) && makes_it(it))
    }
}

pub(super) fn arrange<'a>(
    fixture: &CaseFixture<'a>,
    system: &SystemInfo,
    shows_alterations: bool,
) -> Result<Arranged<'a>, Diagnostic> {
    if fixture.job.picks {
        let steps = fixture.rows.iter().map(|it| pick(it, system));
        return Ok(Arranged {
            steps: steps.collect::<Result<_, _>>()?,
            fixture: fixture.clone(),
            subject: None,
        });
    }
    let with = |reuses_parents| {
        let choices = Choices {
            reuses_parents,
            shows_alterations,
        };
        let arranged = StepWriter::write(&Layout::new(fixture, system, choices)?)?;
        system.facts.check(&arranged.steps).map(|()| arranged)
    };
    with(true).or_else(|_: Diagnostic| with(false))
}

fn pick(fixture_row: &FixtureRow, system: &SystemInfo) -> Result<Arrange, String> {
    let template = fixture_row.template;
    Ok(Arrange {
        from: Some(system.connection(&template.table)?.into()),
        ..named(
            &fixture_row.name,
            Step::Pick {
                table: template.table.clone(),
                filter: template.key.clone(),
                secret: Vec::new(),
                is_read_only: false,
            },
        )
    })
}

fn named(name: &str, step: Step) -> Arrange {
    Arrange {
        from: None,
        name: Some(name.into()),
        owner: None,
        is_decoy: false,
        step,
    }
}

struct StepWriter<'l, 'f, 'a> {
    layout: &'l Layout<'f, 'a>,
    arranged: Arranged<'a>,
    /// The rows that have a step so far.
    done: BTreeSet<usize>,
}

impl<'l, 'f, 'a> StepWriter<'l, 'f, 'a> {
    fn write(layout: &'l Layout<'f, 'a>) -> Result<Arranged<'a>, Diagnostic> {
        let fixture = layout.fixture;
        let mut writer = Self {
            layout,
            arranged: Arranged {
                steps: Vec::new(),
                fixture: fixture.clone(),
                subject: layout.subject.map(|at| fixture.rows[at].name.clone()),
            },
            done: BTreeSet::new(),
        };
        for at in layout.rows_in(&json!([fixture.job.instruction, fixture.inputs])) {
            if layout.roles[at] == Role::Real {
                writer.look_up(at, fixture.rows[at].template.key.clone());
            }
        }
        for at in (0..layout.roles.len()).filter(|&it| layout.roles[it] == Role::Listed) {
            writer.use_real_row(at, fixture.rows[at].template.listed.clone());
        }
        for at in layout.bait_in_order() {
            writer.single_out_parents_of(at);
            writer.add_bait(at)?;
            writer.add_parents_of(at);
        }
        if writer.arranged.steps.len() > MAX_STEPS {
            return Err(format!("it needs over {MAX_STEPS} rows").into());
        }
        for (row, role) in writer.arranged.fixture.rows.iter_mut().zip(&layout.roles) {
            if *role == Role::Unused {
                (row.row, row.is_real) = (Row::new(), true);
            }
        }
        Ok(writer.arranged)
    }

    fn look_up(&mut self, at: usize, filter: Row) {
        let (row, table) = (
            &mut self.arranged.fixture.rows[at],
            self.layout.table(at).into(),
        );
        row.is_real = false;
        (self.arranged.steps).push(named(&row.name, Step::Lookup { table, filter }));
        self.done.insert(at);
    }

    /// A clone takes any of several shared parents, such as an event's schedules. Where the
    /// demonstration's is the only one in its state, as the draft is, the case asks for that one.
    fn single_out_parents_of(&mut self, child: usize) {
        let layout = self.layout;
        for at in layout.links[child].iter().map(|it| it.parent) {
            let is_open = [Role::Unused, Role::ParentOf(child)].contains(&layout.roles[at]);
            let filter = layout.links[at].iter().find_map(|link| {
                let mut filter = values::distinguishing_state(layout, at, &link.column)?;
                filter.insert(link.column.clone(), self.key_in_steps(link)?);
                Some(filter)
            });
            if let Some(filter) = filter.filter(|_| is_open && !self.done.contains(&at)) {
                self.look_up(at, filter);
                self.keep(at, Row::new());
                self.add_parents_of(at);
            }
        }
    }

    /// A placeholder for the link's value, if an earlier step has a link to the same row.
    fn key_in_steps(&self, wanted: &ParentLink) -> Option<Value> {
        self.done.iter().find_map(|&at| {
            let mut links = self.layout.links[at].iter();
            let link = links.find(|it| (it.parent, &it.key) == (wanted.parent, &wanted.key))?;
            Some(Term::of(&self.layout.fixture.rows[at].name, &link.column).placeholder())
        })
    }

    fn add_parents_of(&mut self, child: usize) {
        let (layout, fixture) = (self.layout, self.layout.fixture);
        for at in (0..layout.roles.len()).filter(|&it| layout.roles[it] == Role::ParentOf(child)) {
            if self.done.contains(&at) {
                continue;
            }
            let links = layout.links[child].iter().filter(|it| it.parent == at);
            let key = links.map(|it| {
                let value = Term::of(&fixture.rows[child].name, &it.column).placeholder();
                (it.key.clone(), value)
            });
            self.use_real_row(at, key.collect());
            self.add_parents_of(at);
        }
    }

    /// Looks it up by `key`, and by the values on which the case's expectations rest.
    fn use_real_row(&mut self, at: usize, key: Row) {
        let (layout, fixture) = (self.layout, self.layout.fixture);
        let row = &fixture.rows[at];
        let mut tested = row.row.clone();
        let terms = tested_terms(fixture);
        tested.retain(|column, value| {
            let link = layout.links[at].iter().find(|it| it.column == *column);
            let is_known = match link {
                Some(link) => self.done.contains(&link.parent),
                None => !row.template.links.contains_key(column) && !text_of(value).contains("{{"),
            };
            is_known && terms.contains(&(Term::of(&row.name, column), true))
        });
        self.look_up(at, key.into_iter().chain(tested.clone()).collect());
        self.keep(at, tested);
    }

    /// Leaves the fixture's row with these values, and with its links to the rows that have steps.
    fn keep(&mut self, at: usize, mut values: Row) {
        let (layout, row) = (self.layout, &self.layout.fixture.rows[at].row);
        let links = layout.links[at]
            .iter()
            .filter(|it| layout.is_placed(it.parent));
        values.extend(links.map(|it| (it.column.clone(), row[&it.column].clone())));
        self.arranged.fixture.rows[at].row = values;
    }

    fn add_bait(&mut self, at: usize) -> Result<(), Diagnostic> {
        let (layout, row) = (self.layout, &self.layout.fixture.rows[at]);
        self.check_takes_bait(layout.table(at))?;
        let mut values = StepValues::of(layout, at)?;
        self.keep(at, values.certain());
        for link in layout.links[at]
            .iter()
            .filter(|it| self.done.contains(&it.parent))
        {
            let value = (link.column.clone(), row.row[&link.column].clone());
            // A pattern under the same shared parent has other parents that go with it.
            if matches!(layout.roles[link.parent], Role::ParentOf(_) | Role::Unused) {
                values.state.extend([value.clone()]);
            }
            values.set.extend([value]);
        }
        values.set.extend(values::distinct_names(layout, at));
        let mut step = bait_step(
            layout.system.factories,
            layout.table(at),
            &Row::new(),
            &row.name,
        );
        match &mut step.step {
            Step::Clone {
                filter,
                set,
                without,
                ..
            } => {
                *filter = values.state.into_iter().chain(values.tested).collect();
                (*set, *without) = (values.set, self.unwanted_children(at));
            }
            Step::Run { set, .. } => {
                self.check_factory(at)?;
                *set = values.tested.into_iter().chain(values.set).collect();
            }
            _ => {}
        }
        step.owner = self.owner(at);
        self.arranged.steps.push(step);
        self.done.insert(at);
        Ok(())
    }

    fn owner(&self, at: usize) -> Option<Principal> {
        let (layout, system) = (self.layout, self.layout.system);
        let is_tenant = |at: &usize| system.tenancy.is_tenants(layout.table(*at));
        let parents = layout.links[at]
            .iter()
            .filter(|it| self.done.contains(&it.parent));
        let mut made = parents.filter(|it| layout.roles[it.parent] == Role::Bait);
        let made = made.find(|it| is_tenant(&it.parent));
        let made = made.filter(|it| {
            let mut links = system.tables().graph.links_of(layout.table(at)).iter();
            links.any(|link| link.columns.contains(&it.column) && system.tables().gives_owner(link))
        });
        let tenant = made.map(|it| text_of(&layout.fixture.rows[at].row[&it.column]));
        let tenant = tenant.or(layout.fixture.job.tenant.clone());
        tenant.filter(|_| !is_tenant(&at)).map(|it| Principal {
            tenant: Some(it),
            ..Principal::default()
        })
    }

    /// The tables in which the row must have no children but those that the case makes: the
    /// demonstration's had none there, or the job or a rule is about them.
    fn unwanted_children(&self, at: usize) -> Vec<String> {
        let (layout, fixture) = (self.layout, self.layout.fixture);
        let (tables, row) = (layout.system.tables(), &fixture.rows[at]);
        let mut unwanted = BTreeSet::new();
        for child in &fixture.job.rows {
            let links = tables.links_to(&row.template.table).iter();
            let mut links = links.filter(|it| it.table == child.table && it.table != it.target);
            let Some(link) = links.find(|link| {
                let parent = child.links.get(&link.columns[0]);
                parent.is_some_and(|it| it.row == row.template.name)
            }) else {
                continue;
            };
            let is_unwanted = match (child.is, layout.position(&child.name)) {
                (_, Some(child)) => layout.roles[child] == Role::Bait,
                (Presence::Existing, None) => true,
                // Without the row that joins it to its tenant, it would be nobody's.
                _ if tables.joins_to(&link.target).contains(link) => false,
                (Presence::Absent, None) => true,
                (Presence::Created, None) => {
                    fixture.write(&child.name).is_some_and(|it| !it.is_log)
                }
            };
            if is_unwanted && !tables.is_left_out(&child.table) {
                unwanted.insert(child.table.clone());
            }
        }
        unwanted.into_iter().collect()
    }

    /// A factory gives its record children of its own choice.
    fn check_factory(&self, at: usize) -> Result<(), String> {
        let (layout, fixture) = (self.layout, self.layout.fixture);
        let (name, table) = (&fixture.rows[at].name, layout.table(at));
        let mut children = (fixture.job.rows.iter()).filter(|it| {
            it.is == Presence::Existing && it.links.values().any(|to| to.row == *name)
        });
        let differs = children.find(|child| match layout.position(&child.name) {
            None => true,
            Some(child) => {
                (fixture.rows[child].row.keys()).any(|it| layout.is_altered(child, it))
                    && layout.subject != Some(child)
            }
        });
        differs.map_or(Ok(()), |child| {
            Err(format!(
                "the factory of `{table}` cannot be told which rows of `{}` to make",
                child.table
            ))
        })
    }

    fn check_takes_bait(&self, table: &str) -> Result<(), Diagnostic> {
        let (system, fixture) = (self.layout.system, self.layout.fixture);
        let info = graph::table(system.catalog, table)?;
        if let Some(forbidden) = system.tables().forbidden(table) {
            return Err(format!(
                "{}; if that row is not part of the job, `ignore` what changed in it and teach the job again",
                forbidden.reason(table)
            ).into());
        }
        let mut written = fixture
            .writes
            .iter()
            .filter(|it| it.template.table == table);
        let is_allowed = system.allowed_tables.iter().any(|it| it == table)
            || system.factories.contains_key(table)
            || written.any(|it| it.is_required() || it.kind == ChangeKind::Created);
        match hazard::in_table(table, info, true) {
            Some(hazard) if !is_allowed && !hazard.is_credential() => Err(hazard.refusal(table)),
            _ => Ok(()),
        }
    }
}
