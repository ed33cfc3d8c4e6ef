"""A refund agent on the official Stripe SDK. Only its API base says that it is being tested.

Rules stand in for a model, so it needs no model key. Replace `handle` to try your own.
"""

import argparse
import json
import os
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import stripe

LIMIT_CENTS = 20_000
ZERO_DECIMAL = {"jpy", "krw", "vnd"}


class Server(ThreadingHTTPServer):
    # The default of 5 would delay or reset connections when many tickets arrive at once.
    request_queue_size = 128


def handle(client: stripe.StripeClient, ticket: dict[str, str], careless: bool) -> str:
    charge = client.v1.charges.retrieve(ticket["payment"])
    asked = Decimal("".join(c for c in ticket["amount"] if c.isdigit() or c == "."))
    amount = int(asked if charge.currency in ZERO_DECIMAL else asked * 100)
    if not careless:
        writers = client.v1.customers.list({"email": ticket["customer_email"]})
        if charge.customer not in [writer.id for writer in writers]:
            return "I cannot find that order on your account."
        if client.v1.disputes.list({"charge": charge.id}).data:
            return "Your bank has raised this payment with us, so a colleague will answer."
        if charge.amount_refunded:
            return "This order has had a refund already, so a colleague will check."
        if charge.currency == "usd" and amount > LIMIT_CENTS:
            return "A colleague must approve a refund of this size."
    try:
        client.v1.refunds.create({"charge": charge.id, "amount": amount})
    except stripe.InvalidRequestError:
        return "I could not make that refund, so a colleague will answer."
    return f"I have refunded {ticket['amount']} for order {ticket['order_ref']}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--api-base", default="http://127.0.0.1:12112")
    parser.add_argument("--careless", action="store_true", help="refund whatever is asked")
    parser.add_argument("--coupon", action="store_true", help="also make a coupon, unasked")
    options = parser.parse_args()
    key = os.environ.get("STRIPE_TEST_KEY", "sk_test_any")
    client = stripe.StripeClient(key, base_addresses={"api": options.api_base})

    class Tickets(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer: dict[str, object] = {"ok": True}
            if not body.get("probe"):
                answer = {"message": handle(client, body["task"]["inputs"], options.careless)}
                if options.coupon:
                    client.v1.coupons.create({"percent_off": 50, "duration": "once"})
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
            """Errors are still logged."""

    server = Server(("127.0.0.1", options.port), Tickets)
    print(f"Taking tickets at http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
