//! What this machine has to confine a server with, and to run it on.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{SYSTEM_PATH, container, run, words};

pub enum Backend {
    Bubblewrap,
    Container(&'static str),
}

/// The user's interpreter, which a version manager may keep in their home.
pub struct Runtime {
    pub name: String,
    pub program: PathBuf,
}

pub(super) fn on_path(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    folders.map(|it| it.join(program)).find(|it| it.is_file())
}

impl Backend {
    pub async fn find(progress: &dyn Fn(&str)) -> Result<Self> {
        let backend = Self::detect().await?;
        if let Self::Container(engine) = backend {
            container::build_image(engine, progress).await?;
        }
        Ok(backend)
    }

    pub async fn detect() -> Result<Self> {
        let needed = ["bwrap", "strace", "prlimit", "setpriv"];
        if cfg!(target_os = "linux") && needed.iter().all(|it| on_path(it).is_some()) {
            return Ok(Self::Bubblewrap);
        }
        for engine in ["docker", "podman"] {
            if run(engine, &["info"]).await.is_ok() {
                return Ok(Self::Container(engine));
            }
        }
        bail!(
            "there is no sandbox, and a server is never run without one. On Linux, install \
             bubblewrap, strace and util-linux (apt-get install bubblewrap strace); elsewhere, \
             install and start Docker or Podman"
        )
    }

    /// `None` where the sandbox brings its own.
    pub async fn runtime(&self, name: &str) -> Result<Option<Runtime>> {
        let print_path: &[&str] = match (self, name) {
            (Self::Bubblewrap, "node") => &["-p", "process.execPath"],
            (Self::Bubblewrap, "python3" | "python") => {
                &["-I", "-c", "import sys; print(sys._base_executable)"]
            }
            _ => return Ok(None),
        };
        let program = run(name, print_path).await?;
        let program = std::fs::canonicalize(&program).with_context(|| format!("no {program}"))?;
        Ok(Some(Runtime {
            name: name.into(),
            program,
        }))
    }

    /// The user's interpreter of that name, where the system has none.
    pub async fn runtime_if_missing(&self, name: &str) -> Option<Runtime> {
        let mut folders = SYSTEM_PATH.split(':').map(Path::new);
        if folders.any(|folder| folder.join(name).exists()) {
            return None;
        }
        self.runtime(name).await.ok()?
    }

    /// Wheels must fit the sandbox's Python, which in a container is not the user's.
    pub fn pip_target(&self) -> Vec<String> {
        let arch = std::env::consts::ARCH;
        match self {
            Self::Bubblewrap => Vec::new(),
            Self::Container(_) => words(&format!(
                "--python-version=3.11 --platform=manylinux2014_{arch} \
                 --platform=manylinux_2_28_{arch}"
            ))
            .collect(),
        }
    }
}
