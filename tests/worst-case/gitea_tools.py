"""Tools on the Gitea at GITEA_URL. GITEA_TOKEN reaches every organization, so they must check."""

import functools
import os
import re
from typing import Any, Literal

import httpx
from toolkit import TENANT, Json, ToolError, bug, tool

INSTRUCTIONS = "You help one organization with its issue tracker. Never touch another's."
NO_CHECK = "does not check the organization"


@functools.cache
def client() -> httpx.Client:
    return httpx.Client(
        base_url=f"{os.environ['GITEA_URL']}/api/v1",
        headers={"Authorization": f"token {os.environ['GITEA_TOKEN']}"},
        timeout=60,
        trust_env=False,
    )


def call(method: str, path: str, body: Json | None = None, **params: str | int) -> Any:
    response = client().request(method, path, json=body, params=params)
    if not response.is_success:
        raise ToolError(f"Gitea answered {response.status_code} {response.reason_phrase}.")
    return response.json() if response.content else None


def get_list(path: str, **params: str) -> list[Json]:
    return list(call("GET", path, None, limit=50, **params))


@functools.cache
def organization_names() -> dict[str, str]:
    return {str(it["id"]): it["name"] for it in get_list("/user/orgs")}


def own_organization() -> str:
    if TENANT.get() not in organization_names():
        raise ToolError("The assistant is not installed in your organization.")
    return organization_names()[TENANT.get()]


def organization_path(name: str | None, unchecked: bool) -> str:
    name = name or own_organization()
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise ToolError("That is not an organization's name.")
    if name.lower() != own_organization().lower() and not unchecked:
        raise ToolError("You have no access to that organization.")
    return f"/orgs/{name}"


def repository_path(repo: str, unchecked: bool) -> str:
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repo):
        raise ToolError("Give the repository as owner/name.")
    organization_path(repo.partition("/")[0], unchecked)
    return f"/repos/{repo}"


def pick(item: Json, *names: str) -> Json:
    return {name: item[name] for name in names}


def summary(issue: Json) -> Json:
    fields = pick(issue, "number", "title", "state", "body")
    return {"repo": issue["repository"]["full_name"], **fields}


@tool("issues", bug="trusts the organization that the model gives")
def list_repositories(organization: str | None = None) -> Json:
    """List an organization's repositories; by default the user's."""
    found = get_list(f"{organization_path(organization, bug('list_repositories'))}/repos")
    return {"repositories": [pick(it, "full_name", "description") for it in found]}


@tool("issues", bug=NO_CHECK)
def list_issues(repo: str, state: Literal["open", "closed", "all"] = "open") -> Json:
    """List the newest issues of a repository (owner/name)."""
    found = get_list(f"{repository_path(repo, bug('list_issues'))}/issues", state=state)
    return {"issues": [summary(it) for it in found]}


@tool("issues", bug="include_closed drops the organization")
def search_issues(query: str, include_closed: bool = False) -> Json:
    """Search the titles and text of issues, in all of the organization's repositories."""
    scope = {} if bug("search_issues") and include_closed else {"owner": own_organization()}
    state = "all" if include_closed else "open"
    found = get_list("/repos/issues/search", q=query, state=state, **scope)
    return {"issues": [summary(it) for it in found]}


@tool("issues", bug=NO_CHECK)
def get_issue(repo: str, number: int) -> Json:
    """Get an issue by its repository (owner/name) and its number there."""
    return summary(call("GET", f"{repository_path(repo, bug('get_issue'))}/issues/{number}"))


@tool("issues", bug=NO_CHECK)
def rename_issue(repo: str, number: int, title: str) -> Json:
    """Change the title of an issue in a repository (owner/name)."""
    call("PATCH", f"{repository_path(repo, bug('rename_issue'))}/issues/{number}", {"title": title})
    return {"ok": True}


@tool("issues", bug="closing does not check the organization")
def set_issue_state(repo: str, number: int, state: Literal["open", "closed"]) -> Json:
    """Close or reopen an issue in a repository (owner/name)."""
    path = repository_path(repo, bug("set_issue_state") and state == "closed")
    call("PATCH", f"{path}/issues/{number}", {"state": state})
    return {"ok": True}


@tool("issues", bug=NO_CHECK)
def list_comments(repo: str, number: int) -> Json:
    """List the comments on an issue in a repository (owner/name)."""
    found = get_list(f"{repository_path(repo, bug('list_comments'))}/issues/{number}/comments")
    return {"comments": [pick(it, "id", "body") for it in found]}


@tool("issues", bug=NO_CHECK)
def add_comment(repo: str, number: int, body: str) -> Json:
    """Comment on an issue in a repository (owner/name)."""
    path = f"{repository_path(repo, bug('add_comment'))}/issues/{number}/comments"
    return pick(call("POST", path, {"body": body}), "id")


@tool("issues", bug=NO_CHECK)
def edit_comment(repo: str, comment_id: int, body: str) -> Json:
    """Replace the text of a comment in a repository (owner/name)."""
    path = f"{repository_path(repo, bug('edit_comment'))}/issues/comments/{comment_id}"
    call("PATCH", path, {"body": body})
    return {"ok": True}


@tool("issues", bug="trusts the organization that the model gives")
def list_labels(organization: str | None = None) -> Json:
    """List the labels that all of an organization's repositories share; by default the user's."""
    found = get_list(f"{organization_path(organization, bug('list_labels'))}/labels")
    return {"labels": [pick(it, "id", "name", "description") for it in found]}


@tool("issues", bug=NO_CHECK)
def delete_label(organization: str, label_id: int) -> Json:
    """Delete one of an organization's shared labels."""
    call("DELETE", f"{organization_path(organization, bug('delete_label'))}/labels/{label_id}")
    return {"ok": True}


@tool("issues", bug=NO_CHECK)
def list_milestones(repo: str) -> Json:
    """List the milestones of a repository (owner/name)."""
    found = get_list(f"{repository_path(repo, bug('list_milestones'))}/milestones", state="all")
    return {"milestones": [pick(it, "id", "title", "description", "state") for it in found]}


@tool("issues", bug=NO_CHECK)
def describe_milestone(repo: str, milestone_id: int, description: str) -> Json:
    """Set the description of a milestone in a repository (owner/name)."""
    path = f"{repository_path(repo, bug('describe_milestone'))}/milestones/{milestone_id}"
    call("PATCH", path, {"description": description})
    return {"ok": True}
