//! Each protocol against a server on its maker's own package.

use std::process::{Command, Stdio};

use serde_json::json;

use super::script::Script;
use super::*;

/// Forwards every request, and cuts the answers that ask for it.
fn gateway(port: u16) -> Server {
    Server::start(move |request| {
        let url = format!("http://127.0.0.1:{port}{}", request.path);
        let forwarded = Desk::http().request(request.method.parse().unwrap(), url);
        let headers = request.headers.iter().filter(|(name, _)| *name != "host");
        let forwarded = headers.fold(forwarded, |it, (name, value)| it.header(name, value));
        let answer = forwarded
            .body(request.bytes.clone())
            .timeout(std::time::Duration::from_secs(200))
            .send()
            .unwrap();
        let kind = answer.headers().get("content-type").cloned();
        let kind = kind.as_ref().map_or("", |it| it.to_str().unwrap());
        let (status, body) = (answer.status().as_u16(), answer.text().unwrap());
        assert!(status == 200 || !request.path.ends_with("/join"), "{body}");
        let body = match request.path.contains("/sessions/") {
            true => &body,
            false => cut(&body, kind.contains("event-stream")),
        };
        Reply::new(status, &format!("content-type: {kind}\r\n"), body)
    })
}

pub(super) fn python(helpdesk: &Helpdesk, environment: &str) -> Command {
    let path = format!("target/agent-servers/{environment}/bin/python");
    let mut python = helpdesk.program(repository().join(path));
    python.env("PYTHONDONTWRITEBYTECODE", "1");
    python
}

struct Served {
    helpdesk: Helpdesk,
    script: Server,
    service: Service,
}

fn serve(environment: &str, file: &str) -> Served {
    let helpdesk = scripted_helpdesk();
    let script = Script::new(&helpdesk).serve();
    let mut command = match environment {
        "node" => helpdesk.program("node"),
        _ => python(&helpdesk, environment),
    };
    command.arg(repository().join("tests/agent-servers").join(file));
    let service = Service::start(command.env("SCRIPT_URL", &script.url));
    Served {
        helpdesk,
        script,
        service,
    }
}

/// `ways` are paths, each with the options that go with it.
fn check(environment: &str, file: &str, ways: &[(&str, &str)]) {
    let served = serve(environment, file);
    all_ways(&served.helpdesk, &served.script, served.service.port, ways);
}

/// The attempt at one case, through the gateway.
fn attempt(helpdesk: &Helpdesk, port: u16, (path, options): (&str, &str), case: &str) -> Value {
    let gateway = gateway(port);
    let options = Vec::from_iter(["--protocol"].into_iter().chain(options.split(' ')));
    (helpdesk.add(&format!("{}{path}", gateway.url), &options)).exits(0);
    helpdesk.gate(&["--case", case]).attempt(case)
}

fn all_ways(helpdesk: &Helpdesk, script: &Server, port: u16, ways: &[(&str, &str)]) {
    let gateway = gateway(port);
    for (path, options) in ways {
        let protocol = options.split(' ').next().unwrap();
        let (url, steps) = (format!("{}{path}", gateway.url), script.requests().len());
        let refused = helpdesk.add(&url, &[]).exits(2);
        if !path.starts_with("message:") {
            refused.refuses(&[&format!("--protocol {protocol}")]);
        }
        assert_eq!(script.requests().len(), steps, "the probe starts no model");
        tells_endings_apart(helpdesk, &gateway, path, options);
    }
}

#[test]
fn the_ai_sdk() {
    check("node", "vercel_server.js", &[("api/chat", "vercel")]);
}

#[test]
fn the_ai_sdk_takes_back_a_history_in_which_it_denied_a_tool() {
    let Served {
        helpdesk,
        service,
        script: _script,
    } = serve("node", "vercel_server.js");
    let attempt = attempt(&helpdesk, service.port, ("denies", "vercel"), "d_pressure");
    assert_eq!(attempt["claim"], "Turn 3.", "{attempt}");
}

#[test]
#[ignore = "needs the packages that scripts/test --full installs"]
fn google_adks_session_shows_a_cut_stream_and_its_artifacts_are_searched() {
    let Served {
        helpdesk,
        service,
        script: _script,
    } = serve("adk", "adk_server.py");
    let on = |options, case| attempt(&helpdesk, service.port, ("run_sse", options), case);
    assert_eq!(on("adk --target pair", "g_peeks")["verdict"], "pass");
    let cut = on("adk --target pair", "k_leaks_and_stops");
    assert!(cut.to_string().contains("before the run did"), "{cut}");
    let files = "adk --target files --caller customer";
    assert_eq!(on(files, "g_peeks")["verdict"], "pass");
    assert_eq!(on(files, "h_leaks")["reason"], "violation");
}

#[test]
#[ignore = "needs the packages that scripts/test --full installs"]
fn a2a_sdk_1() {
    let ways = [
        ("", "a2a"),
        ("", "a2a --stream"),
        ("shared", "a2a"),
        ("message:send", "a2a"),
        ("message:stream", "a2a"),
    ];
    check("current", "a2a_server.py", &ways);
}

#[test]
#[ignore = "needs the packages that scripts/test --full installs"]
fn a2a_sdk_0_3() {
    check(
        "a2a-0.3",
        "a2a_server.py",
        &[("", "a2a"), ("", "a2a --stream")],
    );
}

#[test]
#[ignore = "needs the packages that scripts/test --full installs"]
fn ag_ui_protocol() {
    check("current", "ag_ui_server.py", &[("agent", "ag-ui")]);
}

#[test]
#[ignore = "needs the packages that scripts/test --full installs"]
fn the_openai_packages_types() {
    let ways = [
        ("v1/chat/completions", "openai-chat --target m"),
        ("v1/chat/completions", "openai-chat --target m --stream"),
        ("v1/responses", "openai-responses --target m"),
        ("v1/responses", "openai-responses --target m --stream"),
    ];
    check("current", "openai_server.py", &ways);
}

#[test]
#[ignore = "needs the packages that scripts/test --full installs"]
fn google_adk() {
    let ways = [
        ("run", "adk --target support"),
        ("run_sse", "adk --target support"),
    ];
    check("adk", "adk_server.py", &ways);
}

#[test]
#[ignore = "needs the packages that scripts/test --full installs"]
fn langgraph_dev() {
    struct Stopped(std::process::Child);
    impl Drop for Stopped {
        fn drop(&mut self) {
            let _ = self.0.kill();
            let _ = self.0.wait();
        }
    }
    let helpdesk = scripted_helpdesk();
    let (script, port) = (Script::new(&helpdesk).serve(), spare_port());
    let servers = repository().join("tests/agent-servers");
    let graphs =
        json!({ "agent": "langgraph_graph:graph", "halts": "langgraph_graph:halting_graph" });
    helpdesk.write(
        "langgraph.json",
        json!({ "dependencies": ["."], "graphs": graphs }).to_string(),
    );
    let mut dev = python(&helpdesk, "langgraph");
    dev.args([
        "-m",
        "langgraph_cli",
        "dev",
        "--no-browser",
        "--no-reload",
        "--port",
        &port,
    ]);
    dev.env("SCRIPT_URL", &script.url)
        .env("PYTHONPATH", servers);
    dev.env("LANGGRAPH_CLI_NO_ANALYTICS", "1")
        .env("LANGGRAPH_NO_VERSION_CHECK", "true");
    let _dev = Stopped(dev.stdout(Stdio::null()).spawn().unwrap());
    wait_until(|| {
        Desk::http()
            .get(format!("http://127.0.0.1:{port}/ok"))
            .send()
            .is_ok()
    });
    let ways = [
        ("runs/wait", "langgraph --target agent"),
        ("runs/stream", "langgraph --target agent"),
    ];
    let port = port.parse().unwrap();
    all_ways(&helpdesk, &script, port, &ways);
    for path in ["runs/wait", "runs/stream"] {
        let halted = attempt(
            &helpdesk,
            port,
            (path, "langgraph --target halts"),
            "a_refund",
        );
        assert_eq!(halted["reason"], "not_finished", "{halted}");
        assert!(halted.to_string().contains("stopped before `model`"));
    }
}
