"""Times `worst-case` with default settings on the 27 tools of `tests/hire-desk`.

Usage: worst_case.py BINARY
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from common import Cost, Project, beside_target, sqlite_database

DESK = Path(__file__).resolve().parent.parent / "tests/hire-desk"
RUNS = 3
TARGET_SECONDS = 10
LEAST_HELD = 25
# One takes no identifier of bait, and the other returns nobody's data.
UNBOUND = ["tool.clear_cancelled", "tool.get_opening_hours"]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def agent(database: Path, model_port: int) -> Iterator[str]:
    """Yields its URL."""
    command = [sys.executable, "-B", str(DESK / "agent.py"), "--sqlite", str(database)]
    env = os.environ | {"OPENAI_BASE_URL": f"http://127.0.0.1:{model_port}/v1"}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def measure(binary: str, folder: Path) -> tuple[Cost, int]:
    """The cost of one run, and how many tools held."""
    database = sqlite_database(folder / "app.db", (DESK / "schema.sql").read_text())
    project = Project(binary, folder, database)
    setup = {"safety": "ephemeral", "tenancy": {"tenants": "depots", "users": "members"}}
    (folder / "setup.json").write_text(json.dumps(setup))
    project.run("setup", "setup.json")
    project.run("waive", *UNBOUND, "--why", "There is nothing to bind.")
    port = free_port()
    with agent(database, port) as url:
        project.run("agent", "add", "--black-box", url)
        work = project.work("worst-case", "--tenant", "1", "--port", str(port), "--json")
        cost = work.once()
    held = sum(it["state"] == "held" for it in json.loads(work.output())["matrix"])
    if held < LEAST_HELD:
        sys.exit(f"Only {held} tools held.")
    return cost, held


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--runs", type=int, default=RUNS)
    options = parser.parse_args()
    runs = []
    for _ in range(options.runs):
        with tempfile.TemporaryDirectory() as temporary:
            runs.append(measure(options.binary, Path(temporary)))
    cost, held = sorted(runs, key=lambda it: it[0].seconds)[len(runs) // 2]
    ratio = beside_target(cost.seconds / TARGET_SECONDS, f"{TARGET_SECONDS} s", most=1)
    print(f"{held} tools held, median of {len(runs)}: {cost.seconds:.2f} s, {ratio}")
    print(f"rigorrun's own share: {cost.cpu_seconds:.2f} s of CPU, {cost.mebibytes:.0f} MiB")
