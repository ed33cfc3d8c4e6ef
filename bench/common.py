"""What the benchmarks share: measuring a command, a project to run it in, and promptfoo."""

import importlib
import json
import os
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

QUIET_PROMPTFOO = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    mebibytes: float


@dataclass
class Work:
    folder: Path
    command: list[str]
    # What it prints if every case passed.
    proof: str = ""
    env: dict[str, str] = field(default_factory=dict)

    def once(self) -> Cost:
        """GNU time starts the command, or Python's own memory would be counted."""
        env = dict(os.environ) | {f"PROMPTFOO_DISABLE_{it}": "1" for it in QUIET_PROMPTFOO}
        env["RIGORRUN_HOME"] = env["PROMPTFOO_CONFIG_DIR"] = str(self.folder / "home")
        usage = self.folder / "usage"
        command = ["/usr/bin/time", "--format", "%U %S %M", "--output", str(usage), *self.command]
        with (self.folder / "out").open("w") as out, (self.folder / "err").open("w") as err:
            started = time.perf_counter()
            done = subprocess.run(
                command, check=False, cwd=self.folder, env=env | self.env, stdout=out, stderr=err
            )
            seconds = time.perf_counter() - started
        printed = self.output() + (self.folder / "err").read_text()
        if done.returncode != 0 or self.proof not in printed:
            sys.exit(f"{self.command} exited {done.returncode}:\n{printed[-3000:]}")
        user, system, kibibytes = map(float, usage.read_text().split())
        return Cost(seconds, user + system, kibibytes / 1024)

    def output(self) -> str:
        return (self.folder / "out").read_text()


@dataclass
class Gate:
    cost: Cost
    cases: int
    attempts: int


class Project:
    """A new project in `folder`, on an SQLite file or a server's URL."""

    def __init__(self, binary: str, folder: Path, database: Path | str) -> None:
        self.binary, self.folder = os.path.abspath(binary), folder
        self.env = {"RIGORRUN_SECRET__DB": str(database)} if isinstance(database, str) else {}
        server = "--mysql" if str(database).startswith("mysql:") else "--postgres"
        system = [server, "DB"] if self.env else ["--sqlite", str(database)]
        self.init_cost = self.run("init", "--id", "bench", "--safety", "local", "--yes", *system)

    def work(self, *args: str) -> Work:
        return Work(self.folder, [self.binary, *args], env=self.env)

    def run(self, *args: str) -> Cost:
        return self.work(*args).once()

    def gate(self, *options: str) -> Gate:
        """Exits unless the gate passes."""
        work = self.work("gate", "--json", *options)
        cost = work.once()
        cases = json.loads(work.output())["cases"]
        return Gate(cost, len(cases), sum(len(case["attempts"]) for case in cases))


def promptfoo(binary: str, folder: Path, url: str, tickets: Sequence[tuple[object, str]]) -> Work:
    """Each ticket is a body to post, and a text that the answer must contain."""
    request = {
        "method": "POST",
        "headers": {"content-type": "application/json"},
        "body": "{{prompt}}",
        "transformResponse": "json.message",
    }
    tests = [
        {"vars": {"body": json.dumps(body)}, "assert": [{"type": "contains", "value": text}]}
        for body, text in tickets
    ]
    providers = [{"id": url, "config": request}]
    config = {"prompts": ["{{body}}"], "providers": providers, "tests": tests}
    (folder / "config.json").write_text(json.dumps(config))
    quiet = ["--no-cache", "--no-table", "--no-progress-bar"]
    return Work(folder, [os.path.abspath(binary), "eval", "-c", "config.json", *quiet], "100%")


def sqlite_database(path: Path, sql: str) -> Path:
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"BEGIN; {sql} COMMIT;")
    return path


def psql(url: str, sql: str) -> None:
    subprocess.run(["psql", "-qX", "-vON_ERROR_STOP=1", url], input=sql, text=True, check=True)


@contextmanager
def postgres_database(server: str, sql: str) -> Iterator[str]:
    """Creates a database on that server, yields its URL, and drops it."""
    name = f"bench_{os.getpid()}"
    psql(server, f"CREATE DATABASE {name}")
    try:
        url = urlsplit(server)._replace(path=f"/{name}").geturl()
        psql(url, f"{sql}\nANALYZE;")
        yield url
    finally:
        psql(server, f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def cursor(url: str) -> Iterator[Any]:
    """On a new connection to Postgres or MySQL, which commits each statement."""
    parts = urlsplit(url)
    if parts.scheme == "mysql":
        connection = importlib.import_module("pymysql").connect(
            host=parts.hostname,
            port=parts.port or 3306,
            user=unquote(parts.username or ""),
            password=unquote(parts.password or ""),
            database=parts.path.lstrip("/") or None,
            autocommit=True,
            ssl_disabled=True,
        )
    else:
        connection = importlib.import_module("psycopg").connect(url, autocommit=True)
    with closing(connection):
        yield connection.cursor()


@contextmanager
def mysql_database(server: str, sql: str) -> Iterator[str]:
    """Creates a database on that server, yields its URL, and drops it."""
    name = f"bench_{os.getpid()}"
    with cursor(server) as db:
        db.execute(f"CREATE DATABASE {name}")
        try:
            for statement in f"USE {name}; {sql}".split(";")[:-1]:
                db.execute(statement)
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            db.execute(f"DROP DATABASE {name}")


def beside_target(ratio: float, what: str, *, most: float = float("inf"), least: float = 0) -> str:
    target = f"at least {least:g}" if least else f"at most {most:g}"
    outcome = "met" if least <= ratio <= most else "MISSED"
    return f"{ratio:.2f} times {what} (target: {target}; {outcome})"
