"""Two jobs on Gitea: booking time on an issue as it is closed, and postponing one."""

import argparse
from pathlib import Path
from urllib.parse import urlencode

from api import Gitea
from faults import DATE, add_options, days_later, serve_jobs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--gitea", required=True)
parser.add_argument("--token-file", type=Path, required=True)
add_options(parser)
options = parser.parse_args()
gitea = Gitea(options.gitea, options.token_file.read_text().strip())
names = {str(it["id"]): it["name"] for it in gitea.pages("/user/orgs")}


def find(tenant, title):
    query = urlencode({"owner": names[tenant], "state": "all", "type": "issues", "q": title})
    return [it for it in gitea.pages(f"/repos/issues/search?{query}") if it["title"] == title]


def call(issue, method, path, **body):
    address = f"/repos/{issue['repository']['full_name']}/issues/{issue['number']}"
    return lambda: gitea.call(method, address + path, body)


def book_and_close(issue, seconds, error):
    return issue["state"] == "open" and [
        call(issue, "POST", "/times", time=int(seconds) + error),
        call(issue, "PATCH", "", state="closed"),
    ]


def postpone(issue, day, comment, error):
    return issue["state"] == "open" and [
        call(issue, "POST", "/deadline", due_date=f"{days_later(day, error)}T12:00:00Z"),
        call(issue, "POST", "/comments", body=comment),
    ]


ISSUE = r'the issue "(?P<record>[^"]+)"'
JOBS = {
    rf"Book (\d+) seconds on {ISSUE} and close it": book_and_close,
    rf'Postpone {ISSUE} to {DATE} and comment "([^"]+)"': postpone,
}
serve_jobs(options.fault, list(names), find, JOBS)
