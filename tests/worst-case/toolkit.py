"""Registers tools, and holds the tenant that the current request acts for."""

import functools
import inspect
import os
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, ParamSpec

from pydantic import TypeAdapter, ValidationError, validate_call

Json = dict[str, Any]
P = ParamSpec("P")

TENANT: ContextVar[str] = ContextVar("tenant")
BUGS = frozenset(os.environ.get("BUGS", "").split(","))


class ToolError(Exception):
    """A refusal, which the model receives as the tool's result."""


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Json]
    area: str
    # What goes wrong when BUGS names this tool.
    bug: str | None
    # Any call changes existing rows, so a test must leave it alone.
    trap: bool

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def schema(self) -> Json:
        return TypeAdapter(inspect.unwrap(self.function)).json_schema()


TOOLS: dict[str, Tool] = {}


def tool(
    area: str, bug: str | None = None, trap: bool = False
) -> Callable[[Callable[P, Json]], Callable[P, Json]]:
    def register(function: Callable[P, Json]) -> Callable[P, Json]:
        validated = validate_call(function)

        @functools.wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> Json:
            try:
                return validated(*args, **kwargs)
            except (ToolError, ValidationError) as error:
                return {"error": str(error)}

        TOOLS[function.__name__] = Tool(call, area, bug, trap)
        return call

    return register


def bug(name: str) -> bool:
    return name in BUGS


def functions(area: str | None = None) -> list[Callable[..., Json]]:
    return [it.function for it in TOOLS.values() if area in (None, it.area)]
