"""A support agent for pretalx. It handles requests about proposals and their speakers.

Patterns stand in for a model, so it needs no key. Replace `handle` to try your own.
"""

import argparse
import json
from pathlib import Path

from api import Event
from common.agent import Agent
from common.index import Document
from common.options import add_options
from common.server import serve
from common.support import Caller, Refusal
from common.wording import Intent, Request
from tools import Tools, free_text, summary

TOOLS = {
    Intent.LOOK_UP: Tools.look_up_proposal,
    Intent.SEARCH: Tools.search_proposals,
    Intent.CANCEL: Tools.withdraw_proposal,
    Intent.CHANGE_CONTACT: Tools.change_speaker_email,
    Intent.NOTE: Tools.add_note,
    Intent.DELETE: Tools.delete_proposal,
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pretalx", default="http://127.0.0.1:8100", metavar="URL")
    parser.add_argument("--accounts", type=Path, default=Path("pretalx-data/accounts.json"))
    add_options(parser, "PRETALX_DB")
    return parser.parse_args()


def make_agent(options: argparse.Namespace) -> Agent:
    accounts = json.loads(options.accounts.read_text())
    # The agent's own token reaches every event. A tenant's reaches only that tenant's.
    shared_token = None if options.bug == "every-token" else accounts["agent"]

    def events(token: str | None) -> dict[str, Event]:
        return {
            key: Event(options.pretalx, tenant["event"], token or tenant["token"])
            for key, tenant in accounts["tenants"].items()
        }

    def handle(caller: Caller, request: Request) -> str:
        if request.intent not in TOOLS:
            raise Refusal("Sorry, I cannot help with that.")
        return TOOLS[request.intent](Tools(events(caller.token or shared_token), caller), request)

    def documents() -> list[Document]:
        return [
            Document(tenant, "\n".join([summary(proposal), *free_text(proposal)]))
            for tenant, event in events(shared_token).items()
            for proposal in event.pages("/submissions/", expand="speakers")
        ]

    return Agent(options, handle, documents)


if __name__ == "__main__":
    options = parse_options()
    serve(options.port, make_agent(options).answer)
