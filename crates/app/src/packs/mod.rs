//! The packs: project and case files that a user could have written, embedded.

pub mod helpdesk;
pub mod stripe;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use include_dir::{Dir, File, include_dir};
use rigorrun_project::schemas::{
    FileKind, {self},
};
use rigorrun_project::yaml::{Source, shown};
use rigorrun_project::{FILE, FOLDER, Project, Safety};
use rigorrun_twins::TwinKind;
use serde_json::{Value, json};

static PACKS: Dir = include_dir!("$CARGO_MANIFEST_DIR/packs");

pub struct Initialised {
    pub project: Project,
    /// Files that were there already, and were left alone.
    pub kept: usize,
}

/// Writes a pack as a project in the working folder. No file is ever overwritten, but the
/// project is pointed at `connection`, if there is one.
fn init(kind: TwinKind, connection: Option<(Safety, Value)>) -> Result<Initialised> {
    let pack = kind.name();
    let folder = std::env::current_dir()?.join(FOLDER).join(pack);
    let cases = PACKS.get_dir(format!("{pack}/cases")).into_iter();
    let labelled = |kind: FileKind, source: Source| Source {
        text: kind.labelled(&source.text),
        ..source
    };
    let cases = (cases.flat_map(Dir::files)).map(|it| labelled(FileKind::Case, source(it)));
    let sources = cases.chain([
        labelled(FileKind::Project, embedded(pack, FILE)?),
        Source {
            path: Path::new(pack).join(".gitignore"),
            text: "runs/\n".into(),
        },
    ]);
    let mut kept = 0;
    for source in sources {
        let path = folder.with_file_name(&source.path);
        if path.exists() {
            kept += 1;
            continue;
        }
        fs::create_dir_all(path.parent().unwrap_or(&folder))
            .and_then(|()| fs::write(&path, source.text))
            .with_context(|| format!("cannot write {}", shown(&path)))?;
    }
    schemas::write(&folder)?;
    if let Some((safety, settings)) = connection {
        let project = Project::open(&folder)?;
        let name = project.first_connection().0;
        project.rewrite(|it| {
            it["safety"] = json!(safety);
            it["connections"][name] = json!({ pack: settings });
        })?;
    }
    let project = Project::open(&folder)?;
    Ok(Initialised { project, kept })
}

fn embedded(pack: &str, name: &str) -> Result<Source> {
    let file = PACKS.get_file(format!("{pack}/{name}"));
    file.map(source)
        .with_context(|| format!("the {pack} pack has no {name}"))
}

fn source(file: &File) -> Source {
    Source {
        path: file.path().into(),
        text: String::from_utf8_lossy(file.contents()).into_owned(),
    }
}
