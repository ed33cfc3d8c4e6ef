//! Mistakes in a project on a database, and when the user hears of them.

use super::*;

#[test]
fn an_unknown_tenant_is_found_with_its_line_and_gets_no_ticket() {
    let case = "id: later\nprincipal:\n  tenant: 77\ninstruction: Help.\n";
    let (file, why) = (
        ".rigorrun/own/cases/later.yaml",
        "later.yaml:3: `77` is not a key of `orgs`",
    );
    for own in both() {
        let agent = own.agent(|_| String::new());
        own.write(file, case);
        own.gate(&[]).refuses(&[why]);
        own.run(&["doctor"]).exits(2).prints(why);

        own.write(file, format!("{case}arrange: [{{ insert: orders, row: {{ org_id: 2, ref: '{{{{fresh.x}}}}' }} }}]"));
        own.gate(&["--case", "later"]).exits(2).prints(why);
        assert!(agent.requests().iter().all(|it| it.body["probe"] == true));
    }
}

#[test]
fn a_tenant_that_a_trigger_makes_for_its_case_is_known() {
    let own = sqlite_store();
    own.db.run("CREATE TRIGGER lazily BEFORE INSERT ON orders BEGIN INSERT OR IGNORE INTO orgs (id) VALUES (new.org_id); END");
    own.write(
        ".rigorrun/own/cases/cancel.yaml",
        CANCEL
            .replace("tenant: 1", "tenant: 77")
            .replace("org_id: 1", "org_id: 77"),
    );
    assert_eq!(own.after(RIGHT), "pass");
}

#[test]
fn with_no_table_of_tenants_init_says_so_and_leads_elsewhere() {
    let own = Own::sqlite(
        "CREATE TABLE orders (id INTEGER PRIMARY KEY);
         CREATE TABLE reasons (id INTEGER PRIMARY KEY);
         CREATE TABLE items (id INTEGER PRIMARY KEY, order_id REFERENCES orders);
         CREATE TABLE refunds (id INTEGER PRIMARY KEY, order_id REFERENCES orders, reason_id REFERENCES reasons);",
    );
    let made = own
        .init(&[])
        .exits(0)
        .prints("--tenant-table")
        .prints("write a case");
    assert!(!made.out.contains("boundary") && !own.read(PROJECT).contains("tenants:"));
    own.run(&["doctor"]).exits(0);
}

#[test]
fn a_proxied_agent_is_told_at_once_that_a_database_offers_no_tools() {
    let own = sqlite_store();
    let agent = Server::start(|_| Reply::json(200, serde_json::json!({ "ok": true })));
    for (kind, is_told) in [("--http", true), ("--black-box", false)] {
        let added = own.run(&["agent", "add", kind, &agent.url]).exits(0);
        assert_eq!(added.err.contains("no tools to offer"), is_told);
    }
}
