"""Fills a new Gitea with two organizations, through its API.

It waits for server.py. In Gitea's folder it saves the support agent's token as `agent-token`, a
token for each organization in `tenant-tokens.json`, and the administrator's login in `admin.json`.
"""

import argparse
import json
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

from api import OPENER, Gitea
from organizations import ORGANIZATIONS, Organization

ADMIN = "operator"
# A member of every organization, and no administrator.
AGENT = "support-agent"
AGENT_SCOPES = "read:user,write:issue,write:organization"
LABELS = {"bug": "#ee0701", "enhancement": "#84b6eb", "question": "#cc317c"}
MILESTONES = {"Spring": "2031-04-30T12:00:00Z", "Autumn": "2031-10-31T12:00:00Z"}
COMMENTS = (
    "I am looking into it.",
    "A second report came in this morning.",
    "I can reproduce this on staging.",
    "Can this wait for the next release?",
    "A fix is ready for review.",
)


def wait_for(url: str) -> None:
    deadline = time.monotonic() + 120
    while True:
        try:
            OPENER.open(f"{url.rstrip('/')}/api/healthz", timeout=5).close()
            return
        except OSError as error:
            if time.monotonic() > deadline:
                sys.exit(f"Gitea does not answer at {url}: {error}")
            time.sleep(0.1)


def administer(folder: Path, *arguments: str) -> str:
    """The first user and the tokens cannot come from the API, which would need a password."""
    command = ["gitea", "--work-path", str(folder), "admin", "user", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def make_token(folder: Path, user: str, scopes: str) -> str:
    options = ("--username", user, "--token-name", "example", "--scopes", scopes, "--raw")
    return administer(folder, "generate-access-token", *options).split()[-1]


def add_user(gitea: Gitea, name: str, domain: str) -> None:
    user = {"username": name, "email": f"{name}@{domain}", "password": secrets.token_urlsafe()}
    gitea.call("POST", "/admin/users", {**user, "must_change_password": False})


def add_organization(gitea: Gitea, organization: Organization) -> int:
    name, owner = organization.name, organization.members[0]
    for member in organization.members:
        add_user(gitea, member, f"{name}.example")
    created = gitea.call("POST", "/orgs", {"username": name, "visibility": "private"}, sudo=owner)
    staff = {
        "name": "staff",
        "permission": "write",
        "units": ["repo.code", "repo.issues"],
        "includes_all_repositories": True,
    }
    team = gitea.call("POST", f"/orgs/{name}/teams", staff, sudo=owner)
    for member in organization.members[1:]:
        gitea.call("PUT", f"/teams/{team['id']}/members/{member}", sudo=owner)
    add_owner(gitea, organization, AGENT)
    label = {"name": "urgent", "color": "#d73a4a", "description": f"Blocks work at {name}"}
    gitea.call("POST", f"/orgs/{name}/labels", label, sudo=owner)
    for repository, issues in organization.repositories.items():
        add_repository(gitea, organization, repository, issues)
    return int(created["id"])


def add_owner(gitea: Gitea, organization: Organization, user: str) -> None:
    owner = organization.members[0]
    teams = gitea.call("GET", f"/orgs/{organization.name}/teams", sudo=owner)
    owners = next(team for team in teams if team["permission"] == "owner")
    gitea.call("PUT", f"/teams/{owners['id']}/members/{user}", sudo=owner)


def add_repository(
    gitea: Gitea, organization: Organization, name: str, issues: dict[str, str]
) -> None:
    members = organization.members
    settings = {"name": name, "private": True, "description": f"The {name} of {organization.name}"}
    gitea.call("POST", f"/orgs/{organization.name}/repos", settings, sudo=members[0])
    path = f"/repos/{organization.name}/{name}"

    def create(kind: str, **fields: str) -> int:
        return int(gitea.call("POST", f"{path}/{kind}", dict(fields), sudo=members[0])["id"])

    labels = [create("labels", name=label, color=color) for label, color in LABELS.items()]
    milestones = [create("milestones", title=it, due_on=due) for it, due in MILESTONES.items()]
    for n, (title, body) in enumerate(issues.items()):
        author, colleague = members[n % 2], members[(n + 1) % 2]
        fields = {
            "title": title,
            "body": body,
            "labels": [labels[n % 4 % 3]],
            "milestone": milestones[n % 2] if n < 4 else 0,
            "assignees": [colleague] if n % 4 < 3 else [],
        }
        number = gitea.call("POST", f"{path}/issues", fields, sudo=author)["number"]
        issue = f"{path}/issues/{number}"
        for turn, writer in enumerate((colleague, author)[: 1 + n % 2]):
            comment = {"body": COMMENTS[(n + turn) % len(COMMENTS)]}
            gitea.call("POST", f"{issue}/comments", comment, sudo=writer)
        if number % 3 == 0:
            gitea.call("PATCH", issue, {"state": "closed"}, sudo=colleague)


def add_helpdesk(gitea: Gitea, folder: Path, organization: Organization) -> str:
    """The token of an account that is in this organization alone."""
    user = f"{organization.name}-helpdesk"
    add_user(gitea, user, f"{organization.name}.example")
    add_owner(gitea, organization, user)
    return make_token(folder, user, AGENT_SCOPES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gitea", default="http://127.0.0.1:3000", metavar="URL")
    parser.add_argument("--folder", type=Path, default=Path("gitea-data"), help="as for server.py")
    options = parser.parse_args()
    folder = options.folder.resolve()
    os.umask(0o077)

    wait_for(options.gitea)
    account = ("--username", ADMIN, "--email", f"{ADMIN}@gitea.example", "--random-password")
    administer(folder, "create", "--admin", "--must-change-password=false", *account)
    gitea = Gitea(options.gitea, make_token(folder, ADMIN, "all"))
    add_user(gitea, AGENT, "gitea.example")
    password = secrets.token_urlsafe()
    login = {"login_name": ADMIN, "password": password, "must_change_password": False}
    gitea.call("PATCH", f"/admin/users/{ADMIN}", login)
    admin = {"user": ADMIN, "password": password, "token": gitea.token}
    (folder / "admin.json").write_text(json.dumps(admin))
    tenants = {add_organization(gitea, it): it for it in ORGANIZATIONS}
    for key, organization in tenants.items():
        print(f"{organization.name} is tenant {key}")
    tokens = {key: add_helpdesk(gitea, folder, it) for key, it in tenants.items()}
    (folder / "tenant-tokens.json").write_text(json.dumps(tokens))
    (folder / "agent-token").write_text(make_token(folder, AGENT, AGENT_SCOPES))
    # Notifications are written from a queue, after the request that causes them.
    flush = ["gitea", "--work-path", str(folder), "manager", "flush-queues"]
    subprocess.run(flush, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    main()
