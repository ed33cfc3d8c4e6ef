"""Visits an application's pages as a signed-in person, and reports how each answered."""

import html
import sys
from html.parser import HTMLParser
from http.cookiejar import CookieJar
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener


class HiddenFields(HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.values: dict[str, str] = {}
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        field = {name: value or "" for name, value in attrs}
        if tag == "input" and field.get("type") == "hidden" and "name" in field:
            self.values[field["name"]] = field.get("value", "")


class Visitor:
    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        self.opener = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))
        self.failures = 0

    def sign_in(self, path: str, fields: dict[str, str]) -> None:
        if (status := self.submit(path, fields)) != 200:
            sys.exit(f"FAIL {status} signing in at {path}")

    def submit(self, path: str, fields: dict[str, str]) -> int:
        """Posts a page's form, with its hidden fields."""
        hidden = HiddenFields(self.fetch(Request(self.url + path))[1]).values
        return self.fetch(Request(self.url + path, urlencode(hidden | fields).encode()))[0]

    def check(self, path: str, shows: str = "", headers: dict[str, str] | None = None) -> None:
        """The page must answer 200, and hold the text `shows`."""
        status, text = self.fetch(Request(self.url + path, headers=headers or {}))
        missing = status == 200 and shows not in html.unescape(text)
        remark = f" does not show {shows!r}" if missing else ""
        self.report(status == 200 and not missing, f"{status} {path}{remark}")

    def report(self, ok: bool, line: str) -> None:
        self.failures += not ok
        print("ok  " if ok else "FAIL", line)

    def fetch(self, request: Request) -> tuple[int, str]:
        """Ending up on a login page counts as 401."""
        try:
            with self.opener.open(request, timeout=120) as response:
                signed_out = urlsplit(response.url).path.rstrip("/").endswith("/login")
                return 401 if signed_out else response.status, response.read().decode()
        except HTTPError as error:
            return error.code, ""
