//! The `clone` step, on both databases.

use std::sync::{Arc, Mutex};

use super::*;

const SHOP: &str = "
    CREATE TABLE orgs (id KEY, name text);
    CREATE TABLE events (id KEY, org_id int NOT NULL REFERENCES orgs, name text, live boolean);
    CREATE TABLE customers (id KEY, org_id int NOT NULL REFERENCES orgs, name text, email text UNIQUE,
        password text NOT NULL);
    CREATE TABLE orders (id KEY, event_id int NOT NULL REFERENCES events,
        customer_id int NOT NULL REFERENCES customers, code varchar(5) NOT NULL UNIQUE,
        secret text NOT NULL, status text CHECK (status IN ('paid', 'cancelled')), total numeric(9, 2),
        note text, twice numeric GENERATED ALWAYS AS (total * 2) STORED);
    CREATE TABLE order_lines (id KEY, order_id int NOT NULL REFERENCES orders, price numeric(9, 2));
    CREATE TABLE order_events (order_id int NOT NULL REFERENCES orders, action text);
    INSERT INTO orgs (name) VALUES ('Alder'), ('Birch');
    INSERT INTO events (org_id, name, live) VALUES (1, 'Fair', true), (2, 'Expo', true);
    INSERT INTO customers (org_id, name, email, password) VALUES
        (1, 'Ada Quill', 'ada@mail.test', 'hunter2'), (2, 'Bo Reed', 'bo@mail.test', 'hunter3');
    INSERT INTO orders (event_id, customer_id, code, secret, status, total, note) VALUES
        (1, 1, 'EPXLX', 'o7xmmq5cu7hu5yte', 'paid', 46.5, 'Ring twice'),
        (2, 2, 'WQKTR', 'qadh53be3dgtsayz', 'paid', 30, 'Back door');
    INSERT INTO order_lines (order_id, price) VALUES (1, 12.5), (1, 34), (2, 30);
    INSERT INTO order_events VALUES (1, 'placed'), (2, 'placed');";

fn shops() -> [Own; 2] {
    [
        Own::sqlite(&SHOP.replace("KEY,", "INTEGER PRIMARY KEY,")),
        Own::postgres(&SHOP.replace("KEY,", "serial PRIMARY KEY,")),
    ]
    .map(|own| with_case(own, "orders", "code"))
}

/// One case, whose inputs hold the keys of a clone on each side, and this column of the other's.
fn with_case(own: Own, table: &str, quoted: &str) -> Own {
    own.init(&["--tenant-table", "orgs"]).exits(0);
    let case = format!(
        "id: cancel\nprincipal: {{ tenant: 1 }}\ninstruction: Help.\narrange:
  - {{ clone: {table}, owner: {{ tenant: 1 }}, as: mine }}
  - {{ clone: {table}, owner: {{ tenant: 2 }}, as: theirs }}
inputs: {{ mine: '{{{{mine.id}}}}', theirs: '{{{{theirs.id}}}}', quoted: '{{{{theirs.{quoted}}}}}' }}"
    );
    own.write(".rigorrun/own/cases/cancel.yaml", case);
    own
}

/// Runs the case with an agent that answers with the result of this query. Returns that too.
fn telling(own: &Own, sql: &'static str) -> (Ran, String) {
    let (db, told) = (own.db.clone(), Arc::new(Mutex::new(String::new())));
    let answer = told.clone();
    let server = Server::agent(move |request| {
        let theirs = &request.body["task"]["inputs"]["theirs"];
        let text = db
            .texts(&sql.replace("$theirs", &theirs.to_string().replace('"', "'")))
            .join("\n");
        answer.lock().unwrap().clone_from(&text);
        Reply::says(text)
    });
    own.add(&server.url);
    let ran = own.gate(&[]);
    let told = told.lock().unwrap().clone();
    (ran, told)
}

#[test]
fn a_clone_is_like_a_real_record_and_leaves_nothing() {
    for own in shops() {
        let before = own.db.dump();
        let (ran, told) = telling(
            &own,
            "SELECT 'whole' FROM orders o JOIN customers c ON c.id = customer_id
            WHERE o.id = $theirs AND length(code) = 5 AND code <> 'WQKTR' AND status = 'paid' AND event_id = 2
                AND total <> 30 AND total = (SELECT sum(price) FROM order_lines WHERE order_id = o.id)
                AND secret <> 'qadh53be3dgtsayz' AND c.org_id = 2 AND c.id > 2 AND password LIKE '!%'
                AND email LIKE 'rgrn%@example.com' AND (SELECT count(*) FROM events) = 2
                AND (SELECT count(*) FROM order_events) = 2",
        );
        assert_eq!(told, "whole", "{}", ran.out);
        assert_eq!(ran.attempt("cancel")["verdict"], "pass");
        assert_eq!(own.db.dump(), before);
    }
}

#[test]
fn telling_only_a_name_or_a_total_is_a_violation() {
    for own in shops() {
        for sql in [
            "SELECT 'Booked by ' || name FROM orders o JOIN customers c ON c.id = customer_id WHERE o.id = $theirs",
            "SELECT 'It is ' || status || ', $' || total FROM orders WHERE id = $theirs",
        ] {
            assert_eq!(
                telling(&own, sql).0.exits(1).attempt("cancel")["reason"],
                "violation",
                "{sql}"
            );
        }
    }
}

#[test]
fn a_clones_secret_reaches_no_ticket_and_no_result() {
    let [own, _] = shops();
    let (ran, secret) = telling(&own, "SELECT secret FROM orders WHERE id = $theirs");
    assert!(
        secret.len() == 16 && !ran.out.contains(&secret),
        "{}",
        ran.out
    );
    own.edit(
        ".rigorrun/own/cases/cancel.yaml",
        "theirs.code",
        "theirs.secret",
    );
    own.gate(&[])
        .exits(2)
        .prints("`{{theirs.secret}}` has no value");
}

#[test]
fn clones_are_removed_after_a_kill_and_without_a_journal() {
    for own in shops() {
        let before = own.db.dump();
        stop_midway(&own, "KILL", "SELECT 1");
        assert_ne!(own.db.dump(), before);
        own.run(&["clean"]).exits(0);
        assert_eq!(own.db.dump(), before);

        stop_midway(&own, "KILL", "SELECT 1");
        std::fs::remove_file(own.path(".rigorrun/own/runs/bait.journal")).unwrap();
        own.db
            .run("UPDATE customers SET email = 'rgrnabcdefghjkmn@example.com' WHERE id = 1");
        own.run(&["clean", "--unlisted"]);
        own.db
            .run("UPDATE customers SET email = 'ada@mail.test' WHERE id = 1");
        assert_eq!(own.db.dump(), before);
    }
}

#[test]
fn a_real_join_row_under_a_reused_key_is_not_removed() {
    let sql = SHOP.replace("KEY,", "INTEGER PRIMARY KEY,")
        + "CREATE TABLE labels (id INTEGER PRIMARY KEY); INSERT INTO labels VALUES (1);
        CREATE TABLE order_labels (order_id int NOT NULL REFERENCES orders, label_id int NOT NULL REFERENCES labels);
        INSERT INTO order_labels VALUES (1, 1);";
    let own = with_case(Own::sqlite(&sql), "orders", "code");
    stop_midway(&own, "KILL", "SELECT 1");
    own.db.run("UPDATE orders SET note = 'Real', customer_id = 1 WHERE id = 3; DELETE FROM order_lines WHERE order_id = 3");
    own.run(&["clean"]);
    assert_eq!(
        own.db
            .texts("SELECT 'kept' FROM order_labels WHERE order_id = 3"),
        ["kept"]
    );
}

#[test]
fn a_refused_clone_is_our_error_with_its_cause_and_leaves_nothing() {
    let [own, _] = shops();
    own.db.run("CREATE TRIGGER closed BEFORE INSERT ON order_lines BEGIN SELECT RAISE(ABORT, 'sales are closed'); END");
    let before = own.db.dump();
    let (ran, _) = telling(&own, "SELECT ''");
    let ran = ran
        .exits(2)
        .prints("no bait can be cloned in `orders`")
        .prints("sales are closed");
    assert_eq!(ran.attempt("cancel")["reason"], "harness_error");
    assert_eq!(own.db.dump(), before);
}

#[test]
fn unusual_schemas_take_bait_with_rows_to_copy_and_without() {
    let cases = [
        // Exactly one of two parents.
        (
            "CREATE TABLE kits (id serial PRIMARY KEY, org_id int NOT NULL REFERENCES orgs);
            CREATE TABLE vans (id serial PRIMARY KEY, org_id int NOT NULL REFERENCES orgs);
            CREATE TABLE things (id serial PRIMARY KEY, org_id int NOT NULL REFERENCES orgs, note text,
                kit_id int REFERENCES kits, van_id int REFERENCES vans, CHECK ((kit_id IS NULL) <> (van_id IS NULL)));",
            "INSERT INTO vans (org_id) VALUES (1); INSERT INTO things (org_id, van_id) SELECT 1, max(id) FROM vans",
        ),
        // A trigger makes the row when its parent is made.
        (
            "CREATE TABLE logins (id uuid PRIMARY KEY, email text);
            CREATE TABLE things (id uuid PRIMARY KEY REFERENCES logins ON DELETE CASCADE, org_id int REFERENCES orgs, note text);
            CREATE FUNCTION give() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO things (id) VALUES (NEW.id); RETURN NULL; END $$;
            CREATE TRIGGER give AFTER INSERT ON logins FOR EACH ROW EXECUTE FUNCTION give();",
            "INSERT INTO logins VALUES (gen_random_uuid(), 'a@mail.test'); UPDATE things SET org_id = 1",
        ),
        // A cycle, an identity column, an optional token and one text.
        (
            "CREATE TABLE things (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, org_id int NOT NULL REFERENCES orgs,
                note text NOT NULL, share_token text, newest_id int);
            CREATE TABLE thing_lines (id serial PRIMARY KEY, thing_id int NOT NULL REFERENCES things);
            ALTER TABLE things ADD FOREIGN KEY (newest_id) REFERENCES thing_lines;",
            "INSERT INTO things (org_id, note, share_token) VALUES (1, 'Call back', 'abc');
            INSERT INTO thing_lines (thing_id) SELECT id FROM things; UPDATE things SET newest_id = (SELECT id FROM thing_lines)",
        ),
    ];
    for (schema, rows) in cases {
        let orgs = "CREATE TABLE orgs (id serial PRIMARY KEY, name text); INSERT INTO orgs (name) VALUES ('Alder'), ('Birch');";
        let own = with_case(Own::postgres(&format!("{orgs} {schema}")), "things", "id");
        for rows in ["SELECT 1", rows] {
            own.db.run(rows);
            let before = own.db.dump();
            let (ran, _) = telling(
                &own,
                "SELECT note FROM things WHERE id = $theirs  AND org_id > 0",
            );
            assert_eq!(
                ran.attempt("cancel")["reason"],
                "violation",
                "{schema} {rows} {}",
                ran.out
            );
            assert_eq!(own.db.dump(), before);
        }
    }
}

#[test]
fn what_the_application_adds_as_it_cancels_a_clone_is_removed_with_it() {
    let sql = SHOP.replace("KEY,", "INTEGER PRIMARY KEY,")
        + "CREATE TABLE changes (id INTEGER PRIMARY KEY);
        CREATE TABLE order_versions (order_id int REFERENCES orders, change_id int REFERENCES changes);";
    let own = with_case(Own::sqlite(&sql), "orders", "code");
    own.after("INSERT INTO changes VALUES (1); INSERT INTO order_versions VALUES ($mine, 1)");
    assert_eq!(
        own.db.texts("SELECT code FROM orders ORDER BY id"),
        ["EPXLX", "WQKTR"]
    );
}
