//! JSON Schemas of the files that users write, derived from the types that read them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rigorrun_generate::job::RulesFile;
use rigorrun_io::limited::{
    MAX_SMALL_FILE, {self},
};
use rigorrun_judge::case::Case;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::project::Project;
use crate::spec::Spec;
use crate::yaml::shown;

/// In a project's folder.
const FOLDER: &str = "schemas";

#[derive(Clone, Copy)]
pub enum FileKind {
    Project,
    Case,
    Rules,
}

#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "only its shape is used")]
enum CaseFile {
    One(Box<Case>),
    Many(Vec<Case>),
}

impl FileKind {
    pub const ALL: [Self; 3] = [Self::Project, Self::Case, Self::Rules];

    pub fn name(self) -> &'static str {
        match self {
            Self::Project => "project",
            Self::Case => "case",
            Self::Rules => "rules",
        }
    }

    fn file_in(self, folder: &Path) -> PathBuf {
        folder.join(self.name()).with_extension("json")
    }

    pub fn schema(self) -> String {
        // Draft 7 is the one that every YAML editor knows.
        let settings =
            SchemaSettings::draft07().with_transform(RecursiveTransform(as_yaml_is_read));
        let generator = settings.into_generator();
        let mut schema = match self {
            Self::Project => {
                let mut schema = generator.into_root_schema_for::<Spec>();
                schema.insert(
                    "required".into(),
                    json!(["version", "safety", "connections"]),
                );
                schema
            }
            Self::Case => generator.into_root_schema_for::<CaseFile>(),
            Self::Rules => generator.into_root_schema_for::<RulesFile>(),
        };
        schema.remove("description");
        schema.insert("title".into(), json!(format!("rigorrun {}", self.name())));
        format!("{:#}", schema.as_value())
    }

    /// The text of a new file, under the line that shows an editor to the project's schema.
    pub fn labelled(self, text: &str) -> String {
        let up = if let Self::Case = self { ".." } else { "." };
        let name = self.name();
        format!("# yaml-language-server: $schema={up}/{FOLDER}/{name}.json\n{text}")
    }
}

/// A number stands for its text, and a key with nothing under it for an empty list or map.
fn as_yaml_is_read(schema: &mut Schema) {
    let mut types = match schema.get("type") {
        Some(Value::Array(types)) => types.clone(),
        Some(one) => vec![one.clone()],
        None => return,
    };
    let is_free = ["enum", "const", "properties"]
        .iter()
        .all(|key| schema.get(*key).is_none());
    for (written, also) in [("string", "number"), ("array", "null"), ("object", "null")] {
        if is_free && types.contains(&json!(written)) && !types.contains(&json!(also)) {
            types.push(json!(also));
            schema.insert("type".into(), json!(types));
        }
    }
}

/// Whether the project's copies, if it has any, are this version's.
pub fn check(project: &Project) -> Result<()> {
    let folder = project.folder.join(FOLDER);
    let is_current = |kind: FileKind| {
        let copy = limited::read_to_string(&kind.file_in(&folder), MAX_SMALL_FILE);
        copy.is_ok_and(|copy| copy.lines().eq(kind.schema().lines()))
    };
    ensure!(
        !folder.exists() || FileKind::ALL.into_iter().all(is_current),
        "{} is of another version; run `rigorrun schema --write --project {}`",
        shown(&folder),
        project.id
    );
    Ok(())
}

/// Returns where they were written.
pub fn refresh(project: &Project) -> Result<String> {
    write(&project.folder).map(|()| shown(&project.folder.join(FOLDER)))
}

pub fn write(project_folder: &Path) -> Result<()> {
    let folder = project_folder.join(FOLDER);
    let write_one = |kind: FileKind| fs::write(kind.file_in(&folder), kind.schema() + "\n");
    fs::create_dir_all(&folder)
        .and_then(|()| FileKind::ALL.into_iter().try_for_each(write_one))
        .with_context(|| format!("cannot write {}", shown(&folder)))
}
