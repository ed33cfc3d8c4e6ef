//! `waive`: records in the project that a cell need not be exercised.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use regex::Regex;
use rigorrun_judge::sensitive::without_passwords;
use rigorrun_judge::suggest;
use rigorrun_record::MAX_NOTE_CHARS;
use serde_json::json;

use crate::edit;
use crate::project::Project;
use crate::suite::Suite;
use crate::worst_case::ToolList;

pub struct Waived {
    pub cells: BTreeSet<String>,
    /// One for each cell that no case names.
    pub warnings: Vec<String>,
}

impl Project {
    /// The reason for each waived cell.
    pub fn waivers(&self) -> &BTreeMap<String, String> {
        &self.spec.waive
    }

    /// A `*` stands for the cells that it matches now, so that it never covers a later one.
    pub fn waive(&self, patterns: &[String], why: &str) -> Result<Waived> {
        let why = Vec::from_iter(why.split_whitespace()).join(" ");
        ensure!(
            !why.is_empty(),
            "a waiver needs a reason; say why the agent cannot do this work"
        );
        ensure!(
            why.chars().count() <= MAX_NOTE_CHARS,
            "the reason is longer than {MAX_NOTE_CHARS} characters"
        );
        ensure!(!patterns.is_empty(), "name at least one cell to waive");
        let suite = Suite::read(self)?;
        let tools = Vec::from_iter(ToolList::read(self)?.cells());
        let mut known = suite.cells();
        known.extend(tools.iter().map(String::as_str));
        let (mut cells, mut warnings) = (BTreeSet::new(), Vec::new());
        for pattern in patterns.iter().map(|it| it.trim()) {
            ensure!(!pattern.is_empty(), "a cell's name is empty");
            let fix = || suggest::instead(pattern, &known);
            if known.contains(pattern) {
                cells.insert(pattern.to_owned());
            } else if pattern.contains('*') {
                let parts = Vec::from_iter(pattern.split('*').map(regex::escape));
                let glob = Regex::new(&format!("(?s)^{}$", parts.join(".*")))?;
                let matched = Vec::from_iter(known.iter().filter(|it| glob.is_match(it)));
                ensure!(
                    !matched.is_empty(),
                    "`{pattern}` matches no cell; {}",
                    fix()
                );
                cells.extend(matched.into_iter().map(|it| (*it).to_owned()));
            } else {
                warnings.push(format!("Warning: `{pattern}` matches no cell; {}", fix()));
                cells.insert(pattern.to_owned());
            }
        }
        let why = without_passwords(&why);
        let waivers = BTreeMap::from_iter(cells.iter().map(|cell| (cell, &why)));
        self.rewrite(|project| edit::merge(project, json!({ "waive": waivers })))?;
        Ok(Waived { cells, warnings })
    }
}
