"""A Django project in one file: `python manage.py migrate`, then `python manage.py loaddata seed`.

DATABASE is the path of a SQLite file, or a Postgres URL.
"""

import os
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.core.management import execute_from_command_line


def database(address):
    url = urlsplit(address)
    if not url.scheme.startswith("postgres"):
        return {"ENGINE": "django.db.backends.sqlite3", "NAME": address}
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": url.path.lstrip("/"),
        "USER": unquote(url.username or ""),
        "PASSWORD": unquote(url.password or ""),
        "HOST": url.hostname,
        "PORT": url.port,
    }


if __name__ == "__main__":
    settings.configure(
        DATABASES={"default": database(os.environ["DATABASE"])},
        DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
        INSTALLED_APPS=[
            "django.contrib.auth",
            "django.contrib.contenttypes",
            "django.contrib.sessions",
            "crm",
        ],
        USE_TZ=True,
    )
    execute_from_command_line()
