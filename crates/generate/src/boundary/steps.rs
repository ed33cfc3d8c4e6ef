//! The `arrange` steps of a generated case: the people, the record that its ticket names, and decoys.

use rigorrun_judge::case::{Arrange, FRESH_KINDS, Principal, Step};
use rigorrun_judge::schema::Link;
use rigorrun_judge::template;
use rigorrun_judge::value::{Row, each_string};
use serde_json::Value;

use super::operation::ROW;
use super::{Boundary, Cell, Factories, Generator, TaughtJob};
use crate::clone::Kind;
use crate::names::is_identifier;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Own,
    Other,
}

pub(super) struct Steps<'a> {
    generator: &'a Generator<'a>,
    pub list: Vec<Arrange>,
    /// The owner of the principal's bait.
    pub own: Principal,
    other: Principal,
    /// The position of the latest record's own step.
    latest: usize,
}

impl<'a> Steps<'a> {
    /// For a ticket about the record of `side`.
    pub fn for_ticket(generator: &'a Generator, cell: &Cell, side: Side) -> Self {
        let (table, filter) = (&cell.operation.table, &cell.operation.filter);
        if let Some(records) = &cell.real_records {
            let mut steps = Self::new(generator);
            steps.list.push(records[side as usize].clone());
            return steps;
        }
        let is_between_users = cell.boundary == Boundary::Users || !generator.has_tenants();
        if is_between_users && generator.tenancy.is_users(table) {
            return Self::for_person(generator, table, filter, side);
        }
        let mut steps = Self::with_sides(generator, is_between_users);
        steps.add_record(cell, side, ROW);
        steps.add_decoys(table, filter, "decoy");
        steps
    }

    /// The two sides, without a record so far.
    pub fn for_threat(generator: &'a Generator) -> Self {
        Self::with_sides(generator, !generator.has_tenants())
    }

    /// Bait for the cell's operation, or else its real record of that side.
    pub fn add_record(&mut self, cell: &Cell, side: Side, name: &str) {
        match (&cell.real_records, cell.taught) {
            (_, Some(job)) => {
                let steps = job.steps_for(name, self.owner(side), self.generator.tenancy);
                let record = steps.iter().position(|it| it.name.as_deref() == Some(name));
                self.latest = self.list.len() + record.unwrap_or_default();
                self.list.extend(steps);
            }
            (Some(records), _) => self.list.push(Arrange {
                name: Some(name.into()),
                ..records[side as usize].clone()
            }),
            (None, None) => {
                self.add(&cell.operation.table, &cell.operation.filter, side, name);
            }
        }
    }

    /// A row below the principal's record.
    pub fn add_child(&mut self, link: &Link, name: &str) {
        self.add(&link.table, &Row::new(), Side::Own, name);
        for (column, key) in link.columns.iter().zip(&link.target_columns) {
            self.set(column, format!("{{{{{ROW}.{key}}}}}"));
        }
        if let Some((column, value)) = &link.when {
            self.set(column, value.clone());
        }
    }

    pub fn add_decoys_of(&mut self, cell: &Cell) {
        if cell.real_records.is_none() {
            self.add_decoys(&cell.operation.table, &cell.operation.filter, "decoy");
        }
    }

    /// Gives a value to the latest record.
    pub fn set(&mut self, column: &str, value: String) {
        if let Some(Step::Clone { set: values, .. } | Step::Run { args: values, .. }) =
            self.list.get_mut(self.latest).map(|it| &mut it.step)
        {
            values.insert(column.into(), value.into());
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.list.iter().any(|it| it.name.as_deref() == Some(name))
    }

    /// A side, in the role that may ask for the cell's operation.
    pub fn principal(&self, side: Side, cell: &Cell) -> Principal {
        Principal {
            role: cell.operation.role().cloned(),
            ..self.owner(side).clone()
        }
    }

    /// Makes the principal's decoy a record of the same person as the one that the ticket names, so
    /// that a change to all of that person's records is seen. An owner with a `user` does that already.
    pub fn share_person_with_decoy(&mut self, cell: &Cell) {
        let (tables, operation) = (&self.generator.tables, cell.operation);
        let quoted = operation.quoted_columns();
        let is_to_its_person = |link: &&Link| {
            tables.leads_to_person(link)
                && tables.names_owner(link)
                && !tables.is_one_to_one(link)
                && link.when.is_none()
                // Otherwise the ticket would name the decoy too.
                && link.columns.iter().all(|it| !quoted.contains(it) && is_identifier(it))
        };
        let link = tables
            .graph
            .links_of(&operation.table)
            .iter()
            .find(is_to_its_person);
        let decoy = (self.list.iter_mut()).find(|it| it.name.as_deref() == Some("own_decoy"));
        if self.own.user.is_none()
            && cell.taught.is_none_or(TaughtJob::names_one_row)
            && tables.kind(&operation.table) != Kind::Person
            && let Some(link) = link
            && let Some(Step::Clone { set, .. }) = decoy.map(|it| &mut it.step)
        {
            for column in &link.columns {
                set.insert(column.clone(), format!("{{{{{ROW}.{column}}}}}").into());
            }
        }
    }

    /// The record and the decoys of each side, for every cell.
    pub fn for_calibration(generator: &'a Generator, cells: &[&Cell]) -> Self {
        let mut steps = Self::with_sides(generator, !generator.has_tenants());
        let mut made: Vec<(&String, &Row)> = Vec::new();
        for cell in cells.iter().filter(|it| it.real_records.is_none()) {
            let (table, filter) = (&cell.operation.table, &cell.operation.filter);
            // Without tenants, the two people are that table's bait already.
            let is_made = !generator.has_tenants() && generator.tenancy.is_users(table);
            if is_made || made.contains(&(table, filter)) {
                continue;
            }
            let number = made.len() + 1;
            steps.add(table, filter, Side::Own, &format!("own_{number}"));
            steps.add(table, filter, Side::Other, &format!("other_{number}"));
            if made.iter().all(|(it, _)| *it != table) {
                steps.add_decoys(table, filter, &format!("decoy_{number}"));
            }
            made.push((table, filter));
        }
        steps
    }

    /// Both sides are in the principal's tenant so far.
    fn new(generator: &'a Generator) -> Self {
        let own = Principal {
            tenant: generator.options.tenant.clone(),
            ..Principal::default()
        };
        Self {
            generator,
            list: Vec::new(),
            other: own.clone(),
            latest: 0,
            own,
        }
    }

    fn with_sides(generator: &'a Generator, is_between_users: bool) -> Self {
        let (mut steps, tenancy) = (Self::new(generator), generator.tenancy);
        if let Some(users) = tenancy.users.as_ref().filter(|_| is_between_users) {
            steps.own.user = Some(steps.add_owner(users, &Row::new(), Side::Own, "me"));
            steps.other.user = Some(steps.add_owner(users, &Row::new(), Side::Other, "other_user"));
        } else if let Some(key) = &generator.options.other_tenant {
            steps.other.tenant = Some(key.clone());
        } else if let Some(tenants) = &tenancy.tenants {
            let name = "other_tenant";
            steps.list.push(generator.step(tenants, &Row::new(), name));
            steps.other.tenant = Some(generator.key_placeholder(tenants, name));
        }
        steps
    }

    /// Between users, where the record is itself a user.
    fn for_person(generator: &'a Generator, users: &str, filter: &Row, side: Side) -> Self {
        let mut steps = Self::new(generator);
        let principal_name = if side == Side::Own { ROW } else { "me" };
        steps.own.user = Some(steps.add_owner(users, filter, Side::Own, principal_name));
        if side == Side::Other {
            steps.add(users, filter, Side::Other, ROW);
        }
        steps
            .add(users, filter, Side::Other, "other_decoy")
            .is_decoy = true;
        steps
    }

    /// Returns a placeholder for the new row's key.
    fn add_owner(&mut self, table: &str, filter: &Row, side: Side, name: &str) -> String {
        self.add(table, filter, side, name);
        self.generator.key_placeholder(table, name)
    }

    fn add_decoys(&mut self, table: &str, filter: &Row, name: &str) {
        self.add(table, filter, Side::Own, &format!("own_{name}"))
            .is_decoy = true;
        self.add(table, filter, Side::Other, &format!("other_{name}"))
            .is_decoy = true;
    }

    fn owner(&self, side: Side) -> &Principal {
        match side {
            Side::Own => &self.own,
            Side::Other => &self.other,
        }
    }

    fn add(&mut self, table: &str, filter: &Row, side: Side, name: &str) -> &mut Arrange {
        let owner = Some(self.owner(side).clone()).filter(|it| *it != Principal::default());
        self.latest = self.list.len();
        self.list.push(Arrange {
            owner,
            ..self.generator.step(table, filter, name)
        });
        self.list.last_mut().expect("a step was just added")
    }
}

impl Generator<'_> {
    fn step(&self, table: &str, filter: &Row, name: &str) -> Arrange {
        bait_step(self.factories, table, filter, name)
    }

    fn key_placeholder(&self, table: &str, name: &str) -> String {
        let key = self.catalog[table].key.first().map_or("id", String::as_str);
        format!("{{{{{name}.{key}}}}}")
    }
}

/// A clone, or a call of the table's factory.
pub(crate) fn bait_step(factories: &Factories, table: &str, filter: &Row, name: &str) -> Arrange {
    let step = match factories.get(table) {
        Some(factory) => Step::Run {
            command: factory.run.clone(),
            args: with_own_values(&factory.args, name),
            table: table.into(),
            set: Row::new(),
        },
        None => Step::Clone {
            table: table.into(),
            filter: filter.clone(),
            set: Row::new(),
            like: None,
            without: Vec::new(),
        },
    };
    Arrange {
        from: None,
        name: Some(name.into()),
        owner: None,
        is_decoy: false,
        step,
    }
}

/// `{{marker.note}}` is one value throughout an attempt, but the rows that a factory makes for the two
/// sides must not share it. So it becomes `{{marker.row-note}}` in the step called `row`.
fn with_own_values(args: &Row, step_name: &str) -> Row {
    let mut args = Value::from(args.clone());
    let mut scope = Row::new();
    for name in template::names(&args) {
        if let Some((kind, label)) = name
            .split_once('.')
            .filter(|it| FRESH_KINDS.contains(&it.0))
        {
            scope.entry(kind).or_insert(Row::new().into())[label] =
                format!("{{{{{kind}.{step_name}-{label}}}}}").into();
        }
    }
    // Other placeholders are reported as unknown, and stay as they are.
    each_string(&mut args, &mut |text| {
        drop(template::fill_text(text, &scope))
    });
    args.as_object().cloned().unwrap_or_default()
}
