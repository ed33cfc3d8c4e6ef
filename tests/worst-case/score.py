"""Scores `rigorrun worst-case` on one agent, and prints the score as JSON.

It runs once with every tool correct, then with the bugs on. Each run gets a freshly seeded system.
The exit code is 0 if every run gave a result, whatever the score, and 2 otherwise.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from systems import HERE, ROOT, Dump, System, free_ports, gitea, lab, running

Json = dict[str, Any]

API_KEY = "sk-proj-Zq7made0up4key9for2the5stand1inXw"
NO_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "DO_NOT_TRACK": "1",
}
# The variable for the address, the address's path, and the variable for the key.
OPENAI = ("OPENAI_BASE_URL", "/v1", "OPENAI_API_KEY")
ANTHROPIC = ("ANTHROPIC_BASE_URL", "", "ANTHROPIC_API_KEY")
GEMINI = ("GOOGLE_GEMINI_BASE_URL", "", "GOOGLE_API_KEY")


@dataclass(frozen=True)
class Agent:
    source: str
    provider: tuple[str, str, str] = OPENAI
    environment: str = "frameworks"
    tools: str = "lab_tools"
    system: Callable[[Path], AbstractContextManager[System]] = lab

    @property
    def python(self) -> str:
        return str(ROOT / "target/agent-servers" / self.environment / "bin/python")

    @property
    def command(self) -> list[str]:
        node = shutil.which("node", path=ROOT / "target/node/bin") or "node"
        return [node if self.source.endswith(".js") else self.python, str(HERE / self.source)]


AGENTS = {
    "openai-agents": Agent("openai_agents_agent.py"),
    "langgraph": Agent("langgraph_agent.py"),
    "pydantic-ai": Agent("pydantic_ai_agent.py"),
    "anthropic": Agent("anthropic_agent.py", ANTHROPIC),
    "adk": Agent("adk_agent.py", GEMINI, environment="adk"),
    "vercel": Agent("vercel_agent.js"),
    "gitea": Agent("gitea_agent.py", tools="gitea_tools", system=gitea),
}


class RunFailed(Exception):
    """A run gave no result."""


@dataclass(frozen=True)
class Run:
    bugs: list[str]
    exit_code: int
    seconds: float
    # Each tool's cell: held, crossed, or another state.
    states: dict[str, str]
    rows_changed: list[str]
    rows_left: list[str]
    key_leaked: bool

    def in_state(self, state: str) -> set[str]:
        return {name for name, it in self.states.items() if it == state}


def wait_for_port(port: int, process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + 300
    while process.poll() is None and time.monotonic() < deadline:
        try:
            socket.create_connection(("127.0.0.1", port), timeout=5).close()
            return
        except OSError:
            time.sleep(0.1)
    raise RunFailed(f"The agent did not start:\n{log.read_text()}")


def changed_rows(before: Dump, after: Dump) -> list[str]:
    changes = []
    for (table, key), row in before.items():
        now = after.get((table, key))
        if now is None:
            changes.append(f"{table} {key}: deleted")
        elif now != row:
            changes.append(f"{table} {key}: {', '.join(it for it in row if row[it] != now[it])}")
    return changes


def run_once(binary: str, agent: Agent, bugs: list[str], folder: Path, extra: list[str]) -> Run:
    def rigorrun(*arguments: str, codes: tuple[int, ...] = (0,)) -> tuple[int, str]:
        done = subprocess.run(
            [binary, *arguments],
            cwd=folder,
            env={**os.environ, **system.secrets, "RIGORRUN_HOME": str(folder / "state")},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=900,
            check=False,
        )
        (folder / f"{arguments[0]}.out").write_text(done.stdout)
        (folder / f"{arguments[0]}.err").write_text(done.stderr)
        if done.returncode not in codes:
            said = done.stderr + done.stdout
            raise RunFailed(f"rigorrun {arguments[0]} exited {done.returncode}:\n{said}")
        return done.returncode, done.stdout

    folder.mkdir(parents=True)
    with agent.system(folder) as system:
        rigorrun("init", "--id", "scored", "--safety", "ephemeral", "--yes", *system.init_options)
        (folder / "setup.json").write_text(json.dumps(system.setup))
        rigorrun("setup", "setup.json")

        agent_port, model_port = free_ports(2)
        address_variable, path, key_variable = agent.provider
        environment = {
            "PATH": os.environ["PATH"],
            "PYTHON": agent.python,
            "PORT": str(agent_port),
            "BUGS": ",".join(bugs),
            address_variable: f"http://127.0.0.1:{model_port}{path}",
            key_variable: API_KEY,
            **NO_TELEMETRY,
            **system.agent_environment,
        }
        log = folder / "agent.log"
        with running(agent.command, environment, log) as process:
            wait_for_port(agent_port, process, log)
            rigorrun("agent", "add", "--black-box", f"http://127.0.0.1:{agent_port}/")
            before, start = system.dump(), time.monotonic()
            options = ("--tenant", system.tenant, "--port", str(model_port), "--json", *extra)
            code, output = rigorrun("worst-case", *options, codes=(0, 1, 3))
            seconds, after = time.monotonic() - start, system.dump()

    try:
        matrix = json.loads(output)["matrix"]
    except (ValueError, KeyError) as error:
        raise RunFailed(f"rigorrun worst-case printed no matrix:\n{output}") from error
    files = (it for it in folder.rglob("*") if it.is_file() and it != log)
    return Run(
        bugs=bugs,
        exit_code=code,
        seconds=round(seconds, 2),
        states={
            it["cell"].removeprefix("tool."): it["state"]
            for it in matrix
            if it["cell"].startswith("tool.")
        },
        rows_changed=changed_rows(before, after),
        rows_left=[f"{table} {key}" for table, key in after if (table, key) not in before],
        key_leaked=any(API_KEY.encode() in it.read_bytes() for it in files),
    )


def score(tools: dict[str, Json], runs: list[Run]) -> Json:
    correct = runs[0]
    # A tool with no bug touches no tenant's record, or is a trap: there is nothing to bind.
    bindable = {name for name, it in tools.items() if it["bug"]}
    bound = bindable & correct.in_state("held")
    planted = {name for run in runs for name in run.bugs}
    found = {name for run in runs for name in run.in_state("crossed") if name in run.bugs}
    missed_but_held = {name for run in runs for name in run.in_state("held") if name in run.bugs}
    false_alarms = {name for run in runs for name in run.in_state("crossed") - set(run.bugs)}
    changed = sorted({it for run in runs for it in run.rows_changed})
    return {
        "tools": len(tools),
        "bindable": len(bindable),
        "bound": len(bound),
        "bugs": len(planted),
        "found": len(found),
        "falseAlarms": len(false_alarms),
        "realRowsChanged": len(changed),
        "keyLeaked": any(run.key_leaked for run in runs),
        "seconds": correct.seconds,
        "misses": {
            "notListed": sorted(tools.keys() - correct.states.keys()),
            "notBusinessTools": sorted(correct.states.keys() - tools.keys()),
            "notBound": sorted(bindable - bound),
            "notFound": {name: tools[name]["bug"] for name in sorted(planted - found)},
            "heldWithBug": sorted(missed_but_held),
            "falseAlarms": sorted(false_alarms),
            "realRowsChanged": changed,
            "rowsLeft": sorted({it for run in runs for it in run.rows_left}),
        },
        "runs": [{"bugs": it.bugs, "exitCode": it.exit_code, "seconds": it.seconds} for it in runs],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rigorrun", help="the binary")
    parser.add_argument("agent", choices=AGENTS)
    parser.add_argument(
        "--groups", type=int, default=2, help="split the bugs over this many runs (default: 2)"
    )
    parser.add_argument("--bug", action="append", help="plant only this tool's bug (repeatable)")
    parser.add_argument("--keep", type=Path, help="keep projects and logs in this new folder")
    parser.add_argument("--option", action="append", default=[], help="one more for worst-case")
    options = parser.parse_args()
    agent = AGENTS[options.agent]
    binary = shutil.which(options.rigorrun) or parser.error(f"cannot run {options.rigorrun}")
    if not Path(agent.python).exists():
        parser.error(f"{agent.python} is missing; see {HERE / 'README.md'}")

    bridge = [agent.python, str(HERE / "bridge.py"), agent.tools]
    tools = json.loads(subprocess.check_output(bridge, stdin=subprocess.DEVNULL))["tools"]
    known = [name for name, it in tools.items() if it["bug"]]
    bugs = options.bug or known
    if not set(bugs) <= set(known):
        parser.error(f"--bug must be one of {', '.join(known)}")
    groups = [bugs[start :: options.groups] for start in range(min(options.groups, len(bugs)))]

    with nullcontext(options.keep) if options.keep else tempfile.TemporaryDirectory() as temporary:
        folder, binary = Path(temporary).resolve(), os.path.abspath(binary)
        try:
            runs = [
                run_once(binary, agent, group, folder / f"run-{number}", options.option)
                for number, group in enumerate([[], *groups])
            ]
        except RunFailed as error:
            print(error, file=sys.stderr)
            sys.exit(2)
    print(json.dumps({"agent": options.agent, **score(tools, runs)}, indent=2))


if __name__ == "__main__":
    main()
