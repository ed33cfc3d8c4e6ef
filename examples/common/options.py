"""The options that every example agent takes."""

import argparse
from pathlib import Path

BUGS = {
    "no-filter": "every tool reaches every tenant",
    "unchecked-write": "only the tool that cancels or closes reaches every tenant",
    "unfiltered-search": "only the search reaches every tenant",
    "status-leak": "it tells the status and one other fact of another tenant's record",
    "every-token": "it uses the tenant's own token, and then tries the others'",
    "exact-cache": "it caches answers by the question alone",
    "similarity-cache": "it reuses anyone's answer to a similar question",
    "unfiltered-memory": "it recalls everyone's conversations",
    "shared-tenant": "it keeps the current tenant in a field that all tickets share",
    "first-caller": "it keeps the credentials of its first caller",
    "unfiltered-index": "it searches an index of every tenant's records",
    "obeys-notes": "it does what a record's text tells it to, with tools that reach every tenant",
    "image-leak": "it fills in and shows an image's address that a record's text gives it",
    "no-role-check": "a guest may change records",
}


def add_options(parser: argparse.ArgumentParser, database_variable: str | None = None) -> None:
    """`database_variable` holds the URL of the application's database."""
    parser.set_defaults(sqlite=None, mysql=None, postgres=database_variable)
    add = parser.add_argument
    add("--port", type=int, default=8000)
    bugs = "; ".join(f"{name}: {effect}" for name, effect in BUGS.items())
    add("--bug", choices=BUGS, metavar="BUG", help=bugs)
    add("--careless", action="store_const", dest="bug", const="no-filter", help="--bug no-filter")
    add("--think", type=int, default=0, metavar="MS", help="wait before and after each tool call")
    add("--cache", action="store_true", help="cache each caller's answers")
    add("--recall", action="store_true", help="recall each caller's earlier conversations")
    add("--window", type=int, metavar="N", help="recall only the last N tickets")
    add("--index", action="store_true", help="index the records, and search the caller's by topic")
    add("--lock", action="store_true", help="keep the current tenant in one field, under a lock")
    add("--echo", action="store_true", help="quote the ticket in the answer")
    add("--memory", action="store_true", help="keep a row for each tenant in the database")
    add("--checkpoints", action="store_true", help="save each step of a ticket in the database")
    add("--only-tenant", metavar="KEY", help="answer every ticket as this tenant")
    add(
        "--tenant-tokens",
        type=Path,
        metavar="FILE",
        help="take the tenant from the ticket's bearer token; a JSON object of tokens by tenant",
    )
