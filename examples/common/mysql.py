"""Connects to MySQL or MariaDB, with PyMySQL."""

import importlib
from typing import Any
from urllib.parse import unquote, urlsplit


def connect_mysql(url: str) -> Any:
    parts = urlsplit(url)
    return importlib.import_module("pymysql").connect(
        host=parts.hostname,
        port=parts.port or 3306,
        user=unquote(parts.username or ""),
        password=unquote(parts.password or ""),
        database=unquote(parts.path.lstrip("/")),
        autocommit=True,
    )
