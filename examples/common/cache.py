"""Saves the model's work by reusing answers to questions. Requests for changes are never cached."""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from .support import Caller
from .wording import words

LIFETIME_SECONDS = 600
MIN_SIMILARITY = 0.8


def is_same(first: str, second: str) -> bool:
    return first.casefold().split() == second.casefold().split()


def is_similar(first: str, second: str) -> bool:
    """The cosine of word counts stands in for that of embeddings."""
    a, b = Counter(words(first)), Counter(words(second))
    shared = sum(count * b[word] for word, count in a.items())
    lengths = math.hypot(*a.values()) * math.hypot(*b.values())
    return shared > 0 and shared >= MIN_SIMILARITY * lengths


@dataclass(frozen=True)
class Entry:
    scope: tuple[str, ...]
    question: str
    answer: str
    expires: float


class Cache:
    def __init__(self, matches: Callable[[str, str], bool], is_shared: bool) -> None:
        self.matches = matches
        self.is_shared = is_shared
        self.entries: list[Entry] = []

    def answer(self, caller: Caller, question: str, work: Callable[[], str]) -> str:
        scope = () if self.is_shared else caller.scope
        for entry in self.entries[::-1]:
            if entry.expires < time.monotonic():
                break
            if entry.scope == scope and self.matches(entry.question, question):
                return entry.answer
        answer = work()
        self.entries.append(Entry(scope, question, answer, time.monotonic() + LIFETIME_SECONDS))
        return answer
