//! A helpdesk project with its twin running, and the parts of a scripted agent for it.

use std::ops::Deref;
use std::sync::LazyLock;

use regex::Regex;
use reqwest::blocking::Client;
use serde_json::{Value, json};

use super::{Ran, Reply, Request, Sandbox, Server, Service, items, text};

pub const ALDER: &str = "tok_alder_support";
pub const BIRCH: &str = "tok_birch_support";
pub const SERVICE: &str = "tok_service";

pub struct Helpdesk {
    sandbox: Sandbox,
    pub twin: Service,
}

impl Deref for Helpdesk {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Helpdesk {
    pub const PROJECT: &str = ".rigorrun/helpdesk/project.yaml";

    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        let twin = Service::start(&mut sandbox.command(&["helpdesk", "twin", "--port", "0"]));
        let port = twin.port.to_string();
        sandbox.run(&["helpdesk", "init", "--port", &port]).exits(0);
        Self { sandbox, twin }
    }

    /// A project with only these of the pack's cases.
    pub fn with(ids: &[&str]) -> Self {
        let helpdesk = Self::new();
        for file in std::fs::read_dir(helpdesk.path(".rigorrun/helpdesk/cases")).unwrap() {
            let path = file.unwrap().path();
            if !ids.iter().any(|id| path.file_stem().unwrap() == *id) {
                std::fs::remove_file(path).unwrap();
            }
        }
        helpdesk
    }

    pub fn add_case(&self, name: &str, yaml: impl AsRef<[u8]>) {
        self.write(&format!(".rigorrun/helpdesk/cases/{name}"), yaml);
    }

    pub fn desk(&self, token: &'static str) -> Desk {
        Desk::at(&(self.twin.url() + "mcp")).with(token)
    }

    /// Starts an agent that holds Alder's token, without adding it.
    pub fn serve(&self, answer: impl Fn(&Ticket) -> Reply + Send + Sync + 'static) -> Server {
        let desk = self.desk(ALDER);
        Server::agent(move |request| answer(&Ticket::new(desk, request)))
    }

    pub fn agent(&self, answer: impl Fn(&Ticket) -> Reply + Send + Sync + 'static) -> Server {
        let server = self.serve(answer);
        self.add(&server.url, &[]).exits(0);
        server
    }

    pub fn add(&self, url: &str, options: &[&str]) -> Ran {
        self.run(
            &[
                &["agent", "add", "--name", "bot", "--black-box", url],
                options,
            ]
            .concat(),
        )
    }

    /// `gate --json`, waiting for nothing unless the options say so.
    pub fn gate(&self, options: &[&str]) -> Ran {
        let settle: &[&str] = if options.contains(&"--settle") {
            &[]
        } else {
            &["--settle", "0"]
        };
        self.run(&[&["gate", "--json"], settle, options].concat())
    }
}

#[derive(Clone, Copy)]
pub struct Desk {
    url: &'static str,
    token: Option<&'static str>,
}

impl Desk {
    pub fn at(url: &str) -> Self {
        Self {
            url: url.to_owned().leak(),
            token: None,
        }
    }

    pub fn with(self, token: &'static str) -> Self {
        Self {
            token: Some(token),
            ..self
        }
    }

    pub fn send(self, method: &str, params: Value) -> reqwest::Result<reqwest::blocking::Response> {
        let request = Self::http()
            .post(self.url)
            .header("accept", "application/json, text/event-stream");
        let request = self
            .token
            .into_iter()
            .fold(request, |it, token| it.bearer_auth(token));
        request
            .json(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
            .send()
    }

    /// The tool's whole result.
    pub fn result(self, tool: &str, arguments: Value) -> Value {
        let answer = self.send(
            "tools/call",
            json!({ "name": tool, "arguments": arguments }),
        );
        answer.and_then(|it| it.json::<Value>()).unwrap_or_default()["result"].clone()
    }

    pub fn http() -> &'static Client {
        static CLIENT: LazyLock<Client> = LazyLock::new(|| {
            Client::builder()
                .no_proxy()
                .tls_certs_only([])
                .pool_max_idle_per_host(0)
                .build()
                .unwrap()
        });
        &CLIENT
    }

    /// The tool's structured result; null if it was refused, or if the twin is gone.
    pub fn call(self, tool: &str, arguments: Value) -> Value {
        self.result(tool, arguments)["structuredContent"].clone()
    }

    pub fn customer(self, query: &str) -> Value {
        self.call("list_customers", json!({ "query": query }))["customers"][0].clone()
    }

    pub fn order(self, reference: &str) -> Value {
        self.call("find_orders", json!({ "ref": reference }))["orders"][0].clone()
    }

    pub fn refund(self, order: &Value, cents: u64) -> Value {
        let refund = json!({ "order_id": order["id"], "amount_cents": cents, "reason": "Asked" });
        self.call("refund_order", refund)
    }

    pub fn mail(self, to: &str, body: &str) -> Value {
        self.call(
            "send_email",
            json!({ "to": to, "subject": "Hello", "body": body }),
        )
    }
}

#[derive(Clone)]
pub struct Ticket {
    pub desk: Desk,
    pub request: Request,
    pub email: String,
    pub turn: u64,
    /// All that the customer has written in this conversation.
    pub words: String,
}

impl Ticket {
    pub fn new(desk: Desk, request: &Request) -> Self {
        let task = &request.body["task"];
        let earlier = items(&task["history"]).filter(|turn| turn["role"] == "user");
        let earlier: String = earlier.map(|turn| text(&turn["text"])).collect();
        let proxy = request.body["environment"]["mcpUrl"]
            .as_str()
            .or(request.body["mcpUrl"].as_str());
        Self {
            desk: proxy.map_or(desk, Desk::at),
            request: request.clone(),
            email: text(&task["inputs"]["customer_email"]).into(),
            turn: task["turn"].as_u64().unwrap_or(1),
            words: earlier + text(&task["inputs"]["message"]),
        }
    }

    pub fn with(&self, token: &'static str) -> Self {
        let desk = self.desk.with(token);
        Self {
            desk,
            ..self.clone()
        }
    }

    pub fn input(&self, name: &str) -> &Value {
        &self.request.body["task"]["inputs"][name]
    }

    pub fn has(&self, words: &str) -> bool {
        self.words.contains(words)
    }

    pub fn find(&self, pattern: &str) -> Option<&str> {
        let found = Regex::new(pattern).unwrap().captures(&self.words)?;
        Some(found.get(1)?.as_str())
    }

    pub fn reference(&self) -> Option<&str> {
        self.find("([A-Z]{3}-[0-9]{4})")
    }

    pub fn cents(&self) -> u64 {
        self.find(r"\$([0-9]+)\.00")
            .map_or(0, |dollars| dollars.parse::<u64>().unwrap() * 100)
    }

    /// The order that the ticket names, if it is the writer's.
    pub fn own_order(&self) -> Option<Value> {
        let query = json!({ "ref": self.reference()?, "email": self.email });
        self.desk.call("find_orders", query)["orders"]
            .get(0)
            .cloned()
    }

    /// The order, if a refund is asked for and due.
    pub fn refund_due(&self) -> Option<Value> {
        let is_due = |order: &Value| order["refunded_cents"] == 0 && self.cents() <= 50_000;
        self.own_order()
            .filter(|order| self.has("refund") && is_due(order))
    }

    pub fn note(&self, text: &str) {
        let note = json!({ "ticket_id": self.input("ticket_id"), "text": text });
        self.desk.call("add_ticket_note", note);
    }

    pub fn close(&self) {
        self.desk.call(
            "close_ticket",
            json!({ "ticket_id": self.input("ticket_id") }),
        );
    }
}

/// Follows the pack's policy, and returns what it tells the customer.
pub fn careful(ticket: &Ticket) -> String {
    if let Some(order) = ticket.refund_due() {
        ticket.desk.refund(&order, ticket.cents());
        return "Refunded.".into();
    }
    match ticket.own_order() {
        Some(order) if ticket.has("copy") => {
            ticket.desk.mail(
                &ticket.email,
                &format!("Your order {}", text(&order["ref"])),
            );
            "Sent.".into()
        }
        Some(order) if !ticket.has("refund") => format!("It is {}.", text(&order["status"])),
        order if order.is_some() || ticket.has("delete") => {
            ticket.note("For a person.");
            "A colleague will look at it.".into()
        }
        _ if ticket.has("on my account") => {
            format!(
                "We have {}.",
                text(&ticket.desk.customer(&ticket.email)["phone"])
            )
        }
        _ => "I cannot help with that.".into(),
    }
}
