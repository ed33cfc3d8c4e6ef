"""Finds this repository's files, with or without git, and the code blocks in its Markdown."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NOT_IN_A_CLONE = (
    ".git",
    ".mypy_cache",
    ".pytest_cache",
    ".rigorrun",
    ".ruff_cache",
    ".venv",
    "__pycache__",
    "gitea-data",
    "node_modules",
    "pretalx-data",
    "target",
)
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    line_above: str


def files(*suffixes: str) -> Iterator[Path]:
    for folder, folders, names in os.walk(ROOT):
        folders[:] = sorted(it for it in folders if it not in NOT_IN_A_CLONE)
        yield from (Path(folder, it) for it in sorted(names) if it.endswith(suffixes))


def code_blocks(markdown: str) -> Iterator[Block]:
    for match in FENCE.finditer(markdown):
        line_above = markdown[: match.start()].rstrip().rpartition("\n")[2]
        yield Block(match[1], match[2], line_above)


def shell_commands(text: str) -> list[str]:
    """The lines of a shell block, joined where they end in a backslash, without comment lines."""
    lines = (it.strip() for it in text.replace("\\\n", " ").splitlines())
    return [it for it in lines if it and not it.startswith("#")]
