//! Secrets reach the agent, and nothing else.

use std::os::unix::fs::PermissionsExt;

use base64::prelude::*;
use serde_json::json;

use crate::support::*;

#[test]
fn without_a_keychain_a_secret_is_kept_in_a_private_file() {
    let sandbox = Sandbox::new();
    sandbox
        .run_with_input(&["secrets", "set", "TOKEN"], b"hunter2\n")
        .exits(0)
        .prints("secrets.json");
    let mode = |path: std::path::PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        (
            mode(sandbox.home()),
            mode(sandbox.home().join("secrets.json"))
        ),
        (0o700, 0o600)
    );
    assert_eq!(
        sandbox.run(&["secrets", "list"]).exits(0).out,
        "TOKEN  file\n"
    );
    sandbox.run(&["secrets", "remove", "TOKEN"]).exits(0);
    sandbox
        .run(&["secrets", "remove", "TOKEN"])
        .refuses(&["no secret"]);
    assert!(!sandbox.everything_in("../home").contains("hunter2"));
    sandbox
        .run(&["secrets", "set", "TOKEN"])
        .refuses(&["empty"]);
}

#[cfg(target_os = "linux")]
#[test]
fn with_a_keychain_no_file_holds_the_secret() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let agent = helpdesk.serve(|ticket| Reply::says(careful(ticket)));
    let script = r#"set -e
        printf pw | gnome-keyring-daemon --unlock --components=secrets >/dev/null
        printf 'Bearer hunter2' | "$0" secrets set TOKEN
        "$0" agent add --black-box "$1" --header authorization=TOKEN
        "$0" gate --settle 0
        "$0" secrets list
        "$0" secrets remove TOKEN"#;
    let mut session = helpdesk.program("dbus-run-session");
    for folder in ["HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR"] {
        session.env(folder, helpdesk.home());
    }
    session.args([
        "--",
        "sh",
        "-c",
        script,
        env!("CARGO_BIN_EXE_rigorrun"),
        &agent.url,
    ]);
    Ran::of(&mut session)
        .exits(0)
        .prints("in the system keychain")
        .prints("TOKEN  keychain");
    assert_eq!(
        agent.requests()[0].headers["authorization"],
        "Bearer hunter2"
    );
    assert!(!helpdesk.everything_in(".rigorrun").contains("hunter2"));
}

#[test]
fn a_secret_that_comes_back_is_masked_everywhere() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let agent = helpdesk.serve(|ticket| {
        let header = &ticket.request.headers["authorization"];
        let token = header.trim_start_matches("Bearer ");
        ticket.note(header);
        ticket.note(&format!(
            "?auth={} {}",
            header.replace(' ', "%20").replace('/', "%2F"),
            BASE64_STANDARD.encode(token)
        ));
        ticket.desk.mail(&format!("{token}@example.com"), token);
        ticket.desk.call("get_order", json!({ "order_id": token }));
        Reply::json(
            200,
            json!({ "status": "failed", "error": header, "message": { "saw": token } }),
        )
    });
    helpdesk
        .run_with_input(
            &["secrets", "set", "TOKEN"],
            b"\xef\xbb\xbfBearer Hunter2/x\r\n",
        )
        .exits(0);
    helpdesk
        .add(&agent.url, &["--header", "Authorization=TOKEN"])
        .exits(0);
    let ran = helpdesk
        .gate(&["--report", "a.html", "--junit", "a.xml"])
        .exits(1)
        .prints("[secret]");
    assert_eq!(
        agent.requests()[0].headers["authorization"],
        "Bearer Hunter2/x"
    );
    let everything = ran.out + &ran.err + &helpdesk.everything_in("");
    assert!(!everything.to_lowercase().contains("hunter2"));
    assert!(!everything.contains(&BASE64_STANDARD.encode("Hunter2/x")));

    let mut gate = helpdesk.command(&["gate", "--settle", "0"]);
    Ran::of(gate.env("RIGORRUN_SECRET__TOKEN", "Bearer from-ci")).exits(1);
    assert_eq!(
        agent.requests()[1].headers["authorization"],
        "Bearer from-ci"
    );
}

#[test]
fn a_value_typed_where_a_name_belongs_is_not_repeated() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let agent = helpdesk.serve(|_| Reply::says("No."));
    let headers = [
        "authorization=Bearer hunter2",
        "authorization: Bearer hunter2",
        "x-key=sk_test_hunter2",
        "x-key=hunter2",
    ];
    let adds = headers.map(|header| helpdesk.add(&agent.url, &["--header", header]));
    let sets = [&["TOKEN", "hunter2"][..], &["TOKEN=hunter2"]]
        .map(|args| helpdesk.run(&[&["secrets", "set"], args].concat()));
    for ran in adds.into_iter().chain(sets) {
        assert!(!ran.exits(2).err.contains("hunter2"));
    }
    assert!(!helpdesk.everything_in("").contains("hunter2"));
}
