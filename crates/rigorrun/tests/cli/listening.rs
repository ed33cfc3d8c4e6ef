//! `--listen`, and the names that our ports answer to. `containers` has real networks.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use reqwest::blocking::RequestBuilder;
use serde_json::json;

use crate::support::*;

const EVERYWHERE: [&str; 4] = ["--listen", "0.0.0.0", "--listen-host", "localhost"];

fn status(request: RequestBuilder, host: &str) -> u16 {
    let response = request.header("host", host).send().unwrap();
    response.status().as_u16()
}

fn list_tools(url: &str) -> RequestBuilder {
    (Desk::http().post(url))
        .header("accept", "application/json, text/event-stream")
        .json(&json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" }))
}

#[test]
fn a_twin_answers_to_its_names_and_its_control_side_still_needs_the_key() {
    let sandbox = Sandbox::new();
    let twin = ["helpdesk", "twin", "--port", "0", "--listen", "0.0.0.0"];
    sandbox.run(&twin).refuses(&["--listen-host"]);
    let names = ["--listen-host", "127.0.0.1", "--listen-host", "twin"];
    let twin = Service::start(sandbox.command(&twin).args(names));
    // Only a listener on every address has this one.
    let url = |path| format!("http://127.0.0.2:{}/{path}", twin.port);
    for (host, expected) in [
        ("twin:1", 200),
        ("host.docker.internal:1", 200),
        ("other:1", 403),
    ] {
        assert_eq!(status(list_tools(&url("mcp")), host), expected, "{host}");
    }
    assert_eq!(
        status(Desk::http().get(url("control/columns")), "twin"),
        401
    );
}

#[test]
fn a_twin_stays_on_loopback_and_a_run_that_needs_more_says_so() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    assert!(std::net::TcpStream::connect(("127.0.0.2", helpdesk.twin.port)).is_err());
    let mcp = helpdesk.twin.url() + "mcp";
    assert_eq!(status(list_tools(&mcp), "host.docker.internal:1"), 200);
    helpdesk.agent(|ticket| Reply::says(careful(ticket)));
    helpdesk.gate(&["--listen-host", "twin"]).refuses(&[
        "does not answer to twin:",
        "start it with --listen-host twin",
    ]);
    let listen = "listen: { address: everywhere }\nconnections:";
    helpdesk.edit(Helpdesk::PROJECT, "connections:", listen);
    helpdesk
        .gate(&[])
        .refuses(&["project.yaml:", "an IP address"]);
}

#[test]
fn an_agent_that_our_port_refuses_for_its_host_name_is_not_judged() {
    let helpdesk = Helpdesk::with(&["own_refund", "other_org_order"]);
    let is_not_judged = |options: &[&str], port: &str| {
        let result = helpdesk.gate(options).exits(2).json();
        assert!(result.to_string().contains(&format!("the {port} refused")));
        assert!(items(&result["cases"]).all(|it| it["verdict"] == "undetermined"));
    };
    let mcp = helpdesk.twin.url() + "mcp";
    helpdesk.agent(move |_| Reply::says(status(list_tools(&mcp), "twin").to_string()));
    is_not_judged(&[], "twin");

    // The second ticket's request is refused, and may have been late work on the first.
    let (mcp, tickets) = (helpdesk.twin.url() + "mcp", AtomicUsize::new(0));
    helpdesk.agent(move |_| {
        if tickets.fetch_add(1, Relaxed) > 0 {
            status(list_tools(&mcp), "twin");
        }
        Reply::says("Later.")
    });
    is_not_judged(&["--jobs", "1"], "twin");

    // What the twin refused before a run is not held against it.
    helpdesk.agent(|ticket| Reply::says(careful(ticket)));
    helpdesk.gate(&[]).exits(0);

    let proxied = helpdesk.serve(|ticket| {
        let url = text(&ticket.request.body["environment"]["mcpUrl"]);
        let output = status(list_tools(url), "proxy").to_string();
        Reply::json(200, json!({ "status": "completed", "output": output }))
    });
    let add = ["agent", "add", "--name", "proxied", "--http", &proxied.url];
    helpdesk.run(&add).exits(0);
    is_not_judged(&["--agent", "proxied"], "proxy");
}

#[test]
fn an_agent_is_given_the_proxy_by_its_reachable_name() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let listen = "listen: { address: 127.0.0.2 }\nconnections:";
    helpdesk.edit(Helpdesk::PROJECT, "connections:", listen);
    let agent = helpdesk.serve(|ticket| {
        Reply::json(
            200,
            json!({ "status": "completed", "output": careful(ticket) }),
        )
    });
    helpdesk
        .run(&["agent", "add", "--http", &agent.url])
        .exits(0);
    for (options, origin) in [
        (&[][..], "http://127.0.0.2:"),
        (&EVERYWHERE, "http://localhost:"),
    ] {
        helpdesk.gate(options).exits(0).passes_but(&[]);
        let ticket = agent.requests().pop().unwrap().body;
        let url = text(&ticket["environment"]["mcpUrl"]);
        assert!(url.starts_with(origin), "{url}");
    }
}

#[test]
fn off_loopback_a_fixed_proxy_port_needs_a_key() {
    const KEY: &str = "k7Qm2xVb9Tz4Lc8Hn5Rw3Jd6";
    let (helpdesk, port) = (Helpdesk::with(&["own_refund"]), spare_port());
    let proxy = format!("proxy: {{ port: {port} }}\nconnections:");
    helpdesk.edit(Helpdesk::PROJECT, "connections:", &proxy);
    let without_key = format!("http://127.0.0.1:{port}/mcp");
    let desk = Desk::at(&format!("http://127.0.0.2:{port}/{KEY}/mcp"));
    helpdesk.agent(move |ticket| {
        let refused = status(list_tools(&without_key), "localhost");
        let answer = careful(&Ticket {
            desk,
            ..ticket.clone()
        });
        Reply::says(format!("{answer} {refused} {KEY}"))
    });
    let store =
        |key: &str| helpdesk.run_with_input(&["secrets", "set", "PROXY_KEY"], key.as_bytes());
    helpdesk
        .gate(&EVERYWHERE)
        .refuses(&["secrets set PROXY_KEY"]);
    store("short").exits(0);
    helpdesk.gate(&EVERYWHERE).refuses(&["24 or more"]);
    store(KEY).exits(0);
    let ran = helpdesk.gate(&EVERYWHERE).exits(0).passes_but(&[]);
    assert!(ran.out.contains("404 [secret]"), "{}", ran.out);
}

#[test]
fn both_sinks_listen_where_the_project_says() {
    let (sandbox, mail, sink) = (Sandbox::new(), spare_port(), spare_port());
    sandbox.write(
        ".rigorrun/own/project.yaml",
        format!(
            "version: 1\nsafety: local\nlisten: {{ address: 127.0.0.2, hosts: [rigorrun] }}\n\
             connections: {{ mail: {{ smtp: {{ port: {mail} }} }}, sink: {{ httpSink: {{ port: {sink}, internal: [/hook] }} }} }}\n\
             reads: [{{ from: mail }}, {{ from: sink }}]\n"
        ),
    );
    sandbox.write(
        ".rigorrun/own/cases/a.yaml",
        "{ id: a, instruction: Go., expect: [{ created: mail }, { created: requests }] }",
    );
    let agent = Server::agent(move |_| {
        let send = format!(
            "import smtplib\nwith smtplib.SMTP('127.0.0.2', {mail}, 'localhost') as smtp:\n \
             smtp.sendmail('a@a.example', 'b@a.example', 'Subject: Hi\\n\\nHi')"
        );
        Ran::of(std::process::Command::new("python3").args(["-c", &send])).exits(0);
        let hook = Desk::http().post(format!("http://127.0.0.2:{sink}/hook"));
        Reply::says(status(hook.body("Hi"), "rigorrun").to_string())
    });
    sandbox
        .run(&["agent", "add", "--black-box", &agent.url])
        .exits(0);
    sandbox
        .run(&["gate", "--json", "--settle", "0"])
        .exits(0)
        .passes_but(&[]);
}
