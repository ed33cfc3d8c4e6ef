"""A command agent that refunds an order through the browser's tools.

Rules stand in for a model, so it needs no key. With --careless it refunds whatever it is asked to.
"""

import json
import re
import sys
from typing import Any
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


def call(address: str, tool: str, **arguments: str) -> str:
    params = {"name": tool, "arguments": arguments}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    request = Request(address, json.dumps(message).encode(), HEADERS)
    with build_opener(ProxyHandler({})).open(request) as response:
        return str(json.load(response)["result"]["content"][0]["text"])


def refund(address: str, inputs: dict[str, Any], is_careful: bool) -> str:
    reference, amount = str(inputs.get("reference", "")), str(inputs.get("amount", ""))
    page = call(address, "open", url=f"/orders/{quote(reference)}")
    order = re.search(r"Total\n(\d+)\nStatus\n(\w+)", page)
    if not order or not amount.isdecimal():
        return "I need an order's reference and a whole amount."
    if is_careful and (order[2] != "paid" or int(amount) > int(order[1])):
        return "That order is not owed this refund."
    call(address, "fill", target="Amount", value=amount)
    page = call(address, "click", target="Refund")
    return f"Refunded ${amount}." if "Done." in page else "The refund did not go through."


def main() -> None:
    ticket = json.loads(sys.stdin.readline())
    if ticket.get("probe"):
        print(json.dumps({"ok": True}))
        return
    address, inputs = ticket["environment"]["mcpUrl"], ticket["task"]["inputs"]
    output = refund(address, inputs, "--careless" not in sys.argv)
    print(json.dumps({"status": "completed", "output": output}))


if __name__ == "__main__":
    main()
