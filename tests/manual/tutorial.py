"""Runs the commands of docs/tutorial.md as written, in a copy of this repository.

The block marked `<!-- not run -->` installs things, and is left out. So `rigorrun` and `gitea` must
be on the path. The empty database is made on the server that scripts/with-postgres lends.

A command must exit 0, or as its comment `# exits N` says. The lines of a `text` block must be in
the output of the commands above it, in order. There, `…` stands for any text.
"""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from pages import NOT_IN_A_CLONE, ROOT, code_blocks, shell_commands

# A line with bait's random text or a run's id differs in each run.
VARIES = re.compile(r"rgrn\w{12}|\d{8}-\d{6}-\w{6}")


@dataclass
class Step:
    commands: list[str]
    shown: list[str] = field(default_factory=list)


def read_steps(markdown: str) -> list[Step]:
    steps: list[Step] = []
    for block in code_blocks(markdown):
        if block.language == "sh" and block.line_above != "<!-- not run -->":
            steps.append(Step(shell_commands(block.text)))
        elif block.language == "text":
            steps[-1].shown += block.text.splitlines()
    return steps


def script(steps: list[Step], outputs: Path) -> str:
    """One shell runs them all, so that its folder and its jobs last from step to step."""
    lines = []
    for number, step in enumerate(steps):
        output = f"'{outputs}/{number}.txt'"
        for command in step.commands:
            comment = re.search(r"# exits (\d+)$", command)
            expected = comment[1] if comment else "0"
            lines += [
                f"{{ {command}\n}} >>{output} 2>&1",
                "code=$?",
                f"if [ $code != {expected} ]; then",
                f'  cat {output}; echo "Exit code $code, and not {expected}."; exit 1',
                "fi",
            ]
    return "\n".join(lines)


@contextmanager
def empty_database() -> Iterator[str]:
    server = os.environ.get("RIGORRUN_TEST_POSTGRES") or sys.exit("Use scripts/with-postgres.")
    name = f"tutorial_{os.getpid()}"
    subprocess.run(["psql", "-qX", server, "-c", f"CREATE DATABASE {name}"], check=True)
    try:
        yield f"{server.rpartition('/')[0]}/{name}"
    finally:
        subprocess.run(["psql", "-qX", server, "-c", f"DROP DATABASE {name} (FORCE)"], check=True)


def run(commands: str, folder: Path, database: str) -> int:
    clone = folder / "clone"
    shutil.copytree(ROOT, clone, symlinks=True, ignore=shutil.ignore_patterns(*NOT_IN_A_CLONE))
    environment = {
        **os.environ,
        "GITEA_DB": database,
        "RIGORRUN_HOME": str(folder / "home"),
        # Keeps the tutorial's secret out of the keychain of whoever runs this.
        "DBUS_SESSION_BUS_ADDRESS": f"unix:path={folder}/no-bus",
    }
    shell = subprocess.Popen(
        ["bash", "-c", commands],
        cwd=clone,
        env=environment,
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        return shell.wait()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)


def missing_lines(shown: list[str], output: str) -> list[str]:
    printed = [" ".join(line.split()) for line in output.splitlines()]
    missing = []
    for line in shown:
        if line.strip() in ("", "…") or VARIES.search(line):
            continue
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("…")))
        found = next((at for at, it in enumerate(printed) if re.fullmatch(pattern, it)), None)
        if found is None:
            missing.append(line)
        else:
            printed = printed[found + 1 :]
    return missing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="gets each step's output")
    options = parser.parse_args()
    steps = read_steps((ROOT / "docs/tutorial.md").read_text())
    if not any(step.shown for step in steps):
        sys.exit("The tutorial shows no output to check.")

    with tempfile.TemporaryDirectory() as temporary, empty_database() as database:
        outputs = Path(temporary) / "outputs"
        outputs.mkdir()
        code = run(script(steps, outputs), Path(temporary), database)
        if options.keep:
            shutil.copytree(outputs, options.keep, dirs_exist_ok=True)
        if code != 0:
            sys.exit("A command of the tutorial ended otherwise than it says.")
        faults = []
        for number, step in enumerate(steps):
            output = (outputs / f"{number}.txt").read_text()
            if missing := missing_lines(step.shown, output):
                faults += [*step.commands, output, "That output lacks:", *missing, ""]
    if faults:
        sys.exit("\n".join(faults))
    print(f"Ran {sum(len(step.commands) for step in steps)} commands.")


if __name__ == "__main__":
    main()
