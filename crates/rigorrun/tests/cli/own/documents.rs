//! An OpenAPI document that is given by its address.

use std::sync::Mutex;

use serde_json::json;

use super::PROJECT;
use crate::support::*;

const TOKEN: &str = "token 7d1e5a90c3b2";

/// A Swagger document in two files. `host` is where it says that the API is.
fn serve(host: &'static str, is_private: bool) -> Server {
    Server::start(move |request| {
        let is_let_in = !is_private || request.headers.contains_key("authorization");
        match request.path.as_str() {
            _ if !is_let_in => Reply::new(401, "", ""),
            "/docs/swagger.json" => Reply::json(
                200,
                json!({ "swagger": "2.0", "host": host, "basePath": "/api/v1",
                        "paths": { "/notes": { "$ref": "parts.yaml#/notes" } } }),
            ),
            "/docs/parts.yaml" => Reply::new(
                200,
                "",
                "notes: { get: { $ref: '#/list' } }\nlist: { operationId: listNotes }",
            ),
            "/api/v1/notes" => Reply::json(200, json!([{ "id": 1 }, { "id": 2 }])),
            "/moved" => Reply::new(302, "location: /docs/swagger.json\r\n", ""),
            "/docs" => Reply::new(200, "", "<!doctype html>"),
            _ => Reply::new(404, "", ""),
        }
    })
}

fn init(sandbox: &Sandbox, server: &Server, path: &str, options: &[&str]) -> Ran {
    (sandbox.run_with_input(&["secrets", "set", "TOKEN"], TOKEN.as_bytes())).exits(0);
    let document = format!("{}{path}", server.url);
    let start = ["init", "--id", "own", "--safety", "local", "--yes"];
    let system = ["--openapi", &document, "--header", "authorization=TOKEN"];
    sandbox.run(&[&start[..], &system, options].concat())
}

#[test]
fn init_keeps_a_copy_and_runs_do_not_fetch_it_again() {
    let (sandbox, server) = (Sandbox::new(), serve("", false));
    init(&sandbox, &server, "docs/swagger.json", &[]).exits(0);
    let project = sandbox.read(PROJECT);
    for expected in [
        ".rigorrun/own/openapi.json",
        &format!("{}api/v1", server.url),
        "listNotes",
    ] {
        assert!(project.contains(expected), "{project}");
    }
    let downloads = || {
        let requests = server.requests().into_iter();
        requests.filter(|it| it.path.starts_with("/docs")).count()
    };
    sandbox.run(&["doctor"]).exits(0);
    assert_eq!(downloads(), 2);
    let address = format!("{}docs/swagger.json", server.url);
    sandbox.edit(PROJECT, ".rigorrun/own/openapi.json", &address);
    sandbox.run(&["doctor"]).exits(0);
    assert_eq!(downloads(), 4);
}

#[test]
fn credentials_go_only_to_the_origin_that_the_user_gave_for_the_api() {
    let (api, elsewhere) = (serve("", true), serve("", false));
    let base = ["--base-url", api.url.as_str()];
    (init(&Sandbox::new(), &api, "docs/swagger.json", &[])).refuses(&["--base-url"]);
    init(&Sandbox::new(), &api, "docs/swagger.json", &base).exits(0);
    init(&Sandbox::new(), &elsewhere, "docs/swagger.json", &base).exits(0);
    let mut requests = elsewhere.requests().into_iter();
    assert!(requests.all(|it| !it.headers.contains_key("authorization")));
}

#[test]
fn an_address_that_gives_no_usable_document_is_explained() {
    let server = serve("api.invalid", false);
    for (path, why) in [
        ("docs/swagger.json", "names a server at another address"),
        ("moved", "redirects to"),
        ("docs", "a web page"),
        ("gone", "404"),
    ] {
        let sandbox = Sandbox::new();
        init(&sandbox, &server, path, &[]).refuses(&[why]);
        assert!(!sandbox.path(".rigorrun/own").exists());
    }
}

#[test]
fn a_tool_that_is_taught_as_the_reset_is_saved_under_its_call_s_name() {
    let notes = Mutex::new(vec![json!({ "id": 1, "text": "Old" })]);
    let server = Server::start(move |request| {
        let mut notes = notes.lock().unwrap();
        match (request.method.as_str(), request.path.as_str()) {
            ("POST", "/notes") => notes.push(json!({ "id": 2, "text": "New" })),
            (_, "/swagger.json") => {
                let paths =
                    json!({ "/notes": { "get": {}, "post": {} }, "/reset": { "post": {} } });
                return Reply::json(200, json!({ "swagger": "2.0", "paths": paths }));
            }
            _ => {}
        }
        Reply::json(200, json!(*notes))
    });
    let sandbox = Sandbox::new();
    init(&sandbox, &server, "swagger.json", &[]).exits(0);
    (sandbox.run(&["teach", "start", "--instruction", "Add a note."])).exits(0);
    sandbox.run(&["teach", "call", "POST_notes"]).exits(0);
    (sandbox.run(&["teach", "finish", "--reset", "POST_reset"])).exits(0);
    assert!(sandbox.read(PROJECT).contains("POST /reset"));
}
