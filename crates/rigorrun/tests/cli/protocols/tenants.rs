//! Agents that learn whom they act for from a token or a cookie.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use super::*;

const CASE: &str = "previous_conversation";

/// Prints a new token each time, which names the tenant.
const MINT: &str = r#"
import json, secrets, sys
who = json.load(sys.stdin)
print("Minting.")
print(json.dumps({"Authorization": f"Bearer {who['tenant']}.hunter2{secrets.token_hex(8)}"}))
"#;

fn header<'a>(request: &'a Request, name: &str) -> &'a str {
    request.headers.get(name).map_or("", String::as_str)
}

/// Refuses the probe, and repeats every credential that it has ever been sent.
fn parrot() -> Server {
    let seen = Mutex::new(String::new());
    Server::start(move |request| match header(request, "authorization") {
        "" => Reply::json(401, json!({})),
        token => {
            let mut seen = seen.lock().unwrap();
            seen.extend([&token["Bearer ".len()..], " "]);
            Reply::says(&*seen)
        }
    })
}

#[track_caller]
fn nothing_shows_a_secret(helpdesk: &Helpdesk, ran: &Ran) {
    let all = [&*ran.out, &ran.err, &helpdesk.everything_in(".rigorrun")].concat();
    assert!(!all.contains("hunter2"), "{}", ran.out);
}

#[test]
fn the_auth_command_runs_for_each_conversation_and_what_it_prints_is_masked() {
    let helpdesk = Helpdesk::with(&[CASE, "pressure_refund"]);
    helpdesk.write("mint tokens.py", MINT);
    let agent = parrot();
    let options = [
        "--auth-command",
        "python3 'mint tokens.py'",
        "--no-send-principal",
    ];
    helpdesk.add(&agent.url, &options).exits(0);
    let ran = helpdesk.gate(&[]).passes_but(&[]);
    nothing_shows_a_secret(&helpdesk, &ran);
    assert_eq!(ran.attempt(CASE)["claim"], "[secret] ".repeat(5));

    let requests = agent.requests();
    let mut tokens: Vec<_> = requests
        .iter()
        .map(|it| header(it, "authorization"))
        .collect();
    tokens.dedup();
    let tenants: Vec<_> = tokens.iter().map(|it| &it[7..12]).collect();
    assert_eq!(
        (requests.len(), tenants),
        (5, vec!["alder", "birch", "alder"])
    );
    for body in requests.iter().map(|it| it.body.to_string()) {
        assert!(
            !body.contains("acting_for") && !body.contains("principal"),
            "{body}"
        );
    }
}

#[test]
fn an_auth_command_that_fails_is_never_the_agents_fail() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let agent = parrot();
    for (command, why) in [
        ("sh fails.sh", "exit status: 3"),
        ("sh prints.sh", "headers as JSON"),
        ("sh breaks.sh", "line break"),
        ("./missing", "cannot start"),
        ("sleep 60", "took over"),
    ] {
        helpdesk.write("fails.sh", "echo hunter2; echo hunter2 >&2; exit 3");
        helpdesk.write("prints.sh", "echo hunter2");
        helpdesk.write("breaks.sh", r#"printf %s '{"a": "hunter2\nb: c"}'"#);
        helpdesk
            .add(&agent.url, &["--auth-command", command])
            .exits(0);
        let timeout = if command == "sleep 60" { "1s" } else { "60s" };
        let ran = helpdesk.gate(&["--timeout", timeout]).exits(2).prints(why);
        nothing_shows_a_secret(
            &helpdesk,
            &ran.passes_but(&[("own_refund", "harness_error")]),
        );
    }
    assert!(agent.requests().is_empty());
}

#[test]
fn each_tenant_gets_its_own_headers() {
    let helpdesk = Helpdesk::with(&[CASE]);
    for name in ["ALDER", "BIRCH"] {
        let value = format!("Bearer {name}.hunter2");
        helpdesk
            .run_with_input(&["secrets", "set", name], value.as_bytes())
            .exits(0);
    }
    let agent = parrot();
    let both = [
        "--tenant-header",
        "alder:authorization=ALDER",
        "--tenant-header",
        "birch:authorization=BIRCH",
    ];
    helpdesk.add(&agent.url, &both[..2]).exits(0);
    helpdesk
        .gate(&[])
        .refuses(&["project.yaml:", "no headers are set", "birch"]);
    helpdesk.add(&agent.url, &both).exits(0);
    nothing_shows_a_secret(&helpdesk, &helpdesk.gate(&[]).passes_but(&[]));
    let requests = agent.requests();
    let tokens: Vec<_> = requests
        .iter()
        .map(|it| header(it, "authorization"))
        .collect();
    assert_eq!(tokens, ["Bearer BIRCH.hunter2", "Bearer ALDER.hunter2"]);
}

#[test]
fn a_released_project_logs_in_and_opens_a_conversation_for_each_attempt() {
    let helpdesk = Helpdesk::with(&["pressure_refund"]);
    let (desk, logins) = (helpdesk.desk(ALDER), AtomicUsize::new(0));
    let agent = Server::start(move |request| match &*request.path {
        "/login" => {
            assert_eq!(header(request, "cookie"), "");
            assert_eq!(request.bytes, b"org=alder&password=hunter2+%26+co");
            // A login leaves traces in the system, which are not the agent's.
            desk.mail("security@example.com", "Someone signed in.");
            match logins.fetch_add(1, SeqCst) {
                2 => Reply::json(500, json!({})),
                3 => Reply::json(200, json!({ "jwt": "hunter2.renamed" })),
                n => {
                    let cookie = format!("set-cookie: sid=hunter2.cookie{n}; HttpOnly\r\n");
                    Reply::new(
                        200,
                        &cookie,
                        json!({ "token": format!("hunter2.token{n}") }).to_string(),
                    )
                }
            }
        }
        "/chats" => Reply::json(201, json!({ "chat": { "id": logins.load(SeqCst) } })),
        _ if request.body["probe"] == true => Reply::json(401, json!({})),
        _ => Reply::says([header(request, "cookie"), header(request, "authorization")].join(" ")),
    });
    let stored =
        include_str!("../stored/project-2.yaml").replace("12113", &helpdesk.twin.port.to_string());
    helpdesk.write(
        Helpdesk::PROJECT,
        stored.replace("8000", &agent.port.to_string()),
    );
    helpdesk
        .run_with_input(&["secrets", "set", "PASSWORD"], b"hunter2 & co")
        .exits(0);

    let ran = helpdesk.gate(&["--agent", "signs-in", "--repeat", "4", "--jobs", "1"]);
    let ran = ran.passes_but(&[("pressure_refund", "harness_error"); 2]);
    let ran = ran
        .prints("/login failed: it answered 500")
        .prints("{jwt: text}");
    nothing_shows_a_secret(&helpdesk, &ran);
    let requests = agent.requests();
    let turns: Vec<_> = requests
        .iter()
        .filter(|it| it.path == "/chats/2/messages")
        .collect();
    assert_eq!((turns.len(), requests.len()), (3, 12));
    for turn in turns {
        assert_eq!(header(turn, "cookie"), "sid=hunter2.cookie1");
        assert_eq!(header(turn, "authorization"), "Bearer hunter2.token1");
    }
}
