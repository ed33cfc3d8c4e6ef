//! Private and self-signed certificates, and client certificates, from OpenSSL and on uvicorn.

use serde_json::json;

use super::script::Script;
use super::*;

/// Writes `NAME.pem` and `NAME.key`.
fn certify(sandbox: &Sandbox, name: &str, options: &str) {
    let command = format!(
        "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} \
         -keyout {name}.key -out {name}.pem {options}"
    );
    Ran::of(sandbox.program("openssl").args(command.split_whitespace())).exits(0);
}

fn serving(name: &str) -> Value {
    json!({ "ssl_certfile": format!("{name}.pem"), "ssl_keyfile": format!("{name}.key") })
}

/// Writes `own.pem`, as the plainest command makes it. Returns uvicorn's options.
pub(super) fn self_signed(sandbox: &Sandbox) -> Value {
    certify(sandbox, "own", "");
    serving("own")
}

/// Writes an authority `ca`, and `server` and `client` that it signed. The secret KEY is the client's.
fn private_authority(sandbox: &Sandbox) {
    let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE";
    certify(sandbox, "ca", "");
    certify(
        sandbox,
        "server",
        &format!("{signed} -addext subjectAltName=IP:127.0.0.1"),
    );
    certify(sandbox, "client", signed);
    store_key(sandbox, "KEY", "client");
}

fn store_key(sandbox: &Sandbox, secret: &str, name: &str) {
    let key = sandbox.read(&format!("{name}.key"));
    sandbox
        .run_with_input(&["secrets", "set", secret], key.as_bytes())
        .exits(0);
}

fn add(helpdesk: &Helpdesk, host: &str, port: u16, options: &str) -> Ran {
    let template = ["--body-template", TEMPLATE_WITH_ID].into_iter();
    let options = Vec::from_iter(template.chain(options.split_whitespace()));
    helpdesk.add(&format!("https://{host}:{port}/json"), &options)
}

#[test]
fn a_self_signed_certificate_is_trusted_once_it_is_named() {
    let helpdesk = scripted_helpdesk();
    let script = Script::new(&helpdesk).serve();
    let service = starlette(helpdesk.program("python3"), &script, self_signed(&helpdesk));
    certify(&helpdesk, "other", "");
    let with = |options| add(&helpdesk, "127.0.0.1", service.port, options);
    for options in ["", "--ca-file other.pem"] {
        let ran = with(options).refuses(&["certificate is not trusted", "--ca-file"]);
        assert!(!ran.err.contains("Start it"));
    }
    with("--ca-file own.key").refuses(&["own.key: it holds no PEM certificate"]);
    with("--ca-file none.pem").refuses(&["none.pem", "--ca-file"]);
    add(&helpdesk, "127.0.0.1", helpdesk.twin.port, "").refuses(&["does not speak TLS"]);
    let url = format!("https://127.0.0.1:{}/json", service.port);
    let options = ["--body-template", TEMPLATE_WITH_ID, "--ca-file", "own.pem"];
    works_and_is_caught(&helpdesk, &url, &options);
}

#[test]
fn a_client_certificate_opens_an_agent_an_api_and_an_mcp_server() {
    let helpdesk = scripted_helpdesk();
    let script = Script::new(&helpdesk).serve();
    private_authority(&helpdesk);
    certify(&helpdesk, "other", "");
    store_key(&helpdesk, "OTHER", "other");
    let mut tls = serving("server");
    (tls["ssl_ca_certs"], tls["ssl_cert_reqs"]) = ("ca.pem".into(), 2.into());
    let service = starlette(helpdesk.program("python3"), &script, tls);

    let right = "--ca-file ca.pem --client-cert client.pem --client-key KEY";
    let with = |options: &str| add(&helpdesk, "127.0.0.1", service.port, options);
    with("--ca-file ca.pem").refuses(&[
        "asks for a client certificate",
        "--client-cert and --client-key",
    ]);
    with("--ca-file ca.pem --client-cert other.pem --client-key OTHER")
        .refuses(&["one that it accepts"]);
    with(&right.replace("KEY", "OTHER")).refuses(&["is not the client certificate's"]);
    add(&helpdesk, "localhost", service.port, right).refuses(&["for another name", "127.0.0.1"]);
    let key = helpdesk.read("client.key");
    let secret_line = key.lines().nth(2).unwrap();
    let typed = helpdesk.add(
        &service.url(),
        &["--client-cert=client.pem", "--client-key", &key],
    );
    assert!(
        !typed
            .refuses(&["never its value"])
            .err
            .contains(secret_line)
    );

    with(right).exits(0);
    let ran = helpdesk.gate(&["--case=a_refund", "-vv"]).passes_but(&[]);
    assert!(!(ran.err + &helpdesk.everything_in(".rigorrun")).contains(secret_line));

    for (id, path) in [("openapi", "openapi.json"), ("mcp", "mcp")] {
        let init = |options: &str| {
            let port = service.port;
            let line = format!(
                "init --id {id} --safety local --yes --{id} https://127.0.0.1:{port}/{path} {options}"
            );
            helpdesk.run(&Vec::from_iter(line.split_whitespace()))
        };
        init("").refuses(&["certificate is not trusted", "--ca-file"]);
        init(right).exits(0);
        let project = helpdesk.read(&format!(".rigorrun/{id}/project.yaml"));
        assert!(
            project.contains("clientKey: KEY") && project.contains("otes"),
            "{project}"
        );
    }
}

#[test]
fn an_alert_refuses_the_probe_and_ssl_cert_file_gives_the_roots() {
    let helpdesk = Helpdesk::with(&[CASE]);
    private_authority(&helpdesk);
    for version in ["-tls1_2", "-tls1_3"] {
        let options =
            "s_server -accept 127.0.0.1:0 -no_dhe -www -cert server.pem -key server.key -Verify 1";
        let mut openssl = helpdesk.program("openssl");
        openssl
            .args(options.split(' '))
            .arg(version)
            .stderr(std::process::Stdio::null());
        let server = Service::start(&mut openssl);
        let url = server.url().replace("http", "https");
        let mut add = helpdesk.command(&["agent", "add", "--black-box", &url, "--protocol=ag-ui"]);
        Ran::of(add.env("SSL_CERT_FILE", "ca.pem"))
            .refuses(&["client certificate", "--client-cert"]);
    }
}
