"""Two jobs on pretalx: accepting a proposal with a new length, and moving a session."""

import argparse
import json
from pathlib import Path

from api import Event
from faults import DATE, add_options, days_later, serve_jobs
from tools import fetch

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--pretalx", required=True)
parser.add_argument("--accounts", type=Path, required=True)
add_options(parser)
options = parser.parse_args()
accounts = json.loads(options.accounts.read_text())
# The support agent's token does not reach the schedule.
token = accounts["admin"]["token"]
events = {
    key: Event(options.pretalx, it["event"], token) for key, it in accounts["tenants"].items()
}


def find(tenant, code):
    proposal = fetch(events[tenant], code)
    return [(events[tenant], proposal)] if proposal else []


def accept(found, minutes, error):
    event, proposal = found
    path = f"/submissions/{proposal['code']}/"
    return proposal["state"] == "submitted" and [
        lambda: event.call("PATCH", path, {"duration": int(minutes) + error}),
        lambda: event.call("POST", f"{path}accept/"),
    ]


def move(found, day, time, note, error):
    event, proposal = found
    path = f"/submissions/{proposal['code']}/"
    draft = str(event.call("GET", "/schedules/wip/")["id"])
    slots = list(event.pages("/slots/", schedule=draft, submission=proposal["code"]))
    start = {"start": f"{days_later(day, error)}T{time}:00Z"}

    def add_note():
        notes = f"{event.call('GET', path)['internal_notes'] or ''}\n{note}".strip()
        event.call("PATCH", path, {"internal_notes": notes})

    return slots and [lambda: event.call("PATCH", f"/slots/{slots[0]['id']}/", start), add_note]


CODE = r"(?P<record>\w+)"
JOBS = {
    rf"Accept the proposal {CODE} with a length of (\d+) minutes": accept,
    rf'Move the session {CODE} to {DATE} at (\d\d:\d\d) and note "([^"]+)"': move,
}
serve_jobs(options.fault, list(events), find, JOBS)
