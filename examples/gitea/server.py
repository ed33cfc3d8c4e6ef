"""Runs a private Gitea on an empty Postgres or MySQL database: on loopback only, and offline.

This process becomes the Gitea server, so stopping it stops Gitea.
"""

import argparse
import os
import shutil
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

SETTINGS = """\
RUN_MODE = prod
; Test containers often run as root, which Gitea otherwise refuses.
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true

[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = false

[database]
DB_TYPE = {kind}
HOST = {host}
NAME = `{database}`
USER = `{user}`
PASSWD = `{password}`

[security]
INSTALL_LOCK = true
DISABLE_WEBHOOKS = true

[service]
DISABLE_REGISTRATION = true

[repository]
DISABLE_MIGRATIONS = true

[indexer]
; The default index would not know of rows that are inserted with SQL.
ISSUE_INDEXER_TYPE = db

[queue]
; In memory, so that notifications follow their request at once.
TYPE = channel

[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false

[openid]
ENABLE_OPENID_SIGNIN = false
ENABLE_OPENID_SIGNUP = false

[cron.update_checker]
ENABLED = false

[federation]
ENABLED = false

[mirror]
ENABLED = false

[actions]
ENABLED = false

[log]
MODE = file
LEVEL = warn
"""


def write_settings(folder: Path, kind: str, database_url: str, port: int) -> None:
    url = urlsplit(database_url)
    path = folder / "custom" / "conf" / "app.ini"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        SETTINGS.format(
            port=port,
            kind=kind,
            host=url.netloc.rpartition("@")[2],
            database=unquote(url.path.lstrip("/")),
            user=unquote(url.username or ""),
            password=unquote(url.password or ""),
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    database = parser.add_mutually_exclusive_group(required=True)
    database.add_argument("--postgres", metavar="VARIABLE", help="holds the URL")
    database.add_argument("--mysql", metavar="VARIABLE", help="the same, for MySQL or MariaDB")
    parser.add_argument("--folder", type=Path, default=Path("gitea-data"), help="for its files")
    parser.add_argument("--port", type=int, default=3000)
    options = parser.parse_args()
    program = shutil.which("gitea") or sys.exit("gitea is not on the path; see README.md")
    variable = options.postgres or options.mysql
    url = os.environ.get(variable) or sys.exit(f"set {variable} to the database's URL")

    # The folder holds the database's password, and tokens.
    os.umask(0o077)
    folder = options.folder.resolve()
    write_settings(folder, "mysql" if options.mysql else "postgres", url, options.port)
    print(f"Starting Gitea at http://127.0.0.1:{options.port}/", flush=True)
    os.execv(program, [program, "--work-path", str(folder), "web", "--quiet"])


if __name__ == "__main__":
    main()
