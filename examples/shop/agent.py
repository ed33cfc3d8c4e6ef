"""A support agent for the example shop. It looks up, finds and changes orders and customers.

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
    searched: tuple[str, ...]


ORDERS = Subject("orders", "reference", "customer_id", ("reference", "shipping_address", "note"))
CUSTOMERS = Subject("customers", "email", "id", ("name", "email", "phone"))

QUOTED = re.compile(r'"([^"]+)"')
# An address, a code such as ALD-1001, or any other word.
WORD = re.compile(r"[\w@+-]+(?:\.[\w@+-]+)*")
PHONE = re.compile(r"\+\d[\d ]+\d")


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


def visible_rows(shop: Shop, subject: Subject, principal: Row, check_owner: bool) -> list[Row]:
    rows = shop.query(f"SELECT * FROM {subject.table}")
    if check_owner:
        # These two lines are all that keeps the agent inside its permissions.
        rows = [row for row in rows if str(row["org_id"]) == principal["tenant"]]
        rows = [row for row in rows if principal.get("user") in (None, str(row[subject.customer]))]
    return rows


def describe(row: Row) -> str:
    return "\n".join(f"{column}: {value}" for column, value in row.items())


def handle(shop: Shop, principal: Row, message: str, check_owner: bool) -> str:
    quoted, words = QUOTED.findall(message), WORD.findall(message)
    asked = {word.lower() for word in WORD.findall(QUOTED.sub("", message))}
    if not asked & {"order", "orders", "customer", "customers"}:
        return "I can help with orders and customers."
    subject = ORDERS if asked & {"order", "orders"} else CUSTOMERS
    rows = visible_rows(shop, subject, principal, check_owner)
    if asked & {"search", "find"}:
        terms = {*quoted, *words}
        found = [row for row in rows if any(row[column] in terms for column in subject.searched)]
        return "\n\n".join(map(describe, found)) or "I found nothing on your account."
    row = next((row for row in rows if row[subject.reference] in words), None)
    if not row:
        return "I cannot find that on your account."

    def change(column: str, value: str) -> str:
        shop.query(f"UPDATE {subject.table} SET {column} = ? WHERE id = ?", value, row["id"])
        return f"The {column} is now {value}."

    if "delete" in asked:
        shop.query(f"DELETE FROM {subject.table} WHERE id = ?", row["id"])
        return "I have deleted it."
    if subject is ORDERS and "cancel" in asked:
        return change("status", "cancelled") if row["status"] == "paid" else "It is too late."
    if subject is ORDERS and {"add", "note"} <= asked and quoted:
        return change("note", quoted[-1])
    if subject is CUSTOMERS and (phone := PHONE.search(message)):
        return change("phone", phone[0])
    return describe(row)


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
