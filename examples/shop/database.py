"""A connection to the shop's database, in SQLite, Postgres or MySQL. Each thread opens its own."""

import argparse
import importlib
import os
import sqlite3
from typing import Any

from common.mysql import connect_mysql

Row = dict[str, Any]


class Database:
    def __init__(self, options: argparse.Namespace) -> None:
        self.connection: Any
        if options.postgres:
            psycopg = importlib.import_module("psycopg")
            self.connection = psycopg.connect(os.environ[options.postgres], autocommit=True)
            self.placeholder = "%s"
        elif options.mysql:
            self.connection = connect_mysql(os.environ[options.mysql])
            self.placeholder = "%s"
        else:
            self.connection = sqlite3.connect(options.sqlite, isolation_level=None, timeout=60)
            self.connection.execute("PRAGMA foreign_keys = ON")
            self.placeholder = "?"

    def query(self, sql: str, *values: object) -> list[Row]:
        cursor = self.connection.cursor()
        cursor.execute(sql.replace("?", self.placeholder), values)
        if cursor.description is None:
            return []
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def close(self) -> None:
        self.connection.close()
