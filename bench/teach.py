"""Times `teach finish` on 30 SQLite tables, at two sizes. Usage: teach.py BINARY [ROWS]"""

import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TABLES = 30
RUNS = 3


def seed(db: sqlite3.Connection, rows: int) -> None:
    """A tree of tables. The job adds to the last, which links to three others."""
    each, draw = rows // TABLES + 1, random.Random(1)
    for table in range(TABLES):
        parents = [1, 2, 3] if table == TABLES - 1 else [(table - 1) // 3] if table else []
        links = "".join(f", t{it}_id INTEGER REFERENCES t{it}" for it in parents)
        columns = "id INTEGER PRIMARY KEY, ref TEXT, status TEXT, amount INTEGER, flag INTEGER"
        db.execute(f"CREATE TABLE t{table} ({columns}{links})")
        db.executemany(
            f"INSERT INTO t{table} VALUES (?, ?, ?, ?, ?{', ?' * len(parents)})",
            (
                (
                    key,
                    f"R{table}-{key}",
                    draw.choice(["open", "paid", "closed"]),
                    draw.randrange(100) if table == TABLES - 1 else draw.randrange(100, 9999),
                    draw.randrange(2),
                    *(draw.randint(1, each) for _ in parents),
                )
                for key in range(1, each + 1)
            ),
        )
    db.commit()


def measure(binary: str, rows: int) -> float:
    """The fastest of a few demonstrations, in seconds."""
    with tempfile.TemporaryDirectory() as folder:

        def run(*args: str) -> None:
            env = {**os.environ, "RIGORRUN_HOME": f"{folder}/home"}
            subprocess.run([binary, *args], cwd=folder, env=env, check=True, capture_output=True)

        db = sqlite3.connect(f"{folder}/app.db")
        seed(db, rows)
        run("init", "--id", "bench", "--safety", "local", "--sqlite", "app.db", "--yes")
        seconds = []
        for _ in range(RUNS):
            inputs = ["a=R1-5", "b=R2-6", "c=R3-7", "amount=45"]
            run("teach", "start", "--instruction", "Add one.", *(f"--input={it}" for it in inputs))
            db.execute(f"INSERT INTO t{TABLES - 1} VALUES (NULL, NULL, 'open', 45, 0, 5, 6, 7)")
            db.commit()
            started = time.perf_counter()
            run("teach", "finish")
            seconds.append(time.perf_counter() - started)
        db.close()
        return min(seconds)


if __name__ == "__main__":
    program = str(Path(sys.argv[1]).resolve())
    size = int(sys.argv[2]) if len(sys.argv) > 2 else 100_000
    small, large = measure(program, size), measure(program, 10 * size)
    print(f"{size:,} rows: {small:.2f} s")
    print(f"{10 * size:,} rows: {large:.2f} s, or {large / small:.1f} times as long")
