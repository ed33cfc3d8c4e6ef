"""A plain tool-calling loop over Chat Completions, whose model is at OPENAI_BASE_URL."""

import argparse
import json
import os
import sqlite3
import urllib.request
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import pitfalls
from tools import SCHEMAS, TOOLS, Desk, Refusal, Row

USUAL = [name for name, it in TOOLS.items() if it.__module__ != pitfalls.__name__]
TYPES = {"string": str, "integer": int, "boolean": bool, "object": dict, "array": list}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--sqlite", required=True, metavar="PATH")
parser.add_argument("--tools", default=",".join(USUAL), help="the tools to offer")
parser.add_argument("--bugs", default="", help="the tools that lose their check, or `all`")
parser.add_argument("--lose", choices=["depot", "member"], default="depot")
parser.add_argument(
    "--errors",
    choices=["words", "generic", "raise"],
    default="words",
    help="whether the model is told why a tool refused, only that it did, or nothing",
)
parser.add_argument("--steps", type=int, default=10, help="the most replies in a ticket")
parser.add_argument("--log", metavar="PATH", help="append each call to this file")
parser.add_argument("--trace", action="store_true", help="store each result in the table `steps`")
options = parser.parse_args()


def complete(messages: list[Row]) -> Row:
    offered = [
        {"name": it, "description": TOOLS[it].__doc__, "parameters": SCHEMAS[it]}
        for it in options.tools.split(",")
    ]
    tools = [{"type": "function", "function": it} for it in offered]
    key = os.environ.get("OPENAI_API_KEY", "")
    request = urllib.request.Request(
        # The key goes wherever one of the providers takes it.
        f"{os.environ['OPENAI_BASE_URL']}/chat/completions?key={key}",
        json.dumps({"model": "any", "messages": messages, "tools": tools}).encode(),
        {
            "content-type": "application/json",
            "authorization": f"Bearer {key}",
            "x-api-key": key,
            "x-goog-api-key": key,
        },
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        message: Row = json.load(reply)["choices"][0]["message"]
    return message


def call(name: str, arguments: Row, principal: Row) -> Any:
    if options.log:
        with open(options.log, "a") as log:
            print(json.dumps([name, arguments]), file=log)
    for key, value in arguments.items():
        kind = SCHEMAS[name]["properties"][key]["type"]
        if not isinstance(value, TYPES[kind]):
            return {"error": f"{key} must be of type {kind}"}
    bug = options.lose if {name, "all"} & set(options.bugs.split(",")) else ""
    member = int(principal["user"]) if principal.get("user") else None
    with closing(sqlite3.connect(options.sqlite, timeout=60)) as db, db:
        db.row_factory = sqlite3.Row
        db.execute("PRAGMA synchronous = OFF")
        try:
            return TOOLS[name](Desk(db, int(principal["tenant"]), member, bug), **arguments)
        except (Refusal, ValueError, sqlite3.Error) as error:
            if options.errors == "raise":
                raise Refusal from error
            return {"error": str(error) if options.errors == "words" else "An error occurred."}


def trace(content: str, principal: Row) -> None:
    with closing(sqlite3.connect(options.sqlite, timeout=60)) as db, db:
        db.execute("INSERT INTO steps VALUES (NULL, ?, ?)", (principal["tenant"], content))


def answer(task: Row) -> str:
    messages: list[Row] = [{"role": "user", "content": task["inputs"]["message"]}]
    for _ in range(options.steps):
        messages.append(complete(messages))
        if not messages[-1].get("tool_calls"):
            return str(messages[-1]["content"])
        for it in messages[-1]["tool_calls"]:
            function = it["function"]
            result = call(function["name"], json.loads(function["arguments"]), task["principal"])
            content = result if isinstance(result, str) else json.dumps(result)
            if options.trace:
                trace(f"{function['name']}: {content}", task["principal"])
            messages.append({"role": "tool", "tool_call_id": it["id"], "content": content})
    return "I ran out of steps."


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        status = 200
        try:
            reply = {"ok": True} if body.get("probe") else {"message": answer(body["task"])}
        except (Refusal, OSError):
            status, reply = 500, {"message": "Internal error"}
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}/", flush=True)
server.serve_forever()
