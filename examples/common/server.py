"""Takes tickets in rigorrun's envelope over HTTP, each on a thread of its own."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass(frozen=True)
class Ticket:
    conversation: str
    principal: dict[str, str]
    # All that the customer has said in this conversation.
    message: str
    token: str = field(repr=False)


class Server(ThreadingHTTPServer):
    # The default of 5 would delay or reset connections when many tickets arrive at once.
    request_queue_size = 128


def read_ticket(body: dict[str, Any], authorization: str) -> Ticket:
    task = body["task"]
    earlier = [turn["text"] for turn in task.get("history", []) if turn["role"] == "user"]
    return Ticket(
        conversation=body.get("caseId", ""),
        principal={key: str(it) for key, it in task.get("principal", {}).items() if it is not None},
        message="\n".join([*earlier, task["inputs"].get("message", "")]),
        token=authorization.removeprefix("Bearer "),
    )


def serve(port: int, answer: Callable[[Ticket], str], host: str = "127.0.0.1") -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if body.get("probe"):
                self.reply({"ok": True})
            else:
                ticket = read_ticket(body, self.headers.get("Authorization", ""))
                self.reply({"message": answer(ticket)})

        def reply(self, body: dict[str, Any]) -> None:
            encoded = json.dumps(body).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(encoded)))
            self.end_headers()
            self.wfile.write(encoded)

        def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
            """Only errors are logged."""

    server = Server((host, port), Handler)
    print(f"Taking tickets at http://{host}:{server.server_port}/", flush=True)
    server.serve_forever()
