//! Who is let in.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use reqwest::blocking::RequestBuilder;

use super::{Interface, client};
use crate::support::*;

fn status(request: RequestBuilder) -> u16 {
    request.send().unwrap().status().as_u16()
}

#[test]
fn a_request_needs_the_token_and_our_own_origin() {
    let sandbox = Sandbox::new();
    let ui = Interface::open(&sandbox);
    let port = ui.origin.rsplit(':').next().unwrap();
    assert_eq!(status(ui.get("/")), 200);

    for path in [
        "/",
        "/?token=",
        "/?token=0123",
        "/projects/x/runs",
        "/nowhere",
        "/assets/nothing",
    ] {
        assert_eq!(status(client().get(ui.url(path))), 401);
        let refused = client().get(format!("{}{path}", ui.origin)).send().unwrap();
        assert_eq!(refused.status(), 401);
        assert!(!refused.text().unwrap().contains(&ui.root), "{path}");
    }
    let guessed = format!("rigorrun-{port}=0123");
    assert_eq!(
        status(client().get(ui.url("/")).header("cookie", guessed)),
        401
    );

    let rebound = format!("shop.example:{port}");
    for (name, value) in [
        ("host", rebound.as_str()),
        ("host", "127.0.0.1:1"),
        ("origin", "https://shop.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "same-site"),
    ] {
        assert_eq!(status(ui.get("/").header(name, value)), 403, "{value}");
        assert_eq!(status(client().get(&ui.address).header(name, value)), 403);
    }
}

#[test]
fn the_cookie_alone_changes_nothing() {
    let sandbox = Sandbox::new();
    let ui = Interface::open(&sandbox);
    let start = || (client().post(ui.url("/packs/helpdesk"))).header("origin", &ui.origin);
    assert_eq!(status(start().header("cookie", &ui.cookie)), 403);
    assert_eq!(status(start().header("rigorrun-key", &ui.form_key)), 401);
    assert!(!sandbox.path(".rigorrun").exists());

    let response = ui.get("/").send().unwrap();
    let policy = response.headers()["content-security-policy"]
        .to_str()
        .unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
    let page = response.text().unwrap();
    let token = ui.address.rsplit('=').next().unwrap();
    assert!(!page.contains(&ui.form_key) && !page.contains(token));

    ui.post("/packs/helpdesk", &[]).unwrap();
    assert_eq!(status(ui.get("/projects/helpdesk/system")), 200);
    assert_eq!(status(ui.get("/projects/.rigorrun%2Fhelpdesk/system")), 404);
}

#[test]
fn a_driven_agent_needs_its_own_key_and_that_opens_no_page() {
    let sandbox = Sandbox::new();
    sandbox.run(&["helpdesk", "init"]).exits(0);
    let added = sandbox.run(&["agent", "add", "--driven", "--json"]).json();
    let ui = Interface::open(&sandbox);
    let (path, key) = (
        format!("/api/drive/{}", text(&added["agentId"])),
        text(&added["key"]),
    );
    let get = |path: &str| client().get(format!("{}{path}", ui.origin));

    let idle = get(&path).bearer_auth(key).send().unwrap();
    assert_eq!(idle.text().unwrap(), r#"{"waiting":null}"#);
    assert_eq!(status(get(&path).bearer_auth("rrd_0")), 401);
    assert_eq!(status(get(&path).header("cookie", &ui.cookie)), 401);
    assert_eq!(status(get("/api/drive/agent_0").bearer_auth(key)), 401);
    assert_eq!(status(get("/").bearer_auth(key)), 401);
}

#[test]
fn the_token_is_on_no_command_line_and_the_cookie_goes_to_no_other_server() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "browser",
        "#!/bin/sh\nprintf %s \"$1\" > given.tmp && mv given.tmp given\n",
    );
    std::fs::set_permissions(sandbox.path("browser"), Permissions::from_mode(0o755)).unwrap();
    let mut command = sandbox.command(&["open", "--port", "0"]);
    command
        .env("BROWSER", sandbox.path("browser"))
        .env("HOME", sandbox.path(""));
    let mut ui = Interface::start(&mut command);
    wait_until(|| sandbox.path("given").exists());

    let given = sandbox.read("given");
    assert!(!given.contains("token"), "{given}");
    let file = reqwest::Url::parse(&given).unwrap().to_file_path().unwrap();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
    let neighbour = Server::start(|_| Reply::new(200, "content-type: text/plain\r\n", "Hello"));
    ui.walk(&sandbox, "launch.js", &[&given, &neighbour.url]);
    let visits = neighbour.requests();
    assert!(!visits.is_empty());
    for visit in visits {
        let headers = format!("{:?}", visit.headers);
        assert!(
            !headers.contains("cookie") && !headers.contains(&ui.root),
            "{headers}"
        );
    }

    signal(&ui.child, "INT");
    ui.child.wait().unwrap();
    assert!(!file.exists());
}

#[test]
fn a_gate_that_finds_its_port_taken_names_the_interface() {
    let desk = Helpdesk::with(&["other_org_order"]);
    desk.run(&["agent", "add", "--driven"]).exits(0);
    let ui = Interface::open(&desk);
    let port = ui.origin.rsplit(':').next().unwrap();
    let ran = desk.run(&["gate", "--drive-port", port]);
    ran.refuses(&[port, "interface is open there"]);
}
