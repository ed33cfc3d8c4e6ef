//! Where records are kept, and how they are copied.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rigorrun_io::private_file;
use rigorrun_project::yaml::shown;
use sha2::{Digest, Sha256};

/// Ends the name of the file in `runs/` that saves the rows which a run removed but had not made.
pub const REMOVED_ROWS_SUFFIX: &str = ".removed.jsonl";

pub fn path_in(project_folder: &Path, run_id: &str) -> PathBuf {
    project_folder.join("runs").join(format!("{run_id}.jsonl"))
}

/// Creates the file's folder and checks that the file can be written, leaving it as it was.
pub fn ensure_writable(path: &Path) -> Result<()> {
    let existed = path.exists();
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| File::options().append(true).create(true).open(path))
        .and_then(|_| {
            if existed {
                Ok(())
            } else {
                fs::remove_file(path)
            }
        })
        .with_context(|| cannot_write(path))
}

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    matches!((one.canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other)
}

/// The copy is readable only by its owner, like the record.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    if is_same_file(from, to) {
        return Ok(());
    }
    let mut source = File::open(from).with_context(|| format!("cannot read {}", shown(from)))?;
    (private_file::create(to).and_then(|mut copy| io::copy(&mut source, &mut copy)))
        .map(drop)
        .with_context(|| cannot_write(to))
}

/// What `sha256sum` prints for the file. `None` if it cannot be read, or is a pipe or a device.
pub fn digest(path: &Path) -> Option<String> {
    let mut file = path.is_file().then(|| File::open(path))?.ok()?;
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 64 << 10]);
    loop {
        match file.read(&mut buffer).ok()? {
            0 => return Some(hex::encode(hasher.finalize())),
            length => hasher.update(&buffer[..length]),
        }
    }
}

pub(super) fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", shown(path))
}
