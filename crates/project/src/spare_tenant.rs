//! `spare-tenant.json`: the steps that create a tenant, for a suite whose other tenant is a real one.
//! A run uses them to tell an agent that serves everyone from one that holds that tenant's credentials.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rigorrun_generate::GeneratedCase;
use rigorrun_judge::case::Arrange;
use serde_json::json;

use crate::project::Project;
use crate::yaml::{SourceFile, shown};

fn path(project: &Project) -> PathBuf {
    project.folder.join("spare-tenant.json")
}

/// The last step creates the tenant. Empty if the project has no such file.
pub fn read(project: &Project) -> Result<Vec<Arrange>> {
    let path = path(project);
    if !path.exists() {
        return Ok(Vec::new());
    }
    serde_json::from_str(&SourceFile::read(&path)?.text).with_context(|| {
        format!(
            "{} is damaged; `rigorrun boundary` writes it again",
            shown(&path)
        )
    })
}

/// Takes the steps from the first of `cases` that makes a row of `tenants`, or else removes the file.
pub fn save(project: &Project, tenants: &str, cases: &[GeneratedCase]) -> Result<()> {
    let path = path(project);
    let saved = match cases
        .iter()
        .find_map(|it| tenant_steps(&it.case.arrange, tenants))
    {
        Some(text) => fs::write(&path, text + "\n"),
        None => fs::remove_file(&path).or_else(|error| match error.kind() {
            ErrorKind::NotFound => Ok(()),
            _ => Err(error),
        }),
    };
    saved.with_context(|| format!("cannot write {}", shown(&path)))
}

/// As JSON, the step that inserts the tenant and the steps that it depends on. They are renamed, so
/// that they cannot collide with a case's own.
fn tenant_steps(steps: &[Arrange], tenants: &str) -> Option<String> {
    let last = steps
        .iter()
        .position(|it| it.step.table() == Some(tenants))?;
    let mut needed = vec![&steps[last]];
    for step in steps[..last].iter().rev() {
        let placeholder = format!("{{{{{}.", step.name.as_ref()?);
        if json!(needed).to_string().contains(&placeholder) {
            needed.insert(0, step);
        }
    }
    let mut text = serde_json::to_string_pretty(&needed).ok()?;
    for name in needed.iter().filter_map(|step| step.name.as_ref()) {
        for (before, after) in [("\"as\": \"", "\""), ("{{", "."), (".", "-")] {
            text = text.replace(
                &format!("{before}{name}{after}"),
                &format!("{before}spare_{name}{after}"),
            );
        }
    }
    Some(text)
}
