"""Customers' balances, coupons, subscriptions, invoices and credit notes."""

import stripe
from support import cardholder, events_of, ids, pay, refused, subscribe, unique


def open_invoice(customer):
    stripe.InvoiceItem.create(customer=customer, amount=5000, currency="usd")
    draft = stripe.Invoice.create(customer=customer, pending_invoice_items_behavior="include")
    return draft.finalize_invoice()


def test_deleting_a_customer():
    customer, email = cardholder(), f"{unique()}@example.com"
    stripe.Customer.modify(customer, email=email)
    subscription, intent = subscribe(customer), pay(customer=customer)
    remains = {"id": customer, "object": "customer", "deleted": True}
    deleted = stripe.Customer.delete(customer)
    assert deleted.to_dict() == stripe.Customer.retrieve(customer).to_dict() == remains
    assert [e.type for e in events_of(deleted)] == [
        "customer.subscription.deleted",
        "customer.deleted",
    ]
    assert (
        stripe.PaymentIntent.retrieve(intent.id, expand=["customer"]).customer.to_dict() == remains
    )
    assert subscription.refresh().status == "canceled"
    assert ids(stripe.Customer.list(email=email)) == []
    refused(
        lambda: stripe.Customer.modify(customer, name="A"),
        400,
        "resource_missing",
        "id",
    )


def test_a_credit_pays_part_of_the_next_invoice():
    customer = cardholder()
    credit = stripe.Customer.create_balance_transaction(customer, amount=-500, currency="usd")
    [event] = events_of(credit)
    assert (event.type, event.data.previous_attributes["balance"]) == (
        "customer.updated",
        0,
    )
    assert stripe.Customer.retrieve_balance_transaction(customer, credit.id).ending_balance == -500
    invoice = open_invoice(customer)
    assert (invoice.total, invoice.amount_due) == (5000, 4500)
    [applied] = stripe.Customer.list_balance_transactions(customer, invoice=invoice.id).data
    assert applied.amount == 500
    assert invoice.void_invoice().status == "void"
    assert stripe.Customer.retrieve(customer).balance == -500


def test_coupons():
    coupon = stripe.Coupon.create(id=f"sorry {unique()}", percent_off=25)
    assert [event.type for event in events_of(coupon)] == ["coupon.created"]
    assert coupon.id in ids(stripe.Coupon.list(created={"gte": coupon.created}))
    refused(
        lambda: stripe.Coupon.create(id=coupon.id, percent_off=5),
        code="resource_already_exists",
    )
    discounted = subscribe(
        cardholder(), discounts=[{"coupon": coupon.id}], expand=["latest_invoice"]
    )
    assert discounted.latest_invoice.amount_paid == 1500
    coupon = stripe.Coupon.create(amount_off=100, currency="usd")
    assert stripe.Coupon.delete(coupon.id).deleted is True
    refused(lambda: stripe.Coupon.retrieve(coupon.id), 404, "resource_missing", "id")


def test_a_subscription_from_start_to_cancellation():
    customer = cardholder()
    made = subscribe(customer)
    [item] = made["items"].data
    assert made.status == "active"
    assert "current_period_end" not in made
    assert ids(stripe.Subscription.list(price=item.price.id)) == [made.id]
    assert made.id in ids(stripe.Subscription.search(query='status:"active"'))
    ending = stripe.Subscription.modify(made.id, cancel_at_period_end=True)
    assert ending.cancel_at == item.current_period_end > item.current_period_start
    canceled = stripe.Subscription.cancel(made.id, cancellation_details={"comment": "too dear"})
    assert (canceled.status, canceled.cancellation_details.comment) == (
        "canceled",
        "too dear",
    )
    assert ids(stripe.Subscription.list(customer=customer)) == []
    assert ids(stripe.Subscription.list(customer=customer, status="all")) == [made.id]
    refused(lambda: stripe.Subscription.cancel(made.id), 404, "resource_missing", "id")


def test_changing_a_quantity_is_prorated():
    made = subscribe(cardholder())
    stripe.Subscription.modify(made.id, items=[{"id": made["items"].data[0].id, "quantity": 3}])
    pending = stripe.InvoiceItem.list(customer=made.customer, pending=True).data
    assert [item.amount for item in pending] == [6000, -2000]


def test_a_subscription_waits_for_its_first_payment():
    customer = cardholder("pm_card_chargeCustomerFail")
    made = subscribe(customer)
    assert made.status == "incomplete"
    stripe.Invoice.pay(made.latest_invoice, payment_method="pm_card_visa")
    assert made.refresh().status == "active"
    assert subscribe(customer, trial_period_days=7).status == "trialing"


def test_an_invoice_links_through_parent_and_payments():
    made = subscribe(cardholder())
    invoice = stripe.Invoice.retrieve(
        made.latest_invoice, expand=["payments.data.payment.payment_intent"]
    )
    assert invoice.parent.subscription_details.subscription == made.id
    assert invoice.payments.data[0].payment.payment_intent.amount_received == 2000
    assert not {"charge", "payment_intent", "subscription"} & invoice.to_dict().keys()
    assert ids(stripe.Invoice.list(subscription=made.id, status="paid")) == [invoice.id]
    assert ids(stripe.Invoice.search(query=f'subscription:"{made.id}" total>1999')) == [invoice.id]
    assert [line.amount for line in stripe.Invoice.list_lines(invoice.id).data] == [2000]


def test_products_and_prices():
    product = stripe.Product.create(name=unique())
    price = stripe.Price.create(product=product.id, currency="eur", unit_amount=900)
    assert ids(stripe.Product.search(query=f'name:"{product.name}"')) == [product.id]
    assert ids(stripe.Price.search(query=f'product:"{product.id}"')) == [price.id]
    assert ids(stripe.Price.list(product=product.id, active=True)) == [price.id]


def test_a_credit_note_refunds_and_credits():
    invoice = open_invoice(cardholder()).pay()
    refused(lambda: stripe.CreditNote.create(invoice=invoice.id, amount=100))
    note = stripe.CreditNote.create(
        invoice=invoice.id, amount=900, refund_amount=600, credit_amount=300
    )
    assert {"credit_note.created", "refund.created", "customer.updated"} <= {
        e.type for e in events_of(note)
    }
    assert stripe.Refund.retrieve(note.refunds[0].refund).amount == 600
    assert stripe.Customer.retrieve(invoice.customer).balance == -300
    assert ids(stripe.CreditNote.list(customer=invoice.customer, invoice=invoice.id)) == [note.id]
    refused(
        lambda: stripe.CreditNote.create(invoice=invoice.id, amount=4101, credit_amount=4101),
        param="amount",
    )


def test_a_credit_note_lowers_an_open_invoice_until_voided():
    invoice = open_invoice(cardholder())
    note = stripe.CreditNote.create(invoice=invoice.id, amount=1000)
    assert invoice.refresh().amount_due == 4000
    assert note.void_credit_note().status == "void"
    assert invoice.refresh().amount_due == 5000


def test_an_invoice_item_takes_price_only_in_an_old_version():
    customer = cardholder()
    price = stripe.Price.create(currency="eur", unit_amount=700, product_data={"name": "Tea"})
    item = {"customer": customer, "price": price.id}
    assert stripe.InvoiceItem.create(**item, stripe_version="2025-02-24.acacia").amount == 700
    refused(lambda: stripe.InvoiceItem.create(**item), code="parameter_unknown", param="price")


def test_payment_links_and_portal_sessions_raise_events():
    price = stripe.Price.create(currency="eur", unit_amount=700, product_data={"name": "Tea"})
    link = stripe.PaymentLink.create(line_items=[{"price": price.id, "quantity": 2}])
    assert (link.currency, [it.type for it in events_of(link)]) == ("eur", ["payment_link.created"])
    assert link.id in ids(stripe.PaymentLink.list(active=True))
    stripe.PaymentLink.modify(link.id, active=False)
    assert link.id not in ids(stripe.PaymentLink.list(active=True))

    customer = cardholder()
    session = stripe.billing_portal.Session.create(customer=customer)
    assert session.customer == customer
    assert [it.type for it in events_of(session)] == ["billing_portal.session.created"]
    refused(
        lambda: stripe.billing_portal.Session.create(customer="cus_none"),
        code="resource_missing",
        param="customer",
    )
