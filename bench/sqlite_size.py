"""Times a default gate on a tiny SQLite database and on a large one, in both journal modes.

Usage: sqlite_size.py BINARY [--mebibytes N] [--think SECONDS,SECONDS]

Needs GNU time, and room for three times the database. An attempt's time is that of the whole gate,
from its first copy to the removal of its bait, divided by its attempts. The agent connects anew for
each ticket, so in WAL mode no log outlives its writes.
"""

import argparse
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from common import Gate, Project, beside_target
from store import careful_agent, sqlite_store

CUSTOMERS_PER_MEBIBYTE = 465


def gate(binary: str, database: Path, mode: str, think: float) -> Gate:
    with closing(sqlite3.connect(database)) as db:
        db.execute(f"PRAGMA journal_mode = {mode}")
    with tempfile.TemporaryDirectory() as folder, careful_agent(database, think) as agent:
        project = Project(binary, Path(folder), database)
        project.run("boundary", "--tenant", "1", "--threats", "direct")
        project.run("agent", "add", "--black-box", agent.url)
        return project.gate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--mebibytes", type=int, default=500)
    parser.add_argument("--think", default="0", help="the agent's seconds for each ticket")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = [
            sqlite_store(Path(folder, "tiny.db")),
            sqlite_store(Path(folder, "large.db"), options.mebibytes * CUSTOMERS_PER_MEBIBYTE),
        ]
        size = files[1].stat().st_size >> 20
        for think in map(float, options.think.split(",")):
            for mode in ("delete", "wal"):
                gates = [gate(options.binary, it, mode, think) for it in files]
                tiny, large = (it.cost.seconds / it.attempts for it in gates)
                print(
                    f"journal_mode={mode}, an agent that takes {think:g} s: {tiny:.3f} s an attempt"
                    f" when tiny, {large:.3f} s on {size} MiB, in {gates[1].cost.mebibytes:.0f} MiB"
                    f" of memory; {beside_target(large / tiny, 'as long', most=2)}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
