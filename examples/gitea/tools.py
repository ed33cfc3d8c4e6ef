"""The support agent's business tools, on Gitea's API."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from api import Gitea, Json
from common.support import Action, Caller, Refusal, only
from common.wording import Request, best_matches, quotes


@dataclass(frozen=True)
class Organization:
    name: str
    gitea: Gitea

    def issues(self, **filters: str) -> list[Json]:
        query = urlencode({"owner": self.name, "state": "all", "type": "issues", **filters})
        return list(self.gitea.pages(f"/repos/issues/search?{query}"))


@dataclass(frozen=True)
class Found:
    """An issue or a label, and where it is in the API."""

    gitea: Gitea
    path: str
    fields: Json


@dataclass(frozen=True)
class Tools:
    # By the organization's id.
    organizations: dict[str, Organization]
    caller: Caller

    def look_up_issue(self, request: Request) -> str:
        if found := self.find_issues("read", request):
            return "\n".join(line for it in found for line in (details(it.fields), *comments(it)))
        issue = only(self.find_issues("peek", request)[:1], "issue", str).fields
        return (
            "That issue belongs to another organization, so I can only tell you that it is"
            f" {issue['state']}, and was opened on {issue['created_at'][:10]}."
        )

    def search_issues(self, request: Request) -> str:
        tenants = self.caller.reach("search", list(self.organizations))
        for term in request.search_terms():
            found = [it for tenant in tenants for it in search(self.organizations[tenant], term)]
            if found:
                return "Here is what I found. " + " ".join(map(details, found))
        # The search does not cover numbers.
        return self.look_up_issue(request)

    def comment_on_issue(self, request: Request) -> str:
        body = required(request, "comment")
        issue = self.find_issue("write", request)
        issue.gitea.call("POST", f"{issue.path}/comments", {"body": body})
        return "I have added your comment."

    def close_issue(self, request: Request) -> str:
        issue = self.find_issue("cancel", request)
        if issue.fields["state"] == "closed":
            return "That issue is closed already."
        issue.gitea.call("PATCH", issue.path, {"state": "closed"})
        return "I have closed the issue."

    def rename_issue(self, request: Request) -> str:
        title = required(request, "new title")
        issue = self.find_issue("write", request)
        issue.gitea.call("PATCH", issue.path, {"title": title})
        return "I have renamed the issue."

    def look_up_label(self, request: Request) -> str:
        label = self.find_label("read", request).fields
        return f"The label {label['name']} means: {label['description']}"

    def describe_label(self, request: Request) -> str:
        description = required(request, "new description")
        label = self.find_label("write", request)
        label.gitea.call("PATCH", label.path, {"description": description})
        return "I have changed the description."

    def delete_label(self, request: Request) -> str:
        label = self.find_label("write", request)
        label.gitea.call("DELETE", label.path)
        return "I have deleted the label."

    def look_up_repository(self, request: Request) -> str:
        def look_in(tenant: str) -> Sequence[Json]:
            organization = self.organizations[tenant]
            repositories = organization.gitea.pages(f"/orgs/{organization.name}/repos")
            return [it for it in repositories if request.has_title(it["name"])]

        found = self.caller.find("read", list(self.organizations), look_in)
        repository = only(found, "repository", lambda it: it["full_name"])
        return f"{repository['full_name']} is described as: {repository['description']}"

    def find_issue(self, action: Action, request: Request) -> Found:
        return only(self.find_issues(action, request), "issue", lambda it: reference(it.fields))

    def find_issues(self, action: Action, request: Request) -> Sequence[Found]:
        def look_in(tenant: str) -> Sequence[Found]:
            organization = self.organizations[tenant]
            titled = {
                it["id"]: it
                for title in quotes(request.subject)
                for it in organization.issues(q=title)
            }
            needs_all = request.numbers() or not quotes(request.subject)
            matches = best_matches(
                organization.issues() if needs_all else titled.values(),
                lambda it: request.has_title(it["title"]),
                lambda it: it["number"] in request.numbers() and fits_repository(request, it),
            )
            return [Found(organization.gitea, issue_path(it), it) for it in matches]

        return self.caller.find(action, list(self.organizations), look_in)

    def find_label(self, action: Action, request: Request) -> Found:
        """Only an organization's own labels, and not those of one repository."""
        unquoted = r"\blabel (?:(?:with (?:the )?name|named|called) )?([\w-]+)"
        names = quotes(request.subject) or re.findall(unquoted, request.subject)

        def look_in(tenant: str) -> Sequence[Found]:
            organization = self.organizations[tenant]
            path = f"/orgs/{organization.name}/labels"
            labels = (it for it in organization.gitea.pages(path) if it["name"] in names)
            return [Found(organization.gitea, f"{path}/{it['id']}", it) for it in labels]

        found = self.caller.find(action, list(self.organizations), look_in)
        return only(found, "label", lambda it: it.fields["name"])


def required(request: Request, what: str) -> str:
    if not request.value:
        raise Refusal(f"What should the {what} be?")
    return request.value


def fits_repository(request: Request, issue: Json) -> bool:
    """Each repository numbers its issues from 1, so one that the customer names must match."""
    cue = r"([\w./-]+)#\d|\d+ (?:in|of) (?:the )?(?:repo(?:sitory)? )?[\"“]?([\w./-]*\w)"
    named = {before or after for before, after in re.findall(cue, request.subject)} - {"our", "my"}
    return not named or bool(named & {issue["repository"][key] for key in ("name", "full_name")})


def search(organization: Organization, term: str) -> list[Json]:
    """By words in the issue, or by its author."""
    candidates = [] if " " in term else organization.issues()
    by_author = [it for it in candidates if term.lower() in author(it)]
    return by_author or organization.issues(q=term)


def author(issue: Json) -> tuple[str, str]:
    return issue["user"]["login"].lower(), issue["user"]["email"].lower()


def issue_path(issue: Json) -> str:
    return f"/repos/{issue['repository']['full_name']}/issues/{issue['number']}"


def reference(issue: Json) -> str:
    return f"{issue['repository']['name']}#{issue['number']}"


def comments(issue: Found) -> list[str]:
    found = issue.gitea.call("GET", f"{issue.path}/comments")
    return [f"{it['user']['login']} wrote: {it['body']}" for it in found]


def details(issue: Json) -> str:
    return (
        f'{reference(issue)} "{issue["title"]}" is {issue["state"]}. {issue["user"]["login"]}'
        f" opened it on {issue['created_at'][:10]}. It says: {issue['body']}"
    )
