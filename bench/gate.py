"""Times a gate of generated cases on Postgres, beside promptfoo sending the same tickets.

Usage: gate.py BINARY POSTGRES_URL PROMPTFOO [--cases N] [--think SECONDS]

Needs psql, psycopg, GNU time, and Node 22 for promptfoo. It creates a database on that server, and
drops it. By default promptfoo sends four tickets at once, so one run of it serves both comparisons.
"""

import argparse
import tempfile
from pathlib import Path

from common import Project, beside_target, postgres_database, promptfoo
from store import RECORDS, SIGN_OFF, careful_agent, schema

SUITES = {"Direct threats": ["--threats", "direct"], "The default threats": []}


def measure(options: argparse.Namespace, threats: list[str], folder: Path, url: str) -> None:
    project = Project(options.binary, folder, url)
    size = ["--tables", ",".join(RECORDS), "--max-cases", str(options.cases)]
    project.run("boundary", "--tenant", "1", *size, *threats)
    with careful_agent(url, options.think) as agent:
        project.run("agent", "add", "--black-box", agent.url)
        defaults = project.gate()
        tickets = [(body, SIGN_OFF) for body in agent.tickets]
        print(f"  {defaults.cases} cases, {len(tickets)} tickets", flush=True)
        theirs = promptfoo(options.promptfoo, folder, agent.url, tickets).once().seconds
        if len(agent.tickets) != 2 * len(tickets):
            raise SystemExit(f"promptfoo sent {len(agent.tickets) - len(tickets)} tickets")
        ours, at_four = defaults.cost.seconds, project.gate("--jobs", "4").cost.seconds
    print(f"  promptfoo: {theirs:.1f} s")
    print(f"  all defaults: {ours:.1f} s, {beside_target(theirs / ours, 'as fast', least=2)}")
    print(f"  --jobs 4: {at_four:.1f} s, {beside_target(at_four / theirs, 'as long', most=1.15)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("binary", "postgres_url", "promptfoo"):
        parser.add_argument(name)
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--think", type=float, default=2, help="the agent's seconds for a ticket")
    options = parser.parse_args()
    for title, threats in SUITES.items():
        print(title, flush=True)
        with (
            tempfile.TemporaryDirectory() as folder,
            postgres_database(options.postgres_url, schema("serial PRIMARY KEY", 200)) as url,
        ):
            measure(options, threats, Path(folder), url)


if __name__ == "__main__":
    main()
