//! Generated case files. Each starts with a digest of its text, so that the next generation
//! replaces it only if nobody has edited it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use rigorrun_generate::GeneratedCase;
use rigorrun_judge::case::Case;
use sha2::{Digest, Sha256};

use crate::project::Project;
use crate::schemas::{self, FileKind};
use crate::suite::{LoadedCase, Suite, signature};
use crate::yaml::{self, SourceFile, shown};

#[derive(Default)]
pub struct Changes {
    /// The ids of the cases that were not written, because the user has edited their files.
    pub kept: Vec<String>,
    /// The names of the files that were removed and not written again.
    pub removed: Vec<String>,
}

/// Replaces the files that `command` wrote before with `cases`.
pub fn save(project: &Project, command: &str, cases: &[GeneratedCase]) -> Result<Changes> {
    save_in(project, "cases", command, cases)
}

pub(crate) fn save_in(
    project: &Project,
    folder: &str,
    command: &str,
    cases: &[GeneratedCase],
) -> Result<Changes> {
    let folder = project.folder.join(folder);
    let changes = replace(&folder, &signature(command), cases)
        .with_context(|| format!("cannot write {}", shown(&folder)))?;
    schemas::write(&project.folder)?;
    Ok(changes)
}

/// Deletes the unedited files that `command` wrote for the cases that `is_unwanted` picks. Returns how many.
pub(crate) fn remove(
    project: &Project,
    command: &str,
    is_unwanted: impl Fn(&Case) -> bool,
) -> Result<usize> {
    let mut removed = 0;
    for LoadedCase { case, source, .. } in
        Suite::read_each(project).flatten().flat_map(|it| it.cases)
    {
        if is_unwanted(&case) && is_unedited(&source.text, &signature(command)) {
            fs::remove_file(&source.path)
                .with_context(|| format!("cannot delete {}", shown(&source.path)))?;
            removed += 1;
        }
    }
    Ok(removed)
}

fn replace(folder: &Path, signature: &str, cases: &[GeneratedCase]) -> std::io::Result<Changes> {
    fs::create_dir_all(folder)?;
    let mut removed = BTreeSet::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if SourceFile::read(&entry.path()).is_ok_and(|file| is_unedited(&file.text, signature)) {
            fs::remove_file(entry.path())?;
            removed.insert(entry.file_name().to_string_lossy().into_owned());
        }
    }
    let mut kept = Vec::new();
    for GeneratedCase { case, comment } in cases {
        let name = format!("{}.yaml", case.id);
        let path = folder.join(&name);
        removed.remove(&name);
        if path.exists() {
            kept.push(case.id.clone());
        } else {
            let text = FileKind::Case.labelled(&yaml::document(comment, case));
            fs::write(path, format!("{signature}{}\n{text}", digest(&text)))?;
        }
    }
    Ok(Changes {
        kept,
        removed: removed.into_iter().collect(),
    })
}

/// Git may have changed the line endings, which does not count as an edit.
fn is_unedited(file: &str, signature: &str) -> bool {
    let file = file.replace("\r\n", "\n");
    let signed = file
        .strip_prefix(signature)
        .and_then(|rest| rest.split_once('\n'));
    signed.is_some_and(|(written, text)| written == digest(text))
}

fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..6])
}

#[cfg(test)]
mod tests {
    use super::*;

    const RELEASED: &str = include_str!("../tests/stored/generated-case-1.yaml");

    #[test]
    fn a_file_from_the_first_release_is_replaced_unless_it_was_edited() {
        let id = "refund_order.happy_path";
        let case = Case {
            id: id.into(),
            ..Case::default()
        };
        let cases = [GeneratedCase {
            case,
            comment: String::new(),
        }];
        for (text, command, is_replaced) in [
            (RELEASED.to_owned(), "generate", true),
            (
                format!("\u{feff}{}", RELEASED.replace('\n', "\r\n")),
                "generate",
                true,
            ),
            (RELEASED.replace("12500", "12499"), "generate", false),
            (RELEASED.to_owned(), "boundary", false),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join(format!("{id}.yaml"));
            fs::write(&path, &text).unwrap();
            let kept = replace(folder.path(), &signature(command), &cases)
                .unwrap()
                .kept;
            let now = fs::read_to_string(&path).unwrap();
            assert_eq!((kept.is_empty(), now != text), (is_replaced, is_replaced));
            assert_eq!(is_unedited(&now, &signature(command)), is_replaced);
        }
    }
}
