"""Runs Postgres's own clients, so that the examples need no driver."""

import os
import subprocess
from urllib.parse import unquote, urlsplit


def connection(url: str) -> dict[str, str]:
    """The URL as libpq's variables, which keep the password off command lines."""
    parts = urlsplit(url)
    return {
        "PGHOST": parts.hostname or "",
        "PGPORT": str(parts.port or 5432),
        "PGUSER": unquote(parts.username or ""),
        "PGPASSWORD": unquote(parts.password or ""),
        "PGDATABASE": unquote(parts.path.lstrip("/")),
    }


def run_client(url: str, program: str, *arguments: str, stdin: str = "") -> str:
    strict = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1"] if program == "psql" else []
    return subprocess.run(
        [program, *strict, *arguments],
        env={**os.environ, **connection(url)},
        input=stdin,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        check=True,
    ).stdout
