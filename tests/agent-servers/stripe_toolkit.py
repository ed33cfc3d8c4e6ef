"""Calls each tool of Stripe's agent toolkit, in its last version that uses the REST API."""

import json
import sys
from typing import Any

import stripe
from stripe_agent_toolkit.api import StripeAPI
from stripe_agent_toolkit.tools import tools

stripe.api_base = sys.argv[1]
stripe.enable_telemetry = False
toolkit = StripeAPI(secret_key="sk_test_toolkit", context=None)
called = set()


def call(tool: str, **arguments: Any) -> Any:
    called.add(tool)
    return json.loads(toolkit.run(tool, **arguments))


customer = call("create_customer", name="Ann")["id"]
product = call("create_product", name="Tea")["id"]
price = call("create_price", product=product, currency="usd", unit_amount=700)["id"]
assert call("create_payment_link", price=price, quantity=2)["url"]
assert call("create_billing_portal_session", customer=customer)["customer"] == customer
invoice = call("create_invoice", customer=customer)["id"]
item = call("create_invoice_item", customer=customer, price=price, invoice=invoice)
assert item["invoice"] == invoice
assert call("finalize_invoice", invoice=invoice)["status"] == "open"
assert call("list_invoices", customer=customer)[0]["total"] == 700

payment = stripe.PaymentIntent.create(
    amount=900,
    currency="usd",
    customer=customer,
    payment_method="pm_card_visa",
    confirm=True,
    automatic_payment_methods={"enabled": True, "allow_redirects": "never"},
).id
assert call("create_refund", payment_intent=payment, amount=400)["amount"] == 400
assert call("retrieve_balance")["object"] == "balance"
for kind, newest in [
    ("customers", customer),
    ("products", product),
    ("prices", price),
    ("payment_intents", payment),
]:
    assert call(f"list_{kind}")[0]["id"] == newest

assert called == {tool["method"] for tool in tools}
print(len(called), "tools work on", stripe.api_version)
