//! Disputes: chargebacks and inquiries.

use serde_json::{Value, json};

use super::cards::{self, Effect};
use super::{balance, require_status, retrieve};
use crate::stripe::account::Account;
use crate::stripe::error::{Error, Result};
use crate::stripe::kinds::{CHARGE, DISPUTE};
use crate::stripe::list::list;
use crate::stripe::object::{Fields, assign};
use crate::stripe::route::{Call, Route, Routes};

const FEE: i64 = 1500;
const SECONDS_TO_RESPOND: i64 = 9 * 86_400;
const ANSWERABLE: [&str; 2] = ["needs_response", "warning_needs_response"];
const EVIDENCE: &str = "access_activity_log billing_address cancellation_policy cancellation_policy_disclosure \
    cancellation_rebuttal customer_communication customer_email_address customer_name customer_purchase_ip \
    customer_signature duplicate_charge_documentation duplicate_charge_explanation duplicate_charge_id \
    product_description receipt refund_policy refund_policy_disclosure refund_refusal_explanation service_date \
    service_documentation shipping_address shipping_carrier shipping_date shipping_documentation \
    shipping_tracking_number uncategorized_file uncategorized_text";

pub(super) fn routes() -> Vec<Route> {
    let disputes = Routes(&DISPUTE);
    let editable = format!(
        "evidence{{{EVIDENCE} enhanced_evidence:any}} metadata:map submit:bool ~intended_submission_method"
    );
    vec![
        disputes.list("disputes", "charge created:range payment_intent", list),
        disputes.get("disputes/{id}", retrieve),
        disputes.post("disputes/{id}", &editable, update),
        disputes.post("disputes/{id}/close", "", close),
        disputes
            .get("charges/{parent}/dispute", |account, call| {
                find(account, call)
            })
            .under(&CHARGE),
        disputes
            .post("charges/{parent}/dispute", &editable, update)
            .under(&CHARGE),
        disputes
            .post("charges/{parent}/dispute/close", "", close)
            .under(&CHARGE),
    ]
}

/// The dispute that the path names, by its own id or by its charge's.
fn find(account: &Account, call: &Call) -> Result {
    if !call.params.has("charge") {
        return account.find(&DISPUTE, call.id);
    }
    let dispute = account
        .having(&DISPUTE, "charge", &call.params["charge"])
        .pop();
    dispute.ok_or_else(|| {
        Error::invalid(format!(
            "No dispute for charge: {}",
            call.params.text("charge")
        ))
        .not_found()
    })
}

pub(super) fn open(account: &mut Account, charge_id: &str) -> Result<()> {
    let mut charge = account.find(&CHARGE, charge_id)?;
    let (reason, is_inquiry) = match cards::effect_on(&charge) {
        Effect::Chargeback { reason } => (reason, false),
        _ => ("fraudulent", true),
    };
    let mut dispute = account.draft(&DISPUTE, json!({
        "amount": charge["amount_captured"], "balance_transactions": [], "charge": charge_id, "currency": charge["currency"],
        "enhanced_eligibility_types": [], "evidence": json!({ "enhanced_evidence": {} }).with_nulls(EVIDENCE),
        "evidence_details": { "due_by": account.now + SECONDS_TO_RESPOND, "has_evidence": false, "past_due": false, "submission_count": 0 },
        "is_charge_refundable": true, "livemode": false, "metadata": {}, "payment_intent": charge["payment_intent"],
        "payment_method_details": { "card": { "brand": "visa", "case_type": "inquiry" }, "type": "card" },
        "reason": reason, "status": "warning_needs_response",
    }));
    if !is_inquiry {
        charge_back(account, &mut dispute);
    }
    charge["disputed"] = true.into();
    account.store.replace(&CHARGE, &charge);
    let dispute = account.create(&DISPUTE, dispute);
    if !is_inquiry {
        account.emit("charge.dispute.funds_withdrawn", &dispute);
    }
    Ok(())
}

fn charge_back(account: &mut Account, dispute: &mut Value) {
    let withdrawal = balance::book(account, dispute, "adjustment", -dispute.int("amount"), FEE);
    dispute.set(json!({ "balance_transactions": [withdrawal], "is_charge_refundable": false, "status": "needs_response" }));
    dispute["payment_method_details"]["card"]["case_type"] = "chargeback".into();
}

fn update(account: &mut Account, call: &Call) -> Result {
    let params = &call.params;
    let mut dispute = find(account, call)?;
    let submits = params["submit"].as_bool().unwrap_or(params.has("evidence"));
    if submits || params.has("evidence") {
        require_status(&dispute, &ANSWERABLE, "answer")?;
    }
    assign(&mut dispute, params)?;
    if params.has("evidence") {
        dispute["evidence_details"]["has_evidence"] = true.into();
    }
    if submits {
        dispute["evidence_details"].add("submission_count", 1);
        dispute["status"] = dispute
            .text("status")
            .replace("needs_response", "under_review")
            .into();
        account.later(decide, dispute.id());
    }
    Ok(account.update(&DISPUTE, dispute))
}

/// In test mode, a few special evidence texts decide a dispute. Otherwise it stays under review.
fn decide(account: &mut Account, id: &str) -> Result<()> {
    let mut dispute = account.find(&DISPUTE, id)?;
    let is_inquiry = dispute["status"] == "warning_under_review";
    match (dispute["evidence"].text("uncategorized_text"), is_inquiry) {
        ("winning_evidence", true) => end(account, &mut dispute, "warning_closed"),
        ("winning_evidence", false) => {
            let reinstated =
                balance::book(account, &dispute, "adjustment", dispute.int("amount"), 0);
            dispute["balance_transactions"] = [dispute.each("balance_transactions"), &[reinstated]]
                .concat()
                .into();
            dispute["is_charge_refundable"] = true.into();
            end(account, &mut dispute, "won");
            account.emit("charge.dispute.funds_reinstated", &dispute);
        }
        ("losing_evidence", _) => lose(account, &mut dispute),
        ("escalate_inquiry_evidence", true) => {
            charge_back(account, &mut dispute);
            let dispute = account.update(&DISPUTE, dispute);
            account.emit("charge.dispute.funds_withdrawn", &dispute);
        }
        _ => {}
    }
    Ok(())
}

fn close(account: &mut Account, call: &Call) -> Result {
    let mut dispute = find(account, call)?;
    require_status(&dispute, &ANSWERABLE, "close")?;
    lose(account, &mut dispute);
    Ok(dispute)
}

fn lose(account: &mut Account, dispute: &mut Value) {
    let was_inquiry = dispute.is("is_charge_refundable");
    if was_inquiry {
        charge_back(account, dispute);
        account.emit("charge.dispute.funds_withdrawn", dispute);
    }
    end(account, dispute, "lost");
}

fn end(account: &mut Account, dispute: &mut Value, status: &str) {
    dispute["status"] = status.into();
    account.change(&DISPUTE, dispute, &["charge.dispute.closed"]);
}
