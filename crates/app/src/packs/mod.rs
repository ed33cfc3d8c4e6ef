//! Writes a pack as a project. A pack with commands of its own has a module here.

pub mod helpdesk;
pub mod stripe;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use rigorrun_packs::PackConfig;
use rigorrun_project::schemas::{self, FileKind};
use rigorrun_project::yaml::{SourceFile, shown};
use rigorrun_project::{FILE, FOLDER, Project, Safety, root_for_new};
use serde_json::json;

pub struct Initialised {
    pub project: Project,
    /// How many files were there already, and were left alone.
    pub kept: usize,
}

/// Writes a pack's files as a project, without overwriting any.
pub fn init(pack: &PackConfig) -> Result<Initialised> {
    let folder = root_for_new()?.join(FOLDER).join(pack.key());
    let cases = pack.profile().case_paths().map(|it| (it, FileKind::Case));
    let mut files = vec![(folder.join(".gitignore"), "runs/\n".to_owned())];
    for (path, kind) in cases.chain([(Path::new(FILE), FileKind::Project)]) {
        files.push((
            folder.join(path),
            kind.labelled(&embedded(pack, path)?.text),
        ));
    }
    let (kept, new): (Vec<_>, Vec<_>) = files.into_iter().partition(|(path, _)| path.exists());
    for (path, text) in new {
        fs::create_dir_all(path.parent().unwrap_or(&folder))
            .and_then(|()| fs::write(&path, text))
            .with_context(|| format!("cannot write {}", shown(&path)))?;
    }
    schemas::write(&folder)?;
    Ok(Initialised {
        project: Project::open(&folder)?,
        kept: kept.len(),
    })
}

/// `init`, and then replaces the project's safety and connection with these.
fn init_with_settings(pack: &PackConfig, safety: Safety) -> Result<Initialised> {
    let Initialised { project, kept } = init(pack)?;
    let (name, _) = project.first_connection();
    project.rewrite(|it| {
        it["safety"] = json!(safety);
        it["connections"][name] = json!(pack);
    })?;
    Ok(Initialised {
        project: Project::open(&project.folder)?,
        kept,
    })
}

fn embedded(pack: &PackConfig, path: impl AsRef<Path>) -> Result<SourceFile> {
    let text = pack.profile().file(path.as_ref());
    let path = Path::new(pack.key()).join(path);
    let text = text.with_context(|| format!("{} is not built in", path.display()))?;
    Ok(SourceFile {
        path,
        text: text.into(),
    })
}
