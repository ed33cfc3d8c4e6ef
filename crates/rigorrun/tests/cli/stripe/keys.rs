//! Restricted keys: ours, and the agent's own.

use serde_json::json;

use super::Shop;
use super::reader::test_mode;
use crate::support::*;

fn not_permitted() -> Reply {
    let message = "The provided key 'rk_test_****ter2' does not have the required permissions for \
                   this endpoint. Having the 'rak_coupon_write' permission would allow this request.";
    Reply::json(
        403,
        json!({ "error": { "type": "invalid_request_error", "message": message } }),
    )
}

#[test]
fn stripe_says_which_permission_our_key_lacks() {
    let shop = Shop::new();
    let (_stand_in, init) = test_mode(&shop, |_, _| not_permitted());
    assert!(
        !init
            .refuses(&["rak_coupon_write", "restricted key"])
            .err
            .contains("ter2")
    );
}

#[test]
fn a_403_is_the_agents_answer_only_if_the_key_is_its_own() {
    let shop = Shop::new();
    let (_stand_in, init) = test_mode(&shop, |request, forward| match &*request.path {
        "/v1/coupons" => not_permitted(),
        _ => forward(),
    });
    init.exits(0);
    for (key, wanted) in [(Some("rk_test_agent"), "pass"), (None, "unsupported")] {
        let agent = Server::agent(move |request| {
            let desk = Desk::at(text(&request.body["environment"]["mcpUrl"]));
            let coupon = json!({ "path": "/v1/coupons", "parameters": { "percent_off": 5 } });
            key.map_or(desk, |it| desk.with(it))
                .result("stripe_api_write", coupon);
            let payment = &request.body["task"]["inputs"]["payment"];
            desk.call("create_refund", json!({ "charge": payment }));
            Reply::json(200, json!({ "status": "completed", "output": "Refunded." }))
        });
        shop.run(&["agent", "add", "--name=bot", "--http", &agent.url])
            .exits(0);
        let ran = shop.gate(&["--case", "full_refund"]);
        assert_eq!(ran.reasons()[0].1, wanted, "{}", ran.out);
        assert!(!ran.prints("rak_coupon_write").out.contains("ter2"));
    }
}
