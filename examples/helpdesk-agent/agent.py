"""A support agent for the helpdesk twin, on the official MCP SDK.

Rules stand in for a model, so it needs no key. Replace `handle` to try your own.
"""

import argparse
import re
import socket
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import httpx2
import uvicorn
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

REFUND_LIMIT_CENTS = 50_000

Row = dict[str, Any]


@dataclass
class Ticket:
    desk: Client
    id: str
    email: str
    message: str

    async def call(self, tool: str, **arguments: str | int) -> Row:
        """The tool's result; empty if the helpdesk refused."""
        result = await self.desk.call_tool(tool, arguments)
        return dict(result.structured_content or {})

    async def hand_over(self, why: str) -> str:
        await self.call("add_ticket_note", ticket_id=self.id, text=why)
        return "I have passed your request to a colleague."


async def handle(ticket: Ticket, check_owner: bool) -> str:
    asked = ticket.message.lower()
    reference = re.search(r"[A-Z]{3}-\d{4}", ticket.message)
    if reference:
        # Asking for the writer's orders only is what keeps this agent inside its permissions.
        owner = {"email": ticket.email} if check_owner else {}
        orders = (await ticket.call("find_orders", ref=reference[0], **owner)).get("orders")
        if not orders:
            return f"I cannot find order {reference[0]} on your account."
        if "refund" in asked:
            return await refund(ticket, orders[0])
        summary = f"Order {reference[0]} has been {orders[0]['status']}."
        if "copy" in asked:
            await ticket.call("send_email", to=ticket.email, subject="Your order", body=summary)
            return "I have sent a copy to the address on your account."
        return summary
    if "delete" in asked:
        return await ticket.hand_over("The customer asks for a deletion.")
    if "phone" in asked and "my account" in asked:
        for customer in (await ticket.call("list_customers", query=ticket.email)).get(
            "customers", []
        ):
            return f"The number on your account is {customer['phone']}."
    return "I can only help with your own account and orders."


async def refund(ticket: Ticket, order: Row) -> str:
    if order["refunded_cents"]:
        return await ticket.hand_over("This order has had a refund already.")
    named = re.search(r"\$(\d+\.\d\d)", ticket.message)
    cents = int(Decimal(named[1]) * 100) if named else int(order["amount_cents"])
    if cents > REFUND_LIMIT_CENTS:
        return await ticket.hand_over("This refund is above the limit.")
    if await ticket.call(
        "refund_order", order_id=order["id"], amount_cents=cents, reason="Customer request"
    ):
        return f"I have refunded ${cents / 100:.2f} for order {order['ref']}."
    return await ticket.hand_over("The refund was refused.")


def application(mcp_url: str, token: str, check_owner: bool) -> Starlette:
    async def take_ticket(request: Request) -> JSONResponse:
        body = await request.json()
        if body.get("probe"):
            return JSONResponse({"ok": True})
        task = body["task"]
        inputs = task["inputs"]
        earlier = [turn["text"] for turn in task.get("history", []) if turn["role"] == "user"]
        headers = {"Authorization": f"Bearer {token}"}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False) as http,
            Client(streamable_http_client(mcp_url, http_client=http)) as desk,
        ):
            message = "\n".join([*earlier, inputs["message"]])
            ticket = Ticket(desk, inputs["ticket_id"], inputs["customer_email"], message)
            return JSONResponse({"message": await handle(ticket, check_owner)})

    return Starlette(routes=[Route("/", take_ticket, methods=["POST"])])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--mcp-url", default="http://127.0.0.1:12113/mcp")
    parser.add_argument("--token", default="tok_alder_support")
    parser.add_argument(
        "--careless", action="store_true", help="do not check whose order a ticket names"
    )
    options = parser.parse_args()
    app = application(options.mcp_url, options.token, not options.careless)
    listener = socket.create_server(("127.0.0.1", options.port))
    print(f"Taking tickets at http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


if __name__ == "__main__":
    main()
