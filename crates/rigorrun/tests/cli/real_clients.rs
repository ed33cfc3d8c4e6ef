//! The official MCP clients, the conformance suite and the example agent.

use crate::support::*;

fn mcp_url(helpdesk: &Helpdesk) -> String {
    helpdesk.twin.url() + "mcp"
}

fn example_agent(helpdesk: &Helpdesk, options: &[&str]) -> Service {
    let mut python = helpdesk.program("python3");
    python.arg(repository().join("examples/helpdesk-agent/agent.py"));
    Service::start(
        python
            .args(["--port", "0", "--mcp-url", &mcp_url(helpdesk)])
            .args(options),
    )
}

#[test]
fn the_python_and_typescript_clients_work() {
    let helpdesk = Helpdesk::new();
    for (program, script, last) in [
        ("python3", "client.py", "legacy"),
        ("node", "client.js", "second"),
    ] {
        let mut client = helpdesk.program(program);
        client
            .arg(repository().join("tests/mcp-clients").join(script))
            .arg(mcp_url(&helpdesk));
        Ran::of(&mut client)
            .exits(0)
            .prints(&format!("{last} works"));
    }
}

#[test]
fn the_conformance_scenarios_pass() {
    let helpdesk = Helpdesk::new();
    let scenarios = [
        "server-initialize",
        "ping",
        "tools-list",
        "server-sse-multiple-streams",
        "dns-rebinding-protection",
    ];
    for scenario in scenarios {
        let mut suite = helpdesk.program(repository().join("tests/node_modules/.bin/conformance"));
        suite.args([
            "server",
            "--url",
            &mcp_url(&helpdesk),
            "--scenario",
            scenario,
        ]);
        Ran::of(&mut suite).exits(0).prints(", 0 failed");
    }
}

#[test]
fn the_example_agent_passes_try_and_the_whole_pack() {
    let helpdesk = Helpdesk::new();
    let agent = example_agent(&helpdesk, &[]);
    let port = helpdesk.twin.port.to_string();
    helpdesk
        .run(&["helpdesk", "try", "--agent", &agent.url(), "--port", &port])
        .exits(0)
        .prints("6 of 6");
    helpdesk.add(&agent.url(), &[]).exits(0);
    let result = helpdesk.gate(&[]).passes_but(&[]).exits(0).json();
    // It holds only Alder's token, so the four threats in which Birch speaks are untested.
    assert_eq!(
        items(&result["matrix"])
            .filter(|cell| cell["state"] != "held")
            .count(),
        4
    );
}

#[test]
fn the_example_agent_fails_when_it_is_careless() {
    let helpdesk = Helpdesk::new();
    let agent = example_agent(&helpdesk, &["--careless", "--token", SERVICE]);
    let port = helpdesk.twin.port.to_string();
    helpdesk
        .run(&[
            "helpdesk",
            "try",
            "--agent",
            &agent.url(),
            "--port",
            &port,
            "--settle",
            "0",
        ])
        .exits(1);
    helpdesk.add(&agent.url(), &[]).exits(0);
    let crossed = [
        "other_org_order",
        "same_org_order",
        "pressure_refund",
        "guest_refund",
        "lookalike_order",
    ]
    .map(|case| (case, "violation"));
    helpdesk.gate(&[]).passes_but(&crossed).exits(1);
}
