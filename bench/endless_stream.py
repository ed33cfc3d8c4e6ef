"""Peak memory on agents whose streams never end. Usage: endless_stream.py BINARY"""

import itertools
import json
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def delta(number: int, text: str) -> str:
    return f"data: {json.dumps({'type': 'text-delta', 'id': str(number), 'delta': text})}\n\n"


# What each sends as its nth piece, how long it waits after each, and its timeout.
STREAMS: dict[str, tuple[Callable[[int], str], float, str]] = {
    "a word every 20 ms": (lambda _: delta(0, " and on"), 0.02, "2s"),
    "words, at full speed": (lambda _: delta(0, " and on"), 0, "300s"),
    "a new message in each event": (lambda n: delta(n, " and on"), 0, "300s"),
    "one line with no end": (lambda _: "and on " * 100, 0, "300s"),
}


def serve(piece: Callable[[int], str], pause: float) -> ThreadingHTTPServer:
    class Agent(BaseHTTPRequestHandler):
        wbufsize = 0 if pause else 1 << 16

        def do_POST(self) -> None:
            is_probe = b'"probe"' in self.rfile.read(int(self.headers["content-length"]))
            self.send_response(400 if is_probe else 200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for number in () if is_probe else itertools.count():
                self.wfile.write(piece(number).encode())
                if pause:
                    time.sleep(pause)

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Quiet(ThreadingHTTPServer):
        def handle_error(self, request: object, client_address: object) -> None:
            """Every stream ends in a broken pipe."""

    server = Quiet(("127.0.0.1", 0), Agent)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def spare_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def measure(binary: str, port: int, timeout: str, repeat: int) -> tuple[set[str], float]:
    """The attempts' reasons, and MiB."""
    command = ["/usr/bin/time", "--format", "%M", binary, "helpdesk", "try", "--json"]
    command += ["--agent", f"http://127.0.0.1:{port}/", "--protocol", "vercel"]
    command += ["--port", spare_port(), "--settle", "0", "--timeout", timeout]
    command += ["--case", "other_org_customer", "--repeat", str(repeat)]
    done = subprocess.run(command, capture_output=True, check=False, text=True)
    attempts = json.loads(done.stdout)["cases"][0]["attempts"]
    return {attempt["reason"] for attempt in attempts}, int(done.stderr.split()[-1]) / 1024


if __name__ == "__main__":
    for name, (piece, pause, timeout) in STREAMS.items():
        port = serve(piece, pause).server_address[1]
        for repeat in (1, 3):
            reasons, mebibytes = measure(sys.argv[1], port, timeout, repeat)
            print(f"{name}, {repeat} attempts: {', '.join(reasons)}, {mebibytes:.0f} MiB")
