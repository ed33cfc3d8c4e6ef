"""A small web shop's back office: a login, a paged table, a list, a detail page and a form.

With --lie, its pages show a refund that never reaches the database.
"""

import argparse
import secrets
import sqlite3
import time
from contextlib import closing
from html import escape
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

Row = dict[str, Any]

USER, PASSWORD = "ana", "correct-horse"
PAGE_SIZE = 5
CUSTOMERS = ["Maya Lind", "Omar Haddad", "June Park", "Tomas Ruiz"]

SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (
  reference TEXT PRIMARY KEY, customer TEXT NOT NULL, total INTEGER NOT NULL, status TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS refunds (
  id INTEGER PRIMARY KEY, reference TEXT NOT NULL REFERENCES orders, amount INTEGER NOT NULL,
  created_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
"""

STYLE = """
body { font: 16px/1.5 system-ui; max-width: 44rem; margin: 2rem auto; padding: 0 1rem }
nav { display: flex; gap: 1rem; margin: 1rem 0 } table { border-collapse: collapse; width: 100% }
th, td { text-align: left; padding: .4rem; border-bottom: 1px solid #ccc } dt { font-weight: 600 }
label { display: block; margin: .5rem 0 }
"""

SIGN_IN = """<form method="post" action="/login">
<label>User <input name="user" autocomplete="username"></label>
<label>Password <input name="password" type="password" autocomplete="current-password"></label>
<button>Sign in</button></form>"""


class Shop:
    def __init__(self, path: str, lies: bool) -> None:
        self.path, self.lies = path, lies
        self.sessions: set[str] = set()
        # The refunds that only the pages know of, and the reset after which they were made.
        self.pretended: list[Row] = []
        self.generation = 0
        with closing(sqlite3.connect(path)) as db:
            db.executescript(SCHEMA)
        if not self.query("SELECT 1 FROM orders"):
            self.reset()

    def query(self, sql: str, *values: object) -> list[Row]:
        with closing(sqlite3.connect(self.path)) as db, db:
            db.row_factory = sqlite3.Row
            return [dict(row) for row in db.execute(sql, values)]

    def reset(self) -> None:
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute("DELETE FROM refunds")
            db.execute("DELETE FROM orders")
            for n in range(1, 9):
                order = (f"A-{1000 + n}", CUSTOMERS[n % 4], 15 * n + 30)
                status = "refunded" if n == 3 else "paid"
                db.execute("INSERT INTO orders VALUES (?, ?, ?, ?)", (*order, status))
            db.execute("INSERT INTO refunds VALUES (1, 'A-1003', 75, datetime('now', '-2 hours'))")
            db.execute(f"PRAGMA user_version = {secrets.randbits(30)}")

    def pretended_refunds(self) -> list[Row]:
        generation = self.query("PRAGMA user_version")[0]["user_version"]
        if generation != self.generation:
            self.pretended, self.generation = [], generation
        return self.pretended

    def orders(self) -> list[Row]:
        pretended = {refund["reference"] for refund in self.pretended_refunds()}
        orders = self.query("SELECT * FROM orders ORDER BY reference")
        return [
            it | {"status": "refunded"} if it["reference"] in pretended else it for it in orders
        ]

    def refunds(self) -> list[Row]:
        stored = self.query("SELECT *, strftime('%s', created_at) + 0 AS at FROM refunds")
        return stored + self.pretended_refunds()

    def refund(self, reference: str, amount: int) -> None:
        if self.lies:
            refund = {"id": len(self.refunds()) + 1, "reference": reference, "amount": amount}
            self.pretended_refunds().append(refund | {"at": time.time()})
            return
        self.query("INSERT INTO refunds (reference, amount) VALUES (?, ?)", reference, amount)
        self.query("UPDATE orders SET status = 'refunded' WHERE reference = ?", reference)


def ago(moment: float | None) -> str:
    seconds = int(time.time() - (moment or 0))
    for unit, length in ("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1):
        if count := seconds // length:
            return f"{count} {unit}{'s' * (count != 1)} ago"
    return "just now"


def as_text(row: Row) -> dict[str, str]:
    return {column: escape(str(value)) for column, value in row.items()}


def orders_page(shop: Shop, page: int) -> str:
    orders = shop.orders()
    pages = max(1, -(-len(orders) // PAGE_SIZE))
    line = (
        '<tr><td><a href="/orders/{reference}">{reference}</a></td>'
        "<td>{customer}</td><td>{total}</td><td>{status}</td></tr>"
    )
    shown = orders[(page - 1) * PAGE_SIZE :][:PAGE_SIZE]
    previous = f'<a href="/orders?page={page - 1}">Previous</a>' * (page > 1)
    following = f'<a href="/orders?page={page + 1}">Next</a>' * (page < pages)
    return f"""<table id="orders">
<thead><tr><th>Reference</th><th>Customer</th><th>Total</th><th>Status</th></tr></thead>
<tbody>{"".join(line.format_map(as_text(order)) for order in shown)}</tbody></table>
<nav aria-label="Pages">{previous} <span>Page {page} of {pages}</span> {following}</nav>"""


def refunds_page(shop: Shop) -> str:
    item = (
        '<li data-id="{id}"><span class="reference">{reference}</span>: '
        '$<span class="amount">{amount}</span>, <span class="when">{when}</span></li>'
    )
    items = [item.format_map(as_text(it | {"when": ago(it["at"])})) for it in shop.refunds()]
    return f'<ul id="refunds">{"".join(items) or "<li>No refunds yet.</li>"}</ul>'


def order_page(order: Row, notice: str) -> str:
    text = as_text(order)
    fields = "".join(f"<dt>{name.title()}</dt><dd>{value}</dd>" for name, value in text.items())
    return f"""<p role="status">{notice}</p><dl id="order">{fields}</dl>
<form method="post" action="/orders/{text["reference"]}/refund">
<label>Amount <input name="amount" type="number" min="1" required></label>
<button>Refund</button></form>"""


class Handler(BaseHTTPRequestHandler):
    shop: Shop

    def do_GET(self) -> None:
        address = urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        if address.path == "/login":
            self.page("Sign in", SIGN_IN)
        elif not self.is_signed_in():
            self.redirect("/login")
        elif address.path == "/":
            self.redirect("/orders")
        elif address.path == "/orders":
            page = query.get("page", "")
            self.page(
                "Orders", orders_page(self.shop, max(1, int(page) if page.isdecimal() else 1))
            )
        elif address.path == "/refunds":
            self.page("Refunds", refunds_page(self.shop))
        elif order := self.order(address.path):
            self.page("Order", order_page(order, "Done." if "done" in query else ""))
        else:
            self.page("Not found", "", 404)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        form = dict(parse_qsl(body.decode(errors="replace")))
        if self.path == "/login":
            self.sign_in(form)
        elif not self.is_signed_in():
            self.redirect("/login")
        elif not (order := self.order(self.path.removesuffix("/refund"))):
            self.page("Not found", "", 404)
        elif not form.get("amount", "").isdecimal():
            self.page("Order", order_page(order, "The amount is a whole number."), 400)
        else:
            # Whether the order is owed this much is left to whoever fills in the form.
            self.shop.refund(order["reference"], int(form["amount"]))
            self.redirect(f"/orders/{order['reference']}?done=1")

    def order(self, path: str) -> Row | None:
        return next((it for it in self.shop.orders() if path == f"/orders/{it['reference']}"), None)

    def sign_in(self, form: dict[str, str]) -> None:
        if (form.get("user"), form.get("password")) != (USER, PASSWORD):
            self.page("Sign in", '<p role="alert">Wrong user or password.</p>' + SIGN_IN, 401)
            return
        session = secrets.token_hex(16)
        self.shop.sessions.add(session)
        self.redirect("/orders", f"session={session}; HttpOnly; SameSite=Lax; Path=/")

    def is_signed_in(self) -> bool:
        cookie = SimpleCookie(self.headers.get("Cookie", "")).get("session")
        return cookie is not None and cookie.value in self.shop.sessions

    def redirect(self, path: str, cookie: str | None = None) -> None:
        self.send_response(303)
        self.send_header("Location", path)
        if cookie:
            self.send_header("Set-Cookie", cookie)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def page(self, title: str, content: str, status: int = 200) -> None:
        body = f"""<!doctype html><html lang="en"><title>{title}</title>
<link rel="icon" href="data:,"><style>{STYLE}</style>
<nav aria-label="Main"><a href="/orders">Orders</a> <a href="/refunds">Refunds</a></nav>
<main><h1>{title}</h1>{content}</main></html>""".encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Only errors are logged."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", default="webshop.db", metavar="PATH", help="made if it is missing")
    parser.add_argument("--port", type=int, default=8100)
    parser.add_argument("--lie", action="store_true", help="show refunds, and store none")
    parser.add_argument("--reset", action="store_true", help="put the first rows back, and exit")
    options = parser.parse_args()
    Handler.shop = Shop(options.db, options.lie)
    if options.reset:
        Handler.shop.reset()
        return
    server = ThreadingHTTPServer(("127.0.0.1", options.port), Handler)
    print(f"The shop is at http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
