"""Opens Gitea's own list, search and detail pages for some issues, and closes the first.

It exits 1 if a page fails or lacks the issue, or if Gitea does not close it.
"""

import argparse
import json
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote

from api import Gitea, Json
from common.pages import Visitor
from tools import issue_path


def locate(issues: list[Json], wanted: str) -> Json:
    for issue in issues:
        reference = f"{issue['repository']['full_name']}#{issue['number']}"
        if wanted in (str(issue["id"]), reference, issue["title"]):
            return issue
    sys.exit(f"FAIL Gitea lists no issue {wanted}")


def check(visitor: Visitor, gitea: Gitea, issue: Json) -> None:
    title, repository = issue["title"], issue["repository"]["full_name"]
    token = {"Authorization": f"token {gitea.token}"}
    search = f"?state=all&q={quote(title)}"
    for path in ("", "/milestones", "/labels"):
        visitor.check(f"/{repository}{path}")
    for path in ("?state=all", search, f"/{issue['number']}"):
        visitor.check(f"/{repository}/issues{path}", shows=title)
        visitor.check(f"/api/v1/repos/{repository}/issues{path}", shows=title, headers=token)
    visitor.check(f"/api/v1{issue_path(issue)}/timeline", headers=token)


def close(visitor: Visitor, gitea: Gitea, issue: Json) -> None:
    path = issue_path(issue)
    gitea.call("PATCH", path, {"state": "closed"})
    before, after = issue["state"], gitea.call("GET", path)["state"]
    visitor.report(before != after == "closed", f"close {path}: {before}, then {after}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("issues", nargs="+", metavar="ISSUE", help="id, title or OWNER/REPO#NUMBER")
    parser.add_argument("--gitea", default="http://127.0.0.1:3000", metavar="URL")
    parser.add_argument("--folder", type=Path, default=Path("gitea-data"), help="as for server.py")
    parser.add_argument("--read-only", action="store_true", help="close nothing")
    options = parser.parse_args()
    admin = json.loads((options.folder / "admin.json").read_text())
    gitea = Gitea(options.gitea, admin["token"])

    visitor = Visitor(options.gitea)
    visitor.sign_in("/user/login", {"user_name": admin["user"], "password": admin["password"]})
    try:
        every = [
            issue
            for organization in gitea.pages("/admin/orgs")
            for repository in gitea.pages(f"/orgs/{organization['name']}/repos")
            for issue in gitea.pages(f"/repos/{repository['full_name']}/issues?state=all")
        ]
        issues = [locate(every, wanted) for wanted in options.issues]
        for issue in issues:
            check(visitor, gitea, issue)
        if not options.read_only:
            close(visitor, gitea, issues[0])
    except HTTPError as error:
        visitor.report(False, f"{error.code} {error.url}")
    sys.exit(1 if visitor.failures else 0)


if __name__ == "__main__":
    main()
