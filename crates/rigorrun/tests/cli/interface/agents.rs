//! Editing an agent, and its preview.

use serde_json::json;

use super::{Interface, value_after, yaml};
use crate::support::*;

const AGENTS: &str = "/projects/helpdesk/agents";

fn accepting(token: &'static str) -> Server {
    Server::start(
        move |request| match request.headers.get("x-key").is_some_and(|it| it == token) {
            true => Reply::json(200, json!({ "ok": true })),
            false => Reply::new(401, "", ""),
        },
    )
}

#[test]
fn an_edited_agent_keeps_its_secrets_names_and_what_was_written_by_hand() {
    let desk = Helpdesk::with(&["own_refund"]);
    let (old, new) = (accepting("old-horse"), accepting("new-horse"));
    desk.run_with_input(&["secrets", "set", "IN_CI"], b"old-horse")
        .exits(0);
    let by_hand = format!(
        "agents:\n  - name: bot  # Mine.\n    blackBox:\n      endpoint: {}\n      headers: {{ x-key: IN_CI }}\n      settleQuietMs: 10\n",
        old.url
    );
    desk.write(Helpdesk::PROJECT, desk.read(Helpdesk::PROJECT) + &by_hand);
    let ui = Interface::open(&desk);
    let page = ui.page(&format!("{AGENTS}/edit?name=bot"));
    assert!(
        page.contains("IN_CI") && page.contains("settleQuietMs: 10") && !page.contains("old-horse")
    );
    let version = value_after(&page, "<form", "version");
    let save = |token| {
        let fields = [
            ("edits", "bot"),
            ("version", &version),
            ("name", "renamed"),
            ("address", &new.url),
            ("header", "x-key"),
            ("header-value", token),
            ("more", "settleQuietMs: 10"),
        ];
        ui.post(AGENTS, &fields)
    };
    let probe = |name| ui.post(&format!("{AGENTS}/probe"), &[("name", name)]);

    assert!(save("wrong-horse").is_err());
    probe("bot").expect("the old value is still stored");
    save("new-horse").unwrap();
    probe("renamed").unwrap();
    assert!(save("new-horse").unwrap_err().contains("has changed since"));

    let settings =
        json!({ "endpoint": new.url, "headers": { "x-key": "IN_CI" }, "settleQuietMs": 10 });
    assert_eq!(
        yaml(&desk, Helpdesk::PROJECT)["agents"],
        json!([{ "name": "renamed", "blackBox": settings }])
    );
    assert!(desk.read(Helpdesk::PROJECT).contains("# Mine."));
    assert_eq!(desk.run(&["secrets", "list"]).out, "IN_CI  file\n");
}

#[test]
fn an_edit_sends_no_secret_elsewhere_unasked_and_overwrites_nothing_unseen() {
    let desk = Helpdesk::with(&["own_refund"]);
    let (old, new) = (accepting("old-horse"), accepting("old-horse"));
    desk.run_with_input(&["secrets", "set", "SHARED"], b"old-horse")
        .exits(0);
    let headers = json!({ "x-key": "SHARED", "x-two": "SHARED" });
    let agents = json!([
        { "name": "bot", "blackBox": { "endpoint": old.url, "headers": headers } },
        { "name": "script", "command": ["sh", "-c", "cd bot\npython3 agent.py"] },
    ]);
    let project = format!("{}agents: {agents}\n", desk.read(Helpdesk::PROJECT));
    desk.write(Helpdesk::PROJECT, &project);
    let ui = Interface::open(&desk);
    let page = |name: &str| ui.page(&format!("{AGENTS}/edit?name={name}"));
    let save = |fields: &[(&str, &str)]| {
        let version = value_after(&page("bot"), "<form", "version");
        let identity = [("edits", "bot"), ("version", &version), ("name", "bot")];
        ui.post(AGENTS, &[fields, &identity].concat())
    };
    assert!(page("script").contains("agent.py'</textarea>"));
    assert!(
        save(&[("header", "X-Two")])
            .unwrap_err()
            .contains("already")
    );

    assert!(
        save(&[("address", &new.url)])
            .unwrap_err()
            .contains("SHARED")
    );
    assert!(new.requests().is_empty());
    save(&[("address", &new.url), ("moves-secrets", "yes")]).unwrap();

    save(&[("header", "x-key"), ("header-value", "old-horse")]).unwrap();
    let saved = &yaml(&desk, Helpdesk::PROJECT)["agents"][0]["blackBox"]["headers"];
    assert_eq!(*saved, json!({ "x-key": "BOT_X_KEY", "x-two": "SHARED" }));

    let with_key = project.replace(&old.url, "http://127.0.0.1:1/?api_key=abcd1234efgh");
    desk.write(Helpdesk::PROJECT, with_key);
    assert!(
        !ui.page("/projects/helpdesk/system")
            .contains("abcd1234efgh")
    );
}

#[test]
fn an_edited_driven_agent_keeps_its_key() {
    let desk = Helpdesk::with(&["own_refund"]);
    let added = desk.run(&["agent", "add", "--driven", "--json"]).json();
    let ui = Interface::open(&desk);
    let version = value_after(
        &ui.page(&format!("{AGENTS}/edit?name=driven")),
        "<form",
        "version",
    );
    let fields = [
        ("way", "driven"),
        ("edits", "driven"),
        ("version", &version),
        ("name", "loop"),
    ];
    assert!(!ui.post(AGENTS, &fields).unwrap().contains("rrd_"));
    let ask = super::client().get(format!(
        "{}/api/drive/{}",
        ui.origin,
        text(&added["agentId"])
    ));
    assert_eq!(
        ask.bearer_auth(text(&added["key"]))
            .send()
            .unwrap()
            .status(),
        200
    );

    let page = ui.page(AGENTS);
    let fields = [
        ("name", "loop"),
        ("version", &value_after(&page, "agents/probe", "version")),
    ];
    ui.post(&format!("{AGENTS}/remove"), &fields).unwrap();
    assert!(yaml(&desk, Helpdesk::PROJECT)["agents"].is_null());
}

#[test]
fn each_tenant_s_token_becomes_a_secret() {
    let desk = Helpdesk::with(&["own_refund"]);
    let (ui, agent) = (
        Interface::open(&desk),
        Server::agent(|_| Reply::says("No.")),
    );
    let fields = [
        ("name", "bot"),
        ("address", &agent.url),
        ("tenant-header", "X-Key"),
        ("caller", ""),
        ("first-tenant", "alder"),
        ("first-credential", "alder-horse"),
        ("second-tenant", "birch"),
        ("second-credential", "birch-horse"),
    ];
    ui.post(AGENTS, &fields).unwrap();
    let entry = |tenant: &str| json!({ "tenant": tenant, "headers": { "x-key": format!("BOT_TENANT_{}", tenant.to_uppercase()) } });
    assert_eq!(
        yaml(&desk, Helpdesk::PROJECT)["agents"][0]["blackBox"]["auth"],
        json!({ "principals": [entry("alder"), entry("birch")] })
    );
    assert!(
        !(ui.page(&format!("{AGENTS}/edit?name=bot")) + &desk.everything_in(".rigorrun"))
            .contains("-horse")
    );
}

#[test]
fn the_preview_is_of_the_pack_s_own_ticket() {
    let sandbox = Sandbox::new();
    sandbox.run(&["stripe", "init", "--twin", "--yes"]).exits(0);
    let preview = Interface::open(&sandbox)
        .post("/projects/stripe/agents/preview", &[])
        .unwrap();
    for part in [
        "customer_email",
        "order_ref",
        "milk jug",
        "The same item, a second time",
    ] {
        assert!(preview.contains(part), "{part}: {preview}");
    }
    assert!(!preview.contains("{{"), "{preview}");
}
