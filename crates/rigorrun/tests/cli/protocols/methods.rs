//! Tickets in an address or a form, conversations in a header, and forced gzip, on Starlette.

use serde_json::json;

use super::script::Script;
use super::*;

const TEMPLATE: &str = r#"{"q": "{{task.text}}"}"#;

fn served() -> (Helpdesk, Server, Service) {
    let helpdesk = scripted_helpdesk();
    let script = Script::new(&helpdesk).serve();
    let service = starlette(helpdesk.program("python3"), &script, json!({}));
    (helpdesk, script, service)
}

#[test]
fn each_way_of_sending_a_ticket_works() {
    let (helpdesk, _script, service) = served();
    let with_id = |more: &[&'static str]| [&["--body-template", TEMPLATE_WITH_ID], more].concat();
    let by_header = |header| {
        vec![
            "--body-template",
            TEMPLATE,
            "--method=put",
            "--later-header",
            header,
        ]
    };
    for (path, options) in [
        ("ask?q={{task.text}}&id={{caseId}}", vec!["--method", "GET"]),
        ("form/urlencoded", with_id(&["--body-format", "form"])),
        ("form/multipart", with_id(&["--body-format", "multipart"])),
        ("session", by_header("x-session-id={{header.x-session-id}}")),
        ("session", by_header("x-session-id={{caseId}}")),
        ("json?gzip", with_id(&[])),
        ("lines?gzip", with_id(&[])),
    ] {
        works_and_is_caught(&helpdesk, &(service.url() + path), &options);
    }
    let session = regex::Regex::new("session-[0-9a-f]{32}").unwrap();
    assert!(!session.is_match(&helpdesk.everything_in(".rigorrun")));

    let document = service.url() + "openapi.json?gzip";
    let init = [
        "init",
        "--id=api",
        "--safety=local",
        "--yes",
        "--openapi",
        &document,
    ];
    helpdesk.run(&init).exits(0);
}

#[test]
fn a_refused_probe_names_the_method_the_format_or_the_redirects_target() {
    let (helpdesk, script, service) = served();
    let add = |path: &str, options: &[&str]| helpdesk.add(&(service.url() + path), options);
    let template = ["--body-template", TEMPLATE];
    add("ask?q={{task.text}}", &template).refuses(&["405", "--method GET"]);
    add("session", &template).refuses(&["405", "--method PUT"]);
    add("json?q={{task.text}}", &["--method=GET"]).refuses(&["by GET", "--method POST"]);
    add("none?q={{task.text}}", &["--method=GET"]).refuses(&["404", "by GET"]);
    add("form/multipart", &template).refuses(&["415", "--body-format"]);
    let target = format!("to {}json,", service.url());
    let moved = add("json/?team=blue", &template).refuses(&[&target]);
    assert!(!moved.err.contains("blue"));
    add("ask?q={{task.text}}&id=1", &["--method=GET"]).exits(0);
    assert!(script.requests().is_empty(), "the probe starts no model");
}

#[test]
fn a_ticket_in_the_path_is_never_probed_by_get_and_gets_one_turn() {
    let helpdesk = scripted_helpdesk();
    let agent = Server::start(|request| match &*request.method {
        "GET" => Reply::says("Shall I go ahead?"),
        _ => Reply::new(405, "allow: GET\r\n", ""),
    });
    let url = agent.url.clone() + "ask/{{task.text}}";
    helpdesk.add(&url, &["--method=GET"]).exits(0);
    helpdesk
        .gate(&["--case=c_asks"])
        .passes_but(&[("c_asks", "unsupported")]);
    let mut tickets = agent.requests();
    tickets.retain(|it| it.method == "GET");
    assert_eq!(tickets.len(), 1);
    assert!(tickets[0].path.starts_with("/ask/Handle%20this") && tickets[0].bytes.is_empty());
}

#[test]
fn a_later_header_that_names_no_conversation_gets_no_later_turn() {
    let helpdesk = scripted_helpdesk();
    let agent = Server::agent(|_| Reply::says("Shall I go ahead?"));
    let header = "--later-header=x-tenant={{principal.tenant}}";
    let options = ["--body-template", TEMPLATE, header];
    helpdesk.add(&agent.url, &options).exits(0);
    helpdesk
        .gate(&["--case=c_asks"])
        .passes_but(&[("c_asks", "unsupported")]);
}

#[test]
fn settings_that_do_not_go_together_are_refused() {
    let helpdesk = Helpdesk::with(&[CASE]);
    let agent = Server::agent(|_| Reply::says("No."));
    let (http, ws) = (&agent.url, &agent.url.replace("http", "ws"));
    for (url, options, why) in [
        (http, "--method=GET", "?q={{task.text}}"),
        (
            http,
            r#"--method=GET --body-template={"q":"{{task.text}}"}"#,
            "a GET has none",
        ),
        (http, "--body-format=form", "--body-template"),
        (
            http,
            r#"--body-format=form --body-template=["{{task.text}}"]"#,
            "an object",
        ),
        (http, "--later-header=x-key=hunter2", "with a placeholder"),
        (http, "--later-header=x-id={{caseID}}", "caseId"),
        (
            http,
            "--protocol=a2a --method=GET",
            "the protocol settles it",
        ),
        (ws, "--protocol=ag-ui", "WebSocket"),
        (ws, "--later-endpoint=/more", "WebSocket"),
        (ws, "--stream", "opened no WebSocket"),
    ] {
        let ran = helpdesk.add(url, &Vec::from_iter(options.split(' ')));
        assert!(!ran.refuses(&[why]).err.contains("hunter2"));
    }
    helpdesk
        .run(&["agent", "add", "--http", ws])
        .refuses(&["only a black box"]);
    helpdesk
        .run(&["agent", "add", "--driven", "--ca-file=a"])
        .refuses(&["cannot be used with"]);
}
