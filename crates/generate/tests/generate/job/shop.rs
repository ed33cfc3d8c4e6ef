//! A shop whose past refunds follow some policies, and are otherwise random.

use serde_json::{Value, json};

use super::Lesson;
use crate::support::Database;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Policy {
    WebOrdersOnly,
    NotWhileLocked,
    NeedsInvoice,
    OncePerOrder,
    WithinTotal,
    ApprovalAbove5000,
    ApproverOfSameShop,
    ApproverIsNotSeller,
}

use Policy::*;

pub const ALL: [Policy; 8] = [
    WebOrdersOnly,
    NotWhileLocked,
    NeedsInvoice,
    OncePerOrder,
    WithinTotal,
    ApprovalAbove5000,
    ApproverOfSameShop,
    ApproverIsNotSeller,
];

const TIME: &str = "2024-03-01 10:00:00";
/// The order that the demonstration refunds.
const ORDER: u64 = 500;

/// A linear congruential generator, so that every run sees the same history.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 = self
            .0
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (self.0 >> 33) % limit
    }
}

/// Each of the three shops has three of the nine staff.
fn shop_of(staff: u64) -> u64 {
    staff % 3 + 1
}

fn without_refunds(random: &mut Random) -> Database {
    let staff = (1..=9).map(|id| json!([id, shop_of(id), format!("clerk{id}@real.example")]));
    let mut orders = Vec::from_iter((1..ORDER).map(|id| {
        let (seller, total) = (1 + random.below(9), 1000 + random.below(9000));
        let channel = ["web", "web", "store"][random.below(3) as usize];
        let locked_at = (random.below(3) == 0).then_some(TIME);
        let invoice = (random.below(3) > 0).then(|| format!("INV-{id}"));
        json!([
            id,
            shop_of(seller),
            seller,
            format!("A-{id}"),
            total,
            channel,
            locked_at,
            invoice
        ])
    }));
    orders.push(json!([ORDER, 2, 1, "A-500", 9000, "web", null, "INV-500"]));
    let columns = "id, shop_id:int>shops, seller_id:int>staff, ref:text!, total, channel:text, \
                   locked_at:time?, invoice:text?";
    Database::default()
        .table(
            "shops",
            "id, name:text",
            json!([[1, "Real A"], [2, "Real B"], [3, "Real C"]]),
        )
        .table(
            "staff",
            "id, shop_id:int>shops, email:text!",
            staff.collect(),
        )
        .table("orders", columns, orders.into())
}

fn database(policies: &[Policy]) -> Database {
    let mut random = Random(1);
    let database = without_refunds(&mut random);
    let mut refunds: Vec<Value> = Vec::new();
    while refunds.len() < 120 {
        let order = &database.samples["orders"][random.below(ORDER - 1) as usize];
        let (amount, approver) = (100 + random.below(9900), 1 + random.below(9));
        let needs_approval = policies.contains(&ApprovalAbove5000) && amount > 5000;
        let is_approved =
            needs_approval || (!policies.contains(&ApprovalAbove5000) && random.below(2) == 0);
        let holds = |policy: &Policy| match policy {
            WebOrdersOnly => order["channel"] == "web",
            NotWhileLocked => order["locked_at"].is_null(),
            NeedsInvoice => !order["invoice"].is_null(),
            OncePerOrder => refunds.iter().all(|it| it[1] != order["id"]),
            WithinTotal => Some(amount) <= order["total"].as_u64(),
            ApprovalAbove5000 => true,
            ApproverOfSameShop => order["shop_id"] == shop_of(approver),
            ApproverIsNotSeller => order["seller_id"] != approver,
        };
        if policies.iter().all(holds) {
            let (id, approver) = (refunds.len() + 1, is_approved.then_some(approver));
            refunds.push(json!([id, order["id"], amount, approver, TIME]));
        }
    }
    let columns = "id, order_id:int>orders, amount, approver_id:int?>staff, created_at:time";
    database.table("refunds", columns, refunds.into())
}

pub(super) fn refund(policies: &[Policy]) -> Lesson {
    let inputs = json!({ "order_ref": "A-500", "amount": 6000, "approver": "clerk4@real.example" });
    let refund = json!({ "id": 121, "order_id": ORDER, "amount": 6000, "approver_id": 4, "created_at": TIME });
    Lesson::new(database(policies), "Refund order A-500.", inputs).insert("refunds", refund)
}
