//! What needs no network reaches none, as strace sees it.

use std::collections::BTreeSet;
use std::net::IpAddr;

use regex::Regex;

use crate::support::*;

/// Runs the binary, and gives each address that it or a child connected, sent or bound to.
fn traced(sandbox: &Sandbox, args: &[&str]) -> (Ran, BTreeSet<String>) {
    let mut strace = sandbox.program("strace");
    strace.args(["-f", "-qq", "--seccomp-bpf", "-s0", "-o../calls"]);
    strace.args(["--trace=connect,bind,sendto,sendmsg,sendmmsg,io_uring_setup"]);
    // Through a proxy on this machine, anywhere would look like loopback.
    for variable in ["http_proxy", "https_proxy", "all_proxy"] {
        strace
            .env_remove(variable)
            .env_remove(variable.to_uppercase());
    }
    let ran = Ran::of(strace.arg(env!("CARGO_BIN_EXE_rigorrun")).args(args));
    (ran, addresses(&sandbox.read("../calls")))
}

fn addresses(calls: &str) -> BTreeSet<String> {
    assert!(
        !calls.contains("io_uring_setup("),
        "it would connect unseen"
    );
    let address = Regex::new(r#"_port=htons\((\d+)\), [^"]*"([^"]+)""#).unwrap();
    let found = Vec::from_iter(
        address
            .captures_iter(calls)
            .map(|it| format!("{} {}", &it[2], &it[1])),
    );
    assert_eq!(found.len(), calls.matches("sa_family=AF_INET").count());
    found.into_iter().collect()
}

/// A question to a resolver on this machine goes further.
fn leaves_this_machine(address: &&String) -> bool {
    let (host, port) = address.split_once(' ').unwrap();
    port == "53" || !host.parse::<IpAddr>().unwrap().is_loopback()
}

/// Nothing but loopback was reached, and these ports were.
#[track_caller]
fn assert_only(seen: &BTreeSet<String>, ports: &[u16]) {
    assert_eq!(seen.iter().find(leaves_this_machine), None);
    for port in ports {
        assert!(seen.contains(&format!("127.0.0.1 {port}")), "{seen:?}");
    }
}

#[test]
fn the_demo_reaches_nothing_and_a_trial_only_loopback() {
    let sandbox = Sandbox::new();
    let (ran, seen) = traced(&sandbox, &["demo", "--report", "demo.html"]);
    ran.exits(0);
    assert_eq!(seen, BTreeSet::new());
    let (ran, seen) = traced(&sandbox, &["helpdesk", "try", "--report", "try.html"]);
    ran.exits(0).prints("6 of 6");
    assert!(seen.len() > 1, "its own twin went unseen: {seen:?}");
    assert_only(&seen, &[]);
}

#[test]
fn a_gate_on_either_twin_reaches_only_loopback() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let agent = helpdesk.agent(|ticket| Reply::says(careful(ticket)));
    let (ran, seen) = traced(&helpdesk, &["gate", "--report", "gate.html"]);
    ran.exits(0);
    assert_only(&seen, &[helpdesk.twin.port, agent.port]);

    let (sandbox, port) = (Sandbox::new(), spare_port());
    let idle = Server::agent(|_| Reply::says("No."));
    sandbox
        .run(&["stripe", "init", "--twin", "--yes", "--port", &port])
        .exits(0);
    sandbox
        .run(&["agent", "add", "--black-box", &idle.url])
        .exits(0);
    let (ran, seen) = traced(&sandbox, &["gate", "--case=full_refund", "--settle=0"]);
    ran.exits(1);
    assert_only(&seen, &[port.parse().unwrap()]);
}

/// The tests above show that connections are seen. These lines, in strace's form, are those that
/// would fail them.
#[test]
fn a_connection_elsewhere_would_be_noticed() {
    let seen = addresses(
        r#"7 connect(9, {sa_family=AF_INET, sin_port=htons(443), sin_addr=inet_addr("192.0.2.1")}, 16 <unfinished ...>
7 connect(9, {sa_family=AF_INET6, sin6_port=htons(80), sin6_flowinfo=htonl(0), inet_pton(AF_INET6, "2001:db8::1", &sin6_addr), sin6_scope_id=0}, 28) = -1 ENETUNREACH
8 sendto(3, ""..., 29, 0, {sa_family=AF_INET, sin_port=htons(53), sin_addr=inet_addr("127.0.0.53")}, 16) = 29
8 bind(3, {sa_family=AF_INET, sin_port=htons(80), sin_addr=inet_addr("0.0.0.0")}, 16) = 0
8 connect(3, {sa_family=AF_INET, sin_port=htons(80), sin_addr=inet_addr("127.0.0.1")}, 16) = 0"#,
    );
    assert_eq!(
        Vec::from_iter(seen.iter().filter(leaves_this_machine)),
        [
            "0.0.0.0 80",
            "127.0.0.53 53",
            "192.0.2.1 443",
            "2001:db8::1 80"
        ]
    );
}
