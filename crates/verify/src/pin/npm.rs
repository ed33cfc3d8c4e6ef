//! npm resolves the tree, and checks each tarball against the registry's digest.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use futures_util::future::join;
use regex::Regex;
use serde_json::Value;

use super::{Cache, Installed, NPM, Pinned};
use crate::result::{Dependency, Identity};
use crate::sandbox::{Backend, Launch, SERVER, output_of, run};

pub struct Spec {
    name: String,
    version: String,
}

impl Spec {
    /// npm itself would also take a path or a git address, and build what it found there.
    pub fn parse(text: &str) -> Result<Self> {
        let form = Regex::new(r"^((?:@\w[\w.-]*/)?\w[\w.-]*)(?:@(\w[\w.+-]*))?$")?;
        let parts = (form.captures(text)).context("name an npm package as npm:NAME@VERSION")?;
        Ok(Self {
            name: parts[1].into(),
            version: parts.get(2).map_or("latest", |it| it.as_str()).into(),
        })
    }

    pub(super) async fn pin(&self, cache: &Cache<'_>, backend: &Backend) -> Result<Pinned> {
        let scope = self.name.split('/').next().unwrap_or_default();
        let scoped = format!("{scope}:registry");
        let ask = ["config", "get", "--location=global", "registry", &scoped];
        let (runtime, settings) = join(backend.runtime("node"), run(NPM, &ask)).await;
        let (runtime, settings) = (runtime?, settings?);
        let is_exact = Regex::new(r"^\d+\.\d+\.\d+")?.is_match(&self.version);
        let install = async |files: &Path| self.install(files).await;
        let (installed, files) = cache.get(is_exact, &settings, install).await?;
        let own = format!("node_modules/{}", self.name);
        let mut launch = Launch::new(files.join(&own), format!("{SERVER}/{own}"));
        launch.dependencies = Some((files, SERVER));
        launch.command = [vec!["node".into()], installed.entry].concat();
        launch.runtime = runtime;
        Ok(Pinned {
            identity: installed.identity,
            launch,
        })
    }

    async fn install(&self, files: &Path) -> Result<Installed> {
        let npm = |args: &[&str]| {
            let mut npm = rigorrun_io::child::command(NPM);
            npm.args(args).arg("--prefix").arg(files).current_dir(files);
            npm.args(["--ignore-scripts", "--no-audit", "--no-fund", "--os=linux"]);
            npm.args(["--package-lock=true", "--global=false", "--loglevel=error"]);
            // A git dependency is built as it is fetched, by another npm.
            npm.env("npm_config_allow_git", "none")
                .env("npm_config_git", "false")
                .env("npm_config_ignore_scripts", "true");
            npm
        };
        fs::write(files.join("package.json"), "{}")?;
        let wanted = format!("{}@{}", self.name, self.version);
        output_of(npm(&["install", "--package-lock-only", &wanted])).await?;
        let lock: Value = serde_json::from_slice(&fs::read(files.join("package-lock.json"))?)?;
        let mut tree = Vec::new();
        for (path, entry) in lock["packages"].as_object().into_iter().flatten() {
            let Some((_, name)) = path.rsplit_once("node_modules/") else {
                continue;
            };
            let text = |key: &str| entry[key].as_str().unwrap_or_default().to_owned();
            ensure!(
                entry["inBundle"] == true
                    || !(text("integrity").is_empty() || text("resolved").starts_with("git")),
                "{name} has no digest from a registry; install it yourself, and use dir:"
            );
            tree.push(Dependency {
                name: name.into(),
                version: text("version"),
                integrity: text("integrity"),
            });
        }
        output_of(npm(&["ci"])).await?;
        // They hold the registry's address, and the server will see this folder.
        fs::remove_file(files.join("package-lock.json"))?;
        let _ = fs::remove_file(files.join("node_modules/.package-lock.json"));

        let own = format!("node_modules/{}", self.name);
        let entry = &lock["packages"][&own];
        let text = |key: &str| entry[key].as_str().unwrap_or_default();
        let programs = (entry["bin"].as_object()).context("it has no `bin` to start")?;
        let short = self.name.rsplit('/').next().unwrap_or_default();
        let program = (programs.get(short))
            .or_else(|| {
                programs
                    .iter()
                    .find(|it| it.0.contains("mcp"))
                    .map(|it| it.1)
            })
            .or_else(|| programs.values().next())
            .and_then(Value::as_str)
            .context("it has no `bin` to start")?;
        Ok(Installed {
            identity: Identity {
                package: format!("npm:{}@{}", self.name, text("version")),
                integrity: text("integrity").into(),
                tree,
            },
            entry: vec![format!("{SERVER}/{own}/{program}")],
        })
    }
}
