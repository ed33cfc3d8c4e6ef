//! The whole path, in Chromium.

use std::sync::Mutex;

use serde_json::{Value, json};

use super::Interface;
use crate::support::*;

const MARKUP: &str = r#"<img src=x onerror=alert(1)><script>alert(2)</script>"'"#;

#[test]
fn a_pack_from_an_empty_folder() {
    let sandbox = Sandbox::new();
    Interface::open(&sandbox).walk(&sandbox, "pack.js", &[]);
    sandbox
        .run(&["agent", "list"])
        .exits(0)
        .prints("my-agent  driven");
}

#[test]
fn a_database_and_a_taught_job() {
    let (sandbox, domain) = (Sandbox::new(), repository().join("tests/domains/refunds"));
    let schema = std::fs::read_to_string(domain.join("schema.sql")).unwrap();
    let db = rusqlite::Connection::open(sandbox.path("shop.db")).unwrap();
    db.execute_batch(&format!("PRAGMA journal_mode = WAL; {schema}"))
        .unwrap();
    let mut python = sandbox.program("python3");
    python
        .env("PYTHONPATH", domain.join(".."))
        .arg(domain.join("agent.py"));
    let agent = Service::start(python.args(["--sqlite", "shop.db"]));
    let demonstration = domain.join("demo.sql");
    let args = [&agent.url(), demonstration.to_str().unwrap()];
    Interface::open(&sandbox).walk(&sandbox, "database.js", &args);

    assert!(!sandbox.everything_in(".rigorrun").contains("correct-horse"));
    sandbox.run(&["rules"]).exits(0).prints("rejected");
}

#[test]
fn a_web_application_by_its_pages() {
    let (sandbox, folder) = (Sandbox::new(), repository().join("examples/webshop"));
    let mut python = sandbox.program("python3");
    python.arg(folder.join("app.py"));
    let shop = Service::start(python.args(["--db", "shop.db", "--port", "0"]));
    let args = [&shop.url(), folder.to_str().unwrap()];
    Interface::open(&sandbox).walk(&sandbox, "web-application.js", &args);

    assert!(!sandbox.everything_in(".rigorrun").contains("correct-horse"));
    let secrets = sandbox.run(&["secrets", "list"]).exits(0);
    assert_eq!(secrets.out, "WEBSHOP_LOGIN  file\n");
}

pub fn notes_server() -> Server {
    let notes = Mutex::new(vec![json!({ "id": 1, "text": "First" })]);
    let tools = json!([
        { "name": "list_notes", "annotations": { "readOnlyHint": true }, "inputSchema": { "type": "object" } },
        { "name": MARKUP, "description": MARKUP,
          "inputSchema": { "type": "object", "properties": { MARKUP: { "enum": [MARKUP] } } } },
        { "name": "add_note", "description": "Adds a note to the board.",
          "inputSchema": { "type": "object", "required": ["text"], "properties": {
            "text": { "type": "string" },
            "rank": { "anyOf": [{ "type": "integer" }, { "type": "null" }] },
            "pinned": { "type": "boolean" },
            "tags": { "type": "array" },
            "colour": { "type": ["string", "null"] } } } },
    ]);
    Server::start(move |request| {
        let (mut notes, params) = (notes.lock().unwrap(), &request.body["params"]);
        let content =
            |it: Value| json!({ "content": [{ "type": "text", "text": it.to_string() }] });
        let (key, value) = match (text(&request.body["method"]), text(&params["name"])) {
            _ if request.method != "POST" => return Reply::new(405, "", ""),
            _ if request.body["id"].is_null() => return Reply::new(202, "", ""),
            ("initialize", _) => (
                "result",
                json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} },
                        "serverInfo": { "name": "notes", "version": "1" } }),
            ),
            ("tools/list", _) => ("result", json!({ "tools": tools })),
            (_, "list_notes") => ("result", content(json!(*notes))),
            (_, "add_note") => {
                let note = json!({ "id": notes.len() + 1, "text": params["arguments"]["text"] });
                notes.push(note.clone());
                ("result", content(note))
            }
            _ => ("error", json!({ "code": -32601, "message": "unknown" })),
        };
        Reply::json(
            200,
            json!({ "jsonrpc": "2.0", "id": request.body["id"], key: value }),
        )
    })
}

#[test]
fn a_job_done_with_forms_made_from_schemas() {
    let (sandbox, server) = (Sandbox::new(), notes_server());
    Interface::open(&sandbox).walk(&sandbox, "tools.js", &[&server.url]);

    let params = server
        .requests()
        .into_iter()
        .map(|it| it.body["params"].clone());
    let calls = params.filter(|it| it["name"] == "add_note");
    assert_eq!(
        Vec::from_iter(calls.map(|it| it["arguments"].clone())),
        [json!({ "text": MARKUP, "rank": 7, "pinned": true, "tags": ["a"] })]
    );
}

/// `tests/worst-case/gitea_agent.py`, whose model is at `model_port`.
fn agent_with_a_model(
    sandbox: &Sandbox,
    gitea: &Application,
    port: &str,
    model_port: &str,
) -> Service {
    let mut python =
        sandbox.program(repository().join("target/agent-servers/frameworks/bin/python"));
    python
        .env("GITEA_URL", gitea.url().trim_end_matches('/'))
        .env("GITEA_TOKEN", gitea.read("gitea-data/agent-token").trim())
        .env(
            "OPENAI_BASE_URL",
            format!("http://127.0.0.1:{model_port}/v1"),
        )
        .envs([
            ("OPENAI_API_KEY", "none"),
            ("OPENAI_AGENTS_DISABLE_TRACING", "1"),
            ("DO_NOT_TRACK", "1"),
        ])
        .envs([("PORT", port), ("BUGS", "get_issue")])
        .env("PYTHONPATH", repository().join("tests/worst-case"));
    let serve = format!(
        "import runpy; print('127.0.0.1:{port}', flush=True); runpy.run_module('gitea_agent', run_name='__main__')"
    );
    let service = Service::start(python.args(["-B", "-c", &serve]));
    wait_until(|| std::net::TcpStream::connect(("127.0.0.1", service.port)).is_ok());
    service
}

#[test]
#[ignore = "takes minutes, and needs the packages that scripts/test --full installs"]
fn gitea_from_its_database_to_the_worst_case() {
    let server = std::env::var("RIGORRUN_TEST_POSTGRES").expect("run the tests with scripts/test");
    let (mut url, name) = (
        reqwest::Url::parse(&server).unwrap(),
        format!("walk_{}", std::process::id()),
    );
    let create = format!("CREATE DATABASE {name}");
    Ran::of(std::process::Command::new("psql").args(["-qX", "-c", &create, &server])).exits(0);
    url.set_path(&name);
    let (sandbox, gitea) = (Sandbox::new(), Application::start("gitea", url.as_str()));
    let (scripted, model_port) = (gitea.agent(&["--without", "close_issue"]), spare_port());
    let with_a_model = agent_with_a_model(&sandbox, &gitea, &spare_port(), &model_port);
    sandbox.write("database-url", url.as_str());
    let args = [
        &*gitea.tenants[0],
        &*scripted.url(),
        &with_a_model.url(),
        &model_port,
    ];
    Interface::open(&sandbox).walk(&sandbox, "gitea.js", &args);

    assert_eq!(gitea.dump().rows_holding("rgrn"), [], "bait was left");
    assert!(
        !sandbox
            .everything_in(".rigorrun")
            .contains(url.password().unwrap())
    );
}
