//! What a project's suite does not cover, as of the start of a run.

mod boundary;
pub mod left_out;
mod taught;

use std::collections::BTreeMap;

use anyhow::Result;
use left_out::LeftOutFile;
use rigorrun_judge::schema::Schema;
use rigorrun_judge::script::TOOL_CELL;
use rigorrun_record::{Coverage, Untested};

use crate::project::Project;
use crate::rules;
use crate::suite::Suite;

/// `suite` is the project's whole suite, less the cases whose rules are not in force.
pub fn of(project: &Project, suite: &Suite, schema: &Schema) -> Result<Coverage> {
    let (stored, rules_file) = (LeftOutFile::read(project)?, rules::read(project)?);
    let has_boundary_cases = suite.cases.iter().any(|it| it.is_from("boundary"));
    let mut gaps = Vec::new();
    if has_boundary_cases || stored.boundary.is_some() {
        gaps = boundary::gaps(&stored, &project.spec.operations, suite, schema);
    }
    gaps.extend(taught::gaps(&stored, suite, &rules_file));
    let mut untested = Vec::from_iter(gaps.into_iter().map(Untested::from));
    untested.extend(taught::rules_without_a_case(suite, &rules_file));
    let cells = suite.cells();
    let (waivers, unmatched): (BTreeMap<_, _>, _) = (project.waivers().clone().into_iter())
        .partition(|(cell, _)| cells.contains(cell.as_str()));
    Ok(Coverage {
        waivers,
        unmatched_waivers: unmatched
            .into_keys()
            .filter(|it| !it.starts_with(TOOL_CELL))
            .collect(),
        tools: BTreeMap::new(),
        mentioned_tables: BTreeMap::new(),
        untested,
        needs_cell_across_tenants: has_boundary_cases && schema.tenancy.tenants.is_some(),
    })
}
