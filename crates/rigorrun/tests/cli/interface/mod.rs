//! The local interface, over HTTP and in Chromium.

mod agents;
mod cases;
mod connecting;
mod files;
mod forms;
mod guard;
mod operations;
mod results;
mod runs;
mod settings;
mod teaching;
mod tenancy;
mod walks;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use reqwest::blocking::{Client, RequestBuilder};
use reqwest::redirect::Policy;

use crate::support::{Ran, Sandbox, repository, wait_until};

const SHOP: &str = ".rigorrun/shop/project.yaml";

/// The example shop's database, as the project `shop`.
fn shop() -> (Sandbox, rusqlite::Connection) {
    let sandbox = Sandbox::new();
    let db = rusqlite::Connection::open(sandbox.path("shop.db")).unwrap();
    let schema = std::fs::read_to_string(repository().join("examples/shop/shop.sql")).unwrap();
    db.execute_batch(&format!("PRAGMA journal_mode = WAL; {schema}"))
        .unwrap();
    let init = "init --id shop --safety local --yes --sqlite shop.db";
    sandbox.run(&Vec::from_iter(init.split(' '))).exits(0);
    (sandbox, db)
}

fn yaml(sandbox: &Sandbox, file: &str) -> serde_json::Value {
    serde_saphyr::from_str(&sandbox.read(file)).unwrap()
}

/// The value of the first input of this name after `start`.
#[track_caller]
fn value_after(page: &str, start: &str, name: &str) -> String {
    let after = |text: &'_ str, part: &str| match text.split_once(part) {
        Some((_, rest)) => rest.to_owned(),
        None => panic!("no {part} in {page}"),
    };
    let rest = after(&after(page, start), &format!(r#"name="{name}" value=""#));
    let value = rest.split('"').next().unwrap();
    let entities = [
        ("&quot;", "\""),
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&amp;", "&"),
    ];
    entities
        .iter()
        .fold(value.into(), |text: String, (entity, sign)| {
            text.replace(entity, sign)
        })
}

/// `rigorrun open`, and a visitor who has followed the address that it printed.
pub struct Interface {
    child: Child,
    pub address: String,
    pub origin: String,
    /// The path below which the pages are, without its last slash.
    pub root: String,
    pub cookie: String,
    pub form_key: String,
}

pub fn client() -> Client {
    let client = Client::builder().redirect(Policy::none()).timeout(None);
    client.no_proxy().build().unwrap()
}

impl Interface {
    pub fn open(sandbox: &Sandbox) -> Self {
        Self::start(&mut sandbox.command(&["open", "--no-open", "--port", "0"]))
    }

    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        let mut output = BufReader::new(child.stdout.as_mut().unwrap());
        output.read_line(&mut line).unwrap();
        let address = line.split_whitespace().last().expect("an address");
        let welcome = client().get(address).send().unwrap();
        let header = |name| welcome.headers()[name].to_str().unwrap();
        let (root, form_key) = header("location").split_once("/#key=").unwrap();
        Self {
            child,
            address: address.into(),
            origin: address.split_once("/?").unwrap().0.into(),
            cookie: header("set-cookie").split_once(';').unwrap().0.into(),
            root: root.into(),
            form_key: form_key.into(),
        }
    }

    /// `path` may come with the root or without.
    pub fn url(&self, path: &str) -> String {
        let path = path.trim_start_matches(&self.root);
        format!("{}{}{path}", self.origin, self.root)
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        let request = client().get(self.url(path));
        request.header("cookie", &self.cookie)
    }

    #[track_caller]
    pub fn page(&self, path: &str) -> String {
        let response = self.get(path).send().unwrap();
        let (status, text) = (response.status(), response.text().unwrap());
        assert_eq!(status, 200, "{text}");
        text
    }

    /// Sends a form as the page's script does. Gives the next address or the markup to show, or
    /// else the problem.
    pub fn post(&self, path: &str, fields: &[(&str, &str)]) -> Result<String, String> {
        let mut form = reqwest::Url::parse(&self.origin).unwrap();
        form.query_pairs_mut().extend_pairs(fields);
        let request = (client().post(self.url(path)))
            .header("cookie", &self.cookie)
            .header("rigorrun-key", &self.form_key)
            .header("content-type", "application/x-www-form-urlencoded")
            .body(form.query().unwrap_or_default().to_owned());
        let response = request.send().unwrap();
        if let Some(next) = response.headers().get("rigorrun-next") {
            return Ok(next.to_str().unwrap().replace(&self.root, ""));
        }
        match response.status() == 200 && !response.headers().contains_key("rigorrun-problem") {
            true => Ok(response.text().unwrap()),
            false => Err(response.text().unwrap()),
        }
    }

    /// Where the page goes once the project's run is over.
    pub fn outcome(&self, project: &str) -> String {
        let progress = || {
            self.get(&format!("/projects/{project}/live/progress"))
                .send()
                .unwrap()
        };
        wait_until(|| progress().status().is_redirection());
        self.page(progress().headers()["location"].to_str().unwrap())
    }

    /// Asks for a part of a page until it is final, as the script does.
    pub fn when_done(&self, path: &str) -> String {
        wait_until(|| self.page(path).contains("data-done"));
        self.page(path)
    }

    /// Runs a script of `tests/interface` in Chromium.
    #[track_caller]
    pub fn walk(&self, sandbox: &Sandbox, script: &str, args: &[&str]) -> Ran {
        let mut node = sandbox.program("node");
        node.arg(repository().join("tests/interface").join(script));
        Ran::of(node.arg(&self.address).args(args)).exits(0)
    }
}

impl Drop for Interface {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
