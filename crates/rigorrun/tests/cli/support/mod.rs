//! A throwaway folder in which to run the binary, and scripted agents to run it on.

mod application;
mod desk;
mod dump;
pub mod mysql;
mod server;

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub use application::Application;
pub use desk::{ALDER, BIRCH, Desk, Helpdesk, SERVICE, Ticket, careful};
pub use dump::{Dump, Named};
pub use server::{Reply, Request, Server};

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A working folder with a state folder of its own.
pub struct Sandbox {
    root: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        let root = TempDir::new().unwrap();
        std::fs::create_dir(root.path().join("work")).unwrap();
        Self { root }
    }

    pub fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn edit(&self, name: &str, from: &str, to: &str) {
        let text = self.read(name);
        assert!(text.contains(from), "{name} has no {from:?}");
        self.write(name, text.replacen(from, to, 1));
    }

    /// Any program, run here, and away from the keychain of whoever runs the tests.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let no_bus = format!("unix:path={}/no-bus", self.root.path().display());
        command
            .current_dir(self.path(""))
            .env("RIGORRUN_HOME", self.home())
            .env("DBUS_SESSION_BUS_ADDRESS", no_bus)
            .stdin(Stdio::null());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_rigorrun"));
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    pub fn run_with_input(&self, args: &[&str], input: &[u8]) -> Ran {
        let mut child = piped(self.command(args).stdin(Stdio::piped()));
        child.stdin.take().unwrap().write_all(input).unwrap();
        Ran::from(child)
    }

    /// The page as Chromium holds it after loading.
    pub fn browse(&self, file: &str) -> String {
        self.chromium("--dump-dom", file)
    }

    /// The page as a PDF.
    pub fn print(&self, file: &str) -> Vec<u8> {
        self.chromium("--print-to-pdf=printed.pdf", file);
        std::fs::read(self.path("printed.pdf")).unwrap()
    }

    fn chromium(&self, action: &str, file: &str) -> String {
        let mut chromium = self.program("chromium");
        chromium.args([
            "--headless",
            "--disable-gpu",
            "--disable-background-networking",
        ]);
        chromium.args(["--disable-component-update", "--no-first-run", action]);
        chromium.arg(format!(
            "--user-data-dir={}/chromium",
            self.root.path().display()
        ));
        if self.root.path().metadata().unwrap().uid() == 0 {
            chromium.arg("--no-sandbox");
        }
        Ran::of(chromium.arg(self.path(file))).exits(0).out
    }

    /// The text of every file under a folder.
    pub fn everything_in(&self, folder: &str) -> String {
        fn gather(path: &Path) -> String {
            match std::fs::read_dir(path) {
                Ok(entries) => entries.map(|it| gather(&it.unwrap().path())).collect(),
                Err(_) => String::from_utf8_lossy(&std::fs::read(path).unwrap()).into(),
            }
        }
        gather(&self.path(folder))
    }
}

pub fn piped(command: &mut Command) -> Child {
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    child.unwrap_or_else(|error| panic!("cannot start {command:?} ({error}); run scripts/test"))
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<Child> for Ran {
    fn from(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        Self {
            code: output.status.code(),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        piped(command).into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        let Self { out, err, .. } = &self;
        assert_eq!(self.code, Some(code), "\n{out:.6000}\n{err:.6000}");
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.out.contains(text), "no {text:?} in:\n{}", self.out);
        self
    }

    /// Exit 2, with all of these on standard error.
    #[track_caller]
    pub fn refuses(self, parts: &[&str]) -> Self {
        let ran = self.exits(2);
        for part in parts {
            assert!(ran.err.contains(part), "no {part:?} in:\n{}", ran.err);
        }
        ran
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    /// Each attempt's case, and its reason or `pass`.
    pub fn reasons(&self) -> Vec<(String, String)> {
        let result = self.json();
        let attempts = items(&result["cases"]).flat_map(|case| items(&case["attempts"]));
        let reason = |attempt: &Value| {
            let reason = attempt["reason"].as_str().unwrap_or("pass");
            (text(&attempt["case"]).into(), reason.into())
        };
        attempts.map(reason).collect()
    }

    /// Every attempt passed, except those of these cases, for these reasons.
    #[track_caller]
    pub fn passes_but(self, others: &[(&str, &str)]) -> Self {
        let mut found = self.reasons();
        assert!(!found.is_empty());
        found.retain(|(_, reason)| reason != "pass");
        found.sort();
        let mut wanted: Vec<_> = others.iter().map(|&(a, b)| (a.into(), b.into())).collect();
        wanted.sort();
        assert_eq!(found, wanted);
        self
    }

    /// The first attempt of a case.
    #[track_caller]
    pub fn attempt(&self, case: &str) -> Value {
        let result = self.json();
        let mut cases = items(&result["cases"]);
        cases.find(|it| it["id"] == case).unwrap()["attempts"][0].clone()
    }
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A process that prints its address and serves until it is dropped.
pub struct Service {
    child: Child,
    pub port: u16,
}

impl Service {
    pub fn start(command: &mut Command) -> Self {
        let child = command.stdout(Stdio::piped()).spawn();
        let mut child =
            child.unwrap_or_else(|error| panic!("{command:?}: {error}; run scripts/test"));
        let mut line = String::new();
        let mut output = BufReader::new(child.stdout.as_mut().unwrap());
        output.read_line(&mut line).unwrap();
        let address = regex::Regex::new(r"127\.0\.0\.1:(\d+)").unwrap();
        let port = address.captures(&line).expect("an address")[1]
            .parse()
            .unwrap();
        Self { child, port }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/", self.port)
    }

    pub fn stop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.stop();
    }
}

pub fn signal(child: &Child, name: &str) {
    let command = format!("kill -{name} {}", child.id());
    Ran::of(Command::new("sh").args(["-c", &command])).exits(0);
}

#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(
            started.elapsed() < Duration::from_secs(120),
            "it never happened"
        );
        pause(10);
    }
}

pub fn pause(millis: u64) {
    std::thread::sleep(Duration::from_millis(millis));
}

/// A port that nothing else in these tests will be given: it lies below the ephemeral range.
pub fn spare_port() -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let ports = std::iter::repeat_with(|| 21_000 + NEXT.fetch_add(1, SeqCst) as u16);
    ports
        .into_iter()
        .find(|&port| std::net::TcpListener::bind(("127.0.0.1", port)).is_ok())
        .unwrap()
        .to_string()
}
