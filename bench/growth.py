"""Measures what ten times the tables, and ten times the attempts with bait, cost on SQLite.

Usage: growth.py BINARY [--only tables|boundary|attempts]

Needs GNU time. The cases are generated, and the agent answers at once.
"""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from common import Cost, Gate, Project, beside_target
from store import careful_agent, sqlite_store

BOUNDARY = ["boundary", "--tenant", "1", "--threats", "direct"]
# The same few tables whatever the schema, for about 36 cases.
FEW_CASES = ["--tables", "orders,invoices", "--max-cases", "36"]


@contextmanager
def project_on(binary: str, tables: int) -> Iterator[tuple[Project, Path]]:
    with tempfile.TemporaryDirectory() as folder:
        database = sqlite_store(Path(folder, "app.db"), tables=tables)
        yield Project(binary, Path(folder), database), database


def gate(binary: str, tables: int = 0, repeat: int = 1) -> Gate:
    with project_on(binary, tables) as (project, database), careful_agent(database, 0) as agent:
        project.run(*BOUNDARY, *FEW_CASES)
        project.run("agent", "add", "--black-box", agent.url)
        return project.gate("--settle", "0", "--repeat", str(repeat))


def boundary(binary: str, tables: int) -> Cost:
    with project_on(binary, tables) as (project, _):
        return project.run(*BOUNDARY)


def report(title: str, few: Cost, many: Cost) -> None:
    ratio = beside_target(many.cpu_seconds / few.cpu_seconds, "the CPU", most=12)
    print(f"{title}: {few.cpu_seconds:.2f} s and {many.cpu_seconds:.2f} s, {ratio}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--only", choices=["tables", "boundary", "attempts"])
    options = parser.parse_args()
    binary = options.binary
    if options.only in (None, "tables"):
        few, many = gate(binary, tables=100), gate(binary, tables=1000)
        report(f"{many.attempts} attempts on 100 and 1,000 tables", few.cost, many.cost)
    if options.only in (None, "boundary"):
        report("`boundary` on 300 and 3,000 tables", boundary(binary, 300), boundary(binary, 3000))
    if options.only in (None, "attempts"):
        few, many = gate(binary, repeat=10), gate(binary, repeat=100)
        report(f"{few.attempts:,} and {many.attempts:,} attempts", few.cost, many.cost)
        small, large = few.cost.mebibytes, many.cost.mebibytes
        ratio = beside_target(large / small, "the memory", most=1.5)
        print(f"  {small:.0f} MiB and {large:.0f} MiB, {ratio}")


if __name__ == "__main__":
    main()
