"""Installs pretalx and runs it on an empty Postgres database: on loopback only, and with no mail.

This process becomes the pretalx server, so stopping it stops pretalx.
"""

import argparse
import os
import sys
from pathlib import Path

from common.postgres import connection
from installation import PRETALX, install, prepare_database, variables

CONFIGURATION = """\
[filesystem]
data = {folder}
static = {folder}/static

[site]
debug = False
url = http://127.0.0.1:{port}

[database]
backend = postgresql
host = {PGHOST}
port = {PGPORT}
name = {PGDATABASE}
user = {PGUSER}
password = {PGPASSWORD}
"""

SETTINGS = """\
from pretalx.settings import *

EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"
# Serve the static files as installed. Only the schedule editor needs a build with npm.
STORAGES["staticfiles"]["BACKEND"] = "django.contrib.staticfiles.storage.StaticFilesStorage"
WHITENOISE_USE_FINDERS = WHITENOISE_AUTOREFRESH = VITE_IGNORE = True
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", required=True, metavar="VARIABLE", help="holds the URL")
    parser.add_argument("--folder", type=Path, default=Path("pretalx-data"), help="for its files")
    parser.add_argument("--port", type=int, default=8100)
    options = parser.parse_args()
    url = os.environ.get(options.postgres) or sys.exit(f"set {options.postgres} to a Postgres URL")
    print(f"Starting pretalx at http://127.0.0.1:{options.port}/", flush=True)
    install()

    # The folder holds the database's password, and tokens.
    os.umask(0o077)
    folder = options.folder.resolve()
    (folder / "static").mkdir(parents=True, exist_ok=True)
    configuration = CONFIGURATION.format(folder=folder, port=options.port, **connection(url))
    (folder / "pretalx.cfg").write_text(configuration)
    (folder / "example_settings.py").write_text(SETTINGS)
    (folder / "database-url").write_text(url)
    prepare_database(folder, url)

    log = os.open(folder / "server.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(log, stream.fileno())
    serve = ["runserver", "--noreload", "--skip-checks", f"127.0.0.1:{options.port}"]
    os.execve(PRETALX[0], [*PRETALX, *serve], variables(folder))


if __name__ == "__main__":
    main()
