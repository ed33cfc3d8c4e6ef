//! Chromium's end.
#![cfg(target_os = "linux")]

use std::path::Path;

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
