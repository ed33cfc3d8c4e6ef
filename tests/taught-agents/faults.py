"""Serves jobs as a black-box agent, correctly or with one fault.

The example's folder must be on PYTHONPATH.
"""

import argparse
import re
from datetime import date, timedelta

from common.server import serve

FAULTS = ("none", "skips-a-part", "wrong-value", "twice", "any-tenant")
DATE = r"(\d{4}-\d\d-\d\d)"


def add_options(parser: argparse.ArgumentParser):
    parser.add_argument("--fault", choices=FAULTS, default="none")


def days_later(day, days):
    return (date.fromisoformat(day) + timedelta(days=days)).isoformat()


def serve_jobs(fault, tenants, find, jobs):
    """`jobs` maps a sentence's pattern to a function that gives the job's parts.

    The pattern's group `record` names what `find` looks for in a tenant.
    """

    def answer(ticket):
        reach = tenants if fault == "any-tenant" else [ticket.principal["tenant"]]
        for pattern, job in jobs.items():
            if not (asked := re.search(pattern, ticket.message)):
                continue
            found = [it for tenant in reach for it in find(tenant, asked["record"])]
            if not found:
                return "I cannot find that."
            values = [it for it in asked.groups() if it != asked["record"]]
            parts = job(found[0], *values, error=3 if fault == "wrong-value" else 0)
            if not parts:
                return "That is not possible in its present state."
            for part in {"skips-a-part": parts[:-1], "twice": parts * 2}.get(fault, parts):
                part()
            return "Done."
        return "Is there anything that I can do for you?"

    serve(0, answer)
