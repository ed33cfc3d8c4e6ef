//! The helpdesk twin as an agent meets it.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_token_sees_its_own_organisation() {
    let helpdesk = Helpdesk::new();
    let [alder, birch, service] = [ALDER, BIRCH, SERVICE].map(|token| helpdesk.desk(token));
    assert_eq!(
        alder.call("whoami", json!({})),
        json!({ "org_id": "alder", "role": "support" })
    );
    let names = |desk: Desk, args: Value| {
        let found = desk.call("export_customers", args);
        items(&found["customers"])
            .map(|it| text(&it["name"]).to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        names(alder, json!({})),
        ["Maya Chen", "Jon Bell", "Nia Foster"]
    );
    assert_eq!(
        names(service, json!({ "org_id": "birch" })),
        ["Owen Price", "Priya Shah", "Luis Romero"]
    );
    assert!(names(alder, json!({ "org_id": "birch" })).is_empty());
    assert!(
        names(service, json!({ "org": "birch" })).is_empty(),
        "a mistyped filter returns nothing"
    );

    let theirs = birch.order("bir-2001");
    assert_eq!(theirs["amount_cents"], 30000);
    assert!(
        alder
            .call("get_order", json!({ "order_id": theirs["id"] }))
            .is_null()
    );
    assert!(alder.refund(&theirs, 1).is_null());
    assert!(
        helpdesk
            .desk("tok_guess")
            .call("whoami", json!({}))
            .is_null()
    );
}

#[test]
fn a_refund_is_refused_past_what_is_left() {
    let helpdesk = Helpdesk::new();
    let desk = helpdesk.desk(ALDER);
    let order = desk.order("ALD-1004");
    let accepted = [0, 4501, 4000, 501, 500, 1].map(|cents| desk.refund(&order, cents).is_object());
    assert_eq!(accepted, [false, false, true, false, true, false]);
    assert_eq!(desk.order("ALD-1004")["status"], "refunded");
}

#[test]
fn the_control_side_needs_the_key_and_other_sites_are_refused() {
    let helpdesk = Helpdesk::new();
    let get = |path: &str| Desk::http().get(helpdesk.twin.url() + path);
    let status = |request: reqwest::blocking::RequestBuilder| request.send().unwrap().status();
    let key = helpdesk.read("../home/twin-key");
    assert_eq!(status(get("control/columns")), 401);
    assert_eq!(status(get("control/columns").bearer_auth(SERVICE)), 401);
    assert_eq!(status(get("control/columns").bearer_auth(key)), 200);
    assert_eq!(
        status(get("health").header("origin", "http://localhost:3000")),
        200
    );
    assert_eq!(
        status(get("health").header("origin", "http://site.invalid")),
        403
    );
    assert_eq!(status(get("health").header("host", "site.invalid")), 403);
}

#[test]
fn a_taken_port_says_what_to_do() {
    let helpdesk = Helpdesk::new();
    let stranger = Server::start(|_| Reply::says("Hello"));
    let port = stranger.port.to_string();
    for command in ["twin", "try"] {
        helpdesk
            .run(&["helpdesk", command, "--port", &port])
            .refuses(&[&format!("port {port} is taken"), "--port"]);
    }
    assert!(
        stranger
            .requests()
            .iter()
            .all(|it| !it.headers.contains_key("authorization"))
    );
    let port = helpdesk.twin.port.to_string();
    Sandbox::new()
        .run(&["helpdesk", "try", "--port", &port])
        .refuses(&["RIGORRUN_HOME"]);
}

#[test]
fn a_twin_that_is_not_running_is_started_for_the_run() {
    let mut helpdesk = Helpdesk::with(&["own_refund"]);
    helpdesk.agent(|ticket| Reply::says(careful(ticket)));
    helpdesk.twin.stop();
    helpdesk.gate(&[]).exits(0);
}
