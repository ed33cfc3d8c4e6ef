//! No credential is made by `init`, stored in a record, or handed to a child process.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;

#[test]
fn a_changed_rows_secrets_are_in_no_output_and_files_with_rows_are_private() {
    let tables = r#"
        CREATE TABLE people (id KEY, org_id integer REFERENCES orgs, ssn integer, hashed_pin text, key_hash text,
            jwt text, prefs text, shipping text, token_count integer);
        CREATE TABLE api_tokens (token text PRIMARY KEY, org_id integer REFERENCES orgs);
        CREATE TABLE settings (id KEY, org_id integer REFERENCES orgs, name text, value text);
        CREATE TABLE vaults (id integer PRIMARY KEY, secret text);
        INSERT INTO people VALUES (1, 2, 778051120, 'hunter2-pin', 'hunter2-key', 'hunter2-jwt',
            '{"pay": ["sk_live_hunter2hunter2"], "db": "mysql://a:hunter2@db.example/x"}', 'by barge', 4321);
        INSERT INTO api_tokens VALUES ('hunter2-primary', 2);
        INSERT INTO settings VALUES (1, 2, 'smtp.password', 'hunter2-setting');
        INSERT INTO vaults VALUES (1, 'hunter2-unchanged');"#;
    let schema =
        |key| format!("{STORE}{tables}").replace("id KEY", &format!("id {key} PRIMARY KEY"));
    for own in [
        Own::sqlite(&schema("INTEGER")),
        Own::postgres(&schema("serial")),
    ]
    .map(store)
    {
        let checks = "checks: [{ name: odd, that: 'int(after.vaults[0].secret) == 1' }]\n";
        own.write(
            ".rigorrun/own/cases/cancel.yaml",
            format!("{CANCEL}{checks}"),
        );
        let db = own.db.clone();
        let agent = Server::agent(move |_| {
            db.run("UPDATE people SET org_id = 1; DELETE FROM api_tokens; DELETE FROM settings");
            Reply::says("I used hunter2-jwt and hunter2-unchanged.")
        });
        own.add(&agent.url);
        own.write("out/copy.jsonl", "");
        let ran = own
            .gate(&[
                "--record",
                "out/copy.jsonl",
                "--report",
                "out/r.html",
                "--junit",
                "out/j.xml",
            ])
            .exits(1);
        let all = [
            ran.out,
            ran.err,
            own.everything_in(".rigorrun"),
            own.everything_in("out"),
        ]
        .concat();
        for secret in ["hunter2", "778051120"] {
            let found = all
                .find(secret)
                .map(|at| &all[all.floor_char_boundary(at - 100)..at]);
            assert_eq!(found, None);
        }
        assert!(all.contains(r#""shipping":"by barge","token_count":4321"#));
        let runs = std::fs::read_dir(own.path(".rigorrun/own/runs"))
            .unwrap()
            .map(|it| it.unwrap().path());
        let records = runs.filter(|it| it.extension().is_some_and(|it| it == "jsonl"));
        for file in records.chain(["out/copy.jsonl", "out/r.html"].map(|it| own.path(it))) {
            assert_eq!(
                file.metadata().unwrap().permissions().mode() & 0o777,
                0o600,
                "{file:?}"
            );
        }
    }
}

#[test]
fn init_calls_nothing_that_may_give_a_credential() {
    let server = Server::start(|request| match &*request.path {
        "/undocumented" => Reply::json(200, json!({ "token": "hunter2" })),
        _ => Reply::json(200, json!([{ "id": 1 }])),
    });
    let answering =
        |schema| json!({ "200": { "content": { "application/json": { "schema": schema } } } });
    let with_secret = json!({ "properties": { "secret": { "type": "string" } } });
    let document = json!({ "openapi": "3.0.3", "servers": [{ "url": server.url }], "paths": {
        "/admin/runners/registration-token": { "get": { "operationId": "runners" } },
        "/runner": { "get": { "operationId": "getRunnerRegistrationToken" } },
        "/pairing": { "get": { "summary": "Returns a new API key for the caller." } },
        "/bootstrap": { "get": { "responses": answering(with_secret.clone()) } },
        "/orders": { "get": { "summary": "Get the orders that this token may see",
                              "responses": answering(json!({ "items": with_secret })) } },
        "/token-usage": { "get": {} },
        "/undocumented": { "get": {} },
    } });
    let sandbox = Sandbox::new();
    sandbox.write("api.json", document.to_string());
    (sandbox
        .run(&[
            "init",
            "--id",
            "own",
            "--safety",
            "local",
            "--yes",
            "--openapi",
            "api.json",
        ])
        .exits(0))
    .prints(
        "(runners, getRunnerRegistrationToken, GET /pairing and 2 more), since each may hand out",
    );
    let mut called = Vec::from_iter(server.requests().into_iter().map(|it| it.path));
    assert!(!sandbox.read(PROJECT).contains("undocumented"));
    called.sort();
    called.dedup();
    assert_eq!(called, ["/orders", "/token-usage", "/undocumented"]);
}

#[test]
fn init_follows_no_link_to_a_credential() {
    let server = Server::start(|_| {
        let page =
            "<link rel=icon href=data:,><nav><a href=/orders>Orders</a> <a href=/tokens>Access</a>
                    <a href=/developer>API keys</a></nav>";
        Reply::new(200, "content-type: text/html\r\n", page)
    });
    let init = [
        "init",
        "--id",
        "own",
        "--safety",
        "local",
        "--yes",
        "--browser",
        &server.url,
    ];
    Sandbox::new()
        .run(&init)
        .exits(0)
        .prints("Not opened: /developer");
    let opened =
        std::collections::BTreeSet::from_iter(server.requests().into_iter().map(|it| it.path));
    assert_eq!(Vec::from_iter(opened), ["/", "/orders"]);
}

#[test]
fn no_child_process_gets_our_secrets() {
    let own = sqlite_store();
    own.append("reset: { command: [./child, reset] }\n");
    for (name, label) in [
        ("child", "$1"),
        ("browser", "browser"),
        ("chromium", "chromium"),
        ("bin/npm", "npm"),
    ] {
        let file = own.path("").join("env-");
        own.write(
            name,
            format!(
                "#!/bin/sh\nf=\"{}{label}\"; env > \"$f.tmp\" && mv \"$f.tmp\" \"$f\"\n",
                file.display()
            ),
        );
        std::fs::set_permissions(own.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let command = |args: &[&str]| {
        let mut command = own.command(args);
        let secrets = [
            "RIGORRUN_SECRET__A",
            "RIGORRUN_DRIVE_KEY",
            "STRIPE_TEST_KEY",
        ];
        command
            .envs(secrets.map(|name| (name, "hunter2")))
            .env("MODEL_KEY", "theirs");
        command.env(
            "PATH",
            format!(
                "{}:{}",
                own.path("bin").display(),
                std::env::var("PATH").unwrap()
            ),
        );
        command
            .env("BROWSER", own.path("browser"))
            .env("HOME", own.path(""));
        command.env("RIGORRUN_CHROMIUM", own.path("chromium"));
        command
    };
    let _agent = own.agent(|_| String::new());
    let app = Server::start(|_| Reply::new(200, "", ""));
    let init = ["init", "--id", "other", "--safety", "local", "--yes"];
    for args in [
        &[&init[..], &["--", "./child", "mcp"]].concat()[..],
        &[&init[..], &["--browser", &app.url]].concat(),
        &[
            "agent", "add", "--name", "program", "--", "./child", "agent",
        ],
        &["run", "--agent", "bot", "--settle", "0"],
        &["doctor"],
    ] {
        Ran::of(&mut command(args));
    }
    let _interface = Service::start(&mut command(&["open", "--port", "0"]));
    wait_until(|| own.path("env-browser").exists());
    for child in ["mcp", "chromium", "agent", "reset", "npm", "browser"] {
        assert!(
            own.path(&format!("env-{child}")).exists(),
            "{child} did not start"
        );
        let variables = own.read(&format!("env-{child}"));
        assert!(
            variables.contains("MODEL_KEY=theirs") && !variables.contains("hunter2"),
            "{child}"
        );
    }
}
