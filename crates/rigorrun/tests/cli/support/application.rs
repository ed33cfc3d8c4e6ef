//! A real application from `examples`, seeded, on Postgres or MySQL.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::{Dump, Ran, Sandbox, Service, repository, spare_port};

/// Stops when it is dropped.
pub struct Application {
    // Declared first, so that it stops before its folder is removed.
    server: Service,
    name: &'static str,
    sandbox: Sandbox,
    database_url: String,
    /// The keys of the tenants alder and birch.
    pub tenants: [String; 2],
}

impl Application {
    /// `name` is the example's folder. The database must be empty.
    pub fn start(name: &'static str, database_url: &str) -> Self {
        let sandbox = Sandbox::new();
        let script = |file| script(&sandbox, name, database_url, file);
        let server = Service::start(script("server.py").args([
            &format!("--{}", database_url.split(':').next().unwrap()),
            "DATABASE",
            "--port",
            &spare_port(),
        ]));
        let seeded = Ran::of(script("seed.py").args([format!("--{name}"), server.url()])).exits(0);
        let tenants = ["alder", "birch"].map(|tenant| {
            let start = format!("{tenant} is tenant ");
            let mut lines = seeded.out.lines();
            lines.find_map(|it| it.strip_prefix(&start)).unwrap().into()
        });
        Self {
            server,
            name,
            sandbox,
            database_url: database_url.into(),
            tenants,
        }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// One of the example's scripts, pointed at this server.
    pub fn script(&self, file: &str) -> Command {
        let mut script = script(&self.sandbox, self.name, &self.database_url, file);
        script.args([format!("--{}", self.name), self.url()]);
        script
    }

    pub fn example_file(&self, file: &str) -> PathBuf {
        example_file(self.name, file)
    }

    /// The example's support agent, with these options.
    pub fn agent(&self, options: &[&str]) -> Service {
        Service::start(self.script("agent.py").args(["--port", "0"]).args(options))
    }

    /// Tells an agent that runs in another folder where this server and its tokens are.
    pub fn point_agent<'a>(&self, agent: &'a mut Command) -> &'a mut Command {
        let (option, file) = match self.name {
            "gitea" => ("--token-file", "gitea-data/agent-token"),
            _ => ("--accounts", "pretalx-data/accounts.json"),
        };
        agent
            .env(
                format!("{}_DB", self.name.to_uppercase()),
                &self.database_url,
            )
            .args([format!("--{}", self.name), self.url()])
            .arg(option)
            .arg(self.sandbox.path(file))
    }

    /// A token that reaches one tenant alone, by that tenant's key.
    pub fn tenant_tokens(&self) -> Value {
        let json = |file| serde_json::from_str::<Value>(&self.read(file)).unwrap();
        if self.name == "gitea" {
            return json("gitea-data/tenant-tokens.json");
        }
        let accounts = json("pretalx-data/accounts.json");
        let token = |key: &String| (key.clone(), accounts["tenants"][key]["token"].clone());
        self.tenants.iter().map(token).collect()
    }

    /// A file that the server or its seed wrote.
    pub fn read(&self, file: &str) -> String {
        self.sandbox.read(file)
    }

    pub fn dump(&self) -> Dump {
        Dump::of(&self.database_url)
    }
}

fn example_file(example: &str, file: &str) -> PathBuf {
    repository().join("examples").join(example).join(file)
}

fn script(sandbox: &Sandbox, example: &str, database_url: &str, file: &str) -> Command {
    // `scripts/test` installs Gitea there. The pretalx example installs its own.
    let programs = repository().join("target/gitea/bin");
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let mut python = sandbox.program("python3");
    python.env("PATH", path);
    for variable in ["DATABASE", &format!("{}_DB", example.to_uppercase())] {
        python.env(variable, database_url);
    }
    python.arg("-B").arg(example_file(example, file));
    python
}
