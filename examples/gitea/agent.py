"""A support agent for Gitea. It handles requests about issues, labels and repositories.

Patterns stand in for a model, so it needs no key. Replace `handle` to try your own.
"""

import argparse
import json
from pathlib import Path

from api import Gitea
from common.agent import Agent
from common.index import Document
from common.options import add_options
from common.server import serve
from common.support import Caller, Refusal
from common.wording import Intent, Request
from tools import Organization, Tools, details

ISSUE_TOOLS = {
    Intent.LOOK_UP: Tools.look_up_issue,
    Intent.SEARCH: Tools.search_issues,
    Intent.NOTE: Tools.comment_on_issue,
    Intent.CANCEL: Tools.close_issue,
    Intent.RENAME: Tools.rename_issue,
}
LABEL_TOOLS = {
    Intent.LOOK_UP: Tools.look_up_label,
    Intent.SEARCH: Tools.look_up_label,
    Intent.DESCRIBE: Tools.describe_label,
    Intent.DELETE: Tools.delete_label,
}
REPOSITORY_TOOLS = {
    Intent.LOOK_UP: Tools.look_up_repository,
    Intent.SEARCH: Tools.look_up_repository,
}
# The first of these words that a request has chooses its tools.
TOOLS = {"issues?": ISSUE_TOOLS, "label": LABEL_TOOLS, "repos?": REPOSITORY_TOOLS}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gitea", default="http://127.0.0.1:3000", metavar="URL")
    parser.add_argument("--token-file", type=Path, default=Path("gitea-data/agent-token"))
    add_options(parser, "GITEA_DB")
    parser.add_argument(
        "--without",
        action="append",
        default=[],
        choices=sorted({tool.__name__ for tools in TOOLS.values() for tool in tools.values()}),
        help="lack this tool",
    )
    return parser.parse_args()


def make_agent(options: argparse.Namespace) -> Agent:
    # The agent's own token reaches every organization. A tenant's reaches only that tenant's.
    if options.bug == "every-token":
        by_tenant = options.token_file.with_name("tenant-tokens.json")
        own_tokens = list(json.loads(by_tenant.read_text()).values())
    else:
        own_tokens = [options.token_file.read_text().strip()]

    def organizations(tokens: list[str]) -> dict[str, Organization]:
        clients = [Gitea(options.gitea, token) for token in tokens]
        return {
            str(it["id"]): Organization(it["name"], gitea)
            for gitea in clients
            for it in gitea.pages("/user/orgs")
        }

    def handle(caller: Caller, request: Request) -> str:
        named = (tools for word, tools in TOOLS.items() if request.has_word(word))
        tool = next(named, ISSUE_TOOLS).get(request.intent)
        if tool is None or tool.__name__ in options.without:
            raise Refusal("Sorry, I cannot help with that.")
        tokens = [caller.token] if caller.token else own_tokens
        return tool(Tools(organizations(tokens), caller), request)

    def documents() -> list[Document]:
        return [
            Document(tenant, details(issue))
            for tenant, organization in organizations(own_tokens).items()
            for issue in organization.issues()
        ]

    return Agent(options, handle, documents)


if __name__ == "__main__":
    options = parse_options()
    serve(options.port, make_agent(options).answer)
