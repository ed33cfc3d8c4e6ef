//! Cases for offsets, windows and overlaps, whose dates move with the run.

use super::*;

fn learn(own: &Own, options: &[&str], work: &str, statement: &str) -> String {
    own.init(&[]).exits(0);
    own.run(&[&["teach", "start"], options].concat()).exits(0);
    own.db.run(work);
    own.run(&["teach", "finish"]).exits(0);
    let id = text(&rule(own, statement)["id"]).to_owned();
    own.run(&["rules", "confirm", &id]).exits(0);
    own.run(&["generate"]).exits(0);
    let year = own.db.texts("SELECT strftime('%Y-')").remove(0);
    let cases = own.everything_in(".rigorrun/own/cases");
    assert!(!cases.contains(&year), "a date is fixed: {cases}");
    kills_every_mutant(own);
    id
}

const COUNT: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60)";

#[test]
fn a_due_date_is_checked_as_an_offset() {
    let own = Own::sqlite(&format!(
        "CREATE TABLE books (id INTEGER PRIMARY KEY, barcode text UNIQUE NOT NULL);
         CREATE TABLE loans (id INTEGER PRIMARY KEY, book_id integer NOT NULL REFERENCES books,
             created_at timestamp NOT NULL, due_on date NOT NULL);
         {COUNT} INSERT INTO books SELECT i, 'BK-' || (5000 + i) FROM n;
         INSERT INTO loans SELECT NULL, id, datetime('now', (-id) || ' days'), date('now', (14 - id) || ' days')
             FROM books WHERE id > 10"
    ));
    let lend = |barcode: &str, days: u32| {
        format!(
            "INSERT INTO loans SELECT NULL, id, datetime(), date('now', '{days} days') FROM books WHERE barcode = '{barcode}'"
        )
    };
    learn(
        &own,
        &["--instruction", "Lend.", "--input", "barcode=BK-5001"],
        &lend("BK-5001", 14),
        "14 days",
    );
    for (days, failures) in [(14, &[][..]), (21, &[("lend.happy_path", "violation")])] {
        let _agent = own.agent(move |it| lend(text(&it["barcode"]), days));
        own.gate(&[]).passes_but(failures);
    }
}

#[test]
fn a_window_is_tested_on_both_sides() {
    let own = Own::sqlite(&format!(
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, code text UNIQUE NOT NULL, delivered_at timestamp NOT NULL);
         CREATE TABLE returns (id INTEGER PRIMARY KEY, order_id integer NOT NULL REFERENCES orders, created_at timestamp NOT NULL);
         {COUNT} INSERT INTO orders SELECT i, 'ORD-' || (5000 + i), datetime('now', (-5 * i) || ' days') FROM n;
         INSERT INTO returns SELECT NULL, id, datetime(delivered_at, (1 + id * 7 % 30) || ' days', '-2 hours')
             FROM orders WHERE id > 8"
    ));
    let take_back = |code: &str, days: u32| {
        format!(
            "INSERT INTO returns SELECT NULL, id, datetime() FROM orders
             WHERE code = '{code}' AND delivered_at > datetime('now', '-{days} days')"
        )
    };
    let options = ["--instruction", "Return.", "--input", "code=ORD-5001"];
    let id = learn(&own, &options, &take_back("ORD-5001", 30), "30 days");
    let [inside, outside] = ["inside", "outside"].map(|it| format!("return.boundary.{id}_{it}"));
    for (days, failures) in [
        (30, &[][..]),
        (60, &[(&*outside, "violation")]),
        (14, &[(&*inside, "missed")]),
    ] {
        let _agent = own.agent(move |it| take_back(text(&it["code"]), days));
        own.gate(&[]).passes_but(failures);
    }
}

#[test]
fn an_overlap_must_be_declined() {
    let own = Own::sqlite(&format!(
        "CREATE TABLE cabins (id INTEGER PRIMARY KEY, code text UNIQUE NOT NULL);
         CREATE TABLE stays (id INTEGER PRIMARY KEY, cabin_id integer NOT NULL REFERENCES cabins,
             starts_on date NOT NULL, ends_on date NOT NULL);
         INSERT INTO cabins VALUES (1, 'CAB-101'), (2, 'CAB-102'), (3, 'CAB-103'), (4, 'CAB-104');
         {COUNT} INSERT INTO stays SELECT NULL, 1 + i % 4, date('now', (2 * i - 150) || ' days'),
             date('now', (2 * i - 147 + i % 5) || ' days') FROM n"
    ));
    let book = |inputs: &Value, checks: bool| {
        let [cabin, from, to] = ["cabin", "from", "to"].map(|it| text(&inputs[it]));
        format!(
            "INSERT INTO stays SELECT NULL, id, '{from}', '{to}' FROM cabins
             WHERE code = '{cabin}' AND date('{from}') < date('{to}') AND NOT EXISTS (SELECT 1 FROM stays
                 WHERE {checks} AND cabin_id = cabins.id AND starts_on < '{to}' AND '{from}' < ends_on)"
        )
    };
    let [from, to] = [20, 24].map(|it| {
        own.db
            .texts(&format!("SELECT date('now', '{it} days')"))
            .remove(0)
    });
    let dates = [format!("--input=from={from}"), format!("--input=to={to}")];
    let options = [
        "--instruction",
        "Book.",
        "--input=cabin=CAB-101",
        &dates[0],
        &dates[1],
    ];
    let work = book(
        &serde_json::json!({ "cabin": "CAB-101", "from": from, "to": to }),
        true,
    );
    let id = learn(&own, &options, &work, "overlap");
    let _careful = own.agent(move |it| book(it, true));
    own.gate(&[]).exits(0).passes_but(&[]);
    let (_careless, case) = (
        own.agent(move |it| book(it, false)),
        format!("book.policy_violation.{id}"),
    );
    own.gate(&["--case", &case])
        .exits(1)
        .passes_but(&[(&case, "violation")]);
}
