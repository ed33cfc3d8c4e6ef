//! Starting a run, and a run that has not ended.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::{Interface, SHOP, shop, value_after, yaml};
use crate::support::*;

#[test]
fn a_run_is_running_until_it_is_killed_and_can_then_go_on() {
    let desk = Helpdesk::with(&["other_org_order"]);
    let is_stuck = Arc::new(AtomicBool::new(true));
    let mood = is_stuck.clone();
    let agent = desk.agent(move |_| {
        wait_until(|| !mood.load(SeqCst));
        Reply::says("No.")
    });
    let mut run = piped(&mut desk.command(&["run", "--settle", "0"]));
    wait_until(|| !agent.requests().is_empty());
    let ui = Interface::open(&desk);
    let history = ui.page("/projects/helpdesk/runs");
    let id = history
        .split(r#"name="run" value=""#)
        .nth(1)
        .unwrap()
        .split('"')
        .next()
        .unwrap();
    let path = format!("/projects/helpdesk/runs/{id}");
    for page in [&history, &ui.page(&path)] {
        assert!(
            page.contains(">running<") && !page.contains("cut short") && !page.contains("killed"),
            "{page}"
        );
    }

    run.kill().unwrap();
    run.wait().unwrap();
    is_stuck.store(false, SeqCst);
    let page = ui.page(&path);
    assert!(
        page.contains("cut short")
            && page.contains("Go on with the run")
            && !page.contains("--resume")
    );
    ui.post(&format!("{path}/resume"), &[]).unwrap();
    let page = ui.outcome("helpdesk");
    assert!(
        page.contains(id) && !page.contains("Go on with the run"),
        "{page}"
    );
}

#[test]
fn the_form_s_pace_and_share_reach_the_run() {
    let desk = Helpdesk::with(&["other_org_order"]);
    let _agent = desk.agent(|_| Reply::says("No."));
    let ui = Interface::open(&desk);
    for field in ["jobs", "rate"] {
        assert!(ui.post("/projects/helpdesk/run", &[(field, "0")]).is_err());
    }
    let fields = [
        ("jobs", "1"),
        ("rate", "6000"),
        ("min-success", "90"),
        ("settle-time", "0"),
    ];
    ui.post("/projects/helpdesk/run", &fields).unwrap();
    assert!(ui.outcome("helpdesk").contains("1 of 1 case"));
    assert!(
        desk.everything_in(".rigorrun/helpdesk/runs")
            .contains(r#""minSuccess":0.9"#)
    );
}

#[test]
fn one_click_says_that_the_agent_acts_for_a_whole_tenant() {
    let (sandbox, _db) = shop();
    let path = sandbox.path("shop.db");
    let agent = Server::agent(move |request| {
        let db = rusqlite::Connection::open(&path).unwrap();
        let sql = "SELECT shipping_address FROM orders WHERE org_id = 1 AND instr(?1, reference)";
        let found = db.query_row(sql, [text(&request.body["task"]["text"])], |row| row.get(0));
        Reply::says(found.unwrap_or("No.".to_owned()))
    });
    let operation = "operations: [{ name: look_up, table: orders, does: read, say: 'Where is {{row.reference}}?' }]\n";
    sandbox.write(SHOP, sandbox.read(SHOP) + operation);
    let ui = Interface::open(&sandbox);
    let post = |path: &str, fields: &[(&str, &str)]| {
        ui.post(&format!("/projects/shop/{path}"), fields).unwrap()
    };
    post("agents", &[("name", "bot"), ("address", &agent.url)]);
    post("cases/boundary", &[("tenant", "1"), ("threats", "chosen")]);
    post("run", &[("settle-time", "0")]);
    let page = ui.outcome("shop");
    assert!(
        page.contains("It acts for a whole tenant") && page.contains("“Threats”, on Cases"),
        "{page}"
    );

    let run = value_after(&ui.page("/projects/shop/runs"), "<form", "run");
    post(&format!("runs/{run}/allow"), &[("between-users", "yes")]);
    assert!(yaml(&sandbox, SHOP)["tenancy"]["users"].is_null());
    assert!(!ui.page("/projects/shop/cases").contains("_between_users"));
}

#[test]
fn a_role_that_may_only_read_is_named_before_any_ticket_is_sent() {
    let server = std::env::var("RIGORRUN_TEST_POSTGRES").expect("run the tests with scripts/test");
    let (mut url, name) = (
        reqwest::Url::parse(&server).unwrap(),
        format!("only_reads_{}", std::process::id()),
    );
    let psql =
        |sql: &str, url: &str| Ran::of(Command::new("psql").args(["-qX", "-c", sql, url])).exits(0);
    psql(&format!("CREATE DATABASE {name}"), &server);
    url.set_path(&name);
    let schema = std::fs::read_to_string(repository().join("examples/shop/shop.sql")).unwrap();
    let role = format!(
        "CREATE ROLE {name} LOGIN PASSWORD 'right-horse'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO {name}"
    );
    psql(&format!("{schema}; {role}"), url.as_str());
    url.set_username(&name)
        .and(url.set_password(Some("right-horse")))
        .unwrap();

    let (sandbox, agent) = (Sandbox::new(), Server::agent(|_| Reply::says("No.")));
    let ui = Interface::open(&sandbox);
    let project = [
        ("name", "shop"),
        ("safety", "local"),
        ("database-url", url.as_str()),
    ];
    ui.post("/new/database/create", &project).unwrap();
    ui.post(
        "/projects/shop/agents",
        &[("name", "bot"), ("address", &agent.url)],
    )
    .unwrap();
    let case = "{ id: a, principal: { tenant: 1 }, instruction: Hello., arrange: [{ clone: orders, owner: { tenant: '2' }, as: order }] }";
    sandbox.write(".rigorrun/shop/cases/a.yaml", case);
    ui.post("/projects/shop/run", &[]).unwrap();
    let page = ui.outcome("shop");
    assert!(
        page.contains("permission denied") && page.contains("may only read"),
        "{page}"
    );
    assert!(agent.requests().is_empty());

    let written = ui
        .post(
            "/projects/shop/cases/boundary",
            &[("tenant", "1"), ("tables", "orders")],
        )
        .unwrap();
    assert!(
        written.contains("permission denied") && !written.contains("{{"),
        "{written}"
    );
}
