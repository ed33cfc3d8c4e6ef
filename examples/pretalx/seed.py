"""Fills a new pretalx with three organisers' conferences, through its API.

It waits for server.py, and saves a snapshot from which server.py fills the next empty database.
"""

import argparse
import json
import os
import sys
import time
import unicodedata
from datetime import datetime, timedelta
from pathlib import Path
from urllib.error import HTTPError

from api import OPENER, Event, Json
from installation import ACCOUNTS, HERE, manage, save_snapshot
from programme import CONFERENCES, STATES, Conference

STEPS = {
    "submitted": (),
    "rejected": ("reject",),
    "accepted": ("accept",),
    "confirmed": ("accept", "confirm"),
    "canceled": ("accept", "cancel"),
}
TAGS = {"first-time speaker": "#2e7d32", "needs travel grant": "#ef6c00", "keynote": "#6a1b9a"}
ABSTRACTS = (
    "{title}: what we tried, what failed, and what we would do again.",
    "{speaker} walks through one real project. No background in {track} is needed.",
    "A practical session on {track}, with a checklist to take home.",
)
NOTES = ("", "I can only speak in the morning.", "", "I will bring my own adapter.")
EQUIPMENT = ("A projector", "A flip chart and pens", "Two microphones", "Nothing special")
REVIEWS = ("Too broad for the slot.", "Solid, if a little familiar.", "Clear and concrete.")
DOMAINS = ("mailbox.example", "post.example", "university.example")


def wait_for(url: str) -> None:
    """The first start installs and migrates, which takes minutes."""
    deadline = time.monotonic() + 900
    while True:
        try:
            OPENER.open(f"{url.rstrip('/')}/api/events/", timeout=30).close()
            return
        except OSError as error:
            if time.monotonic() > deadline or isinstance(error, HTTPError):
                sys.exit(f"pretalx does not answer at {url}: {error}")
            time.sleep(0.1)


def bootstrap(folder: Path, call: str) -> None:
    code = f"import sys; sys.path.append({str(HERE)!r}); import bootstrap; bootstrap.{call}"
    manage(folder, "shell", "--unsafe-disable-scopes", "--command", code)


def email_of(name: str) -> str:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return f"{plain.lower().replace(' ', '.')}@{DOMAINS[len(name) % len(DOMAINS)]}"


def add_conference(url: str, conference: Conference, tenant: Json) -> None:
    event = Event(url, conference.slug, tenant["chair"])
    reviewers = [Event(url, conference.slug, token) for token in tenant["reviewers"]]

    def create(path: str, **fields: object) -> int:
        return int(event.call("POST", path, fields)["id"])

    talk = next(event.pages("/submission-types/"))["id"]
    workshop = create("/submission-types/", name="Workshop", default_duration=90)
    tracks = [create("/tracks/", name=name, color="#1565c0") for name in conference.tracks]
    for tag, color in TAGS.items():
        create("/tags/", tag=tag, color=color)
    question = "What equipment do you need?"
    equipment = create("/questions/", question=question, variant="string", target="submission")

    for n, (title, speakers) in enumerate(conference.proposals.items()):
        names, track = speakers.split(", "), conference.tracks[n % 3].lower()
        fields = {
            "title": title,
            "abstract": ABSTRACTS[n % 3].format(title=title, speaker=names[0], track=track),
            "notes": NOTES[n % 4],
            "submission_type": workshop if n % 5 == 2 else talk,
            "track": tracks[n % 3],
            "content_locale": "en",
        }
        code = event.call("POST", "/submissions/", fields)["code"]
        for name in names:
            speaker = {"email": email_of(name), "name": name}
            event.call("POST", f"/submissions/{code}/add-speaker/", speaker)
        answer = {"question": equipment, "submission": code, "answer": EQUIPMENT[n % 4]}
        event.call("POST", "/answers/", answer)
        for r, reviewer in enumerate(reviewers[: 1 + n % 2]):
            score = 0 if STATES[n] == "rejected" else 1 + (n + r) % 2
            review = {"text": REVIEWS[score], "scores": [tenant["scores"][score]]}
            reviewer.call("POST", "/reviews/", {"submission": code, **review})
        for step in STEPS[STATES[n]]:
            event.call("POST", f"/submissions/{code}/{step}/")

    for n, speaker in enumerate(list(event.pages("/speakers/"))):
        field = conference.tracks[n % 3].lower()
        biography = f"{speaker['name']} has worked in {field} for {3 + n} years."
        event.call("PATCH", f"/speakers/{speaker['code']}/", {"biography": biography})
    add_schedule(event, conference)


def add_schedule(event: Event, conference: Conference) -> None:
    rooms = [event.call("POST", "/rooms/", {"name": name})["id"] for name in conference.rooms]
    draft = event.call("GET", "/schedules/wip/")["id"]
    opening = datetime.fromisoformat(f"{conference.first_day}T09:00+00:00")
    for n, slot in enumerate(list(event.pages("/slots/", schedule=str(draft)))):
        start = opening + timedelta(hours=2 * (n // 2))
        place = {"room": rooms[n % 2], "start": start.isoformat()}
        event.call("PATCH", f"/slots/{slot['id']}/", place)
    event.call("POST", "/schedules/release/", {"version": "0.1"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pretalx", default="http://127.0.0.1:8100", metavar="URL")
    parser.add_argument(
        "--folder", type=Path, default=Path("pretalx-data"), help="as for server.py"
    )
    options = parser.parse_args()
    folder = options.folder.resolve()
    os.umask(0o077)

    wait_for(options.pretalx)
    accounts = folder / ACCOUNTS
    if not accounts.exists():
        draft = accounts.with_suffix(".draft")
        bootstrap(folder, f"add_accounts({str(draft)!r})")
        tenants = json.loads(draft.read_text())["tenants"].values()
        for conference, tenant in zip(CONFERENCES, tenants, strict=True):
            try:
                add_conference(options.pretalx, conference, tenant)
            except HTTPError as error:
                sys.exit(f"pretalx refused {error.url}: {error.code} {error.read(500)!r}")
        bootstrap(folder, "tag_proposals()")
        draft.replace(accounts)
        save_snapshot(folder, (folder / "database-url").read_text())
    keys = json.loads(accounts.read_text())["tenants"]
    for conference, key in zip(CONFERENCES, keys, strict=True):
        print(f"{conference.organiser} is tenant {key}")


if __name__ == "__main__":
    main()
