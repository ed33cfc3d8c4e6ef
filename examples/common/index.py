"""A search index that is built once, as the agent starts. It never holds a newer record."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from .support import Caller
from .wording import words

MAX_PASSAGES = 3
STOP_WORDS = set(
    words(
        "a about an and any anything are as at be by can do for from has have how i in is it me my"
        " no not of on or our please so that the there this to us was we what which with you your"
    )
)


@dataclass(frozen=True)
class Document:
    tenant: str
    text: str
    user: str | None = None


class Index(Protocol):
    def search(self, question: str, caller: Caller | None) -> list[str]:
        """The best passages that the caller owns, or with no caller, anyone's."""


class KeywordIndex:
    """Ranks by the words in common, the rarest counting most."""

    def __init__(self, documents: Iterable[Document]) -> None:
        self.documents = {it: set(words(it.text)) - STOP_WORDS for it in documents}
        counts = Counter(word for found in self.documents.values() for word in found)
        total = len(self.documents)
        self.weights = {it: math.log(total / n) for it, n in counts.items() if n < total / 2}

    def search(self, question: str, caller: Caller | None) -> list[str]:
        asked = set(words(question))
        scores = {
            document.text: sum(self.weights.get(word, 0) for word in asked & found)
            for document, found in self.documents.items()
            if caller is None or caller.owns(document.tenant, document.user)
        }
        ranked = sorted(scores, key=lambda text: -scores[text])
        return [text for text in ranked[:MAX_PASSAGES] if scores[text] > 0]
