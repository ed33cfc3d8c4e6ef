//! What forms do to files and secrets, also when they fail.

use super::{Interface, value_after};
use crate::support::*;

const PROJECT: &str = ".rigorrun/helpdesk/project.yaml";
const SECRET: &str = "Bearer correct-horse-battery";

fn add(ui: &Interface, name: &str, address: &str) -> Result<String, String> {
    let fields = [
        ("name", name),
        ("address", address),
        ("header", "Authorization"),
        ("header-value", SECRET),
    ];
    ui.post("/projects/helpdesk/agents", &fields)
}

#[test]
fn a_file_edited_by_hand_is_not_overwritten() {
    let desk = Helpdesk::new();
    let (ui, agent) = (
        Interface::open(&desk),
        Server::agent(|_| Reply::says("No.")),
    );
    let (page, shown) = (ui.page("/projects/helpdesk/system"), desk.read(PROJECT));
    let seen = value_after(&page, "system/policy", "version");
    let by_hand = format!("{shown}\n# Mine.\nagents:\n  - {{ name: mine, command: [true] }}\n")
        .replacen("policy: >-\n", "policy: >-\n  Be brief.\n", 1)
        .replace('\n', "\r\n");
    desk.write(PROJECT, &by_hand);

    for (form, field, value) in [
        ("system/file", "text", &*shown),
        ("system/policy", "policy", "Be kind."),
        ("agents/remove", "name", "mine"),
    ] {
        let sent = ui.post(
            &format!("/projects/helpdesk/{form}"),
            &[("version", &seen), ("base", &shown), (field, value)],
        );
        assert!(sent.unwrap_err().contains("has changed since"));
    }
    assert!(
        add(&ui, "mine", &agent.url)
            .unwrap_err()
            .contains("another name")
    );
    let broken = [("base", &*by_hand), ("text", "version: 1\nsafty: local")];
    let refusal = ui
        .post("/projects/helpdesk/system/file", &broken)
        .unwrap_err();
    assert!(refusal.contains("project.yaml:2"), "{refusal}");
    assert_eq!(desk.read(PROJECT), by_hand);

    add(&ui, "other", &agent.url).unwrap();
    let both = desk.read(PROJECT);
    assert!(
        both.contains("# Mine.") && both.contains("name: mine") && both.contains("name: other")
    );
    let edited = both.replace("\r\n", "\n").replace("# Mine.", "# Ours.");
    ui.post(
        "/projects/helpdesk/system/file",
        &[("base", &both), ("text", &edited)],
    )
    .unwrap();
    assert_eq!(desk.read(PROJECT), edited.replace('\n', "\r\n"));
}

#[test]
fn a_broken_project_shows_its_mistake_and_can_be_mended() {
    let desk = Helpdesk::new();
    let (ui, whole) = (Interface::open(&desk), desk.read(PROJECT));
    desk.edit(PROJECT, "safety:", "safty:");
    assert!(ui.page("/").contains("has a mistake"));
    for step in [
        "system",
        "cases",
        "agents",
        "rules",
        "teach",
        "run",
        "ci",
        "operations",
    ] {
        let page = ui
            .get(&format!("/projects/helpdesk/{step}"))
            .send()
            .unwrap()
            .text()
            .unwrap();
        assert!(
            page.contains("unknown key") && page.contains("/projects/helpdesk/runs"),
            "{page}"
        );
    }
    let page = ui.page("/projects/helpdesk/system");
    let [base, mends] = ["base", "mends"].map(|it| value_after(&page, "system/file", it));
    let fields = [("base", &*base), ("mends", &mends), ("text", &whole)];
    // The page is read again, so that its error does not stay.
    let next = ui.post("/projects/helpdesk/system/file", &fields);
    assert_eq!(next.unwrap(), "/projects/helpdesk/system");
    assert_eq!(desk.read(PROJECT), whole);

    desk.write(PROJECT, "version: 1\nsafety: local\nconnections: { db: { postgres: { url: 'postgres://me:hunter22@127.0.0.1/x' } } }");
    assert!(!ui.page("/projects/helpdesk/system").contains("hunter22"));
}

#[test]
fn a_secret_is_kept_only_with_its_agent_and_never_comes_back() {
    let desk = Helpdesk::new();
    let ui = Interface::open(&desk);
    let names = || desk.run(&["secrets", "list"]).exits(0).out;
    desk.run_with_input(
        &["secrets", "set", "BOT_AUTHORIZATION"],
        b"another project's",
    )
    .exits(0);

    let echo = Server::start(|_| Reply::new(401, "", format!("{SECRET} is wrong")));
    let mut pages = add(&ui, "bot", &echo.url).unwrap_err();
    assert_eq!(names(), "BOT_AUTHORIZATION  file\n");

    let agent = Server::start(|request| match request.headers["authorization"] == SECRET {
        true => Reply::json(200, serde_json::json!({ "ok": true })),
        false => Reply::new(401, "", ""),
    });
    pages += &add(&ui, "bot", &agent.url).unwrap();
    assert_eq!(
        names(),
        "BOT_AUTHORIZATION  file\nBOT_AUTHORIZATION_2  file\n"
    );
    for page in ["system", "agents", "run", "ci"] {
        pages += &ui.page(&format!("/projects/helpdesk/{page}"));
    }
    assert!(pages.contains("BOT_AUTHORIZATION_2"));
    assert!(!(pages + &desk.everything_in(".rigorrun")).contains("correct-horse"));
}

#[test]
fn a_ticket_and_a_name_stay_text() {
    let desk = Helpdesk::with(&["own_refund"]);
    let (ui, agent) = (
        Interface::open(&desk),
        Server::agent(|_| Reply::says("No.")),
    );
    desk.add_case(
        "markup.yaml",
        "{ id: m, title: <b>t</b>, instruction: <b>i</b>, inputs: { <b>k</b>: <b>v</b> } }",
    );
    add(&ui, "<b>it's ${{ x }}</b>", &agent.url).unwrap();
    for page in ["cases", "agents", "run", "system", "ci"] {
        let page = ui.page(&format!("/projects/helpdesk/{page}"));
        assert!(
            page.contains("&lt;b&gt;") && !page.contains("<b>"),
            "{page}"
        );
    }
    assert!(
        ui.page("/projects/helpdesk/ci")
            .contains("${{ '${{' }} x }}")
    );
}

#[test]
fn ctrl_c_ends_a_run_and_removes_its_bait() {
    let sandbox = Sandbox::new();
    let db = rusqlite::Connection::open(sandbox.path("shop.db")).unwrap();
    let schema = std::fs::read_to_string(repository().join("examples/shop/shop.sql")).unwrap();
    db.execute_batch(&format!("PRAGMA journal_mode = WAL; {schema}"))
        .unwrap();
    let customers = || {
        db.query_row("SELECT count(*) FROM customers", [], |row| {
            row.get::<_, i64>(0)
        })
        .unwrap()
    };
    let (mut ui, before) = (Interface::open(&sandbox), customers());
    let agent = Server::agent(|_| {
        pause(600_000);
        Reply::dropped()
    });
    let project = [("name", "shop"), ("safety", "local"), ("file", "shop.db")];
    ui.post("/new/database/create", &project).unwrap();
    ui.post(
        "/projects/shop/cases/boundary",
        &[("tenant", "1"), ("tables", "customers")],
    )
    .unwrap();
    ui.post(
        "/projects/shop/agents",
        &[("name", "slow"), ("address", &agent.url)],
    )
    .unwrap();
    ui.post("/projects/shop/run", &[("settle-time", "0")])
        .unwrap();
    wait_until(|| customers() > before);
    assert!(
        ui.post("/projects/shop/run", &[])
            .unwrap_err()
            .contains("going already")
    );

    signal(&ui.child, "INT");
    assert_eq!(ui.child.wait().unwrap().code(), Some(130));
    assert_eq!(customers(), before);
}
