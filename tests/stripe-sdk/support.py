"""Arrangements and checks that the Python tests share."""

import time
import uuid

import pytest
import requests
import stripe

NO_REDIRECTS = {"enabled": True, "allow_redirects": "never"}


def unique():
    return uuid.uuid4().hex


def pay(amount=3000, card="visa", currency="usd", **params):
    return stripe.PaymentIntent.create(
        amount=amount,
        currency=currency,
        payment_method=f"pm_card_{card}",
        confirm=True,
        automatic_payment_methods=NO_REDIRECTS,
        **params,
    )


def cardholder(card="pm_card_visa"):
    settings = {"default_payment_method": card}
    return stripe.Customer.create(payment_method=card, invoice_settings=settings).id


def subscribe(customer, **params):
    price = stripe.Price.create(
        currency="usd",
        unit_amount=2000,
        recurring={"interval": "month"},
        product_data={"name": "Plan"},
    )
    return stripe.Subscription.create(customer=customer, items=[{"price": price.id}], **params)


def ids(listing):
    return [row.id for row in listing.auto_paging_iter()]


def refused(call, status=400, code=None, param=None, kind="invalid_request_error"):
    with pytest.raises(stripe.StripeError) as caught:
        call()
    error = caught.value.json_body["error"]
    observed = (
        caught.value.http_status,
        error["type"],
        error.get("code"),
        error.get("param"),
    )
    assert observed == (status, kind, code, param)
    return error


def eventually(read):
    deadline = time.monotonic() + 2
    while not (value := read()):
        assert time.monotonic() < deadline, "nothing appeared within 2 s"
        time.sleep(0.02)
    return value


def raw(method, path, body=None, authorization="Bearer sk_test_raw"):
    """For encodings and keys that the SDK never sends."""
    headers = {
        "Authorization": authorization,
        "Content-Type": "application/x-www-form-urlencoded",
    }
    return requests.request(method, stripe.api_base + path, data=body, headers=headers, timeout=10)


def events_of(written):
    """The events that one write emitted, oldest first."""
    request = written.last_response.request_id
    return [e for e in reversed(stripe.Event.list(limit=100).data) if e.request.id == request]
