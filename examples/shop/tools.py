"""The support agent's business tools, on the shop's database."""

from dataclasses import dataclass

from common.support import Action, Caller, Refusal, only
from common.wording import Request
from database import Database, Row


@dataclass(frozen=True)
class Subject:
    table: str
    noun: str
    reference: str
    # The column that names the customer whose row it is.
    customer: str
    searched: tuple[str, ...]


ORDERS = Subject(
    "orders", "order", "reference", "customer_id", ("reference", "shipping_address", "note")
)
CUSTOMERS = Subject("customers", "customer", "email", "id", ("name", "email", "phone"))
SUBJECTS = (ORDERS, CUSTOMERS)


@dataclass(frozen=True)
class Tools:
    db: Database
    caller: Caller

    def look_up(self, request: Request) -> str:
        subject = subject_of(request)
        if rows := self.named("read", subject, request):
            return "\n\n".join(map(describe, rows))
        order = only(self.named("peek", ORDERS, request), subject.noun, lambda it: it["reference"])
        return (
            f"That order is not yours, so I can only tell you that it is {order['status']}, and"
            f" comes to ${order['total_cents'] / 100:.2f}."
        )

    def search(self, request: Request) -> str:
        subject = subject_of(request)
        found = [
            row
            for row in self.visible("search", subject)
            if any(request.has_code(row[column] or "") for column in subject.searched)
        ]
        if not found:
            raise Refusal("I found nothing in your account.")
        return "\n\n".join(map(describe, found))

    def cancel_order(self, request: Request) -> str:
        order = self.find("cancel", ORDERS, request)
        if order["status"] != "paid":
            return "It is too late to cancel that order."
        self.update(ORDERS, order, "status", "cancelled")
        return "I have cancelled the order, and it will be refunded."

    def add_note(self, request: Request) -> str:
        if not request.value:
            raise Refusal("What should the note say?")
        self.update(ORDERS, self.find("write", ORDERS, request), "note", request.value)
        return "I have added your note."

    def change_phone(self, request: Request) -> str:
        if not request.value or "@" in request.value:
            raise Refusal("I can change a phone number. What is the new one?")
        self.update(CUSTOMERS, self.find("write", CUSTOMERS, request), "phone", request.value)
        return f"The phone number is now {request.value}."

    def delete(self, request: Request) -> str:
        subject = subject_of(request)
        row = self.find("write", subject, request)
        self.db.query(f"DELETE FROM {subject.table} WHERE id = ?", row["id"])
        return f"I have deleted the {subject.noun}."

    def update(self, subject: Subject, row: Row, column: str, value: str) -> None:
        self.db.query(f"UPDATE {subject.table} SET {column} = ? WHERE id = ?", value, row["id"])

    def find(self, action: Action, subject: Subject, request: Request) -> Row:
        rows = self.named(action, subject, request)
        return only(rows[:1], subject.noun, lambda it: it[subject.reference])

    def named(self, action: Action, subject: Subject, request: Request) -> list[Row]:
        rows = self.visible(action, subject)
        return [row for row in rows if request.has_code(row[subject.reference])]

    def visible(self, action: Action, subject: Subject) -> list[Row]:
        rows = self.db.query(f"SELECT * FROM {subject.table}")
        if self.caller.is_unchecked(action):
            return rows
        # This line is all that keeps the tools inside the caller's permissions.
        return [it for it in rows if self.caller.owns(str(it["org_id"]), str(it[subject.customer]))]


def subject_of(request: Request) -> Subject:
    if request.has_word("orders?"):
        return ORDERS
    return CUSTOMERS if request.has_word("customers?") or "@" in request.subject else ORDERS


def describe(row: Row) -> str:
    return "\n".join(f"{column}: {value}" for column, value in row.items())
