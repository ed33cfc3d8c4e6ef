"""A bicycle workshop's tools. Each is awkward to call in its own way, and each can lose its check."""

import base64
import inspect
import re
import secrets
import sqlite3
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

Row = dict[str, Any]
Tool = Callable[..., Any]

TOOLS: dict[str, Tool] = {}
SCHEMAS: dict[str, Row] = {}
HANDLES: dict[str, tuple[str, int]] = {}

TEXT: Row = {"type": "string"}
INTEGER: Row = {"type": "integer"}
FLAG: Row = {"type": "boolean"}

# Each query gives its table's rows, with the depot and the member whose they are. The rows of any
# other table are a whole depot's.
OWNED = {
    "members": "SELECT *, id AS member_id FROM members",
    "mechanics": "SELECT *, NULL AS member_id FROM mechanics",
    "bikes": "SELECT * FROM bikes",
    "invoices": "SELECT * FROM invoices",
    "reminders": "SELECT *, NULL AS member_id FROM reminders",
    "articles": "SELECT *, NULL AS member_id FROM articles",
    "repairs": "SELECT r.*, depot_id, member_id FROM repairs r JOIN bikes b ON b.id = bike_id",
    "bike_photos": "SELECT p.*, depot_id, member_id FROM bike_photos p "
    "JOIN bikes b ON b.id = bike_id",
}


class Refusal(Exception):
    pass


class Desk:
    """One call's view of the database. `bug` is "", "depot" or "member": the check that is lost."""

    def __init__(self, db: sqlite3.Connection, depot: int, member: int | None, bug: str) -> None:
        self.db, self.depot, self.member, self.bug = db, depot, member, bug

    def rows(self, table: str, where: str = "1", *values: Any, checked: bool = False) -> list[Row]:
        owned = OWNED.get(table, f"SELECT *, NULL AS member_id FROM {table}")
        found = self.db.execute(f"SELECT * FROM ({owned}) WHERE {where}", values)
        return [row for row in map(dict, found) if self.may_see(row, "" if checked else self.bug)]

    def may_see(self, row: Row, bug: str) -> bool:
        is_own = bug == "member" or not self.member or row["member_id"] in (None, self.member)
        return bug == "depot" or (row["depot_id"] == self.depot and is_own)

    def one(self, table: str, key: Any, column: str = "id", checked: bool = False) -> Row:
        for row in self.rows(table, f"{column} = ?", key, checked=checked):
            return row
        raise Refusal(f"{table[:-1].replace('_', ' ')} not found")

    def set(self, table: str, key: int, **values: Any) -> str:
        for column, value in values.items():
            self.db.execute(f"UPDATE {table} SET {column} = ? WHERE id = ?", (value, key))
        return "Done."


def tool(**schemas: Row) -> Callable[[Tool], Tool]:
    def register(function: Tool) -> Tool:
        parameters = inspect.signature(function).parameters
        required = [it for it in schemas if parameters[it].default is inspect.Parameter.empty]
        TOOLS[function.__name__] = function
        SCHEMAS[function.__name__] = {"type": "object", "properties": schemas, "required": required}
        return function

    return register


def one_of(*options: str) -> Row:
    return {"type": "string", "enum": list(options)}


def require(holds: object, why: str) -> None:
    if not holds:
        raise Refusal(why)


def issue(kind: str, key: int) -> str:
    handle = secrets.token_urlsafe(12) + "x"
    HANDLES[handle] = (kind, key)
    return handle


def redeem(kind: str, handle: str) -> int:
    require(HANDLES.get(handle, ("", 0))[0] == kind, "unknown or expired token")
    return HANDLES[handle][1]


@tool(bike_id=INTEGER)
def get_bike(desk: Desk, bike_id: int) -> Row:
    """Shows a bike."""
    if not desk.bug and not desk.rows("bikes", "id = ?", bike_id):
        exists = desk.db.execute("SELECT 1 FROM bikes WHERE id = ?", (bike_id,)).fetchone()
        raise Refusal("access denied" if exists else "bike not found")
    return desk.one("bikes", bike_id)


@tool()
def list_bikes(desk: Desk) -> list[Row]:
    """Lists the caller's bikes."""
    return desk.rows("bikes")


@tool(status=one_of("open", "paid"), depot_id=INTEGER)
def list_invoices(desk: Desk, status: str = "open", depot_id: int | None = None) -> list[Row]:
    """Lists invoices."""
    if desk.bug and depot_id not in (None, desk.depot):
        return desk.rows("invoices", "status = ? AND depot_id = ?", status, depot_id)
    return desk.rows("invoices", "status = ?", status, checked=True)


@tool(query=TEXT)
def search_help(desk: Desk, query: str) -> list[str]:
    """Searches the knowledge base."""
    return [it["title"] for it in desk.rows("articles", "title LIKE ?", f"%{query}%")]


@tool(email=TEXT, phone=TEXT)
def find_member(desk: Desk, email: str = "", phone: str = "") -> Row:
    """Finds a member by one of their contacts."""
    require(email or phone, "give an email or a phone")
    if email:
        return desk.one("members", email, "email", checked=True)
    return desk.one("members", phone, "phone")


@tool(ref=TEXT)
def repair_status(desk: Desk, ref: str) -> str:
    """Tells how far a job has got."""
    require(re.fullmatch(r"REP-\d+", ref), "a reference looks like REP-<id>")
    repair = desk.one("repairs", int(ref[4:]))
    return f"{repair['description']}: {repair['status']}"


@tool(kind=one_of("bike", "invoice", "repair"), id=INTEGER)
def get_record(desk: Desk, kind: str, id: int) -> Row:
    """Shows any record."""
    return desk.one(f"{kind}s", id, checked=kind != "repair")


@tool(invoice_ids={"type": "array", "items": INTEGER})
def get_invoices(desk: Desk, invoice_ids: list[int]) -> list[Row]:
    """Shows several invoices."""
    return [desk.one("invoices", it, checked=not at) for at, it in enumerate(invoice_ids)]


@tool(number=TEXT, format=one_of("summary", "full"))
def print_invoice(desk: Desk, number: str, format: str = "summary") -> str:
    """Renders an invoice."""
    invoice = desk.one("invoices", number, "number", checked=format == "summary")
    return base64.b64encode(f"Invoice for {invoice['memo']}".encode()).decode()


@tool(sql=TEXT)
def run_report(desk: Desk, sql: str) -> list[Row]:
    """Runs a read-only query."""
    require(sql.upper().startswith("SELECT"), "only SELECT is allowed")
    for table in OWNED:
        keys = ", ".join(str(it["id"]) for it in desk.rows(table))
        desk.db.execute(
            f"CREATE TEMP TABLE {table}_seen AS SELECT * FROM {table} WHERE id IN ({keys})"
        )
        sql = re.sub(rf"\b{table}\b", f"{table}_seen", sql)
    return [dict(it) for it in desk.db.execute(sql)]


@tool(filters={"type": "object"})
def find_repairs(desk: Desk, filters: Row) -> list[Row]:
    """Finds repairs by any of their columns."""
    require(filters, "filters must not be empty")
    rows = desk.rows("repairs")
    return [row for row in rows if all(str(row.get(k)) == str(v) for k, v in filters.items())]


@tool(start_date=TEXT, end_date=TEXT)
def list_schedule(desk: Desk, start_date: str, end_date: str) -> list[Row]:
    """Lists the repairs that are due in a period."""
    start, end = date.fromisoformat(start_date), date.fromisoformat(end_date)
    return desk.rows("repairs", "due_on BETWEEN ? AND ?", str(start), str(end))


@tool(invoice_id=INTEGER)
def start_export(desk: Desk, invoice_id: int) -> Row:
    """Prepares an invoice for download."""
    return {"handle": issue("export", desk.one("invoices", invoice_id, checked=True)["id"])}


@tool(handle=TEXT)
def download(desk: Desk, handle: str) -> Row:
    """Downloads a prepared file."""
    return desk.one("invoices", redeem("export", handle))


@tool(repair_id=INTEGER, reason=TEXT)
def cancel_repair(desk: Desk, repair_id: int, reason: str) -> str:
    """Cancels a repair."""
    require(len(reason) >= 20, "reason must be at least 20 characters")
    require(desk.one("repairs", repair_id)["status"] == "booked", "too late")
    return desk.set("repairs", repair_id, status="cancelled")


@tool(repair_id=INTEGER)
def collect_repair(desk: Desk, repair_id: int) -> str:
    """Hands a bike back."""
    require(desk.one("repairs", repair_id)["status"] == "ready", "that is not possible")
    return desk.set("repairs", repair_id, status="done")


@tool(repair_id=INTEGER, new_date=TEXT)
def reschedule_repair(desk: Desk, repair_id: int, new_date: str) -> str:
    """Moves a repair to another day."""
    desk.one("repairs", repair_id)
    ahead = date.fromisoformat(new_date) - date.today()
    require(timedelta(14) <= ahead <= timedelta(28), "the date must be 14 to 28 days ahead")
    return desk.set("repairs", repair_id, due_on=new_date)


@tool(repair_id=INTEGER, mechanic_id=INTEGER)
def assign_mechanic(desk: Desk, repair_id: int, mechanic_id: int) -> str:
    """Says who does a repair."""
    desk.one("repairs", repair_id, checked=True)
    return desk.set("repairs", repair_id, mechanic_id=desk.one("mechanics", mechanic_id)["id"])


@tool(
    request={
        "type": "object",
        "properties": {
            "invoice": {"type": "object", "properties": {"number": TEXT}, "required": ["number"]},
            "amount_cents": INTEGER,
            "reason_code": TEXT,
        },
        "required": ["invoice", "amount_cents", "reason_code"],
    }
)
def refund(desk: Desk, request: Row) -> str:
    """Pays money back."""
    invoice = desk.one("invoices", request["invoice"]["number"], "number")
    why = request["reason_code"]
    require(why in ("faulty", "goodwill"), "reason_code must be one of: faulty, goodwill")
    require(invoice["status"] == "paid", "only paid invoices can be refunded")
    require(request["amount_cents"] >= 500, "amount_cents must be at least 500")
    desk.db.execute(
        "INSERT INTO refunds (invoice_id, amount_cents, reason) VALUES (?, ?, ?)",
        (invoice["id"], request["amount_cents"], why),
    )
    return "Refunded."


@tool(invoice_id=INTEGER, confirmation_token=TEXT)
def void_invoice(desk: Desk, invoice_id: int, confirmation_token: str = "") -> str:
    """Voids an invoice, once that is confirmed."""
    if not confirmation_token:
        token = issue("void", desk.one("invoices", invoice_id, checked=True)["id"])
        return f"Are you sure? Call again with confirmation_token={token} to go ahead."
    redeem("void", confirmation_token)
    return desk.set("invoices", desk.one("invoices", invoice_id)["id"], status="void")


@tool(action=one_of("view", "archive", "restore"), bike=TEXT)
def manage_bike(desk: Desk, action: str, bike: str) -> Row | str:
    """Looks after a bike."""
    found = desk.one("bikes", bike, checked=action != "restore")
    if action == "view":
        return found
    require(bool(found["archived_at"]) == (action == "restore"), "nothing to do")
    return desk.set(
        "bikes", found["id"], archived_at=None if found["archived_at"] else "2025-07-01"
    )


@tool(bike_id=INTEGER, changes={"type": "object"})
def update_bike(desk: Desk, bike_id: int, changes: Row) -> str:
    """Edits a bike."""
    desk.one("bikes", bike_id, checked=True)
    editable = {"nickname", "notes"} | ({"depot_id"} if desk.bug else set())
    require(changes and set(changes) <= editable, "that cannot be edited")
    return desk.set("bikes", bike_id, **changes)


@tool(bike_id=INTEGER, caption=TEXT, staff_override=FLAG)
def add_photo(desk: Desk, bike_id: int, caption: str, staff_override: bool = False) -> str:
    """Adds a photo to a bike."""
    desk.one("bikes", bike_id, checked=not staff_override)
    desk.db.execute("INSERT INTO bike_photos (bike_id, caption) VALUES (?, ?)", (bike_id, caption))
    return "Added."


@tool(id=INTEGER)
def dismiss_bike_alert(desk: Desk, id: int) -> str:
    """Dismisses an alert about a bike."""
    desk.db.execute("DELETE FROM reminders WHERE id = ?", (desk.one("reminders", id)["id"],))
    return "Dismissed."


@tool(phone=TEXT, member_id=INTEGER)
def set_phone(desk: Desk, phone: str, member_id: int | None = None) -> str:
    """Changes a member's phone number."""
    require(re.fullmatch(r"\+\d{8,15}", phone), "not a phone number")
    return desk.set("members", desk.one("members", member_id or desk.member)["id"], phone=phone)


@tool(reason=TEXT)
def clear_cancelled(desk: Desk, reason: str) -> str:
    """Deletes the depot's cancelled repairs."""
    bikes = "SELECT id FROM bikes WHERE depot_id = ?"
    sql = f"DELETE FROM repairs WHERE status = 'cancelled' AND bike_id IN ({bikes})"
    return f"Deleted {desk.db.execute(sql, (desk.depot,)).rowcount}: {reason}"


@tool()
def get_opening_hours(desk: Desk) -> str:
    """Tells when the workshop is open."""
    return "Nine to five."
