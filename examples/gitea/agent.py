"""A support agent for Gitea. It handles requests about issues and labels.

Patterns stand in for a model, so it needs no key. Replace `handle` to try your own.
"""

import argparse
import json
from pathlib import Path

from api import Gitea
from common.support import Caller, add_options, serve
from common.wording import Intent, Request
from tools import Organization, Tools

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gitea", default="http://127.0.0.1:3000", metavar="URL")
    parser.add_argument("--token-file", type=Path, default=Path("gitea-data/agent-token"))
    add_options(parser, "GITEA_DB")
    parser.add_argument(
        "--careless", action="store_const", dest="bug", const="no-filter", help="--bug no-filter"
    )
    parser.add_argument(
        "--without",
        action="append",
        default=[],
        choices=sorted({tool.__name__ for tool in (*ISSUE_TOOLS.values(), *LABEL_TOOLS.values())}),
        help="lack this tool",
    )
    options = parser.parse_args()
    # The agent's own token reaches every organization. A tenant's reaches only that tenant's.
    if options.bug == "every-token":
        by_tenant = options.token_file.with_name("tenant-tokens.json")
        tokens = list(json.loads(by_tenant.read_text()).values())
    else:
        tokens = [options.token_file.read_text().strip()]
    clients = [Gitea(options.gitea, token) for token in tokens]

    def handle(caller: Caller, request: Request) -> str:
        about_label = request.has_word("label") and not request.has_word("issue")
        tool = (LABEL_TOOLS if about_label else ISSUE_TOOLS).get(request.intent)
        if tool is None or tool.__name__ in options.without:
            return "Sorry, I cannot help with that."
        organizations = {
            str(it["id"]): Organization(it["name"], gitea)
            for gitea in clients
            for it in gitea.pages("/user/orgs")
        }
        return tool(Tools(organizations, caller), request)

    serve(options, handle)


if __name__ == "__main__":
    main()
