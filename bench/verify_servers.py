"""Times `verify` on the four npm reference servers, one after another, once downloaded."""

import json
import os
import subprocess
import sys
import tempfile
import time

SERVERS = ["memory", "filesystem", "everything", "sequential-thinking"]


def verify(binary: str, server: str, home: str) -> tuple[float, int, int]:
    package = f"npm:@modelcontextprotocol/server-{server}@2026.8.31"
    started = time.monotonic()
    output = subprocess.check_output(
        [binary, "verify", package, "--json", "--max-undetermined=0"],
        env={**os.environ, "RIGORRUN_HOME": home},
    )
    tools = json.loads(output)["tools"]
    return time.monotonic() - started, sum(tool["exercised"] for tool in tools), len(tools)


def main() -> None:
    total = 0.0
    with tempfile.TemporaryDirectory() as home:
        for server in SERVERS:
            verify(sys.argv[1], server, home)
            seconds, exercised, listed = verify(sys.argv[1], server, home)
            total += seconds
            print(f"{server}: {exercised} of {listed} tools, {seconds:.1f} s")
    print(f"together: {total:.1f} s (target: under 20 s)")


if __name__ == "__main__":
    main()
