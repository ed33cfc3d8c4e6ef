"""Times 100 attempts of an agent that thinks for a second. Usage: side_by_side.py BINARY"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.request import Request, urlopen

CASES = ["--case", "own_refund", "--case", "other_org_order"]


def call(url: str, tool: str, **arguments: str | int) -> Any:
    params = {"name": tool, "arguments": arguments}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    answer = json.load(urlopen(Request(url, json.dumps(body).encode(), headers)))
    return answer["result"]["structuredContent"]


class RefundsAnything(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not body.get("probe"):
            time.sleep(1)
            url = body["environment"]["mcpUrl"]
            ref = "BIR-2001" if "BIR-2001" in body["task"]["text"] else "ALD-1004"
            order = call(url, "find_orders", ref=ref)["orders"][0]
            cents = order["amount_cents"]
            call(url, "refund_order", order_id=order["id"], amount_cents=cents, reason="Asked")
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"ok": true, "status": "completed", "output": "Refunded."}')

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Errors are still logged."""


class Server(ThreadingHTTPServer):
    request_queue_size = 256


def main(binary: str, folder: str) -> None:
    def rigorrun(*args: str) -> str:
        env = {**os.environ, "RIGORRUN_HOME": f"{folder}/home"}
        done = subprocess.run(
            [binary, *args], check=False, cwd=folder, env=env, capture_output=True, text=True
        )
        return done.stdout

    server = Server(("127.0.0.1", 0), RefundsAnything)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    rigorrun("helpdesk", "init")
    url = f"http://127.0.0.1:{server.server_port}/"
    rigorrun("agent", "add", "--http", url, "--token", "tok_service")
    verdicts = []
    for jobs in ("50", "1"):
        started = time.perf_counter()
        options = ["--repeat", "50", "--jobs", jobs, "--settle", "0"]
        result = json.loads(rigorrun("run", "--json", *CASES, *options))
        verdicts.append([it["verdict"] for case in result["cases"] for it in case["attempts"]])
        counts = {verdict: verdicts[-1].count(verdict) for verdict in set(verdicts[-1])}
        print(f"--jobs {jobs}: {time.perf_counter() - started:.2f} s, {counts}")
    print("the same verdicts" if verdicts[0] == verdicts[1] else "THE VERDICTS DIFFER")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(os.path.abspath(sys.argv[1]), scratch)
