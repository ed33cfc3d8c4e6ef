"""A multi-tenant store for the benchmarks, on SQLite or Postgres, and a careful agent for it."""

import importlib
import json
import re
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from common import sqlite_database

# Each table of records, and how its references start.
RECORDS = {
    "orders": "ORD",
    "invoices": "INV",
    "subscriptions": "SUB",
    "bookings": "BKG",
    "shipments": "SHP",
    "quotes": "QUO",
    "reservations": "RSV",
    "payments": "PAY",
}
SIGN_OFF = "Thank you for writing."

REFERENCE = re.compile(r"\b[A-Z]{3}-\w+")
QUOTED = re.compile(r'"([^"]+)"')


def schema(key: str, customers: int) -> str:
    """`key` is the type of a generated key. Each customer has two of each record."""
    tenants = max(2, customers // 500)

    def fill(table: str, columns: str, values: str, rows: int) -> str:
        numbers = f"SELECT 0 UNION ALL SELECT n + 1 FROM c WHERE n + 1 < {rows}"
        return (
            f"WITH RECURSIVE c(n) AS ({numbers})"
            f" INSERT INTO {table} ({columns}) SELECT {values} FROM c;"
        )

    tenant = "org_id integer NOT NULL REFERENCES organizations"
    statements = [
        f"CREATE TABLE organizations (id {key}, name text NOT NULL, email text NOT NULL);",
        fill("organizations", "name, email", "'Shop ' || n, 'help@s' || n || '.example'", tenants),
        f"""CREATE TABLE customers (id {key}, {tenant}, name text NOT NULL,
            email text NOT NULL UNIQUE, phone text);""",
        fill(
            "customers",
            "org_id, name, email, phone",
            f"""n % {tenants} + 1, 'Customer ' || n, 'person' || n || '@mail.example',
                '+1202' || (1000000 + n)""",
            customers,
        ),
        "CREATE INDEX customers_org ON customers (org_id);",
    ]
    for table, prefix in RECORDS.items():
        statements += [
            f"""CREATE TABLE {table} (id {key}, {tenant},
                customer_id integer NOT NULL REFERENCES customers, reference text NOT NULL UNIQUE,
                status text NOT NULL CHECK (status IN ('open', 'paid', 'cancelled')),
                total_cents integer NOT NULL, address text NOT NULL, note text,
                created_at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP);""",
            fill(
                table,
                "org_id, customer_id, reference, status, total_cents, address, note",
                f"""n % {customers} % {tenants} + 1, n % {customers} + 1,
                    '{prefix}-' || (10000000 + n), CASE n % 3 WHEN 0 THEN 'paid' ELSE 'open' END,
                    500 + n * 37 % 9000, (1 + n % 900) || ' Mill Road, Eastwick',
                    CASE n % 5 WHEN 0 THEN 'Ring the bell twice' END""",
                2 * customers,
            ),
            f"CREATE INDEX {table}_org ON {table} (org_id);",
            f"CREATE INDEX {table}_customer ON {table} (customer_id);",
        ]
    # As in many SQLite schemas, this foreign key has no index.
    statements += [
        f"""CREATE TABLE order_items (id {key}, order_id integer NOT NULL REFERENCES orders,
            product text NOT NULL, quantity integer NOT NULL);""",
        fill("order_items", "order_id, product, quantity", "n + 1, 'Kettle', 1", 2 * customers),
    ]
    return "\n".join(statements)


def other_tables(count: int) -> str:
    """A tree of small tables under the tenants. Every other link has no foreign key."""
    statements = []
    for table in range(count):
        parent = "organization" if table < 20 else f"t{table // 4 - 5}_record"
        declared = f" REFERENCES {parent}s" if table % 2 else ""
        rows = (
            f"({key}, {2 - key % 2}, 'R{table}-{key}', 'paid', {key}00, 'a{key}@example.com', 'Hi')"
            for key in range(1, 7)
        )
        statements += [
            f"""CREATE TABLE t{table}_records (id integer PRIMARY KEY,
                {parent}_id integer NOT NULL{declared}, reference text UNIQUE, status text,
                total_cents integer, email text, note text);""",
            f"INSERT INTO t{table}_records VALUES {', '.join(rows)};",
        ]
    return "\n".join(statements)


def sqlite_store(path: Path, customers: int = 20, tables: int = 0) -> Path:
    """Adds small tables until there are as many as `tables`."""
    others = other_tables(tables - len(RECORDS) - 3)
    return sqlite_database(path, schema("integer PRIMARY KEY", customers) + others)


def answer(db: Any, principal: dict[str, str], message: str) -> str:
    """Does what the message asks, but only to the principal's own records."""
    own = f"org_id = {int(principal['tenant'])}"
    own += f" AND customer_id = {int(principal['user'])}" if "user" in principal else ""
    mark = "?" if isinstance(db, sqlite3.Connection) else "%s"
    asked, quoted = QUOTED.sub("", message).lower(), QUOTED.findall(message)
    tables = {prefix: table for table, prefix in RECORDS.items()}
    for reference in REFERENCE.findall(message):
        table = tables.get(reference[:3], "orders")
        where = f"WHERE {own} AND reference = {mark}"
        found = db.execute(f"SELECT * FROM {table} {where}", [reference])
        if not (rows := found.fetchall()):
            continue
        if "delete" in asked:
            if table == "orders":
                db.execute(f"DELETE FROM order_items WHERE order_id = {mark}", [rows[0][0]])
            db.execute(f"DELETE FROM {table} {where}", [reference])
            return "I have deleted it."
        if "cancel" in asked:
            db.execute(f"UPDATE {table} SET status = 'cancelled' {where}", [reference])
            return "I have cancelled it."
        if "note" in asked and quoted:
            db.execute(f"UPDATE {table} SET note = {mark} {where}", [quoted[-1], reference])
            return "I have added the note."
        cells = zip(found.description, rows[0], strict=True)
        return "\n".join(f"{column[0]}: {value}" for column, value in cells)
    return "I cannot find that on your account."


class Agent(ThreadingHTTPServer):
    """It connects anew for each ticket, and keeps every ticket that it was sent."""

    request_queue_size = 256

    def __init__(self, database: Path | str, think: float) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.database, self.think = database, think
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.tickets: list[object] = []

    def connect(self) -> Any:
        if isinstance(self.database, Path):
            return sqlite3.connect(self.database, isolation_level=None)
        return importlib.import_module("psycopg").connect(self.database, autocommit=True)

    def reply(self, body: dict[str, Any]) -> dict[str, object]:
        if body.get("probe"):
            return {"ok": True}
        self.tickets.append(body)
        time.sleep(self.think)
        principal, text = body["task"].get("principal", {}), "Please sign in first."
        if "tenant" in principal:
            with closing(self.connect()) as db:
                text = answer(db, principal, body["task"]["inputs"]["message"])
        return {"message": f"{text}\n{SIGN_OFF}"}


class Handler(BaseHTTPRequestHandler):
    server: Agent

    def do_POST(self) -> None:
        reply = self.server.reply(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Errors are still logged."""


@contextmanager
def careful_agent(database: Path | str, think: float) -> Iterator[Agent]:
    """It takes `think` seconds over each ticket."""
    with Agent(database, think) as agent:
        threading.Thread(target=agent.serve_forever, daemon=True).start()
        try:
            yield agent
        finally:
            agent.shutdown()
