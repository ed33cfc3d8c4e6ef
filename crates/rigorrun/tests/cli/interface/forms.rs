//! The systems and agents that no walk connects.

use std::process::Command;

use serde_json::json;

use super::{Interface, value_after};
use crate::support::*;

#[test]
fn a_postgres_address_becomes_a_secret_only_with_its_project() {
    let server = std::env::var("RIGORRUN_TEST_POSTGRES").expect("run the tests with scripts/test");
    let (mut url, name) = (
        reqwest::Url::parse(&server).unwrap(),
        format!("interface_{}", std::process::id()),
    );
    url.set_path(&name);
    let psql =
        |sql: &str, url: &str| Ran::of(Command::new("psql").args(["-qX", "-c", sql, url])).exits(0);
    psql(&format!("CREATE DATABASE {name}"), &server);
    psql(
        &std::fs::read_to_string(repository().join("examples/shop/shop.sql")).unwrap(),
        url.as_str(),
    );
    check_connecting(&url, "postgres", "database-url");
}

#[test]
fn a_mysql_address_becomes_a_secret_only_with_its_project() {
    let url = mysql::create(&mysql::shop());
    check_connecting(&url.parse().unwrap(), "mysql", "mysql-url");
}

fn check_connecting(url: &reqwest::Url, database: &str, field: &str) {
    let sandbox = Sandbox::new();
    let ui = Interface::open(&sandbox);
    let secrets = || sandbox.run(&["secrets", "list"]).exits(0).out;

    let fields = [
        ("name", "shop"),
        ("safety", "local"),
        ("database", database),
        (field, url.as_str()),
    ];
    let mut pages = ui.post("/new/database", &fields).unwrap();
    assert!(pages.contains("organizations") && secrets().is_empty());
    assert!(!sandbox.path(".rigorrun").exists());
    assert_eq!(
        ui.post("/new/database/create", &fields).unwrap(),
        "/projects/shop/cases"
    );
    assert_eq!(secrets(), "SHOP_DB_URL  file\n");
    for page in ["system", "system/tables", "cases/tenants"] {
        pages += &ui.page(&format!("/projects/shop/{page}"));
    }
    assert!(pages.contains("Alder Kitchenware (1)"));
    assert!(!(pages + &sandbox.everything_in(".rigorrun")).contains(url.password().unwrap()));
}

#[test]
fn an_api_is_read_with_its_credential_and_not_called_on_production() {
    let api = Server::start(|request| match request.headers.get("x-api-key") {
        Some(key) if key == "correct-horse" => Reply::json(200, json!([{ "id": "w1" }])),
        _ => Reply::new(401, "", ""),
    });
    let sandbox = Sandbox::new();
    let paths = json!({ "/wallets": { "get": { "operationId": "listWallets" }, "post": { "operationId": "open" } } });
    sandbox.write(
        "api.json",
        json!({ "openapi": "3.0.3", "paths": paths }).to_string(),
    );
    let ui = Interface::open(&sandbox);
    let fields = [
        ("name", " pay "),
        ("safety", "production"),
        ("document", "api.json"),
        ("base-url", &api.url),
        ("header", "X-API-Key:"),
        ("header-value", "correct-horse"),
    ];
    ui.post("/new/openapi/create", &fields).unwrap();
    assert!(ui.page("/projects/pay/system/tables").contains("wallets"));
    ui.post("/projects/pay/teach", &[("instruction", "Open a wallet.")])
        .unwrap();
    let open = value_after(&ui.page("/projects/pay/teach"), "<form", "demonstration");
    let refusal = ui
        .post(
            "/projects/pay/teach/tools",
            &[("tool", "open"), ("demonstration", &open)],
        )
        .unwrap_err();
    assert!(refusal.contains("production"), "{refusal}");
    assert!(api.requests().iter().all(|it| it.method == "GET"));

    ui.post("/projects/pay/teach/abandon", &[("demonstration", &open)])
        .unwrap();
    sandbox
        .run(&["teach", "finish"])
        .refuses(&["no demonstration is open"]);
}

#[test]
fn a_document_s_address_and_an_http_sink_are_connected() {
    let api = Server::start(|request| match request.path.as_str() {
        "/swagger.json" => {
            let paths = json!({ "/wallets": { "get": { "operationId": "listWallets" } } });
            Reply::json(200, json!({ "swagger": "2.0", "paths": paths }))
        }
        _ => Reply::json(200, json!([{ "id": "w1" }])),
    });
    let (sandbox, port) = (Sandbox::new(), spare_port());
    let ui = Interface::open(&sandbox);
    assert!(ui.page("/new/openapi").contains("http-sink-port"));
    let document = format!("{}swagger.json", api.url);
    let fields = [
        ("name", "pay"),
        ("safety", "local"),
        ("document", &document),
        ("http-sink-port", &port),
    ];
    assert!(
        ui.post("/new/openapi", &fields)
            .unwrap()
            .contains("requests")
    );
    ui.post("/new/openapi/create", &fields).unwrap();
    assert!(sandbox.path(".rigorrun/pay/openapi.json").exists());
    let tables = ui.page("/projects/pay/system/tables");
    assert!(
        tables.contains("wallets") && tables.contains("requests"),
        "{tables}"
    );
    let system = ui.page("/projects/pay/system");
    assert!(
        system.contains(&format!("http://127.0.0.1:{port}")),
        "{system}"
    );
}

#[test]
fn each_way_to_connect_an_agent_writes_what_the_command_line_reads() {
    let desk = Helpdesk::with(&["other_org_order"]);
    let ui = Interface::open(&desk);
    let server = Server::start(|_| {
        let choice = json!({ "message": { "content": "No." }, "finish_reason": "stop" });
        Reply::json(200, json!({ "ok": true, "choices": [choice] }))
    });
    let add = |fields: &[(&str, &str)]| ui.post("/projects/helpdesk/agents", fields);
    let chat = [
        ("name", "chat"),
        ("address", &server.url),
        ("format", "openai-chat"),
        ("target", "gpt"),
        ("more", "settleQuietMs: 10"),
    ];
    let preview = ui.post("/projects/helpdesk/agents/preview", &chat).unwrap();
    assert!(preview.contains("&quot;model&quot;: &quot;gpt&quot;") && server.requests().is_empty());
    add(&chat).unwrap();
    add(&[
        ("way", "http"),
        ("name", "http"),
        ("address", &server.url),
        ("token", SERVICE),
    ])
    .unwrap();
    add(&[
        ("way", "model"),
        ("name", "model"),
        ("model", "m"),
        ("base-url", &server.url),
        ("key", "correct-horse"),
    ])
    .unwrap();
    let typo = add(&[
        ("name", "typo"),
        ("address", &server.url),
        ("more", "claimPth: x"),
    ]);
    assert!(typo.unwrap_err().contains("claimPth"));

    let listed = desk.run(&["agent", "list", "--json"]).exits(0).json();
    assert_eq!(
        Vec::from_iter(items(&listed["agents"]).map(|it| text(&it["kind"]))),
        ["blackBox", "http", "model"]
    );
    assert!(
        desk.read(".rigorrun/helpdesk/project.yaml")
            .contains("settleQuietMs: 10")
    );
    ui.post("/projects/helpdesk/agents/probe", &[("name", "http")])
        .unwrap();

    ui.post(
        "/projects/helpdesk/run",
        &[("agent", "chat"), ("attempts", "2"), ("variants", "1")],
    )
    .unwrap();
    let result = ui.outcome("helpdesk");
    assert!(result.contains("2 of 2 cases") && !result.contains("--drive-port"));

    desk.write(".rigorrun/helpdesk/cases/bad.yaml", "id: [");
    let page = ui.page("/projects/helpdesk/run");
    assert!(page.contains("bad.yaml:1") && page.contains("/projects/helpdesk/runs"));
}

#[test]
fn a_run_that_cannot_be_made_says_why() {
    let sandbox = Sandbox::new();
    let ui = Interface::open(&sandbox);
    ui.post("/packs/stripe", &[("place", "twin")]).unwrap();
    assert!(
        ui.post("/packs/stripe", &[("place", "twin")])
            .unwrap_err()
            .contains("here already")
    );
    assert!(ui.page("/projects/stripe/run").contains("No agent yet"));
    let agent = "agents: [{ name: bot, blackBox: { endpoint: 'http://127.0.0.1/', headers: { authorization: BOT_KEY } } }]";
    sandbox.write("agent.yaml", agent);
    sandbox.run(&["setup", "agent.yaml"]).exits(0);

    assert!(
        ui.post("/projects/stripe/run", &[("attempts", "0")])
            .is_err()
    );
    ui.post("/projects/stripe/run", &[]).unwrap();
    let page = ui.outcome("stripe");
    assert!(
        page.contains("could not be made") && page.contains("BOT_KEY is not set"),
        "{page}"
    );
    assert!(
        ui.page("/projects/stripe/system")
            .contains("Not set on this machine")
    );
}

#[test]
fn advice_names_fields_and_no_option_of_the_command_line() {
    let sandbox = Sandbox::new();
    let schema = std::fs::read_to_string(repository().join("examples/shop/shop.sql")).unwrap();
    let db = rusqlite::Connection::open(sandbox.path("shop.db")).unwrap();
    db.execute_batch(&schema).unwrap();
    let document = json!({ "openapi": "3.0.0", "info": {}, "paths": {} });
    sandbox.write("api.json", document.to_string());
    let agent = Server::start(|request| match request.path.as_str() {
        "/locked" => Reply::new(401, "", ""),
        _ => Reply::json(200, json!({})),
    });
    let (ui, locked) = (Interface::open(&sandbox), format!("{}locked", agent.url));
    let advises = |path: &str, fields: &[(&str, &str)], words: &str| {
        let shown = ui.post(path, fields).unwrap_or_else(|problem| problem);
        assert!(shown.contains(words) && !shown.contains("--"), "{shown}");
    };
    let shop = [("name", "shop"), ("safety", "local"), ("file", "shop.db")];
    ui.post("/new/database/create", &shop).unwrap();
    advises("/new/database", &shop, "“Project name”");
    let api = [
        ("name", "api"),
        ("safety", "local"),
        ("document", "api.json"),
    ];
    advises("/new/openapi", &api, "The API's address");

    for (form, name, value, words) in [
        ("teach", "inputs", "amount", "“Ticket inputs”"),
        ("teach", "inputs", "a=1\na=2", "given twice"),
        ("cases/boundary", "other-tenant", "1", "acts for"),
        ("cases/boundary", "most-cases", "1", "“Maximum cases”"),
        ("cases/boundary", "threats", "rase", "“Threats”"),
        ("agents", "address", &locked, "“Header value”"),
        ("agents", "address", &agent.url, "“Request format”"),
        (
            "agents",
            "address",
            "https://agent.invalid/",
            "“Allowed host”</span> set to <code>agent.invalid</code>",
        ),
    ] {
        let rest = [("name", "a"), ("tenant", "1"), ("instruction", "Do.")];
        let fields = [&[(name, value)], &rest[..]].concat();
        advises(&format!("/projects/shop/{form}"), &fields, words);
    }
}

#[test]
fn an_error_in_a_file_shows_its_line_as_text_and_without_secrets() {
    let sandbox = Sandbox::new();
    sandbox.run(&["helpdesk", "init"]).exits(0);
    let case = "{ id: <b>--max-cases sk_live_hunter2, titel: a }";
    sandbox.write(".rigorrun/helpdesk/cases/bad.yaml", case);
    let page = Interface::open(&sandbox).page("/projects/helpdesk/cases");
    let line = "bad.yaml:1</code></p><pre>{ id: &lt;b&gt;--max-cases ***, <mark>titel: a }</mark>";
    assert!(page.contains(line), "{page}");
}

#[test]
fn the_agent_form_takes_a_method_a_format_and_certificates() {
    let desk = Helpdesk::with(&["other_org_order"]);
    let (ui, server) = (
        Interface::open(&desk),
        Server::start(|_| Reply::says("No.")),
    );
    let add = |fields: &[(&str, &str)]| ui.post("/projects/helpdesk/agents", fields);
    let mut openssl = desk.program("openssl");
    openssl.args(
        "req -x509 -nodes -newkey ed25519 -subj /CN=me -keyout me.key -out me.pem".split(' '),
    );
    Ran::of(&mut openssl).exits(0);
    // A password field drops line breaks.
    let key = desk.read("me.key").replace('\n', "");
    let mut fields = vec![
        ("name", "form"),
        ("address", &server.url),
        ("format", "template"),
        ("template", r#"{"q": "{{task.text}}"}"#),
        ("http-method", "PUT"),
        ("body-format", "form"),
        ("later-header", "x-chat={{caseId}}"),
        ("ca-file", "me.pem"),
        ("client-cert", "me.pem"),
    ];
    let preview = ui
        .post("/projects/helpdesk/agents/preview", &fields)
        .unwrap();
    for part in ["PUT ", "x-www-form-urlencoded", "x-chat: case_"] {
        assert!(preview.contains(part), "{preview}");
    }
    assert!(
        add(&fields)
            .unwrap_err()
            .contains(r#"data-field="client-key""#)
    );
    fields.push(("client-key", &key));
    add(&fields).unwrap();
    let address = server.url.clone() + "?q={{task.text}}";
    add(&[
        ("name", "get"),
        ("address", &address),
        ("format", "address"),
    ])
    .unwrap();

    let project: serde_json::Value = serde_saphyr::from_str(&desk.read(Helpdesk::PROJECT)).unwrap();
    let [form, get] = [0, 1].map(|it| &project["agents"][it]["blackBox"]);
    assert_eq!(
        form["tls"],
        json!({ "caFile": "me.pem", "clientCert": "me.pem", "clientKey": "FORM_CLIENT_KEY" })
    );
    assert_eq!(
        [&form["method"], &form["bodyFormat"], &get["method"]],
        ["PUT", "form", "GET"]
    );
    assert!(
        ui.page("/projects/helpdesk/system")
            .contains("FORM_CLIENT_KEY")
    );
}
