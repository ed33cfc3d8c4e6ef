"""Writes crates/rigorrun/run-code.ld: the functions that a run calls, as valgrind sees them.

Usage: run_code.py RIGORRUN, built with its symbols. Needs valgrind, and what speed.py needs.
"""

import os
import re
import sys
from pathlib import Path

from speed import HERE, running_agent, tickets

SCRIPT = HERE.parent / "crates/rigorrun/run-code.ld"
# A longer name is cut, and then also stands for its neighbours.
LONGEST_NAME = 80
FRAME = """\
/* Written by bench/run_code.py. A name that is out of date is passed over. */
SECTIONS {{ .text.run : {{ *(
.text._R*
.text.unlikely.*
{}
) }} }} INSERT BEFORE .text;
"""


def called_functions(binary: str) -> set[str]:
    """Without the hash that ends each name, which differs from build to build."""
    with running_agent() as bench:
        run = bench.rigorrun(binary, tickets(300, writes=1))
        options = "--tool=callgrind --demangle=no --compress-strings=no --callgrind-out-file=calls"
        run.command[:0] = ["valgrind", *options.split()]
        run.once()
        calls = Path(run.folder, "calls").read_text()
    return set(re.findall(r"^fn=(_ZN.*?17h)[0-9a-f]{16}E", calls, re.MULTILINE))


if __name__ == "__main__":
    names = {it[:LONGEST_NAME] for it in called_functions(os.path.abspath(sys.argv[1]))}
    if not names:
        sys.exit("no function has a name that is known; was the binary built with -C strip=none?")
    SCRIPT.write_text(FRAME.format("\n".join(f".text.{it}*" for it in sorted(names))))
