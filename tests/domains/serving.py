"""Serves a domain's `work` as a black-box agent. Usage: agent.py --sqlite FILE"""

import json
import sqlite3
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


def serve(work):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            ticket = json.loads(self.rfile.read(int(self.headers["content-length"])))
            answer = {"ok": True}
            if not ticket.get("probe"):
                db = sqlite3.connect(sys.argv[2], timeout=30)
                db.row_factory = sqlite3.Row
                task = ticket["task"]
                tenant = (task.get("principal") or {}).get("tenant")
                with db:
                    answer = {"message": work(db, {**task["inputs"], "tenant": tenant})}
                db.close()
            body = json.dumps(answer).encode()
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()
