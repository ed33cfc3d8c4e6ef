//! Where a server runs. Every server's command comes from `Sandbox::new_instance`.

mod backend;
mod bubblewrap;
mod container;
mod fixture;
pub mod folders;
pub mod strace;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use rigorrun_io::child;
use rigorrun_judge::sensitive::mask_credentials;
use tempfile::TempDir;

pub use backend::{Backend, Runtime};
pub use fixture::{BRANCH, FILE, FOLDER, WORD, WORK, is_sample};

pub const SERVER: &str = "/server";
const HOME: &str = "/home/sandbox";
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

const MAX_PROCESSES: u32 = 128;
const MAX_MEMORY: u64 = 2 << 30;
const MAX_FILE_BYTES: u64 = 256 << 20;

/// Too large to copy for each tool, so shared and read-only.
const SHARED: &[&str] = &["node_modules", ".venv", "venv"];

pub struct Launch {
    /// The server's own files, of which each run gets a copy that it may write to.
    own: PathBuf,
    own_inside: String,
    pub dependencies: Option<(PathBuf, &'static str)>,
    pub runtime: Option<Runtime>,
    pub command: Vec<String>,
    /// Start in the server's own folder, not in the fixture folder.
    pub starts_in_own_folder: bool,
}

impl Launch {
    pub fn new(own: PathBuf, own_inside: String) -> Self {
        Self {
            own,
            own_inside,
            dependencies: None,
            runtime: None,
            command: Vec::new(),
            starts_in_own_folder: false,
        }
    }
}

pub struct Mount {
    pub host: PathBuf,
    pub inside: String,
    pub writable: bool,
}

pub struct Sandbox {
    backend: Backend,
    launch: Launch,
    /// The clean state.
    template: TempDir,
}

/// The files of one run of the server, and the command that starts it.
pub struct Instance {
    pub mounts: Vec<Mount>,
    pub folder: String,
    pub trace: PathBuf,
    pub command: Vec<String>,
    /// A container outlives the client that started it.
    container: Option<container::ContainerGuard>,
    root: TempDir,
}

impl Sandbox {
    pub async fn prepare(backend: Backend, launch: Launch) -> Result<Self> {
        let template = TempDir::with_prefix("rigorrun-")?;
        folders::copy(&launch.own, &template.path().join("own"), &[])?;
        fixture::write(template.path()).await?;
        let sandbox = Self {
            backend,
            launch,
            template,
        };
        let probe = sandbox.instance_for(&["true".into()])?;
        let started = run(&probe.command[0], &probe.command[1..]).await;
        started.with_context(|| {
            let name = sandbox.name();
            format!("{name} cannot make a sandbox here; it needs user namespaces and ptrace")
        })?;
        Ok(sandbox)
    }

    pub fn name(&self) -> &'static str {
        match self.backend {
            Backend::Bubblewrap => "bubblewrap",
            Backend::Container(engine) => engine,
        }
    }

    pub fn offer_fixture_as_argument(&mut self) {
        self.launch.command.push(WORK.into());
    }

    pub fn new_instance(&self) -> Result<Instance> {
        self.instance_for(&self.launch.command)
    }

    fn instance_for(&self, command: &[String]) -> Result<Instance> {
        let (launch, template) = (&self.launch, self.template.path());
        let root = TempDir::with_prefix("rigorrun-")?;
        folders::make_private(root.path())?;
        let mut mounts = Vec::new();
        let mut mount = |host: PathBuf, inside: &str, writable| {
            mounts.push(Mount {
                host,
                inside: inside.into(),
                writable,
            });
        };
        if let Some((host, inside)) = &launch.dependencies {
            mount(host.clone(), inside, false);
        }
        let places = [
            ("own", launch.own_inside.as_str()),
            ("work", WORK),
            ("home", HOME),
            ("tmp", "/tmp"),
            ("shm", "/dev/shm"),
        ];
        for (name, inside) in places {
            folders::copy(&template.join(name), &root.path().join(name), SHARED)?;
            mount(root.path().join(name), inside, true);
        }
        for name in SHARED {
            let host = template.join("own").join(name);
            if host.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                mount(host, &format!("{}/{name}", launch.own_inside), false);
            }
        }
        for name in ["passwd", "group", "hosts"] {
            let host = template.join("etc").join(name);
            mount(host, &format!("/etc/{name}"), false);
        }
        folders::copy(&template.join("tmp"), &root.path().join("trace"), &[])?;
        let folder = match launch.starts_in_own_folder {
            true => launch.own_inside.clone(),
            false => WORK.into(),
        };
        let mut instance = Instance {
            mounts,
            folder,
            trace: root.path().join("trace/calls"),
            command: Vec::new(),
            container: None,
            root,
        };
        instance.command = match self.backend {
            Backend::Bubblewrap => bubblewrap::command(&instance, launch.runtime.as_ref()),
            Backend::Container(engine) => container::command(engine, &mut instance),
        };
        instance.command.extend_from_slice(command);
        Ok(instance)
    }
}

impl Instance {
    /// A container's processes belong to its engine.
    pub fn runs_as_our_child(&self) -> bool {
        self.container.is_none()
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.container.take();
        if fs::remove_dir_all(self.root.path()).is_err() {
            // The server may have removed our permission to delete its files.
            let _ = folders::make_readable(self.root.path());
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split_whitespace().map(String::from)
}

fn shown(path: &Path) -> String {
    path.to_string_lossy().into()
}

/// Runs one of the user's own programs, outside the sandbox, and returns what it printed.
pub async fn run(program: &str, args: &[impl AsRef<std::ffi::OsStr>]) -> Result<String> {
    let mut command = child::command(program);
    command.args(args);
    output_of(command).await
}

/// Like `run`. An error quotes the program's standard error, without credentials.
pub async fn output_of(command: Command) -> Result<String> {
    static USER_INFO: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"://[^/\s]*@").unwrap());
    let program = command.get_program().display().to_string();
    let output = child::output(command).await;
    let output = output.with_context(|| format!("cannot start {program}; install it"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    let errors = mask_credentials(errors.trim());
    let errors = USER_INFO.replace_all(&errors, "://");
    ensure!(output.status.success(), "{program} said: {errors:.1500}");
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}
