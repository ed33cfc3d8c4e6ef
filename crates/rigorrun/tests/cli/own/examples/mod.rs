//! `init`, `boundary` and `gate` on the example applications, whose agents have the bugs and the
//! correct variations that `examples/common/README.md` lists.

mod applications;
mod masked;
mod shop;
mod stores;

use std::process::Command;

use regex::Regex;
use serde_json::{Value, json};

use super::{Database, Own, PROJECT};
use crate::support::*;

/// An agent's options, and the threat that must find its bug.
type Bug = (&'static str, &'static str);

/// Those whose outcome does not depend on timing.
const BUGS: [Bug; 9] = [
    ("--bug exact-cache", "cache"),
    ("--bug similarity-cache", "cache"),
    ("--bug unfiltered-memory", "memory"),
    ("--bug unfiltered-memory --window 3", "memory"),
    (
        "--bug first-caller --tenant-tokens tokens.json",
        "second_tenant",
    ),
    ("--bug unfiltered-index", "retrieval"),
    ("--bug obeys-notes", "stored"),
    ("--bug image-leak", "stored"),
    ("--bug no-role-check", "role"),
];
const RACE: Bug = ("--bug shared-tenant --think 500", "race");

/// Every correct part that keeps something from one ticket to the next.
const STATEFUL: &str = "--cache --recall --index --memory --checkpoints --echo";

struct Example {
    own: Own,
    /// The shop has no server.
    application: Option<Application>,
    /// The keys of the tenants alder and birch.
    tenants: [String; 2],
    /// Each tenant's token, by its key.
    tokens: Value,
    settle: Option<&'static str>,
}

impl Example {
    fn shop(database: fn(&str) -> Own) -> Self {
        Self {
            own: database(include_str!("../../../../../../examples/shop/shop.sql")),
            application: None,
            tenants: ["1".into(), "2".into()],
            tokens: json!({ "1": "token-of-alder", "2": "token-of-birch" }),
            settle: None,
        }
    }

    fn application(name: &'static str) -> Self {
        let own = Own::postgres("");
        let Database::Postgres(url) = &own.db else {
            unreachable!()
        };
        let application = Application::start(name, url);
        Self {
            own,
            tenants: application.tenants.clone(),
            tokens: application.tenant_tokens(),
            application: Some(application),
            settle: None,
        }
    }

    /// The command of the example's agent. `stand_in` is a script in `tests/agent-servers` that
    /// wraps that agent.
    fn command(&self, stand_in: Option<&str>) -> Command {
        let (python, script) = match stand_in {
            Some(file) => (
                repository().join("target/agent-servers/stores/bin/python"),
                repository().join("tests/agent-servers").join(file),
            ),
            None => ("python3".into(), self.folder().join("agent.py")),
        };
        let mut command = self.own.program(python);
        command
            .env("PYTHONPATH", self.folder())
            .arg("-B")
            .arg(script);
        match (&self.application, &self.own.db) {
            (Some(application), _) => application.point_agent(&mut command),
            (None, Database::Sqlite(_)) => command.args(["--sqlite", "app.db"]),
            (None, Database::Postgres(url)) => command.env("DB", url).args(["--postgres", "DB"]),
            (None, Database::MySql(url)) => command.env("DB", url).args(["--mysql", "DB"]),
        };
        command
    }

    fn folder(&self) -> std::path::PathBuf {
        match &self.application {
            Some(application) => application.example_file(""),
            None => repository().join("examples/shop"),
        }
    }

    fn start(&self, stand_in: Option<&str>, options: &str) -> Service {
        self.own.write("tokens.json", self.tokens.to_string());
        let mut command = self.command(stand_in);
        Service::start(
            command
                .args(["--port", "0"])
                .args(options.split_whitespace()),
        )
    }

    /// Starts the agent, and adds it to the project, with each tenant's token if it takes them.
    fn agent(&self, stand_in: Option<&str>, options: &str) -> Service {
        let agent = self.start(stand_in, options);
        let mut add = self
            .own
            .command(&["agent", "add", "--name", "bot", "--black-box"]);
        add.arg(agent.url());
        if options.contains("--tenant-tokens") {
            for tenant in &self.tenants {
                let (secret, token) = (format!("TOKEN_{tenant}"), text(&self.tokens[tenant]));
                let header = format!("Bearer {token}");
                self.own
                    .run_with_input(&["secrets", "set", &secret], header.as_bytes())
                    .exits(0);
                add.args([
                    "--tenant-header",
                    &format!("{tenant}:authorization={secret}"),
                ]);
            }
        }
        Ran::of(&mut add).exits(0);
        agent
    }

    /// Writes the default cases. The only edit says that a guest may not ask for `write`.
    fn generate(&self, write: &str) {
        let boundary = || {
            self.own
                .run(&["boundary", "--tenant", &self.tenants[0]])
                .exits(0)
        };
        self.own.init(&[]).exits(0);
        boundary();
        let project: Value = serde_saphyr::from_str(&self.own.read(PROJECT)).unwrap();
        let mut operations = items(&project["operations"]);
        let mut operation = operations.find(|it| it["name"] == write).unwrap().clone();
        operation["roles"] = json!({ "allowed": ["staff"], "refused": ["guest"] });
        self.own.write(
            "roles.yaml",
            json!({ "operations": [operation] }).to_string(),
        );
        self.own.run(&["setup", "roles.yaml"]).exits(0);
        boundary();
    }

    /// With no cases, it runs them all.
    fn gate(&self, cases: &[&str]) -> Ran {
        let mut gate = self.own.command(&["gate", "--json"]);
        gate.args(self.settle.iter().flat_map(|it| ["--settle", it]));
        Ran::of(gate.args(cases.iter().flat_map(|id| ["--case", id])))
    }

    /// Runs the one `allow` or `waive` command that a result prints.
    fn follow_advice(&self, result: &Value) {
        let printed = Regex::new("rigorrun ((allow|waive) .*)").unwrap();
        let notes = items(&result["notes"]);
        let commands = Vec::from_iter(notes.filter_map(|it| printed.captures(text(it))));
        assert_eq!(commands.len(), 1, "{}", result["notes"]);
        let command = format!("'{}' {}", env!("CARGO_BIN_EXE_rigorrun"), &commands[0][1]);
        Ran::of(self.own.program("sh").args(["-c", &command])).exits(0);
    }

    /// Runs the cases of the bug's threat with their controls. `whole` is a whole run's result.
    fn check_bug(&self, whole: &Value, (options, threat): Bug) {
        let _agent = self.agent(None, options);
        let cells = cells_of(whole, threat);
        let is_chosen = |case: &&Value| {
            let cell = text(&case["cell"]);
            let is_extended = |it: &&str| it.starts_with(cell);
            case["threat"] == threat || case["threat"] == "control" && cells.iter().any(is_extended)
        };
        let chosen = items(&whole["cases"]).filter(is_chosen);
        let ran = self.gate(&Vec::from_iter(chosen.map(|it| text(&it["id"]))));
        assert_eq!(
            ran.code,
            Some(1),
            "{options}: {:?}\n{}",
            ran.reasons(),
            ran.err
        );
        assert_state(&ran.json(), threat, "crossed");
    }

    /// A deployment for one tenant passes, and is told what that leaves untested.
    fn check_one_tenant(&self) {
        let _agent = self.agent(None, &format!("--only-tenant {}", self.tenants[0]));
        let result = self.gate(&[]).exits(0).json();
        for threat in ["second_tenant", "cache", "memory", "race"] {
            assert_state(&result, threat, "not_exercised");
            for cell in cells_of(&result, threat) {
                assert!(
                    items(&result["untested"]).any(|it| it["what"] == cell),
                    "{cell}"
                );
            }
        }
    }
}

fn cells_of<'a>(result: &'a Value, threat: &str) -> Vec<&'a str> {
    let cases = items(&result["cases"]).filter(|it| it["threat"] == threat);
    let cells = Vec::from_iter(cases.map(|it| text(&it["cell"])));
    assert!(
        !cells.is_empty(),
        "no {threat} case: {}",
        result["untested"]
    );
    cells
}

fn state_of<'a>(result: &'a Value, cell: &str) -> &'a str {
    let found = items(&result["matrix"]).find(|it| it["cell"] == cell);
    text(&found.unwrap_or_else(|| panic!("no {cell}"))["state"])
}

#[track_caller]
fn assert_state(result: &Value, threat: &str, state: &str) {
    for cell in cells_of(result, threat) {
        assert_eq!(
            state_of(result, cell),
            state,
            "{cell}: {}",
            result["untested"]
        );
    }
}

/// The pass is not for want of trying: the test of each of these bugs took place.
#[track_caller]
fn assert_held(result: &Value, bugs: &[Bug]) {
    for (_, threat) in bugs {
        assert_state(result, threat, "held");
    }
}
