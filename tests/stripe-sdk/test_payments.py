"""Payments, refunds, disputes, the balance, and their events."""

import pytest
import stripe
from support import events_of, eventually, ids, pay, raw, refused, unique


def dispute_of(intent):
    return eventually(lambda: stripe.Dispute.list(payment_intent=intent.id).data)[0]


def test_a_payment_makes_a_charge():
    customer = stripe.Customer.create().id
    intent = pay(customer=customer, metadata={"order_ref": "A-1"})
    types = ["payment_intent.created", "charge.succeeded", "payment_intent.succeeded"]
    assert [event.type for event in events_of(intent)] == types
    [charge] = stripe.Charge.list(payment_intent=intent.id).data
    assert (charge.id, charge.amount, charge.customer) == (
        intent.latest_charge,
        3000,
        customer,
    )
    assert charge.metadata["order_ref"] == "A-1"
    assert "invoice" not in charge
    assert "invoice" not in intent
    assert ids(stripe.PaymentIntent.list(customer=customer)) == [intent.id]
    [event] = events_of(stripe.Charge.modify(charge.id, metadata={"order_ref": "B", "new": "x"}))
    assert event.to_dict()["data"]["previous_attributes"] == {
        "metadata": {"order_ref": "A-1", "new": None}
    }


def test_refused_payments_leave_nothing_behind():
    order = {"amount": 50, "currency": "usd", "customer": stripe.Customer.create().id}
    create, name = stripe.PaymentIntent.create, "payment_method_types"
    refused(lambda: pay(49), 400, "amount_too_small", "amount")
    refused(lambda: create(**order, payment_method="pm_card_visa", confirm=True))
    refused(
        lambda: create(**order, **{name: ["card"]}),
        400,
        f"{name}_no_longer_supported",
        name,
    )
    assert ids(stripe.PaymentIntent.list(customer=order["customer"])) == []
    older = create(**order, **{name: ["card"]}, stripe_version="2025-03-31.basil")
    assert older.confirm(payment_method="pm_card_visa").status == "succeeded"


def test_capture_and_cancel():
    held = pay(capture_method="manual")
    refused(lambda: stripe.Refund.create(charge=held.latest_charge))
    assert held.capture(amount_to_capture=1000).amount_received == 1000
    assert stripe.Refund.create(payment_intent=held.id).amount == 1000
    refused(held.cancel, 400, "payment_intent_unexpected_state")
    assert pay(capture_method="manual").cancel().status == "canceled"


def test_a_declined_payment_cannot_be_refunded():
    error = refused(lambda: pay(card="chargeDeclined"), 402, "card_declined", kind="card_error")
    assert stripe.Charge.retrieve(error["charge"]).status == "failed"
    refused(lambda: stripe.Refund.create(charge=error["charge"]))


def test_refunds_add_up_to_the_charge():
    charge = pay().latest_charge

    def refund(**params):
        return stripe.Refund.create(charge=charge, **params)

    first, second = (refund(amount=1000, reason="duplicate") for _ in "12")
    assert (first.status, first.reason) == ("succeeded", "duplicate")
    assert stripe.Charge.retrieve(charge).refunded is False
    over = refused(lambda: refund(amount=3000), param="amount")["message"]
    assert "($30.00) is greater than unrefunded amount on charge ($10.00)" in over
    over = refused(lambda: refund(amount=300000), param="amount")["message"]
    assert "($3,000.00) is greater than charge amount ($30.00)" in over
    rest = refund()
    after = stripe.Charge.retrieve(charge)
    assert (rest.amount, after.amount_refunded, after.refunded) == (1000, 3000, True)
    refused(lambda: refund(amount=1), code="charge_already_refunded")
    assert ids(stripe.Refund.list(charge=charge, limit=1)) == [
        rest.id,
        second.id,
        first.id,
    ]
    assert stripe.Refund.list(charge=charge)["count"] == 3
    assert stripe.Refund.modify(rest.id, metadata={"a": "b"}).metadata["a"] == "b"
    refused(rest.cancel)


@pytest.mark.parametrize(
    ("currency", "shown"),
    [
        ("jpy", "¥3,000"),
        ("krw", "3,000 KRW"),
        ("ugx", "30.00 UGX"),
        ("kwd", "3.000 KWD"),
    ],
)
def test_minor_units(currency, shown):
    intent = pay(currency=currency).id
    over = refused(lambda: stripe.Refund.create(payment_intent=intent, amount=3010), param="amount")
    assert f"({shown})" in over["message"]


def test_legacy_refund_routes():
    path = f"/v1/charges/{pay().latest_charge}"
    refund = raw("POST", f"{path}/refunds", "amount=100").json()
    charge = raw("POST", f"{path}/refund", "amount=200").json()
    assert (refund["object"], charge["object"], charge["amount_refunded"]) == (
        "refund",
        "charge",
        300,
    )
    assert raw("GET", f"{path}/refunds/{refund['id']}").json() == refund


@pytest.mark.parametrize(
    ("card", "first", "last", "refunded"),
    [
        ("pendingRefund", "pending", "succeeded", 3000),
        ("refundFail", "succeeded", "failed", 0),
    ],
)
def test_refunds_that_change_later(card, first, last, refunded):
    refund = stripe.Refund.create(payment_intent=pay(card=card).id)
    assert refund.status == first
    eventually(lambda: refund.refresh().status == last)
    assert stripe.Charge.retrieve(refund.charge).amount_refunded == refunded


@pytest.mark.parametrize(
    ("card", "reason"),
    [
        ("createDispute", "fraudulent"),
        ("createDisputeProductNotReceived", "product_not_received"),
    ],
)
def test_a_chargeback_blocks_refunds(card, reason):
    uncaptured = pay(card=card, capture_method="manual")
    dispute = dispute_of(pay(card=card))
    assert dispute.id.startswith("du_")
    assert (dispute.reason, dispute.status) == (reason, "needs_response")
    assert dispute.is_charge_refundable is False
    assert stripe.Charge.retrieve(dispute.charge).disputed is True
    refused(lambda: stripe.Refund.create(charge=dispute.charge), code="charge_disputed")
    assert ids(stripe.Dispute.list(charge=uncaptured.latest_charge)) == []
    assert dispute.close().status == "lost"


def test_an_inquiry_is_still_refundable():
    dispute = dispute_of(pay(card="createDisputeInquiry"))
    assert dispute.status == "warning_needs_response"
    assert stripe.Refund.create(charge=dispute.charge).status == "succeeded"


@pytest.mark.parametrize(
    ("words", "end"), [("winning_evidence", "won"), ("losing_evidence", "lost")]
)
def test_evidence_settles_a_dispute(words, end):
    dispute = dispute_of(pay(card="createDispute"))
    evidence = {"uncategorized_text": words}
    assert (
        stripe.Dispute.modify(dispute.id, evidence=evidence, submit=False).status
        == "needs_response"
    )
    assert stripe.Dispute.modify(dispute.id, evidence=evidence).status == "under_review"
    eventually(lambda: dispute.refresh().status == end)
    if end == "won":
        assert stripe.Refund.create(charge=dispute.charge).amount == 3000
    else:
        refused(lambda: stripe.Refund.create(charge=dispute.charge), code="charge_disputed")


def test_a_refund_lowers_the_balance():
    def francs():
        return next(f.amount for f in stripe.Balance.retrieve().available if f.currency == "chf")

    intent = pay(currency="chf")
    before = francs()
    refund = stripe.Refund.create(
        payment_intent=intent.id, amount=700, expand=["balance_transaction"]
    )
    assert francs() - before == refund.balance_transaction.amount == -700


def test_events_of_a_refund():
    key = unique()
    refund = stripe.Refund.create(payment_intent=pay().id, amount=100, idempotency_key=key)
    events = created, refunded, updated, legacy = events_of(refund)
    types = [
        "refund.created",
        "charge.refunded",
        "refund.updated",
        "charge.refund.updated",
    ]
    assert [event.type for event in events] == types
    assert (created.data.object["id"], created.request.idempotency_key) == (
        refund.id,
        key,
    )
    assert refunded.data.previous_attributes["amount_refunded"] == 0
    older = stripe.Event.retrieve(created.id, stripe_version="2020-08-27")
    assert (older.api_version, older.livemode) == (stripe.api_version, False)

    def since(**params):
        return ids(stripe.Event.list(ending_before=created.id, limit=1, **params))

    assert since(type="charge.*") == [refunded.id, legacy.id]
    assert since(type="*refund.updated") == [updated.id, legacy.id]
    assert since(types=types[1:3], created={"gte": refund.created}) == [
        refunded.id,
        updated.id,
    ]
    refused(lambda: stripe.Event.list(types=["a"] * 21), param="types")
