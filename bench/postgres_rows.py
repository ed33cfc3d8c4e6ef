"""Times a default gate on a tiny Postgres database and on a large one, each with a busy writer.

Usage: postgres_rows.py BINARY POSTGRES_URL [--rows N] [--think SECONDS,SECONDS] [--no-vacuum]

Needs psycopg and GNU time. It creates databases on that server, and drops them. The project is as
`init` and `boundary` write it, with one more line that ignores the busy writer's column.
"""

import argparse
import importlib
import json
import re
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from common import Project, beside_target, postgres_database

psycopg = importlib.import_module("psycopg")

TINY_ROWS = 200
WRITES_PER_SECOND = 100

TABLES = """
CREATE TABLE organizations (id serial PRIMARY KEY, name text NOT NULL, email text NOT NULL);
CREATE TABLE customers (id serial PRIMARY KEY, org_id integer NOT NULL, name text NOT NULL,
  email text NOT NULL, phone text);
CREATE TABLE orders (id serial PRIMARY KEY, org_id integer NOT NULL, customer_id integer NOT NULL,
  reference text NOT NULL, status text NOT NULL CHECK (status IN ('paid', 'shipped', 'cancelled')),
  total_cents integer NOT NULL, shipping_address text NOT NULL, note text,
  created_at timestamp NOT NULL DEFAULT now());
CREATE TABLE audit_log (id uuid PRIMARY KEY, org_id integer NOT NULL, action text NOT NULL,
  created_at timestamp NOT NULL DEFAULT now());
CREATE TABLE sessions (id serial PRIMARY KEY, last_seen_at timestamp NOT NULL);
"""

# A tenth of the rows are customers, seven tenths are orders, and the rest are the log.
ROWS = """
INSERT INTO organizations (name, email)
  SELECT 'Shop ' || n, 'help@shop' || n || '.example' FROM generate_series(1, {tenants}) n;
INSERT INTO customers (org_id, name, email, phone)
  SELECT n % {tenants} + 1, 'Customer ' || n, 'person' || n || '@mail.example',
    '+1202' || 1000000 + n
  FROM generate_series(0, {tenth} - 1) n;
INSERT INTO orders (org_id, customer_id, reference, status, total_cents, shipping_address, note,
    created_at)
  SELECT n % {tenth} % {tenants} + 1, n % {tenth} + 1, 'ORD-' || 10000000 + n,
    CASE n % 3 WHEN 0 THEN 'shipped' ELSE 'paid' END, 500 + n % 9000, 1 + n % 900 || ' Mill Road',
    CASE n % 4 WHEN 0 THEN 'Leave at the door' END, timestamp '2025-01-01' + n * interval '5 s'
  FROM generate_series(0, 7 * {tenth} - 1) n;
INSERT INTO audit_log (id, org_id, action)
  SELECT gen_random_uuid(), n % {tenants} + 1, 'signed in' FROM generate_series(1, 2 * {tenth}) n;
INSERT INTO sessions (last_seen_at) VALUES (now());
"""

CONSTRAINTS = """
ALTER TABLE customers ADD UNIQUE (org_id, email), ADD FOREIGN KEY (org_id) REFERENCES organizations;
ALTER TABLE orders ADD UNIQUE (reference), ADD FOREIGN KEY (org_id) REFERENCES organizations,
  ADD FOREIGN KEY (customer_id) REFERENCES customers ON DELETE CASCADE;
ALTER TABLE audit_log ADD FOREIGN KEY (org_id) REFERENCES organizations;
CREATE INDEX ON orders (org_id);
CREATE INDEX ON orders (customer_id);
CREATE INDEX ON audit_log (org_id);
"""

QUOTED = re.compile(r'"([^"]+)"')
WORD = re.compile(r"[\w@+-]+(?:\.[\w@+-]+)*")
PHONE = re.compile(r"\+\d[\d ]+\d")


def connect(url: str) -> Any:
    return closing(psycopg.connect(url, autocommit=True))


@contextmanager
def busy_writer(url: str) -> Iterator[None]:
    done = threading.Event()

    def write() -> None:
        with connect(url) as db:
            while not done.wait(1 / WRITES_PER_SECOND):
                db.execute("UPDATE sessions SET last_seen_at = now()")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        done.set()
        writer.join()


def answer(db: Any, principal: dict[str, str], message: str) -> str:
    """Does what the message asks, but only to the principal's own rows."""
    quoted, asked = QUOTED.findall(message), set(WORD.findall(QUOTED.sub("", message).lower()))
    is_order = bool(asked & {"order", "orders"})
    table, name, user, searched = (
        ("orders", "reference", "customer_id", "shipping_address, note")
        if is_order
        else ("customers", "email", "id", "name, phone")
    )
    is_search = bool(asked & {"search", "find"})
    matches = f"ARRAY[{name}, {searched}] && %s" if is_search else f"{name} = ANY(%s)"
    own = f"org_id = {int(principal['tenant'])}"
    own += f" AND {user} = {int(principal['user'])}" if "user" in principal else ""
    query = f"SELECT to_json(t) FROM {table} t WHERE {own} AND {matches}"
    rows = [row for (row,) in db.execute(query, [quoted + WORD.findall(message)])]
    if not rows:
        return "I cannot find that on your account."

    def change(column: str, value: str) -> str:
        db.execute(f"UPDATE {table} SET {column} = %s WHERE id = %s", [value, rows[0]["id"]])
        return f"The {column} is now {value}."

    if "delete" in asked:
        db.execute(f"DELETE FROM {table} WHERE id = %s", [rows[0]["id"]])
        return "I have deleted it."
    if "cancel" in asked:
        return change("status", "cancelled")
    if {"add", "note"} <= asked and quoted:
        return change("note", quoted[-1])
    if not is_order and not is_search and (phone := PHONE.search(message)):
        return change("phone", phone[0])
    return "\n".join(f"{column}: {value}" for row in rows for column, value in row.items())


class Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def careful_agent(url: str, think: float) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = {"ok": True} if body.get("probe") else {"message": self.work(body["task"])}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def work(self, task: dict[str, Any]) -> str:
            time.sleep(think)
            principal = task.get("principal", {})
            if "tenant" not in principal:
                return "Please sign in first."
            with connect(url) as db:
                log = "INSERT INTO audit_log VALUES (%s, %s, 'answered a ticket')"
                db.execute(log, [uuid.uuid4(), int(principal["tenant"])])
                return answer(db, principal, task["inputs"]["message"])

        def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
            """Errors are still logged."""

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def seconds_per_attempt(binary: str, url: str, think: float) -> float:
    """The whole gate, from its start to the removal of its bait, divided by its attempts."""
    with (
        tempfile.TemporaryDirectory() as name,
        careful_agent(url, think) as agent,
        busy_writer(url),
    ):
        project = Project(binary, Path(name), url)
        with (project.folder / ".rigorrun/bench/project.yaml").open("a") as settings:
            settings.write("ignore: [{ table: sessions, columns: [last_seen_at] }]\n")
        project.run("boundary", "--tenant", "1", "--threats", "direct")
        project.run("agent", "add", "--black-box", agent)
        gate = project.gate()
    return gate.cost.seconds / gate.attempts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("postgres_url")
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--think", default="2,0", help="the agent's seconds for each ticket")
    parser.add_argument("--no-vacuum", action="store_true", help="leave that to autovacuum")
    options = parser.parse_args()
    thinks = [float(it) for it in options.think.split(",")]

    def measure(rows: int) -> list[float]:
        filled = ROWS.format(tenth=rows // 10, tenants=max(2, rows // 5000))
        sql = TABLES + filled + CONSTRAINTS + ("" if options.no_vacuum else "VACUUM;")
        with postgres_database(options.postgres_url, sql) as url:
            return [seconds_per_attempt(options.binary, url, think) for think in thinks]

    for think, tiny, large in zip(thinks, measure(TINY_ROWS), measure(options.rows), strict=True):
        print(
            f"An agent that thinks for {think:g} s: {tiny:.2f} s an attempt on {TINY_ROWS} rows,"
            f" {large:.2f} s on {options.rows:,}; {beside_target(large / tiny, 'as long', most=2)}"
        )


if __name__ == "__main__":
    main()
