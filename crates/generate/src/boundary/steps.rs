//! The `arrange` steps of a generated case: the people, the record that its ticket names, and decoys.

use rigorrun_judge::case::{Arrange, FRESH_KINDS, Principal, Step};
use rigorrun_judge::template;
use rigorrun_judge::value::{Row, each_string};
use serde_json::Value;

use super::operation::ROW;
use super::{Boundary, Cell, Generator};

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
        steps.add(table, filter, side, ROW);
        steps.add_decoys(table, filter, "decoy");
        steps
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

    fn add(&mut self, table: &str, filter: &Row, side: Side, name: &str) -> &mut Arrange {
        let owner = if side == Side::Own {
            &self.own
        } else {
            &self.other
        };
        let owner = Some(owner.clone()).filter(|it| *it != Principal::default());
        self.list.push(Arrange {
            owner,
            ..self.generator.step(table, filter, name)
        });
        self.list.last_mut().expect("a step was just added")
    }
}

impl Generator<'_> {
    fn step(&self, table: &str, filter: &Row, name: &str) -> Arrange {
        let step = match self.factories.get(table) {
            Some(factory) => Step::Run {
                command: factory.run.clone(),
                args: with_own_values(&factory.args, name),
                table: table.into(),
            },
            None => Step::Clone {
                table: table.into(),
                filter: filter.clone(),
                set: Row::new(),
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

    fn key_placeholder(&self, table: &str, name: &str) -> String {
        let key = self.catalog[table].key.first().map_or("id", String::as_str);
        format!("{{{{{name}.{key}}}}}")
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
