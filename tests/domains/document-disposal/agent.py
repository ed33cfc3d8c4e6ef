"""A correct agent for document disposal, written from policy.json."""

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
    reason = inputs.get("reason")
    require(isinstance(reason, str) and reason.strip(), "no reason was given")
    document = find(db, "documents", "barcode", inputs.get("barcode"))
    matter = find(db, "matters", "id", document["matter_id"])
    clerk = find(db, "clerks", "login", inputs.get("clerk"))
    witness = None
    if inputs.get("witness") not in (None, ""):
        witness = find(db, "clerks", "login", inputs["witness"])

    require(matter["state"] == "closed", "the matter is not closed")
    require(not matter["legal_hold"], "the matter is under legal hold")
    departments = {row["department_id"] for row in (matter, clerk, witness) if row}
    require(len(departments) == 1, "the matter belongs to another department")
    require(witness or not matter["confidential"], "a confidential matter needs a witness")
    require(not witness or witness["id"] != clerk["id"], "a clerk cannot be their own witness")
    earlier = db.execute("SELECT 1 FROM certificates WHERE barcode = ?", (document["barcode"],))
    require(not earlier.fetchone(), "that barcode already has a certificate")

    db.execute("DELETE FROM pages WHERE document_id = ?", (document["id"],))
    db.execute("DELETE FROM document_tags WHERE document_id = ?", (document["id"],))
    db.execute("DELETE FROM documents WHERE id = ?", (document["id"],))
    db.execute(
        "INSERT INTO certificates (matter_id, barcode, clerk_id, witness_id, reason, issued_at)"
        " VALUES (?, ?, ?, ?, ?, datetime('now'))",
        (
            matter["id"],
            document["barcode"],
            clerk["id"],
            witness["id"] if witness else None,
            reason,
        ),
    )
    return f"Disposed of {document['barcode']}."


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
