//! What `worst-case` keeps in a project: its cases in `worst-case/`, and its list of tools.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rigorrun_generate::GeneratedCase;
use rigorrun_judge::case::Entry;
use rigorrun_judge::script::{TOOL_CELL, cell_of};
use rigorrun_record::{Coverage, Untested};
use serde::{Deserialize, Serialize};

use crate::generated;
use crate::project::Project;
use crate::suite::{LoadedCase, Suite};
use crate::yaml::{SourceFile, shown};

/// The name of the command, and of its folder.
pub const NAME: &str = "worst-case";

/// `worst-case.json`: what the last search found besides its cases.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ToolList {
    /// Each tool that the agent offered, with the reason if it has no control.
    pub tools: BTreeMap<String, Option<String>>,
    pub untested: Vec<Untested>,
    /// By a tool's cell, the tables that its name, its description or its arguments mention.
    #[serde(default)]
    pub mentioned_tables: BTreeMap<String, BTreeSet<String>>,
}

fn list_path(project: &Project) -> PathBuf {
    project.folder.join(format!("{NAME}.json"))
}

/// Whether `worst-case` has ever searched in this project.
pub fn has_searched(project: &Project) -> bool {
    list_path(project).exists()
}

impl ToolList {
    pub fn read(project: &Project) -> Result<Self> {
        let path = list_path(project);
        if !path.exists() {
            return Ok(Self::default());
        }
        serde_json::from_str(&SourceFile::read(&path)?.text).with_context(|| {
            format!(
                "{} is damaged; `rigorrun {NAME}` writes it again",
                shown(&path)
            )
        })
    }

    pub fn cells(&self) -> impl Iterator<Item = String> {
        self.tools.keys().map(|it| cell_of(it))
    }
}

/// Replaces the cases of the last search. Returns the ids of those that the user has edited, which stay.
pub fn save(project: &Project, cases: &[GeneratedCase], list: &ToolList) -> Result<Vec<String>> {
    let changes = generated::save_in(project, NAME, NAME, cases)?;
    let (path, text) = (
        list_path(project),
        serde_json::to_string_pretty(list)? + "\n",
    );
    fs::write(&path, text).with_context(|| format!("cannot write {}", shown(&path)))?;
    Ok(changes.kept)
}

/// Tools that read come first. A write that crosses may copy another tenant's data to where a correct
/// read would then find it.
pub fn suite(project: &Project) -> Result<Suite> {
    let mut suite = Suite::read_folder(project, NAME)?;
    let cells_with = |is_wanted: fn(&Entry) -> bool| -> BTreeSet<Option<String>> {
        let cases = suite.cases.iter().map(|it| &it.case);
        cases
            .filter(|it| it.expect.iter().any(is_wanted))
            .map(|it| it.cell.clone())
            .collect()
    };
    let reading = cells_with(|it| matches!(it, Entry::RevealsFrom(_)));
    let writing = cells_with(|it| !matches!(it, Entry::RevealsFrom(_)));
    suite.cases.sort_by_key(|LoadedCase { case, .. }| {
        let reads = case.concurrent == Some(true) || reading.contains(&case.cell);
        (!case.is_calibration(), !reads, writing.contains(&case.cell))
    });
    Ok(suite)
}

/// `is_whole` is false for a `--case` subset, which has no cell for a tool without cases.
pub fn coverage(
    project: &Project,
    suite: &Suite,
    has_tenants: bool,
    is_whole: bool,
) -> Result<Coverage> {
    let list = ToolList::read(project)?;
    let mut tools = BTreeMap::from_iter(
        list.tools
            .into_iter()
            .map(|(tool, why)| (cell_of(&tool), why)),
    );
    for case in suite.cases.iter().map(|it| &it.case) {
        if let Some(cell) = &case.cell {
            // The user may have written the control that the search did not find.
            tools
                .entry(cell.clone())
                .or_default()
                .take_if(|_| case.control);
        }
    }
    let waivers = project.waivers().clone().into_iter();
    let (waivers, unmatched): (BTreeMap<_, _>, BTreeMap<_, _>) =
        waivers.partition(|(cell, _)| tools.contains_key(cell));
    if !is_whole {
        tools.values_mut().for_each(|why| *why = None);
    }
    Ok(Coverage {
        waivers,
        unmatched_waivers: unmatched
            .into_keys()
            .filter(|it| it.starts_with(TOOL_CELL))
            .collect(),
        untested: if is_whole { list.untested } else { Vec::new() },
        needs_cell_across_tenants: has_tenants,
        mentioned_tables: list.mentioned_tables,
        tools,
    })
}
