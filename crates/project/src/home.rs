//! The user's private state folder: secrets, the twins' key, the mail sink's certificate, and locks.

use std::fs::{DirBuilder, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rigorrun_io::limited::{
    MAX_SMALL_FILE, {self},
};
use rigorrun_io::private_file::replace;

pub fn chosen() -> Option<PathBuf> {
    let chosen = std::env::var_os("RIGORRUN_HOME").filter(|path| !path.is_empty());
    chosen.map(PathBuf::from)
}

/// Made on first use, for its owner alone.
pub fn folder() -> Result<PathBuf> {
    let default = || {
        Some(
            dirs::state_dir()
                .or_else(dirs::data_local_dir)?
                .join("rigorrun"),
        )
    };
    let folder = (chosen().or_else(default))
        .context("there is no home folder; set RIGORRUN_HOME to a private one")?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
        .recursive(true)
        .create(&folder)
        .with_context(|| cannot_write(&folder))?;
    Ok(folder)
}

/// Where `verify` keeps the servers that it has installed.
pub fn package_cache() -> Result<PathBuf> {
    Ok(folder()?.join("packages"))
}

fn cannot_write(path: &Path) -> String {
    let path = path.display();
    format!("cannot write {path}; set RIGORRUN_HOME to a folder that you can write")
}

/// The file to take an advisory lock on. The system releases it when we die.
pub fn lock_file(name: &str) -> Result<File> {
    let path = folder()?.join(format!("{name}.lock"));
    File::create(&path).with_context(|| cannot_write(&path))
}

/// The path and the text of a file that `generate` fills on first use.
pub(crate) fn generated_file(
    name: &str,
    generate: fn() -> Result<String>,
) -> Result<(PathBuf, String)> {
    let lock = lock_file(name.split_once('.').map_or(name, |(stem, _)| stem))?;
    lock.lock()?;
    let path = folder()?.join(name);
    if !path.exists() {
        replace(&path, generate()?.as_bytes()).with_context(|| cannot_write(&path))?;
    }
    let text = limited::read_to_string(&path, MAX_SMALL_FILE).with_context(|| {
        format!(
            "cannot use {}; delete it, and a new one is made",
            path.display()
        )
    })?;
    Ok((path, text))
}
