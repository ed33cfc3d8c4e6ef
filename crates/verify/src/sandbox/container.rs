//! The same sandbox under Docker or Podman. Here the tracer has to run inside.

use std::process::Stdio;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::folders::{is_root, owner};
use super::strace;
use super::{
    HOME, Instance, MAX_FILE_BYTES, MAX_MEMORY, MAX_PROCESSES, SYSTEM_PATH, run, shown, words,
};

const IMAGE: &str = "localhost/rigorrun-verify:1";
const DOCKERFILE: &str = "FROM docker.io/library/node:22-bookworm-slim\n\
    RUN apt-get update && apt-get install -y --no-install-recommends git python3 strace tzdata\n";

pub struct ContainerGuard {
    engine: &'static str,
    name: String,
}

impl Drop for ContainerGuard {
    fn drop(&mut self) {
        let mut remove = rigorrun_io::child::command(self.engine);
        remove.args(["rm", "--force", &self.name]);
        let _ = remove.stdout(Stdio::null()).stderr(Stdio::null()).status();
    }
}

pub async fn build_image(engine: &str, progress: &dyn Fn(&str)) -> Result<()> {
    if run(engine, &["image", "inspect", IMAGE]).await.is_ok() {
        return Ok(());
    }
    progress(&format!("Building the image {IMAGE} with {engine}"));
    let folder = TempDir::new()?;
    std::fs::write(folder.path().join("Dockerfile"), DOCKERFILE)?;
    let built = run(engine, &["build", "--tag", IMAGE, &shown(folder.path())]).await;
    built.map(drop).context("cannot build the sandbox's image")
}

pub fn command(engine: &'static str, instance: &mut Instance) -> Vec<String> {
    let root = instance.root.path();
    let name = root.file_name().unwrap_or_default().display().to_string();
    let (user, group) = owner();
    let mut line: Vec<String> = words(&format!(
        "{engine} run --rm --interactive --name={name} --network=none --cap-drop=ALL \
         --security-opt=no-new-privileges --read-only --log-driver=none --user={user}:{group} \
         --pids-limit={MAX_PROCESSES} --memory={MAX_MEMORY} --ulimit=core=0 \
         --ulimit=fsize={MAX_FILE_BYTES} --workdir={} --entrypoint=env",
        instance.folder
    ))
    .collect();
    if engine == "podman" && !is_root() {
        line.push("--userns=keep-id".into());
    }
    for mount in &instance.mounts {
        let mode = if mount.writable { "rw" } else { "ro" };
        let host = shown(&mount.host);
        line.push(format!("--volume={host}:{}:{mode}", mount.inside));
    }
    line.push(format!("--volume={}:/trace:rw", shown(&root.join("trace"))));
    line.extend(words(&format!(
        "{IMAGE} -i PATH={SYSTEM_PATH} HOME={HOME} strace"
    )));
    line.extend(strace::options("/trace/calls"));
    instance.container = Some(ContainerGuard { engine, name });
    line
}
