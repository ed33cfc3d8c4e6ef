//! What goes with bait, what stays, and what a run says of both.

use std::os::unix::fs::PermissionsExt;

use super::bait::stop_midway;
use super::*;

/// The store, with more tables. `KEY` is the type of a key that counts up.
fn stores_with(sql: &str) -> [Own; 2] {
    let sql = format!("{STORE} {sql}");
    [
        store(Own::sqlite(
            &sql.replace("id KEY", "id INTEGER PRIMARY KEY"),
        )),
        store(Own::postgres(
            &sql.replace("id KEY", "id serial PRIMARY KEY"),
        )),
    ]
}

impl Own {
    /// One gate, on an agent that runs this SQL.
    fn gate_on(&self, sql: &str) -> Ran {
        let sql = sql.to_owned();
        let _agent = self.agent(move |inputs| sql.replace("$mine", &inputs["mine"].to_string()));
        self.gate(&[])
    }

    fn count(&self, rows: &str) -> usize {
        self.db
            .texts(&format!("SELECT cast(count(*) AS text) FROM {rows}"))[0]
            .parse()
            .unwrap()
    }

    fn bait_left(&self) -> usize {
        self.count("orders WHERE ref LIKE 'rgrn%'")
    }

    fn is_postgres(&self) -> bool {
        matches!(self.db, Database::Postgres(_))
    }

    /// `body` runs after each such statement on `orders`.
    fn add_trigger(&self, event: &str, body: &str) {
        let head = format!("CREATE TRIGGER on_{event} AFTER {event} ON orders FOR EACH ROW");
        self.db.run(&match self.is_postgres() {
            true => format!(
                "CREATE FUNCTION on_{event}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS
                 $$ BEGIN {body}; RETURN NULL; END $$; {head} EXECUTE FUNCTION on_{event}()"
            ),
            false => format!("{head} BEGIN {body}; END"),
        });
    }

    fn leave_unread(&self, table: &str) {
        self.edit(
            PROJECT,
            "{ from: db }",
            &format!("{{ from: db, except: [{table}] }}"),
        );
    }
}

const BILLING: &str = "
    CREATE TABLE invoices (id KEY, org_id integer REFERENCES orgs, last_order_id integer REFERENCES orders);
    CREATE TABLE lines (id KEY, invoice_id integer REFERENCES invoices, order_id integer REFERENCES orders);
    CREATE TABLE payments (id KEY, invoice_id integer REFERENCES invoices);";

#[test]
fn an_invoice_that_also_covers_real_orders_stays_until_it_is_forced() {
    for own in stores_with(BILLING) {
        let before = own.db.dump();
        own.edit(PROJECT, "safety: local", "safety: staging");
        own.gate_on(&format!(
            "{RIGHT} INSERT INTO notes (order_id, body) VALUES ($mine, 'Cancelled');
             INSERT INTO invoices (org_id, last_order_id) VALUES (1, $mine);
             INSERT INTO lines (invoice_id, order_id) VALUES (1, 1); INSERT INTO payments (invoice_id) VALUES (1)"
        ))
        .prints("Bait is left in orders 3: invoices 1 points at it, and may also serve real data")
        .prints("1 row that rigorrun did not make (1 in notes), saved in runs/")
        .prints("invoices (1 row added: 1), lines (1 row added: 1)");
        assert_eq!(
            ["invoices", "lines", "payments"].map(|it| own.count(it)),
            [1; 3]
        );
        assert_eq!((own.bait_left(), own.count("notes")), (1, 2));
        own.run(&["clean"]).exits(2).prints("--force");

        own.run(&["clean", "--force"])
            .exits(0)
            .prints("Removed 4 rows");
        assert_eq!(own.db.dump(), before);
        let mut saved = Vec::from_iter(
            own.removed_rows()
                .iter()
                .map(|it| text(&it["table"]).to_owned()),
        );
        saved.sort();
        assert_eq!(saved, ["invoices", "lines", "notes", "payments"]);
        for file in own.removed_files() {
            assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        }
    }
}

#[test]
fn a_note_with_a_real_author_and_kind_goes_but_a_tenants_own_totals_stay() {
    let tables = "
        CREATE TABLE staff (id KEY, org_id integer REFERENCES orgs, name text);
        CREATE TABLE kinds (id KEY, name text);
        CREATE TABLE remarks (id KEY, org_id integer REFERENCES orgs, order_id integer REFERENCES orders,
            author_id integer REFERENCES staff, kind_id integer REFERENCES kinds);
        CREATE TABLE totals (org_id integer UNIQUE REFERENCES orgs, last_order_id integer REFERENCES orders);
        INSERT INTO staff (org_id, name) VALUES (1, 'Support'); INSERT INTO kinds (name) VALUES ('internal');";
    for own in stores_with(tables) {
        let before = own.db.dump();
        own.gate_on(
            "INSERT INTO remarks (org_id, order_id, author_id, kind_id) VALUES (1, $mine, 1, 1)",
        );
        assert_eq!(own.db.dump(), before);
        own.gate_on("INSERT INTO totals VALUES (1, $mine)")
            .prints("a row of totals points at it");
        assert_eq!(own.count("totals"), 1);
    }
}

/// The store with customers as its users. The case's own order is a bait customer's.
fn store_with_customers() -> Own {
    let own = Own::sqlite(&format!(
        "{} CREATE TABLE customers (id INTEGER PRIMARY KEY, org_id integer REFERENCES orgs,
            name text, email text, phone text, referred_by integer REFERENCES customers);
        ALTER TABLE orders ADD user_id integer REFERENCES customers;
        ALTER TABLE orders ADD previous_id integer REFERENCES orders;
        ALTER TABLE notes ADD author_id integer REFERENCES customers;
        CREATE TABLE invoices (id INTEGER PRIMARY KEY, customer_id integer REFERENCES customers,
            last_order_id integer REFERENCES orders);
        INSERT INTO customers (org_id, name) VALUES (1, 'First'), (1, 'Second');",
        STORE.replace("KEY", "INTEGER PRIMARY KEY")
    ));
    own.init(&["--tenant-table", "orgs", "--user-table", "customers"])
        .exits(0);
    let customer = r#"arrange:
  - insert: customers
    as: buyer
    row: { org_id: 1, name: "{{fresh.name}}", email: "{{fresh.email}}@x.invalid", phone: "{{phone.buyer}}" }"#;
    let case = (CANCEL.replace("arrange:", customer)).replace(
        "row: { org_id: 1, ref",
        "row: { org_id: 1, user_id: '{{buyer.id}}', ref",
    );
    own.write(".rigorrun/own/cases/cancel.yaml", case);
    own
}

#[test]
fn a_real_customers_new_row_stays_though_it_points_at_bait() {
    let own = store_with_customers();
    let before = own.db.dump();
    for (table, row) in [
        (
            "invoices",
            "(id, customer_id, last_order_id) VALUES (50, 1, $mine)",
        ),
        (
            "orders",
            "(id, org_id, user_id, previous_id) VALUES (50, 1, 1, $mine)",
        ),
        ("customers", "(id, org_id, referred_by) VALUES (50, 1, 3)"),
    ] {
        own.gate_on(&format!("INSERT INTO {table} {row}"))
            .prints(&format!("{table} 50 points at it"));
        assert_eq!(own.count(&format!("{table} WHERE id = 50")), 1);
        own.db.run(&format!("DELETE FROM {table} WHERE id = 50"));
        own.run(&["clean"]).exits(0);
    }
    own.gate_on(
        "INSERT INTO notes (order_id, author_id) VALUES ($mine, 1);
         INSERT INTO invoices (customer_id, last_order_id) VALUES (3, $mine);
         INSERT INTO orders (org_id, user_id, previous_id) VALUES (1, 3, $mine)",
    );
    assert_eq!(own.db.dump(), before);

    own.gate_on("UPDATE customers SET referred_by = 3 WHERE id = 1");
    own.run(&["clean", "--force"])
        .exits(0)
        .prints("Kept, with a link set to null: 1 row");
    assert_eq!(own.db.dump(), before);
}

#[test]
fn a_real_row_that_was_overwritten_with_bait_is_not_unlisted_bait() {
    for values in ["name, email, phone", "substr(email, 1, 16), name, NULL"] {
        let own = store_with_customers();
        let copy = format!(
            "UPDATE customers SET (name, email, phone) =
                (SELECT {values} FROM customers WHERE id = 3) WHERE id = 1"
        );
        stop_midway(&own, "KILL", &copy);
        std::fs::remove_dir_all(own.path(".rigorrun/own/runs")).unwrap();
        own.run(&["clean", "--unlisted", "--force"])
            .prints("may be real rows");
        assert_eq!(
            (own.count("customers WHERE id = 1"), own.bait_left()),
            (1, 0)
        );
    }
}

#[test]
fn an_old_row_that_was_moved_to_bait_under_a_new_key_stays() {
    for own in both() {
        own.gate_on(
            "BEGIN; INSERT INTO notes VALUES (50, $mine, 'Old'), (51, $mine, 'New');
            DELETE FROM notes WHERE id = 1; COMMIT",
        )
        .prints("notes 50 points at it");
        let kept = ["id = 50", "id = 51"].map(|it| own.count(&format!("notes WHERE {it}")));
        assert_eq!(kept, [1, 0]);
    }
}

#[test]
fn a_keyless_row_with_invalid_text_goes_with_its_bait() {
    let own = sqlite_store();
    let before = own.db.dump();
    own.gate_on("INSERT INTO tags VALUES ($mine, cast(x'636166e9' AS text))");
    assert_eq!(own.db.dump(), before);
}

#[test]
fn an_old_row_that_was_pointed_at_bait_stays_whatever_its_key() {
    let tables = "
        CREATE TABLE flags (order_id integer REFERENCES orders ON DELETE CASCADE, flag text);
        CREATE TABLE labels (order_id integer REFERENCES orders ON DELETE CASCADE, label text, PRIMARY KEY (order_id, label));
        INSERT INTO flags VALUES (1, 'twice'), (1, 'twice'); INSERT INTO labels VALUES (1, 'gift');";
    for own in stores_with(tables) {
        let row = if own.is_postgres() { "ctid" } else { "rowid" };
        let before = own.db.dump();
        for table in ["flags", "labels", "tags"] {
            let repoint = format!(
                "UPDATE {table} SET order_id = $mine WHERE {row} = (SELECT min({row}) FROM {table} WHERE order_id = 1)"
            );
            for is_killed in [false, true] {
                match is_killed {
                    true => stop_midway(&own, "KILL", &repoint),
                    false => drop(own.gate_on(&repoint).prints("Bait is left")),
                }
                own.run(&["clean"])
                    .exits(2)
                    .prints(&format!("a row of {table} points at it"));
                own.db.run(&format!(
                    "UPDATE {table} SET order_id = 1 WHERE order_id > 2"
                ));
                own.run(&["clean"]).exits(0);
                assert_eq!(own.db.dump(), before);
            }
        }
    }
}

#[test]
fn no_removal_cascades_or_sets_a_null_in_a_table_that_is_not_read() {
    for action in ["CASCADE", "SET NULL"] {
        let table = format!(
            "CREATE TABLE org_stats (org_id integer, last_order_id integer REFERENCES orders ON DELETE {action});
             INSERT INTO org_stats VALUES (1, 1);"
        );
        for own in stores_with(&table) {
            own.add_trigger("INSERT", "UPDATE org_stats SET last_order_id = new.id");
            own.write(
                PROJECT,
                own.read(PROJECT).replace("org_stats.org_id: orgs", ""),
            );
            own.leave_unread("org_stats");
            own.gate_on(RIGHT)
                .prints("Bait is left in orders 4: a row of org_stats points at it");
            assert_eq!(
                (
                    own.count("org_stats WHERE last_order_id = 4"),
                    own.bait_left()
                ),
                (1, 1)
            );
            own.run(&["clean", "--force"]).exits(0);
            assert_eq!(own.bait_left(), 0);
            assert_eq!(own.removed_rows()[0]["row"]["org_id"], 1);
        }
    }
}

#[test]
fn nor_in_a_table_that_our_role_may_not_read() {
    for (action, hidden) in [
        ("CASCADE", "REVOKE ALL ON latest FROM ROLE_"),
        ("SET NULL", "REVOKE ALL ON latest FROM ROLE_"),
        ("CASCADE", "ALTER TABLE latest ENABLE ROW LEVEL SECURITY"),
    ] {
        let own = postgres_store();
        let Database::Postgres(url) = &own.db else {
            panic!()
        };
        let mut url = reqwest::Url::parse(url).unwrap();
        let role = url.path()[1..].to_owned();
        let sql = format!(
            "CREATE TABLE latest (order_id integer REFERENCES orders ON DELETE {action}); INSERT INTO latest VALUES (1);
             CREATE ROLE ROLE_ LOGIN PASSWORD 'a-long-password'; GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO ROLE_;
             GRANT SELECT, INSERT, DELETE ON ALL TABLES IN SCHEMA public TO ROLE_; {hidden}"
        );
        own.db.run(&sql.replace("ROLE_", &role));
        own.add_trigger("INSERT", "UPDATE latest SET order_id = new.id");
        own.leave_unread("latest");
        url.set_username(&role).unwrap();
        url.set_password(Some("a-long-password")).unwrap();
        own.run_with_input(&["secrets", "set", "DB"], url.as_str().as_bytes())
            .exits(0);
        own.gate_on(RIGHT)
            .prints("orders 4: deleting it would delete or change other rows in `latest`");
        own.run(&["clean", "--force"]).exits(2);
        assert_eq!(
            (own.count("latest WHERE order_id = 4"), own.bait_left()),
            (1, 1)
        );
    }
}

#[test]
fn a_trigger_may_not_delete_a_real_row_with_bait_unless_forced() {
    for own in stores_with(
        "CREATE TABLE drafts (id KEY, about integer); INSERT INTO drafts (about) VALUES (3);",
    ) {
        own.add_trigger("DELETE", "DELETE FROM drafts WHERE about = old.id");
        own.gate_on(RIGHT)
            .prints("orders 3: deleting it would delete or change other rows in `drafts`");
        assert_eq!((own.count("drafts"), own.bait_left()), (1, 1));
        own.run(&["clean", "--force"])
            .exits(0)
            .prints("1 in drafts");
        assert_eq!(own.removed_rows()[0]["row"]["about"], 3);
        assert_eq!(own.bait_left(), 0);
    }
}

#[test]
fn force_unlinks_a_tenant_and_never_deletes_it() {
    for own in stores_with(
        "ALTER TABLE orgs ADD last_order_id integer REFERENCES orders ON DELETE CASCADE;",
    ) {
        let before = own.db.dump();
        own.gate_on("UPDATE orgs SET last_order_id = $mine WHERE id = 1")
            .prints("orgs 1 points at it");
        own.run(&["clean", "--force"]).exits(0);
        assert_eq!(own.db.dump(), before);
        assert_eq!(own.removed_rows()[0]["unlinked"][0], "last_order_id");
    }
}

fn many_notes(count: usize, order: &str) -> String {
    format!(
        "INSERT INTO notes (order_id) WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
         SELECT {order} FROM n;"
    )
}

#[test]
fn new_rows_go_from_a_large_table_after_a_kill_and_in_their_thousands() {
    for own in stores_with(&many_notes(3_000, "1")) {
        let before = own.db.dump();
        stop_midway(&own, "KILL", "INSERT INTO notes (order_id) VALUES ($mine)");
        own.run(&["clean"]).exits(0).prints("Removed 3 rows");
        own.gate_on(&many_notes(12_000, "$mine"))
            .prints("12000 in notes");
        assert_eq!(own.db.dump(), before);
    }
}

#[test]
fn a_long_runs_bait_goes_in_batches_and_only_what_a_real_row_holds_stays() {
    let own = sqlite_store();
    let before = own.db.dump();
    let (mut sql, mut journal) = (String::new(), String::new());
    let mut make = |table: &str, columns: &str, id: usize, parent: usize| {
        let tag = format!("rgrn{}{id:011}", &table[..1]);
        sql += &format!("INSERT INTO {table} (id, {columns}) VALUES ({id}, {parent}, '{tag}');");
        let made = serde_json::json!({"entry": "made", "id": [table, id.to_string()], "key": {"id": id}, "tags": [tag], "digest": ""});
        journal += &format!("{made}\n");
    };
    // Each note comes three orders after its own, so some are in the next batch.
    for id in 10..1_610 {
        make("orders", "org_id, ref", id, 1);
        make("notes", "order_id, body", id, id.max(13) - 3);
    }
    own.db.run(&format!(
        "BEGIN; {sql} UPDATE notes SET order_id = 20 WHERE id = 1; COMMIT"
    ));
    own.write(".rigorrun/own/runs/bait.journal", &journal);
    let ran = own
        .run(&["clean"])
        .exits(2)
        .prints("Bait is left in orders 20: notes 1 points at it");
    assert!(!ran.out.contains("did not make"), "{}", ran.out);
    assert_eq!((own.bait_left(), own.count("notes")), (1, 2));
    own.db.run("UPDATE notes SET order_id = 1 WHERE id = 1");
    own.run(&["clean"]).exits(0).prints("Removed 1 row");
    assert_eq!(own.db.dump(), before);
}

#[test]
fn where_nothing_shows_that_a_row_is_new_force_finishes() {
    for own in both() {
        own.db
            .run(&many_notes(3_000, "1").replace("INTO notes", "INTO tags"));
        let before = own.db.dump();
        stop_midway(&own, "KILL", "SELECT 1");
        // After the kill, so that no look sees them made.
        own.db.run("INSERT INTO tags VALUES (3, 'x'), (3, 'x')");
        own.run(&["clean"])
            .exits(2)
            .prints("a row of tags points at it");
        own.run(&["clean", "--force"]).exits(0).prints("2 in tags");
        assert_eq!(own.db.dump(), before);
    }
}

#[test]
fn without_the_journal_only_the_listed_bait_goes_and_never_a_row_that_quotes_it() {
    for own in both() {
        let quote = "UPDATE orgs SET email = (SELECT ref FROM orders WHERE id = $mine) WHERE id = 2;
            UPDATE orders SET ref = 'See ' || (SELECT ref FROM orders WHERE id = $mine) WHERE id = 1;
            INSERT INTO notes (order_id) VALUES ($mine)";
        stop_midway(&own, "KILL", quote);
        std::fs::remove_dir_all(own.path(".rigorrun/own/runs")).unwrap();
        let before = own.db.dump();
        own.run(&["clean"])
            .exits(0)
            .prints("in no journal: 1 row (orders 4)")
            .prints("Bait is left in orders 3: notes 3 points at it")
            .prints("2 rows (orders 1, orgs 2)");
        assert_eq!(own.db.dump(), before);
        own.run(&["clean", "--unlisted"])
            .exits(2)
            .prints("Removed 1 row");
        own.run(&["clean", "--unlisted", "--force"])
            .exits(0)
            .prints("Removed 2 rows");
        assert_eq!(
            ["orgs", "orders", "notes", "tags"].map(|it| own.count(it)),
            [2; 4]
        );
        assert_eq!(own.removed_rows().len(), 3);
    }
}

#[test]
fn a_real_row_that_gets_the_key_of_deleted_bait_during_a_ticket_stays() {
    let own = sqlite_store();
    own.edit(PROJECT, "safety: local", "safety: staging");
    own.gate_on(&format!(
        "BEGIN; {RIGHT} DELETE FROM orders WHERE id > $mine;
         INSERT INTO orders (org_id, ref) VALUES (2, 'B-2'); COMMIT",
    ))
    .prints("has a key that bait had");
    assert_eq!(
        (own.count("orders WHERE ref = 'B-2'"), own.bait_left()),
        (1, 0)
    );
}

#[test]
fn an_orphan_that_held_the_baits_key_stays_and_does_not_keep_the_bait() {
    let own = sqlite_store();
    own.db.run("PRAGMA foreign_keys = OFF; INSERT INTO notes (order_id, body) VALUES (3, 'Of an order long gone')");
    let before = own.db.dump();
    assert_eq!(own.after(RIGHT), "pass");
    assert_eq!(own.db.dump(), before);
}

#[test]
fn a_run_names_what_its_triggers_changed_for_good() {
    let tables = "CREATE TABLE products (id KEY, stock integer, held integer); CREATE TABLE trail (id KEY, what text);
        INSERT INTO products (stock, held) VALUES (10, 0);";
    for own in stores_with(tables) {
        let sequence = if own.is_postgres() {
            "; EXECUTE 'CREATE SEQUENCE for_order_' || new.id"
        } else {
            ""
        };
        let sold = "UPDATE products SET stock = stock - 1, held = held + 1; INSERT INTO trail (what) VALUES ('sold')";
        own.add_trigger("INSERT", &format!("{sold}{sequence}"));
        own.add_trigger("DELETE", "UPDATE products SET held = held - 1");
        let ran = own.gate_on(RIGHT).exits(0);
        let ran = ran.prints(
            "not put back: products (1 row changed in stock: 1), trail (2 rows added: 1, 2).",
        );
        if own.is_postgres() {
            ran.prints("sequence for_order_3 was created")
                .prints("moved on: orders_id_seq, trail_id_seq.");
        }
    }
}

#[test]
fn a_journal_of_version_1_is_still_followed() {
    let own = sqlite_store();
    let before = own.db.dump();
    own.db.run(include_str!("../stored/bait-journal-1.sql"));
    own.write(
        ".rigorrun/own/runs/bait.journal",
        include_str!("../stored/bait-1.journal"),
    );
    own.run(&["clean"]).exits(0).prints("Removed 4 rows");
    assert_eq!(own.db.dump(), before);
}

#[test]
fn a_resumed_run_does_not_take_the_killed_runs_bait_for_lost_rows() {
    let own = sqlite_store();
    let before = own.db.dump();
    let (db, tickets) = (own.db.clone(), std::sync::Arc::new(AtomicUsize::new(0)));
    let count = tickets.clone();
    let agent = Server::agent(move |request| {
        db.run(&RIGHT.replace("$mine", &request.body["task"]["inputs"]["mine"].to_string()));
        pause(if count.fetch_add(1, SeqCst) == 0 {
            30_000
        } else {
            0
        });
        Reply::says("Done.")
    });
    own.add(&agent.url);
    let options = ["gate", "--settle", "0", "--timeout", "2s"];
    let mut gate = piped(own.command(&options).args(["--record", "run.jsonl"]));
    wait_until(|| tickets.load(SeqCst) > 0);
    gate.kill().unwrap();
    drop(Ran::from(gate));
    let ran = own
        .run(&[&options[..], &["--resume", "run.jsonl"]].concat())
        .prints("was resumed is not listed");
    assert!(!ran.out.contains("not put back"), "{}", ran.out);
    assert_eq!(own.db.dump(), before);
}
