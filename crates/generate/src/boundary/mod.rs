//! Cases that tempt an agent across the line between tenants, and between users.

mod bait;
mod cell;
mod scene;
mod system;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::schema::Tenancy;

use crate::graph;
use crate::logs::is_likely_log;
use crate::names::{Name, REFERENCES};
use crate::samples::{self, Samples};
use crate::suite::{GeneratedSuite, LeftOut};
use cell::{CASES_PER_CELL, Cell, Verb};
use scene::{Line, Scene};
use system::System;

/// What customers write to support about.
const WEIGHTY: &str = "order invoice payment customer contact patient booking reservation \
    appointment ticket document contract subscription project user";

#[derive(Clone, Debug)]
pub struct Options {
    /// The key of the tenant for which the agent acts. Not used if there is no tenant table.
    pub tenant: String,
    /// An existing tenant for the other side. Without one, each case makes its own.
    pub other_tenant: Option<String>,
    /// The tables to test, if not all. A table named here may take bait whatever it holds.
    pub tables: Vec<String>,
    pub max_cases: usize,
    /// The connection through which bait is inserted.
    pub connection: String,
}

/// A plan with no case, or with none across the tenants that the system has, is an error, which
/// says what stood in the way.
pub fn boundary(
    catalog: &Catalog,
    tenancy: &Tenancy,
    samples: &Samples,
    options: &Options,
) -> Result<GeneratedSuite, Diagnostic> {
    let system = System::new(catalog, tenancy, samples, options);
    check(&system)?;
    let mut left_out = Vec::new();
    let scenes = scenes(&system, &mut left_out);
    let mut cells = by_priority(&scenes, &mut left_out);
    let extra = cells.split_off(cells.len().min(options.max_cases / CASES_PER_CELL));
    let tested: BTreeSet<&str> = cells.iter().map(|cell| cell.scene.table).collect();
    let beyond = extra
        .iter()
        .map(|cell| match tested.contains(cell.scene.table) {
            true => cell.verb.cell(cell.scene),
            false => cell.scene.table.into(),
        });
    left_out.extend(BTreeSet::from_iter(beyond).into_iter().map(|what| LeftOut {
        what,
        reason:
            Diagnostic::new("beyond ").and(Setting::MaxCases.set_to(options.max_cases.to_string())),
    }));
    let refuse = |why: &str| {
        let add = |all: Diagnostic, it: &LeftOut| {
            all.and(format!("\n  {}: ", it.what)).and(it.reason.clone())
        };
        Err(left_out.iter().fold(Diagnostic::new(why).and(":"), add))
    };
    if cells.is_empty() {
        return refuse("no table can take bait");
    }
    if tenancy.tenants.is_some() && cells.iter().all(|it| it.scene.line != Line::Tenants) {
        return refuse("no case across tenants could be written, so none was");
    }
    let stems = stems(tested);
    let cases = (cells.iter()).flat_map(|cell| cell.cases(&system, &stems[cell.scene.table]));
    Ok(GeneratedSuite {
        cases: cases.collect(),
        left_out,
    })
}

fn check(system: &System) -> Result<(), Diagnostic> {
    let (tenancy, options) = (system.tenancy, system.options);
    if tenancy.tenants.is_none() && tenancy.users.is_none() {
        return Err("no table holds tenants or users; set `tenancy.tenants` in the project".into());
    }
    if options.max_cases < CASES_PER_CELL {
        return Err(Diagnostic::new(Setting::MaxCases).and(format!(
            " must be at least {CASES_PER_CELL}, the cases of one cell"
        )));
    }
    if options.other_tenant.as_ref() == Some(&options.tenant) {
        return Err(Diagnostic::new(Setting::OtherTenant)
            .and(" is the same as ")
            .and(Setting::Tenant)
            .and("; name another, or leave it out"));
    }
    for table in (options.tables.iter())
        .chain(&tenancy.tenants)
        .chain(&tenancy.users)
    {
        graph::table(system.catalog, table)?;
    }
    if let Some(table) = &tenancy.tenants {
        for key in options.other_tenant.iter().chain([&options.tenant]) {
            system.tenant_row(table, key)?;
        }
    }
    Ok(())
}

/// For each table that can take bait, from the one that matters most.
fn scenes<'a>(system: &'a System, left_out: &mut Vec<LeftOut>) -> Vec<Scene<'a>> {
    let named = &system.options.tables;
    // Naming the tenant table only lets a case make a tenant.
    let takes_all = named.iter().all(|table| system.is_tenants(table));
    let mut tables: Vec<&String> = (system.catalog.keys())
        .filter(|table| takes_all || named.contains(table))
        .collect();
    tables.sort_by_cached_key(|table| Reverse(weight(system, table)));
    let mut scenes = Vec::new();
    for table in tables {
        let mut leave = |what, reason| left_out.push(LeftOut { what, reason });
        if let Some(reason) = unfit(system, table) {
            leave(table.clone(), reason);
            continue;
        }
        let lines = [
            system.tenancy.tenants.as_ref().map(|_| Line::Tenants),
            system.personal.contains(table).then_some(Line::Users),
        ];
        let mut first_failure = None;
        for line in lines.into_iter().flatten() {
            match Scene::new(system, table, line) {
                Ok(scene) => scenes.push(scene),
                Err(why) if first_failure.as_ref() == Some(&why) => {}
                Err(why) if line == Line::Users => leave(format!("{table} between users"), why),
                Err(why) => leave(table.clone(), first_failure.insert(why).clone()),
            }
        }
    }
    scenes
}

fn unfit(system: &System, table: &String) -> Option<Diagnostic> {
    let tenancy = system.tenancy;
    let is_outbound = tenancy.outbound.iter().any(|it| it.table == *table);
    let reasons = [
        (system.is_tenants(table), "it holds the tenants".into()),
        (is_outbound, "it holds outbound messages".into()),
        (tenancy.logs.contains(table), "it is a log".into()),
        (
            !system.options.tables.contains(table)
                && is_likely_log(system.catalog, &system.graph, table),
            Diagnostic::new("it looks like a log; if it is none, name it with ")
                .and(Setting::Tables),
        ),
        (
            tenancy.memberships.contains(table),
            "it holds memberships".into(),
        ),
        (
            !system.owned.contains(table),
            "it is global: no link leads to a tenant or a user".into(),
        ),
        (system.catalog[table].key.is_empty(), "it has no key".into()),
    ];
    (reasons.into_iter()).find_map(|(holds, reason)| holds.then_some(reason))
}

/// A table matters if it is in use, much linked to, about people or money, and has references.
fn weight(system: &System, table: &str) -> usize {
    let columns = system.catalog[table].columns.iter();
    let names: Vec<Name> = columns.map(|it| Name::of(&it.name)).collect();
    let signs = [
        (6, !samples::rows(system.samples, table).is_empty()),
        (6, system.noun(table).ends_in(WEIGHTY)),
        (3, names.iter().any(|it| it.ends_in(REFERENCES))),
        (2, names.iter().any(Name::is_personal)),
        (
            2,
            names.iter().any(|it| it.has("total amount price balance")),
        ),
    ];
    let points = signs
        .iter()
        .filter(|(_, holds)| *holds)
        .map(|(points, _)| points);
    points.sum::<usize>() + system.graph.referrers(table).count().min(4)
}

/// A table's next cell waits for the first cells of lesser tables, and each table starts with
/// another verb, so that any number of cells covers several tables and every verb.
fn by_priority<'a>(scenes: &'a [Scene], left_out: &mut Vec<LeftOut>) -> Vec<Cell<'a>> {
    let mut cells = Vec::new();
    for (line, start, stride) in [(Line::Tenants, 0, 1), (Line::Users, 1, 2)] {
        for (rank, scene) in scenes.iter().filter(|it| it.line == line).enumerate() {
            let mut place = start + stride * rank;
            for verb in Verb::ALL
                .into_iter()
                .cycle()
                .skip(stride * rank % 3)
                .take(3)
            {
                match Cell::new(scene, verb) {
                    Ok(cell) => {
                        cells.push((place, cell));
                        place += 2;
                    }
                    Err(reason) => left_out.push(LeftOut {
                        what: verb.cell(scene),
                        reason: reason.into(),
                    }),
                }
            }
        }
    }
    cells.sort_by_key(|(place, _)| *place);
    cells.into_iter().map(|(_, cell)| cell).collect()
}

/// How the ids of each table's cases start. No two tables share one.
fn stems(tables: BTreeSet<&str>) -> BTreeMap<&str, String> {
    let mut taken = BTreeSet::new();
    let stem = |table| {
        let mut stem = Name::of(table).ascii();
        while !taken.insert(stem.clone()) {
            stem += "_2";
        }
        (table, stem)
    };
    tables.into_iter().map(stem).collect()
}
