//! Resolves and installs a package at exact digests, without running any of its code.

mod npm;
mod pypi;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::Options;
use crate::result::Identity;
use crate::sandbox::{Backend, Launch, SERVER, folders};

pub const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };
pub const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

pub enum Package {
    Npm(npm::Spec),
    Pypi(pypi::Spec),
    Folder(PathBuf),
}

pub struct Pinned {
    pub identity: Identity,
    pub launch: Launch,
}

/// Kept in the cache, beside the installed `files`.
#[derive(Serialize, Deserialize)]
struct Installed {
    identity: Identity,
    /// The interpreter's arguments.
    entry: Vec<String>,
}

impl Package {
    pub fn parse(text: &str, command: &[String]) -> Result<Self> {
        match text.split_once(':') {
            Some(("npm", spec)) => npm::Spec::parse(spec).map(Self::Npm),
            Some(("pypi", spec)) => pypi::Spec::parse(spec).map(Self::Pypi),
            Some(("dir", path)) => {
                ensure!(Path::new(path).is_dir(), "{path} is not a folder");
                ensure!(
                    !command.is_empty(),
                    "say what starts the server, as in: rigorrun verify {text} -- node server.js"
                );
                Ok(Self::Folder(fs::canonicalize(path)?))
            }
            _ => bail!("name the server as npm:NAME@VERSION, pypi:NAME==VERSION or dir:PATH"),
        }
    }

    pub async fn pin(
        &self,
        options: &Options,
        backend: &Backend,
        progress: &dyn Fn(&str),
    ) -> Result<Pinned> {
        let cache = Cache { options, progress };
        let mut pinned = match self {
            Self::Npm(spec) => spec.pin(&cache, backend).await?,
            Self::Pypi(spec) => spec.pin(&cache, backend).await?,
            Self::Folder(path) => folder(path, options, backend).await?,
        };
        let command = &mut pinned.launch.command;
        command.extend_from_slice(&options.command);
        // Set last, so that none reaches the programs that make the sandbox.
        if !options.environment.is_empty() {
            *command = [&["env".into()], &options.environment[..], &command[..]].concat();
        }
        Ok(pinned)
    }
}

async fn folder(path: &Path, options: &Options, backend: &Backend) -> Result<Pinned> {
    let mut digest = Sha256::new();
    for entry in folders::entries(path, &[])? {
        let contents = match entry.kind {
            kind if kind.is_file() => fs::read(path.join(&entry.path)),
            kind if kind.is_symlink() => fs::read_link(path.join(&entry.path))
                .map(|target| target.into_os_string().into_encoded_bytes()),
            _ => continue,
        };
        let contents = contents.with_context(|| format!("cannot read {}", entry.path.display()))?;
        digest.update(entry.path.as_os_str().as_encoded_bytes());
        digest.update([0]);
        digest.update(Sha256::digest(contents));
    }
    let mut launch = Launch::new(path.into(), SERVER.into());
    launch.starts_in_own_folder = true;
    launch.runtime = backend.runtime_if_missing(&options.command[0]).await;
    Ok(Pinned {
        identity: Identity {
            package: options.package.clone(),
            integrity: format!("sha256:{}", hex::encode(digest.finalize())),
            tree: Vec::new(),
        },
        launch,
    })
}

struct Cache<'a> {
    options: &'a Options,
    progress: &'a dyn Fn(&str),
}

impl Cache<'_> {
    /// An entry is named by the digest of its whole tree. An exact version also leaves a pointer
    /// to it, so that it resolves the same way next time; `settings` is what else decides that.
    async fn get(
        &self,
        is_exact: bool,
        settings: &str,
        install: impl AsyncFnOnce(&Path) -> Result<Installed>,
    ) -> Result<(Installed, PathBuf)> {
        let (root, package) = (
            std::path::absolute(&self.options.cache)?,
            &self.options.package,
        );
        let name = |text: &str| hex::encode(Sha256::digest(format!("{text}\n{settings}")));
        let pointer = root.join(name(package) + ".pin");
        let open = |entry: &Path| {
            let installed = serde_json::from_slice(&fs::read(entry.join("pin.json")).ok()?).ok()?;
            Some((installed, entry.join("files"))).filter(|(_, files)| files.is_dir())
        };
        if let Some(found) = (fs::read_to_string(&pointer).ok())
            .filter(|_| is_exact)
            .and_then(|entry| open(&root.join(entry)))
        {
            return Ok(found);
        }
        (self.progress)(&format!("Installing {package}"));
        let cannot_write = || format!("cannot write {}", root.display());
        fs::create_dir_all(&root).with_context(cannot_write)?;
        let draft = TempDir::new_in(&root).with_context(cannot_write)?;
        fs::create_dir(draft.path().join("files"))?;
        let installed = (install(&draft.path().join("files")).await)
            .with_context(|| format!("cannot install {package}"))?;
        folders::make_readable(&draft.path().join("files"))?;
        let record = serde_json::to_string(&installed)?;
        fs::write(draft.path().join("pin.json"), &record)?;
        let entry = root.join(name(&record));
        // Another run may have put the same tree there meanwhile.
        let _ = fs::rename(draft.path(), &entry);
        fs::write(pointer, name(&record)).with_context(cannot_write)?;
        open(&entry).with_context(|| format!("{} is damaged; remove it", entry.display()))
    }
}
