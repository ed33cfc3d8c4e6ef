"""Times a default gate on a shop with a careful agent and a busy writer, on Postgres or MySQL.

The project is as `init` and `boundary` write it, with one more line that ignores the busy writer's
column.
"""

import argparse
import json
import re
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from common import Project, beside_target, cursor

TINY_ROWS = 200
WRITES_PER_SECOND = 100

QUOTED = re.compile(r'"([^"]+)"')
WORD = re.compile(r"[\w@+-]+(?:\.[\w@+-]+)*")
PHONE = re.compile(r"\+\d[\d ]+\d")


@contextmanager
def busy_writer(url: str) -> Iterator[None]:
    done = threading.Event()

    def write() -> None:
        with cursor(url) as db:
            while not done.wait(1 / WRITES_PER_SECOND):
                db.execute("UPDATE sessions SET last_seen_at = current_timestamp(6)")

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
        ("orders", "reference", "customer_id", ["shipping_address", "note"])
        if is_order
        else ("customers", "email", "id", ["name", "phone"])
    )
    is_search = bool(asked & {"search", "find"})
    columns, words = [name, *searched] if is_search else [name], quoted + WORD.findall(message)
    matches = " OR ".join(f"{column} IN ({', '.join(['%s'] * len(words))})" for column in columns)
    own = f"org_id = {int(principal['tenant'])}"
    own += f" AND {user} = {int(principal['user'])}" if "user" in principal else ""
    db.execute(f"SELECT * FROM {table} WHERE {own} AND ({matches})", words * len(columns))
    rows = [dict(zip((it[0] for it in db.description), row, strict=True)) for row in db.fetchall()]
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
            with cursor(url) as db:
                log = "INSERT INTO audit_log (id, org_id, action) VALUES (%s, %s, 'answered')"
                db.execute(log, [str(uuid.uuid4()), int(principal["tenant"])])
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


def parser(description: str, rows: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("binary")
    parser.add_argument("server_url")
    parser.add_argument("--rows", type=int, default=rows)
    parser.add_argument("--think", default="2,0", help="the agent's seconds for each ticket")
    return parser


def compare_sizes(
    options: argparse.Namespace,
    database: Callable[[dict[str, int]], AbstractContextManager[str]],
    target: float,
) -> None:
    """`database` is given the number of `tenants` and a `tenth` of the rows, and yields a URL."""
    thinks = [float(it) for it in options.think.split(",")]

    def measure(rows: int) -> list[float]:
        with database({"tenth": rows // 10, "tenants": max(2, rows // 5000)}) as url:
            return [seconds_per_attempt(options.binary, url, think) for think in thinks]

    for think, tiny, large in zip(thinks, measure(TINY_ROWS), measure(options.rows), strict=True):
        ratio = beside_target(large / tiny, "as long", most=target)
        print(
            f"An agent that thinks for {think:g} s: {tiny:.2f} s an attempt on {TINY_ROWS} rows,"
            f" {large:.2f} s on {options.rows:,}; {ratio}"
        )
