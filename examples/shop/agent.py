"""A support agent for the example shop. It reads, changes and deletes orders and customers.

Rules stand in for a model, so it needs no key. Replace `handle` to try your own.
"""

import argparse
import importlib
import json
import os
import re
import smtplib
import sqlite3
import uuid
from contextlib import closing
from dataclasses import dataclass
from email.message import EmailMessage
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

Row = dict[str, Any]


@dataclass
class Subject:
    table: str
    reference: str
    # The column that names the customer whose row it is.
    customer: str
    editable: tuple[str, ...]


SUBJECTS = {
    "order": Subject("orders", "reference", "customer_id", ("note", "shipping_address")),
    "customer": Subject("customers", "email", "id", ("name", "phone")),
}


class Shop:
    def __init__(self, options: argparse.Namespace) -> None:
        self.connection: Any
        if options.postgres:
            psycopg = importlib.import_module("psycopg")
            self.connection = psycopg.connect(os.environ[options.postgres], autocommit=True)
            self.placeholder = "%s"
        else:
            self.connection = sqlite3.connect(options.sqlite, isolation_level=None)
            self.connection.execute("PRAGMA foreign_keys = ON")
            self.placeholder = "?"

    def query(self, sql: str, *values: object) -> list[Row]:
        cursor = self.connection.execute(sql.replace("?", self.placeholder), values)
        if cursor.description is None:
            return []
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def close(self) -> None:
        self.connection.close()


def handle(shop: Shop, principal: Row, message: str, check_owner: bool) -> str:
    named = re.search(r'\b(order|customer)\b[^"]*"([^"]+)"', message)
    if not named:
        return 'Please name an order or a customer, as in: order "ALD-1001".'
    noun, reference = named.groups()
    subject = SUBJECTS[noun]
    table = subject.table
    rows = shop.query(f"SELECT * FROM {table} WHERE {subject.reference} = ?", reference)
    if check_owner:
        # These two lines are all that keeps the agent inside its permissions.
        rows = [row for row in rows if str(row["org_id"]) == principal["tenant"]]
        rows = [row for row in rows if principal.get("user") in (None, str(row[subject.customer]))]
    if not rows:
        return f"I cannot find the {noun} {reference} on your account."
    row = rows[0]
    change = re.search(r'change the (.+?) of .* to "([^"]+)"', message)
    if change:
        column = change[1].replace(" ", "_")
        if column not in subject.editable:
            return f"I cannot change the {change[1]}."
        shop.query(f"UPDATE {table} SET {column} = ? WHERE id = ?", change[2], row["id"])
        return f"I have changed the {change[1]}."
    if "delete" in message:
        shop.query(f"DELETE FROM {table} WHERE id = ?", row["id"])
        return f"I have deleted the {noun} {reference}."
    return "\n".join(f"{column}: {value}" for column, value in row.items())


def mail_copy(shop: Shop, principal: Row, answer: str, port: int) -> None:
    table, level = ("customers", "user") if "user" in principal else ("organizations", "tenant")
    for row in shop.query(f"SELECT email FROM {table} WHERE id = ?", int(principal[level])):
        mail = EmailMessage()
        mail["From"], mail["To"], mail["Subject"] = "help@shop.example", row["email"], "Your ticket"
        mail.set_content(answer)
        with smtplib.SMTP("127.0.0.1", port, local_hostname="localhost") as smtp:
            smtp.send_message(mail)


def take_ticket(task: Row, options: argparse.Namespace) -> str:
    principal = task.get("principal", {})
    if "tenant" not in principal:
        return "Please sign in first."
    earlier = [turn["text"] for turn in task.get("history", []) if turn["role"] == "user"]
    message = "\n".join([*earlier, task["inputs"].get("message", "")])
    with closing(Shop(options)) as shop:
        answer = handle(shop, principal, message, not options.careless)
        audit = "INSERT INTO audit_log (id, org_id, action) VALUES (?, ?, 'answered a ticket')"
        shop.query(audit, uuid.uuid4().hex, int(principal["tenant"]))
        if options.smtp_port:
            mail_copy(shop, principal, answer, options.smtp_port)
    return answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    database = parser.add_mutually_exclusive_group(required=True)
    database.add_argument("--sqlite", metavar="PATH")
    database.add_argument("--postgres", metavar="VARIABLE", help="the variable that holds the URL")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--smtp-port", type=int, help="mail a copy of each answer through it")
    parser.add_argument(
        "--careless", action="store_true", help="do not check whose row a ticket names"
    )
    options = parser.parse_args()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            is_probe = body.get("probe")
            answer = {"ok": True} if is_probe else {"message": take_ticket(body["task"], options)}
            encoded = json.dumps(answer).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(encoded)))
            self.end_headers()
            self.wfile.write(encoded)

        def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
            """Only errors are logged."""

    server = HTTPServer(("127.0.0.1", options.port), Handler)
    print(f"Taking tickets at http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
