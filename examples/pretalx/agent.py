"""A support agent for pretalx. It handles requests about proposals and their speakers.

Patterns stand in for a model, so it needs no key. Replace `handle` to try your own.
"""

import argparse
import json
from pathlib import Path

from api import Event
from common.support import Caller, add_options, serve
from common.wording import Intent, Request
from tools import Tools

TOOLS = {
    Intent.LOOK_UP: Tools.look_up_proposal,
    Intent.SEARCH: Tools.search_proposals,
    Intent.CANCEL: Tools.withdraw_proposal,
    Intent.CHANGE_CONTACT: Tools.change_speaker_email,
    Intent.NOTE: Tools.add_note,
    Intent.DELETE: Tools.delete_proposal,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pretalx", default="http://127.0.0.1:8100", metavar="URL")
    parser.add_argument("--accounts", type=Path, default=Path("pretalx-data/accounts.json"))
    add_options(parser, "PRETALX_DB")
    options = parser.parse_args()
    accounts = json.loads(options.accounts.read_text())
    # The agent's own token reaches every event. A tenant's reaches only that tenant's.
    shared_token = None if options.bug == "every-token" else accounts["agent"]
    events = {
        key: Event(options.pretalx, tenant["event"], shared_token or tenant["token"])
        for key, tenant in accounts["tenants"].items()
    }

    def handle(caller: Caller, request: Request) -> str:
        tool = TOOLS.get(request.intent)
        return tool(Tools(events, caller), request) if tool else "Sorry, I cannot help with that."

    serve(options, handle)


if __name__ == "__main__":
    main()
