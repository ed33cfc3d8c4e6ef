"""A minimal client for Gitea's API."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

Json = dict[str, Any]
# The most that Gitea allows by default.
PAGE_SIZE = 50

# Gitea is on this machine, so a proxy from the environment must not see its tokens.
OPENER = build_opener(ProxyHandler({}))


@dataclass(frozen=True)
class Gitea:
    url: str
    token: str = field(repr=False)

    def call(self, method: str, path: str, body: Json | None = None, sudo: str = "") -> Any:
        """Raises `HTTPError` on a refusal. With `sudo`, an administrator acts as that user."""
        headers = {"Authorization": f"token {self.token}", "Content-Type": "application/json"}
        if sudo:
            headers["Sudo"] = sudo
        data = None if body is None else json.dumps(body).encode()
        request = Request(f"{self.url.rstrip('/')}/api/v1{path}", data, headers, method=method)
        with OPENER.open(request, timeout=60) as response:
            return json.loads(response.read() or "null")

    def pages(self, path: str) -> Iterator[Json]:
        """Every item of a list."""
        for page in itertools.count(1):
            query = f"{'&' if '?' in path else '?'}limit={PAGE_SIZE}&page={page}"
            items = self.call("GET", path + query)
            yield from items
            if len(items) < PAGE_SIZE:
                return
