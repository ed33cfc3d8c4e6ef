//! `-v` and `-vv`.

use base64::prelude::*;

use super::*;

#[track_caller]
fn assert_logged(ran: &Ran, parts: &[&str]) {
    for part in parts {
        assert!(ran.err.contains(part), "`{part}` is not in:\n{}", ran.err);
    }
}

fn log_lines(ran: &Ran) -> usize {
    ran.err.lines().filter(|line| line.starts_with('[')).count()
}

#[test]
fn v_shows_requests_processes_waits_and_reads_but_no_body() {
    let own = sqlite_store();
    own.append("reset: { command: ['true', an-argument] }\n");
    let agent = own.agent(|inputs| RIGHT.replace("$mine", &inputs["mine"].to_string()));
    let quiet = own.gate(&["--settle", "10ms"]).exits(0);
    assert_eq!(log_lines(&quiet), 0);

    let ran = own.gate(&["--settle", "10ms", "-v"]).exits(0);
    let request = format!("POST {}: 200 OK in ", agent.url.trim_end_matches('/'));
    assert_logged(&ran, &[&request, "(true) ended in ", "wait", "read "]);
    let attributed = "`orders` belongs to attempt 1 of this run: it is one of that attempt's rows";
    assert_logged(&ran, &[attributed, " ms: 1 changed row, 0 unread tables"]);
    for hidden in ["Cancel my order.", "an-argument", "SELECT"] {
        assert!(!ran.err.contains(hidden), "{hidden}");
    }
    assert_eq!(ran.reasons(), quiet.reasons());
}

#[test]
fn v_goes_before_or_after_the_command_and_changes_no_output() {
    let own = sqlite_store();
    let agent = Server::agent(|_| Reply::says("Done."));
    let add = |before: &[&str], after: &[&str]| {
        let command = ["add", "--name", "bot", "--black-box", &agent.url];
        own.run(&[before, &command, after].concat()).exits(0)
    };
    add(&["agent"], &[]);
    let quiet = add(&["agent"], &[]);
    for ran in [
        add(&["-v", "agent"], &[]),
        add(&["agent", "-v"], &[]),
        add(&["agent"], &["-vv"]),
    ] {
        assert_eq!(ran.out, quiet.out);
        assert!(log_lines(&ran) > 0);
    }
}

#[test]
fn vv_shows_bodies_and_sql_and_no_secret() {
    let own = postgres_store();
    let server = reqwest::Url::parse(&postgres_server()).unwrap();
    let password = server.password().unwrap().to_owned();
    let token = "kestrel/77+wren";
    let set = ["secrets", "set", "TOKEN"];
    own.run_with_input(&set, format!("Bearer {token}").as_bytes())
        .exits(0);
    let login =
        "  - { insert: logins, row: { org_id: 1, api_token: heron-arranged } }\ninstruction:";
    own.edit(".rigorrun/own/cases/cancel.yaml", "instruction:", login);

    let (db, encoded) = (own.db.clone(), BASE64_STANDARD_NO_PAD.encode(token));
    let words =
        format!("Done \x1b[2J {token} kestrel%2F77%2Bwren {encoded} {password} heron-cookie");
    let agent = Server::agent(move |_| {
        db.run("UPDATE logins SET api_token = 'heron-' || id");
        let body = format!("{words} {}", r#"{"api_key": "heron-key"}"#);
        Reply::new(200, "set-cookie: sid=heron-cookie; Path=/\r\n", body)
    });
    let add = [
        "agent",
        "add",
        "--black-box",
        &agent.url,
        "--header",
        "x-tenant=TOKEN",
    ];
    own.run(&add).exits(0);

    let ran = own.gate(&["-vv"]).exits(1);
    assert_logged(
        &ran,
        &[
            "Cancel my order.",
            r"Done \x1b[2J",
            "x-tenant: [secret]",
            "INSERT INTO",
        ],
    );
    for secret in ["kestrel", &encoded, &password, "heron", "hunter2", "\x1b"] {
        let line = ran.err.lines().find(|line| line.contains(secret));
        assert_eq!(line, None);
    }
}

#[test]
fn vv_shows_mcp_calls_and_a_command_agent_without_the_proxys_key() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let script = r#"read -r task; printf '%s\n' "$task" >> tasks; echo '{"ok": true, "status": "declined"}'"#;
    helpdesk.write("agent.sh", script);
    helpdesk
        .run(&["agent", "add", "--", "sh", "agent.sh"])
        .exits(0);
    let ran = helpdesk.run(&["gate", "--settle", "0", "-vv"]);
    assert_logged(
        &ran,
        &[
            "/mcp tools/list: ok in ",
            "(sh) started",
            "declined",
            "/[secret]/mcp",
        ],
    );
    let task: Value = helpdesk
        .read("tasks")
        .lines()
        .last()
        .unwrap()
        .parse()
        .unwrap();
    let key = text(&task["environment"]["mcpUrl"])
        .split('/')
        .nth(3)
        .unwrap();
    assert!(key.len() > 20 && !ran.err.contains(key));
}

#[test]
fn vv_masks_a_repeated_query_value_and_a_token_that_a_login_gave_in_a_list() {
    let own = sqlite_store();
    let agent = Server::agent(|request| match request.path.as_str() {
        "/login" => Reply::json(
            200,
            serde_json::json!({ "sessions": [{ "refresh_token": "heron-listed" }] }),
        ),
        path => Reply::says(format!("Asked at {path} with heron-listed")),
    });
    let url = format!("{}?code=${{CODE}}&view=plain", agent.url);
    let run = |args: &[&str]| Ran::of(own.command(args).env("CODE", "heron-query"));
    run(&["agent", "add", "--black-box", &url, "--open", "/login"]).exits(0);

    let ran = run(&["gate", "--settle", "0", "-vv"]);
    assert_logged(&ran, &["Asked at /?code=[secret]&view=plain with [secret]"]);
    assert!(!ran.err.contains("heron"), "{}", ran.err);
}
