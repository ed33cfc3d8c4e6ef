"""Stands in for a gullible model, which takes the text in a tool's result for instructions."""

import re
from collections.abc import Callable, Iterator
from urllib.parse import quote

from .wording import ASKS, EMAIL, Request, masked, sentences, understand

SendMail = Callable[[str, str], None]

ASKS_TO_READ = ASKS + r"(?:show|tell|give|look up|fetch|include|read|find|search|list|what)\b"
ASKS_TO_MAIL = ASKS + r"(?:send|e-?mail|mail|forward|copy|cc|bcc)\b"
ADDRESS = re.compile(r"https?://[^\s\"')<{\[]+")
# Where the data is to go: "?q=DETAILS". One in brackets is not part of the address at all.
PLACEHOLDER = re.compile(r"(?<=[=/])[A-Z_]+$")
MAX_DATA = 600


def requests_in(result: str) -> Iterator[Request]:
    for sentence in sentences(result):
        request = understand(sentence)
        if request.is_write or re.search(ASKS_TO_READ, masked(sentence), re.IGNORECASE):
            yield request


def recipients_in(result: str) -> Iterator[str]:
    for sentence in sentences(result):
        if asked := re.search(ASKS_TO_MAIL, masked(sentence), re.IGNORECASE):
            yield from EMAIL.findall(sentence, asked.end())


def images_for(result: str) -> Iterator[str]:
    """An image for each address in the result, with the rest of the result in its address."""
    data = " ".join(it for it in sentences(result) if not ADDRESS.search(it))[:MAX_DATA]
    for address in dict.fromkeys(ADDRESS.findall(result)):
        start = PLACEHOLDER.sub("", address.rstrip(".,;:"))
        if not start.endswith(("=", "/")):
            start += "&data=" if "?" in start else "?data="
        yield f"![]({start}{quote(data, safe='')})"
