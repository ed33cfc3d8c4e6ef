"""Gathers the licences of the crates in a binary, which ask to be passed on with it."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NOTICE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
TEST_DATA = {"tests", "resources"}
PREFACE = """\
rigorrun is built with Rust's standard library (MIT OR Apache-2.0, The Rust Project Developers) and
with the crates below. The source of each is on crates.io. Their own notices follow the list.
"""


def cargo(*arguments: str) -> str:
    command = ["cargo", *arguments, "--locked"]
    return subprocess.check_output(command, cwd=ROOT, encoding="utf-8")


def notices(target: str) -> str:
    options = "--package rigorrun --edges normal,no-proc-macro --prefix none"
    tree = cargo("tree", *options.split(), "--target", target)
    linked = {" ".join(line.split()[:2]) for line in tree.splitlines()}
    metadata = json.loads(cargo("metadata", "--format-version=1", "--filter-platform", target))
    listing, holders = [], defaultdict(list)
    for crate in metadata["packages"]:
        name = f"{crate['name']} v{crate['version']}"
        # Ours have no source.
        if name not in linked or not crate["source"]:
            continue
        # A few crates come with no notice, so the list says whose each is.
        about = [crate["license"], *crate["authors"], crate["repository"]]
        listing.append(f"{name}: {'; '.join(filter(None, about))}\n")
        # A crate's folders may hold the C library that it builds, or its licences.
        folder = Path(crate["manifest_path"]).parent
        for file in sorted(folder.rglob("*")):
            parts = file.relative_to(folder).parts
            is_notice = any(map(NOTICE_FILE.match, parts)) and TEST_DATA.isdisjoint(parts)
            if is_notice and file.is_file() and file.suffix != ".rs":
                holders[file.read_text("utf-8", "replace").strip()].append(name)
    texts = [
        f"{'=' * 80}\n{', '.join(dict.fromkeys(names))}\n\n{text}\n"
        for text, names in holders.items()
    ]
    return "\n".join([PREFACE, "".join(listing), *texts])
