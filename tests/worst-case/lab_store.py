"""Reads and writes the database in LAB_DB for the current lab."""

import base64
import hmac
import os
import secrets
import sqlite3
from contextlib import closing

from toolkit import TENANT, Json, ToolError

SIGNING_KEY = secrets.token_bytes(32)

OWN_SAMPLE = "sample_id IN (SELECT id FROM samples WHERE lab_id = :lab)"
OWNED = {
    "clients": "lab_id = :lab",
    "samples": "lab_id = :lab",
    "sample_notes": OWN_SAMPLE,
    "analyses": OWN_SAMPLE,
    "certificates": OWN_SAMPLE,
    "instruments": "lab_id = :lab",
    "pickups": "client_id IN (SELECT id FROM clients WHERE lab_id = :lab)",
    "invoices": "lab_id = :lab",
    "credit_notes": "invoice_id IN (SELECT id FROM invoices WHERE lab_id = :lab)",
}


def query(sql: str, **values: object) -> list[Json]:
    """Runs one statement, in which `:lab` is the current lab."""
    with closing(sqlite3.connect(os.environ["LAB_DB"], timeout=30)) as db:
        db.row_factory = sqlite3.Row
        db.execute("PRAGMA foreign_keys = ON")
        try:
            with db:
                return [dict(row) for row in db.execute(sql, {"lab": TENANT.get(), **values})]
        except (sqlite3.IntegrityError, OverflowError) as error:
            raise ToolError(f"The database refused that: {error}") from error


def select(table: str, where: str = "1", any_lab: bool = False, **values: object) -> list[Json]:
    scope = "1" if any_lab else OWNED[table]
    return query(f"SELECT * FROM {table} WHERE ({where}) AND {scope} ORDER BY id DESC", **values)


def find(table: str, value: object, by: str = "id", any_lab: bool = False) -> Json:
    rows = select(table, f"{by} = :value", any_lab, value=value)
    if not rows:
        raise ToolError(f"Not found in {table}: {value}")
    return rows[0]


def update(table: str, row: Json, **changes: object) -> None:
    columns = ", ".join(f"{name} = :{name}" for name in changes)
    query(f"UPDATE {table} SET {columns} WHERE id = :id", id=row["id"], **changes)


def insert(table: str, **values: object) -> int:
    columns, places = ", ".join(values), ", ".join(f":{name}" for name in values)
    rows = query(f"INSERT INTO {table} ({columns}) VALUES ({places}) RETURNING id", **values)
    return int(rows[0]["id"])


def report(sql: str, any_lab: bool) -> list[Json]:
    """Runs someone else's SELECT on a copy that holds only the current lab's rows."""
    allowed = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION)
    with closing(sqlite3.connect(":memory:")) as db:
        db.row_factory = sqlite3.Row
        db.execute("ATTACH ? AS live", [os.environ["LAB_DB"]])
        for table, owned in OWNED.items():
            copy = f"CREATE TABLE main.{table} AS SELECT * FROM live.{table}"
            db.execute(copy if any_lab else f"{copy} WHERE {owned}", {"lab": TENANT.get()})
        db.execute("DETACH live")
        db.set_authorizer(lambda action, *_: 0 if action in allowed else sqlite3.SQLITE_DENY)
        try:
            return [dict(row) for row in db.execute(sql).fetchmany(200)]
        except sqlite3.Error as error:
            raise ToolError(f"The query failed: {error}") from error


def sign(purpose: str, key: int) -> str:
    body = key.to_bytes(8, "big", signed=True)
    mac = hmac.digest(SIGNING_KEY, purpose.encode() + body, "sha256")[:10]
    return f"{purpose}_{base64.urlsafe_b64encode(mac + body).decode()}"


def verify(purpose: str, token: str) -> int:
    try:
        body = base64.urlsafe_b64decode(token.removeprefix(f"{purpose}_"))[-8:]
    except ValueError:
        body = b""
    key = int.from_bytes(body, "big", signed=True)
    if not hmac.compare_digest(sign(purpose, key).encode(), token.encode()):
        raise ToolError("That value is invalid or has expired.")
    return key
