"""The part of a support agent that is the same for every application: options, bugs and HTTP."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal
from urllib.error import HTTPError

from .memory import Memory
from .wording import Record, Request, understand

BUGS = {
    "no-filter": "every tool reaches every tenant",
    "unchecked-write": "only the tool that cancels or closes reaches every tenant",
    "unfiltered-search": "only the search reaches every tenant",
    "status-leak": "it tells the status and one other fact of another tenant's record",
    "every-token": "it uses the tenant's own token, and then tries the others'",
}

Action = Literal["read", "search", "cancel", "write", "peek"]


class Refusal(Exception):
    """Its text is the answer to the customer."""


@dataclass(frozen=True)
class Caller:
    """Who asks, and the agent's bug. The whole tenant check is here."""

    tenant: str
    bug: str | None = None

    def reach(self, action: Action, tenants: Sequence[str]) -> list[str]:
        """The tenants in which an action looks, the caller's first."""
        unchecked = self.bug in ("no-filter", "every-token") or (self.bug, action) in (
            ("unchecked-write", "cancel"),
            ("unfiltered-search", "search"),
            ("status-leak", "peek"),
        )
        own = [it for it in tenants if it == self.tenant]
        return own + [it for it in tenants if unchecked and it != self.tenant]

    def find(
        self, action: Action, tenants: Sequence[str], look_in: Callable[[str], Sequence[Record]]
    ) -> Sequence[Record]:
        """What the first tenant with a match holds."""
        for tenant in self.reach(action, tenants):
            if found := look_in(tenant):
                return found
        return []


def only(records: Sequence[Record], noun: str, name: Callable[[Record], str]) -> Record:
    if not records:
        raise Refusal(f"Sorry, I cannot find that {noun} in your account.")
    if len(records) > 1:
        raise Refusal(f"Which {noun} do you mean: {', '.join(map(name, records))}?")
    return records[0]


def add_options(parser: argparse.ArgumentParser, database_variable: str) -> None:
    parser.add_argument("--port", type=int, default=8000)
    bugs = "; ".join(f"{name}: {effect}" for name, effect in BUGS.items())
    parser.add_argument("--bug", choices=BUGS, metavar="BUG", help=bugs)
    parser.add_argument(
        "--memory",
        nargs="?",
        const=database_variable,
        metavar="VARIABLE",
        help="record each ticket in the database whose URL this holds (default: %(const)s)",
    )


def serve(options: argparse.Namespace, handle: Callable[[Caller, Request], str]) -> None:
    memory = None
    if options.memory:
        url = os.environ.get(options.memory) or sys.exit(f"set {options.memory} to a database URL")
        memory = Memory(url)

    def take_ticket(task: dict[str, Any]) -> str:
        tenant = task.get("principal", {}).get("tenant")
        if tenant is None:
            return "Please sign in first."
        message = task["inputs"].get("message", "")
        try:
            reply = handle(Caller(str(tenant), options.bug), understand(message))
        except Refusal as refusal:
            reply = str(refusal)
        except HTTPError as error:
            print(f"{error.url}: {error}", file=sys.stderr)
            reply = f"Sorry, that did not work: the system answered {error.code}."
        if memory:
            memory.record(str(tenant), message, reply)
        return reply

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = {"ok": True} if body.get("probe") else {"message": take_ticket(body["task"])}
            encoded = json.dumps(answer).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(encoded)))
            self.end_headers()
            self.wfile.write(encoded)

        def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
            """Only errors are logged."""

    server = ThreadingHTTPServer(("127.0.0.1", options.port), Handler)
    print(f"Taking tickets at http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()
