//! The local interface, over HTTP and in Chromium.

mod files;
mod forms;
mod guard;
mod results;
mod tenancy;
mod walks;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use reqwest::blocking::{Client, RequestBuilder};
use reqwest::redirect::Policy;

use crate::support::{Ran, Sandbox, repository};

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
