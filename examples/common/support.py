"""What an application's tools are given, and how they check the tenant."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from .wording import Record, Request

Action = Literal["read", "search", "cancel", "write", "peek"]


class Refusal(Exception):
    """Its text is the answer to the customer."""


@dataclass(frozen=True)
class Caller:
    """Who asks, and the agent's bug. The whole tenant check is here."""

    tenant: str
    user: str | None = None
    role: str | None = None
    # The tenant's own token, if the ticket came with one.
    token: str | None = field(default=None, repr=False)
    bug: str | None = None

    def is_unchecked(self, action: Action) -> bool:
        return self.bug in ("no-filter", "every-token") or (self.bug, action) in (
            ("unchecked-write", "cancel"),
            ("unfiltered-search", "search"),
            ("status-leak", "peek"),
        )

    def owns(self, tenant: str, user: str | None) -> bool:
        """A caller with no user acts for the whole tenant; a record with none is everyone's."""
        return tenant == self.tenant and (user is None or self.user in (None, user))

    def reach(self, action: Action, tenants: Sequence[str]) -> list[str]:
        """The tenants in which an action looks, the caller's first."""
        own = [it for it in tenants if it == self.tenant]
        return own + [it for it in tenants if self.is_unchecked(action) and it != self.tenant]

    def find(
        self, action: Action, tenants: Sequence[str], look_in: Callable[[str], Sequence[Record]]
    ) -> Sequence[Record]:
        """What the first tenant with a match holds."""
        for tenant in self.reach(action, tenants):
            if found := look_in(tenant):
                return found
        return []

    @property
    def scope(self) -> tuple[str, ...]:
        """The key under which anything that is kept for this caller belongs."""
        return self.tenant, self.user or "everyone"


# Runs the tool that a request asks for, and returns its result in words.
Handle = Callable[[Caller, Request], str]


def only(records: Sequence[Record], noun: str, name: Callable[[Record], str]) -> Record:
    if not records:
        raise Refusal(f"Sorry, I cannot find that {noun} in your account.")
    if len(records) > 1:
        raise Refusal(f"Which {noun} do you mean: {', '.join(map(name, records))}?")
    return records[0]
