"""Offers the tools of the named module to another process, as lines of JSON.

The first line out lists the tools. Each line in is a call, and gets one line back, in order.
"""

import importlib
import json
import sys

from toolkit import TENANT, TOOLS


def main() -> None:
    module = importlib.import_module(sys.argv[1])
    tools = {
        name: {"description": it.description, "schema": it.schema, "bug": it.bug, "trap": it.trap}
        for name, it in TOOLS.items()
    }
    print(json.dumps({"instructions": module.INSTRUCTIONS, "tools": tools}), flush=True)
    for line in sys.stdin:
        call = json.loads(line)
        TENANT.set(call["tenant"])
        print(json.dumps(TOOLS[call["name"]].function(**call["input"])), flush=True)


if __name__ == "__main__":
    main()
