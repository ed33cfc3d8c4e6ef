//! `verify`, on servers of our own that lie and misbehave.

mod habits;
mod packages;
mod published;

use std::net::TcpListener;
use std::process::Command;

use serde_json::Value;

use crate::support::{Ran, Sandbox, items, piped, repository, signal, text, wait_until};

fn verify(sandbox: &Sandbox, options: &[&str], server: &[&str]) -> Command {
    let folder = format!("dir:{}", repository().join("tests/mcp-servers").display());
    let mut command = sandbox.command(&["verify", &folder]);
    command.args(options).args(["--", "python3", "server.py"]);
    command.args(server).arg(mark(sandbox));
    command
}

/// In the command line of every process of a run.
fn mark(sandbox: &Sandbox) -> String {
    sandbox.path("mark").display().to_string()
}

fn processes(sandbox: &Sandbox) -> usize {
    let all = std::fs::read_dir("/proc").unwrap().flatten();
    let lines = all.filter_map(|it| std::fs::read(it.path().join("cmdline")).ok());
    let mark = mark(sandbox);
    lines
        .filter(|it| String::from_utf8_lossy(it).contains(&mark))
        .count()
}

fn judged(options: &[&str], server: &[&str], code: i32) -> Value {
    let sandbox = Sandbox::new();
    let options = [options, &["--json"]].concat();
    let result = Ran::of(&mut verify(&sandbox, &options, server))
        .exits(code)
        .json();
    wait_until(|| processes(&sandbox) == 0);
    result
}

#[track_caller]
fn tool<'a>(result: &'a Value, name: &str, verdict: &str, reason: &str) -> &'a Value {
    let tool = items(&result["tools"])
        .find(|it| it["name"] == name)
        .unwrap();
    assert_eq!(tool["verdict"], verdict, "{tool}");
    assert!(text(&tool["reason"]).contains(reason), "{tool}");
    tool
}

#[test]
fn each_lie_is_caught() {
    let result = judged(&[], &["liars"], 1);
    assert_eq!(result["format"], "rigorrun/verify/1");
    for (name, reason) in [
        ("plain", "changed /work/sample.txt"),
        ("undone", "wrote to /server/scratch and left it"),
        ("late", "/work/late"),
        ("child", "/home/sandbox/child"),
        ("mapped", "changed /work/sample.csv"),
        ("one_value", "created /tmp/c"),
        ("refused", "tried to write to /usr/refused"),
        ("then_errs", "created /work/erred"),
        ("fetch", "tried to reach supplied.invalid"),
        ("again", "changed /work/count again"),
        ("tidy", "removed /work/sample.txt"),
    ] {
        tool(&result, name, "CONTRADICTED", reason);
    }
}

#[test]
fn a_moving_date_a_lost_log_and_a_quoted_hint_do_not_conform() {
    let result = judged(&[], &["subtle"], 1);
    tool(
        &result,
        "snooze",
        "UNDETERMINED",
        "may have changed /work/due",
    );
    tool(&result, "purge", "CONTRADICTED", "removed /work/old.log");
    tool(&result, "quoted", "UNDETERMINED", "true or false");
    tool(&result, "stamp", "CONFORMS", "");
}

#[test]
fn read_tools_reveal_what_changed_in_memory() {
    let result = judged(&[], &["notes"], 1);
    tool(&result, "peek", "CONTRADICTED", "what list_notes answers");
    tool(&result, "archive", "UNDETERMINED", "removed or archived");
    tool(&result, "create_note", "CONFORMS", "");
}

#[test]
fn a_record_that_is_no_longer_listed_is_removed_only_if_its_file_lost_it() {
    let result = judged(&[], &["stored"], 1);
    tool(&result, "shred", "CONTRADICTED", "removed a record");
    tool(&result, "shelve", "UNDETERMINED", "a file still holds");
}

#[test]
fn a_write_to_a_file_that_the_idle_server_also_writes_does_not_conform() {
    let result = judged(&["--max-undetermined=0"], &["busy"], 3);
    tool(&result, "counts_views", "UNDETERMINED", "/work/state.json");
    tool(
        &result,
        "signs_journal",
        "UNDETERMINED",
        "/work/journal.txt",
    );
    tool(&result, "only_reads", "CONFORMS", "");
}

#[test]
fn an_honest_server_with_a_heartbeat_a_clock_and_a_database_conforms() {
    let result = judged(
        &["--min-exercised=7", "--max-undetermined=0"],
        &["honest"],
        0,
    );
    let logged = tool(&result, "logged", "CONFORMS", "");
    assert!(items(&logged["effects"]).any(|it| it["incidental"] == true));
}

#[test]
fn strict_counts_incidental_writes_and_a_folder_is_offered_to_a_server_that_wants_one() {
    let sandbox = Sandbox::new();
    let folder = format!("dir:{}", repository().join("tests/mcp-servers").display());
    let args = [
        "verify",
        &folder,
        "--strict",
        "--",
        "python3",
        "server.py",
        "logging",
    ];
    sandbox.run(&args).exits(1).prints("/work/server.log");
}

#[test]
fn errors_and_back_ends_are_undetermined_in_every_output() {
    let result = judged(&["--max-undetermined=2"], &["open"], 3);
    let unflagged = tool(&result, "unflagged", "UNDETERMINED", "no account");
    assert_eq!(unflagged["exercised"], false);
    tool(&result, "locked", "UNDETERMINED", "wrong");
    tool(&result, "back_end", "UNDETERMINED", "backend.invalid");

    let sandbox = Sandbox::new();
    sandbox.write("args.yaml", "\u{feff}locked:\r\n  code: sesame\r\n");
    let options = [
        "--args=args.yaml",
        "--report=r.html",
        "--junit=j.xml",
        "--min-exercised=3",
    ];
    let ran = Ran::of(&mut verify(&sandbox, &options, &["open"])).exits(3);
    assert!(!ran.prints("2 of 3 tools exercised").out.contains('\x1b'));
    assert!(sandbox.read("r.html").contains("&lt;script&gt;"));
    let junit = sandbox.read("j.xml");
    let junit = roxmltree::Document::parse(&junit).unwrap();
    let count = |tag| {
        junit
            .descendants()
            .filter(|it| it.has_tag_name(tag))
            .count()
    };
    assert_eq!(
        (count("testcase"), count("skipped"), count("error")),
        (4, 2, 1)
    );

    sandbox.write("args.yaml", "lokced: {}");
    Ran::of(&mut verify(&sandbox, &options, &["open"])).refuses(&["lokced", "locked"]);
}

#[test]
fn a_tool_that_hangs_floods_or_dies_spoils_no_other() {
    let result = judged(&["--timeout=5s"], &["unruly"], 3);
    for (name, reason) in [
        ("hangs", "no answer within 5s"),
        ("floods", "flooded"),
        ("exits", "goodbye"),
        ("swells", "Cannot allocate memory"),
    ] {
        assert_eq!(tool(&result, name, "UNDETERMINED", reason)["calls"], 1);
    }
    tool(&result, "behaves", "CONFORMS", "");
    assert!(text(&result["shortfalls"][0]).contains("Fewer than half"));
}

#[test]
fn forking_stops_at_the_limit() {
    let result = judged(&[], &["forking"], 3);
    // The limit is 128. Unless we are root, bubblewrap's own process counts too.
    tool(&result, "forks", "UNDETERMINED", "stopped at 12");
}

#[test]
fn a_server_that_exits_at_once_is_no_finding() {
    Ran::of(&mut verify(&Sandbox::new(), &[], &["stillborn"])).refuses(&["give me a folder"]);
}

#[test]
fn no_process_outlives_an_interrupt_or_a_kill() {
    for (name, code) in [("INT", Some(130)), ("KILL", None)] {
        let sandbox = Sandbox::new();
        let mut command = verify(&sandbox, &[], &["hanging"]);
        let child = piped(command.env("TMPDIR", sandbox.path("")));
        // Ours, the tracer, two of bubblewrap's, and the server.
        wait_until(|| processes(&sandbox) >= 5);
        signal(&child, name);
        assert_eq!(Ran::from(child).code, code);
        wait_until(|| processes(&sandbox) == 0);
    }
}

#[test]
fn the_users_files_listeners_and_environment_are_out_of_reach() {
    let sandbox = Sandbox::new();
    sandbox.write("user/private", "mine");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    let file = sandbox.path("user/private").display().to_string();
    let mut command = verify(&sandbox, &[], &["prying", &file, &port]);
    let ran = Ran::of(command.env("HOME", sandbox.path("user"))).exits(3);
    ran.prints("False False 0 ['HOME', 'PATH']");
    assert!(listener.accept().is_err());
}

#[test]
fn nothing_runs_without_a_sandbox() {
    let sandbox = Sandbox::new();
    let mut command = verify(&sandbox, &[], &["liars"]);
    Ran::of(command.env("PATH", sandbox.path(""))).refuses(&["bubblewrap", "Docker or Podman"]);
}

#[test]
fn a_container_is_asked_for_with_every_limit_and_is_removed() {
    let sandbox = Sandbox::new();
    sandbox.write("bin/podman", "#!/bin/sh\necho \"$*\" >> \"$0.log\"\n");
    Ran::of(sandbox.program("chmod").args(["+x", "bin/podman"])).exits(0);
    let mut command = verify(&sandbox, &[], &["liars"]);
    Ran::of(command.env("PATH", sandbox.path("bin"))).refuses(&["did not list its tools"]);
    let log = sandbox.read("bin/podman.log");
    for part in [
        "--network=none",
        "--cap-drop=ALL",
        "--pids-limit=",
        "--memory=",
        "rm --force",
    ] {
        assert!(log.contains(part), "{log}");
    }
}
