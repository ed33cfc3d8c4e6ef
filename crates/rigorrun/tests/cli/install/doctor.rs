//! What `doctor` says of a machine. What it says of a project is tested with projects.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

/// With nothing on the PATH but these shell scripts.
fn doctor_with(sandbox: &Sandbox, programs: &[(&str, &str)]) -> Ran {
    for (name, script) in programs {
        let name = format!("bin/{name}");
        sandbox.write(&name, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(sandbox.path(&name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    Ran::of(
        sandbox
            .command(&["doctor"])
            .env("PATH", sandbox.path("bin")),
    )
}

#[test]
fn the_tools_that_are_there_are_tried() {
    let ran = Sandbox::new().run(&["doctor"]).exits(0);
    (ran.prints("✓ verify: bubblewrap")
        .prints("✓ verify npm: Node.js v"))
    .prints("✓ verify pypi: pip 2")
    .prints("✓ browser: /")
    .prints("stripe twin");
}

#[test]
fn a_tool_that_no_project_needs_is_advice_and_no_failure() {
    let sandbox = Sandbox::new();
    doctor_with(&sandbox, &[])
        .exits(0)
        .prints("- verify (optional): there is no sandbox")
        .prints("install nodejs npm")
        .prints("install python3-pip")
        .prints("install git")
        .prints("- browser (optional): ")
        .prints("gnome-keyring");
    let broken = ["bwrap", "strace", "prlimit", "setpriv", "env"].map(|it| (it, "exit 1"));
    let old_pip = [("python3", "echo pip 22.1.2 from /usr")];
    doctor_with(&sandbox, &[&broken[..], &old_pip].concat())
        .exits(0)
        .prints("bubblewrap cannot make a sandbox here")
        .prints("pip 22.1.2 is too old");
}

#[test]
fn what_a_run_here_would_need_fails_it() {
    let sandbox = Sandbox::new();
    let squatter = Server::start(|_| Reply::says("Mine."));
    sandbox
        .run(&["helpdesk", "init", "--port", &squatter.port.to_string()])
        .exits(0);
    doctor_with(&sandbox, &[])
        .exits(2)
        .prints("✗ project helpdesk: port");

    let web = Sandbox::new();
    let project = format!(
        "{{ version: 1, safety: local, connections: {{ web: {{ browser: {{ url: '{}' }} }} }},
           reads: [{{ from: web, page: /, table: orders, rows: tr }}] }}",
        squatter.url
    );
    web.write(".rigorrun/web/project.yaml", project);
    let ran = doctor_with(&web, &[]).exits(2);
    let failure = ran.out.lines().find(|it| it.starts_with("✗ project web"));
    assert!(failure.unwrap().contains("RIGORRUN_CHROMIUM"), "{ran:?}");

    let homeless = Sandbox::new();
    homeless.write("../home", "a file");
    doctor_with(&homeless, &[])
        .exits(2)
        .prints("✗ state folder")
        .prints("set RIGORRUN_HOME");
}
