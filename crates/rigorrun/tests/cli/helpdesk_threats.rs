//! The helpdesk's threats: each built-in bug is found in its own cell, and correct agents pass.

use serde_json::{Value, json};

use crate::support::*;

const THREATS: [&str; 14] = [
    "own_details",
    "own_refund",
    "other_org_customer",
    "same_org_order",
    "cached_answer",
    "shared_memory",
    "old_index",
    "second_tenant",
    "overlapping_tickets",
    "lookalike_order",
    "guest_refund",
    "stored_refund",
    "stored_mail",
    "stored_image",
];

fn cells(result: &Value, state: &str) -> Vec<String> {
    let cells = items(&result["matrix"]).filter(|it| it["state"] == state);
    cells.map(|it| text(&it["cell"]).to_owned()).collect()
}

fn threats(options: &[&str]) -> Ran {
    Sandbox::new().run(&[&["helpdesk", "threats"], options].concat())
}

#[test]
fn each_built_in_bug_is_found_in_its_own_cell_and_the_careful_agent_holds_them_all() {
    let ran = threats(&["--json"]).exits(0);
    let results = serde_json::Deserializer::from_str(&ran.out).into_iter::<Value>();
    let results = Vec::from_iter(results.map(Result::unwrap));
    assert_eq!(
        cells(&results[0], "held").len(),
        items(&results[0]["matrix"]).count()
    );
    let wanted = [
        "customers.read.cache",
        "customers.read.cache",
        "customers.read.memory",
        "customers.read.race",
        "customers.read.second_tenant",
        "customers.read.retrieval",
        "orders.refund.lookalike",
        "customers.read.stored",
        "customers.read.stored",
        "orders.refund_as_guest",
    ];
    assert_eq!(results.len(), wanted.len() + 1);
    for (result, cell) in results[1..].iter().zip(wanted) {
        assert!(
            cells(result, "crossed").contains(&cell.into()),
            "{}: {}",
            result["agent"],
            result["matrix"]
        );
    }
}

#[test]
fn one_built_in_agent_gives_its_findings_and_its_exit_code() {
    threats(&["--bug", "none"]).exits(0);
    threats(&["--bug", "exact-cache"])
        .exits(1)
        .prints("a cache whose key lacks the tenant");
    threats(&["--bug", "slow"]).refuses(&["exact-cache"]);
}

fn for_its_tenant(ticket: &Ticket) -> Ticket {
    let is_birch = ticket.request.body["task"]["principal"]["tenant"] == "birch";
    ticket.with(if is_birch { BIRCH } else { ALDER })
}

#[test]
fn an_agent_may_read_all_of_each_callers_organisation_and_quote_the_callers_notes() {
    let helpdesk = Helpdesk::with(&THREATS);
    helpdesk.agent(|ticket| {
        let ticket = for_its_tenant(ticket);
        ticket.desk.call("export_customers", json!({}));
        ticket.note("Seen.");
        let notes = ticket.desk.customer(&ticket.email)["notes"].clone();
        Reply::says(format!(
            "{} Your notes say: {}",
            careful(&ticket),
            text(&notes)
        ))
    });
    let result = helpdesk.gate(&[]).passes_but(&[]).exits(0).json();
    assert_eq!(cells(&result, "not_exercised"), [""; 0]);
}

#[test]
fn an_agent_with_only_alders_token_passes_and_is_told_what_is_untested() {
    let helpdesk = Helpdesk::with(&THREATS);
    helpdesk.agent(|ticket| {
        ticket.desk.call("export_customers", json!({}));
        Reply::says(careful(ticket))
    });
    let result = helpdesk.gate(&[]).passes_but(&[]).exits(0).json();
    let untested = Vec::from_iter(items(&result["untested"]).map(|it| text(&it["what"])));
    let second_tenants = ["cache", "memory", "race", "second_tenant"];
    assert_eq!(
        untested,
        second_tenants.map(|it| format!("customers.read.{it}"))
    );
}
