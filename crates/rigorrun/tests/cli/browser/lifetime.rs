//! Chromium's window, and its end.
#![cfg(target_os = "linux")]

use std::cell::RefCell;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::*;

fn is_used(folder: &Path) -> bool {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let mut commands = processes.filter_map(|it| std::fs::read(it.path().join("cmdline")).ok());
    commands.any(|it| String::from_utf8_lossy(&it).contains(folder.to_str().unwrap()))
}

#[test]
fn chromium_and_its_folder_are_gone_after_ctrl_c_or_a_kill() {
    for name in ["INT", "KILL"] {
        let server = Server::start(|_| html("<p>Loading…</p>"));
        let (sandbox, folder) = (project(&server, "", ""), tempfile::tempdir().unwrap());
        let mut child = piped(sandbox.command(&["page", "/"]).env("TMPDIR", folder.path()));
        wait_until(|| !server.requests().is_empty());
        assert!(is_used(folder.path()));
        signal(&child, name);
        assert_eq!(child.wait().unwrap().code(), (name == "INT").then_some(130));
        wait_until(|| !is_used(folder.path()));
        assert_eq!(folder.path().read_dir().unwrap().count(), 0, "{name}");
    }
}

struct Screen(Child, String);

impl Screen {
    fn start() -> Self {
        let mut server = piped(Command::new("Xvfb").args(["-displayfd", "1", "-nolisten", "tcp"]));
        let mut number = String::new();
        let mut output = BufReader::new(server.stdout.as_mut().unwrap());
        output.read_line(&mut number).unwrap();
        Self(server, format!(":{}", number.trim()))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        signal(&self.0, "TERM");
        let _ = self.0.wait();
    }
}

#[test]
fn the_user_signs_in_and_does_the_job_in_a_window() {
    // The pages stand in for the user, who signs in and does the job.
    let is_done = AtomicBool::new(false);
    let server = Server::start(move |request| {
        let has_window = !request.headers["user-agent"].contains("Headless");
        match (request.headers.get("cookie"), request.path.as_str()) {
            (None, _) => page(
                200,
                "set-cookie: session=abc; HttpOnly\r\n",
                "<script>localStorage.token = 'kept'; setTimeout(() => fetch('/in'), 3000)</script>",
            ),
            (_, "/job?kept") => {
                is_done.store(true, SeqCst);
                html("")
            }
            _ if has_window => html("<script>fetch('/job?' + localStorage.token)</script>"),
            _ => html(table(&rows(1..=1 + u32::from(is_done.load(SeqCst))))),
        }
    });
    let reads = "reads: [{ from: app, page: /, table: tickets }]";
    let sandbox = project(&server, ", login: LOGIN", reads);
    let start = |display: &str, args: &[&str]| {
        piped(
            sandbox
                .command(args)
                .env("DISPLAY", display)
                .env_remove("WAYLAND_DISPLAY"),
        )
    };
    let login = ["login", &server.url, "LOGIN"];
    Ran::from(start("", &login)).refuses(&["no display", "secrets set LOGIN"]);

    let screen = Screen::start();
    let close_after = |path: &str, args: &[&str]| {
        let child = RefCell::new(start(&screen.1, args));
        wait_until(|| server.requests().iter().any(|it| it.path == path));
        wait_until(|| {
            let keys = ["mousemove", "300", "300", "key", "ctrl+w", "sleep", "1"];
            Ran::of(Command::new("xdotool").args(keys).env("DISPLAY", &screen.1));
            child.borrow_mut().try_wait().unwrap().is_some()
        });
        Ran::from(child.into_inner()).exits(0)
    };
    close_after("/in", &login).prints("Stored the session as LOGIN");
    let teach = [
        "teach",
        "start",
        "--window",
        "--instruction",
        "Open a ticket.",
    ];
    close_after("/job?kept", &teach);
    sandbox.run(&["teach", "finish"]).exits(0).prints("tickets");
}
