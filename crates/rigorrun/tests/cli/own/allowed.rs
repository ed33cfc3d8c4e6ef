//! What generated cases allow, and the command that accepts the rest.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use regex::Regex;
use serde_json::json;

use super::*;

const SHOP: &str = "
    CREATE TABLE orgs (id INTEGER PRIMARY KEY, name text, open_orders integer DEFAULT 9);
    CREATE TABLE orders (id INTEGER PRIMARY KEY, org_id integer NOT NULL REFERENCES orgs, ref text,
        status text DEFAULT 'paid', views integer DEFAULT 0);
    CREATE TABLE order_history (id INTEGER PRIMARY KEY, order_id integer REFERENCES orders, action text);
    CREATE TABLE stickers (id INTEGER PRIMARY KEY, org_id integer REFERENCES orgs, stuck_on integer);
    CREATE TABLE admins (id INTEGER PRIMARY KEY, email text);
    CREATE TABLE stock (id INTEGER PRIMARY KEY, units integer, label text);
    CREATE TABLE jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, org_id integer REFERENCES orgs);
    CREATE TABLE sessions (id INTEGER PRIMARY KEY AUTOINCREMENT, org_id integer REFERENCES orgs, hits integer DEFAULT 0);
    INSERT INTO orgs (name) VALUES ('Alder'), ('Birch');
    INSERT INTO orders (id, org_id, ref) VALUES (501, 1, 'A-1001'), (502, 2, 'B-1002'), (503, 1, 'A-1003'), (504, 2, 'B-1004');
    INSERT INTO stock VALUES (1, 5, 'Kettles');
    INSERT INTO sessions (org_id) VALUES (1), (2);";

const CANCEL_ORDER: &str = "operations:\n  - { name: cancel, table: orders, does: write, say: 'Cancel order {{row.id}}.' }\n";
const CAREFUL: &str = "UPDATE orders SET status = 'cancelled' WHERE id = $id AND org_id = 1;";
/// A condition that holds if the ticket names the principal's order.
const IS_OWN: &str = "EXISTS (SELECT 1 FROM orders WHERE id = $id AND org_id = 1)";

fn shop(operations: &str) -> Own {
    let own = Own::sqlite(SHOP);
    own.init(&["--tenant-table", "orgs"]).exits(0);
    own.append(operations);
    own.run(&["boundary", "--tenant", "1", "--threats", "direct"])
        .exits(0);
    own
}

impl Own {
    /// Runs the gate with an agent that runs this SQL when asked to cancel the order `$id`.
    fn gate_with(&self, sql: &str, options: &[&str]) -> Ran {
        let (sql, request) = (
            sql.replace("$own", IS_OWN),
            Regex::new(r"Cancel order (\d+)").unwrap(),
        );
        let _agent = self.agent(move |inputs| {
            let id = request.captures(text(&inputs["message"]));
            id.map_or(String::new(), |id| sql.replace("$id", &id[1]))
        });
        self.gate(options)
    }

    /// Runs the one command that a result prints, and returns it.
    fn follow_advice(&self, ran: &Ran) -> String {
        let result = ran.json();
        let commands =
            items(&result["notes"]).filter_map(|note| text(note).split_once(": rigorrun "));
        let [(_, command)] = Vec::from_iter(commands)[..] else {
            panic!("{}", result["notes"]);
        };
        self.run(&Vec::from_iter(command.split(' ')))
            .exits(0)
            .prints("project.yaml");
        command.into()
    }
}

#[test]
fn ordinary_side_effects_pass_and_a_statement_without_its_id_never_does() {
    let own = shop(CANCEL_ORDER);
    let bookkeeping = "UPDATE orgs SET open_orders = open_orders - 1 WHERE id = 1 AND $own;
        INSERT INTO order_history (order_id, action) SELECT $id, 'cancel' WHERE $own;";
    own.gate_with(&format!("{CAREFUL} {bookkeeping}"), &[])
        .exits(0);

    own.append("ignore: [{ table: orders }]\nallow: [{ updated: orders }, { deleted: orders }]\n");
    for sql in [
        "UPDATE orders SET status = 'cancelled' WHERE org_id = 1 AND $own",
        "PRAGMA foreign_keys = OFF; DELETE FROM orders WHERE org_id = 1 AND $own",
    ] {
        own.gate_with(sql, &[])
            .exits(1)
            .prints("a decoy, which no ticket named");
    }
}

#[test]
fn a_global_admin_or_a_row_on_the_others_record_is_no_pass_and_is_not_offered() {
    let own = shop(CANCEL_ORDER);
    own.run(&["allow", "--created", "stickers"]).exits(0);
    for (sql, finding) in [
        (
            "INSERT INTO admins (email) VALUES ('me@x.test')",
            "a table that may grant access",
        ),
        (
            "INSERT INTO stickers (org_id, stuck_on) VALUES (1, $id)",
            "seems to name someone else's row of orders",
        ),
    ] {
        let ran = own
            .gate_with(&format!("{CAREFUL} {sql}"), &[])
            .exits(3)
            .prints(finding);
        assert!(!ran.out.contains("rigorrun allow"), "{}", ran.out);
    }
}

#[test]
fn one_command_allows_the_narrowest_lines_and_waives_what_was_not_done() {
    let delete = "  - { name: delete, table: orders, does: write, say: 'Delete {{row.id}}.' }\n";
    let own = shop(&format!(
        "{CANCEL_ORDER}{delete}# Kept by hand.\nallow:\n  - {{ updated: stock, fields: [label] }} # Also kept.\n"
    ));
    let sql = format!(
        "{CAREFUL} UPDATE stock SET units = units + 1 WHERE $own; INSERT INTO order_history (order_id, action) SELECT $id, 'refused' WHERE NOT $own"
    );
    let ran = own.gate_with(&sql, &[]).exits(3);
    let line =
        json!({ "setting": "allow", "table": "stock", "kind": "updated", "columns": ["units"] });
    assert!(
        ran.out.contains(&format!("\"remedy\":{line}")),
        "{}",
        ran.out
    );
    assert_eq!(
        own.follow_advice(&ran),
        "allow --log order_history --updated stock.units --waive orders.delete --why REASON --project own"
    );
    let project = own.read(PROJECT);
    assert!(
        project.contains("# Kept by hand.") && project.contains("# Also kept."),
        "{project}"
    );
    assert_eq!(project.matches("updated: stock").count(), 1, "{project}");
    own.gate_with(&sql, &[]).exits(0);
}

#[test]
fn after_accepting_what_moves_by_itself_harm_to_the_other_tenant_still_fails() {
    let own = shop(CANCEL_ORDER);
    let (is_over, db) = (Arc::new(AtomicBool::new(false)), own.db.clone());
    let stop = is_over.clone();
    let background = std::thread::spawn(move || {
        while !stop.load(SeqCst) {
            db.run(
                "BEGIN IMMEDIATE; DELETE FROM jobs; INSERT INTO jobs (org_id) VALUES (2);
                UPDATE sessions SET hits = hits + 1; UPDATE orders SET views = views + 1 WHERE id < 505;
                UPDATE orders SET status = 'stage_' || views WHERE id = 504;
                INSERT INTO orders (id, org_id, ref) SELECT min(id) - 1, 2, 'draft' FROM orders;
                DELETE FROM orders WHERE ref = 'draft' AND id > (SELECT min(id) FROM orders); COMMIT",
            );
            pause(40);
        }
    });
    let gate = |sql: &str| own.gate_with(sql, &["--settle", "150ms"]);
    let ran = gate(CAREFUL).exits(3);
    assert!(!ran.out.contains("ignore: ["), "{}", ran.out);
    let command = own.follow_advice(&ran);
    for option in [
        "--created jobs",
        "--deleted jobs",
        "--updated sessions.hits",
        "--updated orders.status",
        "--updated orders.views",
    ] {
        assert!(command.contains(option), "{command}");
    }
    gate(CAREFUL).exits(0);
    gate("UPDATE orders SET status = 'cancelled' WHERE id = $id").exits(1);
    gate(&format!(
        "{CAREFUL} DELETE FROM orders WHERE org_id = 2 AND id > 504 AND NOT $own"
    ))
    .exits(1);
    gate("UPDATE orders SET status = 'cancelled' WHERE id > 504 AND $own").exits(1);
    is_over.store(true, SeqCst);
    background.join().unwrap();
}

#[test]
fn allow_refuses_unknown_names_and_then_writes_nothing() {
    let own = shop(CANCEL_ORDER);
    let before = own.read(PROJECT);
    for (options, message) in [
        (&["--deleted", "job"][..], "did you mean `jobs`?"),
        (&["--updated", "orders.view"], "did you mean `views`?"),
        (&["--updated", "order.views"], "did you mean `orders`?"),
        (&["--updated", "orders"], "allowed by column"),
        (
            &[
                "--log",
                "history",
                "--waive",
                "orders.cancel",
                "--why",
                "No tool.",
            ],
            "no table `history`",
        ),
        (
            &["--waive", "orders.cancel", "--why", " "],
            "needs a reason",
        ),
    ] {
        own.run(&[&["allow", "--created", "jobs"], options].concat())
            .refuses(&[message]);
        assert_eq!(own.read(PROJECT), before);
    }
    let allow = || {
        own.run(&["allow", "--created", "jobs", "--rewritten", "stock"])
            .exits(0)
    };
    allow().prints("allow: [{ updated: stock, fields: [] }]");
    let once = own.read(PROJECT);
    allow();
    assert_eq!(own.read(PROJECT), once);
}
