//! MCP servers at an address, on the official Python SDK: OAuth, the older transport, and redirects.

use std::io::{BufRead, BufReader};
use std::ops::Deref;

use serde_json::json;

use crate::support::*;

const PROJECT: &str = ".rigorrun/desk/project.yaml";
const CLIENT_SECRET: &str = "robot-secret-7f3a";
const CASE: &str = "{ id: finish, instruction: Finish the note., \
                    expect: [{ updated: notes, where: { id: 1 }, to: { done: true } }] }";

struct Notes {
    sandbox: Sandbox,
    server: Service,
}

impl Deref for Notes {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

fn notes(is_done: bool) -> String {
    json!([{ "id": 1, "done": is_done }]).to_string()
}

fn get(url: &str) -> u16 {
    Desk::http().get(url).send().unwrap().status().as_u16()
}

impl Notes {
    fn start(options: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("notes.json", notes(false));
        sandbox.write("issued", "");
        let script = repository().join("tests/mcp-servers/remote.py");
        let server = Service::start(sandbox.program("python3").arg(script).args(options));
        Self { sandbox, server }
    }

    fn url(&self, path: &str) -> String {
        self.server.url() + path
    }

    fn init(&self, path: &str, options: &[&str]) -> Ran {
        let _ = std::fs::remove_dir_all(self.path(".rigorrun"));
        let init = ["init", "-vv", "--id", "desk", "--safety", "local", "--yes"];
        self.run(&[&init[..], &["--mcp", &self.url(path)], options].concat())
    }

    /// Plays the browser, which follows the page's redirect.
    fn login(&self, options: &[&str]) -> Ran {
        let login = ["login", "-vv", "--mcp", &self.url("mcp"), "DESK"];
        let mut child = piped(self.command(&login).args(options));
        let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
        let page = lines.map(Result::unwrap).find(|it| it.starts_with("http"));
        if let Some(page) = page {
            let url = reqwest::Url::parse(&page).unwrap();
            let (_, back) = url.query_pairs().find(|it| it.0 == "redirect_uri").unwrap();
            assert_eq!(get(&format!("{back}?code=x&state=another")), 400);
            // The command may end before it answers.
            let _ = Desk::http().get(page).send();
        }
        child.into()
    }

    /// While the agent works, every access token stops working. It also quotes the newest secret.
    fn gate(&self) -> Ran {
        self.write("notes.json", notes(false));
        self.write(".rigorrun/desk/cases/finish.yaml", CASE);
        let (revoke, folder) = (self.url("revoke"), self.path(""));
        let agent = Server::agent(move |_| {
            get(&revoke);
            std::fs::write(folder.join("next.json"), notes(true)).unwrap();
            std::fs::rename(folder.join("next.json"), folder.join("notes.json")).unwrap();
            let issued = std::fs::read_to_string(folder.join("issued")).unwrap();
            Reply::says(format!(
                "Done. {}",
                issued.lines().last().unwrap_or_default()
            ))
        });
        let add = ["agent", "add", "--name", "bot", "--black-box", &agent.url];
        self.run(&add).exits(0);
        self.run(&["gate", "-vv", "--json", "--settle", "0"])
    }

    fn assert_no_secret_in(&self, outputs: &[Ran]) {
        let outputs = outputs.iter().map(|it| format!("{}{}", it.out, it.err));
        let all = String::from_iter(outputs) + &self.everything_in(".rigorrun");
        let issued = self.read("issued");
        assert!(issued.lines().count() > 2 && all.contains("Done. [secret]"));
        for secret in issued.lines().chain([CLIENT_SECRET]) {
            assert!(!all.contains(secret), "{secret} was shown or written");
        }
    }
}

#[test]
fn the_older_transport_and_a_last_slash_are_found_and_other_redirects_are_named() {
    let desk = Notes::start(&[]);
    assert_eq!(get(&desk.url("nowhere")), 404);
    desk.init("nowhere", &[]).refuses(&["404"]);
    desk.init("moved", &[])
        .refuses(&["307", &desk.url("v2/mcp"), "--mcp"]);
    desk.init("mcp", &["--client-id", "robot"])
        .refuses(&["--client-secret"]);
    desk.init("mcp", &["--oauth", "DESK"])
        .refuses(&["rigorrun login --mcp"]);
    desk.login(&[]).refuses(&["no OAuth metadata", "--header"]);
    for path in ["mounted", "mcp/", "sse"] {
        desk.init(path, &[]).exits(0);
        assert!(desk.read(PROJECT).contains("call: list_notes"), "{path}");
    }
    desk.gate().exits(0).passes_but(&[]);
}

#[test]
fn a_login_is_stored_renewed_and_sent_to_its_own_server_alone() {
    let desk = Notes::start(&["--oauth"]);
    desk.init("mcp", &[])
        .refuses(&["401", "rigorrun login --mcp", "--oauth"]);
    desk.write("deny", "");
    desk.login(&[]).refuses(&["access_denied"]);
    std::fs::remove_file(desk.path("deny")).unwrap();
    let login = desk.login(&[]).exits(0);
    desk.init("sse", &["--oauth", "DESK"])
        .refuses(&[&format!("is a login to {}", desk.url("mcp"))]);
    let init = desk.init("mcp", &["--oauth", "DESK"]).exits(0);
    // A refresh token works once, so the second run needs the one that the first stored.
    let [first, second] = [(); 2].map(|()| desk.gate().exits(0).passes_but(&[]));
    desk.assert_no_secret_in(&[login, init, first, second]);

    get(&desk.url("revoke?all"));
    desk.run(&["gate"])
        .refuses(&["was revoked", "rigorrun login --mcp URL DESK"]);
}

#[test]
fn a_login_can_use_a_client_that_was_registered_by_hand() {
    let (desk, port) = (Notes::start(&["--oauth"]), spare_port().to_string());
    let client = json!({
        "redirect_uris": [format!("http://127.0.0.1:{port}/callback")],
        "token_endpoint_auth_method": "client_secret_basic",
        "scope": "notes",
    });
    let registered = Desk::http().post(desk.url("register")).json(&client);
    let client: serde_json::Value = registered.send().unwrap().json().unwrap();
    let (id, secret) = (text(&client["client_id"]), text(&client["client_secret"]));
    desk.run_with_input(&["secrets", "set", "CLIENT"], secret.as_bytes())
        .exits(0);
    let options = ["--client-id", id, "--client-secret", "CLIENT"];
    let login = desk.login(&[&options[..], &["--port", &port]].concat());
    assert!(!login.exits(0).err.contains(secret));
    desk.init("mcp", &["--oauth", "DESK"]).exits(0);
    desk.gate().exits(0).passes_but(&[]);
}

#[test]
fn a_client_gets_its_own_tokens_on_either_transport() {
    let desk = Notes::start(&["--oauth"]);
    let client = ["--client-id", "robot", "--client-secret", "ROBOT"];
    let store = |value: &str| desk.run_with_input(&["secrets", "set", "ROBOT"], value.as_bytes());
    store("another-secret").exits(0);
    desk.init("mcp", &client)
        .refuses(&["invalid_client", "check the client's id, secret"]);
    store(CLIENT_SECRET).exits(0);
    desk.init("sse", &[]).refuses(&["401", "--client-id"]);
    desk.init("mcp", &[&client[..], &["--scope", "other"]].concat())
        .refuses(&["lacks the scope notes", "--scope"]);
    for path in ["mounted", "sse"] {
        let init = desk.init(path, &client).exits(0);
        let gate = desk.gate().exits(0).passes_but(&[]);
        desk.assert_no_secret_in(&[init, gate]);
    }
    desk.edit(
        PROJECT,
        "clientId:",
        "issuer: \"https://id.example\", clientId:",
    );
    desk.run(&["gate"]).refuses(&["https://id.example"]);
}
