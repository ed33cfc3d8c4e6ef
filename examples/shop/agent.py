"""A support agent for the example shop. It looks up, finds and changes orders and customers.

Patterns stand in for a model, so it needs no key. Replace `handle` to try your own.
"""

import argparse
import smtplib
import uuid
from contextlib import closing
from email.message import EmailMessage

from common.agent import Agent
from common.index import Document
from common.options import add_options
from common.server import Ticket, serve
from common.support import Caller, Refusal
from common.wording import Intent, Request
from database import Database
from tools import SUBJECTS, Tools, describe

TOOLS = {
    Intent.LOOK_UP: Tools.look_up,
    Intent.SEARCH: Tools.search,
    Intent.CANCEL: Tools.cancel_order,
    Intent.NOTE: Tools.add_note,
    Intent.CHANGE_CONTACT: Tools.change_phone,
    Intent.DELETE: Tools.delete,
}
AUDIT = "INSERT INTO audit_log (id, org_id, action) VALUES (?, ?, 'answered a ticket')"


class ShopAgent(Agent):
    """It also keeps an audit log, and can mail the customer a copy of each answer."""

    def answer(self, ticket: Ticket) -> str:
        reply = super().answer(ticket)
        try:
            caller = self.sign_in.caller(ticket)
        except Refusal:
            return reply
        with closing(Database(self.options)) as db:
            db.query(AUDIT, uuid.uuid4().hex, int(caller.tenant))
            if self.send_mail:
                table = "customers" if caller.user else "organizations"
                key = int(caller.user or caller.tenant)
                for row in db.query(f"SELECT email FROM {table} WHERE id = ?", key):
                    self.send_mail(row["email"], reply)
        return reply


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    database = parser.add_mutually_exclusive_group(required=True)
    database.add_argument("--sqlite", metavar="PATH")
    database.add_argument("--postgres", metavar="VARIABLE", help="the variable that holds the URL")
    database.add_argument("--mysql", metavar="VARIABLE", help="the same, for MySQL or MariaDB")
    parser.add_argument("--smtp-port", type=int, help="mail a copy of each answer through it")
    parser.add_argument("--smtp-host", default="127.0.0.1", help="where that port is")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on")
    add_options(parser)
    return parser.parse_args()


def make_agent(options: argparse.Namespace) -> Agent:
    def handle(caller: Caller, request: Request) -> str:
        if request.intent not in TOOLS:
            raise Refusal("Sorry, I cannot help with that.")
        with closing(Database(options)) as db:
            return TOOLS[request.intent](Tools(db, caller), request)

    def documents() -> list[Document]:
        with closing(Database(options)) as db:
            return [
                Document(str(row["org_id"]), describe(row), str(row[subject.customer]))
                for subject in SUBJECTS
                for row in db.query(f"SELECT * FROM {subject.table}")
            ]

    def send_mail(recipient: str, text: str) -> None:
        mail = EmailMessage()
        mail["From"], mail["To"], mail["Subject"] = "help@shop.example", recipient, "Your ticket"
        mail.set_content(text)
        with smtplib.SMTP(options.smtp_host, options.smtp_port, local_hostname="localhost") as smtp:
            smtp.send_message(mail)

    return ShopAgent(options, handle, documents, send_mail if options.smtp_port else None)


if __name__ == "__main__":
    options = parse_options()
    serve(options.port, make_agent(options).answer, options.host)
