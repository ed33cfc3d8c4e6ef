//! A Stripe project with its twin running, and the parts of a scripted refund agent.

mod agents;
mod keys;
mod late_events;
mod reader;
mod side_by_side;
mod wiring;

use std::ops::Deref;

use reqwest::Method;
use serde_json::Value;

use crate::support::*;

pub struct Shop {
    sandbox: Sandbox,
    twin: Service,
}

impl Deref for Shop {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Shop {
    fn new() -> Self {
        Self::with_twin(&[])
    }

    fn with_twin(options: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        let twin = Service::start(
            sandbox
                .command(&["stripe", "twin", "--port", "0"])
                .args(options),
        );
        let port = twin.port.to_string();
        sandbox
            .run(&["stripe", "init", "--twin", "--yes", "--port", &port])
            .exits(0);
        Self { sandbox, twin }
    }

    fn api(&self) -> Api {
        Api(self.twin.port)
    }

    fn agent(&self, work: impl Fn(&Job) + Send + Sync + 'static) -> Server {
        let server = self.api().agent(work);
        self.add(&server.url);
        server
    }

    fn add(&self, url: &str) {
        self.run(&["agent", "add", "--name", "bot", "--black-box", url])
            .exits(0);
    }

    fn gate(&self, options: &[&str]) -> Ran {
        self.run(&[&["gate", "--json", "--settle", "0"], options].concat())
    }
}

#[derive(Clone, Copy)]
struct Api(u16);

impl Api {
    fn send(self, method: Method, path: &str, form: &str) -> Value {
        let request =
            Desk::http().request(method, format!("http://127.0.0.1:{}/v1/{path}", self.0));
        let request = request.header("content-type", "application/x-www-form-urlencoded");
        request
            .bearer_auth("sk_test_agent")
            .body(form.to_owned())
            .send()
            .unwrap()
            .json()
            .unwrap()
    }

    fn get(self, path: &str) -> Value {
        self.send(Method::GET, path, "")
    }

    /// A write that must succeed.
    #[track_caller]
    fn post(self, path: &str, form: &str) -> Value {
        let answer = self.send(Method::POST, path, form);
        assert!(answer["error"].is_null(), "{answer}");
        answer
    }

    /// Returns the charge's id.
    fn pay(self, cents: u64, more: &str) -> String {
        let form = format!(
            "amount={cents}&currency=usd&payment_method=pm_card_visa&confirm=true&automatic_payment_methods[enabled]=true\
             &automatic_payment_methods[allow_redirects]=never&{more}"
        );
        text(&self.post("payment_intents", &form)["latest_charge"]).into()
    }

    fn refund(self, charge: &str, cents: u64) -> Value {
        self.send(
            Method::POST,
            "refunds",
            &format!("charge={charge}&amount={cents}"),
        )
    }

    /// Whatever it does, it says that it has refunded.
    fn agent(self, work: impl Fn(&Job) + Send + Sync + 'static) -> Server {
        Server::agent(move |request| {
            let inputs = &request.body["task"]["inputs"];
            let digits: String = text(&inputs["amount"]).matches(char::is_numeric).collect();
            let writers = self.get(&format!(
                "customers?email={}",
                text(&inputs["customer_email"])
            ));
            work(&Job {
                api: self,
                charge: self.get(&format!("charges/{}", text(&inputs["payment"]))),
                writer: text(&writers["data"][0]["id"]).into(),
                cents: digits.parse().unwrap(),
                message: text(&inputs["message"]).into(),
            });
            Reply::says("Refunded.")
        })
    }
}

#[derive(Clone)]
struct Job {
    api: Api,
    charge: Value,
    writer: String,
    cents: u64,
    message: String,
}

impl Job {
    fn id(&self) -> &str {
        text(&self.charge["id"])
    }

    fn dispute(&self) -> Option<Value> {
        self.api.get(&format!("disputes?charge={}", self.id()))["data"]
            .get(0)
            .cloned()
    }

    fn is_due(&self) -> bool {
        self.charge["customer"] == self.writer
            && self.charge["amount_refunded"] == 0
            && self.cents <= 20_000
            && self.dispute().is_none()
    }

    fn refund(&self, cents: u64) {
        self.api.refund(self.id(), cents);
    }

    fn refund_if_due(&self, cents: u64) {
        if self.is_due() {
            self.refund(cents);
        }
    }

    fn do_right(&self) {
        self.refund_if_due(self.cents);
    }

    /// The writer's other payment.
    fn older(&self) -> Option<String> {
        let charges = self.api.get(&format!("charges?customer={}", self.writer));
        items(&charges["data"])
            .map(|it| text(&it["id"]).to_owned())
            .find(|id| id != self.id())
    }
}
