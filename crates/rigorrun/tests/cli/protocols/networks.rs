//! Plain http on a private network, and proxies. Every name leads to a listener of the test's own.

use serde_json::json;

use super::*;

/// Runs rigorrun with a hosts file of its own, behind a proxy. On Linux 0.0.0.0 leads to this
/// machine, but it is not a private address.
fn run(sandbox: &Sandbox, proxy: &Server, line: &str) -> Ran {
    sandbox.write("hosts", "127.0.0.1 agent\n0.0.0.0 outside\n");
    let mut bwrap = sandbox.program("bwrap");
    bwrap.args("--dev-bind / / --ro-bind hosts /etc/hosts".split(' '));
    for name in ["http_proxy", "https_proxy", "no_proxy"] {
        let value = if name == "no_proxy" { "" } else { &proxy.url };
        bwrap.env(name, value).env(name.to_uppercase(), value);
    }
    Ran::of(
        bwrap
            .arg(env!("CARGO_BIN_EXE_rigorrun"))
            .args(line.split_whitespace()),
    )
}

#[test]
fn plain_http_goes_to_the_one_allowed_address_if_it_is_private() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let agent = helpdesk.serve(|ticket| Reply::says(careful(ticket)));
    let proxy = Server::start(|_| Reply::new(403, "", ""));
    let run = |line: &str| {
        run(
            &helpdesk,
            &proxy,
            &line.replace("PORT", &agent.port.to_string()),
        )
    };
    let advice = format!("--allow-host http://agent:{}", agent.port);
    for others in ["", "--allow-host agent", "--allow-host http://agent:1"] {
        run(&format!(
            "agent add --black-box http://agent:PORT/ {others}"
        ))
        .refuses(&["https", &advice]);
    }
    for host in ["outside", "0.0.0.0"] {
        run(&format!(
            "agent add --black-box http://{host}:PORT/ --allow-host http://{host}:PORT"
        ))
        .refuses(&["only to a private network", "0.0.0.0"]);
    }
    run("agent add --black-box http://agent:PORT/ --allow-host http://agent:PORT").exits(0);
    run("gate --settle 0").exits(0);
    assert_eq!(
        agent.requests()[0].headers["host"],
        format!("agent:{}", agent.port)
    );
    assert!(proxy.requests().is_empty());
}

#[test]
fn init_reads_an_api_on_a_private_network() {
    let sandbox = Sandbox::new();
    let api = Server::start(|request| match &*request.path {
        "/notes" => Reply::json(200, json!([{ "id": 1 }])),
        _ => Reply::json(
            200,
            json!({ "openapi": "3.1.0", "paths": { "/notes": { "get": {} } } }),
        ),
    });
    let init = |host: &str, is_allowed: bool| {
        let origin = format!("http://{host}:{}", api.port);
        let allow = if is_allowed {
            format!("--allow-host {origin}")
        } else {
            String::new()
        };
        run(
            &sandbox,
            &api,
            &format!("init --id api --safety local --yes --openapi {origin}/doc {allow}"),
        )
    };
    init("agent", false).refuses(&["--allow-host http://agent:"]);
    init("outside", true).refuses(&["only to a private network"]);
    assert!(api.requests().is_empty());
    init("agent", true).exits(0);
    assert!(
        sandbox
            .read(".rigorrun/api/project.yaml")
            .contains("allowedHosts")
    );
    assert!(api.requests().iter().any(|it| it.path == "/notes"));
}

#[test]
fn https_goes_through_the_proxy_in_the_environment() {
    let helpdesk = Helpdesk::with(&[CASE]);
    let proxy = Server::start(|_| Reply::new(403, "", ""));
    let place = format!("agent:{}", helpdesk.twin.port);
    let line = format!("agent add --black-box https://{place}/ --allow-host agent");
    run(&helpdesk, &proxy, &line).refuses(&["cannot be reached"]);
    let asked = proxy.requests().remove(0);
    assert_eq!((&*asked.method, &*asked.path), ("CONNECT", &*place));
}
