//! pip resolves the tree, from wheels alone: anything else would be built outside the sandbox.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde_json::Value;

use super::{Cache, Installed, PYTHON, Pinned};
use crate::result::{Dependency, Identity};
use crate::sandbox::{Backend, Launch, SERVER, output_of, run};

const DEPENDENCIES: &str = "/dependencies";

/// Starts the package's console script, or failing that its module.
const START: &str = include_str!("start.py");

pub struct Spec {
    requirement: String,
}

impl Spec {
    pub fn parse(text: &str) -> Result<Self> {
        let form = Regex::new(r"^\w[\w.-]*(\[[\w,.-]+\])?(==\w[\w.+!-]*)?$")?;
        let is_file = Regex::new(r"(?i)\.(whl|zip|tar|t?gz|t?bz2?|t?xz|t?lz|lzma)(\[|$)")?;
        ensure!(
            form.is_match(text) && !is_file.is_match(text),
            "name a PyPI package as pypi:NAME==VERSION"
        );
        Ok(Self {
            requirement: text.into(),
        })
    }

    pub(super) async fn pin(&self, cache: &Cache<'_>, backend: &Backend) -> Result<Pinned> {
        let runtime = backend.runtime("python3").await?;
        let python = run(PYTHON, &["-I", "-c", "import sys; print(sys.executable)"]).await?;
        let target = backend.pip_target();
        let settings = run(&python, &["-I", "-m", "pip", "config", "list"]).await?;
        let version = run(&python, &["-V"]).await?;
        let settings = format!("{settings}{version}{target:?}");
        let install = async |files: &Path| self.install(&python, &target, files).await;
        let is_exact = self.requirement.contains("==");
        let (installed, files) = cache.get(is_exact, &settings, install).await?;
        let mut launch = Launch::new(files.join("own"), SERVER.into());
        launch.dependencies = Some((files.join("dependencies"), DEPENDENCIES));
        let start = ["python3", "-I", "-S", "-c", START, SERVER, DEPENDENCIES];
        launch.command = [start.map(String::from).into(), installed.entry].concat();
        launch.runtime = runtime;
        Ok(Pinned {
            identity: installed.identity,
            launch,
        })
    }

    async fn install(&self, python: &str, target: &[String], files: &Path) -> Result<Installed> {
        let pip = |folder: &str, args: &[&str]| {
            let mut pip = rigorrun_io::child::command(python);
            pip.args(["-I", "-m", "pip", "install", "--quiet", "--no-input"]);
            pip.args(["--only-binary=:all:", "--ignore-installed", "--no-user"]);
            pip.args(target)
                .arg("--target")
                .arg(files.join(folder))
                .args(args);
            pip
        };
        let resolve = ["--dry-run", "--report=-", &self.requirement];
        let report: Value = serde_json::from_str(&output_of(pip("own", &resolve)).await?)?;
        let (mut tree, mut own, mut others) = (Vec::new(), None, String::new());
        for item in report["install"].as_array().into_iter().flatten() {
            let text = |pointer| item.pointer(pointer).and_then(Value::as_str);
            let name = text("/metadata/name").unwrap_or_default();
            let version = text("/metadata/version").unwrap_or_default();
            let integrity = (text("/download_info/archive_info/hashes/sha256"))
                .or_else(|| text("/download_info/archive_info/hash")?.strip_prefix("sha256="))
                .filter(|_| item["is_direct"] != true)
                .map(|digest| format!("sha256:{digest}"))
                .with_context(|| format!("{name} has no SHA-256 digest from a registry"))?;
            let line = format!("{name}=={version} --hash={integrity}\n");
            match item["requested"] == true {
                true => own = Some((tree.len(), line)),
                false => others += &line,
            }
            tree.push(Dependency {
                name: name.into(),
                version: version.into(),
                integrity,
            });
        }
        let (index, own) = own.context("pip did not resolve it")?;
        for (folder, lines) in [("own", own), ("dependencies", others)] {
            fs::create_dir_all(files.join(folder))?;
            let list = files.join(format!("{folder}.txt"));
            fs::write(&list, &lines)?;
            if !lines.is_empty() {
                let exactly = ["--no-deps", "--require-hashes", "--requirement"];
                let mut install = pip(folder, &exactly);
                install.arg(list);
                output_of(install).await?;
            }
        }
        let own = &tree[index];
        Ok(Installed {
            entry: vec![own.name.clone()],
            identity: Identity {
                package: format!("pypi:{}=={}", own.name, own.version),
                integrity: own.integrity.clone(),
                tree,
            },
        })
    }
}
