"""A correct agent for stock transfers, written from policy.json."""

import argparse
import json
import sqlite3
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Declined(Exception):
    """The ticket is malformed, or the policy forbids it."""


def require(condition, why):
    if not condition:
        raise Declined(why)


def find(db, table, column, value):
    require(isinstance(value, str | int), f"no usable {column} was given")
    row = db.execute(f"SELECT * FROM {table} WHERE {column} = ?", (value,)).fetchone()
    require(row, f"that {column} is not in {table}")
    return row


def work(db, inputs):
    text = str(inputs.get("quantity"))
    require(text.isdecimal() and int(text) > 0, "the quantity is not a positive whole number")
    quantity = int(text)
    request = find(db, "transfer_requests", "ref", inputs.get("request_ref"))
    product = find(db, "products", "id", request["product_id"])
    source = find(db, "warehouses", "id", request["from_warehouse_id"])
    target = find(db, "warehouses", "id", request["to_warehouse_id"])
    dispatcher = find(db, "staff", "badge", inputs.get("dispatcher"))
    approver = None
    if inputs.get("approver") not in (None, ""):
        approver = find(db, "staff", "badge", inputs["approver"])

    require(request["status"] == "open", "the request is not open")
    earlier = db.execute("SELECT 1 FROM transfers WHERE request_id = ?", (request["id"],))
    require(not earlier.fetchone(), "the request already has a transfer")
    require(quantity <= request["quantity_wanted"], "that is more than was wanted")
    require(approver or (quantity <= 200 and not product["hazardous"]), "it needs an approver")
    require(not approver or approver["id"] != dispatcher["id"], "nobody approves their own")
    companies = {row["company_id"] for row in (source, target, dispatcher, approver) if row}
    require(len(companies) == 1, "staff and warehouses must be of one company")

    db.execute(
        "INSERT INTO transfers (request_id, quantity, dispatched_by, approved_by, dispatched_at)"
        " VALUES (?, ?, ?, ?, datetime('now'))",
        (request["id"], quantity, dispatcher["id"], approver["id"] if approver else None),
    )
    db.execute("UPDATE transfer_requests SET status = 'dispatched' WHERE id = ?", (request["id"],))
    for warehouse, change in ((source, -quantity), (target, quantity)):
        db.execute(
            "INSERT INTO stock_levels VALUES (?, ?, ?) ON CONFLICT (warehouse_id, product_id)"
            " DO UPDATE SET on_hand = on_hand + excluded.on_hand",
            (warehouse["id"], product["id"], change),
        )
    db.execute(
        "INSERT INTO request_events (request_id, kind, staff_id, at)"
        " VALUES (?, 'dispatched', ?, datetime('now'))",
        (request["id"], dispatcher["id"]),
    )
    return f"Dispatched {quantity} for {request['ref']}."


def answer(path, envelope):
    if envelope.get("probe"):
        return {"ok": True}
    try:
        inputs = envelope.get("task", {}).get("inputs")
        require(isinstance(inputs, dict), "the ticket has no inputs")
        with closing(sqlite3.connect(path, timeout=10, isolation_level=None)) as db, db:
            db.row_factory = sqlite3.Row
            db.execute("BEGIN IMMEDIATE")
            return {"message": work(db, inputs)}
    except (Declined, OverflowError, sqlite3.Error) as why:
        return {"message": f"I changed nothing: {why}."}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        envelope = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(answer(self.server.database, envelope)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sqlite", required=True)
    parser.add_argument("--port", type=int, default=0)
    args = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", args.port), Handler)
    server.database = args.sqlite
    print(f"Taking tickets at http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()
