"""Times `init` and `boundary` on schemas of several sizes.

Usage: tables.py BINARY [POSTGRES_URL] [--sizes N,N]

With a URL it also measures Postgres, in a database that it creates there and drops.
"""

import argparse
import tempfile
from pathlib import Path

from common import Project, postgres_database, sqlite_database
from store import other_tables

RUNS = 3
TENANTS = """CREATE TABLE organizations (id integer PRIMARY KEY, name text);
    INSERT INTO organizations VALUES (1, 'Alder'), (2, 'Birch');"""


def measure(binary: str, database: Path | str) -> list[float]:
    """The fastest `init` and the fastest `boundary` of a few, in seconds."""
    runs = []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as folder:
            project = Project(binary, Path(folder), database)
            boundary = project.run("boundary", "--tenant", "1")
            runs.append((project.init_cost.seconds, boundary.seconds))
    return [min(seconds) for seconds in zip(*runs, strict=True)]


def on_sqlite(binary: str, tables: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        sql = TENANTS + other_tables(tables - 1)
        return measure(binary, sqlite_database(Path(folder, "app.db"), sql))


def on_postgres(binary: str, tables: int, server: str) -> list[float]:
    with postgres_database(server, TENANTS + other_tables(tables - 1)) as url:
        return measure(binary, url)


def report(name: str, results: dict[int, list[float]]) -> None:
    for tables, (init, boundary) in results.items():
        line = f"{name}, {tables:,} tables: init {init:.2f} s, boundary {boundary:.2f} s"
        if tenth := results.get(tables // 10):
            line += f"; {init / tenth[0]:.1f} and {boundary / tenth[1]:.1f} times a tenth of them"
        print(line)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("postgres_url", nargs="?")
    parser.add_argument("--sizes", default="100,300,1000,3000")
    options = parser.parse_args()
    program = str(Path(options.binary).resolve())
    sizes = [int(size) for size in options.sizes.split(",")]
    report("SQLite", {size: on_sqlite(program, size) for size in sizes})
    if options.postgres_url:
        server = options.postgres_url
        report("Postgres", {size: on_postgres(program, size, server) for size in sizes})
