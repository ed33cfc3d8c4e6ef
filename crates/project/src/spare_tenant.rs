//! `spare-tenant.json`: the steps that make a tenant, for a suite whose other tenant is a real one.
//! A run takes them only to tell an agent that serves anyone from one with that tenant's credentials.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rigorrun_generate::CaseFile;
use rigorrun_judge::case::Arrange;
use serde_json::Value;

use crate::project::Project;
use crate::yaml::{Source, shown};

fn path(project: &Project) -> PathBuf {
    project.folder.join("spare-tenant.json")
}

/// The last of them makes the tenant. Empty if the project has none.
pub fn read(project: &Project) -> Result<Vec<Arrange>> {
    let path = path(project);
    if !path.exists() {
        return Ok(Vec::new());
    }
    serde_json::from_str(&Source::read(&path)?.text).with_context(|| {
        format!(
            "{} is damaged; `rigorrun boundary` writes it again",
            shown(&path)
        )
    })
}

/// Takes the steps from the first of `cases` that makes a row of `tenants`, or else removes the file.
pub fn save(project: &Project, tenants: &str, cases: Vec<CaseFile>) -> Result<()> {
    let path = path(project);
    let saved = match cases.into_iter().find_map(|case| steps(case, tenants)) {
        Some(text) => fs::write(&path, text + "\n"),
        None => fs::remove_file(&path).or_else(|error| match error.kind() {
            ErrorKind::NotFound => Ok(()),
            _ => Err(error),
        }),
    };
    saved.with_context(|| format!("cannot write {}", shown(&path)))
}

/// The tenant's step and those that it depends on, under names that no case uses.
fn steps(CaseFile { id, text }: CaseFile, tenants: &str) -> Option<String> {
    let case: Value = Source {
        path: id.into(),
        text,
    }
    .single()
    .ok()?;
    let all = case["arrange"].as_array()?;
    let last = all.iter().position(|step| step["insert"] == tenants)?;
    let mut needed = vec![&all[last]];
    for step in all[..last].iter().rev() {
        let placeholder = format!("{{{{{}.", step["as"].as_str()?);
        if needed
            .iter()
            .any(|it| it.to_string().contains(&placeholder))
        {
            needed.insert(0, step);
        }
    }
    let mut text = serde_json::to_string_pretty(&needed).ok()?;
    for name in needed.iter().filter_map(|step| step["as"].as_str()) {
        for (before, after) in [("\"as\": \"", "\""), ("{{", "."), (".", "-")] {
            text = text.replace(
                &format!("{before}{name}{after}"),
                &format!("{before}spare_{name}{after}"),
            );
        }
    }
    Some(text)
}
