"""Times `init` and `boundary` on schemas of several sizes.

Usage: tables.py BINARY [POSTGRES_URL] [--sizes N,N]

With a URL it also measures Postgres, in a database that it creates there and drops.
"""

import argparse
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

ROWS = 6
RUNS = 3


def statements(tables: int) -> Iterator[str]:
    """A tree of tables under the tenants. Every other link has no foreign key."""
    yield "CREATE TABLE organizations (id integer PRIMARY KEY, name text);"
    yield "INSERT INTO organizations VALUES (1, 'Alder'), (2, 'Birch');"
    for table in range(tables - 1):
        parent = "organization" if table < 20 else f"t{table // 4 - 5}_record"
        declared = f" REFERENCES {parent}s" if table % 2 else ""
        yield (
            f"CREATE TABLE t{table}_records (id integer PRIMARY KEY,"
            f" {parent}_id integer NOT NULL{declared}, reference text UNIQUE, status text,"
            " total_cents integer, email text, note text);"
        )
        rows = (
            f"({key}, {2 - key % 2}, 'R{table}-{key}', 'paid', {key}00, 'a{key}@example.com', 'Hi')"
            for key in range(1, ROWS + 1)
        )
        yield f"INSERT INTO t{table}_records VALUES {', '.join(rows)};"


def psql(url: str, sql: str) -> None:
    subprocess.run(["psql", "-qX", "-vON_ERROR_STOP=1", url], input=sql, text=True, check=True)


@contextmanager
def postgres_database(server: str, tables: int) -> Iterator[str]:
    name = f"bench_tables_{os.getpid()}"
    psql(server, f"CREATE DATABASE {name}")
    try:
        url = urlsplit(server)._replace(path=f"/{name}").geturl()
        psql(url, "\n".join([*statements(tables), "ANALYZE;"]))
        yield url
    finally:
        psql(server, f"DROP DATABASE {name}")


def measure(binary: str, folder: str, system: list[str], url: str = "") -> list[float]:
    """The fastest `init` and the fastest `boundary` of a few, in seconds."""
    env = {**os.environ, "RIGORRUN_HOME": f"{folder}/home", "RIGORRUN_SECRET__DB": url}

    def timed(*args: str) -> float:
        started = time.perf_counter()
        subprocess.run([binary, *args], cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started

    runs = []
    for _ in range(RUNS):
        init = timed("init", "--id", "bench", "--safety", "local", "--yes", *system)
        runs.append((init, timed("boundary", "--tenant", "1")))
        shutil.rmtree(f"{folder}/.rigorrun")
    return [min(seconds) for seconds in zip(*runs, strict=True)]


def on_sqlite(binary: str, tables: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        with closing(sqlite3.connect(f"{folder}/app.db")) as db:
            db.executescript(f"BEGIN; {' '.join(statements(tables))} COMMIT;")
        return measure(binary, folder, ["--sqlite", "app.db"])


def on_postgres(binary: str, tables: int, server: str) -> list[float]:
    with tempfile.TemporaryDirectory() as folder, postgres_database(server, tables) as url:
        return measure(binary, folder, ["--postgres", "DB"], url)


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
