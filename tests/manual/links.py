"""Checks the relative links in all Markdown, and the pages of the manual that source files name."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pages import FENCE, ROOT, files

SOURCES = (".rs", ".py", ".js", ".html", ".yml", ".yaml", ".toml", ".snap")
# Not part of a longer path, such as `work/docs/notes.md`.
NAMED_PAGE = re.compile(r"(?<![\w/])docs/[\w-]+\.md(?:#[\w-]+)?")
# This one makes a sample repository, which has a `docs` folder of its own.
SAMPLE = ROOT / "crates/verify/src/sandbox/fixture.rs"


def prose(page: Path) -> str:
    return FENCE.sub("", page.read_text())


@cache
def anchors(page: Path) -> set[str]:
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    counts = Counter(re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings)
    return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}


def links() -> Iterator[tuple[Path, Path, str]]:
    """Each link's file, the file that it leads to, and its anchor."""
    for page in files(".md"):
        for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
            if not re.match(r"\w+:", link):
                path, _, anchor = link.partition("#")
                yield page, (page.parent / path).resolve() if path else page, anchor
    for source in files(*SOURCES):
        if source != SAMPLE:
            for link in NAMED_PAGE.findall(source.read_text(errors="replace")):
                path, _, anchor = link.partition("#")
                yield source, ROOT / path, anchor


def main() -> None:
    found = list(links())
    broken = [
        f"{source.relative_to(ROOT)}: {target}{'#' if anchor else ''}{anchor} does not exist"
        for source, target, anchor in found
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    if broken or not found:
        sys.exit("\n".join(broken) or "Found no links.")
    print(f"Checked {len(found)} links.")


if __name__ == "__main__":
    main()
