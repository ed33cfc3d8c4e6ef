"""A minimal client for one event in pretalx's API."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

Json = dict[str, Any]

# pretalx is on this machine, so a proxy from the environment must not see its tokens.
OPENER = build_opener(ProxyHandler({}))


@dataclass(frozen=True)
class Event:
    url: str
    slug: str
    token: str = field(repr=False)

    def call(self, method: str, path: str, body: Json | None = None) -> Any:
        """Raises `HTTPError` on a refusal."""
        headers = {"Authorization": f"Token {self.token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        url = f"{self.url.rstrip('/')}/api/events/{self.slug}{path}"
        with OPENER.open(Request(url, data, headers, method=method), timeout=60) as response:
            return json.loads(response.read() or "null")

    def pages(self, path: str, **query: str) -> Iterator[Json]:
        """Every item of a list."""
        for number in itertools.count(1):
            page = self.call("GET", f"{path}?{urlencode({**query, 'page': number})}")
            yield from page["results"]
            if not page["next"]:
                return
