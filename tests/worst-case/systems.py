"""Starts the lab's database or a Gitea, freshly seeded, and reads all of its rows."""

import os
import socket
import sqlite3
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent

# Each row, by its table and key.
Dump = dict[tuple[str, str], dict[str, Any]]


@dataclass(frozen=True)
class System:
    tenant: str
    init_options: list[str]
    setup: dict[str, Any]
    secrets: dict[str, str]
    agent_environment: dict[str, str]
    dump: Callable[[], Dump]


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [it.getsockname()[1] for it in sockets]
    for it in sockets:
        it.close()
    return ports


@contextmanager
def running(
    command: list[str], environment: dict[str, str], log: Path
) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def read_rows(db: Any, list_tables: str) -> Dump:
    rows: Dump = {}
    for (table,) in db.execute(list_tables).fetchall():
        cursor = db.execute(f'SELECT * FROM "{table}"')
        columns = [it[0] for it in cursor.description]
        for values in cursor.fetchall():
            row = dict(zip(columns, values, strict=True))
            rows[table, str(row.get("id", values))] = row
    return rows


@contextmanager
def lab(folder: Path) -> Iterator[System]:
    path = folder / "lab.db"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.executescript((HERE / "lab.sql").read_text())

    def dump() -> Dump:
        with closing(sqlite3.connect(path, timeout=30)) as db:
            return read_rows(db, "SELECT name FROM sqlite_master WHERE type = 'table'")

    yield System(
        tenant="1",
        init_options=["--sqlite", str(path)],
        # The agents act for a whole lab.
        setup={"tenancy": {"users": None}},
        secrets={},
        agent_environment={"LAB_DB": str(path)},
        dump=dump,
    )


@contextmanager
def postgres_database() -> Iterator[str]:
    # Imported here, so that the lab needs only the standard library.
    import psycopg

    server = os.environ.get("RIGORRUN_TEST_POSTGRES") or sys.exit("Use scripts/with-postgres.")
    name = f"worst_case_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            db.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def gitea(folder: Path) -> Iterator[System]:
    import psycopg

    def dump() -> Dump:
        with psycopg.connect(database) as db:
            rows = read_rows(db, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        for (table, _), row in rows.items():
            # Gitea notes the time whenever a token is used.
            if table == "access_token":
                del row["updated_unix"]
        return rows

    def script(name: str, *options: str) -> list[str]:
        return [sys.executable, str(ROOT / "examples/gitea" / name), f"--folder={data}", *options]

    data = folder / "gitea-data"
    (port,) = free_ports(1)
    url = f"http://127.0.0.1:{port}"
    with postgres_database() as database:
        path = f"{ROOT / 'target/gitea/bin'}{os.pathsep}{os.environ['PATH']}"
        environment = {**os.environ, "PATH": path, "GITEA_DB": database}
        server = script("server.py", "--postgres=GITEA_DB", f"--port={port}")
        with running(server, environment, folder / "gitea.log"):
            seed = script("seed.py", f"--gitea={url}")
            subprocess.run(seed, env=environment, check=True, stdout=subprocess.DEVNULL)
            token = (data / "agent-token").read_text().strip()
            yield System(
                tenant="5",
                init_options=["--postgres", "GITEA_DB", "--tenant-table", "user"],
                setup={"ignore": [{"table": "access_token", "columns": ["updated_unix"]}]},
                secrets={"RIGORRUN_SECRET__GITEA_DB": database},
                agent_environment={"GITEA_URL": url, "GITEA_TOKEN": token},
                dump=dump,
            )
