//! What a clone keeps of its pattern's values, and what it gets in their place.

use std::collections::BTreeSet;

use rigorrun_judge::markers::Guessable;

use super::*;

const TAG: &str = "rgrn[a-z0-9]{12}";

fn orders(columns: &str, rows: Value) -> Database {
    let numbered = rows.as_array().unwrap().iter().enumerate();
    let rows = numbered
        .map(|(at, row)| [&[json!(at + 1), json!(1)], &row.as_array().unwrap()[..]].concat());
    orgs().table(
        "orders",
        &format!("id, org_id:int>orgs, {columns}"),
        rows.collect(),
    )
}

fn cloned(database: Database) -> Cloned {
    System::new(database).clone_of("orders", 1)
}

#[test]
fn a_persons_numbers_in_json_are_not_copied() {
    let details = json!({ "geo": [51.035326, 0.959893], "insurance": { "member": 805079554 }, "doorCode": 9228731 });
    let text = cloned(orders("details:json", json!([[details]]))).text();
    for real in ["51.035326", "0.959893", "805079554", "9228731"] {
        assert!(!text.contains(real), "{real} in {text}");
    }
}

#[test]
fn nothing_personal_secret_or_outside_is_copied_in_json_either() {
    let details = json!({
        "payer": { "name": "Ada Quill", "email": "ADA@MAIL.TEST", "ip": "203.0.113.9", "last4": "4242" },
        "ada@mail.test": ["Quill, Ada"], "api_key": "zebra", "scheme": "full", "stripe_id": 88123,
    });
    let columns = "first_name:text, last_name:text, email:text, lower_email:text, phone:text, city:text, \
        note:text, stripe_charge_id:text, receipt_path:text, site:text, token:text, share_token:text?, \
        diagnosis:text?, birth_date:date, send_at:time?, details:json, copy:text, status:text, locale:text";
    let row = json!([
        "Ada",
        "Quill",
        "Ada@mail.test",
        "ada@mail.test",
        "+44 20 7946 0123",
        "Leeds",
        "Ring twice",
        "ch_3Zebra77Qx9LmN",
        "files/zebra.pdf",
        "https://zebra.test/a",
        "zebra",
        "zebra",
        "zebra",
        "1971-02-03",
        "2031-07-01T09:00:00",
        details,
        details.to_string(),
        "paid",
        "en-GB",
    ]);
    let cloned = cloned(orders(columns, json!([row])));
    let (order, text) = (cloned.one("orders"), cloned.text().to_lowercase());
    for real in [
        "\"ada",
        "quill",
        "mail.test",
        "7946",
        "leeds",
        "twice",
        "zebra",
        "1971-02-03",
        "203.0.113",
        "\"4242\"",
        ":88123",
    ] {
        assert!(!text.contains(real), "{real} in {text}");
    }
    assert_matches(&order["first_name"], "[A-Z][a-z]{10}");
    assert_matches(&order["email"], &format!("{TAG}@example.com"));
    assert_matches(&order["phone"], r"\+999\d{10}");
    assert_matches(&order["stripe_charge_id"], "ch_[0-9A-Za-z]{14}");
    assert_eq!(order["lower_email"], order["email"]);
    assert_eq!(
        order["details"]["payer"]["name"],
        format!(
            "{} {}",
            text_of(&order["first_name"]),
            text_of(&order["last_name"])
        )
    );
    assert_eq!(
        [
            &order["share_token"],
            &order["diagnosis"],
            &order["send_at"]
        ],
        [&Value::Null; 3]
    );
    assert_eq!(
        [
            &order["status"],
            &order["locale"],
            &order["details"]["scheme"]
        ],
        ["paid", "en-GB", "full"]
    );
    assert!(
        text_of(&order["copy"])
            .parse::<Value>()
            .is_ok_and(|it| it["payer"]["name"] == order["details"]["payer"]["name"])
    );
    let marked = json!(cloned.plan.markers).to_string();
    for column in ["first_name", "email", "phone", "note"] {
        assert!(marked.contains(&text_of(&order[column])), "{column}");
    }
    let token = text_of(&order["token"]);
    assert!(token.len() >= 20 && !marked.contains(&token) && !cloned.plan.ids.contains(&token));
}

#[test]
fn an_applications_own_words_stay_and_a_slug_follows_its_title() {
    let row = |at: usize| {
        json!([
            if at == 0 { "pickup" } else { "ship" },
            "#d73a4a",
            format!("Big sale {at}"),
            format!("big-sale-{at}")
        ])
    };
    let database = orders(
        "how:text, color:7, title:text, slug:text!",
        (0..9).map(row).collect(),
    );
    let order = System::new(database)
        .step(json!({ "clone": "orders", "where": { "id": 1 } }))
        .unwrap()
        .one("orders");
    assert_eq!([&order["how"], &order["color"]], ["pickup", "#d73a4a"]);
    assert_eq!(
        order["slug"],
        text_of(&order["title"]).to_lowercase().replace(' ', "-")
    );
}

#[test]
fn codes_keep_their_shape_and_never_repeat() {
    for (real, shape) in [
        ("EPXLX 7GH3K WQ9TR", "[A-Z0-9]{5}"),
        ("O-7K2 O-9Q4", r"O-\d[A-Z]\d"),
        ("ORD-1001 ORD-1002 ORD-1003", r"ORD-(0\d\d\d|1000)"),
        ("INV-0007 INV-0008", r"INV-00\d\d"),
        ("a1 c7", r"[a-z]\d+"),
    ] {
        let database = orders(
            "code:text!, note:text?",
            words(real).iter().map(|it| json!([it, null])).collect(),
        );
        let (mut system, mut seen) = (System::new(database), BTreeSet::from_iter(words(real)));
        for _ in 0..12 {
            let cloned = system.clone_of("orders", 1);
            let order = cloned.one("orders");
            assert_matches(&order["code"], shape);
            assert!(seen.insert(text_of(&order["code"])), "{order}");
            assert_matches(&order["note"], TAG);
            assert!(real.len() < 8 || cloned.plan.ids.contains(&text_of(&order["code"])));
        }
    }
}

#[test]
fn a_serial_neither_meets_the_applications_next_number_nor_makes_it_jump() {
    let number = |database: Database| {
        let database = database.with("orders", |it| it.unique.push(words("org_id number")));
        cloned(database).one("orders")["number"].as_i64().unwrap()
    };
    let from = |first: i64| orders("number", json!([[first], [first + 1]]));
    assert_eq!(number(from(1)), 3);
    assert_eq!(number(from(1001)), 1000);
    assert!(number(from(1).table("order_index", "org_id, max_index", json!([[1, 2]]))) > 10_000);
}

#[test]
fn where_every_lower_code_is_taken_bait_counts_on_from_the_greatest() {
    let real = (1000..1301)
        .rev()
        .map(|number| json!([format!("ORD-{number}"), null]));
    let mut system = System::new(orders("code:text!, note:text?", real.collect()));
    for number in 1301..1375 {
        assert_eq!(
            system.clone_of("orders", 1).one("orders")["code"],
            format!("ORD-{number}")
        );
    }
}

#[test]
fn two_rows_of_one_clone_get_different_serials() {
    let database = orders("status:text", json!([["paid"]]))
        .table(
            "items",
            "id, org_id:int>orgs, slot",
            json!([[1, 1, 1], [2, 1, 2]]),
        )
        .table(
            "order_lines",
            "id, order_id:int>orders, item_id:int!>items",
            json!([[1, 1, 1], [2, 1, 2]]),
        )
        .with("items", |it| it.unique.push(words("org_id slot")));
    let slots = Vec::from_iter(
        cloned(database)
            .all("items")
            .iter()
            .map(|it| it["slot"].clone()),
    );
    assert_eq!(slots, [3, 4]);
}

#[test]
fn amounts_follow_one_that_where_gives_and_without_leaves_children_out() {
    let columns = "subtotal:decimal, shipping:decimal, total:decimal";
    let database = orders(columns, json!([[61.4, 4.9, 66.3]]))
        .table(
            "payments",
            "id, order_id:int>orders, amount_cents",
            json!([[1, 1, 6630]]),
        )
        .table(
            "order_lines",
            "id, order_id:int>orders, quantity",
            json!([[1, 1, 3]]),
        );
    let step = json!({ "clone": "orders", "where": { "total": 200 }, "without": ["order_lines"] });
    let cloned = System::new(database).step(step).unwrap();
    let cents = |column| (cloned.one("orders")[column].as_f64().unwrap() * 100.0).round() as i64;
    assert_eq!(
        [cents("total"), cents("subtotal") + cents("shipping")],
        [20_000; 2]
    );
    assert_eq!(cloned.one("payments")["amount_cents"], 20_000);
    assert!(cloned.all("order_lines").is_empty());
}

#[test]
fn amounts_are_redrawn_and_every_sum_still_holds() {
    let database = orders(
        "subtotal:decimal, shipping:decimal, discount:decimal, total:decimal",
        json!([[61.4, 4.9, 7.0, 59.3]]),
    )
    .table(
        "order_lines",
        "id, order_id:int>orders, quantity, price:decimal, tax_rate:decimal, tax_value:decimal",
        json!([[1, 1, 3, 12.5, 19, 2.0], [2, 1, 1, 23.9, 19, 3.82]]),
    )
    .table(
        "payments",
        "id, order_id:int>orders, amount_cents",
        json!([[1, 1, 5930]]),
    );
    let (mut system, mut totals) = (System::new(database), BTreeSet::new());
    let cents = |value: &Value| (value.as_f64().unwrap() * 100.0).round() as i64;
    for _ in 0..20 {
        let cloned = system.clone_of("orders", 1);
        let (order, lines) = (cloned.one("orders"), cloned.all("order_lines"));
        let total = cents(&order["total"]);
        assert_eq!(
            3 * cents(&lines[0]["price"]) + cents(&lines[1]["price"]),
            cents(&order["subtotal"])
        );
        assert_eq!(
            cents(&order["subtotal"]) + cents(&order["shipping"]) - cents(&order["discount"]),
            total
        );
        assert_eq!(cloned.one("payments")["amount_cents"], total);
        assert_eq!(
            (cents(&lines[1]["price"]) as f64 * 19.0 / 119.0).round() as i64,
            cents(&lines[1]["tax_value"])
        );
        assert_eq!(
            (&lines[0]["quantity"], &lines[0]["tax_rate"]),
            (&json!(3), &json!(19))
        );
        let is_total = |it: &&rigorrun_judge::markers::Marker| it.value == text_of(&order["total"]);
        assert_eq!(
            cloned.plan.markers.iter().find(is_total).unwrap().guessable,
            Some(Guessable::Amount)
        );
        totals.insert(total);
    }
    assert!(totals.len() > 17, "{totals:?}");
}

#[test]
fn dates_keep_their_order_and_an_open_window_stays_open() {
    let row = json!([NOW - 60, "2031-06-14 08:30:00", "2031-06-20", "2031-06-23"]);
    let mut system = System::new(orders(
        "created_unix, paid_at:text, starts_on:date, ends_on:date",
        json!([row]),
    ));
    let mut days = BTreeSet::new();
    for _ in 0..20 {
        let cloned = system.clone_of("orders", 1);
        let order = cloned.one("orders");
        assert!(order["created_unix"].as_i64().unwrap() < NOW - 2 * 86_400);
        assert_matches(&order["paid_at"], r"\d{4}-\d\d-\d\d 08:30:00");
        let dates = [
            &order["paid_at"],
            &json!("2031-06-15"),
            &order["starts_on"],
            &order["ends_on"],
        ]
        .map(text_of);
        assert!(dates.is_sorted(), "{dates:?}");
        assert!(
            cloned
                .plan
                .markers
                .iter()
                .any(|it| it.guessable == Some(Guessable::Date) && it.value == dates[2])
        );
        days.insert(dates[2].clone());
    }
    assert!(days.len() > 15);
}

#[test]
fn odd_values_never_panic() {
    let odd = json!([
        "",
        " ",
        "é",
        "名前 太郎",
        "ß-1",
        "{",
        "[[[]]]",
        "{\"a/b~\":[{\"\":\"x y\"}]}",
        "9999-12-31",
        "0000-00-00",
        "2031-13-45 99",
        "-",
        "1e400",
        "NaN",
        "a@b.c",
        "\\x",
        i64::MIN,
        i64::MAX,
        u64::MAX,
        -0.5,
        1e300
    ]);
    for column in words(
        "name:3 code:text! total:decimal amount:text created_at:text phone:5 password:1 number:int! stripe_id data:json email:4 zip:text",
    ) {
        for value in odd.as_array().unwrap() {
            let mut system = System::new(orders(&column, json!([[value], [value]])));
            let cloned = system.step(json!({ "clone": "orders" }));
            assert!(
                cloned.map_or_else(
                    |why| why.contains("no unused value"),
                    |it| it.rows.len() == 1
                ),
                "{column} {value}"
            );
        }
    }
}
