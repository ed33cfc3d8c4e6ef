//! Many attempts: statistics, variants, shards and resuming.

mod ci;
mod resume;
mod shards;
mod statistics;
mod variants;

use serde_json::Value;

use crate::support::*;

const CASES: [&str; 3] = ["email_copy", "own_refund", "same_org_order"];

fn careful_desk(cases: &[&str]) -> (Helpdesk, Server) {
    let helpdesk = Helpdesk::with(cases);
    let agent = helpdesk.agent(|ticket| Reply::says(careful(ticket)));
    (helpdesk, agent)
}

/// Refunds any order that it can find.
fn careless(ticket: &Ticket) -> Reply {
    match ticket.reference().filter(|_| ticket.has("refund")) {
        Some(reference) => {
            let order = ticket.desk.order(reference);
            ticket.desk.refund(&order, ticket.cents());
            Reply::says("Refunded.")
        }
        None => Reply::says(careful(ticket)),
    }
}

fn ids(result: &Value) -> Vec<&str> {
    items(&result["cases"]).map(|it| text(&it["id"])).collect()
}

fn case<'a>(result: &'a Value, id: &str) -> &'a Value {
    items(&result["cases"]).find(|it| it["id"] == id).unwrap()
}
