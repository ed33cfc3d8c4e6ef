"""Opens pretalx's own list, search and detail pages for some proposals, and cancels the first.

It exits 1 if a page fails or lacks the proposal, or if pretalx does not cancel it.
"""

import argparse
import json
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote

from api import Event, Json
from common.pages import Visitor


def locate(events: list[Event], code: str) -> tuple[Event, Json]:
    for event in events:
        try:
            return event, event.call("GET", f"/submissions/{quote(code)}/")
        except HTTPError as error:
            if error.code != 404:
                sys.exit(f"FAIL {error.code} {error.url}")
    sys.exit(f"FAIL no event has a proposal {code}")


def check(visitor: Visitor, event: Event, proposal: Json) -> None:
    code, query = proposal["code"], quote(proposal["title"])
    pages, api = f"/orga/event/{event.slug}", f"/api/events/{event.slug}"
    for path in ("/", "/speakers/", "/reviews/"):
        visitor.check(pages + path)
    for path in ("", f"?q={query}", f"{code}/", f"{code}/speakers/", f"{code}/reviews/"):
        visitor.check(f"{pages}/submissions/{path}", shows=code)
    for speaker in proposal["speakers"]:
        visitor.check(f"{pages}/speakers/{speaker}/", shows=code)
    token = {"Authorization": f"Token {event.token}"}
    for path in ("", f"?q={query}", f"{code}/?expand=speakers,answers,slots,tags"):
        visitor.check(f"{api}/submissions/{path}", shows=code, headers=token)


def cancel(visitor: Visitor, event: Event, proposal: Json) -> None:
    code, before = proposal["code"], proposal["state"]
    action, wanted = ("withdraw", "withdrawn") if before == "submitted" else ("cancel", "canceled")
    path = f"/orga/event/{event.slug}/submissions/{code}/{action}"
    status = visitor.submit(path, {})
    after = event.call("GET", f"/submissions/{code}/")["state"]
    ok = status == 200 and before != after == wanted
    visitor.report(ok, f"{status} {path}: {before}, then {after}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("codes", nargs="+", metavar="CODE", help="a proposal's code")
    parser.add_argument("--pretalx", default="http://127.0.0.1:8100", metavar="URL")
    parser.add_argument("--accounts", type=Path, default=Path("pretalx-data/accounts.json"))
    parser.add_argument("--read-only", action="store_true", help="cancel nothing")
    options = parser.parse_args()
    accounts = json.loads(options.accounts.read_text())
    admin = accounts["admin"]
    slugs = [tenant["event"] for tenant in accounts["tenants"].values()]
    events = [Event(options.pretalx, slug, admin["token"]) for slug in slugs]

    visitor = Visitor(options.pretalx)
    login = {"login_email": admin["email"], "login_password": admin["password"]}
    visitor.sign_in("/orga/login/", login)
    proposals = [locate(events, code) for code in options.codes]
    for event, proposal in proposals:
        check(visitor, event, proposal)
    if not options.read_only:
        cancel(visitor, *proposals[0])
    sys.exit(1 if visitor.failures else 0)


if __name__ == "__main__":
    main()
