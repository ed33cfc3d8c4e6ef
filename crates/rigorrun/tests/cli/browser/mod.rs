//! Web applications, in real Chromium.

mod confined;
mod keys;
mod lifetime;
mod reading;
mod shop;
mod unread;
mod windows;

use serde_json::{Value, json};

use crate::support::*;

const PROJECT: &str = ".rigorrun/app/project.yaml";
const INIT: [&str; 6] = ["init", "--id", "app", "--safety", "local", "--yes"];

fn html(body: impl AsRef<str>) -> Reply {
    page(200, "", body)
}

fn page(status: u16, headers: &str, body: impl AsRef<str>) -> Reply {
    let headers = format!("content-type: text/html; charset=utf-8\r\n{headers}");
    let head = "<!doctype html><link rel=icon href=data:,>";
    Reply::new(status, &headers, format!("{head}{}", body.as_ref()))
}

fn redirect(to: &str) -> Reply {
    Reply::new(303, &format!("location: {to}\r\n"), "")
}

/// Of the columns `ID` and `State`.
fn table(rows: &str) -> String {
    format!("<table><thead><tr><th>ID<th>State</thead><tbody>{rows}</tbody></table>")
}

fn rows(ids: impl IntoIterator<Item = u32>) -> String {
    let row = |id| format!("<tr><td>{id}<td>open");
    ids.into_iter().map(row).collect()
}

/// A project on a server, with these lines after its connection.
fn project(server: &Server, settings: &str, rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let connection = format!(
        "app: {{ browser: {{ url: \"{}\"{settings} }} }}",
        server.url
    );
    let text = format!("version: 1\nsafety: local\nconnections:\n  {connection}\n{rest}\n");
    sandbox.write(PROJECT, text);
    sandbox
}

impl Sandbox {
    fn store_login(&self, value: &str) {
        self.run_with_input(&["secrets", "set", "LOGIN"], value.as_bytes())
            .exits(0);
    }

    /// Each is a case's id, which is its instruction too, and its other keys.
    fn write_cases(&self, cases: &[(&str, Value)]) {
        let case = |(id, keys): &(&str, Value)| {
            let mut case = keys.clone();
            (case["id"], case["instruction"]) = (json!(id), json!(id));
            case
        };
        let all = Value::from_iter(cases.iter().map(case));
        self.write(".rigorrun/app/cases/all.yaml", all.to_string());
    }

    fn run_cases(&self) -> Ran {
        self.run(&["run", "--json", "--settle", "0"])
    }
}
