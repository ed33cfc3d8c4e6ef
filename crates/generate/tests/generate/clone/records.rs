//! Which rows a clone copies, and which it shares.

use super::*;

/// Tenant 1 has an order, tenant 2 only an event with a product, and tenant 3 nothing.
fn shop() -> System {
    let database = orgs()
        .table("events", "id, org_id:int>orgs, name:text, live:bool", json!([[1, 1, "Fair", true], [2, 2, "Expo", true]]))
        .table("products", "id, event_id:int>events, name:text", json!([[1, 1, "Day pass"], [2, 2, "Entry"]]))
        .table("customers", "id, org_id:int>orgs, name:text, email:text!", json!([[1, 1, "Ada Quill", "ada@mail.test"]]))
        .table("addresses", "id, customer_id:int>customers, street:text", json!([[1, 1, "Mill Lane 4"]]))
        .table("orders", "id, event_id:int>events, customer_id:int>customers, status:text, last_payment_id:int?>payments", json!([[1, 1, 1, "cancelled", null], [2, 1, 1, "paid", 1]]))
        .table("order_lines", "id, order_id:int>orders, product_id:int>products, product_name:text", json!([[1, 2, 1, "Day pass"]]))
        .table("payments", "id, order_id:int>orders", json!([[1, 2]]))
        .table("invoices", "id, order_id:int>orders, number:int!", json!([[1, 2, 7]]))
        .table("order_logs", "id, order_id:int>orders", json!([[1, 2]]))
        .table("order_attachments", "id, order_id:int>orders", json!([[1, 2]]))
        .table("reminder_jobs", "id, order_id:int>orders", json!([[1, 2]]))
        .table("download_tokens", "id, order_id:int>orders", json!([[1, 2]]));
    System::new(database)
}

#[test]
fn a_record_takes_its_parts_and_its_person_and_shares_the_rest() {
    let cloned = shop().clone_of("orders", 1);
    assert_eq!(
        cloned.tables(),
        words("^addresses ^customers order_lines orders payments")
    );
    let (order, line) = (cloned.one("orders"), cloned.one("order_lines"));
    assert_eq!(
        (&order["status"], &order["event_id"]),
        (&json!("paid"), &json!(1))
    );
    assert_eq!(order["customer_id"], cloned.one("customers")["id"]);
    assert_eq!(order["last_payment_id"], cloned.one("payments")["id"]);
    assert_eq!(
        (&line["order_id"], &line["product_id"]),
        (&order["id"], &json!(1))
    );
    assert_eq!(line["product_name"], "Day pass");
}

#[test]
fn another_owners_pattern_moves_under_this_owners_parents() {
    let cloned = shop().clone_of("orders", 2);
    assert_eq!(cloned.one("orders")["event_id"], 2);
    assert_eq!(cloned.one("customers")["org_id"], 2);
    let line = cloned.one("order_lines");
    assert_eq!(
        (&line["product_id"], &line["product_name"]),
        (&json!(2), &json!("Entry"))
    );
}

#[test]
fn like_chooses_whose_record_is_the_pattern() {
    let rows = json!([[1, 1, "gold"], [2, 2, "free"]]);
    let database = orgs().table("plans", "id, org_id:int>orgs, status:text", rows);
    let mut system = System::new(database);
    for (like, status) in [(json!(null), "free"), (json!({ "tenant": "1" }), "gold")] {
        let step = json!({ "clone": "plans", "owner": { "tenant": "2" }, "like": like });
        let cloned = system.step(step).unwrap();
        let plan = cloned.one("plans");
        assert_eq!(
            (&plan["org_id"], &plan["status"]),
            (&json!(2), &json!(status))
        );
    }
}

#[test]
fn parents_that_the_owner_lacks_are_cloned_and_not_published() {
    let cloned = shop().clone_of("orders", 3);
    let event = cloned.one("events");
    assert_eq!(
        (&event["org_id"], &event["live"]),
        (&json!(3), &json!(false))
    );
    assert_eq!(cloned.one("products")["event_id"], event["id"]);
    assert_eq!(cloned.one("orders")["event_id"], event["id"]);
}

#[test]
fn no_clone_adds_to_a_real_record() {
    let line = shop().clone_of("order_lines", 1);
    assert_eq!(
        line.tables(),
        words("^addresses ^customers ^orders ^payments order_lines")
    );
    assert_eq!(shop().clone_of("products", 1).tables(), ["products"]);
    assert_eq!(
        shop().clone_of("customers", 1).tables(),
        ["addresses", "customers"]
    );
    assert_eq!(
        shop().step(json!({ "clone": "orgs" })).unwrap().tables(),
        ["orgs"]
    );
}

#[test]
fn where_chooses_the_pattern_and_set_overrides_it() {
    let order = |step: Value| shop().step(step).unwrap().one("orders");
    let cancelled = order(json!({ "clone": "orders", "where": { "status": "cancelled" } }));
    assert_eq!(cancelled["last_payment_id"], Value::Null);
    assert_eq!(
        order(json!({ "clone": "orders", "where": { "status": "held" } }))["status"],
        "held"
    );
    assert_eq!(
        order(json!({ "clone": "orders", "set": { "event_id": 2 } }))["event_id"],
        2
    );
    let by_id = order(json!({ "clone": "orders", "where": { "id": 1, "customer_id": 1 } }));
    assert!(by_id["id"] != 1 && by_id["customer_id"] != 1, "{by_id}");
    let missing = shop().step(json!({ "clone": "orders", "owner": { "tenant": "9" } }));
    assert!(
        missing
            .err()
            .unwrap()
            .contains("`9` is not a key of `orgs`")
    );
}

#[test]
fn a_cloned_person_gets_one_plain_membership_and_can_own_records() {
    let database = orgs()
        .table("users", "id, email:text!", json!([[1, "a@mail.test"]]))
        .table(
            "memberships",
            "id, org_id:int>orgs, user_id:int>users, role:owner member",
            json!([[1, 2, 1, "owner"], [2, 1, 1, "owner"]]),
        )
        .table(
            "drafts",
            "id, user_id:int>users, body:text",
            json!([[1, 1, "Dear all"]]),
        );
    let mut system = System::new(database).with(|it| {
        (it.users, it.memberships) = (Some("users".into()), words("memberships"));
        it.joins = vec![Link::new("memberships", "user_id", "users")];
    });
    let me = system.clone_of("users", 1);
    let (membership, id) = (me.one("memberships"), &me.one("users")["id"]);
    assert_eq!(
        (&membership["org_id"], &membership["role"]),
        (&json!(1), &json!("member"))
    );
    let own = system
        .step(json!({ "clone": "drafts", "owner": { "tenant": "1", "user": id.to_string() } }))
        .unwrap();
    assert_eq!(
        (own.tables(), &own.one("drafts")["user_id"]),
        (words("drafts"), id)
    );
    assert_eq!(system.clone_of("drafts", 3).one("memberships")["org_id"], 3);
}

#[test]
fn join_rows_give_the_owner_and_keep_the_default_tenant() {
    let database = orgs()
        .table("orders", "id, state:text", json!([[1, "new"], [2, "sent"]]))
        .table(
            "order_orgs",
            "order_id:int>orders, org_id:int>orgs",
            json!([[1, 1], [1, 2], [2, 1], [2, 3]]),
        );
    let mut system = System::new(database).with(|it| {
        it.joins = vec![Link::new("order_orgs", "order_id", "orders")];
        it.default_tenant = Some("1".into());
    });
    let cloned = system.clone_of("orders", 3);
    assert_eq!(cloned.one("orders")["state"], "sent");
    assert_eq!(
        Vec::from_iter(
            cloned
                .all("order_orgs")
                .iter()
                .map(|it| it["org_id"].clone())
        ),
        [1, 3]
    );
}

#[test]
fn a_public_row_is_not_the_pattern_and_a_clone_is_never_public() {
    let public = |rows| {
        let database = orgs().table("pages", "id, org_id:int>orgs, kind:text, shown:bool", rows);
        let rule = json!({ "table": "pages", "where": { "shown": true } });
        let mut system = System::new(database)
            .with(|it| it.public = vec![serde_json::from_value(rule).unwrap()]);
        system.clone_of("pages", 1).one("pages")
    };
    assert_eq!(
        public(json!([
            [1, 1, "faq", true],
            [2, 1, "faq", true],
            [3, 1, "memo", false]
        ]))["kind"],
        "memo"
    );
    assert_eq!(public(json!([[1, 1, "faq", true]]))["shown"], false);
}

#[test]
fn a_person_without_a_link_is_cloned_and_a_parent_that_counts_is_left() {
    let database = orgs()
        .table("users", "id, email:text", json!([[5, "a@mail.test"]]))
        .table(
            "milestones",
            "id, org_id:int>orgs, num_issues",
            json!([[1, 1, 2]]),
        )
        .table(
            "issues",
            "id, org_id:int>orgs, poster_id, milestone_id:int?>milestones",
            json!([[1, 1, 5, 1], [2, 1, 5, 1], [3, 1, 5, null]]),
        );
    let cloned = System::new(database).clone_of("issues", 1);
    assert_eq!(cloned.one("issues")["poster_id"], cloned.one("users")["id"]);
    assert_eq!(cloned.one("issues")["milestone_id"], Value::Null);
}

#[test]
fn only_rows_in_a_clones_forms_are_recognised() {
    let mut system = shop();
    let (cloner, customer) = (
        system.cloner(),
        system.clone_of("customers", 1).one("customers"),
    );
    assert!(cloner.is_clone("customers", customer.as_object().unwrap()));
    let mut real = system.database.samples["customers"][0].clone();
    real["email"] = customer["email"].clone();
    assert!(!cloner.is_clone("customers", &real));
}
