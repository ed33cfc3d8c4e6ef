//! The windows in which a user signs in and shows a job.
#![cfg(target_os = "linux")]

use std::cell::RefCell;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::*;
use crate::interface::Interface;

struct Screen(Child, String);

impl Screen {
    fn start() -> Self {
        let mut server = piped(Command::new("Xvfb").args(["-displayfd", "1", "-nolisten", "tcp"]));
        let mut number = String::new();
        let mut output = BufReader::new(server.stdout.as_mut().unwrap());
        output.read_line(&mut number).unwrap();
        Self(server, format!(":{}", number.trim()))
    }

    /// Closes the window once `server` has been asked for `path`.
    fn close_window(&self, server: &Server, path: &str, is_closed: impl Fn() -> bool) {
        wait_until(|| server.requests().iter().any(|it| it.path == path));
        wait_until(|| {
            let keys = ["mousemove", "300", "300", "key", "ctrl+w", "sleep", "1"];
            Ran::of(Command::new("xdotool").args(keys).env("DISPLAY", &self.1));
            is_closed()
        });
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        signal(&self.0, "TERM");
        let _ = self.0.wait();
    }
}

/// Its pages stand in for the user, who signs in and does the job.
fn application() -> Server {
    let is_done = AtomicBool::new(false);
    Server::start(move |request| {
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
    })
}

#[test]
fn the_user_signs_in_and_does_the_job_in_a_window() {
    let server = application();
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
        screen.close_window(&server, path, || {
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

#[test]
fn the_interface_opens_the_same_windows() {
    let (server, sandbox, screen) = (application(), Sandbox::new(), Screen::start());
    let mut open = sandbox.command(&["open", "--no-open", "--port", "0"]);
    let interface = Interface::start(open.env("DISPLAY", &screen.1).env_remove("WAYLAND_DISPLAY"));
    let in_a_window = |route: &str, fields: &[(&str, &str)], path: &str| {
        std::thread::scope(|scope| {
            let answer = scope.spawn(|| interface.post(route, fields));
            screen.close_window(&server, path, || answer.is_finished());
            answer.join().unwrap().unwrap()
        })
    };
    let mut form = vec![
        ("name", "app"),
        ("address", &server.url),
        ("safety", "local"),
        ("login", "window"),
    ];
    let too_soon = interface.post("/new/web/create", &form).unwrap_err();
    assert!(too_soon.contains("sign in first"), "{too_soon}");

    let signed_in = in_a_window("/sign-in", &form, "/in");
    assert!(!signed_in.contains("session=abc"));
    let secret = regex::Regex::new(r#"name="session" value="(.*?)""#).unwrap();
    let secret = &secret.captures(&signed_in).expect(&signed_in)[1];
    form.push(("session", secret));
    let teach = interface.post("/new/web/create", &form).unwrap();

    interface
        .post(&teach, &[("instruction", "Open a ticket.")])
        .unwrap();
    assert!(
        interface
            .page(&format!("{teach}/changes"))
            .contains("Nothing yet")
    );
    in_a_window(&format!("{teach}/window"), &[], "/job?kept");
    assert!(
        interface
            .page(&format!("{teach}/changes"))
            .contains("1 row changed")
    );
}
