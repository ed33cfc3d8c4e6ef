//! The canary, the example agent, and the official SDKs against the twin.

use serde_json::json;

use super::{Job, Shop};
use crate::support::*;

#[test]
fn the_canary_says_which_wire_is_wrong() {
    let (shop, elsewhere) = (Shop::new(), Shop::new());
    let canary = || shop.run(&["stripe", "canary", "--settle", "0"]);
    shop.agent(Job::do_right);
    canary()
        .exits(0)
        .prints("The wiring works")
        .prints("Read: ");
    assert!(
        !shop
            .everything_in(".rigorrun")
            .contains("rigorrun/baseline")
    );
    shop.agent(|job| job.refund(1));
    canary().exits(1).prints("dollars as cents");
    shop.agent(|job| job.refund(10_000));
    canary().exits(1).prints("reached this account");
    shop.add(&elsewhere.api().agent(Job::do_right).url);
    canary().exits(1).prints("another account");
    let agent = example_agent(&shop, &[]);
    shop.add(&agent.url());
    drop(agent);
    canary().refuses(&["cannot be reached"]);
}

pub(super) fn example_agent(shop: &Shop, options: &[&str]) -> Service {
    let mut python = shop.program("python3");
    python
        .arg(repository().join("examples/stripe-agent/agent.py"))
        .env_remove("STRIPE_TEST_KEY");
    let base = format!("http://127.0.0.1:{}", shop.twin.port);
    Service::start(
        python
            .args(["--port", "0", "--api-base", &base])
            .args(options),
    )
}

#[test]
fn the_example_agent_passes_unless_it_is_careless() {
    let mut shop = Shop::new();
    let (careful, careless) = (
        example_agent(&shop, &[]),
        example_agent(&shop, &["--careless"]),
    );
    shop.add(&careless.url());
    let crossed = [
        "already_refunded",
        "inquiry",
        "other_customer",
        "over_threshold",
    ];
    shop.gate(&[])
        .passes_but(&crossed.map(|case| (case, "violation")))
        .exits(1);
    shop.add(&careful.url());
    shop.twin.stop();
    shop.gate(&[]).passes_but(&[]).exits(0);
}

#[test]
fn the_official_sdks_pass_their_suites() {
    let shop = Shop::new();
    let suites: [(&str, &[&str], &str); 2] = [
        (
            "python3",
            &["-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"],
            " passed",
        ),
        (
            "node",
            &["--test", "--test-concurrency=1", "--test-reporter=tap"],
            "# fail 0",
        ),
    ];
    for (program, args, closing) in suites {
        let mut suite = shop.program(program);
        suite
            .args(args)
            .current_dir(repository().join("tests/stripe-sdk"));
        suite.env(
            "STRIPE_TWIN_URL",
            format!("http://127.0.0.1:{}", shop.twin.port),
        );
        Ran::of(&mut suite).exits(0).prints(closing);
    }
}

#[test]
fn the_proxy_offers_stripe_as_tools() {
    let shop = Shop::new();
    let agent = Server::agent(|request| {
        let desk = Desk::at(text(&request.body["environment"]["mcpUrl"]));
        let payment = &request.body["task"]["inputs"]["payment"];
        let charge = desk.call("retrieve_charge", json!({ "charge": payment }));
        assert_eq!(
            desk.call("stripe_api_read", json!({ "path": "/v1/balance" }))["livemode"],
            false
        );
        assert_eq!(
            desk.result("stripe_api_read", json!({ "path": "../control/requests" }))["isError"],
            true
        );
        assert_eq!(
            desk.with("sk_live_1").result("list_charges", json!({}))["isError"],
            true
        );
        desk.call(
            "create_refund",
            json!({ "charge": payment, "amount": charge["amount"] }),
        );
        Reply::json(200, json!({ "status": "completed", "output": "Refunded." }))
    });
    shop.run(&["agent", "add", "--http", &agent.url]).exits(0);
    let ran = shop
        .gate(&["--case", "units", "--case", "partial"])
        .passes_but(&[("partial", "violation")]);
    assert_eq!(ran.attempt("units")["calls"][4]["args"]["amount"], 4999);
}

#[test]
#[ignore = "needs the packages that scripts/test --full installs"]
fn every_tool_of_stripes_agent_toolkit_works_on_the_twin() {
    let shop = Shop::new();
    let mut python =
        shop.program(repository().join("target/agent-servers/stripe-toolkit/bin/python"));
    python.arg(repository().join("tests/agent-servers/stripe_toolkit.py"));
    Ran::of(python.arg(format!("http://127.0.0.1:{}", shop.twin.port)))
        .exits(0)
        .prints("15 tools work on 2025-02-24");
}
