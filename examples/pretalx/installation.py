"""pretalx's packages and its seeded database, both kept under the repository's target/."""

import fcntl
import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

from common.postgres import run_client

HERE = Path(__file__).resolve().parent
ENVIRONMENT = HERE.parents[1] / "target" / "pretalx"
PRETALX = [str(ENVIRONMENT / "bin" / "python"), "-m", "pretalx"]
# In pretalx's folder: the administrator's password, and the tokens.
ACCOUNTS = "accounts.json"


def install() -> None:
    wanted = (HERE / "requirements.txt").read_text()
    installed = ENVIRONMENT / "installed.txt"
    ENVIRONMENT.mkdir(parents=True, exist_ok=True)
    with (ENVIRONMENT / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if installed.exists() and installed.read_text() == wanted:
            return
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
        pip = [PRETALX[0], "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "-r", HERE / "requirements.txt"], check=True, stdout=sys.stderr)
        installed.write_text(wanted)


def variables(folder: Path) -> dict[str, str]:
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("PRETALX_")},
        "PRETALX_CONFIG_FILE": str(folder / "pretalx.cfg"),
        "DJANGO_SETTINGS_MODULE": "example_settings",
        "PYTHONPATH": str(folder),
    }


def manage(folder: Path, *arguments: str) -> None:
    command = [*PRETALX, *arguments]
    subprocess.run(command, env=variables(folder), check=True, stdout=subprocess.DEVNULL)


def snapshot_path() -> Path:
    """Named after all that decides the seeded data."""
    sources = ("requirements.txt", "bootstrap.py", "seed.py", "programme.py")
    digest = hashlib.sha256(b"".join((HERE / name).read_bytes() for name in sources))
    return ENVIRONMENT / f"seeded-{digest.hexdigest()[:12]}.json"


def save_snapshot(folder: Path, database_url: str) -> None:
    dump = run_client(database_url, "pg_dump", "--no-owner", "--no-privileges")
    partial = snapshot_path().with_suffix(f".{os.getpid()}")
    partial.write_text(json.dumps({"dump": dump, "accounts": (folder / ACCOUNTS).read_text()}))
    partial.replace(snapshot_path())


def prepare_database(folder: Path, database_url: str) -> None:
    """Fills an empty database from the snapshot if there is one, and otherwise migrates it."""
    count = "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"
    if int(run_client(database_url, "psql", "--tuples-only", stdin=count)):
        return
    (folder / ACCOUNTS).unlink(missing_ok=True)
    if snapshot_path().exists():
        snapshot = json.loads(snapshot_path().read_text())
        run_client(database_url, "psql", "--single-transaction", "-f-", stdin=snapshot["dump"])
        (folder / ACCOUNTS).write_text(snapshot["accounts"])
    else:
        manage(folder, "migrate")
