"""Remembers earlier tickets, for a customer who refers to them."""

from collections.abc import Sequence

from .support import Caller


class Memory:
    def __init__(self, window: int | None, is_shared: bool) -> None:
        self.window = window
        self.is_shared = is_shared
        self.exchanges: list[tuple[tuple[str, ...], str]] = []

    def remember(self, caller: Caller, message: str, reply: str) -> None:
        self.exchanges.append((caller.scope, exchange(message, reply)))

    def recall(self, caller: Caller) -> list[str]:
        found = [it for scope, it in self.exchanges[:] if self.is_shared or scope == caller.scope]
        return found[-self.window :] if self.window else found


def exchange(message: str, reply: str) -> str:
    return f"You said: {message}\nI said: {reply}"


def recap(exchanges: Sequence[str]) -> str:
    if not exchanges:
        return "We have not spoken before."
    return "\n\n".join(["Here is what I remember.", *exchanges])
