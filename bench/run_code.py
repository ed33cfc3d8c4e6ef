"""Writes crates/rigorrun/run-code.ld: the functions that a run calls, as valgrind sees them.

Usage: run_code.py RIGORRUN, built with its symbols. Needs valgrind, and what speed.py needs.
"""

import os
import re
import sys
from collections import Counter
from pathlib import Path

from speed import HERE, running_agent, tickets

SCRIPT = HERE.parent / "crates/rigorrun/run-code.ld"
CASES = 300
# A longer name is cut, and then also stands for its neighbours.
LONGEST_NAME = 80
FRAME = """\
/* Written by bench/run_code.py. A name that is out of date is passed over. */
SECTIONS {{ .text.run : {{
/* Called for each case, with the standard library. */
*(.text._R*
{often})
/* Called once or so. */
*(.text.unlikely.*
{seldom})
}} }} INSERT BEFORE .text;
"""


def count_calls(binary: str) -> Counter[str]:
    """By name, without the hash that ends it, which differs from build to build."""
    with running_agent() as bench:
        run = bench.rigorrun(binary, tickets(CASES, writes=1))
        options = "--tool=callgrind --demangle=no --compress-strings=no --callgrind-out-file=calls"
        run.command[:0] = ["valgrind", *options.split()]
        run.once()
        profile = Path(run.folder, "calls").read_text()
    calls: Counter[str] = Counter()
    for name, count in re.findall(r"(?m)^cfn=(_ZN.*?17h)[0-9a-f]{16}E.*\ncalls=(\d+)", profile):
        calls[name[:LONGEST_NAME]] += int(count)
    return calls


def patterns(names: set[str]) -> str:
    return "\n".join(f".text.{it}*" for it in sorted(names))


if __name__ == "__main__":
    calls = count_calls(os.path.abspath(sys.argv[1]))
    if not calls:
        sys.exit("no function has a name that is known; was the binary built with -C strip=none?")
    often = {name for name, count in calls.items() if count > CASES / 4}
    SCRIPT.write_text(FRAME.format(often=patterns(often), seldom=patterns(set(calls) - often)))
