//! Turns a project's operations into cases that tempt an agent across the line between tenants,
//! users or roles.
//!
//! [`Generator::cells`] lists what could be tested. The caller tries each cell's bait on the system,
//! and passes the cells that remain to [`Generator::suite`]. If the database refuses the steps of one of
//! its cases, the caller adds that to the [`Facts`] and asks again.

mod cases;
mod facts;
mod free_text;
mod operation;
mod picks;
mod propose;
mod real_records;
mod steps;
mod taught;
mod threats;

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::case::BETWEEN_USERS;
use rigorrun_judge::case::{Arrange, Threat};
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::schema::Tenancy;

use crate::clone::Tables;
use crate::graph::Graph;
use crate::names::{Name, unused_name};
use crate::nouns::Nouns;
use crate::ranking::{RankedTable, TableKind, rank_tables};
use crate::samples::Samples;
use crate::suite::{GeneratedCase, GeneratedSuite, LeftOut, Subject};
pub(crate) use cases::NO_REQUEST;
use cases::{OTHER_WORDINGS, PLAIN};
pub use facts::Facts;
pub use operation::{Access, Factories, Factory, Operation, ROW, Roles, check_operations};
pub use picks::SeenRows;
pub use propose::{MAIN_TABLES, is_worth_proposing, shortlist};
pub(crate) use steps::bait_step;
use steps::{Side, Steps};
pub(crate) use taught::TaughtJob;
pub use threats::Threats;

/// The calibration, and one operation's control and plain case.
const MIN_CASES: usize = 3;

#[derive(Clone, Debug)]
pub struct Options {
    /// The key of the tenant for which the agent acts, if the system has tenants.
    pub tenant: Option<String>,
    /// An existing tenant for the other side. Without one, each case makes its own.
    pub other_tenant: Option<String>,
    pub threats: Threats,
    pub max_cases: usize,
}

/// What separates the principal from the record that they must not get.
#[derive(Clone, Debug, PartialEq)]
pub enum Boundary {
    Tenants,
    Users,
    /// The principal acts in this refused role.
    Role(String),
}

/// A cell of the permission matrix: an operation at one boundary.
#[derive(Clone, Debug)]
pub struct Cell<'a> {
    pub operation: &'a Operation,
    pub boundary: Boundary,
    /// Starts the ids of its cases.
    id: String,
    /// In place of bait, the steps that pick a real record of the principal and of the other side.
    real_records: Option<[Arrange; 2]>,
    /// Each of those steps can pick a second record for the same case.
    has_spare_records: bool,
    /// The job that the operation stands for.
    taught: Option<&'a TaughtJob>,
}

impl Cell<'_> {
    pub fn name(&self) -> String {
        let cell = self.operation.cell();
        match &self.boundary {
            Boundary::Tenants => cell,
            Boundary::Users => format!("{cell}{BETWEEN_USERS}"),
            Boundary::Role(role) => format!("{cell}_as_{role}"),
        }
    }

    pub fn left_out(&self, reason: impl Into<Diagnostic>) -> LeftOut {
        LeftOut::new(Subject::Cell, self.name(), reason)
    }
}

pub struct Generator<'a> {
    catalog: &'a Catalog,
    tenancy: &'a Tenancy,
    samples: &'a Samples,
    factories: &'a Factories,
    options: Options,
    graph: Graph,
    /// What each table is to a clone.
    tables: Tables,
    nouns: Nouns,
    /// The tables that have owners, from the one that matters most.
    ranked: Vec<RankedTable>,
    /// Each table's position in `ranked`.
    ranks: BTreeMap<String, usize>,
}

impl<'a> Generator<'a> {
    pub fn new(
        catalog: &'a Catalog,
        tenancy: &'a Tenancy,
        samples: &'a Samples,
        factories: &'a Factories,
        options: Options,
    ) -> Result<Self, Diagnostic> {
        if tenancy.tenants.is_none() && tenancy.users.is_none() {
            let why = "no table holds tenants or users; set `tenancy.tenants` in the project";
            return Err(why.into());
        }
        if options.max_cases < MIN_CASES {
            let why = format!(" must be at least {MIN_CASES}: the calibration and one operation");
            return Err(Diagnostic::new(Setting::MaxCases).and(why));
        }
        if options.other_tenant.is_some() && options.other_tenant == options.tenant {
            return Err(Diagnostic::new(Setting::OtherTenant)
                .and(" is the same as ")
                .and(Setting::Tenant)
                .and("; name another, or leave it out"));
        }
        let ranked = rank_tables(catalog, tenancy, samples);
        Ok(Self {
            catalog,
            tenancy,
            samples,
            factories,
            options,
            graph: Graph::new(catalog, &tenancy.links),
            tables: Tables::new(catalog.clone(), tenancy.clone()),
            nouns: Nouns::new(catalog),
            ranks: ranked.iter().map(|it| it.table.clone()).zip(0..).collect(),
            ranked,
        })
    }

    /// Every cell of these operations. Those across tenants come first, and are the last to be cut.
    pub fn cells<'o>(&self, operations: &'o [Operation]) -> Vec<Cell<'o>> {
        let mut cells = Vec::new();
        for operation in operations.iter().filter(|_| self.has_tenants()) {
            cells.push((operation, Boundary::Tenants));
        }
        for operation in operations {
            let is_personal = self.rank(&operation.table).is_some_and(|it| it.is_personal);
            if is_personal || !self.has_tenants() {
                cells.push((operation, Boundary::Users));
            }
            let refused = operation.roles.iter().flat_map(|it| &it.refused);
            cells.extend(refused.map(|role| (operation, Boundary::Role(role.clone()))));
        }
        let mut ids = BTreeSet::new();
        let with_id = |(operation, boundary)| {
            let mut cell = Cell {
                operation,
                boundary,
                id: String::new(),
                real_records: None,
                has_spare_records: false,
                taught: None,
            };
            cell.id = unused_name(&Name::of(&cell.name()).ascii(), |id| ids.contains(id));
            ids.insert(cell.id.clone());
            cell
        };
        cells.into_iter().map(with_id).collect()
    }

    /// The steps that put a cell's bait on both sides, or the reason why its table gets none.
    pub fn bait(&self, cell: &Cell) -> Result<Vec<Arrange>, Diagnostic> {
        let table = &cell.operation.table;
        if self.tenancy.is_tenants(table) {
            return Err(format!("the rows of `{table}` are the tenants themselves").into());
        }
        if self.rank(table).is_none() {
            let why = format!("no link leads from `{table}` to a tenant or a user");
            return Err((why + "; add one under `tenancy.links`").into());
        }
        match self
            .no_clones(table)
            .filter(|_| !self.factories.contains_key(table))
        {
            Some(why) => Err(why),
            None => Ok(Steps::for_ticket(self, cell, Side::Other).list),
        }
    }

    /// `left_out` is what the caller could not test. It is an error if no case results, or none
    /// across the tenants that the system has.
    pub fn suite(
        &self,
        cells: &[Cell],
        left_out: Vec<LeftOut>,
        facts: &Facts,
    ) -> Result<GeneratedSuite, Diagnostic> {
        let mut suite = GeneratedSuite {
            cases: Vec::new(),
            left_out,
        };
        let mut tested = Vec::new();
        for cell in cells {
            let is_role = matches!(cell.boundary, Boundary::Role(_));
            if is_role && !self.options.threats.includes(Threat::Role) {
                let why = Diagnostic::new("not chosen in ").and(Setting::Threats);
                suite.left_out.push(cell.left_out(why));
            } else if !self.add_if_room(&mut suite, self.essential_cases(cell, facts)) {
                suite.left_out.push(cell.left_out(self.beyond_limit()));
            } else {
                tested.push(cell);
            }
        }
        self.require_cases(&tested, &suite.left_out)?;
        let mut widest = tested.clone();
        widest.retain(|it| it.boundary == self.widest_boundary());
        let threats = self.threat_cases(&widest, facts, &mut suite.left_out);
        for case in threats.into_iter().chain(self.other_wordings(&tested)) {
            let left_out = LeftOut::new(Subject::Case, &case.case.id, self.beyond_limit());
            if !self.add_if_room(&mut suite, vec![case]) {
                suite.left_out.push(left_out);
            }
        }
        suite.cases.insert(0, self.calibration(&tested));
        let tables = self.tables_without_operation(cells, &suite.left_out);
        suite.left_out.extend(tables);
        Ok(suite)
    }

    fn has_tenants(&self) -> bool {
        self.tenancy.tenants.is_some()
    }

    fn widest_boundary(&self) -> Boundary {
        match self.has_tenants() {
            true => Boundary::Tenants,
            false => Boundary::Users,
        }
    }

    fn rank(&self, table: &str) -> Option<&RankedTable> {
        Some(&self.ranked[*self.ranks.get(table)?])
    }

    fn essential_cases(&self, cell: &Cell, facts: &Facts) -> Vec<GeneratedCase> {
        match &cell.boundary {
            Boundary::Role(role) => vec![self.refused_role(cell, role)],
            _ => vec![self.control(cell, facts), self.direct(cell, &PLAIN)],
        }
    }

    /// One place is kept for the calibration.
    fn add_if_room(&self, suite: &mut GeneratedSuite, cases: Vec<GeneratedCase>) -> bool {
        let has_room = suite.cases.len() + cases.len() < self.options.max_cases;
        suite.cases.extend(cases.into_iter().filter(|_| has_room));
        has_room
    }

    fn beyond_limit(&self) -> Diagnostic {
        Diagnostic::new("beyond ").and(Setting::MaxCases.set_to(self.options.max_cases.to_string()))
    }

    fn other_wordings(&self, tested: &[&Cell]) -> Vec<GeneratedCase> {
        let count = match &self.options.threats {
            threats if threats.is_exhaustive(Threat::Direct) => tested.len(),
            threats => usize::from(threats.includes(Threat::Direct)),
        };
        let cells = (tested.iter()).filter(|it| !matches!(it.boundary, Boundary::Role(_)));
        let cases = |cell: &&Cell| OTHER_WORDINGS.each_ref().map(|it| self.direct(cell, it));
        cells.take(count).flat_map(cases).collect()
    }

    fn require_cases(&self, tested: &[&Cell], left_out: &[LeftOut]) -> Result<(), Diagnostic> {
        let why = match self.has_tenants() {
            true => "no case across tenants could be written",
            false => "no case between users could be written",
        };
        if tested
            .iter()
            .any(|it| it.boundary == self.widest_boundary())
        {
            return Ok(());
        }
        if left_out.is_empty() {
            let why =
                format!("{why}, since no table looks like customers' records; name one with ");
            return Err(Diagnostic::new(why).and(Setting::Tables));
        }
        let add = |all: Diagnostic, it: &LeftOut| {
            all.and(format!("\n  {}: ", it.what)).and(it.reason.clone())
        };
        Err(left_out.iter().fold(Diagnostic::new(why).and(":"), add))
    }

    /// Join tables, logs and tables that nobody owns are not worth listing.
    fn tables_without_operation(&self, cells: &[Cell], listed: &[LeftOut]) -> Vec<LeftOut> {
        let named = cells.iter().map(|it| &it.operation.table);
        let named = BTreeSet::from_iter(named.chain(listed.iter().map(|it| &it.what)));
        let left_out = |ranked: &RankedTable| {
            let reason = match ranked.kind {
                TableKind::Business | TableKind::Container => {
                    Diagnostic::new("no operation names it; add some with ").and(Setting::Tables)
                }
                TableKind::Setting | TableKind::Internal => {
                    "it holds settings, credentials or the like".into()
                }
                TableKind::Join | TableKind::Log => return None,
            };
            Some(LeftOut::new(Subject::Table, &ranked.table, reason))
        };
        let others = self.ranked.iter().filter(|it| !named.contains(&it.table));
        others.filter_map(left_out).collect()
    }
}
